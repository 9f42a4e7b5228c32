"""Landmarks as the networks see them: rays in a frame that has gravity down and the person straight ahead.

That view frame has its origin at the camera, X to the right, Y level towards the person and Z up.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..body.skeleton import SIDES
from ..eyes.sightings import LANDMARKS


def landmarks_named(*parts: str) -> list[int]:
    """Indices in `LANDMARKS` of these parts, left then right."""
    return [
        index
        for part in parts
        for index, name in enumerate(LANDMARKS)
        if name.removeprefix("left_").removeprefix("right_") == part
    ]


TORSO = landmarks_named("shoulder", "hip")
MAIN = landmarks_named("nose", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
USED = MAIN + landmarks_named("eye", "ear", "pinky", "index", "heel", "toe")
_LINKS = [
    (f"{side}_{start}", f"{side}_{end}")
    for start, end in (
        ("shoulder", "elbow"), ("elbow", "wrist"), ("wrist", "index"), ("shoulder", "hip"), ("shoulder", "ear"),
        ("hip", "knee"), ("knee", "ankle"), ("heel", "toe"),
    )
    for side in SIDES
]  # fmt: skip
_LINKS += [(f"left_{part}", f"right_{part}") for part in ("shoulder", "hip", "ear")]
_LINKS += [(f"{side}_ear", "nose") for side in SIDES]
LINK_STARTS, LINK_ENDS = ([LANDMARKS.index(name) for name in names] for names in zip(*_LINKS, strict=True))
FEATURES = 5 * len(USED) + 6 * len(_LINKS) + 6
TYPICAL_SPREAD = 0.28
"""The landmarks' spread about the torso, in statures."""


@dataclass(frozen=True)
class Sight:
    R_world_view: Tensor
    """(n, 3, 3)"""
    R_view_aim: Tensor
    """(n, 3, 3) the view frame pitched so that Y points at the torso."""
    rays: Tensor
    """(n, 33, 3) unit, in the view frame."""
    known: Tensor
    """(n, 33) 1, or 0 for a landmark that is out of the frame or behind the set."""
    visibility: Tensor
    """(n, 33)"""
    depth_m: Tensor
    """(n, 33) as in `Sightings`, or all 0."""
    size: Tensor
    """(n,) the landmarks' angular spread."""
    level: Tensor
    """(n,) 1, or 0 where gravity is unknown and the view frame is merely the aim frame."""

    @staticmethod
    def of(rays: Tensor, known: Tensor, visibility: Tensor, depth_m: Tensor, up: Tensor, level: Tensor) -> "Sight":
        """From world `rays`, which may be NaN where not `known`. Where not `level`, `up` (n, 3) is the picture's."""
        known, level, rays = known.float(), level.float(), rays.nan_to_num()
        counted = known[:, MAIN, None] + 1e-3
        ahead = normalize(
            (rays[:, TORSO] * (known[:, TORSO, None] + 1e-3)).sum(1) + 0.01 * (rays[:, MAIN] * counted).sum(1)
        )
        right = normalize(torch.linalg.cross(ahead, up) + up.new_tensor([1e-7, 0, 0]))
        R_world_aim = torch.stack([right, ahead, torch.linalg.cross(right, ahead)], -1)
        upright = torch.stack([right, torch.linalg.cross(up, right), up], -1)
        R_world_view = torch.where(level[:, None, None] > 0, upright, R_world_aim)
        spread = ((rays[:, MAIN] - ahead[:, None]).square() * counted * rays[:, MAIN].any(-1, keepdim=True)).sum((1, 2))
        size = (spread / counted.sum((1, 2))).sqrt().clamp(min=1e-4)
        rays = torch.where(known[..., None] > 0, rays, ahead[:, None]) @ R_world_view
        depth_m = depth_m.nan_to_num() * known
        return Sight(R_world_view, R_world_view.mT @ R_world_aim, rays, known, visibility * known, depth_m, size, level)

    def range_at(self, stature_m: Tensor | float) -> Tensor:
        """(n,) how far away people of this stature would be, in a typical pose."""
        return stature_m * TYPICAL_SPREAD / self.size

    def on_plane(self, points: Tensor) -> Tensor:
        """(n, k, 2) where points (n, k, 3) of the view frame appear, in units of the person's size."""
        aimed = points @ self.R_view_aim
        return aimed[..., ::2] / (aimed[..., 1:2].clamp(min=0.05) * self.size[:, None, None])

    def features(self) -> Tensor:
        """(n, FEATURES)"""
        plane = self.on_plane(self.rays).clamp(-5, 5)
        points = torch.cat([plane, 2 * self.depth_m[..., None], self.known[..., None], self.visibility[..., None]], -1)
        links = (points[:, LINK_ENDS, :3] - points[:, LINK_STARTS, :3]) * 2
        length = links[..., :2].norm(dim=-1, keepdim=True)
        both = (self.known[:, LINK_STARTS] * self.known[:, LINK_ENDS])[..., None]
        links = torch.cat([links, length, links[..., :2] / (length + 0.1)], -1) * both
        pitch = self.R_view_aim[:, 1:, 1]
        whole = [
            3 * pitch[:, 1],
            pitch[:, 0],
            8 * self.size,
            self.size.log() + 2,
            self.level,
            self.depth_m.any(1).float(),
        ]
        return torch.cat([points[:, USED].flatten(1), links.flatten(1), torch.stack(whole, 1)], 1)
