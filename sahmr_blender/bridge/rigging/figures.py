"""Reads an armature and the meshes that it deforms as a Figure."""

from dataclasses import dataclass, replace

import bpy
import numpy as np

from ...engine.body.skeleton import JOINTS, PARENTS
from ...engine.errors import RecoveryError
from ...engine.steps import Steps
from ...engine.transfer import likeness, rotations
from ...engine.transfer.figure import JOINT, Figure, Poses
from ...engine.transfer.limbs import LIMBS
from ..delivering import rigify, sampling
from ..delivering.bone_names import BoneMap
from ..drafts import Drafts
from ..settings import metres_per_unit
from .rig import memberships

SAME_PLACE_M = 0.001


@dataclass(frozen=True)
class Rigged:
    """An armature as the transfer sees it."""

    armature: bpy.types.Object
    figure: Figure
    T_figure_armature: np.ndarray
    """(4, 4) from the armature's own axes and units."""
    skins: list[tuple[bpy.types.Object, np.ndarray]]
    """Each mesh with the figure's vertex for each of its own, or -1."""

    def poses(self, bones_world: np.ndarray, bones: BoneMap, unit: float) -> Poses:
        """From the world matrices (F, B, 4, 4) of an armature that has every joint."""
        rows = [self.armature.pose.bones.find(bones[joint]) for joint in JOINTS]
        rest = rotations.unscaled(self.T_figure_armature @ sampling.rest_matrices(self.armature)[rows])
        posed = bones_world[:, rows]
        return Poses(rotations.unscaled(posed) @ rotations.inverse(rest), posed[..., :3, 3] * unit)


def read_rigged(drafts: Drafts, armature: bpy.types.Object, bones: BoneMap, like: Figure | None) -> Steps[Rigged]:
    """A character with no mesh, or too little of one, borrows the flesh of `like`."""
    context, every = bpy.context, armature.data.bones
    has = np.array([joint in bones for joint in JOINTS])
    heads = np.zeros((len(JOINTS), 3))
    for joint, name in enumerate(JOINTS):
        bone = every[rigify.skeleton_bone(armature, bones[name])] if has[joint] else None
        heads[joint] = bone.head_local if bone else heads[PARENTS[joint]]
    T = _standing(armature, heads, metres_per_unit(context.scene))
    skeleton = Figure(rotations.moved(T, heads), has, np.empty((0, 3)), np.empty((0, len(JOINTS)), np.float32))
    if min(np.linalg.norm(limb.bones(skeleton.joints), axis=-1).min() for limb in LIMBS) < SAME_PLACE_M:
        raise RecoveryError(f"Two joints of a limb of '{armature.name}' are in one place. Correct its Bone Map.")

    owners = _owners(armature, bones, skeleton, T)
    vertices, weights, skins = [skeleton.vertices], [skeleton.weights], []
    for mesh in [drafts.need(mesh) for mesh in deformed_meshes(context.scene, armature)]:
        points, shares = rest_skin(armature, mesh, owners, len(JOINTS))
        yield None
        bound = shares.any(1)
        numbers = np.where(bound, sum(map(len, vertices)) + bound.cumsum() - 1, -1)
        skins.append((mesh, numbers[: len(mesh.data.vertices)]))
        vertices.append(rotations.moved(T, points[bound]))
        weights.append(shares[bound] / shares[bound].sum(1, keepdims=True))
    figure = replace(skeleton, vertices=np.concatenate(vertices), weights=np.concatenate(weights))
    yield None
    if like:
        figure = _completed(figure, like)
        figure = replace(figure, hinges=_hinges(armature, bones, figure, likeness.alignment(like, figure), T))
    return Rigged(armature, figure, T, skins)


def deformed_meshes(scene: bpy.types.Scene, armature: bpy.types.Object) -> list[bpy.types.Object]:
    return [
        obj
        for obj in scene.objects
        if obj.type == "MESH" and any(each.type == "ARMATURE" and each.object == armature for each in obj.modifiers)
    ]


def even_scale(armature: bpy.types.Object) -> float:
    matrix = np.array(armature.matrix_world)[:3, :3]
    scales = np.linalg.svd(matrix)[1]
    if np.linalg.det(matrix) <= 0 or scales.max() > 1.002 * scales.min():
        raise RecoveryError(f"'{armature.name}' is mirrored or unevenly scaled. Use Object > Apply > Scale on it.")
    return float(scales.mean())


def _standing(armature: bpy.types.Object, heads: np.ndarray, unit: float) -> np.ndarray:
    """The turn and scale that stand the armature upright in metres. Importers leave it lying along any axis."""

    def nearest_axis(start: list[str], end: list[str]) -> np.ndarray:
        line = heads[[JOINT[name] for name in end]].mean(0) - heads[[JOINT[name] for name in start]].mean(0)
        return np.copysign(abs(line) == abs(line).max(), line)

    up = nearest_axis(["left_ankle", "right_ankle"], ["left_shoulder", "right_shoulder"])
    left = heads[[JOINT["left_hip"], JOINT["left_shoulder"]]] - heads[[JOINT["right_hip"], JOINT["right_shoulder"]]]
    axes = rotations.frame(up, left.sum(0)).T[[1, 2, 0]]
    return rotations.transform(axes * even_scale(armature) * unit, np.zeros(3))


def _owners(armature: bpy.types.Object, bones: BoneMap, skeleton: Figure, T: np.ndarray) -> dict[str, int]:
    """The joint that each deform bone moves with. On a control rig only its place tells, or that of an ancestor."""
    named = {bones[name]: joint for joint, name in enumerate(JOINTS) if name in bones}

    def owner(bone: bpy.types.Bone | None) -> int:
        if bone is None or bone.name in named:
            return named[bone.name] if bone else 0
        apart = np.linalg.norm(skeleton.joints - rotations.moved(T, np.array(bone.head_local)), axis=1)
        apart[~skeleton.has] = np.inf
        return int(apart.argmin()) if apart.min() < SAME_PLACE_M else owner(bone.parent)

    return {bone.name: owner(bone) for bone in armature.data.bones if bone.use_deform}


def rest_skin(
    armature: bpy.types.Object, mesh: bpy.types.Object, columns: dict[str, int], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Its vertices at rest in the armature's space, with shape keys and any mirrored half, and their weights.

    These are (V, count): each bone's go to its column in `columns`.
    """
    joint_of = np.array([columns.get(group.name, -1) for group in mesh.vertex_groups], int)
    with sampling.undeformed(mesh, lambda modifier: modifier == "MIRROR") as single:
        evaluated = single.evaluated()  # A hidden mesh's own matrix may be out of date.
        vertices, T_armature_mesh = evaluated.data.vertices, armature.matrix_world.inverted() @ evaluated.matrix_world
        points, weights = np.empty((len(vertices), 3), np.float32), np.zeros((len(vertices), count), np.float32)
        vertices.foreach_get("co", points.ravel())
        rows, groups, shares = memberships(evaluated.data)
    bound = joint_of[groups] >= 0
    np.add.at(weights, (rows[bound], joint_of[groups[bound]]), shares[bound])
    return rotations.moved(np.array(T_armature_mesh), points), weights


def _completed(figure: Figure, like: Figure) -> Figure:
    """The figure, with borrowed flesh wherever it has nothing to rest on."""
    if not (bare := [name for name, pad in figure.pads.items() if not len(pad)]):
        return figure
    borrowed = likeness.fleshed(figure, like, ground=0.0)
    rows = np.unique(np.concatenate([borrowed.pads[name] for name in bare]))
    vertices = np.concatenate([figure.vertices, borrowed.vertices[rows]])
    return replace(figure, vertices=vertices, weights=np.concatenate([figure.weights, borrowed.weights[rows]]))


def _hinges(
    armature: bpy.types.Object, bones: BoneMap, figure: Figure, alignment: np.ndarray, T: np.ndarray
) -> dict[int, np.ndarray]:
    """The axis about which the rig's own IK bends each knee and elbow. FK must bend them the same way."""
    hinges = {}
    for solved in (bone for bone in armature.pose.bones if any(each.type == "IK" for each in bone.constraints)):
        rest = T @ np.array(solved.bone.matrix_local)
        free = np.flatnonzero([not lock for lock in (solved.lock_ik_x, solved.lock_ik_y, solved.lock_ik_z)])
        for limb in LIMBS:
            if f"{limb.name}_ik" in bones and np.linalg.norm(rest[:3, 3] - figure.joints[limb.middle]) < SAME_PLACE_M:
                natural = alignment[limb.root].T @ limb.hinge
                axis = rest[:3, free[0]] if len(free) == 1 else np.cross(*limb.bones(figure.joints)) + 1e-6 * natural
                hinges[limb.middle] = rotations.unit(axis) * np.copysign(1, axis @ natural)
    return hinges
