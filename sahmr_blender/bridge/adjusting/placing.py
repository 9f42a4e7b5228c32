"""Place and Settle into Set."""

from dataclasses import replace

import bpy
import numpy as np
from mathutils import Matrix, Quaternion, Vector

from ...engine.body.skeleton import BODY_JOINTS, JOINTS
from ...engine.errors import RecoveryError
from ...engine.placing.placement import WALL_NORMAL_Z, Placement, Settled
from .. import client, compat, recovery
from ..reading import sets
from ..rigging import landing, quaternions
from ..rigging.rig import CONTACT_GROUPS, R_RIG_BODY, activate, skin_of
from ..rigging.rig_pose import pose_in_rig
from ..settings import is_rig, metres_per_unit
from ..tasks import Ref, Report, Task, Workplace
from . import remembering, stash
from .reference import take_of


def place(
    rig: bpy.types.Object, spot: Vector, normal: Vector, facing: Vector | None = None, *, copy: bool = False
) -> Task[Report]:
    """`spot` is in Blender units. With no `facing` the body keeps its own, or turns its back to a wall."""
    if not (np.isfinite([spot, normal]).all() and normal.length):
        raise RecoveryError("That is no spot on the set. Give a location, and a normal that is not zero.")
    workplace, rig_ref, normal = Workplace(), Ref(rig), normal.normalized()
    placement, attitude = _placement(bpy.context, rig)
    if not (facing and facing.xy.length):
        facing = normal if abs(normal.z) < WALL_NORMAL_Z else None
    if facing:
        turn = Quaternion((0, 0, 1), np.arctan2(facing.x, -facing.y) - _heading(placement.turns[0]))
        placement.turns[0] = turn @ Quaternion(placement.turns[0])
    spot_m = np.array(spot) * metres_per_unit(bpy.context.scene)
    others = _bodies(bpy.context, [] if copy else [rig])
    (settled,) = yield from client.run(
        "settle", [replace(placement, spot=spot_m, normal=np.array(normal), others=others)]
    )
    if isinstance(settled, str):
        raise RecoveryError(settled)
    yield from workplace.ready()
    rig = duplicate(rig_ref.get()) if copy else rig_ref.get()
    _land(bpy.context, rig, placement, settled, attitude)
    activate(bpy.context, rig)
    return Report(f"Placed '{rig.name}'", settled.result.warnings)


def settle(rigs: list[bpy.types.Object]) -> Task[Report]:
    """Each where it stands. One with nothing under it stays as it is."""
    workplace, refs = Workplace(), [Ref(rig) for rig in rigs]
    asked = [_placement(bpy.context, rig) for rig in rigs]
    others = _bodies(bpy.context, rigs)
    answers = yield from client.run("settle", [replace(placement, others=others) for placement, _ in asked])
    yield from workplace.ready()
    done, warnings = 0, []
    for ref, (placement, attitude), settled in zip(refs, asked, answers, strict=True):
        if isinstance(settled, str):
            warnings.append(f"{ref.name}: {settled}")
        elif rig := ref.find():
            _land(bpy.context, rig, placement, settled, attitude)
            warnings += [f"{ref.name}: {warning}" for warning in settled.result.warnings]
            done += 1
    if warnings and not done:
        raise RecoveryError(warnings[0])
    return Report(f"Settled {done} of {len(refs)}", tuple(warnings), done == len(refs))


def check(rig: bpy.types.Object) -> None:
    """Refuses a rig that cannot be placed."""
    recovery.check_rig(rig)
    if take_of(rig) or compat.fcurves(rig):
        raise RecoveryError(f"'{rig.name}' has keys, which would undo the move. Unlink its action to place one pose.")
    size = rig.matrix_world.to_scale()
    if not 0.25 <= min(size) <= max(size) <= min(1.02 * min(size), 2):
        raise RecoveryError(f"'{rig.name}' is squashed, mirrored or far from life size. Scale it evenly, by 0.25 to 2.")


def duplicate(rig: bpy.types.Object) -> bpy.types.Object:
    """The rig and its body, sharing nothing with the original but materials."""
    skin = skin_of(rig)
    twin, twin_skin = rig.copy(), skin.copy()
    twin.data, twin_skin.data, twin_skin.name = rig.data.copy(), skin.data.copy(), f"{twin.name} Body"
    twin_skin.parent, twin_skin.matrix_parent_inverse = twin, skin.matrix_parent_inverse
    for modifier in twin_skin.modifiers:
        if modifier.type == "ARMATURE":
            modifier.object = twin
    for owner in (twin_skin, twin_skin.data.shape_keys):
        for curve in owner.animation_data.drivers if owner.animation_data else ():
            for target in (target for variable in curve.driver.variables for target in variable.targets):
                target.id = twin if target.id == rig else target.id
    for original, copied in ((rig, twin), (skin, twin_skin)):
        for collection in original.users_collection:
            collection.objects.link(copied)
    return twin


def _bodies(context: bpy.types.Context, but: list[bpy.types.Object]) -> np.ndarray:
    """(n, 22, 3) in metres, the joints of the recovered bodies that show now."""
    names = JOINTS[:BODY_JOINTS]
    rigs = dict.fromkeys(obj.parent for obj in context.view_layer.objects if is_rig(obj.parent) and obj.visible_get())
    whole = [rig for rig in rigs if rig not in but and all(name in rig.pose.bones for name in names)]
    joints = [[rig.matrix_world @ rig.pose.bones[name].head for name in names] for rig in whole]
    return np.reshape(joints, (-1, BODY_JOINTS, 3)) * metres_per_unit(context.scene)


def _heading(q_world_body: np.ndarray) -> float:
    """Radians about Z from facing -Y, as the rig's root has it."""
    twist = Quaternion(q_world_body) @ Matrix(R_RIG_BODY.T).to_quaternion()
    return 2 * np.arctan2(twist.z, twist.w)


def _placement(context: bpy.types.Context, rig: bpy.types.Object) -> tuple[Placement, tuple[np.ndarray, np.ndarray]]:
    """With the attitude to start from next time: the pose, without its heading, and its contacts."""
    context.view_layer.update()
    check(rig)
    turns, touching = pose_in_rig(rig), np.array([rig.get(name, 0.0) for name in CONTACT_GROUPS])
    # Unless it was posed since, start from the pose as it came, so that one kerb after another does not add up.
    if (known := stash.get(rig.sahmr_reference.attitude)) and (np.abs((known[0] * turns).sum(1)) > 1 - 1e-5).all():
        turns, touching = known[1][0].copy(), known[1][1]
    turns[0] = rig.matrix_world.to_quaternion() @ Quaternion(turns[0])
    level = turns.copy()
    level[0] = quaternions.multiply(quaternions.from_rotvec(np.array([0, 0, -_heading(turns[0])])), turns[0])
    pelvis = np.array(rig.matrix_world @ rig.pose.bones["pelvis"].head) * metres_per_unit(context.scene)
    size = rig.matrix_world.median_scale
    placement = Placement(turns, pelvis, np.array(rig.sahmr.betas), size, touching, sets.set_file(context))
    if rig.sahmr_reference.set_softness:
        placement = replace(placement, softness_m=rig.sahmr_reference.seat_give_cm / 100)
    return placement, (level, touching)


def _land(
    context: bpy.types.Context,
    rig: bpy.types.Object,
    placement: Placement,
    settled: Settled,
    attitude: tuple[np.ndarray, np.ndarray],
) -> None:
    skin, pelvis, confidence = skin_of(rig), rig.pose.bones["pelvis"], rig.sahmr.confidence
    if skin.data.users > 1:  # A linked duplicate shares its vertex groups.
        skin.data = skin.data.copy()
    landing.pose_photo(context, rig, settled.result)
    rig.sahmr.confidence = confidence

    # On a slope or a seat, only the set can say where the ground is. The object moves there under the body.
    context.view_layer.update()
    origin = settled.origin / metres_per_unit(context.scene)
    T_world_rig = Matrix.Translation(origin) @ Matrix.Rotation(_heading(placement.turns[0]), 4, "Z")
    pelvis.matrix = T_world_rig.inverted() @ rig.matrix_world @ pelvis.matrix
    rig.matrix_world = T_world_rig @ Matrix.Scale(placement.size, 4)
    remembering.keep_marks(context.scene, rig, settled.result)
    stash.put(rig.sahmr_reference.attitude, (pose_in_rig(rig), attitude))
