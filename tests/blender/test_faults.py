"""Whatever goes wrong, the message names a remedy and the file stays as it was."""

import time

import bpy  # isort: skip
import addon_utils  # It comes with bpy.
import pytest

from benchmarks.staging import stage_case
from sahmr_blender.bridge import client, recovery, tasks
from sahmr_blender.bridge.tasks import CancelledError
from sahmr_blender.engine.errors import RecoveryError
from tests.blender.helpers import add_camera, census


@pytest.fixture
def camera(scene, example):
    return stage_case(example("sitting"))


@pytest.fixture
def job(camera):
    """Recover Human, just handed to the worker."""
    bpy.ops.ed.undo_push()
    task = recovery.recover_human(camera)
    while next(task).text != "Starting the engine":
        pass
    yield task
    task.close()


def refused(message, operator="recover_human"):
    before = census()
    with pytest.raises(RuntimeError, match=message):
        getattr(bpy.ops.sahmr, operator)()
    assert census() == before


def test_no_camera_and_no_picture(scene):
    refused("has no camera. Press Load Reference")
    add_camera()
    refused("has no picture. Press Load Reference")


def test_nobody_in_the_picture(scene, example):
    stage_case(example("nobody"))
    refused("Nobody")


def test_a_photo_is_no_take(camera):
    refused("is a photo. Press Recover Human", "recover_motion")


def test_a_camera_that_sees_none_of_the_set(scene, camera):
    scene.objects["Set"].location.y = -50
    refused("sees no")


def test_a_cut_off_photo(camera, example, tmp_path):
    (tmp_path / "cut.jpg").write_bytes((example("sitting") / "photo.jpg").read_bytes()[:9000])
    camera.data.background_images[0].image.filepath = str(tmp_path / "cut.jpg")
    refused(r"cut\.jpg")


def test_a_full_disk(camera, monkeypatch):
    def full(*arguments, **arrays):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("numpy.savez", full)
    refused("No space left on device. Free some space")


def test_a_file_from_a_newer_version(scene, camera):
    scene.sahmr.version = 99
    refused("newer SA-HMR. Update")


def test_a_cancelled_photo_leaves_nothing_and_the_next_job_runs(job):
    before = census()
    with pytest.raises(CancelledError):
        job.throw(CancelledError())
    assert census() == before
    assert bpy.ops.sahmr.recover_human() == {"FINISHED"}


def test_a_cancelled_take_keeps_what_is_finished(scene, camera, example, tmp_path):
    for frame in range(1, 2001):
        (tmp_path / f"{frame}.jpg").symlink_to(example("sitting") / "photo.jpg")
    background = camera.data.background_images[0]
    background.image.filepath, background.image.source = str(tmp_path / "1.jpg"), "SEQUENCE"
    background.image_user.frame_duration = scene.frame_end = 2000
    task = recovery.recover_motion(camera)
    while not ((status := next(task)).fraction > 0.11 and status.text.endswith("left")):
        time.sleep(0.01)
    task.throw(CancelledError())
    report = tasks.finish(task)
    first, last = bpy.context.object.animation_data.action.frame_range
    assert first == 1 < 100 < last < 2000
    assert f"Kept up to frame {last:.0f}. Cancelled." in report.warnings
    assert not report.whole


@pytest.mark.parametrize("meddling", ["undo", "delete the camera", "rename the scene"])
def test_the_rig_arrives_whatever_the_user_does_meanwhile(scene, job, meddling):
    if meddling == "undo":
        bpy.ops.mesh.primitive_cube_add()
        bpy.ops.ed.undo_push()
        bpy.ops.ed.undo()
    elif meddling == "delete the camera":
        bpy.data.objects.remove(scene.camera)
    else:
        scene.name = "Other"
    assert tasks.finish(job).text.startswith("Recovered 'Human'")


def test_the_rig_waits_while_the_user_is_in_edit_mode(job):
    bpy.ops.object.mode_set(mode="EDIT")

    def leave_when_asked(status):
        if "Object Mode" in status.text:
            assert not bpy.data.armatures
            bpy.ops.object.mode_set(mode="OBJECT")
            asked.append(status)

    asked = []
    tasks.finish(job, leave_when_asked)
    assert len(asked) == len(bpy.data.armatures) == 1


def test_another_file_does_not_get_the_rig(job):
    bpy.ops.wm.read_homefile(use_empty=True)
    with pytest.raises(RecoveryError, match="was deleted while"):
        tasks.finish(job)
    assert not bpy.data.objects


def test_a_killed_worker_is_reported_and_replaced(job):
    before = census()
    client.worker.process.kill()
    with pytest.raises(RecoveryError, match=r"stopped unexpectedly .* Try again"):
        tasks.finish(job)
    assert census() == before
    assert tasks.finish(client.run("fetch"))


def test_disabling_the_addon_ends_the_worker(job):
    process = client.worker.process
    addon_utils.disable("sahmr_blender")
    addon_utils.enable("sahmr_blender")
    assert process.poll() is not None
