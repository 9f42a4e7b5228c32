"""Landmarks lie on the rays along which they were seen."""

from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..body.landmarks import landmark_markers
from ..body.markers import Markers
from ..body.stature import STATURE_M, stature_m
from ..eyes.sightings import LANDMARKS
from ..networks.sight import USED, landmarks_named
from .residuals import Residuals
from .solve import Term
from .state import State

_ERRORS_M = {"hip": 0.04, "shoulder": 0.022, "pinky": 0.03, "index": 0.03, "heel": 0.02, "toe": 0.02}
USUAL_ERROR_M = 0.016
OUTLIER = 2.5


def landmark_weights(known: Tensor, visibility: Tensor) -> Tensor:
    """(F, 33) one over each landmark's usual error in metres."""
    errors = torch.full((len(LANDMARKS),), USUAL_ERROR_M)
    for part, error_m in _ERRORS_M.items():
        errors[landmarks_named(part)] = error_m
    return known / (errors + 0.15 * (1 - visibility).square())


@cache
def _used_markers() -> Markers:
    return landmark_markers().pick(USED)


class Reprojection(Term):
    def __init__(self, eyes: Tensor, rays: Tensor, weights: Tensor, outlier: float | None = OUTLIER) -> None:
        """One view: camera positions (F, 3), unit rays (F, 33, 3), and weights (F, 33) that are 0 where unknown."""
        self.eyes, self.weights, self.outlier = eyes, weights[:, USED], outlier
        self.rays = normalize(rays[:, USED].nan_to_num(1.0), dim=-1)
        side = normalize(torch.linalg.cross(self.rays, torch.eye(3)[self.rays.abs().argmin(-1)]), dim=-1)
        self.across = torch.stack([side, torch.linalg.cross(self.rays, side)], 2)

    def __call__(self, state: State) -> list[Residuals]:
        points = state.points(_used_markers())
        offsets = points.at - self.eyes[:, None]
        along = (offsets * self.rays).sum(-1, keepdim=True).clamp(min=0.1)
        # Angles, and not distances from the rays, which a body could lessen by shrinking towards the camera.
        angles = (self.across * offsets[:, :, None]).sum(-1) / along
        slopes = points.slopes((self.across - angles[..., None] * self.rays[:, :, None]) / along[..., None])
        per_radian = (state.pelvis - self.eyes).norm(dim=1, keepdim=True) * STATURE_M / stature_m(state.betas[0])
        return [Residuals(angles.flatten(1), slopes).weighted(self.weights * per_radian, self.outlier, group=2)]
