"""What the first release stored opens whole and can be worked on. Nothing here needs the weights that made it."""

import json
import shutil
from dataclasses import fields
from pathlib import Path

import bpy
import numpy as np
import pytest

from benchmarks.watching import farthest, read_back
from sahmr_blender.bridge import compat
from sahmr_blender.bridge.adjusting import correcting, remembering, stash
from sahmr_blender.bridge.adjusting.reference import reference_of
from sahmr_blender.bridge.delivering import editable
from sahmr_blender.bridge.rigging.rig import activate, get_weights
from sahmr_blender.cli.main import main
from sahmr_blender.engine.body.arrays import free_body
from sahmr_blender.engine.body.skeleton import JOINTS, REGIONS
from sahmr_blender.engine.corrections import Forced
from sahmr_blender.engine.result import Result
from tests.blender.helpers import deformed, distance, skinned
from tests.deliver.takes import apply, joints, landed
from tests.stored.choices import FRAMES, PIN, SETTINGS

STORED = Path(__file__).with_name("version1")
RESULTS = {"photo": 1, "take": len(FRAMES)}


@pytest.fixture
def objects(addon, tmp_path):
    """The stored scene, opened from another folder."""
    bpy.ops.wm.open_mainfile(filepath=str(shutil.copytree(STORED, tmp_path / "moved") / "scene.blend"))
    return bpy.data.objects


def as_stored(name):
    """(F, 52, 3) the rig's joints as the release showed them."""
    return np.array(
        [[frame[joint] for joint in JOINTS] for frame in json.loads((STORED / "joints.json").read_text())[name]]
    )


def from_the_pin(rig):
    return np.linalg.norm(deformed(rig)[free_body().regions == REGIONS.index("left_hand")] - PIN, axis=1).min()


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_opens_whole_and_means_the_same_body(scene, name):
    result = Result.load(STORED / f"{name}.npz")
    with np.load(STORED / f"{name}.npz") as stored:
        assert stored["version"] == 1
        assert set(stored) - {"version", "contacts"} <= {field.name for field in fields(Result)}
        for key in set(stored) - {"version", "warnings"}:
            np.testing.assert_array_equal(getattr(result, key), stored[key], key)
    assert result.present.shape == (1, RESULTS[name]) and result.present.all()
    rig = landed(result)
    scene.frame_set(int(result.frames[-1]))
    assert distance(free_body().keypoint_regressor @ deformed(rig), result.keypoints[0, -1]) < 1e-3
    assert distance(deformed(rig), skinned(result, -1)) < 1e-3


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_exports(tmp_path, name):
    pytest.importorskip("tqdm")
    assert not main(["export", str(STORED / f"{name}.npz"), "--out", str(tmp_path / "motion.npz")])
    with np.load(tmp_path / "motion.npz") as motion, np.load(STORED / f"{name}.npz") as stored:
        assert np.allclose(motion["trans"], stored["trans"][0], atol=1e-4)
        assert np.allclose(motion["poses"].reshape(-1, 52, 3), stored["poses"][0], atol=1e-4)


def test_the_settings_are_as_they_were_saved(objects):
    scene = bpy.context.scene
    for name, settings in SETTINGS.items():
        assert {path: objects.get(name, scene).path_resolve(path) for path in settings} == settings
    assert (scene.sahmr.version, scene.sahmr.set_object) == (1, objects["Set"])
    assert scene.sahmr_deliver.character == objects["Mixamo"]
    bones = scene.sahmr_deliver.bones_of(objects["Mixamo"])
    assert bones["left_thumb2"] == "mixamorig:LeftHandThumb2" and "left_thumb3" not in bones


def test_the_rigs_stand_as_they_did_and_remember_their_corrections(objects):
    scene, sitter, squatter = bpy.context.scene, objects["Sitter"], objects["Squatter"]
    for rig, frames, camera in ((sitter, [1], "Photo Camera"), (squatter, FRAMES, "Take Camera")):
        assert rig.sahmr.version == 1 and 0 < rig.sahmr.confidence < 1
        assert farthest(joints(rig, frames, JOINTS), as_stored(rig.name)) < 1e-3
        assert correcting.reference_camera(scene, rig) == objects[camera]
        assert correcting.seen_by(rig)[0].tolist() == list(frames)
        assert len(remembering.marks_of(rig))
        assert get_weights(rig.children[0], "contact_left_foot").max() > 0.5
    (pin,) = correcting.corrections_of(scene, sitter).pins
    assert stash.get(reference_of(sitter).solved).pins == (pin,) and pin.point == pytest.approx(PIN)
    assert stash.get(reference_of(squatter).solved).forced == (Forced(-4, 12, REGIONS.index("left_foot"), True),)
    assert editable.key_count(squatter) == 489


def test_the_photos_rig_can_be_corrected_and_placed(objects):
    sitter = objects["Sitter"]
    bpy.ops.sahmr.force_contact(region="right_foot", touching=False)
    assert bpy.ops.sahmr.solve_again() == {"FINISHED"}
    assert sitter["contact_right_foot"] < 0.5 and from_the_pin(sitter) < 0.05
    bpy.ops.sahmr.place(location=(-0.5, -1, 0))
    placed = deformed(sitter)
    assert abs(placed[:, 2].min()) < 0.03 and np.linalg.norm(placed[:, :2].mean(0) - (-0.5, -1)) < 0.5


def test_the_take_can_be_corrected_and_restored(objects):
    activate(bpy.context, squatter := objects["Squatter"])
    bpy.context.scene.frame_set(4)
    bpy.ops.sahmr.force_contact(region="left_foot", touching=False)
    assert bpy.ops.sahmr.solve_again() == {"FINISHED"}
    assert squatter["contact_left_foot"] < 0.5 and editable.key_count(squatter)
    bpy.ops.sahmr.restore_keys()
    assert max(len(curve.keyframe_points) for curve in compat.fcurves(squatter)) >= len(FRAMES)


def test_the_take_can_be_applied_and_exported(objects, tmp_path):
    squatter, target = objects["Squatter"], objects["Mixamo"]
    apply(squatter, target)
    hips, theirs = joints(target, FRAMES, ["mixamorig:Hips"])[:, 0], as_stored("Squatter")[:, 0]
    assert np.linalg.norm(hips - theirs, axis=1).max() < 0.1 and hips[0, 2] - hips[-1, 2] > 0.04
    assert not any("LeftHandThumb3" in curve.data_path for curve in compat.fcurves(target))
    bpy.ops.sahmr.export(filepath=str(tmp_path / "take.bvh"))
    # The release's Solve Again left a key on frame 0.
    assert farthest(read_back(tmp_path / "take.bvh", len(FRAMES) + 1, JOINTS)[1:], as_stored("Squatter")) < 2e-3
