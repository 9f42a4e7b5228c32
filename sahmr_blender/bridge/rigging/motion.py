"""One person of a Result as the values of a rig's channels."""

from dataclasses import dataclass

import bpy
import numpy as np
from mathutils import Matrix

from ...engine.body.arrays import BodyArrays
from ...engine.body.skeleton import BODY_JOINTS, JOINTS, PARENTS
from ...engine.errors import RecoveryError
from ...engine.result import Result
from ...engine.steps import Steps, in_pieces
from ..settings import metres_per_unit
from . import quaternions
from .rig import CONTACT_GROUPS, R_RIG_BODY

Channels = dict[str, np.ndarray]
"""For each data path from the armature object, its values (F, n)."""

ROOT_SMOOTHING_S = 0.2
"""The root follows travel and heading. Anything quicker, such as the sway of a step, stays on the pelvis."""
_FRAMES_A_STEP = 1000
_Q_RIG_BODY = quaternions.from_rotvec(np.array([np.pi / 2, 0, 0]))
_FEET = [JOINTS.index(f"{side}_{part}") for side in ("left", "right") for part in ("ankle", "foot")]
_FLESH_M = 0.03
"""How far the skin lies below the lowest joint of a body that is not on its feet."""


def bone_path(bone: str, channel: str) -> str:
    return f'pose.bones["{bone}"].{channel}'


@dataclass(frozen=True)
class Motion:
    """The frames on which a person has a body. Lengths are in Blender units."""

    frames: np.ndarray
    rotvecs: np.ndarray
    """(F, 52, 3) as in the Result."""
    pelvis_world: np.ndarray
    ground_world: np.ndarray
    """(F, 3) the root's place: under the pelvis, on what holds the person up."""
    heading: np.ndarray
    """(F,) radians about Z, from facing -Y."""
    contact_strength: np.ndarray

    @staticmethod
    def of(result: Result, person: int, body: BodyArrays, scene: bpy.types.Scene) -> Steps["Motion"]:
        rows = result.present[person]
        frames, rotvecs = result.frames[rows], result.poses[person, rows]
        betas = result.betas[person, rows][0]
        joints = body.rest_joints(betas)
        pelvis = joints[0] + result.trans[person, rows]

        clearance = np.full(BODY_JOINTS, _FLESH_M)
        clearance[_FEET] = joints[_FEET, 1] - body.rest_vertices(betas)[:, 1].min()
        drops = yield from in_pieces(
            len(frames), _FRAMES_A_STEP, lambda some: (_heights_above_pelvis(rotvecs[some], joints) - clearance).min(1)
        )
        lowest = pelvis[:, 2] + np.concatenate(drops)
        if (held := result.contacts[person, rows].any(1)).any():
            lowest = np.interp(frames, frames[held], lowest[held])  # A jump lifts the pelvis and not the root.

        q_world_body = quaternions.from_rotvec(rotvecs[:, 0].astype(float))
        w, _, _, z = quaternions.multiply(q_world_body, quaternions.inverse(_Q_RIG_BODY)).T
        # The twist about Z as a vector, which shrinks as the body turns upside down and heading loses its meaning.
        track = np.column_stack([pelvis[:, :2], lowest, w * w - z * z, 2 * w * z])
        track = _smoothed(track, frames, ROOT_SMOOTHING_S * result.fps)
        unit = metres_per_unit(scene)
        heading = np.unwrap(np.arctan2(track[:, 4], track[:, 3]))
        return Motion(
            frames, rotvecs, pelvis / unit, track[:, :3] / unit, heading, result.contact_strength[person, rows]
        )

    def channels(self, rig: bpy.types.Object, T_world_rig: Matrix | None = None) -> Steps[Channels]:
        """What puts the body in its place in the world, with the armature object there or where it now stands."""
        T_world_rig = rig.matrix_world if T_world_rig is None else T_world_rig
        if missing := {"root", *JOINTS} - set(rig.data.bones.keys()):
            raise RecoveryError(f"'{rig.name}' has no bone '{min(missing)}'. Make another object active for a new rig.")
        bones = [rig.data.bones[name] for name in JOINTS]
        R_rig_bone = np.array([bone.matrix_local.to_3x3() for bone in bones])

        T_rig_world = np.linalg.inv(np.array(T_world_rig))
        ground, pelvis = (
            p @ T_rig_world[:3, :3].T + T_rig_world[:3, 3] for p in (self.ground_world, self.pelvis_world)
        )
        q_world_rig = np.array(T_world_rig.to_quaternion())
        q_world_root = quaternions.from_rotvec(self.heading[:, None] * (0, 0, 1))
        q_rig_root = quaternions.multiply(quaternions.inverse(q_world_rig), q_world_root)

        q_rest = np.array(bones[0].matrix_local.to_quaternion())
        q_world_body = quaternions.from_rotvec(self.rotvecs[:, 0].astype(float))
        q_body_bone = quaternions.multiply(quaternions.inverse(_Q_RIG_BODY), q_rest)
        q_world_rest = quaternions.multiply(q_world_root, q_rest)
        q_pelvis = quaternions.multiply(
            quaternions.inverse(q_world_rest), quaternions.multiply(q_world_body, q_body_bone)
        )
        pelvis_root = quaternions.rotate(quaternions.inverse(q_rig_root), pelvis - ground)

        channels = {
            bone_path("root", "location"): ground,
            bone_path("root", "rotation_quaternion"): q_rig_root,
            bone_path("pelvis", "location"): (pelvis_root - bones[0].head_local) @ R_rig_bone[0],
        }
        for joint, (name, R_body_bone) in enumerate(zip(JOINTS, R_RIG_BODY.T @ R_rig_bone, strict=True)):
            yield None
            turns = quaternions.from_rotvec(self.rotvecs[:, joint] @ R_body_bone) if joint else q_pelvis
            channels[bone_path(name, "rotation_quaternion")] = quaternions.unflipped(
                -turns if turns[0, 0] < 0 else turns
            )
        return channels | {
            f'["{name}"]': self.contact_strength[:, [region]] for region, name in enumerate(CONTACT_GROUPS)
        }


def hold(rig: bpy.types.Object, channels: Channels) -> None:
    """Puts the rig in the first frame of `channels`, with no keys."""
    for path, values in channels.items():
        if path.startswith("["):
            name = path[2:-2]
            rig[name] = float(values[0, 0])
            rig.id_properties_ui(name).update(min=0.0, max=1.0)
        else:
            owner, _, channel = path.rpartition(".")
            bone = rig.path_resolve(owner)
            bone.rotation_mode = "QUATERNION"
            setattr(bone, channel, values[0])


def _heights_above_pelvis(rotvecs: np.ndarray, rest_joints: np.ndarray) -> np.ndarray:
    """(F, 22) of the body's joints."""
    turns = quaternions.from_rotvec(rotvecs[:, :BODY_JOINTS].astype(float))
    heights = np.zeros(turns.shape[:2])
    for joint, parent in enumerate(PARENTS[1:BODY_JOINTS], 1):
        step = quaternions.rotate(turns[:, parent], rest_joints[joint] - rest_joints[parent])
        heights[:, joint] = heights[:, parent] + step[:, 2]
        turns[:, joint] = quaternions.multiply(turns[:, parent], turns[:, joint])
    return heights


def _smoothed(track: np.ndarray, frames: np.ndarray, sigma_frames: float) -> np.ndarray:
    """(F, n) blurred over time. Each unbroken run is blurred alone, and keeps its ends."""
    reach = int(3 * sigma_frames)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma_frames) ** 2)
    runs = np.split(track, np.flatnonzero(np.diff(frames) > 1) + 1)
    padded = (np.pad(run, [(reach, reach), (0, 0)], "reflect", reflect_type="odd") for run in runs)
    return np.concatenate([np.apply_along_axis(np.convolve, 0, run, kernel / kernel.sum(), "valid") for run in padded])
