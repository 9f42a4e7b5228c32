"""A first guess at the trackers' clock and frame, from a body that was recovered without them."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ..body.arrays import free_body
from ..body.markers import Markers
from ..body.skeleton import BODY_JOINTS, JOINTS
from ..body.skin import free_model
from ..calibration.fitting import best_rotation, unit
from ..errors import RecoveryError
from ..progress import Progress, silent
from ..solver.state import State
from .readings import Readings, readings_at
from .sensors import Sensor, Trackers

FRAMES = 48
COARSE_S, FINE_S = 0.08, 0.01
LONGEST_S = 3 * 3600
BATCH = 256
WORST_M = 0.3
LEVER_M = 0.15
"""A turn counts as the distance that it moves a point this far out."""
SOURCE_REACH_M = 0.45


@dataclass(frozen=True)
class RoughMatch:
    sensors: tuple[Sensor, ...]
    """About an origin near the action, unless they measure from a source."""
    space: str
    """`world`, `source`, or `own` for a fixed frame that is not the set's."""
    late_s: float
    """What to add to the take's time to get the trackers'."""
    R_host_tracker: np.ndarray
    """(3, 3) into the world's axes, or the pelvis's for a source."""
    origin: np.ndarray
    """(3,) at the site, or from the pelvis in its axes."""
    misfit_m: float


@cache
def bone_middles() -> Markers:
    """The middle of each bone's flesh."""
    weights = free_body().weights[:, :BODY_JOINTS].T ** 2
    return Markers.from_regressor(free_model()[0], weights / weights.sum(1, keepdims=True))


def guess_clock(
    trackers: Trackers,
    body: State,
    times_s: np.ndarray,
    eyes: np.ndarray,
    site_origin: np.ndarray,
    progress: Progress = silent,
) -> RoughMatch:
    """Tries every shift at which the recording and the take overlap. `eyes` (F, 3) is where the camera is."""
    first, last = min(each.times[0] for each in trackers.sensors), max(each.times[-1] for each in trackers.sensors)
    if last - first > LONGEST_S:
        raise RecoveryError(f"The trackers run for over {LONGEST_S // 3600} hours. Give their time in seconds.")
    rows = np.unique(np.linspace(0, len(body) - 1, FRAMES).round().astype(int))
    limbs, times_s = _Limbs(trackers, body.select(rows), eyes[rows]), times_s[rows]
    overlap_s = min(last - first, np.ptp(times_s)) / 2
    low, high = first - times_s[-1] + overlap_s, last - times_s[0] - overlap_s
    expected = trackers.start_s if low <= trackers.start_s <= high else first + trackers.start_s
    _check_size(readings_at(trackers.sensors, np.linspace(first, last, 200)))
    zeros = {"world": site_origin, "source": np.zeros(3), "own": trackers.sensors[0].positions.mean(0)}

    def about(zero: np.ndarray) -> tuple[Sensor, ...]:
        return tuple(replace(sensor, positions=sensor.positions - zero) for sensor in trackers.sensors)

    def best(space: str, shifts: np.ndarray) -> RoughMatch:
        cells = ((shifts[:, None] - shifts[0] + times_s - times_s[0]) / FINE_S).round().astype(int)
        needed, places = np.unique(cells, return_inverse=True)
        readings = readings_at(trackers.sensors, shifts[0] + times_s[0] + needed * FINE_S).select(
            places.reshape(cells.shape)
        )
        R, origin, misfit = limbs.fit(space, replace(readings, positions=readings.positions - zeros[space]))
        # Someone who keeps still, or walks evenly, fits many shifts. The least surprising then wins.
        misfit = misfit * (1 + 0.1 * abs(shifts - expected).clip(max=2))
        return RoughMatch(
            about(zeros[space]), space, float(shifts[at := misfit.argmin()]), R[at], origin[at], float(misfit[at])
        )

    shifts, found = np.arange(low, high + COARSE_S, COARSE_S), {}
    spaces = {"auto": ("own", "source"), "world": ("own",), "source": ("source",)}[trackers.space]
    for space in spaces:
        coarse = []
        for start in range(0, len(shifts), BATCH):
            progress("Finding the trackers' clock", start, len(shifts))
            coarse.append(best(space, shifts[start : start + BATCH]))
        near = min(coarse, key=lambda guess: guess.misfit_m).late_s + np.arange(-COARSE_S, COARSE_S, FINE_S)
        found[space] = best(space, near)
    if own := found.get("own"):
        if trackers.space == "world" or limbs.in_world(readings_at(about(site_origin), times_s + own.late_s)):
            return best("world", own.late_s + np.arange(-0.3, 0.3, FINE_S))
        source = found["source"]
        if np.linalg.norm(source.origin) > SOURCE_REACH_M or source.misfit_m > 1.3 * own.misfit_m:
            return own
    return found["source"]


def _check_size(readings: Readings) -> None:
    spread = np.linalg.norm(readings.positions - readings.positions[:, :1], axis=-1)[:, 1:]
    spread = spread[readings.heard[:, 1:] & readings.heard[:, :1]]
    if len(spread) and np.median(spread) > 3:
        raise RecoveryError(f"The trackers are {np.median(spread):.0f} m apart on one body. Give positions in metres.")


class _Limbs:
    """The bones that wear the sensors."""

    def __init__(self, trackers: Trackers, body: State, eyes: np.ndarray) -> None:
        bones = [JOINTS.index(sensor.bone) for sensor in trackers.sensors]
        self.middles, self.turns = bone_middles()(body.posed)[:, bones].numpy(), body.turns[:, bones].numpy()
        self.pelvis, self.heading, self.eyes = body.pelvis.numpy()[:, None], body.turns[:, :1].numpy(), eyes[:, None]

    def fit(self, space: str, readings: Readings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each of n shifts of the readings: the frame's rotation and origin, and how far the sensors wander."""
        middles, turns = self.middles, self.turns
        if space == "source":
            middles, turns = (middles - self.pelvis) @ self.heading[:, 0], self.heading.swapaxes(-1, -2) @ turns
        heard = readings.heard[..., None]

        def mean(values: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
            return (values * heard).sum(axes, keepdims=True) / heard.sum(axes, keepdims=True).clip(1)

        count = len(heard)
        R, origin = np.tile(np.eye(3), (count, 1, 1, 1)), np.zeros((count, 1, 1, 3))
        if space != "world":
            centre, target = mean(readings.positions, (1, 2)), mean(middles, (1, 2))
            clouds = ((readings.positions - centre) * heard, (middles - target) * heard)
            R = best_rotation(*(cloud.reshape(count, -1, 3) for cloud in clouds))[:, None]
            origin = target - centre @ R.swapaxes(-1, -2)
        gaps = readings.positions @ R.swapaxes(-1, -2) + origin - middles
        # One camera is unsure where the body is as a whole, so an error that all sensors share counts for less.
        gaps = gaps - 0.7 * mean(gaps, (2,)) * (heard.shape[2] > 2)
        offsets = np.einsum("fsab,nfsa->nfsb", turns, gaps)
        mountings = (turns.swapaxes(-1, -2) @ (R[:, None] @ readings.rotations)).reshape(*gaps.shape[:3], 9)
        wander = np.concatenate([offsets, mountings * readings.oriented[:, None] * LEVER_M / 2**0.5], -1)
        distance = np.linalg.norm(wander - mean(wander, (1,)), axis=-1, keepdims=True).clip(max=WORST_M)
        # A short stretch of anything fits well, so little overlap is held against a shift.
        share = readings.heard.mean((1, 2)).clip(1e-6)
        return R[:, 0], origin[:, 0, 0], (mean(distance, (1, 2)).ravel() + 0.005) / share

    def in_world(self, readings: Readings) -> bool:
        """Whether the sensors, as they are, lie on the person in the picture, at about their distance."""
        sights = self.middles - self.eyes
        gaps = readings.positions - self.middles
        along = (gaps * unit(sights)).sum(-1, keepdims=True)
        across, farther = (
            np.linalg.norm(gaps - along * unit(sights), axis=-1),
            along[..., 0] / np.linalg.norm(sights, axis=-1),
        )
        heard = readings.heard
        return bool(heard.any() and np.median(across[heard]) < 0.17 and abs(np.median(farther[heard])) < 0.25)
