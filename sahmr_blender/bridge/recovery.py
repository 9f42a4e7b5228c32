"""From the scene to rigs: what the Recover buttons do."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import bpy
import numpy as np

from ..engine.body.arrays import free_body
from ..engine.errors import RecoveryError
from ..engine.request import Request, Who
from ..engine.result import Result
from ..engine.steps import Steps, between
from . import client, compat
from .adjusting import correcting, remembering
from .adjusting.reference import take_of
from .drafts import Drafts, drafted
from .joining import joined
from .matching import camera_track
from .matching import who as choosing
from .measuring import precision
from .reading.selection import backdrop_of, checked_camera
from .reading.shot import Shot, read_shot
from .rigging import bodies, colours, landing
from .rigging.rig import activate, skin_of
from .settings import SETTINGS_VERSION, check_version, metres_per_unit
from .tasks import CancelledError, Ref, Report, Status, Task, Workplace, sliced

PREPARERS: tuple[Callable[[Shot], Task[Shot]], ...] = (precision.add_measurements,)
"""Each adds to the shot what takes time to read."""
REFINERS: tuple[Callable[[bpy.types.Object, Request], Request], ...] = (camera_track.refine, choosing.refine)
"""Each is given the camera object and the request, and adds what its own settings say."""

CONTEXT_S = 0.5
"""How much of the take on either side is solved along with a range, so that its ends agree with the rest."""


def prepare(camera: bpy.types.Object | None, frames: np.ndarray, *, chosen: bool = True) -> Task[Shot]:
    """`chosen` asks for whoever the Who panel says. Otherwise the caller knows whom it wants."""
    check_version(bpy.context.scene)
    camera_ref, who = Ref(checked_camera(camera)), Who()
    if chosen:
        frames, who = yield from choosing.resolve(camera_ref.get(), frames)
    warnings = yield from camera_track.keep_up(camera_ref.get(), frames)
    # Now, so that a bad file is refused before the solve, and the rig has less to wait for after it.
    for part in ("faces", "normals", "regions"):
        yield Status("Loading the body", busy=True)
        getattr(bodies.preferred() or free_body(), part)
    yield Status("Reading the set")
    shot = yield from read_shot(camera_ref.get(), frames)
    shot = replace(shot, request=replace(shot.request, who=who), warnings=(*warnings, *shot.warnings))
    for add in PREPARERS:
        shot = yield from add(shot)
    for refine in REFINERS:
        shot = replace(shot, request=refine(shot.camera.get(), shot.request))
    return shot


def solve(shot: Shot) -> Task[tuple[Result, bool]]:
    """The result, and whether it is whole. A take that is cancelled or fails on the way keeps its finished parts."""
    parts: list[Result] = []
    warnings, whole = shot.warnings, True
    try:
        yield from client.run("recover", shot.request, outputs=parts)
    except (CancelledError, RecoveryError) as stop:
        if len(shot.request.frames) == 1 or not any(part.present.any() for part in parts):
            raise
        warnings, whole = (f"Kept up to frame {parts[-1].frames[-1]}. {str(stop) or 'Cancelled.'}", *warnings), False
    if not any(part.present.any() for part in parts):
        raise RecoveryError("Nobody was found in the picture. Go to a frame that shows the person clearly.")
    result = yield from sliced("Collecting the result", joined(parts), cancellable=False)
    return replace(result, warnings=(*warnings, *result.warnings)), whole


def recover_human(camera: bpy.types.Object | None) -> Task[Report]:
    """A new rig for each person asked for, on the current frame."""
    place = Workplace()
    shot = yield from prepare(camera, np.array([bpy.context.scene.frame_current]))
    result, _ = yield from solve(replace(shot, request=replace(shot.request, still=True)))
    return (yield from land_photo(place, shot, result))


def land_photo(place: Workplace, shot: Shot, result: Result) -> Task[Report]:
    def person(drafts: Drafts, number: int) -> Steps[bpy.types.Object]:
        rig = yield from landing.draft_rig(drafts, result, number)
        yield from landing.draft_pose(bpy.context.scene, rig, result, number)
        yield from remembering.remember(shot, result, rig, number)
        return rig

    return _finish(result, (yield from drafted(place, "Building the rig", partial(_everyone, shot, result, person))))


def recover_motion(
    camera: bpy.types.Object | None, rig: bpy.types.Object | None = None, name: str = "Human"
) -> Task[Report]:
    """The scene's frame range, as a new action on `rig`, or else on new rigs."""
    scene, place, rig_ref = bpy.context.scene, Workplace(), rig and Ref(rig)
    in_place = scene.sahmr.in_place
    if rig:
        check_rig(rig)
    shot = yield from prepare(_filmed(camera), _frames(scene.frame_start, scene.frame_end))
    if rig_ref and not shot.request.who.everyone:
        shot = replace(shot, request=_for_rig(shot.request, rig_ref.get()))
    result, whole = yield from solve(shot)
    rig_ref = None if shot.request.who.everyone else rig_ref
    return replace((yield from land_take(place, shot, result, rig_ref, name, in_place=in_place)), whole=whole)


def land_take(
    place: Workplace,
    shot: Shot,
    result: Result,
    rig_ref: Ref | None = None,
    name: str = "Human",
    *,
    in_place: bool = False,
) -> Task[Report]:
    """Esc keeps what is finished of a take, so it does not stop this."""

    def person(drafts: Drafts, number: int) -> Steps[bpy.types.Object]:
        if rig := rig_ref and rig_ref.find():
            drafts.need(rig)
        else:  # If the rig has gone meanwhile, a new one is better than losing the take.
            rig = yield from between(0, 0.1, landing.draft_rig(drafts, result, number, name))
        holder = yield from between(0.1, 0.9, landing.draft_take(drafts, rig, result, number, in_place=in_place))
        yield from between(0.9, 1, remembering.remember(shot, result, holder, number))
        return rig

    everyone = partial(_everyone, shot, result, person)
    return _finish(result, (yield from drafted(place, "Keying the take", everyone, cancellable=False)))


def _everyone(
    shot: Shot, result: Result, person: Callable[[Drafts, int], Steps[bpy.types.Object]], drafts: Drafts
) -> Steps[list[bpy.types.Object]]:
    """The camera, and the rig that `person` gives for each of the result's people."""
    yield from between(0, 0, camera_track.finish(drafts, shot, result))
    people, rigs = landing.people(result), []
    for done, number in enumerate(people):
        rigs.append((yield from between(done / len(people), (done + 1) / len(people), person(drafts, number))))
        drafts.on_landing(partial(colours.keep_colours, result, rigs[-1], number))
    return rigs


def recover_queue(cameras: list[bpy.types.Object]) -> Task[Report]:
    """Each camera's take on rigs of its own. One that fails does not stop the others, and stays in the queue."""
    if not cameras:
        raise RecoveryError("The queue is empty. Tick the cameras whose takes you want.")
    reports, warnings, cancelled = [], [], False

    def labelled(label: str, task: Task[Report]) -> Task[Report]:
        nonlocal cancelled
        try:
            status = next(task)
            while True:
                try:
                    yield replace(status, text=f"{label}: {status.text}")
                except CancelledError as cancel:
                    cancelled = True
                    status = task.throw(cancel)
                else:
                    status = next(task)
        except StopIteration as end:
            return end.value
        finally:
            task.close()

    for number, camera in enumerate([Ref(camera) for camera in cameras], 1):
        try:
            take = recover_motion(camera.get(), None, f"Human {camera.name}")
            reports.append((yield from labelled(f"{number} of {len(cameras)}", take)))
            warnings += [f"{camera.name}: {warning}" for warning in reports[-1].warnings]
            if reports[-1].whole and (finished := camera.find()):
                finished.sahmr.queued = False
        except (CancelledError, RecoveryError) as error:
            warnings.append(f"{camera.name}: {str(error) or 'Cancelled.'}")
        if cancelled:
            break
    if not reports:
        raise CancelledError if cancelled else RecoveryError(warnings[0])
    done = sum(report.whole for report in reports)
    return Report(f"Recovered {done} of {len(cameras)} takes", tuple(warnings), done == len(cameras))


def redo_range(camera: bpy.types.Object | None, rig: bpy.types.Object, first: int, last: int) -> Task[Report]:
    """Solves some frames of the rig's take again, into a copy of its action."""
    scene, place, rig_ref = bpy.context.scene, Workplace(), Ref(rig)
    check_rig(rig, keyed=True)
    in_place, margin = landing.is_in_place(rig), round(CONTEXT_S * scene.render.fps / scene.render.fps_base)
    shot = yield from prepare(_filmed(camera), _frames(first, last, margin), chosen=in_place)
    if not ((shot.request.frames >= first) & (shot.request.frames <= last)).any():
        raise RecoveryError(f"There is no picture on frames {first} to {last}. Choose frames that the take covers.")
    request = _for_rig(shot.request, rig_ref.get())
    request = replace(request, corrections=correcting.corrections_of(place.scene.get(), rig_ref.get()))
    if not in_place:
        request = replace(request, who=_whoever_is_at(rig_ref.get(), request))
    result, _ = yield from solve(replace(shot, request=request))
    return (yield from land_range(place, shot, result, rig_ref, (first, last)))


def land_range(place: Workplace, shot: Shot, result: Result, rig_ref: Ref, span: tuple[int, int]) -> Task[Report]:
    def splice(drafts: Drafts) -> Steps[bpy.types.Object]:
        check_rig(rig := drafts.need(rig_ref.get()), keyed=True)
        yield from between(0, 0, camera_track.finish(drafts, shot, result))
        yield from landing.draft_splices(
            drafts, rig, [(result, span)], lambda holder: remembering.remember(shot, result, holder, 0)
        )
        drafts.on_landing(partial(colours.keep_colours, result, rig, 0))
        return rig

    return _finish(result, [(yield from drafted(place, "Keying the range", splice))])


def _finish(result: Result, rigs: list[bpy.types.Object]) -> Report:
    bpy.context.scene.sahmr.version = SETTINGS_VERSION
    activate(bpy.context, rigs[0])
    who = f"'{rigs[0].name}'" if len(rigs) == 1 else f"{len(rigs)} people"
    length = f" on {result.present.any(0).sum()} frames" if len(result.frames) > 1 else ""
    confidence = result.confidence[result.present].mean()
    return Report(f"Recovered {who}{length}, confidence {confidence:.0%}", result.warnings)


def _filmed(camera: bpy.types.Object | None) -> bpy.types.Object:
    backdrop = backdrop_of(bpy.context.scene, checked_camera(camera))
    if not backdrop.moves:
        raise RecoveryError(f"'{backdrop.source.name}' is a photo. Press Recover Human, or show a video or a sequence.")
    return camera


def _frames(first: int, last: int, margin: int = 0) -> np.ndarray:
    if last < first:
        raise RecoveryError(f"Frames {first} to {last} are no range. Put the end after the start.")
    return np.arange(first - margin, last + margin + 1)


def check_rig(rig: bpy.types.Object, *, keyed: bool = False) -> None:
    check_version(rig)
    if rig.library or skin_of(rig).library or skin_of(rig).data.library:
        raise RecoveryError(f"'{rig.name}' is linked from another file. Make it local, or deselect it for a new rig.")
    if rig.animation_data and rig.animation_data.use_tweak_mode:
        raise RecoveryError(f"An NLA strip of '{rig.name}' is being edited. Leave Tweak Mode first.")
    bodies.shaped_body(rig)
    if keyed and not (take_of(rig) or compat.fcurves(rig)):
        raise RecoveryError(f"'{rig.name}' has no take yet. Press Recover Motion first.")


def _for_rig(request: Request, rig: bpy.types.Object) -> Request:
    """The rig's bones are built already, so the body must have their shape."""
    return replace(request, betas=choosing.shape_of(rig), height_m=None)


def _whoever_is_at(rig: bpy.types.Object, request: Request) -> Who:
    """The person whom the rig covers on the request's first frame."""
    scene, camera = bpy.context.scene, request.views[0].camera
    frame, subframe = scene.frame_current, scene.frame_subframe
    scene.frame_set(int(request.frames[0]))
    chest = np.array(rig.matrix_world @ rig.pose.bones["spine2"].head) * metres_per_unit(scene)
    seen = rig.get("visible", 1) > 0.5
    scene.frame_set(frame, subframe=subframe)
    if camera and seen:
        x, y = camera.select([0]).project(chest[None, None])[0, 0]
        if 0 <= x < camera.width and 0 <= y < camera.height:
            return Who(at=(x, y))
    return Who()
