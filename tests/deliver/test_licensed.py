import pickle
from pathlib import Path

import bpy
import numpy as np
import pytest

from benchmarks.characters import character
from benchmarks.watching import farthest, watch
from sahmr_blender.bridge import drafts
from sahmr_blender.bridge.rigging import bodies, landing
from sahmr_blender.bridge.rigging.rig import get_weights
from sahmr_blender.engine.body.licensed import SLOTS, read_model
from sahmr_blender.engine.body.skeleton import JOINTS
from sahmr_blender.engine.errors import RecoveryError
from tests.blender.helpers import deformed, skinned, stroll
from tests.deliver.models import LAYOUTS, model_arrays, replay
from tests.deliver.takes import apply, joints, landed
from tests.deliver.test_character import arm_directions, waving


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_rig_is_the_model_with_its_correctives(scene, preferences, model_file, tmp_path, name):
    pytest.importorskip("smplx")
    preferences.body_model, kind = str(model_file(name)), LAYOUTS[name]
    rig = landed(result := stroll([1, 2], swing=0.4))
    bpy.ops.sahmr.export(filepath=str(tmp_path / "take.npz"))
    true_joints, true_skin = replay(tmp_path / "take.npz", model_file(name) if kind == "smplx" else model_arrays(kind))
    slots = np.array(SLOTS[kind])
    ours = joints(rig, result.frames, [JOINTS[slot] for slot in slots[slots >= 0]])
    assert farthest(ours, true_joints[:, slots >= 0]) < 1e-3
    skin = rig.children[0]
    assert farthest(watch(result.frames, skin)[0], true_skin) < 1e-3

    drivers = skin.data.shape_keys.animation_data.drivers
    assert all(curve.driver.is_simple_expression for curve in drivers)
    for key in skin.data.shape_keys.key_blocks:
        key.mute = key.name.startswith("Pose")
    assert farthest(watch(result.frames, skin)[0], true_skin) > 3e-3


def test_the_model_sits_and_stands_where_the_free_body_did(scene, preferences, model_file, sit):
    result, seat_m = sit
    preferences.body_model = str(model_file(next(iter(LAYOUTS))))
    rig = landed(result)
    skin, regions = rig.children[0], bodies.shaped_body(rig)[0].regions
    for row in (0, -1):
        (ours,), free = watch(result.frames[[row]], skin), skinned(result, row)
        assert abs(ours[0, :, 2].min() - free[:, 2].min()) < 0.005
        assert abs(ours[0, :, 2].max() - free[:, 2].max()) < 0.04
    assert abs(ours[0, regions == 5, 2].min() - seat_m) < 0.015
    assert (ours[0, get_weights(skin, "contact_left_foot") > 0, 2] < 0.06).all()
    assert get_weights(skin, "contact_left_foot").any()
    assert np.allclose(rig.sahmr.betas, 0)


def test_a_licensed_rig_changes_shape_and_drives_a_character(scene, preferences, model_file):
    preferences.body_model = str(model_file(next(iter(LAYOUTS))))
    rig = landed(result := waving([1]))
    result.betas[..., 0] -= 1
    drafts.landed(lambda draft: landing.draft_new_pose(draft, rig, result))
    assert farthest(deformed(rig), deformed(landed(result))) < 1e-4
    apply(rig, target := character("Unreal", 1.5))
    assert farthest(arm_directions(target, [1])[:, :3], arm_directions(rig, [1])[:, :3]) < 0.03


def test_a_rig_keeps_its_own_body_when_the_preference_changes(scene, preferences, model_file):
    free = landed(result := stroll([1, 2]))
    preferences.body_model = str(model_file(next(iter(LAYOUTS))))
    licensed = landed(result)
    landing.key_take(bpy.context, free, result)
    assert farthest(watch(result.frames[:1], free.children[0])[0][0], skinned(result, 0)) < 1e-4
    preferences.body_model = ""
    with pytest.raises(RecoveryError, match="was built from 'basicmodel_f"):
        landing.key_take(bpy.context, licensed, result)


def test_reading_a_pickle_runs_none_of_its_code(tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (path := tmp_path / "model.pkl").write_bytes(pickle.dumps(model_arrays("smpl") | {"extra": Toucher()}))
    assert read_model(path).kind == "smpl"
    assert not (tmp_path / "ran").exists()


def test_files_that_are_no_body_model_say_why(tmp_path, model_file):
    arrays = model_arrays("smpl")
    np.savez(tmp_path / "motion.npz", poses=np.zeros(3))
    np.savez(tmp_path / "hand.npz", **arrays | {"weights": arrays["weights"][:, :16]})
    np.savez(tmp_path / "nan.npz", **arrays | {"v_template": arrays["v_template"] * np.nan})
    (tmp_path / "models.zip").touch()
    for name in list(LAYOUTS)[::2]:
        (tmp_path / name).write_bytes(model_file(name).read_bytes()[:50_000])
    for name, message in {
        "none.npz": "No such file",
        "models.zip": "Unpack the download",
        "motion.npz": "has no 'v_template'",
        "hand.npz": "16 joints",
        "nan.npz": "damaged",
        **dict.fromkeys(list(LAYOUTS)[::2], "Download it again"),
    }.items():
        with pytest.raises(RecoveryError, match=message):
            read_model(tmp_path / name)
