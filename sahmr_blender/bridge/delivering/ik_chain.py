"""Makes a Rigify limb's IK and FK agree. Its IK shortens the limb as it bends it, by 3% at a walk."""

import bpy
import numpy as np

from ...engine.transfer import rotations

SLACK = 3e-3
"""How far IK and FK may put a knee or an elbow apart, as a share of the upper bone's length."""


class IkChain:
    """`bases` (F, 4, 4) are those of the control that starts the chain, and `wanted` the upper bone's matrices."""

    def __init__(self, armature: bpy.types.Object, name: str, bases: np.ndarray, wanted: np.ndarray) -> None:
        bones = armature.pose.bones
        solved = [each for each in bones[name].children if any(rule.type == "IK" for rule in each.constraints)]
        self.rows = [bones.find(name), bones.find(solved[0].name if solved else name)]
        self.lengths = np.array([bones[row].bone.length for row in self.rows])
        self.bases, self.wanted = bases, wanted
        self.step, self.stretch = np.zeros((2, len(bases)))

    def mend(self, frames: np.ndarray, posed: dict[int, np.ndarray]) -> np.ndarray:
        """Twists and scales the control, as Rigify's own snapping does. It returns which of `frames` changed."""
        matrices = np.stack([posed[row][frames, :3] for row in self.rows], 1)
        spans = matrices[..., 1] * self.lengths[:, None]
        stretch = np.log(np.linalg.norm(spans, axis=2).sum(1) / self.lengths.sum())
        line, ours, wanted = spans.sum(1), matrices[:, 0], self.wanted[frames, :3]
        local = rotations.inverse(rotations.frame(line, wanted[..., 0])) @ rotations.frame(line, ours[..., 0])
        twist = np.arctan2(local[:, 1, 2], local[:, 1, 1])
        # A nearly straight limb's knee moves far for a small change of length.
        off = np.linalg.norm(ours[..., 1] - wanted[..., 1], axis=1).clip(max=20 * abs(stretch) + abs(twist)) > SLACK

        last = self.step[frames]
        slope = np.divide(stretch - self.stretch[frames], last, out=np.ones(len(frames)), where=abs(last) > 1e-5)
        self.step[frames], self.stretch[frames] = -stretch / slope.clip(0.1, 1) * off, stretch
        turn = rotations.from_rotvec((twist * off)[:, None] * (0, 1, 0))
        self.bases[frames, :3, :3] = self.bases[frames, :3, :3] @ turn * np.exp(self.step[frames])[:, None, None]
        return off

    def draw_fk(
        self, posed: dict[int, np.ndarray], upper: np.ndarray, lower: np.ndarray, end: np.ndarray
    ) -> list[np.ndarray]:
        """In a deep bend the two bones shrink unequally, which no control undoes. So FK gives way.

        It changes the FK controls' matrices (F, 4, 4) in place, and returns their local scales (F,).
        """
        root, middle, tip = (each[:, :3, 3].copy() for each in (upper, lower, end))
        gap = posed[self.rows[1]][:, :3, 3] - middle
        excess = (np.linalg.norm(gap, axis=1, keepdims=True) - 2 * SLACK * self.lengths[0]).clip(0)
        lower[:, :3, 3] = drawn = middle + rotations.unit(gap) * excess * (self.rows[0] != self.rows[1])
        growth = []
        for matrix, before, after in ((upper, middle - root, drawn - root), (lower, tip - middle, tip - drawn)):
            matrix[:, :3, :3] = rotations.arc(before, after) @ matrix[:, :3, :3]
            growth.append(np.linalg.norm(after, axis=1) / np.linalg.norm(before, axis=1))
        return [growth[0], growth[1] / growth[0], np.ones(len(root))]
