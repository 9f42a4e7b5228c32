"""A result lands over many ticks. Whatever the user does between them, the file gets all of it or none."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import bpy
import numpy as np
import pytest

from benchmarks.speed.takes import repeated
from sahmr_blender.bridge import compat, drafts, recovery, tasks
from sahmr_blender.bridge.adjusting import correcting
from sahmr_blender.bridge.joining import joined
from sahmr_blender.bridge.reading.shot import Shot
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

    def start(result, rig=None):
        shot = Shot(camera, Request((View(Footage(STORED / "photo.jpg"), result.frames),), result.frames))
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


def test_joining_in_steps_gives_the_same_result():
    parts = [repeated(TAKE, np.arange(3 * part, 3 * part + 3), 1 + part // 9) for part in range(25)]
    parts[3] = replace(parts[3], warnings=("Dark",))
    np.testing.assert_equal(vars(at_once(joined(parts))), vars(Result.join(parts)))
