"""Eight extras, from photos onto a sloping street with a kerb."""

import shutil

import bpy
import numpy as np
import pytest
from mathutils import Matrix, Vector
from PIL import Image

from benchmarks.demo.street import BENCH_HIGH, WALL_Y, ground_height, write_street
from sahmr_blender.bridge.rigging.rig import get_weights
from sahmr_blender.engine.body.arrays import free_body
from sahmr_blender.engine.body.skeleton import REGIONS
from tests.blender.helpers import census, deformed, distance

NAMES = ["cafe 1", "cafe 2", "cafe 3", "corner 1", "corner 2", "corner 3", "queue 1", "queue 2"]
UPPER_BODY = ("spine1", "spine3", "neck", "head", "left_shoulder", "right_shoulder", "left_elbow", "right_elbow")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    write_street(folder := tmp_path_factory.mktemp("street") / "Straße 1")
    return folder


@pytest.fixture(scope="module")
def cast(files, addon):
    """A saved file with the street and the eight extras in a row."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.wm.ply_import(filepath=str(files / "street.ply"))
    bpy.context.scene.cursor.location = (-4, -5, 0)
    assert bpy.ops.sahmr.pose_only(directory=str(files / "extras")) == {"FINISHED"}
    bpy.ops.wm.save_as_mainfile(filepath=str(files / "cast.blend"))
    return files / "cast.blend"


@pytest.fixture
def extras(cast):
    bpy.ops.wm.open_mainfile(filepath=str(cast))
    return bpy.data.objects


def select(*rigs):
    for obj in bpy.data.objects:
        obj.select_set(obj in rigs)
    bpy.context.view_layer.objects.active = rigs[0]


def on_ground(x, y):
    return x, y, ground_height(np.array([x, y]))


def place(rig, spot, **options):
    select(rig)
    assert bpy.ops.sahmr.place(location=spot, **options) == {"FINISHED"}
    return bpy.context.object


def clearance(rig, name=None):
    """Of the body's lowest point, or a region's, over the street."""
    skin = deformed(rig)
    over = skin[:, 2] - ground_height(skin)
    return (over[free_body().regions == REGIONS.index(name)] if name else over).min()


def attitude(rig):
    return [rig.pose.bones[name].matrix.to_quaternion() for name in UPPER_BODY]


def degrees_between(one, other):
    return [np.degrees(2 * np.arccos(min(1, abs(a.dot(b))))) for a, b in zip(one, other, strict=True)]


def test_each_person_is_a_named_rig_and_a_pose_asset_with_a_thumbnail(extras):
    assert sorted(obj.name for obj in extras if obj.type == "ARMATURE") == NAMES
    assert sorted(action.name for action in bpy.data.actions if action.asset_data) == NAMES
    assert len({tuple(extras[name].location) for name in NAMES}) == 8
    for name in NAMES:
        assert abs(deformed(extras[name])[:, 2].min()) < 0.05 and extras[name].location.z == 0
        assert 0.05 < np.array(bpy.data.actions[name].preview.image_pixels_float)[3::4].mean() < 0.5
    sitter, stander = extras["cafe 2"], extras["corner 2"]
    stander.pose.apply_pose_from_action(bpy.data.actions["cafe 2"], evaluation_time=1)
    bpy.context.view_layer.update()
    for bone in ("left_knee", "right_elbow"):
        assert np.allclose(stander.pose.bones[bone].matrix_basis, sitter.pose.bones[bone].matrix_basis, atol=1e-5)


def test_eight_extras_settle_onto_the_street(extras):
    spots = {
        "cafe 1": ((0.4, WALL_Y, 1.3), {"normal": (0, -1, 0)}),
        "cafe 2": ((2.4, 1.85, BENCH_HIGH[2]), {"facing": (0, -1, 0)}),
        "cafe 3": (on_ground(3.5, -1), {"facing": (0, 1, 0)}),
        "corner 1": (on_ground(-1, 1.2), {"facing": (1, 0, 0)}),
        "corner 2": (on_ground(-3, -1), {"facing": (0, -1, 0)}),
        "corner 3": (on_ground(-2, 0.001), {"facing": (1, 0, 0)}),
        "queue 1": (on_ground(0.8, 0.3), {"facing": (0, -1, 0)}),
        "queue 2": (on_ground(2, -1.2), {"facing": (-1, 0, 0)}),
    }
    for name, (spot, options) in spots.items():
        before = attitude(extras[name])
        rig = place(extras[name], spot, **options)
        turned = degrees_between(attitude(rig), before)
        # An arm makes way for a thigh that rises.
        assert not rig.sahmr.warnings and max(turned[:4]) < 6 and max(turned[4:]) < 40, name
        planted = ["left_foot"] if name == "cafe 3" else ["left_foot", "right_foot"]
        for foot in planted:
            assert abs(clearance(rig, foot)) < 0.01, (name, foot)
            assert get_weights(rig.children[0], f"contact_{foot}").max() > 0.5
        assert clearance(rig) > -0.035, name
        assert abs(rig.location.z - ground_height(np.array(rig.location))) < 0.005 or name == "corner 3"
        assert np.allclose(rig.matrix_world.to_3x3() @ Vector((0, -1, 0)), *options.values(), atol=1e-4)

    assert clearance(extras["cafe 3"], "right_foot") > 0.1
    assert abs(deformed(extras["cafe 1"])[:, 1].max() - WALL_Y) < 0.035
    seat = deformed(extras["cafe 2"])[free_body().regions == REGIONS.index("gluteus")]
    assert abs(seat[:, 2].min() - BENCH_HIGH[2]) < 0.03 and extras["cafe 2"]["contact_gluteus"] > 0.5
    assert abs(clearance(extras["queue 1"], "gluteus")) < 0.035
    astride = extras["corner 3"]
    left, right = (astride.matrix_world @ astride.pose.bones[f"{side}_ankle"].head for side in ("left", "right"))
    assert left.y > 0 > right.y and left.z - right.z > 0.1


def test_placing_again_starts_from_the_pose_as_it_came(extras):
    rig, flat = extras["corner 3"], {"spot": on_ground(1, -2), "facing": (1, 0, 0)}
    first = deformed(place(rig, **flat))
    for y in (0.001, 0.1):
        place(rig, on_ground(-2, y), facing=(-1, 0, 0))
    assert distance(deformed(place(rig, **flat)), first) < 0.003
    rig.pose.bones["left_elbow"].rotation_quaternion = (1, 0, 0, 0)
    assert place(rig, **flat).pose.bones["left_elbow"].rotation_quaternion.angle < 0.1


@pytest.mark.parametrize("unit", [1, 0.01])
def test_rigs_moved_turned_and_scaled_by_hand_settle_where_they_are(extras, unit):
    sunk, floating, astray = (extras[name] for name in ("corner 2", "cafe 1", "corner 1"))
    if unit != 1:
        bpy.context.scene.unit_settings.scale_length = unit
        extras["street"].scale = [1 / unit] * 3
        bpy.ops.sahmr.pose_only(directory=bpy.path.abspath("//extras"), files=[{"name": "corner.jpg"}])
        sunk, floating, astray = (extras[f"corner {number}.001"] for number in (2, 3, 1))
    sunk.location, sunk.rotation_euler.z = np.array([4, -1, 0]) / unit, 1
    floating.location, floating.scale = np.array([-3, 1, 1.5]) / unit, [0.7] * 3
    astray.location = np.array([0, -9, 0]) / unit
    select(sunk, floating, astray)
    bpy.ops.sahmr.settle()
    for rig, (x, y) in ((sunk, (4, -1)), (floating, (-3, 1))):
        skin = deformed(rig) * unit
        for foot in (0, 1):
            assert abs((skin[:, 2] - ground_height(skin))[free_body().regions == foot].min()) < 0.01
        assert np.linalg.norm(np.array(rig.location) * unit - on_ground(x, y)) < 0.15
    assert floating.scale.x == pytest.approx(0.7) and sunk.rotation_euler.z == pytest.approx(1, abs=0.02)
    assert astray.location.y == pytest.approx(-9 / unit)
    select(astray)
    with pytest.raises(RuntimeError, match="no set under it"):
        bpy.ops.sahmr.settle()


@pytest.mark.parametrize("how", ["copy", "duplicate", "linked"])
def test_duplicates_are_independent(extras, how):
    rig = twin = place(extras["queue 1"], on_ground(-3, -2))
    before, touching = deformed(rig), get_weights(rig.children[0], "contact")
    if how != "copy":
        select(rig, rig.children[0])
        bpy.ops.object.duplicate(linked=how == "linked")
        twin = bpy.context.object
    twin = place(twin, (2.4, 1.85, BENCH_HIGH[2]), copy=how == "copy")
    assert twin != rig and distance(deformed(twin), before) > 3
    assert distance(deformed(rig), before) == 0 and (get_weights(rig.children[0], "contact") == touching).all()
    assert (get_weights(twin.children[0], "contact") != touching).any()


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda rig: rig.keyframe_insert("location"), {}, "has keys"),
        (lambda rig: setattr(rig, "matrix_world", Matrix.Diagonal((1, 1, 0.5, 1))), {}, "squashed"),
        (lambda rig: None, {"normal": (0, 0, -1)}, "ceiling"),
        (lambda rig: None, {"location": (0, 9, 1), "normal": (0, 1, 0)}, "no ground"),
    ],
)
def test_what_cannot_be_placed_is_refused(extras, spoil, options, message):
    spoil(rig := extras["cafe 1"])
    select(rig)
    before, blocks = deformed(rig), census()
    with pytest.raises(RuntimeError, match=message):
        bpy.ops.sahmr.place(**{"location": on_ground(0, 1), "copy": True} | options)
    assert distance(deformed(rig), before) == 0 and census() == blocks


def test_bad_photos_do_not_stop_the_good_ones(scene, files, tmp_path):
    with pytest.raises(RuntimeError, match="no photos"):
        bpy.ops.sahmr.pose_only(directory=str(tmp_path))
    (tmp_path / "broken.jpg").write_text("not a photo")
    Image.new("RGB", (64, 64), "grey").save(tmp_path / "empty.png")
    with pytest.raises(RuntimeError, match=r"broken\.jpg"):
        bpy.ops.sahmr.pose_only(directory=str(tmp_path))
    assert not bpy.data.objects
    shutil.copy(files / "extras" / "queue.jpg", tmp_path / f"{'Ž' * 60}.JPG")
    bpy.ops.sahmr.pose_only(directory=str(tmp_path), everyone=False)
    assert [obj.name for obj in bpy.data.objects if obj.type == "ARMATURE"] == ["Ž" * 24]


def test_an_extra_steps_aside_for_one_who_is_there_and_settling_only_warns(extras):
    spot = on_ground(-1, -2)
    first, second = place(extras["queue 1"], spot), place(extras["queue 2"], spot)
    ours, theirs = deformed(first)[::7], deformed(second)[::7]
    assert np.linalg.norm(ours[:, None] - theirs, axis=-1).min() > 0.01
    assert 0.1 < (second.location - first.location).length < 0.9
    assert abs(clearance(second)) < 0.01 and not second.sahmr.warnings

    second.location = first.location
    bpy.ops.sahmr.settle()
    assert "another body" in second.sahmr.warnings and (second.location - first.location).length < 0.1
