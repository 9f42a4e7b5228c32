"""Surfaces as small oriented discs."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

SPACING_M = 0.025
NEIGHBOURS = 14
LARGEST_DISC_M = 0.12


@dataclass(frozen=True)
class Discs:
    points: np.ndarray
    """(N, 3)"""
    normals: np.ndarray
    """(N, 3) unit. The sign means nothing: scans have no reliable inside."""
    radii: np.ndarray
    """(N,)"""

    def select(self, rows: np.ndarray) -> "Discs":
        return Discs(self.points[rows], self.normals[rows], self.radii[rows])

    @staticmethod
    def join(parts: "list[Discs]") -> "Discs":
        columns = zip(*(vars(part).values() for part in [NO_DISCS, *parts]), strict=True)
        return Discs(*map(np.concatenate, columns))


NO_DISCS = Discs(np.empty((0, 3)), np.empty((0, 3), np.float32), np.empty(0, np.float32))


def from_triangles(corners: np.ndarray, low: np.ndarray, high: np.ndarray, spacing: float = SPACING_M) -> Discs:
    """Where a grid's lines pierce triangles (N, 3, 3) inside a box. How a surface is meshed makes no odds."""
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    order = (np.abs(normals).argmax(1)[:, None] + (1, 2, 0)) % 3  # The lines run along the last of these axes.
    flat = np.take_along_axis(corners, order[:, None], 2)
    box_low, box_high = low[order], high[order]
    least, most = (extreme(extreme(flat[:, 0], flat[:, 1]), flat[:, 2]) for extreme in (np.minimum, np.maximum))
    first = np.ceil((np.maximum(least, box_low) - box_low)[:, :2] / spacing - 0.5).astype(int)
    last = np.floor((np.minimum(most, box_high) - box_low)[:, :2] / spacing - 0.5).astype(int)
    extent = (last - first + 1).clip(0)
    crosses = (most[:, 2] >= box_low[:, 2]) & (least[:, 2] < box_high[:, 2]) & normals.any(1)
    counts = extent.prod(1) * crosses
    face = np.repeat(np.arange(len(corners)), counts)
    row, column = np.divmod(np.arange(len(face)) - (counts.cumsum() - counts)[face], extent[face, 1])
    u, v = (box_low[face, axis] + (first[face, axis] + cell + 0.5) * spacing for axis, cell in enumerate((row, column)))
    (au, av, aw), (bu, bv, bw), (cu, cv, cw) = (
        part[face].T for part in (flat[:, 0], flat[:, 1] - flat[:, 0], flat[:, 2] - flat[:, 0])
    )
    area = bu * cv - bv * cu
    b, c = ((u - au) * cv - (v - av) * cu) / area, ((v - av) * bu - (u - au) * bv) / area
    w = aw + b * bw + c * cw
    hit = (b >= -1e-9) & (c >= -1e-9) & (b + c <= 1 + 1e-9) & (w >= box_low[face, 2]) & (w < box_high[face, 2])
    face = face[hit]
    points = np.empty((len(face), 3))
    np.put_along_axis(points, order[face], np.column_stack([u[hit], v[hit], w[hit]]), 1)
    unit = (normals[face] / np.linalg.norm(normals[face], axis=1, keepdims=True)).astype(np.float32)
    return Discs(points, unit, 0.72 * spacing / np.abs(unit).max(1, initial=0))


def from_points(points: np.ndarray, low: np.ndarray, high: np.ndarray) -> Discs:
    """The cloud inside a box, thinned, with planes fitted to neighbours. Pass some points from around the box too."""
    cells = np.floor((points - low) / SPACING_M).astype(np.int64)
    _, cell, counts = np.unique(cells @ (1 << 40, 1 << 20, 1), return_inverse=True, return_counts=True)
    thinned = np.column_stack([np.bincount(cell, axis) for axis in points.T]) / counts[:, None]
    inside = thinned[((thinned >= low) & (thinned < high)).all(1)]
    if len(thinned) < NEIGHBOURS or not len(inside):
        return NO_DISCS
    distances, neighbours = cKDTree(thinned).query(inside, NEIGHBOURS)
    centres = thinned[neighbours].mean(1)
    spread = thinned[neighbours] - centres[:, None]
    normals = np.linalg.eigh(spread.transpose(0, 2, 1) @ spread)[1][..., 0]
    on_plane = inside - normals * (normals * (inside - centres)).sum(1, keepdims=True)
    radii = distances[:, 4].clip(SPACING_M, LARGEST_DISC_M)
    return Discs(on_plane, normals.astype(np.float32), radii.astype(np.float32))
