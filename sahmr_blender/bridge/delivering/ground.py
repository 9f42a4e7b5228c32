"""Heights over the set, for planting feet."""

import bpy
import numpy as np
from mathutils.bvhtree import BVHTree

from ...engine.transfer.planting import SNAP_M, Ground, no_ground
from ..reading import sets

DEEPEST_M = 0.6
_DOWN = (0, 0, -1)


def ground_near(context: bpy.types.Context, places: np.ndarray) -> Ground:
    """The set's faces under `places` (..., 3), in metres. A cloud of points has none."""
    vertices, triangles = sets.set_arrays(context)
    low, high = places.reshape(-1, 3).min(0) - DEEPEST_M, places.reshape(-1, 3).max(0) + DEEPEST_M
    beyond = np.packbits(np.column_stack([vertices < low, vertices > high]), axis=1)[:, 0]
    triangles = triangles[np.bitwise_and.reduce(beyond[triangles], axis=1) == 0]
    if not len(triangles):
        return no_ground
    used, triangles = np.unique(triangles.ravel(), return_inverse=True)
    cast = BVHTree.FromPolygons((vertices[used] - low).tolist(), triangles.reshape(-1, 3).tolist()).ray_cast

    def heights(points: np.ndarray) -> np.ndarray:
        starts = np.ascontiguousarray(points.reshape(-1, 3) - low + (0, 0, SNAP_M), np.float32)
        # A pad lists most of its vertices several times. Rows sort much faster as bytes than as numbers.
        _, rows, twins = np.unique(starts.view("V12"), return_index=True, return_inverse=True)
        ranges = np.array([cast(start, _DOWN, DEEPEST_M)[3] or np.inf for start in starts[rows].tolist()])
        return ranges[twins.ravel()].reshape(points.shape[:-1]) - SNAP_M

    return heights
