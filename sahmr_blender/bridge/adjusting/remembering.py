"""Writes into a rig's reference what a recovery saw and where the body touched."""

from contextlib import suppress

import bpy
import numpy as np
from mathutils import Matrix

from ...engine.errors import RecoveryError
from ...engine.result import Result
from ...engine.steps import Steps, at_once, in_pieces
from ..reading.selection import backdrop_of
from ..reading.shot import Shot
from ..rigging import landing
from ..settings import is_rig, metres_per_unit
from . import stash
from .reference import reference_of, take_of

MARK_COLUMNS = 8
"""A mark is a frame, a point, a normal and a region."""
_FRAMES_A_STEP = 1000
_Seen = tuple[np.ndarray, np.ndarray]
"""Frames, and the landmarks on them."""


def remember(shot: Shot, result: Result, rig: bpy.types.Object, person: int) -> Steps[None]:
    """Frames that the result does not cover stay as they were remembered. What holds a drafted take may be `rig`."""
    yield from marking(bpy.context.scene, rig, result, person)
    if (camera := shot.camera.find()) is None or result.landmarks is None:
        return
    reference = reference_of(rig)
    frames, landmarks = result.frames, result.landmarks[person]
    same_camera, reference.camera = reference.camera == camera, camera
    with suppress(RecoveryError):  # The picture may have been taken away meanwhile, which must not cost the result.
        reference.picture = backdrop_of(bpy.context.scene, camera).source
    if same_camera and (seen := (yield from stash.getting(lambda: reference.seen))):
        yield None
        # Fresh landmarks have the drags in them already, and removing a drag must still take it back.
        order = -1 if any(each.kind == "LANDMARK" for each in reference.corrections) else 1
        frames, landmarks = yield from _overlaid(*[seen, (frames, landmarks)][::order])
    yield from stash.putting(reference.seen, (frames, landmarks.astype(np.float32, copy=False)))


def _overlaid(under: _Seen, over: _Seen) -> Steps[_Seen]:
    frames = np.union1d(under[0], over[0])
    landmarks = np.empty((len(frames), *over[1].shape[1:]), np.float32)
    for its_frames, its_landmarks in (under, over):
        for start in range(0, len(its_frames), _FRAMES_A_STEP):
            some = slice(start, start + _FRAMES_A_STEP)
            landmarks[np.searchsorted(frames, its_frames[some])] = its_landmarks[some]
            yield None
    return frames, landmarks


def keep_marks(scene: bpy.types.Scene, rig: bpy.types.Object, result: Result, person: int = 0) -> None:
    bpy.context.view_layer.update()
    at_once(marking(scene, rig, result, person))


def marking(scene: bpy.types.Scene, rig: bpy.types.Object, result: Result, person: int) -> Steps[None]:
    """`keep_marks` in steps, for a draft."""
    reference, unit, marks = reference_of(rig), metres_per_unit(scene), [np.empty((0, MARK_COLUMNS), np.float32)]

    def in_rig(frames: np.ndarray, rests: np.ndarray) -> np.ndarray:
        rows, pads = np.nonzero(np.isfinite(rests[..., 0]))
        found = np.column_stack([frames[rows], rests[rows, pads]])
        found[:, 1:4] /= unit
        return _moved(found, rig.matrix_world.inverted()).astype(np.float32)

    if take_of(rig) and _stands_as_marked(rig):
        earlier = yield from stash.getting(lambda: reference.marks)
        yield None
        marks = [earlier[~np.isin(earlier[:, 0], result.frames)]]
    if result.marks is not None and not (take_of(rig) and landing.is_in_place(rig)):
        frames, rests = result.frames, result.marks[person]
        marks += yield from in_pieces(len(frames), _FRAMES_A_STEP, lambda some: in_rig(frames[some], rests[some]))
    reference.marked_at = np.array(rig.matrix_world).T
    yield from stash.putting(reference.marks, np.concatenate(marks))


def marks_of(rig: bpy.types.Object) -> np.ndarray:
    """(n, MARK_COLUMNS) in the world. There are none once the rig has been moved away by hand."""
    if not _stands_as_marked(rig):
        return np.empty((0, MARK_COLUMNS))
    return _moved(stash.get(reference_of(rig).marks), rig.matrix_world)


def carry(scene: bpy.types.Scene, T_new_old: np.ndarray) -> None:
    """Keeps pins and marks on a set that is levelled or scaled, in metres, together with its rigs."""
    move = Matrix(T_new_old)
    move.translation /= metres_per_unit(scene)
    references = [rig.sahmr_reference for rig in scene.objects if is_rig(rig)]
    for action in bpy.data.actions:
        if action.sahmr_reference.camera in list(scene.objects):
            references.append(action.sahmr_reference)
    for reference in references:
        reference.marked_at = np.array(move @ reference.marked_at).T
        for pin in reference.corrections:
            pin.point, pin.normal = move @ pin.point, move.to_quaternion() @ pin.normal


def _stands_as_marked(rig: bpy.types.Object) -> bool:
    reference = reference_of(rig)
    return bool(reference.marks.digest) and np.allclose(reference.marked_at, rig.matrix_world, atol=1e-3)


def _moved(marks: np.ndarray, move: Matrix) -> np.ndarray:
    T, R = np.array(move), np.array(move.to_quaternion().to_matrix())
    return np.column_stack([marks[:, 0], marks[:, 1:4] @ T[:3, :3].T + T[:3, 3], marks[:, 4:7] @ R.T, marks[:, 7]])
