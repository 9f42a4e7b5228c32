"""Random cameras on stages, and what stands between them and the person."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from sahmr_blender.engine.body.landmarks import landmark_markers
from sahmr_blender.engine.body.model import Posed
from sahmr_blender.engine.networks.sight import TORSO
from sahmr_blender.engine.recovery.observed import ALWAYS_KNOWN

from .boxes import Boxes
from .chance import coin, log_uniform, normal, turn, uniform
from .stages import Stages

UP = torch.tensor([0.0, 0, 1])
SCREENED = torch.tensor([0.17, 0.08, 0.18, 0.02, 0.03, 0.02, 0.2])
"""For each kind of pose. Whoever is behind a counter or a desk is seldom on the floor."""
CUT_OFF = 0.14


@dataclass(frozen=True)
class Views:
    posed: Posed
    landmarks: Tensor
    """(n, 33, 3) in the world."""
    eye: Tensor
    """(n, 3)"""
    boxes: Boxes
    """The stage's, then a screen."""
    in_the_way: Tensor
    """(n, boxes) those that the picture lacks: nobody photographs a person through a wall."""
    hidden: Tensor
    """(n, 33) by the set."""
    edge: Tensor
    """(n, 3) the inward normal of a plane through the eye, where the picture ends. Zero for a whole picture."""

    @property
    def cut_off(self) -> Tensor:
        """(n, 33)"""
        return ((self.landmarks - self.eye[:, None]) * self.edge[:, None]).sum(-1) < 0


def random_views(stages: Stages) -> Views:
    posed = stages.posed()
    landmarks = landmark_markers()(posed)
    eye = _random_eyes(landmarks[:, TORSO].mean(1))
    screen = _screen(eye, posed.joints, torch.rand(len(eye)) < SCREENED[stages.kind])
    boxes = Boxes.side_by_side([stages.boxes, screen])
    blocks = boxes.blocks(eye, landmarks)
    in_the_way = (blocks[..., ALWAYS_KNOWN].sum(-1) > 1) & (boxes.distances(posed.joints).amin(-1) > 0.2)
    hidden = (blocks & ~in_the_way[..., None])[:, 1:].any(1)
    return Views(posed, landmarks, eye, boxes, in_the_way, hidden, _frame_edge(landmarks - eye[:, None]))


def aimed(towards: Tensor) -> Tensor:
    """(n, 3, 3) whose columns are right, ahead and up for upright cameras."""
    ahead = normalize(towards)
    right = normalize(torch.linalg.cross(ahead, UP.expand_as(ahead)))
    return torch.stack([right, ahead, torch.linalg.cross(right, ahead)], -1)


def _random_eyes(target: Tensor) -> Tensor:
    """Mostly at the heights of hands and tripods; the rest from the floor to overhead."""
    count = len(target)
    distance = torch.where(coin(0.75, count), log_uniform(2.0, 6.0, count), log_uniform(1.3, 16.0, count))
    held = ((uniform(0.6, 2.1, count) - target[:, 2]) / distance).clamp(-0.9, 0.9).asin()
    pitch = torch.where(coin(0.55, count), held, (normal(0.42, count) + 0.25).clamp(-0.6, 1.5))
    azimuth = torch.where(coin(0.65, count), uniform(0, 2 * torch.pi, count), normal(0.9, count))
    eye = target + distance[:, None] * torch.stack(
        [pitch.cos() * azimuth.sin(), -pitch.cos() * azimuth.cos(), pitch.sin()], 1
    )
    eye[:, 2] = torch.maximum(eye[:, 2], uniform(0.1, 0.4, count))
    return eye


def _screen(eye: Tensor, joints: Tensor, wanted: Tensor) -> Boxes:
    """A counter, desk or low wall between the camera and the lower body."""
    count = len(eye)
    axes = turn(2, torch.atan2(eye[:, 0], -eye[:, 1]) + normal(0.35, count))
    gap = log_uniform(0.12, 1.0, count) - (joints @ axes)[..., 1].amin(1)
    hidden_to = uniform(0.15, 0.75, count) * joints[..., 2].amax(1)
    top = torch.lerp(hidden_to, eye[:, 2], gap / eye[:, :2].norm(dim=1).clamp(min=1))
    low = torch.stack(
        [-log_uniform(0.2, 1.5, count), -gap - log_uniform(0.08, 0.9, count), torch.full((count,), -0.1)], 1
    )
    high = torch.stack([log_uniform(0.2, 1.5, count), -gap, top], 1)
    return Boxes.between(low, high, axes, wanted & (-low[:, 1] < eye[:, :2].norm(dim=1) - 0.3))


def _frame_edge(from_eye: Tensor) -> Tensor:
    """Some pictures cut the person off, mostly from below, and never at the head or the shoulders."""
    count, axes = len(from_eye), aimed(from_eye[:, TORSO].mean(1))
    angle = torch.where(coin(0.75, count), normal(0.1, count), uniform(0, 2 * torch.pi, count))[:, None]
    inward, ahead = axes[..., 0] * angle.sin() + axes[..., 2] * angle.cos(), axes[..., 1]
    height = (from_eye * inward[:, None]).sum(-1) / (from_eye * ahead[:, None]).sum(-1).clamp(min=0.1)
    edge = torch.minimum(height.amin(1) * uniform(0.12, 1.0, count), 1.3 * height[:, ALWAYS_KNOWN].amin(1))
    return (inward - edge[:, None] * ahead) * coin(CUT_OFF, count, 1)
