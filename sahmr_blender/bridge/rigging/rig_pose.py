"""A rig as it stands now, with whatever the artist has done to it."""

import bpy
import numpy as np
from mathutils import Matrix

from ...engine.body.skeleton import JOINTS, PARENTS
from ...engine.errors import RecoveryError
from .rig import R_RIG_BODY


def posed_vertices(evaluated: bpy.types.Object, count: int | None = None) -> np.ndarray:
    """(V, 3) in the world, in Blender units. Subdivision keeps the first `count` vertices where they belong."""
    points = np.empty((len(evaluated.data.vertices), 3), np.float32)
    evaluated.data.attributes["position"].data.foreach_get("vector", points.ravel())
    T_world_skin = np.array(evaluated.matrix_world)
    return points[:count] @ T_world_skin[:3, :3].T + T_world_skin[:3, 3]


def pose_in_rig(rig: bpy.types.Object) -> np.ndarray:
    """(52, 4) rotations as WXYZ quaternions, in SMPL-H's sense. The first turns the body into the rig's own space."""
    if missing := set(JOINTS) - set(rig.data.bones.keys()):
        raise RecoveryError(f"'{rig.name}' has no bone '{min(missing)}'. Give the bone its name back.")
    q_rig_body, bones = Matrix(R_RIG_BODY).to_quaternion(), [rig.pose.bones[name] for name in JOINTS]
    turns = [bone.matrix.to_quaternion() @ bone.bone.matrix_local.to_quaternion().inverted() for bone in bones]
    turns = [turn @ q_rig_body for turn in turns]
    local = [turns[parent].inverted() @ turn for turn, parent in zip(turns[1:], PARENTS[1:], strict=True)]
    return np.array([turns[0], *local])
