"""What a recovered rig does, as Blender plays it: with the animator's keys, layers and constraints."""

from dataclasses import dataclass

import bpy
import numpy as np

from ...engine.body.skeleton import JOINTS
from ...engine.errors import RecoveryError
from ...engine.steps import Steps, between
from ...engine.transfer import rotations
from ...engine.transfer.figure import Poses
from ..adjusting.reference import take_of
from ..drafts import Drafts
from ..rigging.figures import Rigged, read_rigged
from ..rigging.rig import CONTACT_GROUPS, skin_of
from ..settings import metres_per_unit
from . import layers, sampling

OWN_BONES = {name: name for name in ("root", *JOINTS)}


@dataclass(frozen=True)
class Played:
    rigged: Rigged
    frames: np.ndarray
    fps: float
    poses: Poses
    root: np.ndarray
    """(F, 4, 4) the root bone's move from the origin, in metres."""
    contacts: np.ndarray
    """(F, 7)"""
    travels: bool


def played(drafts: Drafts, rig: bpy.types.Object) -> Steps[Played]:
    """Its whole take, or its pose on the current frame if it has no keys."""
    if missing := set(OWN_BONES) - set(rig.data.bones.keys()):
        raise RecoveryError(f"'{rig.name}' has no bone '{min(missing)}'. Give the bone its name back.")
    skin_of(rig)
    context = bpy.context
    context.view_layer.update()
    scene, frames, unit = context.scene, layers.frames_of(context.scene, rig), metres_per_unit(context.scene)
    moving = {name: name for name in JOINTS if rig.data.bones[name].use_deform}  # SMPL's fingers are idle.
    rigged = yield from read_rigged(drafts, rig, moving, like=None)
    if not all(map(len, rigged.figure.pads.values())):
        raise RecoveryError(f"The body of '{rig.name}' has lost its Armature modifier or a limb. Recover it again.")
    T_world_rig, bones, strength = yield from between(0, 0.8, sampling.playing(drafts, rig, frames, CONTACT_GROUPS))
    poses = yield from between(
        0.8, 1, Poses.of(len(frames), lambda rows: rigged.poses(T_world_rig[rows, None] @ bones[rows], OWN_BONES, unit))
    )
    root, take = T_world_rig @ bones[:, rig.pose.bones.find("root")], take_of(rig)
    return Played(
        rigged,
        frames,
        scene.render.fps / scene.render.fps_base,
        poses,
        rotations.transform(rotations.unscaled(root), root[:, :3, 3] * unit),
        strength > 0.5,
        travels=not (take and take["sahmr_in_place"]),
    )
