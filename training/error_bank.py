"""What the landmark model got wrong on rendered people, lent to training samples that look like them.

Everything is in the axes of the model's own crop, which stands the trunk upright, and for a body of `STATURE_M`.
"""

from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from sahmr_blender.engine.batches import stack_rows, take
from sahmr_blender.engine.body.stature import STATURE_M, stature_m
from sahmr_blender.engine.networks.sight import MAIN

from .chance import normal, uniform
from .landmark_noise import HIPS, SHOULDERS, TWIN, Seen, as_defined
from .views import Views

BANK_FILE = Path(__file__).with_name("error_bank.npz")
CANDIDATES = 4096
"""Drawn afresh for each batch, so that one pose does not always get one error."""
UNSEEN_M, UP_M = 0.4, 0.2
"""How much a landmark's being out of sight, and the way up, count in likeness."""
DEPTH_GAIN = 0.8
STEP = 1 / 400
"""Of the stored numbers."""


@dataclass(frozen=True)
class Crops:
    axes: Tensor
    """(n, 3, 3) columns: right, away and up."""
    size: Tensor
    """(n, 1, 1)"""
    points: Tensor
    """(n, 33, 3) the true landmarks, from the hips."""
    looks: Tensor
    """(n, 14, 5) each main landmark's place, and whether it is hidden or cut off; then the way up."""

    @staticmethod
    def of(views: Views) -> "Crops":
        hips = views.landmarks[:, HIPS].mean(1)
        away = normalize(hips - views.eye)
        right = normalize(torch.linalg.cross(away, views.landmarks[:, SHOULDERS].mean(1) - hips))
        axes = torch.stack([right, away, torch.linalg.cross(right, away)], -1)
        size = stature_m(views.posed.betas[:, :1, None]) / STATURE_M
        points = (views.landmarks - hips[:, None]) @ axes / size
        looks = torch.cat([points, UNSEEN_M * torch.stack([views.hidden, views.cut_off], -1)], -1)[:, MAIN]
        return Crops(axes, size, points, torch.cat([looks, torch.nn.functional.pad(UP_M * axes[:, 2:], (0, 2))], 1))


@dataclass(frozen=True)
class Bank:
    looks: Tensor
    """As in `Crops`."""
    errors: Tensor
    """(n, 33, 3) how far right of and above the truth each ray passes. In between, the error in depth."""
    visibility: Tensor
    known: Tensor

    @staticmethod
    def of(views: Views, rays: Tensor, depth_m: Tensor, visibility: Tensor, known: Tensor) -> "Bank":
        crops, truth = Crops.of(views), views.landmarks - views.eye[:, None]
        rays, truth = rays @ crops.axes, truth @ crops.axes
        errors = (rays / rays[..., 1:2] * truth[..., 1:2] - truth) / crops.size
        errors[..., 1] = depth_m - DEPTH_GAIN * crops.points[..., 1]
        return Bank(crops.looks, errors, visibility, known)

    def mirrored(self) -> "Bank":
        order = [*(MAIN.index(TWIN[landmark]) for landmark in MAIN), len(MAIN)]
        flip = torch.tensor([-1.0, 1, 1, 1, 1])
        sided = (part[:, TWIN] for part in (self.errors * flip[:3], self.visibility, self.known))
        return Bank(self.looks[:, order] * flip, *sided)

    def save(self, path: Path) -> None:
        steps = {name: (part / STEP).round().short().numpy().T for name, part in vars(self).items()}
        np.savez_compressed(path, **{name: np.ascontiguousarray(part) for name, part in steps.items()})


@cache
def bank() -> Bank:
    with np.load(BANK_FILE) as stored:
        own = Bank(*(torch.from_numpy(stored[part.name].T.copy()) * STEP for part in fields(Bank)))
    return stack_rows([own, own.mirrored()])


def borrowed(views: Views) -> Seen:
    """With the errors of the likest rendered person. Those already hold some of what clothes and build do."""
    count, crops = len(views.eye), Crops.of(views)
    defined = views.landmarks.lerp(as_defined(views.landmarks, views.posed, crops.size[:, 0, 0]), 0.7)
    rows = torch.randint(len(bank().looks), (CANDIDATES,))
    candidates = bank().looks[rows].flatten(1)
    unlikeness = torch.addmm(candidates.square().sum(1), crops.looks.flatten(1), candidates.T, alpha=-2)
    lent = take(bank(), rows[unlikeness.numpy().argmin(1)])
    across = lent.errors * torch.tensor([1.0, 0, 1]) * uniform(0.6, 1.1, count, 1, 1) + normal(0.004, *defined.shape)
    # On real people the depth may be weaker, or lean another way, than on rendered ones.
    depth = (DEPTH_GAIN * crops.points[..., 1] + lent.errors[..., 1]) * uniform(0.75, 1.2, count, 1)
    depth += normal(0.1, count, 1) * crops.points[..., 2] + normal(0.02, *depth.shape)
    return Seen(defined + crops.size * across @ crops.axes.mT, depth, lent.visibility, lent.known > 0.5)
