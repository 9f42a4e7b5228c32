from itertools import islice

import bpy
import numpy as np
import pytest
from mathutils import Matrix

from benchmarks.characters import STYLES, character
from benchmarks.watching import farthest, footing, heights, members, set_limbs, watch
from sahmr_blender.bridge import compat, tasks
from sahmr_blender.bridge.delivering import bone_names, controls
from sahmr_blender.bridge.delivering import character as applying
from sahmr_blender.bridge.rigging.rig import activate, get_weights
from sahmr_blender.engine.body.arrays import free_body
from sahmr_blender.engine.transfer.rotations import unit
from tests.blender.helpers import add_mesh, census, link, stroll
from tests.deliver.takes import STATURE_M, apply, ground, joints, landed

SHORT_M = 0.8 * STATURE_M
ARM = ("left_shoulder", "left_elbow", "left_wrist", "left_middle1", "left_middle2")


def mannequin(armature):
    return bpy.data.objects[f"{armature.name} Mannequin"]


def keyed(armature):
    return {tuple(curve.data_path.split('"')[1::]) for curve in compat.fcurves(armature)}


def waving(frames=(1, 2, 3), seed=0):
    """A made-up take in which nothing touches the set."""
    result = stroll(frames, seed, swing=0.25)
    result.poses[:, :, [4, 5]] = (0.6, 0, 0)
    result.poses[:, :, [18, 19]] = (0, -1, 0), (0, 1, 0)
    result.contact_strength[:] = 0
    return result


def arm_directions(armature, frames):
    names = [armature["joints"][name] for name in ARM] if "joints" in armature else ARM
    return unit(np.diff(joints(armature, frames, names), axis=1))


@pytest.mark.parametrize(("style", "stature_m"), [*((style, SHORT_M) for style in STYLES), ("Mixamo", 2.1)])
def test_planted_feet_stay_on_the_ground_and_do_not_slide(scene, walk, style, stature_m):
    floor, rig, target = ground(), landed(walk), character(style, stature_m)
    apply(rig, target)
    (skin,) = watch(walk.frames, mannequin(target))
    gap, slide = footing(skin, mannequin(target), walk.contacts[0, :, :2], floor)
    assert gap < 0.01
    assert slide < 0.003
    assert skin[..., 2].min() > -0.01
    assert np.linalg.norm(np.diff(skin, 2, axis=0), axis=-1).max() < 0.08  # No knee pops.


def test_a_bare_skeleton_plants_its_feet_at_its_own_rest_height(scene, walk):
    ground()
    rig, target = landed(walk), character("Mixamo", SHORT_M, mesh=False)
    rest = joints(target, [1], ["mixamorig:LeftToeBase"])[0, 0]
    apply(rig, target)
    toe = joints(target, walk.frames, ["mixamorig:LeftToeBase"])[walk.contacts[0, :, 0], 0]
    assert abs(np.median(toe[:, 2]) - rest[2]) < 0.01


def test_feet_are_put_on_the_set_where_the_actor_hovers(scene, walk):
    floor, rig, target = ground(), landed(walk), character("Unreal", SHORT_M)
    rig.location.z += 0.03
    apply(rig, target)
    (skin,) = watch(walk.frames, mannequin(target))
    assert footing(skin, mannequin(target), walk.contacts[0, :, :2], floor)[0] < 0.003


def test_a_short_rigify_human_sits_on_the_seat_and_ik_agrees_with_fk(scene, sit):
    (result, seat_m), floor = sit, ground()
    rig, target = landed(result), character("Rigify", SHORT_M)
    apply(rig, target)
    skin, bones = watch(result.frames, mannequin(target), target)
    seated = skin[result.contacts[0, :, 5]][:, members(mannequin(target), "seat")]
    assert len(seated) > 5
    assert abs(seated[..., 2].min(1) - seat_m).max() < 0.02
    assert np.less(footing(skin, mannequin(target), result.contacts[0, :, :2], floor), (0.01, 0.003)).all()
    for switch, value in (("pole_vector", True), ("IK_FK", 1.0)):
        set_limbs(target, switch, value)
        flipped_skin, flipped_bones = watch(result.frames[::3], mannequin(target), target)
        assert max(farthest(skin[::3], flipped_skin), farthest(bones[::3], flipped_bones)) < 0.005

    names = {name for name, _ in keyed(target)}
    assert {"torso", "foot_ik.L", "thigh_fk.L", "hand_ik.R", "forearm_fk.R", "f_index.01.L"} <= names
    assert not [name for name in names if name.startswith(("DEF", "MCH", "ORG"))]
    assert {("thigh_ik.L", "].rotation_euler"), ("foot_ik.L", "].rotation_quaternion")} <= keyed(target)
    assert get_weights(mannequin(target), "contact_gluteus")[members(mannequin(target), "seat")].any()


@pytest.mark.parametrize("style", STYLES)
def test_limbs_point_as_the_actors_whatever_the_rest_pose_rolls_and_object_transform(scene, style):
    rig, target = landed(result := waving()), character(style, 1.5)
    target.matrix_world = Matrix.Translation((3, 1, 0.2)) @ Matrix.Rotation(2, 4, "Z") @ target.matrix_world
    target.scale *= 1.3
    modes = [bone.rotation_mode for bone in target.pose.bones]
    for bone in target.pose.bones:  # Left over from an earlier pose.
        if bone.name in ("hips", "chest", "forearm_tweak.L", "foot_heel_ik.L", "root"):
            bone.matrix_basis = Matrix.Translation((0.1, 0, 0)) @ Matrix.Rotation(0.4, 4, "X")
    apply(rig, target)
    assert farthest(arm_directions(target, result.frames), arm_directions(rig, result.frames)) < 0.03
    pelvis = joints(target, result.frames, [target["joints"]["pelvis"]]) - joints(rig, result.frames, ["pelvis"])
    assert abs(pelvis[..., :2]).max() < 0.15
    assert modes == [bone.rotation_mode for bone in target.pose.bones]
    channel = {"QUATERNION": "quaternion", "AXIS_ANGLE": "axis_angle"}
    for name, path in keyed(target):
        assert "rotation" not in path or path.endswith(channel.get(target.pose.bones[name].rotation_mode, "euler"))


def test_a_home_made_ik_leg_gets_its_target_keyed(scene):
    rig, target = landed(result := waving()), character("Mixamo", 1.5, mesh=False)
    names = ["mixamorig:LeftLeg", "mixamorig:LeftFoot"]
    apply(rig, target)
    expected = joints(target, result.frames, names)
    activate(bpy.context, target)
    bpy.ops.object.mode_set(mode="EDIT")
    control, ankle = target.data.edit_bones.new("pied"), target.data.edit_bones[names[1]]
    control.head, control.tail = ankle.head, ankle.tail
    bpy.ops.object.mode_set(mode="OBJECT")
    reach = target.pose.bones[names[0]].constraints.new("IK")
    reach.target, reach.subtarget, reach.chain_count = target, "pied", 2
    assert farthest(joints(target, result.frames, names), expected) > 0.1
    apply(rig, target)
    assert farthest(joints(target, result.frames, names), expected) < 0.01


def test_ik_agrees_with_fk_in_extreme_poses(scene):
    result = stroll(range(1, 13), swing=0.7)
    result.poses[0, :, [4, 5], 0] = np.linspace(0, 2.6, 12)
    result.poses[0, :, 18, 1] = np.linspace(-2.6, 0, 12)
    result.contact_strength[:] = 0
    rig, target = landed(result), character("Rigify", 1.8, mesh=False)
    apply(rig, target)
    (by_ik,) = watch(result.frames, target)
    set_limbs(target, "IK_FK", 1.0)
    assert farthest(by_ik, watch(result.frames, target)[0]) < 0.005


def test_contact_groups_reach_the_same_parts_of_the_character(scene):
    rig, target = landed(stroll([1], swing=0)), character("Unreal", SHORT_M)
    apply(rig, target)
    skin = mannequin(target)
    touching = np.flatnonzero(get_weights(skin, "contact_left_foot"))
    assert set(members(skin, "left_sole")) <= set(touching)
    assert all(skin.data.vertices[row].co.z < 0.04 and skin.data.vertices[row].co.x > 0 for row in touching)
    assert not get_weights(skin, "contact_right_foot").any()


def test_a_foot_on_a_step_stays_on_the_step(scene):
    result = stroll([1], swing=0)
    result.poses[0, 0, [1, 2, 4, 5, 7, 8], 0] = -0.15, -1, 0.3, 1.1, -0.15, -0.1
    result.contact_strength[..., :2] = 1
    rig, target = landed(result), character("Mixamo", SHORT_M)
    (actor,) = watch(result.frames, rig.children[0])
    blocks = []
    for region, side in enumerate(("left", "right")):
        foot = actor[0, free_body().regions == region]
        centre = (*foot.mean(0)[:2], foot[:, 2].min())
        corners = np.add(centre, [(-0.2, -0.2, 0), (0.2, -0.2, 0), (0.2, 0.2, 0), (-0.2, 0.2, 0)])
        blocks.append(add_mesh(side, corners, [(0, 1, 2, 3)]))
    apply(rig, target)
    (skin,) = watch(result.frames, mannequin(target))
    assert blocks[1].data.vertices[0].co.z > 0.12
    for block in blocks:
        assert abs(heights(skin[0, members(mannequin(target), f"{block.name}_sole")], block).min()) < 0.003


def test_poses_collect_in_one_action_and_the_earlier_action_is_kept(scene):
    target = character("Mixamo", 1.7, mesh=False)
    target.pose.bones[0].keyframe_insert("location", frame=5)
    earlier, rigs = target.animation_data.action, [landed(waving([1], seed)) for seed in (1, 2)]
    for frame, rig in zip((1, 20), rigs, strict=True):
        scene.frame_set(frame)
        apply(rig, target)
    for frame, rig in zip((1, 20), rigs, strict=True):
        assert farthest(arm_directions(target, [frame]), arm_directions(rig, [frame])) < 0.03
    assert earlier.use_fake_user
    assert earlier != target.animation_data.action


def test_an_edited_map_serves_unknown_names_and_survives_saving(scene, tmp_path):
    rig, target = landed(result := waving()), character("Mixamo", 1.6)
    for name, renamed in (("mixamorig:LeftArm", 'bras "g"'), ("mixamorig:LeftForeArm", "avant-bras é")):
        target.data.bones[name].name = renamed
    target["joints"].update({"left_shoulder": 'bras "g"', "left_elbow": "avant-bras é"})
    scene.sahmr_deliver.character = target
    activate(bpy.context, rig)
    with pytest.raises(RuntimeError, match=r"left_shoulder, left_elbow\. Choose them in its Bone Map"):
        bpy.ops.sahmr.apply_to_character()
    for slot in ("left_shoulder", "left_elbow"):
        scene.sahmr_deliver.map_of(target).slots[slot].bone = target["joints"][slot]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "map.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "map.blend"))
    bpy.ops.sahmr.apply_to_character()
    rig, target = bpy.data.objects["Human"], bpy.data.objects["Mixamo"]
    assert farthest(arm_directions(target, result.frames), arm_directions(rig, result.frames)) < 0.03


def test_a_library_override_takes_the_keys_and_keeps_them(scene, tmp_path):
    target = character("Rigify", SHORT_M)
    collection = bpy.data.collections.new("Hero")
    for obj in (target, mannequin(target)):
        collection.objects.link(obj)
    bpy.data.libraries.write(str(tmp_path / "hero.blend"), {collection})
    bpy.ops.wm.read_homefile(use_empty=True)
    rig, scene = landed(result := waving()), bpy.context.scene
    with bpy.data.libraries.load(str(tmp_path / "hero.blend"), link=True) as (_, linked):
        linked.collections = ["Hero"]
    scene.collection.children.link(linked.collections[0])
    with pytest.raises(RuntimeError, match="Library Override"):
        bpy.ops.sahmr.apply_to_character(target="Rigify")
    linked.collections[0].override_hierarchy_create(scene, bpy.context.view_layer, do_fully_editable=True)
    before = census()
    apply(rig, bpy.data.objects["Rigify", None])
    assert census() | {"actions": before["actions"]} == before
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    rig, target = bpy.data.objects["Human"], bpy.data.objects["Rigify", None]
    assert target.override_library
    assert farthest(arm_directions(target, result.frames), arm_directions(rig, result.frames)) < 0.03


def test_what_cannot_be_a_character_is_refused_and_left_alone(scene):
    rig, target = landed(waving()), character("Rigify", 1.7, mesh=False)
    ground()

    def refused(name, message):
        before = census()
        activate(bpy.context, rig)
        with pytest.raises(RuntimeError, match=message):
            bpy.ops.sahmr.apply_to_character(target=name)
        assert census() == before
        assert not compat.fcurves(target)

    refused("", "No character is chosen")
    refused("Nobody", "no object 'Nobody'")
    refused("Ground", "not an armature")
    refused("Human", "its own character")
    target.scale = 1, 1, 0.8
    refused("Rigify", "unevenly scaled")
    target.scale = 100, 100, 100
    refused("Rigify", "times the actor's size")
    target.scale = 1, 1, 1
    scene.sahmr_deliver.find_bones(target).slots["left_hip"].bone = "DEF-thigh.L"
    refused("Rigify", "Choose a control for left_hip")


@pytest.mark.parametrize(
    ("names", "scheme", "expected"),
    [
        (["mixamorig7:Hips", "mixamorig7:LeftLeg", "mixamorig7:Spine"], "Mixamo", {"left_knee": 1, "spine3": 2}),
        (["mixamorig_Hips", "mixamorig_RightShoulder", "mixamorig_RightArm"], "Mixamo", {"right_collar": 1}),
        (["pelvis", "calf_l", *(f"spine_0{link}" for link in range(1, 6))], "Unreal", {"spine1": 3, "spine3": 5}),
        (["m_avg_Pelvis", "m_avg_L_Ankle", "m_avg_L_Foot", "m_avg_L_Hip"], "SMPL", {"left_ankle": 1, "left_foot": 2}),
        (["spine", "shin.L", *(f"spine.00{link}" for link in range(1, 7))], "Rigify", {"neck": 5, "head": 7}),
    ],
)
def test_variants_of_the_naming_schemes_are_found(names, scheme, expected):
    found_scheme, found = bone_names.guess(names)
    assert found_scheme == scheme
    assert {slot: found[slot] for slot in expected} == {slot: names[row] for slot, row in expected.items()}


def test_esc_leaves_the_character_as_it_was(scene, monkeypatch):
    monkeypatch.setattr(tasks, "SLICE_S", 0)
    rig, target = landed(waving(range(1, 21))), character("Mixamo", SHORT_M)
    before, rest = (census(), bpy.data.scenes.keys()), joints(target, [1])
    task = applying.apply(rig, target)
    shares = [status.fraction for status in islice(task, 400)]
    assert shares == sorted(shares) and 0.4 < shares[-1] < 1
    with pytest.raises(tasks.CancelledError):
        task.throw(tasks.CancelledError())
    assert (census(), bpy.data.scenes.keys()) == before
    assert not target.animation_data and "contact" not in mannequin(target).vertex_groups
    assert np.array_equal(joints(target, [1]), rest)


def test_a_long_take_is_solved_in_stretches_that_agree_with_the_whole(scene, monkeypatch):
    rig, target = landed(result := waving(range(1, 9))), character("Unreal", SHORT_M, mesh=False)
    apply(rig, target)
    whole = joints(target, result.frames)
    monkeypatch.setattr(controls, "FRAMES_AT_ONCE", 3)
    apply(rig, target)
    assert farthest(joints(target, result.frames), whole) < 1e-4


def test_what_carries_the_rig_and_the_character_stays_on_the_current_frame(scene):
    rig, target = landed(waving(range(1, 11))), character("Mixamo", SHORT_M, mesh=False)
    rig.parent = target.parent = boat = link("Boat")
    for frame in (1, 10):
        boat.location.x = frame
        boat.keyframe_insert("location", frame=frame)
    scene.frame_set(1)
    for _ in applying.apply(rig, target):
        assert boat.location.x == boat.matrix_world.translation.x == 1
    assert (boat.location.x, scene.frame_current) == (1, 1)
