"""Which triangle each pixel sees: scan-line rasterisation in homogeneous coordinates, so nothing needs clipping."""

from dataclasses import dataclass

import numpy as np

from sahmr_blender.engine.camera import Camera

ID_BITS = 32


@dataclass(frozen=True)
class Fragments:
    """The n pixels that a mesh covers."""

    pixels: np.ndarray
    """(n,) indices into the flattened picture."""
    triangles: np.ndarray
    """(n,) the nearest triangle at each."""
    depth: np.ndarray
    """(n,) along the optical axis."""


def rasterise(vertices: np.ndarray, triangles: np.ndarray, camera: Camera) -> Fragments:
    """Both sides of every triangle, from the camera's first frame."""
    if camera.dist.any():
        raise ValueError("The renderer draws pinhole cameras only")
    P = camera.K[0] @ camera.T_camera_world[0, :3]
    projected = vertices @ P[:, :3].T + P[:, 3]
    ids, top, bottom = _rows_covered(projected, triangles, camera)
    a, b, c = projected.take(triangles.T.take(ids, 1), 0)
    # Each edge is a linear function of the pixel, positive inside; together they sum to 1 / depth.
    edges = np.stack([np.cross(b, c), np.cross(c, a), np.cross(a, b)])
    with np.errstate(divide="ignore", invalid="ignore"):
        edges /= (a * edges[0]).sum(1, keepdims=True)
        owner, y = _ranges(top, bottom)
        slope, rise, base = (edges[..., axis].take(owner, 1) for axis in range(3))
        offset = rise * y + base
        crossing = -offset / slope
    left = np.ceil(np.where(slope > 0, crossing, 0).max(0) - 1e-7).clip(0, camera.width)
    right = np.floor(np.where(slope < 0, crossing, camera.width).min(0) + 1e-7).clip(-1, camera.width - 1)
    spans = np.flatnonzero((left <= right) & ((slope != 0) | (offset >= 0)).all(0) & np.isfinite(offset).all(0))
    span, x = _ranges(left[spans].astype(int), right[spans].astype(int))
    nearness = (slope.sum(0)[spans][span] * x + offset.sum(0)[spans][span]).astype(np.float32)
    # Positive floats sort as their bits do, so one maximum picks the nearest fragment and carries its triangle.
    keys = nearness.view(np.int32).astype(np.int64) << ID_BITS | ids[owner[spans]][span]
    nearest = np.zeros(camera.width * camera.height, np.int64)
    np.maximum.at(nearest, (y[spans] * camera.width)[span] + x, keys)
    pixels = np.flatnonzero(nearest >> ID_BITS)
    keys = nearest[pixels]
    return Fragments(pixels, keys & (2**ID_BITS - 1), 1 / (keys >> ID_BITS).astype(np.int32).view(np.float32))


def surface_points(fragments: Fragments, camera: Camera) -> np.ndarray:
    """(n, 3) float32, where each fragment is in the world."""
    y, x = np.divmod(fragments.pixels, camera.width)
    scaled = np.stack([x, y, np.ones_like(x)], dtype=np.float32, casting="unsafe") * fragments.depth
    unproject = np.linalg.inv(camera.K[0] @ camera.T_camera_world[0, :3, :3]).astype(np.float32)
    return (unproject @ scaled + camera.position[0, :, None].astype(np.float32)).T


def _rows_covered(projected: np.ndarray, triangles: np.ndarray, camera: Camera) -> tuple[np.ndarray, ...]:
    """The triangles that may show, with the first and last row of each."""
    x, y, z = projected.T
    sides = np.stack([x < 0, y < 0, x > z * (camera.width - 1), y > z * (camera.height - 1), z <= 0])
    a, b, c = np.packbits(sides, axis=0)[0][triangles.T]
    ids = np.flatnonzero(a & b & c == 0)
    corners = triangles.T.take(ids, 1)
    rows = (y / z.clip(1e-9))[corners].clip(-1, camera.height)
    unbounded = (z <= 0)[corners].any(0)
    top = np.where(unbounded, 0, np.ceil(rows.min(0))).clip(0).astype(int)
    bottom = np.where(unbounded, np.inf, np.floor(rows.max(0))).clip(None, camera.height - 1).astype(int)
    return tuple(array[top <= bottom] for array in (ids, top, bottom))


def _ranges(first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every whole number of several inclusive ranges, and which range it is in."""
    counts = last - first + 1
    owner = np.repeat(np.arange(len(first)), counts)
    return owner, np.arange(len(owner)) + np.repeat(first - (counts.cumsum() - counts), counts)
