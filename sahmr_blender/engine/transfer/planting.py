"""Where a foot or a hand must be, to stand on the actor's spot without sliding."""

from collections.abc import Callable

import numpy as np

from . import rotations, timing

Ground = Callable[[np.ndarray], np.ndarray]
"""From points (..., 3) to their heights over the set, and infinity where it is not just below."""

SNAP_M = 0.05
"""A planted limb this near to the set is put on it."""
MOST_CREEP_M = 0.15
"""A contact that strays farther from its middle is meant to slide."""
CREEP_M_S = 0.2
"""Even then, it stays still wherever it moves more slowly."""
MOST_SWIVEL = np.radians(25)
"""A foot that turns farther is meant to pivot."""
_PIVOT_M = 0.002


def no_ground(points: np.ndarray) -> np.ndarray:
    return np.full(points.shape[:-1], np.inf)


def like_actor(actor: np.ndarray, pad: np.ndarray, *, by_sole: bool) -> np.ndarray:
    """(F, 3) the joint's place that puts its `pad` (F, n, 3), measured from it, where the `actor`'s pad is."""
    place = actor.mean(1) - pad.mean(1)
    if by_sole:
        place[:, 2] = actor[..., 2].min(1) - pad[..., 2].min(1)
    return place


def unswivelled(turns: np.ndarray) -> np.ndarray:
    """(F,) the angles about Z that keep a foot with these `turns` (F, 3, 3) from swivelling through one contact."""
    heading = np.append(0, rotations.to_rotvec(turns[1:] @ rotations.inverse(turns[:-1]))[:, 2].cumsum())
    return (heading.mean() - heading) * (np.ptp(heading) < MOST_SWIVEL)


def rolled(place: np.ndarray, pad: np.ndarray, heights: np.ndarray, fps: float, most_creep_m: float) -> np.ndarray:
    """`place` through one contact, changed so that whichever point bears the weight stays still.

    `heights` (F, n) are those of the pad over the set.
    """
    heights = np.where(abs(heights.min(1, keepdims=True)) < SNAP_M, heights, pad[..., 2])
    bearing = np.exp((heights.min(1, keepdims=True) - heights) / _PIVOT_M)
    bearing = np.sqrt(bearing[1:] * bearing[:-1]) + 1e-30
    steps = (bearing[..., None] * np.diff(pad, axis=0)).sum(1) / bearing.sum(1, keepdims=True)
    slips = (steps + np.diff(place, axis=0)) * (1, 1, 0)
    for undone in (slips, slips * (np.linalg.norm(slips, axis=1, keepdims=True) * fps < CREEP_M_S)):
        drift = np.concatenate([np.zeros((1, 3)), undone.cumsum(0)])
        if np.linalg.norm(drift - drift.mean(0), axis=1).max() < most_creep_m:
            return place - drift + drift.mean(0)
    return place


def snapped(place: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """`place` through one contact, raised or lowered onto the set."""
    gap = heights.min(1, keepdims=True)
    return place - timing.filled(gap, abs(gap[:, 0]) < SNAP_M) * (0, 0, 1)
