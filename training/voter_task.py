"""Teaching the voter, on the trained lifter's first bodies."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from sahmr_blender.engine.batches import take
from sahmr_blender.engine.body.skin import NEAR_M, free_model
from sahmr_blender.engine.body.stature import STATURE_M, stature_m
from sahmr_blender.engine.networks.lifter import Lifter
from sahmr_blender.engine.networks.shipped import shipped
from sahmr_blender.engine.networks.voter import CLASSES, Voter
from sahmr_blender.engine.networks.voxels import Outline, Voxels, voxelise

from .lifter_task import shot_batches
from .loop import Task
from .scans import scan
from .shots import Shares, Shots

BATCH = 8


@dataclass(frozen=True)
class Ballot:
    outline: Outline
    voxels: Voxels
    root: Tensor
    log_scale: Tensor
    classes: Tensor


def true_classes(voxels: Voxels, skin_points: Tensor) -> Tensor:
    """(N,) 0, or 1 + the region whose skin (n, points, 3) is near each voxel."""
    region = free_model()[1].region
    classes = []
    for row, points in enumerate(skin_points[:, region >= 0]):
        distance, nearest = torch.cdist(voxels.points[voxels.sample == row] - points[0], points - points[0]).min(1)
        classes.append((distance < NEAR_M) * (region[region >= 0][nearest] + 1))
    return torch.cat(classes)


def ballot(shots: Shots, outline: Outline) -> Ballot:
    voxels = voxelise(outline, [scan(shots, row, outline.anchors(row)) for row in range(len(shots.eye))])
    log_scale = (stature_m(shots.truth.betas[:, 0]) / STATURE_M).log()
    return Ballot(
        outline, voxels, shots.truth.joints[:, 0], log_scale, true_classes(voxels, free_model()[1].points(shots.truth))
    )


def ballots() -> Iterator[Ballot]:
    body, skin = free_model()
    lifter = shipped(Lifter, torch.device("cpu"))
    for shots in shot_batches(256, Shares()):
        first = shots.lifted_by(lifter).estimate
        outline = Outline.of(first, first.posed(body.joint_basis), skin, shots.sight)
        for start in range(0, len(shots.eye), BATCH):
            yield ballot(*(take(part, slice(start, start + BATCH)) for part in (shots, outline)))  # type: ignore[arg-type]


def losses(voter: Voter, batch: Ballot) -> dict[str, Tensor]:
    votes = voter(batch.outline, batch.voxels)
    count, distance = len(batch.root), batch.root.norm(dim=1)
    sample = torch.cat([batch.voxels.sample, torch.arange(count, device=distance.device)])
    # The likelihood of the truth under the votes teaches each voxel's confidence far faster than their mean does.
    near_truth = votes.weights * (-(votes.log_scales - batch.log_scale[sample]).abs() / 0.025).exp()
    first = batch.outline.core[:, 0] * (batch.outline.doubts[:, :1] / 5).exp()
    class_weights = distance.new_full((CLASSES,), 2.0).index_fill(0, sample.new_zeros(1), 1.0)
    found, true = votes.classes.argmax(1) > 0, batch.classes > 0
    return {
        "relative_root": ((votes.root - batch.root).norm(dim=1) / distance).mean(),
        "scale": (votes.log_scale - batch.log_scale).abs().mean(),
        "votes": -(distance.new_zeros(count).index_add(0, sample, near_truth) + 1e-3).log().mean(),
        "classes": cross_entropy(votes.classes, batch.classes, class_weights),
        "root": (votes.root - batch.root).norm(dim=1).mean(),
        "first_root": (first - batch.root).norm(dim=1).mean(),
        "precision": (found & true).sum() / found.sum().clamp(min=1),
        "recall": (found & true).sum() / true.sum().clamp(min=1),
    }


TASK = Task(
    Voter,
    ballots,
    losses,
    {"relative_root": 10, "scale": 3, "votes": 0.3, "classes": 2},
    10000,
    3e-3,
    lambda voter: [voter.unet],
)
