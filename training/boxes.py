"""Batches of sets made of boxes, whose distances and ray hits have closed forms."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

_CORNERS = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
_QUADS = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
_TRIANGLES = np.concatenate([_QUADS[:, [0, 1, 2]], _QUADS[:, [0, 2, 3]]])
FAR_M = 100.0


@dataclass(frozen=True)
class Boxes:
    """n sets of m boxes."""

    centre: Tensor
    """(n, m, 3)"""
    axes: Tensor
    """(n, m, 3, 3) world from box."""
    half: Tensor
    """(n, m, 3)"""
    sink: Tensor
    """(n, m) how far the person presses into the box as it was scanned."""
    present: Tensor
    """(n, m)"""

    @staticmethod
    def between(low: Tensor, high: Tensor, axes: Tensor, present: Tensor, sink: Tensor | float = 0.0) -> "Boxes":
        """One box a set, from its corners (n, 3) along its own `axes` (n, 3, 3)."""
        centre = (axes @ ((low + high) / 2)[..., None])[..., 0]
        parts = centre, axes, (high - low) / 2, sink * torch.ones(len(low)), present & (high > low).all(-1)
        return Boxes(*(part[:, None] for part in parts))

    @staticmethod
    def side_by_side(groups: "list[Boxes]") -> "Boxes":
        return Boxes(*(torch.cat(parts, 1) for parts in zip(*(vars(group).values() for group in groups), strict=True)))

    def without(self, dropped: Tensor) -> "Boxes":
        return replace(self, present=self.present & ~dropped)

    def _local(self, points: Tensor) -> Tensor:
        """(n, k, 3) to (n, m, 3, k)."""
        turned = self.axes.mT.flatten(1, 2) @ points.mT
        return turned.unflatten(1, (-1, 3)) - self.axes.mT @ self.centre[..., None]

    def distances(self, points: Tensor) -> Tensor:
        """(n, m, k) signed, from each box."""
        excess = self._local(points).abs_() - self.half[..., None]
        signed = excess.amax(2).clamp_(max=0) + excess.clamp_(min=0).square_().sum(2).sqrt_()
        return signed + FAR_M * ~self.present[..., None]

    def gaps(self, points: Tensor) -> Tensor:
        """(n, k) distances from the set as the person presses it."""
        return (self.distances(points) + self.sink[..., None]).amin(1)

    def closest(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Signed distances (n, k) from the set as scanned, and the outward directions (n, k, 3) there."""
        distance, box = self.distances(points).min(1)
        rows = torch.arange(len(points))[:, None]
        axes = self.axes[rows, box]
        local = ((points - self.centre[rows, box])[..., None] * axes).sum(-2)
        excess = local.abs() - self.half[rows, box]
        outward = local.sign() * (excess.clamp(min=0) + 1e-6 * (excess == excess.amax(-1, keepdim=True)))
        return distance, (axes * torch.nn.functional.normalize(outward, dim=-1)[..., None, :]).sum(-1)

    def blocks(self, eye: Tensor, points: Tensor) -> Tensor:
        """(n, m, k) whether each box hides each point from `eye` (n, 3)."""
        enter, leave = self._crossings(eye[:, None], points - eye[:, None], self.half - self.sink[..., None] - 0.01)
        return (enter < leave) & (enter < 1) & (leave > 0) & self.present[..., None]

    def cast(self, origins: Tensor, directions: Tensor, from_inside: Tensor) -> Tensor:
        """(n, k) how far rays go. In the sets that are not seen `from_inside` (n,), they leave a box freely."""
        enter, leave = self._crossings(origins, directions, self.half)
        lengths = enter.where((enter > 0) | ~from_inside[:, None, None], leave)
        return lengths.where((enter < leave) & (lengths > 0) & self.present[..., None], torch.inf).amin(1)

    def _crossings(self, origins: Tensor, steps: Tensor, half: Tensor) -> tuple[Tensor, Tensor]:
        """(n, m, k) after how many steps each line enters and leaves each box."""
        pace = (self.axes.mT.flatten(1, 2) @ steps.mT).unflatten(1, (-1, 3)).add_(1e-9).reciprocal_()
        middle, reach = -self._local(origins) * pace, pace.abs_().mul_(half[..., None])
        return (middle - reach).amax(2), middle.add_(reach).amin(2)

    def mesh(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """One set's vertices and triangles."""
        centre, axes, half = (
            part[row, self.present[row]].double().numpy() for part in (self.centre, self.axes, self.half)
        )
        vertices = (_CORNERS * half[:, None]) @ axes.transpose(0, 2, 1) + centre[:, None]
        return vertices.reshape(-1, 3), (_TRIANGLES + 8 * np.arange(len(half))[:, None, None]).reshape(-1, 3)
