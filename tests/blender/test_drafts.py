"""A result lands over many ticks. Whatever the user does between them, the file gets all of it or none."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import bpy
import numpy as np
import pytest

from benchmarks.speed.takes import repeated
from sahmr_blender.bridge import compat, drafts, recovery, tasks
from sahmr_blender.bridge.adjusting import correcting, remembering, solving_again, stash
from sahmr_blender.bridge.adjusting.reference import reference_of, take_of
from sahmr_blender.bridge.joining import joined
from sahmr_blender.bridge.reading.shot import Shot
from sahmr_blender.bridge.rigging import copying, keys, landing
from sahmr_blender.bridge.tasks import CancelledError, Ref, Workplace
from sahmr_blender.engine.errors import RecoveryError
from sahmr_blender.engine.request import Footage, Request, View
from sahmr_blender.engine.result import Result
from sahmr_blender.engine.steps import at_once
from tests.blender.helpers import add_camera, census, deformed, distance, skinned

STORED = Path(__file__).parents[1] / "stored" / "version1"
TAKE = Result.load(STORED / "take.npz")


@pytest.fixture
def land(scene, monkeypatch):
    """Starts to land a result through a camera that nobody has placed, one step a tick."""
    monkeypatch.setattr(tasks, "SLICE_S", 0)
    camera = Ref(add_camera(bpy.data.images.load(str(STORED / "photo.jpg"))))
    bpy.ops.ed.undo_push()

    def start(result, rig=None, span=None):
        shot = Shot(camera, Request((View(Footage(STORED / "photo.jpg"), result.frames),), result.frames))
        if span:
            return recovery.land_range(Workplace(), shot, result, Ref(rig), span)
        if len(result.frames) == 1:
            return recovery.land_photo(Workplace(), shot, result)
        return recovery.land_take(Workplace(), shot, result, rig and Ref(rig))

    return start


def take(count, people=1):
    """Hand-held, so that the camera gets keys too."""
    result = repeated(TAKE, np.arange(1, count + 1), people)
    result.T_camera_world[:, 0, 3] += 0.01 * np.arange(count)
    return result


def part_way(task, ticks=100):
    assert len(list(islice(task, ticks))) == ticks
    assert bpy.data.armatures and bpy.data.meshes
    return task


def seen():
    scene = bpy.context.scene
    return scene.objects.keys(), bpy.context.object, np.array(scene.camera.matrix_basis).tolist()


def assert_whole(result):
    rig, blocks = bpy.context.object, census()
    assert (blocks["objects"], blocks["meshes"]) == (["Camera", "Human", "Human Body"], ["Human Body"])
    assert blocks["armatures"] == ["Human"] and len(blocks["shape_keys"]) == len(bpy.data.scenes) == 1
    assert not any(map(drafts.is_draft, (*bpy.data.actions, *bpy.data.objects, rig.data, rig.children[0].data)))
    assert all(action.users for action in bpy.data.actions if "Take" in action.name)
    bpy.context.scene.frame_set(int(result.frames[-1]))
    assert distance(deformed(rig), skinned(result, -1)) < 1e-4
    assert np.array_equal(correcting.seen_by(rig)[1], result.landmarks[0], equal_nan=True)


@pytest.mark.parametrize("frames", [1, 20])
def test_the_scene_changes_only_on_the_last_tick(land, frames):
    before = seen()
    for _ in land(result := take(frames)):
        assert seen() == before
    assert_whole(result)


@pytest.mark.parametrize("ticks", [1, 12, 100])
def test_esc_leaves_nothing_of_a_photo(land, ticks):
    before, task = (census(), seen()), land(take(1, people=2))
    list(islice(task, ticks))
    with pytest.raises(CancelledError):
        task.throw(CancelledError())
    assert (census(), seen()) == before


def test_esc_does_not_lose_a_solved_take(land):
    task = part_way(land(result := take(20)))
    task.throw(CancelledError())
    tasks.finish(task)
    assert_whole(result)


@pytest.mark.parametrize("meddling", ["undo", "undo to a step with drafts", "purge", "save"])
def test_the_work_starts_again_if_its_drafts_are_lost(land, meddling, tmp_path):
    task = part_way(land(result := take(20)))
    if meddling == "purge":
        bpy.data.orphans_purge(do_recursive=True)
    elif meddling == "save":
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"), copy=True)
        with bpy.data.libraries.load(str(tmp_path / "saved.blend")) as (saved, _):
            assert not (saved.meshes or saved.armatures or saved.actions)
    else:
        for _ in range(1 + (meddling != "undo")):
            bpy.ops.ed.undo_push()
        bpy.ops.ed.undo()
    assert not bpy.data.meshes
    tasks.finish(task)
    assert_whole(result)


def test_undoing_the_result_brings_no_drafts_back(land):
    before, task = census(), part_way(land(result := take(20)))
    bpy.ops.ed.undo_push()  # The user does something meanwhile.
    tasks.finish(task)
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo()
    assert census() == before
    bpy.ops.ed.redo()
    assert_whole(result)


def test_another_file_gets_nothing(land):
    task = part_way(land(take(20)))
    bpy.ops.wm.read_homefile(use_empty=True)
    with pytest.raises(RecoveryError, match="was deleted while"):
        tasks.finish(task)
    assert not any(census().values())


def test_a_rig_plays_its_old_take_until_the_new_one_is_whole(land):
    tasks.finish(land(take(20)))
    rig, before = bpy.context.object, census()
    old, task = rig.animation_data.action, land(take(30), rig)
    for _ in islice(task, 150):
        assert rig.animation_data.action == old
    task.close()
    assert census() == before
    tasks.finish(land(result := take(30), rig))
    assert old.use_fake_user and max(len(curve.keyframe_points) for curve in compat.fcurves(rig)) == 30
    assert_whole(result)


def test_a_take_whose_rig_is_deleted_meanwhile_gets_a_new_one(land):
    tasks.finish(land(take(20)))
    rig = bpy.context.object
    task = part_way(land(result := take(30), rig))
    bpy.data.batch_remove([rig, rig.data, rig.children[0], rig.children[0].data, rig.animation_data.action])
    tasks.finish(task)
    assert_whole(result)


def everything(rig):
    """Of the rig and its take, as plain values."""
    curves = {
        (curve.data_path, curve.array_index): (keys.contents(curve), settings(curve), settings(curve.group))
        for curve in compat.fcurves(rig)
    }
    take, known = take_of(rig), reference_of(rig)
    return {
        "curves": curves,
        "action": take and (take.use_frame_range, take.frame_range[:], take.get("mine"), take["sahmr_in_place"]),
        "known": (settings(known), [settings(each) for each in known.corrections]),
        "stashes": [(settings(each), [piece.text for piece in each.rest]) for each in (known.seen, known.marks)],
    }


def settings(struct):
    plain = [each for each in struct.bl_rna.properties if not each.is_readonly] if struct else []
    values = {each.identifier: getattr(struct, each.identifier) for each in plain}
    return {name: getattr(value, "name", None) or np.array(value).tolist() for name, value in values.items()}


def moved(count):
    result = take(count)
    result.trans[..., 0] += 0.5
    return result


@pytest.fixture(params=["Solve Again", "Solve Range Again"])
def again(request, land):
    """Starts to land frames 5 to 16 of a moved take on the rig of a take of 20 frames."""
    tasks.finish(land(take(20)))
    bpy.ops.ed.undo_push()
    rig, result, span = Ref(bpy.context.object), moved(20), (5, 16)
    if request.param == "Solve Range Again":
        return lambda: land(result, rig.get(), span)
    return lambda: drafts.drafted(
        Workplace(), "", lambda draft: solving_again.draft_patches(draft, rig.get(), [(result, span)])
    )


def assert_spliced():
    assert not any(map(drafts.is_draft, (*bpy.data.actions, *bpy.data.objects)))
    assert len(bpy.data.objects) == 3 and all(action.users for action in bpy.data.actions if "Take" in action.name)
    for frame, result in ((2, take(20)), (11, moved(20))):
        bpy.context.scene.frame_set(frame)
        assert distance(deformed(bpy.context.object), skinned(result, frame - 1)) < 1e-4
    assert len(remembering.marks_of(bpy.context.object))


def test_a_take_solved_again_changes_only_on_the_last_tick(again):
    rig, ticks = bpy.context.object, 0
    old, before = take_of(rig), everything(rig)
    for ticks, _ in enumerate(again()):
        assert take_of(rig) == old and ticks < 2000  # Evaluating the scene must not count as an edit.
        if ticks % 50 == 0:
            bpy.context.scene.frame_set(ticks % 7)
            bpy.context.view_layer.update()
    assert ticks > 500 and old.use_fake_user
    assert_spliced()
    compat.assign_action(rig, old)
    np.testing.assert_equal(everything(rig), before)


@pytest.mark.parametrize("meddling", ["esc", "undo", "save", "another file"])
def test_breaking_into_a_solve_leaves_the_take_as_it_was(again, meddling, tmp_path):
    before, task = (census(), everything(bpy.context.object)), part_way(again(), 600)
    assert census() != before[0]
    if meddling == "esc":
        with pytest.raises(CancelledError):
            task.throw(CancelledError())
    elif meddling == "undo":
        bpy.ops.ed.undo_push()
        bpy.ops.ed.undo()
    else:
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"), copy=True)
    if meddling == "another file":
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "saved.blend"))
        with pytest.raises(RecoveryError, match="was deleted while"):
            tasks.finish(task)
    np.testing.assert_equal((census(), everything(bpy.data.objects["Human"])), before)
    if meddling == "undo":
        tasks.finish(task)
        assert_spliced()


@pytest.mark.parametrize("edit", ["key", "correction"])
def test_what_the_artist_adds_to_a_take_while_it_is_copied_is_kept(again, edit):
    rig, task = bpy.context.object, part_way(again(), 600)
    if edit == "key":
        rig.pose.bones["head"].keyframe_insert("rotation_quaternion", frame=25)
    else:
        correcting.force_contact(bpy.context.scene, rig, "left_foot", touching=True)
    tasks.finish(task)
    assert take_of(rig).curve_frame_range[1] == 25 if edit == "key" else reference_of(rig).corrections
    assert_spliced()


def test_a_copy_in_steps_loses_nothing(land, monkeypatch):
    monkeypatch.setattr(stash, "_BYTES_A_PIECE", 1000)
    tasks.finish(land(take(20)))
    rig = bpy.context.object
    action, curve = take_of(rig), compat.fcurves(rig)[5]
    correcting.pin(bpy.context.scene, rig, "left_hand", (1, 2, 3), (0, 1, 0))
    action["mine"], action.use_frame_range, action.frame_range = "Note", True, (3, 9)
    curve.mute, curve.extrapolation, curve.group.lock = True, "LINEAR", True
    key = curve.keyframe_points[0]
    key.interpolation, key.back, key.type = "BACK", 3, "EXTREME"
    before, marks = everything(rig), remembering.marks_of(rig)
    assert copying.can_copy(rig) and len(reference_of(rig).seen.rest) > 3

    def copy(draft):
        return (yield from copying.draft_copy(draft, rig)).animation_data.action

    compat.assign_action(rig, drafts.landed(copy))
    stash._opened.clear()
    np.testing.assert_equal(correcting.seen_by(rig)[1], take(20).landmarks[0])
    assert take_of(rig) != action and len(reference_of(rig).marks.rest)
    assert np.array_equal(remembering.marks_of(rig), marks) and len(marks) == np.isfinite(take(20).marks[..., 0]).sum()
    np.testing.assert_equal(everything(rig), before)


def test_a_curves_modifier_outlives_a_solve(again):
    compat.fcurves(bpy.context.object)[0].modifiers.new("CYCLES")
    tasks.finish(again())
    assert compat.fcurves(bpy.context.object)[0].modifiers
    assert_spliced()


def test_a_photo_solved_again_changes_only_on_the_last_tick(land):
    tasks.finish(land(take(1)))
    rig, result = bpy.context.object, moved(1)
    result.betas[..., 0] += 1
    before, blocks = deformed(rig), census()
    for _ in drafts.drafted(Workplace(), "", lambda draft: landing.draft_new_pose(draft, rig, result)):
        assert not distance(deformed(rig), before)
    assert distance(deformed(rig), skinned(result, 0)) < 1e-4 and census() == blocks


def test_a_result_lands_though_its_picture_was_taken_away(land):
    task = part_way(land(result := take(20)))
    bpy.context.scene.camera.data.background_images.clear()
    tasks.finish(task)
    assert_whole(result)


def test_joining_in_steps_gives_the_same_result():
    parts = [repeated(TAKE, np.arange(3 * part, 3 * part + 3), 1 + part // 9) for part in range(25)]
    parts[3] = replace(parts[3], warnings=("Dark",))
    np.testing.assert_equal(vars(at_once(joined(parts))), vars(Result.join(parts)))
