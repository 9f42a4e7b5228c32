"""The region of interest, its voxels, and what each voxel knows about the first body.

One picture leaves the body's scale open: twice as large and twice as far looks the same. So each voxel is told,
for every pad of the skin, at what scale that pad would rest on it, and how nearly.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..body.model import Posed
from ..body.skeleton import JOINTS
from ..body.skin import PADS, Skin, pads_named
from ..body.stature import STATURE_M, stature_m
from .estimate import Estimate
from .sight import Sight, landmarks_named
from .sparse import Level, mean_by, merge_cells, pyramid

VOXEL_M = 0.05
STATURES_M = (0.8, 2.1)
MARGIN = 1.12
"""The first body's range is itself uncertain, so the region reaches a little beyond those statures."""
RADIUS_M = 0.2
DEPTH = 4
MOST_VOXELS = 3000
CORE = [JOINTS.index(name) for name in ("pelvis", "spine3", "neck", "left_knee", "right_knee")]
_KINDS = (
    ("left_heel", "left_ball"),
    ("right_heel", "right_ball"),
    ("buttock", "thigh"),
    ("palm", "elbow"),
    ("back", "head"),
    ("knee", "hip", "shoulder", "chest"),
)
_KIND_OF_PAD = torch.stack([torch.eye(len(PADS))[pads_named(*kind)].sum(0) for kind in _KINDS], 1)
_SCALES = torch.linspace(-0.9, 0.4, 40)
FEATURES = len(PADS) + len(_KINDS) + 27
_LANDMARK_OF_PAD = [
    *landmarks_named("heel", "toe", "wrist", "hip", "knee", "knee", "elbow", "hip", "shoulder"),
    *landmarks_named("shoulder", "hip")[:3],
    *landmarks_named("nose"),
]
_LOWER_BODY = pads_named("heel", "ball", "knee", "hip")
HIDING_M = 0.2
"""How far behind a surface a pad must be to be out of sight."""


@dataclass(frozen=True)
class Outline:
    """What the voxels need of n first bodies, each scaled to `STATURE_M`."""

    centres: Tensor
    """(n, pads, 3)"""
    lowest: Tensor
    """(n, pads, 3) each pad's lowest point."""
    core: Tensor
    """(n, 5, 3) joints deep inside the body, the root first."""
    touching: Tensor
    """(n, pads) log probabilities."""
    doubts: Tensor
    """(n, 3) the lifter's log stature, and its doubts about the range and the feet."""
    visibility: Tensor
    """(n, pads) of the nearest landmark."""

    @staticmethod
    def of(estimate: Estimate, posed: Posed, skin: Skin, sight: Sight) -> "Outline":
        size = stature_m(estimate.betas[:, 0]) / STATURE_M
        points = skin.points(posed) / size[:, None, None]
        feet = estimate.log_spread[:, [JOINTS.index("left_ankle"), JOINTS.index("right_ankle")]].mean(1)
        return Outline(
            points[:, : len(PADS)],
            skin.lowest_by_pad(points),
            posed.joints[:, CORE] / size[:, None, None],
            torch.nn.functional.logsigmoid(estimate.touching),
            torch.stack([5 * size.log(), estimate.log_spread[:, 0] + 3, feet + 3], 1),
            sight.visibility[:, _LANDMARK_OF_PAD],
        )

    def anchors(self, row: int) -> Tensor:
        """(k, 3) the pads at scales that span the statures, so closely that the region is within 0.5 m of them."""
        low, high = STATURES_M[0] / STATURE_M / MARGIN, STATURES_M[1] / STATURE_M * MARGIN
        steps = int(min((high - low) * self.core[row, 0].norm().item() / 0.4, 200)) + 2
        return (torch.linspace(low, high, steps)[:, None, None] * self.centres[row]).flatten(0, 1)


@dataclass(frozen=True)
class Voxels:
    """The voxels of n samples, end to end."""

    sample: Tensor
    """(N,)"""
    points: Tensor
    """(N, 3) the mean of each voxel's surface points, in the view frame."""
    normals: Tensor
    """(N, 3) turned towards the camera."""
    features: Tensor
    """(N, FEATURES)"""
    log_scales: Tensor
    """(N, pads) the scale at which each pad rests here."""
    fits: Tensor
    """(N, pads) log of how nearly it does, times the chance that it touches anything."""
    levels: tuple[Level, ...]


def voxelise(outline: Outline, surfaces: list[tuple[Tensor, Tensor]]) -> Voxels:
    """From each sample's surface points and normals, in its view frame. On the CPU."""
    parts = [_sample_voxels(outline, row, *surface) for row, surface in enumerate(surfaces)]
    cells, points, normals, features, log_scales, fits = (torch.cat(column) for column in zip(*parts, strict=True))
    return Voxels(cells[:, 0], points, normals, features, log_scales, fits, pyramid(cells, DEPTH))


def _closest_scales(points: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """(N, k) the scales that bring targets (k, 3) closest to the points, and the squared miss at unit scale."""
    lengths = targets.square().sum(1)
    scales = (points @ targets.T / lengths).clamp(min=0.05)
    return scales, (points.square().sum(1, keepdim=True) / scales.square() - lengths).clamp(min=0)


def _in_region(outline: Outline, row: int, points: Tensor) -> Tensor:
    scales, miss = _closest_scales(points, outline.centres[row])
    possible = (scales > STATURES_M[0] / STATURE_M / MARGIN) & (scales < STATURES_M[1] / STATURE_M * MARGIN)
    # Pads that are likely to touch get the full radius.
    radius = RADIUS_M * (0.6 + 0.4 * (outline.touching[row] > -3))
    return (possible & (miss < radius**2)).any(1)


def _sample_voxels(outline: Outline, row: int, points: Tensor, normals: Tensor) -> tuple[Tensor, ...]:
    root = outline.core[row, 0]
    inside = _in_region(outline, row, points).nonzero()[:, 0]
    points, normals = points[inside], normals[inside]
    normals = normals * -(normals * points).sum(1, keepdim=True).sign()
    cells = ((points - root) / VOXEL_M).floor().long().clamp(-2000, 2000)
    cells, rows = merge_cells(torch.nn.functional.pad(cells, (1, 0), value=row))
    points, normals = mean_by(torch.cat([points, normals], 1), rows, len(cells)).split(3, 1)
    if len(cells) > MOST_VOXELS:
        _, miss = _closest_scales(points, outline.centres[row])
        kept = (miss / 0.03 - outline.touching[row]).amin(1).topk(MOST_VOXELS, largest=False)[1].sort()[0]
        cells, points, normals = cells[kept], points[kept], normals[kept]
    flatness = normals.norm(dim=1, keepdim=True)
    normals = normals / flatness.clamp(min=0.3)

    # A pad may slide along the surface far more freely than off it.
    pads = torch.where(normals[:, 2, None, None].abs() > 0.7, outline.lowest[row], outline.centres[row])
    pad_heights, height = (pads * normals[:, None]).sum(-1), (points * normals).sum(1, keepdim=True)
    stiffness = 40.0
    scales = ((pads * points[:, None]).sum(-1) + stiffness * height * pad_heights) / (
        pads.square().sum(-1) + stiffness * pad_heights.square()
    )
    scales = scales.clamp(0.3, 1.7)
    misses = points[:, None] / scales[..., None] - pads
    nearness = -misses.square().sum(-1) / (2 * 0.12**2)
    fits, log_scales = nearness + outline.touching[row], scales.log()
    shares = fits.softmax(1)
    log_scale = (shares * log_scales).sum(1, keepdim=True)
    miss = (shares[..., None] * misses).sum(1)

    # At the scale that this voxel suggests, how well is each kind of pad held up, and is the trunk inside the set?
    core_scales, core_miss = _closest_scales(points, outline.core[row])
    support = _histogram(log_scales, fits.exp()) @ _KIND_OF_PAD
    collision = _histogram(core_scales.log(), (-core_miss / (2 * 0.06**2)).exp()).sum(1, keepdim=True)
    kernel = (-((_SCALES[:, None] - _SCALES) / 0.04).square() / 2).exp()
    bins = _bins(log_scale[:, 0])
    evidence = (kernel @ torch.cat([support, collision], 1) / 5).log1p()[bins]

    at_unit_scale = points / log_scale.exp()
    surprise = (log_scale - outline.doubts[row, 0] / 5) / (outline.doubts[row, 1] - 3).exp()
    features = [
        nearness.exp(),
        evidence,
        fits.logsumexp(1, keepdim=True).clamp(min=-8) / 3 + 1,
        4 * log_scale,
        (-(log_scale / 0.12).square()).exp(),
        6 * miss,
        normals,
        normals[:, 2:].abs(),
        flatness,
        2 * (normals * points).sum(1, keepdim=True) / points.norm(dim=1, keepdim=True),
        (at_unit_scale - root).clamp(-2, 2),
        (8 * (at_unit_scale[:, 2:] - outline.lowest[row, :, 2].min())).tanh(),
        torch.cat([outline.doubts[row], 2 * root[2:] / root.norm()]).expand(len(points), -1),
        _concealment(outline, row, points)[bins],
        2 * (surprise / 3).tanh(),
        surprise.abs().log1p() - 1,
    ]
    return cells, points, normals, torch.cat(features, 1), log_scales, fits


def _concealment(outline: Outline, row: int, points: Tensor) -> Tensor:
    """(scales, 4) whether the set would hide just those pads that the eyes could not see."""
    centres, seen = outline.centres[row], outline.visibility[row]
    scales, miss = _closest_scales(points, centres)
    first_hit = torch.nn.functional.pad(scales.masked_fill(miss > VOXEL_M**2, 9), (0, 0, 0, 1), value=9).amin(0)
    behind = (((_SCALES.exp()[:, None] - first_hit) * centres.norm(dim=1) - HIDING_M) / 0.06).sigmoid()
    lower, lower_seen = behind[:, _LOWER_BODY], seen[_LOWER_BODY]
    counts = [behind @ seen, lower @ lower_seen, lower @ (1 - lower_seen), (1 - lower) @ (1 - lower_seen)]
    return torch.stack(counts, 1).log1p()


def _bins(log_scales: Tensor) -> Tensor:
    return ((log_scales - _SCALES[0]) / (_SCALES[1] - _SCALES[0])).round().long().clamp(0, len(_SCALES) - 1)


def _histogram(log_scales: Tensor, weights: Tensor) -> Tensor:
    """(scales, k) from (N, k)."""
    return torch.zeros(len(_SCALES), weights.shape[1]).scatter_add_(0, _bins(log_scales), weights)
