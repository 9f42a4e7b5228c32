"""Keeps a placed body out of the others in the set. Each is taken as balls along its bones."""

from collections.abc import Iterator

import numpy as np

from ..body.skeleton import BODY_JOINTS, JOINTS, PARENTS
from ..scene.scene import Scene
from . import terrain
from .placement import WALL_NORMAL_Z

ASIDE_M = np.arange(0.1, 0.85, 0.1)
"""How far from its spot a body may go to find room."""
SAME_LEVEL_M, STEEPEST = 0.04, 0.2
"""It stays on the seat or the ground that was chosen, which may slope."""
_RADII_M = {"pelvis": 0.13, "spine": 0.13, "hip": 0.1, "knee": 0.09, "collar": 0.07, "head": 0.09}
"""Of the bones that end at these joints. Other bones are 6 cm."""
_TIPS = {"wrist": (1.45, 0.1), "head": (1.9, 0.11), "foot": (1.3, 0.05)}
"""Hands, the head and toes lie past their joints: this far along the bone, with this radius."""
_PARTS = {joint: JOINTS[joint].rpartition("_")[2].rstrip("123") for joint in range(1, BODY_JOINTS)}
_BALLS = [(joint, along, _RADII_M.get(part, 0.06)) for joint, part in _PARTS.items() for along in (0.25, 0.5, 0.75, 1)]
_BALLS += [(joint, *_TIPS[part]) for joint, part in _PARTS.items() if part in _TIPS]
_ENDS, _ALONG, _RADII = map(np.array, zip(*_BALLS, strict=True))


def collide(joints: np.ndarray, others: np.ndarray) -> bool:
    """Whether a body with these joints (22, 3) is in any of the `others` (n, 22, 3)."""
    near = others[np.linalg.norm(others[:, 0] - joints[0], axis=1) < 4]
    ours, least = _centres(joints)[:, None], _RADII[:, None] + _RADII
    return any((np.linalg.norm(ours - _centres(other), axis=-1) < least).any() for other in near)


def free_spots(
    scene: Scene, spot: np.ndarray, normal: np.ndarray, joints: np.ndarray, others: np.ndarray
) -> Iterator[np.ndarray]:
    """Nearest first, those on the same surface to which the body at `spot` could slide and have room."""
    if normal[2] < WALL_NORMAL_Z:
        along = np.cross(normal, terrain.UP) / np.linalg.norm(normal[:2])
        spots = spot + np.outer(np.column_stack([ASIDE_M, -ASIDE_M]), along)
        spots = spots[np.isfinite(scene.cast(spots + 0.1 * normal, -normal, 0.2))]
    else:
        spots = spot + terrain.rings(*ASIDE_M)[1:]
        leeway = SAME_LEVEL_M + STEEPEST * np.linalg.norm(spots - spot, axis=1)
        spots[:, 2] = terrain.heights(scene, spots, spot[2] + 0.25, 0.5)
        spots = spots[abs(spots[:, 2] - spot[2]) < leeway]
    return (each for each in spots if not collide(joints + (each - spot), others))


def _centres(joints: np.ndarray) -> np.ndarray:
    starts = joints[np.take(PARENTS, _ENDS)]
    return starts + _ALONG[:, None] * (joints[_ENDS] - starts)
