"""Stage 1: a first body and root from the landmarks and soundings of the set."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..body.model import at_stature
from ..body.skeleton import BODY_JOINTS, SHAPES
from ..body.skin import PADS
from ..body.stature import STATURE_M
from .estimate import Estimate, orthonormal
from .layers import FeedForward
from .sight import FEATURES as SIGHT_FEATURES
from .sight import Sight
from .soundings import FEATURES as SOUNDING_FEATURES
from .soundings import Soundings

WIDTH, HIDDEN, BLOCKS = 384, 320, 9
_OUTPUTS = (6 * BODY_JOINTS, SHAPES, 3, BODY_JOINTS, len(PADS), 3)


@dataclass(frozen=True)
class Lifted:
    estimate: Estimate
    up: Tensor
    """(n, 3) the direction in the view frame that seems to be up."""
    summary: Tensor
    """(n, WIDTH) the last hidden layer, which stands in for the paper's image features."""


class Lifter(nn.Module):
    def __init__(self, width: int = WIDTH, hidden: int = HIDDEN, blocks: int = BLOCKS) -> None:
        super().__init__()
        self.embed = nn.Linear(SIGHT_FEATURES + SOUNDING_FEATURES + 2, width)
        self.blocks = nn.ModuleList(FeedForward(width, hidden) for _ in range(blocks))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, sum(_OUTPUTS))

    def forward(self, sight: Sight, soundings: Soundings, told_stature_m: Tensor) -> Lifted:
        """`told_stature_m` (n,) is 0 where it is unknown."""
        told = told_stature_m > 0
        size = torch.stack([told, 5 * (told_stature_m / STATURE_M).where(told, 1).log()], 1)
        hidden = self.embed(torch.cat([sight.features(), soundings.features(sight), size], 1))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        summary = self.norm(hidden)
        turns, shape, root, spread, touching, up = self.head(summary).split(_OUTPUTS, -1)
        stature = STATURE_M * (0.05 * shape[:, 0]).exp()
        betas = at_stature(nn.functional.pad(0.5 * shape[:, 1:], (1, 0)), stature)
        across = 0.3 * sight.size[:, None] * root
        # Pose and range are learnt at the true stature, so an error in stature is no reason to change them.
        distance = sight.range_at(stature.detach()) * (0.2 * root[:, 1]).exp()
        aimed = distance[:, None] * torch.stack([across[:, 0], torch.ones_like(distance), across[:, 2]], 1)
        pelvis = (sight.R_view_aim @ aimed[..., None])[..., 0]
        estimate = Estimate(orthonormal(turns.unflatten(1, (-1, 2, 3))), betas, pelvis, 0.5 * spread - 3, 2 * touching)
        return Lifted(estimate, nn.functional.normalize(0.3 * up + up.new_tensor([0, 0, 1])), summary)
