"""What the networks are given for people on stages: faulty landmarks, and a set as it was scanned."""

from dataclasses import dataclass, replace

import roma
import torch
from torch import Tensor
from torch.nn.functional import normalize

from sahmr_blender.engine.batches import stack_rows, take
from sahmr_blender.engine.body.model import Posed
from sahmr_blender.engine.body.stature import stature_m
from sahmr_blender.engine.networks.lifter import Lifted, Lifter
from sahmr_blender.engine.networks.sight import TORSO, Sight
from sahmr_blender.engine.networks.soundings import Cast, Soundings
from sahmr_blender.engine.recovery.observed import ALWAYS_KNOWN

from . import landmark_noise
from .boxes import Boxes
from .chance import coin, either, log_uniform, normal, uniform
from .error_bank import borrowed
from .stages import Stages
from .views import UP, Views, aimed, random_views


@dataclass(frozen=True)
class Shots:
    sight: Sight
    soundings: Soundings
    told_stature_m: Tensor
    """(n,) roughly right, or 0 where it is unknown."""
    truth: Posed
    """In the view frame."""
    up: Tensor
    """(n, 3) in the view frame."""
    eye: Tensor
    """(n, 3) in the world."""
    boxes: Boxes
    """As scanned, in the world."""
    gaps: Tensor
    """(n, skin points)"""

    def lifted_by(self, lifter: Lifter) -> Lifted:
        return lifter(self.sight, self.soundings, self.told_stature_m)

    def to_world(self, points_view: Tensor) -> Tensor:
        return points_view @ self.sight.R_world_view.mT + self.eye[:, None]


@dataclass(frozen=True)
class Shares:
    """Of the shots."""

    unknown_gravity: float = 0.0
    no_set: float = 0.0
    known_stature: float = 0.0
    borrowed_errors: float = 0.65
    """From the bank. The others are modelled, so as not to trust renders too far."""


def shoot(stages: Stages, shares: Shares) -> Shots:
    count, views = len(stages), random_views(stages)
    seen, eye = _seen(views, shares.borrowed_errors), views.eye
    miscalibration = roma.rotvec_to_rotmat(log_uniform(0.0005, 0.006, count, 1) * torch.randn(count, 3))
    rays = normalize(seen.points - eye[:, None], dim=-1) @ miscalibration
    known = seen.known.index_fill(1, torch.tensor(ALWAYS_KNOWN), True)

    level, R_world_aim = ~coin(shares.unknown_gravity, count), aimed(rays[:, TORSO].mean(1))
    picture_up = normalize(R_world_aim[..., 2] + normal(0.08, count, 1) * R_world_aim[..., 0])
    sight = Sight.of(rays, known, seen.visibility, seen.depth_m, either(level, UP.expand(count, 3), picture_up), level)
    R = sight.R_world_view
    truth = Posed(R.mT[:, None] @ views.posed.turns, (views.posed.joints - eye[:, None]) @ R, stages.betas)

    boxes = _as_scanned(views)
    sounded = boxes.without((~level | coin(shares.no_set, count))[:, None])
    error = log_uniform(0.005, 0.035, count) * torch.randn(count) + coin(0.03, count) * normal(0.15, count)
    told = stature_m(stages.betas[:, 0]) * error.exp() * coin(shares.known_stature, count)
    return Shots(sight, Soundings.of(sight, _cast_in(sounded, eye, R)), told, truth, R[:, 2], eye, boxes, stages.gaps)


def _seen(views: Views, borrowed_share: float) -> landmark_noise.Seen:
    lent = round(borrowed_share * len(views.eye))
    parts = ((borrowed, take(views, slice(lent))), (landmark_noise.modelled, take(views, slice(lent, None))))
    return stack_rows([err(part) for err, part in parts if len(part.eye)])


def _as_scanned(views: Views) -> Boxes:
    """Some furniture has been moved since the scan, or was never in it. The floor is a little off too."""
    boxes = views.boxes
    count, pieces = boxes.present.shape
    furniture = torch.arange(pieces) > 0
    moved = (coin(0.04, count, pieces) & furniture)[..., None] * normal(0.25, count, pieces, 3) * (1 - UP)
    off = log_uniform(0.002, 0.015, count, 1, 1) * torch.randn(count, pieces, 3)
    missing = coin(0.03, count, pieces) & furniture | views.in_the_way & coin(0.9, count, 1)
    missing[:, -1] |= coin(0.2, count)  # A parked car or a passer-by is in no scan.
    missing |= coin(0.04, count, 1) & furniture  # Nor is anything else, where the set is only a ground plane.
    return replace(boxes, centre=boxes.centre + moved + off).without(missing)


def _cast_in(boxes: Boxes, eye: Tensor, R_world_view: Tensor) -> Cast:
    """Rays slip through holes in a scan, and leave it where it ends. Only modelled sets have undersides."""
    count = len(eye)
    eye = eye + coin(0.04, count, 1) * log_uniform(0.05, 1.0, count, 1) * torch.randn(count, 3)  # Badly matched.
    holed, closed = coin(0.35, count, 1) * uniform(0, 0.7, count, 1) ** 2, coin(0.35, count)
    middle, radius = normal(0.7, count, 1, 2), log_uniform(1.3, 15, count, 1)

    def cast(origins: Tensor, directions: Tensor, _limit: float) -> Tensor:
        origins, directions = origins @ R_world_view.mT + eye[:, None], directions @ R_world_view.mT
        lengths = boxes.cast(origins, directions, closed)
        beyond = ((origins + lengths[..., None] * directions)[..., :2] - middle).norm(dim=-1) > radius
        rough = lengths + log_uniform(0.002, 0.03, count, 1) * torch.randn(lengths.shape)
        return rough.clamp(min=0).masked_fill(beyond | (torch.rand(lengths.shape) < holed), torch.inf)

    return cast
