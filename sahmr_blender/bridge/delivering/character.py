"""Apply to Character: a recovered rig's pose or take, keyed on the controls of the artist's own armature."""

from collections.abc import Callable
from functools import partial

import bpy
import numpy as np

from ...engine.body.skeleton import JOINTS
from ...engine.errors import RecoveryError
from ...engine.steps import Steps, between
from ...engine.transfer import likeness, rotations, timing
from ...engine.transfer.figure import JOINT, Poses
from ...engine.transfer.limbs import LIMBS
from ...engine.transfer.retarget import Performance, Transferred, retarget
from .. import compat
from ..drafts import Drafts, drafted
from ..rigging import keys
from ..rigging.figures import Rigged, read_rigged
from ..rigging.rig import CONTACT_GROUPS, set_weights, weights_of
from ..settings import metres_per_unit
from ..tasks import Ref, Report, Task, Workplace
from . import controls, editable, layers, rigify
from .bone_names import INNER_PREFIXES, NEEDED, BoneMap
from .ground import ground_near
from .performance import Played, played

OUT_OF_REACH_M = 0.02
_POSES = "sahmr_poses"
"""Marks an action that collects poses, so that the next one joins them."""


def chosen(scene: bpy.types.Scene, name: str) -> bpy.types.Object:
    """The armature of that name, or of the mesh of that name. With no name, the one in the panel."""
    found = [obj for obj in scene.objects if (obj.name == name if name else obj == scene.sahmr_deliver.character)]
    # An override has the name of the linked object that it overrides.
    if (obj := min(found, key=lambda obj: obj.library is not None, default=None)) is None:
        problem = f"The scene has no object '{name}'" if name else "No character is chosen"
        raise RecoveryError(f"{problem}. Choose an armature in the Deliver panel.")
    if (armature := obj if obj.type == "ARMATURE" else obj.find_armature()) is None:
        hint = "Use Object > Library Override > Make on it" if obj.instance_collection else "Choose an armature"
        raise RecoveryError(f"'{obj.name}' is not an armature. {hint}.")
    return armature


def apply(rig: bpy.types.Object, target: bpy.types.Object) -> Task[Report]:
    """Nothing of the character changes before the last tick."""
    refs = Ref(rig), Ref(target)
    return drafted(
        Workplace(),
        "Applying to the character",
        lambda drafts: _apply(drafts, *(drafts.need(ref.get()) for ref in refs)),
    )


def _apply(drafts: Drafts, rig: bpy.types.Object, target: bpy.types.Object) -> Steps[Report]:
    context = bpy.context
    bones = context.scene.sahmr_deliver.bones_of(target)
    _check(rig, target, bones)
    bones = _own_ik_controls(target, bones) | bones
    take = yield from between(0, 0.15, played(drafts, rig))
    actor = Performance(
        take.rigged.figure, take.poses, take.contacts, take.fps, ground_near(context, take.poses.joints), take.travels
    )
    yield None
    character = yield from read_rigged(drafts, target, bones, like=actor.figure)
    if not 0.2 < (ratio := character.figure.size / actor.figure.size) < 5:
        raise RecoveryError(f"'{target.name}' is {ratio:.2g} times the actor's size. Scale it to the set first.")
    moved = yield from between(0.15, 0.4, retarget(actor, character.figure))
    wishes = yield from _wishes(character, bones, moved.poses, take, metres_per_unit(context.scene))
    channels: dict[str, np.ndarray] = {}
    for name, basis in (yield from between(0.45, 0.9, controls.solve(drafts, target, wishes, take.frames))).items():
        channels |= controls.channels(target, {name: basis}, wishes.movers)
        yield None
    key = yield from between(0.9, 1, _keying(drafts, target, take, channels, rig.name))

    def land() -> None:
        with editable.beneath_fixes(target):
            key()
            target.animation_data.action_blend_type, target.animation_data.action_influence = "REPLACE", 1
            layers.note_plants(target, take.frames, _planted_bones(target, bones, take))

    drafts.on_landing(land)
    warnings = (*_out_of_reach(take, moved), *(yield from _copy_contacts(drafts, take.rigged, character)))
    what = f"{len(take.frames)} frames" if len(take.frames) > 1 else "the pose"
    return Report(f"Applied {what} to '{target.name}'", warnings)


def _check(rig: bpy.types.Object, target: bpy.types.Object, bones: BoneMap) -> None:
    if target == rig:
        raise RecoveryError(f"'{rig.name}' cannot be its own character. Choose another armature.")
    layers.check_editable(target)
    if target.data.pose_position == "REST":
        raise RecoveryError(f"'{target.name}' is shown in Rest Position. Switch it to Pose Position.")
    if missing := [slot for slot in NEEDED if slot not in bones]:
        slots = ", ".join(missing[:3]) + (f" and {len(missing) - 3} more" if len(missing) > 3 else "")
        raise RecoveryError(f"No bone of '{target.name}' is known for {slots}. Choose them in its Bone Map.")
    for slot, name in bones.items():
        if (bone := target.pose.bones.get(name)) is None:
            raise RecoveryError(f"'{target.name}' has no bone '{name}'. Choose another for {slot} in its Bone Map.")
        if name.startswith(INNER_PREFIXES) or any(map(_takes_over, bone.constraints)):
            raise RecoveryError(f"'{name}' is moved by other bones. Choose a control for {slot} in the Bone Map.")
        if list(bones.values()).count(name) > 1:
            raise RecoveryError(f"'{name}' is in the Bone Map of '{target.name}' twice. Clear one of them.")


def _takes_over(constraint: bpy.types.Constraint) -> bool:
    """Whether a bone's own keys count for nothing under this constraint."""
    copies = constraint.type == "COPY_TRANSFORMS" and constraint.mix_mode == "REPLACE"
    return copies and constraint.enabled and constraint.influence == 1


def _own_ik_controls(target: bpy.types.Object, bones: BoneMap) -> BoneMap:
    """Those of a home-made rig, whose limbs would otherwise stay behind on their IK targets."""
    found = {}
    for limb in LIMBS:
        lower = target.pose.bones[bones[JOINTS[limb.middle]]]
        for rule in (each for each in lower.constraints if each.type == "IK" and each.enabled and each.target):
            for slot, owner, name in (
                ("ik", rule.target, rule.subtarget),
                ("pole", rule.pole_target, rule.pole_subtarget),
            ):
                if owner and (owner != target or name not in target.data.bones):
                    raise RecoveryError(f"The IK of '{lower.name}' follows '{owner.name}'. Disable it, or use a bone.")
                line = [target.data.bones[name], *target.data.bones[name].parent_recursive] if owner else []
                if control := next((each.name for each in line if not each.name.startswith(INNER_PREFIXES)), None):
                    found[f"{limb.name}_{slot}"] = control
    return found


def _wishes(character: Rigged, bones: BoneMap, poses: Poses, take: Played, unit: float) -> Steps[controls.Wishes]:
    target, figure, wishes = character.armature, character.figure, controls.Wishes()
    T_armature_world = np.linalg.inv(np.diag([unit, unit, unit, 1]) @ np.array(target.matrix_world))

    def wish(name: str, turn: np.ndarray, pivot: np.ndarray, place: np.ndarray) -> None:
        """The bone turns about the figure's point `pivot`, which goes to `place` in the world."""
        rest = character.T_figure_armature @ np.array(target.data.bones[name].matrix_local)
        matrix = T_armature_world @ rotations.transform(turn, place - turn @ pivot) @ rest
        wishes.matrices[name] = rotations.transform(rotations.unscaled(matrix), matrix[:, :3, 3])

    def follow(name: str, joint: int) -> None:
        wish(name, poses.turns[:, joint], figure.joints[joint], poses.joints[:, joint])

    followers = rigify.followers(target, bones) | {bones[slot]: slot for slot in JOINTS if slot in bones}
    for name, slot in followers.items():
        follow(name, JOINT[slot])
        yield None
    pelvis = target.data.bones["torso" if "torso" in followers else bones["pelvis"]]
    carrier = next(bone.name for bone in (pelvis, *pelvis.parent_recursive) if not bone.use_connect)
    if carrier not in followers:
        follow(carrier, 0)
    wishes.movers.add(carrier)

    for limb in LIMBS:
        yield None
        if control := bones.get(f"{limb.name}_ik"):
            follow(control, limb.end)
            wishes.movers.add(control)
        if control := bones.get(f"{limb.name}_pole"):
            hinge = figure.hinges.get(limb.middle, rotations.unit(np.cross(*limb.bones(figure.joints))))
            plane = rotations.frame(limb.line(poses.joints), poses.turns[:, limb.root] @ hinge)
            turn = plane @ rotations.frame(limb.line(figure.joints), hinge).T
            wish(control, turn, figure.joints[limb.middle], poses.joints[:, limb.middle])
            wishes.movers.add(control)
        if control := rigify.swivel(target, bones[JOINTS[limb.root]]):
            follow(control, limb.root)
            wishes.swivels[control] = [bones[JOINTS[joint]] for joint in (limb.root, limb.middle, limb.end)]

    if (root := bones.get("root")) and root != carrier:
        # IK controls hang from the root. If it travelled, a planted foot's curves would not be flat.
        track = take.root[np.zeros(len(take.root), int)] if figure.hinges else take.root
        wish(root, track[:, :3, :3], np.zeros(3), track[:, :3, 3])
        wishes.movers.add(root)
    between = {each.name for name in wishes.matrices for each in target.data.bones[name].parent_recursive}
    between = {name for name in between if not name.startswith(INNER_PREFIXES)}
    wishes.resting = (between | set(rigify.secondary_controls(target))) - set(wishes.matrices)
    return wishes


def _keying(
    drafts: Drafts, target: bpy.types.Object, take: Played, channels: dict[str, np.ndarray], actor: str
) -> Steps[Callable[[], None]]:
    """What gives the target its keys. A take gets a new action. So does a first pose, which later ones join."""
    name = f"{target.name} from {actor}"

    def key_pose() -> None:
        action = target.animation_data and target.animation_data.action
        if not (action and action.get(_POSES) and not action.library):
            keys.new_action(target, name)[_POSES] = True
        keys.insert(target, int(take.frames[0]), channels)

    if len(take.frames) == 1:
        return key_pose
    holder = keys.draft_action(drafts, target, name)
    yield from keys.writing(holder, take.frames, channels)
    return partial(compat.assign_action, target, holder.animation_data.action)


def _planted_bones(target: bpy.types.Object, bones: BoneMap, take: Played) -> dict[str, np.ndarray]:
    """The bones of each foot and hand, with the frames on which they must not move."""
    planted: dict[str, np.ndarray] = {}
    for limb in LIMBS:
        end = JOINTS[limb.end]
        names = {bones[end], rigify.skeleton_bone(target, bones[end]), bones.get(f"{limb.name}_ik", bones[end])}
        planted |= dict.fromkeys(names, take.contacts[:, limb.region])
    return planted


def _out_of_reach(take: Played, moved: Transferred) -> list[str]:
    warnings = []
    for limb, gaps in zip(LIMBS, moved.shortfall.T, strict=True):
        if runs := timing.runs(gaps > OUT_OF_REACH_M):
            first, last = take.frames[runs[0].start], take.frames[runs[-1].stop - 1]
            when = f" between frames {first} and {last}" if first < last else f" on frame {first}"
            part = limb.name.replace("_", " ")
            warnings.append(f"The {part} stops {gaps.max() * 100:.0f} cm short of the set{when * (len(gaps) > 1)}.")
    return warnings


def _copy_contacts(drafts: Drafts, actor: Rigged, character: Rigged) -> Steps[list[str]]:
    """Fills the contact groups of the character's meshes. It returns warnings."""
    if not character.skins:
        return []
    nearest, warnings = (yield from likeness.nearest_vertices(actor.figure, character.figure)), []
    names = ("contact", *CONTACT_GROUPS)
    groups = np.zeros((len(names), len(actor.figure.vertices)))
    for mesh, numbers in actor.skins:
        yield None
        groups[:, numbers[numbers >= 0]] = weights_of(mesh, names)[:, numbers >= 0]
    for mesh, numbers in character.skins:
        if mesh.library or mesh.data.library or mesh.data.override_library:
            warnings.append(f"'{mesh.name}' is linked, so it gets no contact groups. Make its mesh local for them.")
            continue
        for name, weights in zip(names, groups, strict=True):
            drafts.on_landing(partial(set_weights, mesh, name, np.where(numbers >= 0, weights[nearest[numbers]], 0)))
    return warnings
