"""EMP's stage 1 on each window of a take: who wears the trackers, how, and the term that follows from it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..batches import take
from ..errors import RecoveryError
from ..networks.sight import MAIN
from ..recovery.context import Context
from ..recovery.fit import Fit
from ..recovery.observed import Observed
from ..recovery.resampling import linear
from ..solver.solve import Term, solve
from ..solver.state import State
from .calibrating import calibrate, first_mounting, usual_misses
from .clock import guess_clock
from .mounting import Mounting, Tracked
from .ranging import lone_terms, spread_rows
from .readings import tidied
from .sensors import Trackers

CALIBRATION_FRAMES = 50
FEWEST_FRAMES = 10
FEWEST_TO_PLACE = 3
"""With this many sensors heard, there is a body even where no camera sees one."""
PICTURE_WEIGHT = 0.4
"""The picture errs alike on every frame, and the sensors do not."""
WORST_MISS_M = 0.07
DOUBTFUL_M, OFF_THE_PICTURE_M = 0.008, 0.08
"""Sensors of another take agree with each other, and draw the joints this far from where they were seen."""
FARTHEST_FROM_SKIN_M = 0.2


class Wearer:
    def __init__(self, context: Context, trackers: Trackers) -> None:
        sensors = [tidied(sensor) for sensor in trackers.sensors]
        self.context, self.trackers = context, replace(trackers, sensors=tuple(sensors))
        self.person: int | None = None
        self.mounting: Mounting | None = None
        self.warnings: list[str] = []

    def times_s(self, rows: np.ndarray) -> np.ndarray:
        return self.context.request.frames[rows] / self.context.request.fps

    def follow(self, fit: Fit, terms_on: Callable[[Tensor, float], list[Term]], *, shape_free: bool) -> np.ndarray:
        """Calibrates on the fit, brings it to the sensors and adds their term. Gives the rows that they place.

        `terms_on` gives the other evidence on some of its rows, at a weight.
        """
        rows = spread_rows(torch.from_numpy(fit.sightings.seen), CALIBRATION_FRAMES)
        worn = self.person in (None, fit.person)
        if worn and len(rows) >= FEWEST_FRAMES:
            worn = self._calibrate(fit, rows, terms_on(rows, PICTURE_WEIGHT), shape_free=shape_free)
        if not worn or self.mounting is None:
            return np.zeros(len(fit.rows), bool)
        loose = Tracked(self.mounting, self.times_s(fit.rows), slack=8)
        lost = torch.from_numpy(~fit.sightings.seen)
        fit.trust = fit.trust * PICTURE_WEIGHT
        terms = lone_terms(fit, torch.arange(len(fit.rows)), None)
        fit.state = solve(fit.state, [*terms, loose], rounds=1, steps=10 if lost.any() else 3, held=fit.held)
        fit.pads = torch.where(lost[:, None], fit.pads.clamp(max=0), fit.pads)
        fit.terms.append(Tracked(self.mounting, loose.times_s))
        placed = loose.readings.heard.sum(1) >= FEWEST_TO_PLACE
        if self.mounting.space == "source":  # These give no position, so that is only carried between sightings.
            seen = np.flatnonzero(fit.sightings.seen)
            placed &= (fit.rows > fit.rows[0 if fit.held else seen[0]]) & (fit.rows < fit.rows[seen[-1]])
        return placed

    def require_use(self) -> None:
        if self.mounting is None:
            raise RecoveryError(
                "The trackers' motion matches nobody. Check that they are of this take, on the right bones, in seconds "
                f"and right-handed metres, and choose their wearer, who must show on {FEWEST_FRAMES} frames or more."
            )

    def _calibrate(self, fit: Fit, rows: Tensor, terms: list[Term], *, shape_free: bool) -> bool:
        """On these rows, going on from earlier windows if that works. Gives the fit the shape and path found."""
        body, times_s = replace(fit.state.select(rows), shape_free=shape_free), self.times_s(fit.rows[rows])
        observed, found = take(fit.observed, rows), None
        if self.mounting:
            found = _checked(*calibrate(self.mounting, body, times_s, terms, (8, 2, 1)), times_s, observed)
        if not found:
            origin, progress = self.context.site.origin, self.context.progress
            guess = guess_clock(self.trackers, body, times_s, observed.eyes.numpy(), origin, progress)
            mounting, shift = first_mounting(guess, body, times_s)
            progress("Calibrating the trackers", 0, 0)
            start = replace(body, pelvis=body.pelvis + shift)
            found = _checked(*calibrate(mounting, start, times_s, terms), times_s, observed)
        usual = _off_the_picture(solve(body, terms, rounds=1), observed)
        doubtful = not found or _off_the_picture(found[1], observed) > 1.5 * usual + DOUBTFUL_M
        if doubtful and self.person is None and self.context.request.who.everyone:
            return False
        frames = "frames {} to {}".format(*self.context.request.frames[fit.rows[[0, -1]]])
        if not found:
            self.warnings.append(f"The trackers do not fit {frames}, and are not used there.")
            return False
        if doubtful:
            self.warnings.append(f"The trackers and the picture disagree on {frames}. Check that they are of one take.")
        self.person, (self.mounting, solved) = fit.person, found
        kept = {sensor.name for sensor in self.mounting.sensors}
        self.warnings += [
            f"The sensor '{sensor.name}' does not move with {sensor.bone}, and was left out. Check its bone."
            for sensor in self.trackers.sensors
            if sensor.name not in kept
        ]
        shift = linear(solved.pelvis - body.pelvis, fit.rows[rows], fit.rows)
        shift[: fit.held] = 0
        fit.state = replace(fit.state, pelvis=fit.state.pelvis + shift, betas=solved.betas)
        return True


def _checked(mounting: Mounting, body: State, times_s: np.ndarray, observed: Observed) -> tuple[Mounting, State] | None:
    """Less any sensors that do not move with their bones, or None if that is a third of them."""
    misses = usual_misses(Tracked(mounting, times_s), body)[:, 0].numpy()
    astray = (misses > WORST_MISS_M) | (mounting.offsets[:-1].norm(dim=1).numpy() > FARTHEST_FROM_SKIN_M)
    if 3 * astray.sum() >= np.isfinite(misses).sum() or _off_the_picture(body, observed) > OFF_THE_PICTURE_M:
        return None
    return mounting.only(~astray), body


def _off_the_picture(body: State, observed: Observed) -> float:
    misses, weights = observed.misses_m(body.posed), observed.known * observed.visibility
    return float((misses * weights)[:, MAIN].sum() / weights[:, MAIN].sum().clamp(min=1))
