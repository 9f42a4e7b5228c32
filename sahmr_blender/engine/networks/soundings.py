"""A rough look at the set before there is a body: where the landmarks' rays end, and what lies under the line of sight.

That tells someone who stands behind a counter from someone who sits on the floor farther back.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ..body.stature import STATURE_M
from .sight import Sight, landmarks_named

SOUNDED = landmarks_named("nose", "shoulder", "wrist", "hip", "knee", "ankle", "heel", "toe")
NEAREST, FARTHEST = -1.3, 0.6
"""The stretch of each ray that is looked at, in logarithms of the typical range."""
PLUMB_RANGES = torch.linspace(-0.95, 0.35, 14).exp()
PLUMB_M = 2.5
FEATURES = 3 * len(SOUNDED) + 3 * len(PLUMB_RANGES) + 2

Cast = Callable[[Tensor, Tensor, float], Tensor]
"""How far rays go from origins along directions, both (n, k, 3) in the view frames. Beyond the limit may be inf."""


@dataclass(frozen=True)
class Soundings:
    ranges: Tensor
    """(n, sounded landmarks) from the camera to the set, or inf."""
    drops: Tensor
    """(n, plumb lines) straight down to the set from points on the line to the torso, or inf."""

    @staticmethod
    def of(sight: Sight, cast: Cast) -> "Soundings":
        typical, rays = sight.range_at(STATURE_M)[:, None], sight.rays[:, SOUNDED]
        start, stop = (typical * torch.e**end for end in (NEAREST, FARTHEST))
        ranges = start + cast(rays * start[..., None], rays, float((stop - start).max()))
        tops = _plumb_tops(sight)
        drops = cast(tops, torch.tensor([0.0, 0, -1]).expand_as(tops), PLUMB_M)
        return Soundings(ranges.where(ranges < stop, torch.inf), drops.where(drops < PLUMB_M, torch.inf))

    @staticmethod
    def none(count: int) -> "Soundings":
        return Soundings(*(torch.full((count, len(lines)), torch.inf) for lines in (SOUNDED, PLUMB_RANGES)))

    def features(self, sight: Sight) -> Tensor:
        """(n, FEATURES), zero where nothing was met."""
        typical, tops = sight.range_at(STATURE_M)[:, None], _plumb_tops(sight)
        met, held = self.ranges.isfinite() & (sight.known[:, SOUNDED] > 0), self.drops.isfinite()
        floored = held.any(1, keepdim=True)
        floor = (tops[..., 2] - self.drops).where(held, torch.inf).amin(1, keepdim=True)
        heights = (self.ranges * sight.rays[:, SOUNDED, 2] - floor).clamp(-0.5, 1.5)
        parts = [
            (met, 3 * (self.ranges / typical).log()),
            (met & floored, 2 * heights),
            (held, 2 * self.drops - 2),
            (held, (self.drops / PLUMB_RANGES.to(typical)).clamp(max=3) * 2 - 2),
            (floored, (-floor).clamp(-1, 5) - 1.5),
        ]
        return torch.cat([met, held, floored, *(values.where(valid, 0) for valid, values in parts)], 1)


def _plumb_tops(sight: Sight) -> Tensor:
    ranges = sight.range_at(STATURE_M)[:, None] * PLUMB_RANGES.to(sight.size)
    return ranges[..., None] * sight.R_view_aim[:, None, :, 1]
