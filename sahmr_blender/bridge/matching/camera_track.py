"""Keeps a camera with its picture: tracked through a hand-held take, or placed by the person if nothing else has."""

from dataclasses import replace
from functools import partial

import bpy
import numpy as np

from ...engine.camera import Camera
from ...engine.errors import RecoveryError
from ...engine.request import Request
from ...engine.result import Result
from ...engine.steps import Steps
from ...engine.transfer import rotations
from .. import client, compat
from ..drafts import Drafts, drafted
from ..reading import cameras, selection
from ..reading.picture import read_picture
from ..reading.shot import Shot, read_shot
from ..rigging import keys, quaternions
from ..settings import is_rig, metres_per_unit
from ..tasks import Ref, Report, Task, Workplace
from . import carry
from .match import settings_of
from .match_settings import TRACKED_FRAMES, note_placed, placed_by, tracked_frames


def track(camera: bpy.types.Object | None, first: int, last: int) -> Task[Report]:
    """Keys the camera on those frames and as far as its matched frame. With none, the current frame counts as that."""
    scene, reference, place = bpy.context.scene, settings_of(camera), Workplace()
    assert camera
    if not selection.backdrop_of(scene, camera).moves:
        raise RecoveryError(f"'{camera.name}' shows a photo, which has no path to track. Load a video.")
    if placed_by(camera) == "NOBODY":
        raise RecoveryError(f"'{camera.name}' has no pose to start from. Match it on one frame first.")
    if not _can_key(camera):
        raise RecoveryError(f"A constraint or an animated parent moves '{camera.name}'. Use Align to Set, or clear it.")
    camera_ref, start = Ref(camera), reference.frame if reference.has_frame else scene.frame_current
    frames, path, lost = yield from _follow(camera, np.arange(min(first, start), max(last, start) + 1), start)
    yield from place.ready()
    camera = camera_ref.get()
    warnings: tuple[str, ...] = ()
    if len(lost):
        warnings = (
            f"The background was lost on {len(lost)} frames from {lost[0]} to {lost[-1]}, and the camera is held still "
            "there. If it moved, match it again on a later frame and recover that part by itself.",
        )
    if not (_moves(path.T_camera_world) or carry.is_animated(camera)):
        return Report("The picture stands still, so the camera needs no keys", warnings)
    yield from drafted(
        place,
        "Keying the camera",
        lambda drafts: _key(drafts, camera_ref.get(), frames, path.T_camera_world, start),
        cancellable=False,
    )
    bpy.context.view_layer.update()
    return Report(f"Tracked '{camera_ref.name}' on {len(frames)} frames", warnings)


def keep_up(camera: bpy.types.Object, frames: np.ndarray) -> Task[tuple[str, ...]]:
    """Before a recovery: tracks the camera if its pose on the first frame is not known. Returns warnings.

    From that pose the engine follows the picture itself, in the same pass as the person.
    """
    scene, reference, camera_ref = bpy.context.scene, camera.sahmr_match, Ref(camera)
    backdrop, keyed = selection.backdrop_of(scene, camera), tracked_frames(camera)
    unused = "The set was not used, since the camera is not matched to it. Match the camera to stand the person in it."
    warnings = (unused,) if _ignores_set(camera) and selection.set_objects(bpy.context) else ()
    if not (backdrop.moves and reference.has_frame and _can_key(camera)) or _wants_estimate(camera):
        return warnings
    first, last = read_picture(scene, backdrop, frames).frames[[0, -1]].tolist()
    if keyed:
        if keyed[0] <= first and last <= keyed[1]:
            return warnings
        first, last = min(first, keyed[0]), max(last, keyed[1])
    elif carry.is_animated(camera) or first == reference.frame:
        return warnings
    else:  # Two frames are enough to tell that a tripod has stayed put.
        _, path, lost = yield from _follow(camera, np.sort([first, reference.frame]), reference.frame)
        if not (len(lost) or _moves(path.T_camera_world)):
            return warnings
    return (*warnings, *(yield from track(camera_ref.get(), first, last)).warnings)


def refine(camera: bpy.types.Object, request: Request) -> Request:
    """A camera that nobody has placed is left to the engine, over a ground plane."""
    if _ignores_set(camera):
        request = replace(request, scene=None)
    if _wants_estimate(camera) and (view := request.views[0]).camera:
        focal_px = float(np.sqrt(np.linalg.det(view.camera.K[0])))
        request = replace(request, views=(replace(view, camera=None, focal_px=focal_px), *request.views[1:]))
    return request


def finish(drafts: Drafts, shot: Shot, result: Result) -> Steps[None]:
    """Gives the Blender camera what the engine estimated or tracked, so that the body lies over the picture."""
    camera, given, poses = shot.camera.find(), shot.request.views[0].camera, result.T_camera_world
    if camera is None or not _can_key(camera) or not _has_picture(camera):
        return
    drafts.rely_on(partial(_has_picture, drafts.need(camera)))
    if given is None:
        drafts.on_landing(partial(_place, camera, poses[0], int(result.frames[0])))
    replaced = given is None and tracked_frames(camera)
    if (
        (given is None or len(given.T_camera_world) == 1)
        and _moves(poses)
        and (replaced or not carry.is_animated(camera))
    ):
        yield from _key(drafts, camera, result.frames, poses, int(result.frames[0]))


def _has_picture(camera: bpy.types.Object) -> bool:
    try:
        selection.backdrop_of(bpy.context.scene, selection.checked_camera(camera))
    except RecoveryError:
        return False
    return True


def _place(camera: bpy.types.Object, T_camera_world: np.ndarray, frame: int) -> None:
    if tracked_frames(camera):
        camera.animation_data.action = None
    now = cameras.read_camera(bpy.context.scene, camera).T_camera_world[0]
    carry.carry([camera], np.linalg.inv(T_camera_world) @ now)
    note_placed(camera, "PERSON")
    camera.sahmr_match.frame, camera.sahmr_match.has_frame = frame, True


def _wants_estimate(camera: bpy.types.Object) -> bool:
    """An estimate stands for as long as someone stands on its ground."""
    by = placed_by(camera)
    return by == "NOBODY" or (by == "PERSON" and not any(map(is_rig, bpy.context.scene.objects)))


def _ignores_set(camera: bpy.types.Object) -> bool:
    """Whatever stands in the scene has nothing to do with an unmatched picture, unless the artist names it."""
    settings = bpy.context.scene.sahmr
    return _wants_estimate(camera) or (
        placed_by(camera) == "PERSON" and not (settings.set_object or settings.set_collection)
    )


def _can_key(camera: bpy.types.Object) -> bool:
    constrained = any(constraint.enabled for constraint in camera.constraints)
    return not (camera.library or constrained or any(map(carry.is_animated, carry.lineage(camera)[1:])))


def _moves(poses: np.ndarray) -> bool:
    return bool(np.ptp(poses, axis=0).max() > 1e-7)


def _follow(camera: bpy.types.Object, frames: np.ndarray, start: int) -> Task[tuple[np.ndarray, Camera, np.ndarray]]:
    ignores_set = _ignores_set(camera)
    request = (yield from read_shot(camera, frames)).request
    if start not in request.frames:
        raise RecoveryError(f"There is no picture on frame {start}. Match the camera on a frame that the video covers.")
    request = replace(request, scene=None) if ignores_set else request
    ((path, lost),) = yield from client.run("track_camera", request, request.frames.tolist().index(start))
    return request.frames, path, lost


def _key(drafts: Drafts, camera: bpy.types.Object, frames: np.ndarray, poses: np.ndarray, start: int) -> Steps[None]:
    """Into a new action, in the space of the camera's parent."""
    scene, camera = bpy.context.scene, drafts.need(camera)
    now = cameras.read_camera(scene, camera).T_camera_world[0]
    T_world_camera = np.array(camera.matrix_world)
    basis_from_world = np.array(camera.matrix_basis) @ np.linalg.inv(T_world_camera)
    holder = keys.draft_action(drafts, camera, f"{camera.name} Track")
    action, unit = holder.animation_data.action, metres_per_unit(scene)
    action[TRACKED_FRAMES] = frames[[0, -1]].tolist()
    yield None
    moves = np.linalg.inv(poses) @ now
    moves[:, :3, 3] /= unit
    bases = basis_from_world @ moves @ T_world_camera
    yield None
    axes = bases[:, :3, :3] * np.sign(np.linalg.det(bases[0]))  # A mirrored camera keeps that in its scale.
    turns = quaternions.unflipped(rotations.to_quaternion(rotations.unscaled(axes)))
    yield from keys.writing(holder, frames, {"location": bases[:, :3, 3], "rotation_quaternion": turns})

    def play() -> None:
        by, camera.rotation_mode = placed_by(camera), "QUATERNION"
        compat.assign_action(camera, action)
        note_placed(camera, by)
        camera.sahmr_match.frame, camera.sahmr_match.has_frame = start, True

    drafts.on_landing(play)
