"""Teaching the refiner, on corrupted true roots and contacts, so that it never waits for the voter."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from sahmr_blender.engine.body.model import Posed
from sahmr_blender.engine.body.skin import NEAR_M, PADS, TOUCH_M, free_model
from sahmr_blender.engine.body.stature import stature_m
from sahmr_blender.engine.networks.clues import CONTACT_POINTS, Clues, Contacts, Nearest
from sahmr_blender.engine.networks.estimate import Estimate
from sahmr_blender.engine.networks.lifter import Lifted, Lifter
from sahmr_blender.engine.networks.refiner import TOKENS, Refiner
from sahmr_blender.engine.networks.shipped import shipped

from .chance import coin, either, log_uniform, normal, uniform
from .lifter_task import shot_batches
from .loop import Task
from .losses import body_losses, touch_labels
from .shots import Shares, Shots

BATCH = 512
SHARES = Shares(known_stature=0.35)
"""The stature is known in a take."""


@dataclass(frozen=True)
class Lesson:
    clues: Clues
    truth: Posed
    gaps: Tensor


def nearest_in(shots: Shots) -> Nearest:
    """The set as a rough scan with holes gives it."""

    def nearest(points: Tensor) -> Tensor:
        count = len(points)
        distance, outward = shots.boxes.closest(shots.to_world(points))
        outward = outward @ shots.sight.R_world_view
        to_rim = coin(0.1, count, 1, 1) * uniform(0, 0.15, count, 1, 1) * torch.randn(points.shape)
        rough = log_uniform(0.0003, 0.006, count, 1, 1) * torch.randn(points.shape)
        return points - distance[..., None] * outward + torch.linalg.cross(to_rim, outward) + rough

    return nearest


def voted(shots: Shots, first: Estimate) -> Estimate:
    """The first body resting on its true supports, with a voter's errors.

    Noise on the true root would not do. It would tell the refiner the depth of the pose, which no voter knows.
    """
    body, skin = free_model()
    count = len(first.betas)
    true_pads = skin.centres(shots.truth)
    normals = shots.boxes.closest(shots.to_world(true_pads))[1] @ shots.sight.R_world_view
    true_factor = shots.truth.joints[:, 0].norm(dim=1) / first.pelvis.norm(dim=1)
    pads = skin.centres(first.posed(body.joint_basis)) * true_factor[:, None, None]
    sunk = coin(0.5, count, 1) * normal(0.03, count, 1) * (torch.arange(len(PADS)) >= 4)
    heights, missed = (pads * normals).sum(-1), ((true_pads - pads) * normals).sum(-1) + sunk
    held = (skin.least_by_pad(shots.gaps) < TOUCH_M) * (first.touching.sigmoid() + 0.05)
    held = held / held.sum(1, keepdim=True).clamp(min=0.3) / 0.02**2
    prior = 1 / 0.08**2
    error = ((held * heights * missed).sum(1) - prior * true_factor.log()) / ((held * heights.square()).sum(1) + prior)
    error = error.clamp(-0.5, 0.5) + log_uniform(0.003, 0.03, count) * torch.randn(count)
    # A voter in doubt stays near the first body's own range.
    error = error.lerp(-true_factor.log(), coin(0.2, count) * torch.rand(count)) + coin(0.04, count) * normal(
        0.1, count
    )
    placed = first.scaled(true_factor * error.exp())
    return replace(placed, pelvis=placed.pelvis + normal(0.006, count, 3))


def contacts_near(points: Tensor, gaps: Tensor, nearest: Nearest) -> Contacts:
    """The set under some of the skin points whose `gaps` are small. Each region that is near gets its share."""
    region = free_model()[1].region
    near = (gaps < NEAR_M) & (region >= 0)
    crowd = (near.float() @ one_hot(region + 1).float())[:, region + 1]
    order, picks = (torch.rand(near.shape) * crowd + 1e3 * ~near).topk(CONTACT_POINTS, largest=False)
    spots = points.take_along_dim(picks[..., None], 1) + normal(0.025, len(points), CONTACT_POINTS, 3)
    return Contacts(nearest(spots), (region[picks] + 1) * (order < 1e3))


def corrupted(shots: Shots, lifted: Lifted) -> Clues:
    body, skin = free_model()
    count, first, nearest = len(shots.eye), lifted.estimate, nearest_in(shots)
    sized, stature = shots.told_stature_m > 0, shots.told_stature_m
    options = vars(first.scaled(stature / first.stature_m)).values(), vars(voted(shots, first)).values()
    placed = Estimate(*(either(sized, *pair) for pair in zip(*options, strict=True)))
    points = skin.points(placed.posed(body.joint_basis))
    seeming = shots.boxes.closest(shots.to_world(points[:, : len(PADS)]))[0]
    truly = skin.least_by_pad(shots.gaps).clamp(max=0.3)
    mistake = (0.85 * (seeming.clamp(max=0.3) - truly) + normal(0.03, count, len(PADS)))[:, skin.pad]
    gaps = shots.gaps.clamp(max=0.3) + mistake + (sized | coin(0.05, count))[:, None]
    return Clues.of(shots.sight, lifted, placed, contacts_near(points, gaps, nearest), nearest, sized)


def lessons(clues: Callable[[Shots, Lifted], Clues] = corrupted, shares: Shares = SHARES) -> Iterator[Lesson]:
    lifter = shipped(Lifter, torch.device("cpu"))
    for shots in shot_batches(BATCH, shares):
        yield Lesson(clues(shots, shots.lifted_by(lifter)), shots.truth, shots.gaps)


def losses(refiner: Refiner, lesson: Lesson) -> dict[str, Tensor]:
    body, skin = free_model()
    clues, truth, gaps = lesson.clues, lesson.truth, lesson.gaps
    refined = refiner(clues)
    estimate = refined.estimate
    members = one_hot(skin.region + 1, TOKENS).float().T
    regions = skin.points.mixed(members / members.sum(1, keepdim=True)).to(gaps.device)(truth)
    places = torch.cat([regions, clues.contacts.points], 1) - clues.placed.pelvis[:, None]
    counted = nn.functional.pad(clues.contacts.classes > 0, (TOKENS, 0), value=True)
    posed = estimate.posed(body.joint_basis.to(gaps))
    return body_losses(estimate, posed, truth, skin.least_by_pad(gaps.cpu()).to(gaps)) | {
        "stature": (estimate.stature_m / stature_m(truth.betas[:, 0])).log().abs().mean(),
        "near": binary_cross_entropy_with_logits(refined.near, (gaps < NEAR_M).float()),
        "skin": binary_cross_entropy_with_logits(refined.touching, touch_labels(gaps)),
        "places": ((refined.token_places - places).abs().mean(-1) * counted).mean(),
        "placed": (clues.placed.pelvis - truth.joints[:, 0]).norm(dim=1).mean(),
    }


TASK = Task(
    network=Refiner,
    batches=lessons,
    losses=losses,
    weights={
        "joints": 1, "across": 0.5, "range": 0.6, "global": 0.25, "turns": 0.1, "shape": 0.01, "stature": 0.2,
        "spread": 0.005, "touching": 0.05, "near": 0.04, "skin": 0.04, "places": 0.03,
    },
    steps=4500,
    learning_rate=2e-3,
    bulk=lambda refiner: [
        refiner.embed, *refiner.stem, refiner.to_tokens, refiner.scene_stream, *refiner.cross, *refiner.body_stream
    ],
)  # fmt: skip
