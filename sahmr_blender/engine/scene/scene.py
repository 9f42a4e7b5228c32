"""The set, as the networks and the solver ask about it. Float64 world coordinates throughout."""

from collections import deque

import numpy as np
import torch
from scipy.spatial import cKDTree

from .sampling import Discs
from .sides import signed_gaps
from .tiles import TILE_M, Tiles

REACH_M = 0.5
"""How far `closest` looks."""
FARTHEST_HIT_M = 40.0
GROUND_M = 1e5
_BOX = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])


class Scene:
    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        """Triangles, and as a point cloud the vertices that no face uses."""
        self._tiles = Tiles(np.asarray(vertices, np.float64), np.asarray(faces, np.intp).reshape(-1, 3))
        self.low, self.high = self._tiles.low, self._tiles.high
        self._patches: deque[tuple[set[int], Discs, cKDTree]] = deque(maxlen=4)

    @staticmethod
    def ground() -> "Scene":
        """The plane z = 0."""
        return Scene(GROUND_M * _BOX[::2] * (1, 1, 0), np.array([[0, 2, 3], [0, 3, 1]]))

    def around(self, points: np.ndarray, reach: float = REACH_M) -> Discs:
        """At least the surface within `reach` of any of the points (..., 3)."""
        return Discs.join([self._tiles.discs(key) for key in sorted(self._keys_around(points, reach))])

    def near(self, centre: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
        """Surface points within `radius` of `centre`, and their normals."""
        discs = self.around(np.asarray(centre), radius)
        close = np.linalg.norm(discs.points - centre, axis=1) <= radius
        return discs.points[close], discs.normals[close]

    def closest(self, points: np.ndarray, reach: float = REACH_M) -> tuple[np.ndarray, np.ndarray]:
        """The nearest surface point to each of `points` (..., 3), and the normal there.

        With nothing in reach, the normal is zero and the point is `REACH_M` straight down.
        """
        discs, tree = self._patch(points)
        distance, index = tree.query(points, distance_upper_bound=reach)
        found = np.isfinite(distance)
        discs = discs.select(index[found])
        offset = points[found] - discs.points
        along = offset - discs.normals * (offset * discs.normals).sum(1, keepdims=True)
        nearest, normals = points - (0, 0, REACH_M), np.zeros_like(points)
        within = discs.radii / np.maximum(np.linalg.norm(along, axis=1), discs.radii)
        nearest[found], normals[found] = discs.points + along * within[:, None], discs.normals
        return nearest, normals

    def signed_distance(self, points: np.ndarray, eye: np.ndarray) -> np.ndarray:
        """Negative behind the surface, as seen from `eye`: one place in free space, or one for each point."""
        nearest, normals = self.closest(points)
        return signed_gaps(*(torch.from_numpy(part) for part in (points - nearest, normals, eye - nearest)))[0].numpy()

    def cast(self, origins: np.ndarray, directions: np.ndarray, farthest: float = FARTHEST_HIT_M) -> np.ndarray:
        """How far each ray (..., 3) goes along its unit direction before it meets the set; inf if it never does."""
        origins, directions = np.broadcast_arrays(origins, directions)
        shape, origins, directions = origins.shape[:-1], origins.reshape(-1, 3), directions.reshape(-1, 3)
        hits = np.full(len(origins), np.inf)
        ray, entry, keys = self._crossed_tiles(origins, directions, farthest)
        order = np.lexsort((entry, keys))
        groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else []
        for group in sorted(groups, key=lambda group: entry[group[0]]):
            rays = ray[group[entry[group] < hits[ray[group]]]]
            if len(rays) and len((discs := self._tiles.discs(int(keys[group[0]]))).points):
                hits[rays] = np.minimum(hits[rays], _first_hits(discs, origins[rays], directions[rays]))
        return np.where(hits <= farthest, hits, np.inf).reshape(shape)

    def _crossed_tiles(self, origins: np.ndarray, directions: np.ndarray, farthest: float) -> tuple[np.ndarray, ...]:
        """For every tile that a ray crosses inside the set's bounds: the ray, where it enters, and the tile."""
        directions = np.where(np.abs(directions) < 1e-12, 1e-12, directions)
        bounds = (np.stack([self.low - 0.05, self.high + 0.05])[:, None] - origins) / directions
        start, stop = bounds.min(0).max(1).clip(0)[:, None], bounds.max(0).min(1).clip(max=farthest)[:, None]
        cells = self._tiles.in_tiles(origins + start * directions)
        to_face = np.where(directions > 0, np.ceil(cells) - cells, cells - np.floor(cells))
        faces = np.arange(np.ceil(np.nan_to_num(stop - start).max(initial=0) / TILE_M) + 1)
        crossings = ((to_face[..., None] + faces) * TILE_M / np.abs(directions)[..., None]).reshape(
            len(origins), 3 * len(faces)
        )
        ends = np.minimum(np.sort(np.concatenate([start, start + crossings], 1)), stop)
        ray, step = np.nonzero(np.diff(ends) > 0)
        middles = origins[ray] + directions[ray] * ((ends[ray, step] + ends[ray, step + 1]) / 2)[:, None]
        return ray, ends[ray, step], self._tiles.keys(middles)

    def _keys_around(self, points: np.ndarray, reach: float) -> set[int]:
        coarse = TILE_M / 8
        points = np.floor((points.reshape(-1, 3) - self.low) / coarse).astype(np.int64)
        points = points[np.unique(points @ (1 << 42, 1 << 21, 1), return_index=True)[1]]
        reach += coarse / 2
        steps = np.linspace(-reach, reach, int(np.ceil(2 * reach / TILE_M)) + 1)
        offsets = np.stack(np.meshgrid(steps, steps, steps), -1).reshape(-1, 3)
        return set(np.unique(self._tiles.keys(self.low + (points[:, None] + 0.5) * coarse + offsets)).tolist())

    def _patch(self, points: np.ndarray) -> tuple[Discs, cKDTree]:
        keys = self._keys_around(points, REACH_M)
        for covered, discs, tree in self._patches:
            if keys <= covered:
                return discs, tree
        discs = Discs.join([self._tiles.discs(key) for key in sorted(keys)])
        tree = cKDTree(discs.points, leafsize=32, balanced_tree=False)
        self._patches.appendleft((keys, discs, tree))
        return discs, tree


def _passing_near(
    points: np.ndarray, radii: np.ndarray, origins: np.ndarray, directions: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The pairs of a line and a point within its radius. From each line's point nearest to zero, float32 will do."""
    feet = origins - directions * (directions * origins).sum(1, keepdims=True)
    balls = np.vstack([points.T, radii**2 - np.einsum("ij,ij->i", points, points)], dtype=np.float32)
    room = directions.astype(np.float32) @ balls[:3]
    room *= room
    room += np.hstack([2 * feet, np.ones((len(feet), 1))], dtype=np.float32) @ balls
    return np.divmod(np.flatnonzero(room > (feet**2).sum(1, keepdims=True).astype(np.float32)), len(points))


def _first_hits(discs: Discs, origins: np.ndarray, directions: np.ndarray) -> np.ndarray:
    points, origins = discs.points - discs.points[0], origins - discs.points[0]
    ray, disc = _passing_near(points, 1.01 * discs.radii, origins, directions)
    normals, offsets = discs.normals[disc], points[disc] - origins[ray]
    slope = (normals * directions[ray]).sum(1)
    distance = (normals * offsets).sum(1) / np.where(slope == 0, 1e-12, slope)
    inside = np.linalg.norm(distance[:, None] * directions[ray] - offsets, axis=1) <= discs.radii[disc]
    hits = np.full(len(origins), np.inf)
    np.minimum.at(hits, ray, np.where(inside & (distance > 0), distance, np.inf))
    return hits
