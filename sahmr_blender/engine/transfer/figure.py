"""A body or a character at rest: in metres, Z up, facing -Y, on the joints of our own skeleton."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..body.skeleton import JOINTS, PARENTS, SIDES
from ..steps import Steps, in_pieces
from . import rotations

R_STANDING_BODY = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
"""Stands a body model's Y-up axes upright."""
JOINT = {name: index for index, name in enumerate(JOINTS)}
HIPS = [JOINT["left_hip"], JOINT["right_hip"]]
FRAMES_A_STEP = 400
_MOST_SEAT_POINTS = 200


def below(name: str) -> list[int]:
    """A joint and all that hang from it."""
    family = [JOINT[name]]
    for joint, parent in enumerate(PARENTS):
        family += [joint] if parent in family else []
    return family


@dataclass(frozen=True)
class Poses:
    """A figure on F frames, in the world."""

    turns: np.ndarray
    """(F, 52, 3, 3) how far each bone has turned from rest."""
    joints: np.ndarray
    """(F, 52, 3)"""

    def __getitem__(self, rows: slice) -> "Poses":
        return Poses(self.turns[rows], self.joints[rows])

    @staticmethod
    def of(count: int, on_rows: Callable[[slice], "Poses"]) -> Steps["Poses"]:
        """From a function that gives some of the `count` frames."""
        poses = Poses(np.empty((count, len(JOINTS), 3, 3)), np.empty((count, len(JOINTS), 3)))

        def fill(rows: slice) -> None:
            piece = on_rows(rows)
            poses.turns[rows], poses.joints[rows] = piece.turns, piece.joints

        yield from in_pieces(count, FRAMES_A_STEP, fill)
        return poses


@dataclass(frozen=True, eq=False)
class Figure:
    joints: np.ndarray
    """(52, 3). A joint that the figure lacks lies on its parent."""
    has: np.ndarray
    """(52,) which joints it has."""
    vertices: np.ndarray
    weights: np.ndarray
    """(V, 52)"""
    hinges: dict[int, np.ndarray] = field(default_factory=dict)
    """The only axis about which a knee or an elbow may turn, where there is such a rule."""
    bulges: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    """From turns and n vertex numbers to (F, n, 3), what pose correctives add to those vertices at rest."""

    def posed(self, turns: np.ndarray, pelvis: np.ndarray) -> Poses:
        turns, joints = turns.copy(), np.empty((*turns.shape[:2], 3))
        joints[:, 0] = pelvis
        for joint, parent in enumerate(PARENTS[1:], 1):
            if not self.has[joint]:
                turns[:, joint] = turns[:, parent]
            joints[:, joint] = joints[:, parent] + turns[:, parent] @ (self.joints[joint] - self.joints[parent])
        return Poses(turns, joints)

    def skin(self, poses: Poses, rows: np.ndarray) -> np.ndarray:
        """(F, n, 3) some of the vertices."""
        weights = self.weights[rows].astype(float)
        weights /= weights.sum(1, keepdims=True)  # Rounding here would throw a body far from the origin apart.
        rest = self.vertices[rows] + (self.bulges(poses.turns, rows) if self.bulges else 0)
        used = np.flatnonzero(weights.any(0))
        turns, weights = poses.turns[:, used], weights[:, used]
        shifts = poses.joints[:, used] - rotations.turned(turns, self.joints[used])
        # One product over the joints and their axes: (n, 3 j) by (F, 3 j, 3).
        spread = (weights[:, :, None] * rest[..., None, :]).reshape(*rest.shape[:-1], -1)
        return spread @ rotations.inverse(turns).reshape(len(turns), -1, 3) + weights @ shifts

    def pad(self, poses: Poses, name: str) -> Steps[np.ndarray]:
        """(F, n, 3) one of `pads`."""
        points = np.empty((len(poses.turns), len(self.pads[name]), 3))
        yield from in_pieces(
            len(points), FRAMES_A_STEP, lambda rows: np.copyto(points[rows], self.skin(poses[rows], self.pads[name]))
        )
        return points

    def length(self, start: str, end: str) -> float:
        return float(np.linalg.norm(self.joints[JOINT[end]] - self.joints[JOINT[start]]))

    @cached_property
    def size(self) -> float:
        """A length for comparing figures: leg and trunk."""
        trunk = self.joints[[JOINT["left_shoulder"], JOINT["right_shoulder"]], 2].mean() - self.joints[HIPS, 2].mean()
        return self.length("left_hip", "left_knee") + self.length("left_knee", "left_ankle") + float(trunk)

    def owned_by(self, joints: list[int]) -> np.ndarray:
        """The vertices that follow these joints more than any other."""
        return np.flatnonzero(np.isin(self._owners, joints))

    @cached_property
    def _owners(self) -> np.ndarray:
        return self.weights.argmax(1)

    @cached_property
    def pads(self) -> dict[str, np.ndarray]:
        """The vertices on which the figure can rest: each foot and hand, the seat and the back."""
        ends = {
            f"{side}_{pad}": self.owned_by(below(f"{side}_{joint}"))
            for side in SIDES
            for pad, joint in (("foot", "ankle"), ("hand", "wrist"))
        }
        ends["back"] = self.owned_by([JOINT[f"spine{link}"] for link in (1, 2, 3)])
        seat = self.owned_by([0, *HIPS])
        level = abs(self.vertices[seat, 2] - self.joints[HIPS, 2].mean()) < self.length("left_hip", "left_knee") / 4
        seat = seat[level & (self.vertices[seat, 1] > self.joints[HIPS, 1].mean())]
        pads = {name: _outermost(self.vertices, rows) for name, rows in ends.items()}
        return pads | {"seat": seat[:: len(seat) // _MOST_SEAT_POINTS + 1]}


def _outermost(vertices: np.ndarray, rows: np.ndarray, count: int = 64) -> np.ndarray:
    """The farthest vertex in evenly spread directions. Their mean is the same centre on a fine or a coarse mesh."""
    if not len(rows):
        return rows
    height, around = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    radius = np.sqrt(1 - height**2)
    spread = np.column_stack([radius * np.cos(around), radius * np.sin(around), height])
    # A sole is nearly flat, so only directions near straight down find its edge.
    directions = np.concatenate([spread, spread[count // 4 : -count // 4 : 2] * (0.08, 0.08, 0) - (0, 0, 1)])
    return rows[(vertices[rows] @ directions.T).argmax(0)]
