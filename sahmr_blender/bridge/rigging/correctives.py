"""A licensed model's pose correctives, as shape keys that the bones drive. The drivers need no Python to run."""

import itertools

import bpy
import numpy as np

from ...engine.body.licensed import LicensedBody
from ...engine.body.skeleton import JOINTS
from ...engine.steps import Steps
from ..settings import metres_per_unit
from .rig import R_RIG_BODY, skin_of

_LIMIT = 2
"""No element of a rotation less the identity is larger."""
_UNITS = np.eye(3)
_TERMS = {f"w*{'xyz'[axis]}": 2 * np.cross(_UNITS, _UNITS[axis]) for axis in range(3)} | {
    f"{'xyz'[a]}*{'xyz'[b]}": 2
    * (np.outer(_UNITS[a], _UNITS[b]) + (np.outer(_UNITS[b], _UNITS[a]) if a != b else -_UNITS))
    for a, b in itertools.combinations_with_replacement(range(3), 2)
}
"""A rotation less the identity is the sum of these matrices, each times a product of its quaternion's parts."""


def add(rig: bpy.types.Object, model: LicensedBody) -> Steps[None]:
    skin = skin_of(rig)
    basis = np.empty((len(skin.data.vertices), 3), np.float32)
    skin.data.shape_keys.reference_key.points.foreach_get("co", basis.ravel())
    to_rig = (R_RIG_BODY.T / metres_per_unit(bpy.context.scene)).astype(np.float32)
    for joint, directions in model.correctives.items():
        for element in np.flatnonzero(directions.any((0, 1))):
            key = skin.shape_key_add(name=_name(joint, element), from_mix=False)
            key.points.foreach_set("co", (basis + directions[..., element] @ to_rig).ravel())
            key.slider_min, key.slider_max = -_LIMIT, _LIMIT
            yield None
    yield from drive(rig, model)


def drive(rig: bpy.types.Object, model: LicensedBody) -> Steps[None]:
    """Call it again whenever the bones' axes change."""
    blocks = skin_of(rig).data.shape_keys.key_blocks
    for joint in model.correctives:
        R_body_bone = R_RIG_BODY.T @ np.array(rig.data.bones[JOINTS[joint]].matrix_local.to_3x3())
        terms = {product: (R_body_bone @ matrix @ R_body_bone.T).ravel() for product, matrix in _TERMS.items()}
        for element in range(9):
            if key := blocks.get(_name(joint, element)):
                driver = key.driver_add("value").driver
                for part in "" if driver.variables else "wxyz":
                    variable = driver.variables.new()
                    variable.name, variable.type = part, "TRANSFORMS"
                    source = variable.targets[0]
                    source.id, source.bone_target, source.transform_space = rig, JOINTS[joint], "LOCAL_SPACE"
                    source.rotation_mode, source.transform_type = "QUATERNION", f"ROT_{part.upper()}"
                driver.expression = "".join(f"{matrix[element]:+.5f}*{product}" for product, matrix in terms.items())
        yield None


def _name(joint: int, element: int) -> str:
    return f"Pose{9 * (joint - 1) + element:03}"
