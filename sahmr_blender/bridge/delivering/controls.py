"""Turns the wanted matrices of a rig's controls into the values of their channels."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

import bpy
import numpy as np
from mathutils import Matrix, Quaternion

from ...engine.steps import Steps, between
from ...engine.transfer import rotations
from .. import compat
from ..drafts import Drafts
from ..rigging import keys, quaternions
from ..rigging.motion import Channels, bone_path
from . import sampling
from .ik_chain import IkChain

MOST_PASSES = 10
FRAMES_AT_ONCE = 1000
"""A full rig takes 50 kB of matrices a frame."""
SETTLED = 3e-4
"""Radians, and shares of the armature's height."""
_UNCHANGED = 1e-5


@dataclass
class Wishes:
    """What is asked of an armature's controls, in its own space."""

    matrices: dict[str, np.ndarray] = field(default_factory=dict)
    """(F, 4, 4) for each control."""
    movers: set[str] = field(default_factory=set)
    """These take the location too. The rest only turn."""
    swivels: dict[str, list[str]] = field(default_factory=dict)
    """These start one of Rigify's IK chains, and only twist. Each has its limb's three FK controls."""
    resting: set[str] = field(default_factory=set)
    """Further bones, which go back to rest."""


def solve(
    drafts: Drafts, armature: bpy.types.Object, wishes: Wishes, times: np.ndarray
) -> Steps[dict[str, np.ndarray]]:
    """Each control's `matrix_basis` (F, 4, 4), on the scene frames `times`.

    Constraints may carry a control's parent in any way, so Blender poses a stand-in until nothing changes.
    """
    single, names = sampling.understudy(drafts, armature, keyed=False), list(wishes.matrices)
    bones, count = single.obj.pose.bones, len(times)
    _keep_only(single.obj, {*names, *(each.name for name in wishes.swivels for each in bones[name].children)})
    for name in (*names, *wishes.resting):
        bones[name].matrix_basis = Matrix()
    yield None
    # Keys pose it faster than setting its bones, after which Blender copies the whole object.
    compat.assign_action(single.obj, drafts.scaffold(bpy.data.actions.new(".SA-HMR")))
    at_rest = sampling.matrices(single.at(int(times[0])).pose.bones)
    bases = {name: np.empty((count, 4, 4)) for name in names}
    for start in range(0, count, FRAMES_AT_ONCE):
        rows = slice(start, start + FRAMES_AT_ONCE)
        some = replace(wishes, matrices={name: wanted[rows] for name, wanted in wishes.matrices.items()})
        solving = _solve(single, some, times[rows], at_rest, {name: basis[rows] for name, basis in bases.items()})
        yield from between(start / count, min(1, rows.stop / count), solving)
    return {name: np.broadcast_to(np.eye(4), (count, 4, 4)) for name in sorted(wishes.resting)} | bases


def _solve(
    single: sampling.Alone, wishes: Wishes, times: np.ndarray, at_rest: np.ndarray, bases: dict[str, np.ndarray]
) -> Steps[None]:
    """Fills `bases`."""
    twin, bones, rest = single.obj, single.obj.pose.bones, sampling.rest_matrices(single.obj)
    everyone, size = np.arange(len(times)), np.ptp(rest[:, :3, 3], axis=0).max()
    # Only what later passes read is kept.
    read = {*wishes.swivels, *(each.name for name in wishes.swivels for each in bones[name].children)}
    read |= {each.name for name in bases for each in bones[name].parent_recursive}
    kept = np.sort([bones.find(name) for name in read]).astype(int)
    stacked = np.repeat(at_rest[kept, None], len(everyone), 1)
    posed = dict(zip(kept.tolist(), stacked, strict=True))

    def evaluate(frames: np.ndarray, changed: Iterable[str]) -> Steps[None]:
        for name in changed:
            keys.write(twin, times, channels(twin, {name: bases[name]}, wishes.movers, set(wishes.swivels)))
            yield None
        twin.animation_data.action.update_tag()
        for frame in frames.tolist():
            stacked[:, frame] = sampling.matrices(single.at(int(times[frame])).pose.bones)[kept]
            yield None

    frames = everyone
    for basis in bases.values():
        basis[:] = np.eye(4)
    for done in range(MOST_PASSES):
        changes = {}
        for name, basis in bases.items():
            better = _basis(bones, rest, posed, wishes, frames, name)
            changes[name], basis[frames] = (abs(better - basis[frames]) / (1, 1, 1, size)).max((1, 2)), better
            yield None
        if not len(frames := frames[np.max([*changes.values()], 0) > SETTLED]):
            break
        yield from evaluate(frames, [name for name, change in changes.items() if change.max() > _UNCHANGED])
        yield 0.6 * (1 - 0.5 ** (done + 1))

    chains = {name: IkChain(twin, name, bases[name], wishes.matrices[name]) for name in wishes.swivels}
    frames = everyone
    for done in range(MOST_PASSES if chains else 0):
        if not len(frames := frames[np.any([chain.mend(frames, posed) for chain in chains.values()], 0)]):
            break
        yield from evaluate(frames, chains)
        yield 1 - 0.4 * 0.5 ** (done + 1)

    for name, limb in wishes.swivels.items():
        scales = chains[name].draw_fk(posed, *(wishes.matrices[control] for control in limb))
        for control, scale in zip(limb, scales, strict=True):
            bases[control][:] = _basis(bones, rest, posed, wishes, everyone, control)
            bases[control][:, :3, :3] *= scale[:, None, None]
            yield None


def _keep_only(twin: bpy.types.Object, names: set[str]) -> None:
    """Strips the constraints that cannot move these bones. On a full rig they are most of the work."""
    bones, waiting, needed = twin.pose.bones, list(names), set()
    while waiting:
        if (name := waiting.pop()) in bones and name not in needed:
            needed.add(name)
            sources = [each for rule in bones[name].constraints for each in (rule, *getattr(rule, "targets", ()))]
            waiting += [getattr(each, role, "") for each in sources for role in ("subtarget", "pole_subtarget")]
            waiting += [bones[name].parent.name] if bones[name].parent else []
            waiting += [each.name for each in bones[name].children if any(c.type == "IK" for c in each.constraints)]
    for curve in list(twin.animation_data.drivers) if twin.animation_data else ():
        if curve.data_path.startswith("pose.bones") and curve.data_path.split('"')[1] not in needed:
            twin.animation_data.drivers.remove(curve)
    for bone in bones:
        for constraint in () if bone.name in needed else list(bone.constraints):
            bone.constraints.remove(constraint)


def _basis(
    bones: bpy.types.bpy_prop_collection,
    rest: np.ndarray,
    posed: dict[int, np.ndarray],
    wishes: Wishes,
    frames: np.ndarray,
    name: str,
) -> np.ndarray:
    """(F, 4, 4), taking it that the parent will move as the nearest control above it is about to."""
    bone, wanted = bones[name], wishes.matrices[name][frames]
    carrier, parent = rest[bones.find(name)], np.eye(4)
    if bone.parent:
        parent = posed[bones.find(bone.parent.name)][frames]
        if leader := next((each.name for each in bone.parent_recursive if each.name in wishes.matrices), None):
            now = posed[bones.find(leader)][frames]
            now = rotations.transform(rotations.unscaled(now), now[:, :3, 3])
            parent = wishes.matrices[leader][frames] @ np.linalg.inv(now) @ parent
        carrier = parent @ np.linalg.inv(rest[bones.find(bone.parent.name)]) @ carrier
    axes = rotations.unscaled(carrier if bone.bone.use_inherit_rotation else rest[bones.find(name)])
    turn, shift = rotations.inverse(axes) @ wanted[:, :3, :3], np.zeros(3)
    if name in wishes.swivels:
        turn = rotations.from_rotvec(np.arctan2(-turn[:, 2, :1], turn[:, 0, :1]) * (0, 1, 0))
    if name in wishes.movers:
        along = axes if bone.bone.use_local_location else rotations.unscaled(parent)
        shift = rotations.turned(rotations.inverse(along), wanted[:, :3, 3] - carrier[..., :3, 3])
    return rotations.transform(turn, shift)


def channels(
    armature: bpy.types.Object, bases: dict[str, np.ndarray], movers: set[str], scalers: Collection[str] = ()
) -> Channels:
    """In each bone's own rotation mode. Location and scale are keyed only if needed, or left off rest."""
    keyed = {}
    for name, basis in bases.items():
        bone, name = armature.pose.bones[name], bpy.utils.escape_identifier(name)
        if bone.name in movers or bone.location.length:
            keyed[bone_path(name, "location")] = basis[:, :3, 3]
        scale = np.linalg.norm(basis[:, :3, :3], axis=1)
        if bone.name in scalers or max(abs(scale - 1).max(), abs(np.array(bone.scale) - 1).max()) > 1e-4:
            keyed[bone_path(name, "scale")] = scale
        channel, values = rotation_channel(bone.rotation_mode, rotations.unscaled(basis))
        keyed[bone_path(name, channel)] = values
    return keyed


def rotation_channel(mode: str, turns: np.ndarray) -> tuple[str, np.ndarray]:
    """The channel's name, and values that never jump from one frame to the next."""
    path = quaternions.unflipped(rotations.to_quaternion(turns))
    if mode == "QUATERNION":
        return "rotation_quaternion", path
    if mode == "AXIS_ANGLE":
        sine = np.linalg.norm(path[:, 1:], axis=1, keepdims=True)
        axes = quaternions.unflipped(np.where(sine > 1e-9, rotations.unit(path[:, 1:]), (0, 1, 0)))
        angles = 2 * np.unwrap(np.arctan2((axes * path[:, 1:]).sum(1), path[:, 0]))
        return "rotation_axis_angle", np.column_stack([angles, axes])
    eulers, last = np.empty((len(path), 3)), Quaternion(path[0]).to_euler(mode)
    for row, turn in enumerate(path.tolist()):
        last = Quaternion(turn).to_euler(mode, last)
        eulers[row] = last[:]
    return "rotation_euler", eulers
