"""What a 2D model gets wrong. The errors on rendered figures are a floor, so these are larger."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sahmr_blender.engine.body.model import Posed
from sahmr_blender.engine.body.skeleton import JOINTS, mirror_order
from sahmr_blender.engine.body.stature import STATURE_M, stature_m
from sahmr_blender.engine.eyes.sightings import LANDMARKS
from sahmr_blender.engine.networks.sight import TORSO, landmarks_named

from .chance import coin, either, log_uniform, normal, uniform
from .views import Views, aimed

STUDY_FILE = Path(__file__).with_name("landmark_noise.npz")
COUNT = len(LANDMARKS)
TWIN = mirror_order(LANDMARKS)
HAND, FOOT = ("wrist", "pinky", "index", "thumb"), ("ankle", "heel", "toe")
FACE = landmarks_named("nose", "eye_inner", "eye", "eye_outer", "ear", "mouth")
ARMS, LEGS = landmarks_named("elbow", *HAND), landmarks_named("knee", *FOOT)
HIPS, SHOULDERS = landmarks_named("hip"), landmarks_named("shoulder")


def _groups(*groups: list[int]) -> Tensor:
    """(groups, 33) membership."""
    return torch.stack([torch.eye(COUNT)[group].sum(0) for group in groups])


ENDS = _groups(FACE, *(landmarks_named(*end)[side::2] for end in (HAND, FOOT) for side in (0, 1)))
"""Landmarks that are found, or lost, together."""
PIECES = torch.cat([ENDS, torch.eye(COUNT)[landmarks_named("shoulder", "elbow", "hip", "knee")]])
LIMBS = _groups(ARMS[::2], ARMS[1::2], LEGS[::2], LEGS[1::2])
OWN_M = torch.full((COUNT,), 0.009).index_fill(0, torch.tensor(FACE), 0.006)
PIECE_M = torch.tensor([0.008, 0.013, 0.013, 0.011, 0.011, 0.013, 0.013, 0.016, 0.016, 0.016, 0.016, 0.016, 0.016])


@dataclass(frozen=True)
class Seen:
    """What the 2D model says of n people's 33 landmarks."""

    points: Tensor
    """(n, 33, 3) in the world, somewhere on each ray."""
    depth_m: Tensor
    visibility: Tensor
    known: Tensor


def modelled(views: Views) -> Seen:
    landmarks, posed, cut_off = views.landmarks, views.posed, views.cut_off
    count, size = len(landmarks), stature_m(posed.betas[:, 0]) / STATURE_M
    covered = _behind_the_body(landmarks, posed.joints, views.eye, size)
    points, visibility = _found(as_defined(landmarks, posed, size), covered, views.hidden | cut_off, size)
    R_world_aim = aimed(landmarks[:, TORSO].mean(1) - views.eye)
    facing = (posed.turns[:, JOINTS.index("pelvis"), None, :, 2] @ R_world_aim)[:, 0]
    depth = _guessed_depth(landmarks @ R_world_aim, facing[:, [0, 2, 1]] * torch.tensor([1, -1, 1]), size)
    # Some of what the frame cuts off is drawn inside it.
    known = ~(cut_off & (coin(0.75, count, 1) | coin(0.5, *cut_off.shape))) & ~(views.hidden & coin(0.25, count, 1))
    return Seen(points, depth, visibility, known)


def as_defined(landmarks: Tensor, posed: Posed, size: Tensor) -> Tensor:
    """Landmarks moved as clothes, build and the 2D model's own habits move them: alike on both sides."""
    count = len(landmarks)
    moved = landmarks.clone()
    outward = torch.tensor([[1.0, 1, 1], [-1, 1, 1]])
    for pair, joint, spread_m, wider_m in (
        (HIPS, "pelvis", (0.016, 0.022, 0.014), 0.01),
        (SHOULDERS, "spine3", (0.012, 0.012, 0.012), 0),
    ):
        shift = torch.randn(count, 1, 3) * torch.tensor(spread_m) + torch.tensor([wider_m, 0, 0])
        moved[:, pair] += size[:, None, None] * (shift * outward) @ posed.turns[:, JOINTS.index(joint)].mT
    for start, end in (("shoulder", ("elbow", *HAND)), ("elbow", HAND), ("hip", ("knee",)), ("knee", FOOT)):
        bones = landmarks[:, landmarks_named(end[0])] - landmarks[:, landmarks_named(start)]
        stretch = normal(0.02 if start == "knee" else 0.035, count, 1, 1)
        moved[:, landmarks_named(*end)] += (bones * stretch).repeat(1, len(end), 1)
    return moved


def _behind_the_body(landmarks: Tensor, joints: Tensor, eye: Tensor, size: Tensor) -> Tensor:
    """(n, 33) from 0 to 1, how surely the trunk or a leg is in front of each limb landmark."""
    at = {name: joints[:, JOINTS.index(name)] for name in ("pelvis", "spine3", "neck")}
    knees = joints[:, [JOINTS.index("left_knee"), JOINTS.index("right_knee")]]
    trunk = torch.stack([at["pelvis"], at["spine3"], (at["spine3"] + at["neck"]) / 2], 1)
    balls = torch.cat([trunk, (knees + at["pelvis"][:, None]) / 2, knees], 1) - eye[:, None]
    radius = size[:, None, None] * torch.tensor([0.17, 0.16, 0.17, 0.12, 0.12, 0.11, 0.11])
    distance = (landmarks - eye[:, None]).norm(dim=-1, keepdim=True)
    along = (landmarks - eye[:, None]) / distance @ balls.mT
    miss = (balls.square().sum(-1)[:, None] - along.square()).clamp(min=0).sqrt()
    covered = ((radius - miss) / 0.05).clamp(0, 1) * (distance - along > 0.8 * radius)
    return covered.amax(-1) * LIMBS.sum(0)


def _found(landmarks: Tensor, covered: Tensor, hidden: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
    """Where the 2D model puts landmarks that are `covered` by the body or `hidden` by the set, and their visibility."""
    count = len(landmarks)
    trouble = torch.maximum(0.3 * covered, hidden.float())
    piece_trouble = trouble @ PIECES.T / PIECES.sum(1)
    lost = coin(0.012, count, len(PIECES)) & (PIECES @ LIMBS.sum(0) > 0)
    quality = log_uniform(0.55, 1.5, count, 1)
    piece_spread = PIECE_M * quality * normal(0.3, count, len(PIECES)).exp() + 0.07 * piece_trouble + 0.11 * lost
    error = PIECES.T @ (piece_spread[..., None] * torch.randn(count, len(PIECES), 3))
    error += (OWN_M * quality * (1 + 2 * trouble))[..., None] * torch.randn(count, COUNT, 3)
    unseen = hidden | (covered[:, LEGS].mean(1, keepdim=True) > 0.7) & (_groups(LEGS)[0] > 0)
    moved = _crumpled(landmarks, unseen) + size[:, None, None] * error
    swapped = coin(0.01, count, 1) & (_groups(LEGS)[0] > 0)
    doubt = torch.maximum(
        covered * uniform(0.2, 1, count, 1),
        unseen * torch.where(coin(0.85, count, 1), uniform(0.7, 1.2, count, 1), uniform(0.1, 0.7, count, 1)),
    )
    doubt = doubt + 0.4 * (lost * torch.rand(lost.shape)) @ PIECES
    logit = uniform(1.5, 5, count, 1) - 7 * doubt + normal(0.9, count, len(PIECES)) @ PIECES + 3 * (1 - LIMBS.sum(0))
    return either(swapped, moved[:, TWIN], moved), logit.sigmoid()


def _crumpled(landmarks: Tensor, unseen: Tensor) -> Tensor:
    """The 2D model draws hips and legs that it cannot see up towards what it can."""
    count = len(landmarks)
    pull = normal(0.13, count, 1).abs() + 0.25 * unseen[:, HIPS].all(1, keepdim=True) * uniform(0, 1.4, count, 1) ** 2
    pull = pull * unseen * _groups(LEGS + HIPS)[0]
    return torch.lerp(landmarks, landmarks[:, SHOULDERS].mean(1, keepdim=True), pull[..., None].clamp(max=0.8))


@cache
def _depth_model() -> tuple[Tensor, Tensor, Tensor]:
    """Gain on the true depth, the bias that goes with each way of facing, and a square root of the covariance."""
    with np.load(STUDY_FILE) as study:
        gain, errors, facing = study["depth_gain"], study["residuals"][..., 2].astype(float), study["facing"]
    causes = np.column_stack([np.ones(len(facing)), facing])
    bias = np.linalg.lstsq(causes, errors, rcond=None)[0]
    _, strengths, directions = np.linalg.svd(errors - causes @ bias, full_matrices=False)
    root = strengths[:, None] * directions / np.sqrt(len(errors))
    return torch.tensor(gain).float(), torch.tensor(bias).float(), torch.tensor(root).float()


def _guessed_depth(landmarks_aim: Tensor, facing_camera: Tensor, size: Tensor) -> Tensor:
    """The 2D model's depth for landmarks (n, 33, 3) given with X right, Y away and Z up. Some samples get none."""
    count = len(size)
    gain, bias, root = _depth_model()
    centred = (landmarks_aim - landmarks_aim[:, HIPS].mean(1, keepdim=True)) / size[:, None, None]
    depth = gain * uniform(0.65, 1.2, count, 1) * centred[..., 1] + normal(0.12, count, 1) * centred[..., 2]
    depth += uniform(0, 1.5, count, 1) * (bias[0] + facing_camera @ bias[1:])
    depth += uniform(0.9, 1.7, count, 1) * (torch.randn(count, COUNT) @ root) + normal(0.025, count, COUNT)
    return (depth - depth[:, HIPS].mean(1, keepdim=True)) * coin(0.85, count, 1)
