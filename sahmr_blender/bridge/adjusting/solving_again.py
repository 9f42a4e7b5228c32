"""Solve Again: the rig's remembered landmarks and its corrections, through the networks and the solver."""

import hashlib
from dataclasses import replace

import bpy
import numpy as np

from ...engine.corrections import FADE_S, Corrections, Dragged
from ...engine.errors import RecoveryError
from ...engine.result import Result
from ...engine.steps import Steps, at_once
from .. import compat, recovery
from ..drafts import Drafts, drafted
from ..matching.who import shape_of
from ..reading.selection import backdrop_of
from ..reading.shot import Shot
from ..rigging import landing
from ..rigging.rig import skin_of
from ..tasks import Ref, Report, Task, Workplace, sliced
from . import correcting, remembering, stash
from .reference import reference_of, take_of

CONTEXT_S = 0.2
"""How much of the take on either side is solved along with a change, so that its ends agree with the rest."""
_REDONE = "sahmr_solved_again"


def solve_again(rig: bpy.types.Object) -> Task[Report]:
    """It goes round again for corrections that were made while it ran."""
    place, rig_ref, solved = Workplace(), Ref(rig), None
    recovery.check_rig(rig)
    yield from sliced("Reading the take", stash.getting(lambda: reference_of(rig_ref.get()).seen))
    while (corrections := correcting.corrections_of(place.scene.get(), rig_ref.get())) != solved:
        solve = _solve_take if take_of(rig_ref.get()) else _solve_photo
        report = yield from solve(rig_ref, corrections, place)
        stash.put(reference_of(rig_ref.get()).solved, solved := corrections)
    return report


def _solve_photo(rig_ref: Ref, corrections: Corrections, place: Workplace) -> Task[Report]:
    shot = yield from _shot(rig_ref, correcting.seen_by(rig_ref.get())[0], corrections)
    # Keys were made for the bones as they are. Otherwise the stature follows, as a pin may change the distance.
    betas = shape_of(rig_ref.get()) if rig_ref.get().animation_data else shot.request.betas
    result, _ = yield from recovery.solve(replace(shot, request=replace(shot.request, still=True, betas=betas)))

    def repose(drafts: Drafts) -> Steps[None]:
        recovery.check_rig(rig := drafts.need(rig_ref.get()))
        yield from landing.draft_new_pose(drafts, rig, result)
        drafts.on_landing(lambda: at_once(remembering.marking(bpy.context.scene, rig, result, 0)))

    yield from drafted(place, "Posing the rig", repose)
    return Report(f"Solved '{rig_ref.get().name}' again", result.warnings)


def _solve_take(rig_ref: Ref, corrections: Corrections, place: Workplace) -> Task[Report]:
    scene, rig = place.scene.get(), rig_ref.get()
    frames, fps = correcting.seen_by(rig)[0], scene.render.fps / scene.render.fps_base
    spans = changed_spans(stash.get(reference_of(rig).solved) or Corrections(), corrections, frames, fps)
    results: list[Result] = []
    for first, last in spans:
        margin = CONTEXT_S * fps
        shot = yield from _shot(rig_ref, frames[(frames >= first - margin) & (frames <= last + margin)], corrections)
        request = replace(shot.request, betas=shape_of(rig_ref.get()), height_m=None)
        result, whole = yield from recovery.solve(replace(shot, request=request))
        if not whole:
            raise RecoveryError("The solve did not finish, so the take is as it was. Press Solve Again.")
        results.append(result)
    patches = list(zip(results, spans, strict=True))
    yield from drafted(place, "Keying the take", lambda drafts: draft_patches(drafts, rig_ref.get(), patches))
    warnings = tuple(dict.fromkeys(warning for result in results for warning in result.warnings))
    return Report(f"Solved frames {', '.join(f'{first} to {last}' for first, last in spans)} again", warnings)


def draft_patches(drafts: Drafts, rig: bpy.types.Object, patches: list[tuple[Result, tuple[int, int]]]) -> Steps[None]:
    recovery.check_rig(drafts.need(rig))
    if not (before := take_of(rig)):
        raise RecoveryError(f"'{rig.name}' no longer plays its take. Choose it in the Action Editor, and solve again.")
    drafts.watch(before)
    drafts.rely_on(lambda: take_of(rig))
    untouched = _REDONE in before and before[_REDONE] == (yield from _digest_of_keys(before))

    def note(holder: bpy.types.Object) -> Steps[None]:
        for result, _ in patches:
            yield from remembering.marking(bpy.context.scene, holder, result, 0)
        after = reference_of(holder).id_data
        after[_REDONE] = yield from _digest_of_keys(after)

    def tidy() -> None:
        # The take as recovered stays in the file, and so does one with the artist's own keys. The rest are for Undo.
        if untouched and before.users == before.use_fake_user:
            name = before.name
            bpy.data.actions.remove(before)
            reference_of(rig).id_data.name = name

    yield from landing.draft_splices(drafts, rig, patches, note)
    drafts.on_landing(tidy)


def _digest_of_keys(action: bpy.types.Action) -> Steps[str]:
    digest = hashlib.sha256()
    for index in range(len(compat.action_fcurves(action))):
        keys = compat.action_fcurves(action)[index].keyframe_points
        points = np.empty(2 * len(keys), np.float32)
        keys.foreach_get("co", points)
        digest.update(points.tobytes())
        yield None
    return digest.hexdigest()


def changed_spans(before: Corrections, now: Corrections, frames: np.ndarray, fps: float) -> list[tuple[int, int]]:
    """The frames on which the corrections differ, with room to fade. With no change there, the whole take."""
    changed = np.zeros(len(frames), bool)
    for kind in ("dragged", "pins", "forced", "flips"):
        for each in set(getattr(before, kind)) ^ set(getattr(now, kind)):
            first, last = (each.frame, each.frame) if isinstance(each, Dragged) else (each.first, each.last)
            room = FADE_S * (2 if isinstance(each, Dragged) else 1) * fps
            changed |= (frames >= first - room) & (frames <= last + room)
    wanted = frames if before.seat_give_m != now.seat_give_m or not changed.any() else frames[changed]
    runs = np.split(wanted, np.flatnonzero(np.diff(wanted) > 2 * CONTEXT_S * fps) + 1)
    return [(int(run[0]), int(run[-1])) for run in runs]


def _shot(rig_ref: Ref, frames: np.ndarray, corrections: Corrections) -> Task[Shot]:
    """Through the camera and against the set as they are now."""
    scene, rig = bpy.context.scene, rig_ref.get()
    skin_of(rig)
    camera, picture = correcting.reference_camera(scene, rig), reference_of(rig).picture
    if picture and backdrop_of(scene, camera).source != picture:
        raise RecoveryError(f"'{rig.name}' came from '{picture.name}'. Put that picture back behind '{camera.name}'.")
    seen_frames, landmarks = correcting.seen_by(rig)
    shot = yield from recovery.prepare(camera, frames, chosen=False)
    request, (view, *others) = shot.request, shot.request.views
    if view.camera:  # With a pose for every frame, the engine does not read the picture to track it.
        poses = np.resize(view.camera.T_camera_world, (len(request.frames), 4, 4))
        view = replace(view, camera=replace(view.camera, T_camera_world=poses))
    polish = request.polish or corrections != Corrections()
    corrections = replace(corrections, landmarks=landmarks[np.searchsorted(seen_frames, request.frames)])
    return replace(shot, request=replace(request, views=(view, *others), polish=polish, corrections=corrections))
