"""Teaching the lifter."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from sahmr_blender.engine.batches import stack_rows, take
from sahmr_blender.engine.body.model import at_stature
from sahmr_blender.engine.body.skin import free_model
from sahmr_blender.engine.body.stature import stature_m
from sahmr_blender.engine.networks.lifter import Lifter

from .loop import Task
from .losses import body_losses
from .shots import Shares, Shots, shoot
from .stages import random_stages

BATCH, STAGES, CAMERAS = 2048, 16384, 8


def shot_batches(batch: int, shares: Shares) -> Iterator[Shots]:
    """Stages cost more than cameras, so each is shot several times."""
    while True:
        stages = random_stages(STAGES)
        for _ in range(CAMERAS):
            shots = stack_rows([shoot(take(stages, rows), shares) for rows in torch.arange(STAGES).split(1024)])
            yield from (take(shots, rows) for rows in torch.randperm(STAGES).split(batch))


def losses(lifter: Lifter, shots: Shots) -> dict[str, Tensor]:
    body, skin = free_model()
    lifted = shots.lifted_by(lifter)
    estimate = lifted.estimate
    stature, true_stature = stature_m(estimate.betas[:, 0]), stature_m(shots.truth.betas[:, 0])
    pelvis = estimate.pelvis * (true_stature / stature.detach())[:, None]
    resized = replace(estimate, betas=at_stature(estimate.betas, true_stature), pelvis=pelvis)
    posed = resized.posed(body.joint_basis.to(pelvis))
    return body_losses(estimate, posed, shots.truth, skin.least_by_pad(shots.gaps.cpu()).to(pelvis)) | {
        "stature": (stature / true_stature).log().abs().mean(),
        "up": (lifted.up - shots.up).norm(dim=-1).mean(),
    }


TASK = Task(
    network=Lifter,
    batches=lambda: shot_batches(BATCH, Shares(unknown_gravity=0.07, no_set=0.08, known_stature=0.25)),
    losses=losses,
    weights={
        "joints": 1, "across": 0.5, "range": 0.3, "turns": 0.12, "shape": 0.01, "spread": 0.005, "touching": 0.05,
        "stature": 0.25, "up": 0.1,
    },
    steps=6500,
    learning_rate=3.5e-3,
    bulk=lambda lifter: list(lifter.blocks),
)  # fmt: skip
