"""The first view's people and camera, a stretch at a time, whatever the request says about either."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import torch

from ..body.landmarks import landmark_markers
from ..body.skin import free_model
from ..calibration.camera_path import people_detector
from ..calibration.clicks import sightings_from_clicks
from ..calibration.from_person import ESTIMATED, estimate_camera
from ..calibration.tracking import CameraTracker
from ..camera import Camera
from ..correcting.remembered import dragged, remembered
from ..eyes.sightings import Sightings, Stretch
from ..eyes.watch import watch
from ..media.pictures import probe
from ..networks.sight import Sight
from ..networks.soundings import Soundings
from .context import Context
from .guess import known_stature
from .observed import known_landmarks

JUDGING_FRAMES, JUDGING_FRAMES_IF_MOVING = 180, 12
"""How much of a take an unknown camera is estimated from."""


@dataclass(frozen=True)
class Seen:
    rows: np.ndarray
    """(n,) in the request."""
    people: list[Sightings]
    camera: Camera
    """With an entry for each row."""
    warnings: tuple[str, ...] = ()

    def select(self, chosen: slice) -> "Seen":
        people = [person.select(chosen) for person in self.people]
        return Seen(self.rows[chosen], people, self.camera.select(chosen), self.warnings)

    def then(self, later: "Seen") -> "Seen":
        return Seen(
            np.concatenate([self.rows, later.rows]),
            _side_by_side([(self.people, len(self.rows)), (later.people, len(later.rows))]),
            replace(
                self.camera,
                K=np.concatenate([self.camera.K, later.camera.K]),
                T_camera_world=np.concatenate([self.camera.T_camera_world, later.camera.T_camera_world]),
            ),
            tuple(dict.fromkeys(self.warnings + later.warnings)),
        )


def see(context: Context, rows: np.ndarray) -> Iterator[Seen]:
    """On these rows of the request."""
    view = context.request.views[0].select(rows)
    stretches, first = dragged(context.request, rows, _stretches(context, rows)), view.camera
    warnings = () if first else (ESTIMATED,)
    if first is None and not context.still:
        first, stretches = _judged_from_start(context, stretches)
    tracker = None
    if first and len(first.T_camera_world) == 1 and not context.still:
        detect = people_detector(first, context.networks.device, context.progress)
        tracker = CameraTracker(first, context.site.scene, detect)
    done = 0
    for stretch in stretches:
        part = slice(done, done + len(stretch.thumbnails))
        done = part.stop
        if tracker:
            camera = tracker.advance(stretch)
        else:
            camera = first.select(part) if first else _estimated(context, stretch.people)
        K, T = (
            np.resize(entries, (len(rows[part]), *entries.shape[1:])) for entries in (camera.K, camera.T_camera_world)
        )
        said = (*warnings, *stretch.warnings, *(tracker.warnings if tracker and done == len(rows) else ()))
        yield Seen(rows[part], stretch.people, replace(camera, K=K, T_camera_world=T), said)


def _stretches(context: Context, rows: np.ndarray) -> Iterator[Stretch]:
    request, view = context.request, context.request.views[0]
    if request.corrections and request.corrections.landmarks is not None:
        return remembered(request, rows)
    if request.who.joints is not None:
        return iter([Stretch([sightings_from_clicks(request.who.joints)], np.zeros((1, 1, 1), np.uint8))])
    speed = np.ptp(view.media_frames) / max(np.ptp(request.frames), 1) or 1.0
    device, progress = context.networks.device, context.progress
    return watch(
        view.select(rows),
        request.who,
        fps=request.fps * speed,
        still=context.still,
        device=device,
        progress=progress,
        best=request.best,
    )


def _side_by_side(parts: list[tuple[list[Sightings], int]]) -> list[Sightings]:
    """Each person over consecutive stretches, given with their lengths."""
    return [
        Sightings.join([people[place] if place < len(people) else Sightings.unseen(length) for people, length in parts])
        for place in range(max(len(people) for people, _ in parts))
    ]


def _judged_from_start(context: Context, stretches: Iterator[Stretch]) -> tuple[Camera, Iterator[Stretch]]:
    """The camera on the first frame, and all the stretches again."""
    opening: list[Stretch] = []
    for stretch in stretches:
        opening.append(stretch)
        if stretch.people and sum(len(each.thumbnails) for each in opening) >= JUDGING_FRAMES:
            break
    people = _side_by_side([(stretch.people, len(stretch.thumbnails)) for stretch in opening])
    camera = _estimated(context, people)
    trial = CameraTracker(camera, context.site.scene)
    if any(trial.advance(stretch) and trial.moved for stretch in opening):
        start = np.flatnonzero(np.any([person.seen for person in people], 0))[:JUDGING_FRAMES_IF_MOVING]
        camera = _estimated(context, [person.select(start) for person in people])
    return camera, chain(opening, stretches)


def _estimated(context: Context, people: list[Sightings]) -> Camera:
    view = context.request.views[0]
    facts = probe(view.footage)
    size = facts.width, facts.height
    if not any(person.seen.any() for person in people):  # An empty photo among others.
        return Camera(*size, np.eye(3)[None], np.eye(4)[None])
    return estimate_camera(
        *size, view.focal_px or facts.focal_px, Sightings.join(people), partial(_lift, context, size)
    )


def _lift(
    context: Context, size: tuple[int, int], rays: np.ndarray, sightings: Sightings
) -> tuple[np.ndarray, np.ndarray]:
    count = len(rays)
    parts = (rays, known_landmarks(sightings, *size), sightings.visibility, sightings.depth_m)
    picture_up = torch.tensor([0.0, -1, 0]).expand(count, 3)
    sight = Sight.of(*(torch.from_numpy(part).float() for part in parts), picture_up, torch.zeros(count))  # type: ignore[call-arg]
    lifted = context.networks.lift(sight, Soundings.none(count))
    first = lifted.estimate
    if not context.request.who.everyone:
        first = first.scaled((known_stature(context.request) or first.stature_m.median()) / first.stature_m)
    landmarks = landmark_markers()(first.posed(free_model()[0].joint_basis))
    R = sight.R_world_view
    return (landmarks @ R.mT).numpy(), (R @ lifted.up[..., None])[..., 0].numpy()
