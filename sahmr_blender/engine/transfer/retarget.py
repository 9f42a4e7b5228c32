"""The target takes the actor's rotations. Its pelvis then moves, and its limbs bend, until the contacts hold again.

It steps in the actor's footprints and sits at the actor's height, because the set does not shrink with it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..body.skeleton import JOINTS, REGIONS
from ..steps import Steps, between, in_pieces
from . import planting, timing
from .figure import FRAMES_A_STEP, HIPS, JOINT, Figure, Poses, below
from .likeness import alignment
from .limbs import LEGS, LIMBS, STRAIGHTEST, Limb, bend_axis, reach
from .rotations import dot, from_rotvec, unit

SWING_S = (0.2, 0.5)
"""Within the first of a contact, a limb follows the actor's path, which clears the set. Past the second, its pose."""
SIT_DOWN_S = 0.5
STANCE_S = 0.8
"""The body centres over its feet, but more slowly than it steps."""
BOB_S = 0.13
MOST_CROUCH = 0.4
"""How far the pelvis may sink to let a limb reach, as a share of the limb's length."""
_CASTING_FRAMES = 40
_FLAT, _UP = np.array([1.0, 1, 0]), np.array([0, 0, 1.0])


@dataclass(frozen=True)
class Performance:
    """What the actor does, on consecutive frames."""

    figure: Figure
    poses: Poses
    contacts: np.ndarray
    """(F, 7) where each of `REGIONS` touches the set."""
    fps: float
    ground: planting.Ground = planting.no_ground
    travels: bool = True
    """False for a take in place, whose feet are meant to slide."""
    most_creep_m: float = planting.MOST_CREEP_M
    pads: dict[str, np.ndarray] = field(default_factory=dict)
    """(F, n, 3) those of the figure's pads that `retarget` has posed."""

    def touches(self, *regions: str) -> np.ndarray:
        return self.contacts[:, [REGIONS.index(region) for region in regions]].any(1)

    @property
    def behind(self) -> np.ndarray:
        """(F, 3) where the back faces."""
        return self.poses.turns[:, JOINT["spine2"], :, 1]

    @cached_property
    def seated(self) -> np.ndarray:
        """(F,) where the seat bears weight, as it does not when one stands against a wall."""
        thighs_raised = np.max([unit(leg.bones(self.poses.joints)[0])[:, 2] for leg in LEGS], 0) > -0.87
        return self.touches("gluteus", "thighs") & thighs_raised | self.touches("back") & (self.behind[:, 2] < -0.7)


@dataclass(frozen=True)
class Transferred:
    poses: Poses
    shortfall: np.ndarray
    """(F, 4) how far each of `LIMBS` stays from a spot that it should touch."""


def retarget(actor: Performance, target: Figure) -> Steps[Transferred]:
    used = (
        [limb.name for limb in LIMBS]
        + ["seat"] * bool(actor.seated.any())
        + ["back"] * bool(actor.touches("back").any())
    )
    for name in used:
        actor.pads[name] = yield from between(0, 0, actor.figure.pad(actor.poses, name))
    steadied, aligned = (yield from _steadied(actor)), alignment(actor.figure, target)
    count = len(steadied)
    copied = yield from between(
        0.1, 0.2, Poses.of(count, lambda rows: target.posed(steadied[rows] @ aligned, np.zeros(3)))
    )
    to_hips = actor.poses.joints[:, HIPS].mean(1) - copied.joints[:, HIPS].mean(1)
    copied = poses = Poses(copied.turns, copied.joints + to_hips[:, None])
    for start in (0.2, 0.6):  # Bending the legs changes the flesh that was measured.
        poses, goals = yield from between(start, start + 0.4, _bent(actor, target, copied, poses))
    gaps = [np.linalg.norm(goal - poses.joints[:, limb.end], axis=1) for limb, goal in goals.items()]
    return Transferred(poses, np.column_stack(gaps) * actor.contacts[:, [limb.region for limb in LIMBS]])


def _bent(
    actor: Performance, target: Figure, copied: Poses, poses: Poses
) -> Steps[tuple[Poses, dict[Limb, np.ndarray]]]:
    """`copied` with its pelvis moved and its limbs bent to their goals, which the flesh in `poses` decides."""
    seat, goals, eased = (yield from between(0, 0.1, _seat_shift(actor, target, copied, poses))), {}, {}
    for start, limb in zip((0.1, 0.3, 0.5, 0.7), LIMBS, strict=True):
        goals[limb] = yield from between(start, start + 0.2, _goal(actor, target, copied, poses, limb, seat))
    shift = yield from between(0.9, 0.9, _pelvis_shift(actor, target, copied, goals, seat))
    shifted = Poses(copied.turns, copied.joints + shift[:, None])
    for limb, goal in goals.items():
        eased[limb] = yield from between(0.9, 0.9, _eased(actor, shifted, limb, goal))

    def reaching(rows: slice) -> Poses:
        turns = copied.turns[rows].copy()
        for limb, goal in eased.items():
            bend = bend_axis(limb, actor.poses[rows])
            turns[:, [limb.root, limb.middle]] = reach(target, shifted[rows], limb, goal[rows], bend)
        return target.posed(turns, shifted.joints[rows, 0])

    return (yield from between(0.9, 1, Poses.of(len(shift), reaching))), goals


def _steadied(actor: Performance) -> Steps[np.ndarray]:
    """The actor's turns, less the slight swivel of planted feet."""
    turns = actor.poses.turns.copy()
    for leg in LEGS if actor.travels else ():
        planted, angles, foot = actor.touches(leg.name), np.zeros((len(turns), 1)), below(JOINTS[leg.end])
        for run in timing.runs(planted):
            angles[run, 0] = planting.unswivelled(turns[run, leg.end])
            yield None
        angles = timing.filled(angles, planted) * timing.nearness(planted, 0, SWING_S[1] * actor.fps)
        turns[:, foot] = from_rotvec(angles * _UP)[:, None] @ turns[:, foot]
    return turns


def _pad_from(target: Figure, poses: Poses, name: str, joint: int) -> Steps[np.ndarray]:
    pad = yield from between(0, 0, target.pad(poses, name))
    pad -= poses.joints[:, joint, None]
    return pad


def _seat_shift(actor: Performance, target: Figure, copied: Poses, poses: Poses) -> Steps[np.ndarray]:
    """(F, 3) of the pelvis while seated. A shorter figure perches forward, so that its knees clear the edge."""
    shift, seated = np.zeros((len(actor.contacts), 3)), actor.seated
    if not seated.any():
        return shift
    lowest = (yield from _pad_from(target, poses, "seat", 0))[..., 2].min(1) + copied.joints[:, 0, 2]
    shift[:, 2] = actor.pads["seat"][..., 2].min(1) - lowest
    knees = [leg.middle for leg in LEGS]
    forward = (actor.poses.joints - copied.joints)[:, knees].mean(1) * _FLAT
    shorter = target.length("left_hip", "left_knee") < actor.figure.length("left_hip", "left_knee")
    for run in timing.runs(seated):
        shift[run] += shorter * forward[run].mean(0)
    return timing.filled(shift, seated)


def _goal(
    actor: Performance, target: Figure, copied: Poses, poses: Poses, limb: Limb, seat: np.ndarray
) -> Steps[np.ndarray]:
    """(F, 3) the ankle's or wrist's path: still on the set during contacts, and the actor's own in between."""
    pad = yield from _pad_from(target, poses, limb.name, limb.end)
    planted, seated, theirs = actor.touches(limb.name), actor.seated, actor.pads[limb.name]
    path = yield from _by_frames(
        len(pad), lambda rows: planting.like_actor(theirs[rows], pad[rows], by_sole=limb.is_leg)
    )
    goal = path.copy()

    def heights(place: np.ndarray, pad: np.ndarray) -> Steps[np.ndarray]:
        return _by_frames(len(pad), lambda rows: actor.ground(place[rows, None] + pad[rows]), _CASTING_FRAMES)

    for run in timing.runs(planted):
        yield run.start / len(pad)
        if actor.travels:
            over_set = yield from heights(goal[run], pad[run])
            goal[run] = planting.rolled(goal[run], pad[run], over_set, actor.fps, actor.most_creep_m)
        if seated[run].any():
            lines = (copied.joints[run, limb.root] + seat[run] - goal[run])[seated[run]]
            nearer = goal[run] + _drawn_in(lines, 0.99 * limb.length(target))
            # A hand could be drawn off its table.
            if limb.is_leg or abs(np.median((yield from heights(nearer, pad[run])).min(1))) < planting.SNAP_M:
                goal[run] = nearer
        goal[run] = planting.snapped(goal[run], (yield from heights(goal[run], pad[run])))
    return path + timing.filled(goal - path, planted)


def _by_frames(count: int, work: Callable[[slice], np.ndarray], size: int = FRAMES_A_STEP) -> Steps[np.ndarray]:
    return np.concatenate((yield from between(0, 0, in_pieces(count, size, work))))


def _drawn_in(lines: np.ndarray, length: float) -> np.ndarray:
    """How far a sitter's foot or hand must move towards the limb's root, `lines` (F, 3) away, unless it dangles."""
    room = length**2 - lines[:, 2] ** 2
    excess = np.where(room > 0, np.linalg.norm(lines * _FLAT, axis=1) - np.sqrt(room.clip(0)), 0)
    return unit(lines[excess.argmax()] * _FLAT) * max(excess.max(), 0)


def _pelvis_shift(
    actor: Performance, target: Figure, copied: Poses, goals: dict[Limb, np.ndarray], seat: np.ndarray
) -> Steps[np.ndarray]:
    """(F, 3) from where the hips are the actor's."""
    seated, fps = actor.seated, actor.fps
    wanted = np.stack([goals[limb] - copied.joints[:, limb.end] for limb in LIMBS], 1)
    bearing = actor.contacts[:, [limb.region for limb in LIMBS]]
    bearing[:, 2:] &= timing.nearness(bearing[:, :2].any(1) | seated, 0, 0.4 * fps) == 0  # Hanging, or on the hands.
    if not bearing.any():
        bearing[:, :2] = True
    count = bearing.sum(1, keepdims=True)
    shift = timing.filled((wanted * bearing[..., None]).sum(1) / count.clip(1), count[:, 0] > 0)
    shift = timing.blurred(shift, STANCE_S * fps) * _FLAT + timing.blurred(shift, 2 * BOB_S * fps) * _UP

    if (leaning := actor.touches("back") & ~seated).any():
        wall = unit(actor.behind * _FLAT)[:, None]
        back = (yield from target.pad(copied, "back")) + shift[:, None]
        gap = dot(actor.pads["back"], wall).max(1) - dot(back, wall).max(1)
        shift += timing.nearness(leaning, 0, SIT_DOWN_S * fps) * timing.filled(gap * wall[:, 0], leaning)
    sitting = timing.nearness(seated, 0, SIT_DOWN_S * fps)
    shift += sitting * (seat - shift)

    crouch = np.max([_crouch(actor, target, copied, limb, goals[limb] - shift) for limb in LIMBS], 0) * ~seated[:, None]
    return shift - np.maximum(crouch, (1 - sitting) * timing.envelope(crouch, BOB_S * fps)) * _UP


def _crouch(actor: Performance, target: Figure, poses: Poses, limb: Limb, goal: np.ndarray) -> np.ndarray:
    """(F, 1) how far the body must sink for a limb to reach down to `goal`, no straighter than the actor's."""
    span = np.linalg.norm(limb.line(actor.poses.joints), axis=1) / limb.length(actor.figure)
    length = limb.length(target) * span.clip(0.98, STRAIGHTEST)
    line = poses.joints[:, limb.root] - goal
    depth = line[:, 2] - np.sqrt((length**2 - (line[:, :2] ** 2).sum(1)).clip(0))
    downward = unit(line)[:, 2] > (0.2 if limb.is_leg else 0.7)
    depth = (depth * downward).clip(0, MOST_CROUCH * limb.length(target))
    return depth[:, None] * timing.nearness(actor.touches(limb.name), 0, BOB_S * actor.fps)


def _eased(actor: Performance, shifted: Poses, limb: Limb, goal: np.ndarray) -> Steps[np.ndarray]:
    """`goal` near a contact. Elsewhere the limb keeps its pose, short of going through the floor."""
    free = shifted.joints[:, limb.end].copy()
    if limb.is_leg:
        pad = actor.pads[limb.name]
        lowest = pad[np.arange(len(pad)), pad[..., 2].argmin(1)]
        free[:, 2] = np.maximum(
            free[:, 2], goal[:, 2] - (yield from _by_frames(len(pad), lambda rows: actor.ground(lowest[rows])))
        )
    whole, none = (seconds * actor.fps for seconds in SWING_S)
    return free + timing.nearness(actor.touches(limb.name), whole, none) * (goal - free)
