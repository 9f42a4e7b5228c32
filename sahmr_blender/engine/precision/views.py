"""Further cameras: watching them, and finding in each the person whom the first one follows."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d

from ..batches import stack_rows, take
from ..body.landmarks import landmark_markers
from ..body.skeleton import mirror_order
from ..body.stature import stature_m
from ..camera import Camera
from ..errors import RecoveryError
from ..eyes.sightings import LANDMARKS, Sightings
from ..networks.sight import MAIN
from ..recovery.context import Context
from ..recovery.fit import Fit
from ..recovery.guess import through_networks
from ..recovery.observed import Observed
from ..recovery.seeing import Seen, see
from ..request import View, Who
from ..solver.picture import landmark_weights

TWINS = mirror_order(LANDMARKS)
KEPT_ROWS = 400
WORST_M = 0.22
"""Someone whose joints miss the body by more than this, at its best distance, is someone else."""
RANGE_ERROR = 0.15
STEADY_FRAMES = 9


@dataclass(frozen=True)
class Match:
    """What a further camera saw of one person over n frames."""

    observed: Observed
    ratios: Tensor
    """(n,) how many times as far from the first camera that puts the body, or NaN."""
    camera: Camera


class OtherView:
    def __init__(self, context: Context, view: View, rows: np.ndarray) -> None:
        """`rows` are those of the request that will be solved."""
        if view.camera is None or context.request.views[0].camera is None:
            raise RecoveryError("Several views need a calibrated camera each. Match every camera to the set first.")
        alone = replace(context.request, views=(view,), who=Who(everyone=True), corrections=None)
        self.context = context
        self._stretches = see(replace(context, request=alone), rows)
        self._window: Seen | None = None

    def seen(self, rows: np.ndarray) -> Seen:
        """On these consecutive rows, which move on through the take from call to call."""
        while self._window is None or self._window.rows[-1] < rows[-1]:
            later = next(self._stretches)
            self._window = self._window.select(slice(-KEPT_ROWS, None)).then(later) if self._window else later
        first = int(self._window.rows.searchsorted(rows[0]))
        return self._window.select(slice(first, first + len(rows)))

    def match(self, fit: Fit) -> Match:
        """On each frame, whoever fits the first view's body best. Where that is lost, whoever usually does."""
        seen, count, sighted = self.seen(fit.rows), len(fit.rows), torch.from_numpy(fit.sightings.seen)
        people = [Observed.of(each, seen.camera, self.context.site) for each in (Sightings.unseen(count), *seen.people)]
        # From behind, the eyes may take left for right, so each person is tried both ways.
        options = [each for person in people for each in (person, _swapped(person))]
        misses, ratios = map(torch.stack, zip(*(_agreement(fit, option) for option in options), strict=True))
        misses[1::2] *= 1.3
        misses[0] = WORST_M
        steady = avg_pool1d(misses.clamp(max=1.5 * WORST_M), STEADY_FRAMES, 1, STEADY_FRAMES // 2)
        chosen = (misses + steady).argmin(0)
        chosen[~sighted] = chosen[sighted].mode()[0] // 2 * 2
        rows = chosen * count + torch.arange(count)
        ratios = torch.where(sighted & (chosen > 1), ratios.flatten()[rows], torch.nan)
        return Match(take(stack_rows(options), rows), ratios, seen.camera)

    def stand_in(self, fit: Fit, match: Match, lost: np.ndarray) -> np.ndarray:
        """Starts the `lost` rows from this view's own estimate. Gives those on which it has one."""
        rows = torch.from_numpy(lost) & match.observed.known.any(1)
        if (revised := rows & (torch.arange(len(rows)) >= fit.held)).any():
            stature = float(stature_m(fit.state.betas[0]))
            guess = through_networks(take(match.observed, revised), self.context.site, self.context.networks, stature)
            turns, pelvis = (
                fit.state.turns.index_put((revised,), guess.turns),
                fit.state.pelvis.index_put((revised,), guess.pelvis),
            )
            fit.state = replace(fit.state, turns=turns, pelvis=pelvis)
            fit.pads = fit.pads.index_put((revised,), guess.pads)
            fit.trust = fit.trust.masked_fill(revised[:, None], 1)
        return rows.numpy()


def _swapped(person: Observed) -> Observed:
    return replace(
        person, **{name: getattr(person, name)[:, TWINS] for name in ("rays", "known", "visibility", "depth_m")}
    )


def _agreement(fit: Fit, other: Observed) -> tuple[Tensor, Tensor]:
    """How far (n,) the body misses the rays once it is slid along the first camera's, and by what ratio (n,)."""
    rays, weights, first = (
        other.rays[:, MAIN],
        landmark_weights(other.known, other.visibility)[:, MAIN].square(),
        fit.observed.eyes[:, None],
    )
    shares = weights / weights.sum(1, keepdim=True).clamp(min=1e-9)
    levers = landmark_markers()(fit.state.posed)[:, MAIN] - first
    misses, rates = torch.linalg.cross(first + levers - other.eyes[:, None], rays), torch.linalg.cross(levers, rays)
    stiffness = (0.05 / RANGE_ERROR) ** 2
    change = -(shares * (misses * rates).sum(-1)).sum(1) / ((shares * rates.square().sum(-1)).sum(1) + stiffness)
    left = (shares * (misses + change[:, None, None] * rates).norm(dim=-1)).sum(1)
    return torch.where((weights > 0).sum(1) >= 4, left + 0.3 * change.abs(), 1.0), 1 + change.clamp(-0.5, 1)
