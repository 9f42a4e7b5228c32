import bpy  # isort: skip
import addon_utils  # It comes with bpy.
import numpy as np
import pytest

from sahmr_blender.bridge import compat
from sahmr_blender.bridge.rigging import landing
from sahmr_blender.bridge.rigging.rig import get_weights
from tests.blender.helpers import absent, deformed, distance, skinned, stroll
from tests.deliver.takes import splice


def take_rig(result, rig=None, **options):
    rig = rig or landing.new_rig(bpy.context, result, 0)
    landing.key_take(bpy.context, rig, result, **options)
    return rig


def on_frame(rig, frame):
    bpy.context.scene.frame_set(frame)
    return deformed(rig)


def bone_track(rig, bone, frames):
    places = []
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        places.append(np.array(rig.matrix_world @ rig.pose.bones[bone].matrix))
    return np.array(places)


def shown(rig, frames):
    states = []
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        states.append(not rig.children[0].hide_render)
        assert rig.children[0].visible_get() == states[-1]
    return states


def least_agreement(rig):
    """The smallest dot product between a bone's quaternions on neighbouring frames."""
    curves = [curve for curve in compat.fcurves(rig) if curve.data_path.endswith("quaternion")]
    frames = range(*map(int, rig.animation_data.action.frame_range))
    values = np.array([[curve.evaluate(frame) for curve in curves] for frame in frames]).reshape(len(frames), -1, 4)
    return (values[1:] * values[:-1]).sum(-1).min()


def test_each_key_gives_the_engines_body_and_none_flips(scene):
    result = stroll(range(11, 71), turns=2.2)
    rig = take_rig(result)
    for row in (0, 17, 59):
        assert distance(on_frame(rig, 11 + row), skinned(result, row)) < 1e-4
    assert least_agreement(rig) > 0.9


def test_the_root_carries_travel_and_heading_and_stays_down_in_a_jump(scene):
    result = stroll(range(60), swing=0, turns=0.25, start=(0, 0, 0.5))
    result.trans[0, 20:35, 2] += 0.4 * np.sin(np.linspace(0, np.pi, 15))
    result.contact_strength[0, 20:35] = 0
    root = bone_track(take_rig(result), "root", [0, 27, 59])
    assert np.allclose(root[:, :3, 3], [(0, 0, 0.5), (0.9, 0, 0.5), (59 / 30, 0, 0.5)], atol=1e-3)
    assert np.allclose(
        np.arctan2(root[:, 1, 0], root[:, 0, 0]), 0.4 + np.pi / 2 * np.array([0, 27, 59]) / 59, atol=0.01
    )


def test_in_place_drops_only_the_travel(scene):
    result = stroll(range(40), swing=0, turns=0.2)
    assert distance(on_frame(take_rig(result, in_place=True), 30) + np.array([1, 0, 0]), skinned(result, 30)) < 1e-3


def test_a_second_take_lands_in_the_world_and_keeps_the_first_action(scene, tmp_path):
    first, second = stroll(range(20)), stroll(range(20), seed=1, start=(-3, 2, 0))
    rig = take_rig(first)
    rig.rotation_euler = (0.2, 0, 1)
    rig.location.x += 5
    bpy.context.view_layer.update()
    take_rig(second, rig)
    assert distance(on_frame(rig, 9), skinned(second, 9)) < 1e-4
    assert len(rig.children[0].modifiers) == 15
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "two.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "two.blend"))
    assert len(bpy.data.actions) == 2


def test_a_take_on_a_photos_rig_keeps_the_pose_as_an_action(scene):
    photo = stroll([7], seed=3)
    rig = landing.new_rig(bpy.context, photo, 0)
    landing.pose_photo(bpy.context, rig, photo)
    take_rig(stroll(range(10)), rig)
    compat.assign_action(rig, bpy.data.actions["Human Pose"])
    assert distance(on_frame(rig, 4), skinned(photo, 0)) < 1e-4


def test_gaps_and_contacts_play_without_the_addon_or_scripts(scene, tmp_path):
    result = absent(stroll(range(1, 41)), np.r_[0:3, 20:30])
    result.contact_strength[0, 10:15, 0] = 0.25
    take_rig(result)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "take.blend"))
    addon_utils.disable("sahmr_blender")
    try:
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "take.blend"), use_scripts=False)
        rig = bpy.data.objects["Human"]
        assert shown(rig, [1, 3, 4, 20, 21, 30, 31]) == [False, False, True, True, False, False, True]
        for frame, strength in ((8, 1), (12, 0.25)):
            assert distance(on_frame(rig, frame), skinned(result, frame - 1)) < 1e-4
            skin = rig.children[0].evaluated_get(bpy.context.evaluated_depsgraph_get())
            assert rig["contact_left_foot"] == pytest.approx(strength)
            for group in ("contact", "contact_left_foot"):
                assert np.allclose(get_weights(skin, group), strength * result.vertex_contact[0])
    finally:
        addon_utils.enable("sahmr_blender")


def test_doubtful_stretches_get_markers_and_the_artists_stay(scene):
    scene.timeline_markers.new("Cut", frame=12)
    result = stroll(range(100))
    result.confidence[0, np.r_[10:14, 16:19, 70:75]] = 0.1
    rig = take_rig(result)
    markers = {(marker.frame, marker.name) for marker in scene.timeline_markers}
    assert markers == {(12, "Cut"), (10, "Check Human to 18"), (70, "Check Human to 74")}
    splice(rig, stroll(range(50, 90)), (60, 80))
    assert sorted(marker.frame for marker in scene.timeline_markers) == [10, 12]


def test_a_range_blends_in_and_leaves_the_rest_alone(scene):
    old, new = stroll(range(80), turns=0.1), stroll(range(20, 61), seed=1, start=(2, -0.8, 0))
    rig = take_rig(old)
    before = rig.animation_data.action
    knee = compat.ensure_fcurve(rig, 'pose.bones["left_knee"].rotation_quaternion').keyframe_points[70]
    knee.interpolation, knee.type = "BEZIER", "BREAKDOWN"
    splice(rig, new, (30, 50))
    assert rig.animation_data.action != before
    assert before.use_fake_user
    for frame in (0, 29, 51, 79):
        assert distance(on_frame(rig, frame), skinned(old, frame)) < 1e-4
    assert distance(on_frame(rig, 40), skinned(new, 20)) < 1e-4
    assert abs(np.diff(bone_track(rig, "pelvis", range(27, 54))[:, 1, 3])).max() < 0.08
    knee = compat.ensure_fcurve(rig, 'pose.bones["left_knee"].rotation_quaternion').keyframe_points[70]
    assert (knee.interpolation, knee.type) == ("BEZIER", "BREAKDOWN")


def test_a_range_that_adds_a_whole_turn_flips_nothing(scene):
    old = stroll(range(90))
    rig = take_rig(old)
    splice(rig, stroll(range(20, 71), turns=1), (20, 70))
    assert least_agreement(rig) > 0.9
    assert distance(on_frame(rig, 80), skinned(old, 80)) < 1e-4


def test_a_range_fills_a_gap_and_extends_a_take(scene):
    rig, whole = take_rig(absent(stroll(range(40)), slice(15, 25))), stroll(range(60))
    splice(rig, whole, (12, 28))
    splice(rig, whole, (45, 59))
    assert shown(rig, [0, 20, 39, 42, 45, 59]) == [True, True, True, False, True, True]
    for frame in (20, 45):
        assert distance(on_frame(rig, frame), skinned(whole, frame)) < 1e-4
