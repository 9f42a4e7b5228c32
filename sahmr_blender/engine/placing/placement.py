"""A posed body to be settled into the set: plain arrays and numbers. Lengths are in metres, and the world is Z up."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..body.skeleton import BODY_JOINTS
from ..result import Result

WALL_NORMAL_Z = 0.5
"""A surface whose normal points up less than this is a wall."""


@dataclass(frozen=True)
class Placement:
    turns: np.ndarray
    """(52, 4) SMPL-H's rotations as WXYZ quaternions. The first turns the Y-up body into the world."""
    pelvis: np.ndarray
    """(3,) where it is now."""
    betas: np.ndarray
    size: float
    """How much the artist has scaled the body."""
    touching: np.ndarray
    """(7,) from 0 to 1, which of `skeleton.REGIONS` touched something where the pose came from."""
    scene: Path | None
    """As in a `Request`."""
    softness_m: float | None = None
    """How far a sitter sinks into the seat. None takes it to be firm."""
    spot: np.ndarray | None = None
    """(3,) on the set, where the body is to go. None settles it where it is."""
    normal: np.ndarray | None = None
    """(3,) of the set at the spot, on its free side."""
    others: np.ndarray = field(default_factory=lambda: np.empty((0, BODY_JOINTS, 3)))
    """(n, 22, 3) the joints of the other bodies in the set."""


@dataclass(frozen=True)
class Settled:
    result: Result
    """One person on one frame, before they are scaled about the origin."""
    origin: np.ndarray
    """(3,) on the ground under the body."""
