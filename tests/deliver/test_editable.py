import bpy
import numpy as np
import pytest

from benchmarks.characters import character
from benchmarks.watching import farthest, footing, watch
from sahmr_blender.bridge import compat
from sahmr_blender.bridge.adjusting.reference import take_of
from sahmr_blender.bridge.delivering import layers
from sahmr_blender.bridge.rigging import landing
from sahmr_blender.bridge.rigging.rig import activate
from sahmr_blender.engine.transfer import timing
from tests.blender.helpers import census, stroll
from tests.deliver.takes import apply, ground, joints, landed, splice

FRAMES = np.arange(1, 41)


def take_keys(armature):
    """The frames of each curve's keys in the strip under the fixes."""
    reader = bpy.data.objects.new("Reader", None)
    compat.assign_action(reader, layers.take_strip(armature).action)
    return {
        (curve.data_path, curve.array_index): [point.co.x for point in curve.keyframe_points]
        for curve in compat.fcurves(reader)
    }


def bent_stroll(seed=0):
    result = stroll(FRAMES, seed, swing=0.12)
    result.poses[:, :, [4, 5]] += (0.6, 0, 0)
    result.poses[:, :, [18, 19]] += (0, -1, 0), (0, 1, 0)
    return result


def lift_foot(rig, frame):
    bpy.context.scene.frame_set(frame)
    foot = rig.pose.bones["left_foot_ik"]
    foot.location += foot.bone.matrix_local.to_3x3().inverted() @ foot.location.__class__((0, 0, 0.1))
    foot.keyframe_insert("location")


def test_a_walk_loses_most_of_its_keys_and_none_of_its_contacts(scene, walk):
    rig = landed(walk)
    dense = sum(len(curve.keyframe_points) for curve in compat.fcurves(rig))
    (before,), feet = watch(walk.frames, rig.children[0]), joints(rig, walk.frames, ["left_foot", "right_foot"])
    bpy.ops.sahmr.make_editable(tolerance_cm=1)
    keys = take_keys(rig)
    assert sum(map(len, keys.values())) <= 0.3 * dense
    assert farthest(before, watch(walk.frames, rig.children[0])[0]) <= 0.01
    moved = np.linalg.norm(joints(rig, walk.frames, ["left_foot", "right_foot"]) - feet, axis=-1)
    assert moved[walk.contacts[0, :, :2]].max() < 0.0015
    plants = timing.runs(walk.contacts[0, :, 0])
    ends = {walk.frames[row] for run in plants for row in (run.start, run.stop - 1)}
    assert ends
    assert ends <= set(keys['pose.bones["left_foot_ik"].location', 0])
    for frame, touching in zip(walk.frames.tolist(), walk.contacts[0, :, 0], strict=True):
        scene.frame_set(frame)
        assert (rig["contact_left_foot"] > 0.5) == touching


def test_a_character_is_thinned_with_its_feet_still_planted(scene, walk):
    floor, rig, target = ground(), landed(walk), character("Mixamo", 1.4)
    apply(rig, target)
    dense, skin = sum(len(curve.keyframe_points) for curve in compat.fcurves(target)), target.children[0]
    (before,) = watch(walk.frames, skin)
    activate(bpy.context, skin)
    bpy.ops.sahmr.make_editable()
    (after,) = watch(walk.frames, skin)
    assert sum(map(len, take_keys(target).values())) < 0.5 * dense
    assert farthest(before, after) <= 0.01
    assert np.less(footing(after, skin, walk.contacts[0, :, :2], floor), (0.01, 0.003)).all()
    fixes = target.animation_data.action
    apply(rig, target)
    assert target.animation_data.action == fixes
    assert farthest(before, watch(walk.frames, skin)[0]) <= 0.01


def test_a_hand_gets_a_target_that_holds_only_while_it_touches(scene):
    result = bent_stroll()
    result.contact_strength[0, 15:25, 2] = 1
    rig = landed(result)
    bpy.ops.sahmr.make_editable()
    assert "right_hand_ik" not in rig.pose.bones
    before = joints(rig, [2, 20], ["left_wrist"])
    rig.pose.bones["pelvis"].location.y -= 0.03
    rig.pose.bones["pelvis"].keyframe_insert("location")
    free, held = np.linalg.norm(joints(rig, [2, 20], ["left_wrist"]) - before, axis=-1)
    assert free > 0.025
    assert held < 0.002


def test_fixes_survive_solving_again_and_reopening(scene, tmp_path):
    first, second = bent_stroll(0), bent_stroll(1)
    expected = joints(landed(second), FRAMES, ["left_ankle", "head"])
    rig = landed(first)
    rig.name, original = "Fixed", joints(rig, FRAMES, ["left_ankle", "head"])
    bpy.ops.sahmr.make_editable()
    lift_foot(rig, 20)
    lift = np.array([(0, 0, 0.1), (0, 0, 0)])
    assert farthest(joints(rig, FRAMES, ["left_ankle", "head"]), original + lift) < 0.011
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "fixed.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "fixed.blend"))

    rig = bpy.data.objects["Fixed"]
    take_of(rig).sahmr_reference.seat_give_cm = 7
    splice(rig, second, (10, 30))
    now = joints(rig, FRAMES, ["left_ankle", "head"])
    assert farthest(now[15:24], expected[15:24] + lift) < 0.011
    assert farthest(now[:8], original[:8] + lift) < 0.011
    assert take_of(rig).sahmr_reference.seat_give_cm == 7
    landing.key_take(bpy.context, rig, second)
    assert farthest(joints(rig, FRAMES, ["left_ankle", "head"]), expected + lift) < 0.011
    assert len(rig.animation_data.nla_tracks) == 1


def test_another_tolerance_starts_from_all_the_keys_and_restoring_gives_them_back(scene):
    rig = landed(bent_stroll())
    (before,), bones = watch(FRAMES[::3], rig.children[0]), rig.data.bones.keys()
    counts = []
    for tolerance_cm in (5, 0.3):
        bpy.ops.sahmr.make_editable(tolerance_cm=tolerance_cm)
        counts.append(sum(map(len, take_keys(rig).values())))
        assert farthest(before, watch(FRAMES[::3], rig.children[0])[0]) <= tolerance_cm / 100
    assert counts[0] < counts[1]
    lift_foot(rig, 20)
    fixes = rig.animation_data.action
    bpy.ops.sahmr.restore_keys()
    assert farthest(before, watch(FRAMES[::3], rig.children[0])[0]) < 1e-5
    assert rig.data.bones.keys() == bones
    assert all(curve.data_path.count("_ik") == 0 for curve in compat.fcurves(rig))
    bpy.ops.sahmr.make_editable()
    assert rig.animation_data.action == fixes


def test_a_photo_has_no_keys_to_thin(scene):
    landed(stroll([1]))
    before = census()
    with pytest.raises(RuntimeError, match="no take to thin"):
        bpy.ops.sahmr.make_editable()
    assert census() == before
