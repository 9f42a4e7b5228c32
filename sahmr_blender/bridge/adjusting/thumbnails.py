"""A small picture of a posed body. Blender's own renderer of previews needs a window and a camera."""

import numpy as np

from ...engine.steps import Steps

SIZE_PX = 256
_SKIN = np.array([0.86, 0.8, 0.74])
_LIGHT = np.array([-0.4, -0.7, 0.6])
_TURN, _TILT = np.radians([-30, 10])


def thumbnail(vertices: np.ndarray, triangles: np.ndarray) -> Steps[np.ndarray]:
    """(256, 256, 4) RGBA from 0 to 1, bottom row first, of a body that faces -Y, seen from its front left."""
    right = np.array([np.cos(_TURN), -np.sin(_TURN), 0])
    ahead = np.array([np.sin(_TURN) * np.cos(_TILT), np.cos(_TURN) * np.cos(_TILT), -np.sin(_TILT)])
    points = vertices @ np.array([right, ahead, np.cross(right, ahead)]).T
    low, high = points.min(0), points.max(0)
    points = (points - (low + high) / 2) * 0.94 * SIZE_PX / (high - low)[::2].max() + SIZE_PX / 2

    corners = points[triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-12)
    corners, normals = corners[normals[:, 1] < 0], normals[normals[:, 1] < 0]
    shades = 0.25 + 0.75 * (normals @ _LIGHT).clip(0, 1)
    # Each triangle is drawn as a grid of points that are under a pixel apart.
    needed, samples = np.ptp(corners[..., ::2], axis=1).max(1).astype(int) * 2 + 2, []
    for steps in np.unique(needed):
        yield None
        grid = np.array([(a, b, steps - a - b) for a in range(steps + 1) for b in range(steps + 1 - a)]) / steps
        chosen = needed == steps
        samples.append(np.column_stack([(grid @ corners[chosen]).reshape(-1, 3), shades[chosen].repeat(len(grid))]))
    x, depth, y, shade = np.concatenate(samples).T

    pixel, nearest = y.astype(int) * SIZE_PX + x.astype(int), np.full(SIZE_PX**2, np.inf)
    yield None
    np.minimum.at(nearest, pixel, depth)
    yield None
    front = depth < nearest[pixel] + 2
    count = np.bincount(pixel[front], minlength=SIZE_PX**2)
    brightness = np.bincount(pixel[front], shade[front], SIZE_PX**2) / count.clip(1)
    return np.column_stack([brightness[:, None] * _SKIN, count > 0]).reshape(SIZE_PX, SIZE_PX, 4)
