"""The solver's usual terms: the picture, the networks, the set, anatomy, other people and time."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..body.skeleton import BODY_JOINTS, SHAPES
from ..body.skin import PADS, free_model
from ..correcting.applying import apply_corrections
from ..solver.collisions import Crowding, SelfCollision, balls
from ..solver.footing import FEET, Footing
from ..solver.motion import Planted, Smoothness
from ..solver.picture import Reprojection, landmark_weights
from ..solver.priors import JointLimits, NearDepths, NearPose, NearShape
from ..solver.solve import Term, solve
from .context import Context
from .fit import Fit

PREPARERS: list[Callable[[Context, Fit], None]] = [apply_corrections]
"""Each may move the start, revise the contacts and add terms."""
SHAPE_ERRORS = torch.tensor([0.25] + [0.3] * (SHAPES - 1))
PHOTO_DOUBT, TAKE_DOUBT = torch.tensor([0.45] + [1.2] * (BODY_JOINTS - 1)), 1.5
OVERRULED_M = 0.06
AT_REST_M_S = 0.3
DEPTH_SPEED_SHARE = 0.4
"""Speed towards the camera is mostly noise, so it says less about whether a pad rests."""


def polish(context: Context, fit: Fit, others: Sequence[Fit]) -> None:
    """`others` are the people who are solved already."""
    for prepare in PREPARERS:
        prepare(context, fit)
    terms = usual_terms(context, fit) + _crowding(fit, others) + fit.terms
    if len(fit.state) == 1:
        fit.state = solve(fit.state, [*terms, Footing(context.site, fit.pads.sigmoid(), fit.softness_m)], rounds=3)
        return
    footing = Footing(context.site, fit.pads.sigmoid(), fit.softness_m)
    fit.state = solve(fit.state, [*terms, footing], rounds=1, steps=2, held=fit.held)
    fit.pads = fit.pads + _stillness(context, fit)
    fit.state = solve(fit.state, [*terms, *contact_terms(context, fit)], rounds=2, steps=2, held=fit.held)


def usual_terms(context: Context, fit: Fit) -> list[Term]:
    """All but contact. The fit's state at this moment is what the body stays near."""
    observed, start = fit.observed, fit.state
    # The networks make much the same mistake on every frame of a take, so there they count for less.
    doubt = TAKE_DOUBT if len(start) > 1 else PHOTO_DOUBT
    terms = [
        Reprojection(observed.eyes, observed.rays, landmark_weights(_believed(fit), observed.visibility)),
        NearPose(start, fit.trust),
        NearDepths(start, observed.eyes, fit.guess.spreads * doubt, fit.trust),
        NearShape(start.betas, SHAPE_ERRORS),
        JointLimits(),
        SelfCollision(),
    ]
    if len(start) > 1:
        terms.append(Smoothness(torch.from_numpy(context.times_s(fit.rows)), context.request.smoothing))
    return terms


def contact_terms(context: Context, fit: Fit) -> list[Term]:
    """For a take whose `pads` have been revised."""
    # The trunk and the limbs roll on what they rest on, where feet and hands grip.
    grip = torch.full((len(PADS),), 0.3).index_fill(0, torch.tensor(FEET), 1.0)
    planted = (2 * fit.pads.sigmoid() - 0.6).clamp(0, 1) * grip
    return [
        Footing(context.site, fit.pads.sigmoid(), fit.softness_m),
        Planted(torch.from_numpy(context.times_s(fit.rows)), planted),
    ]


def _believed(fit: Fit) -> Tensor:
    """(n, 33) the known landmarks, less those that the eyes doubt and the networks overruled, such as swapped sides."""
    observed = fit.observed
    misses = observed.misses_m(fit.guess.posed()) * (1 - observed.presence[:, None] * observed.visibility)
    return observed.known / (1 + (misses / OVERRULED_M) ** 4)


def _stillness(context: Context, fit: Fit) -> Tensor:
    """(n, pads) what each pad's speed, and its neighbours in time, add to its logit of touching."""
    pads = free_model()[1].centres(fit.state.posed)
    velocity = torch.gradient(pads, spacing=[torch.from_numpy(context.times_s(fit.rows)).float()], dim=0)[0]
    ahead = normalize(pads - fit.observed.eyes[:, None], dim=-1)
    speed = (velocity - (1 - DEPTH_SPEED_SHARE) * ahead * (velocity * ahead).sum(-1, keepdim=True)).norm(dim=-1)
    evidence = ((AT_REST_M_S - speed) / 0.08).clamp(-6, 2) * (fit.pads > -3)
    logits = torch.nn.functional.pad((fit.pads + evidence).T[None], (1, 1), "replicate")[0].T
    return logits.unfold(0, 3, 1).median(-1)[0] - fit.pads


def _crowding(fit: Fit, others: Sequence[Fit]) -> list[Term]:
    centres, radii = [], []
    for other in others:
        theirs, own_radii = balls(other.state)
        shared = np.isin(fit.rows, other.rows)
        aligned = torch.full((len(fit.rows), *theirs.shape[1:]), torch.nan)
        aligned[torch.from_numpy(shared)] = theirs[torch.from_numpy(np.isin(other.rows, fit.rows))]
        if other.person != fit.person and ((aligned[:, 0] - fit.state.pelvis).norm(dim=1) < 2).any():
            centres.append(aligned)
            radii.append(own_radii)
    return [Crowding(torch.cat(centres, 1), torch.cat(radii))] if centres else []
