"""A plain copy of an armature: deform bones with a key on every frame, in world space and metres."""

from collections.abc import Iterator
from contextlib import contextmanager

import bpy
import numpy as np
from mathutils import Matrix

from ...engine.errors import RecoveryError
from ...engine.transfer import rotations
from ...engine.transfer.figure import R_STANDING_BODY
from ..rigging import keys
from ..rigging.figures import deformed_meshes, even_scale
from ..settings import is_rig, metres_per_unit
from . import controls, layers, sampling

STILL_M = 1e-4


@contextmanager
def plain_copy(armature: bpy.types.Object, *, for_bvh: bool) -> Iterator[bpy.types.Scene]:
    """A scene that holds only the copy and its meshes, from frame 0. Inside, it is the context's scene.

    BVH has no objects and no axis conversion, so its copy is Y up, and has no meshes and no root bone.
    """
    home, unit = bpy.context.scene, metres_per_unit(bpy.context.scene)
    kept = [bone for bone in armature.data.bones if bone.use_deform or (bone.name == "root" and not for_bvh)]
    if not kept:
        raise RecoveryError(f"'{armature.name}' has no deform bones. Export the rig that it generates or drives.")
    bpy.context.view_layer.update()
    frames = layers.frames_of(home, armature)
    T_world_armature, posed, _ = sampling.play(armature, frames, ())
    T_file_world = rotations.transform(unit * (R_STANDING_BODY.T if for_bvh else np.eye(3)), np.zeros(3))
    posed = T_file_world @ T_world_armature[:, None] @ posed[:, [armature.pose.bones.find(bone.name) for bone in kept]]
    # An imported character stands up only through its object's rotation. A recovered rig's is its heading.
    upright = even_scale(armature) * np.eye(3) if is_rig(armature) else np.array(armature.matrix_world.to_3x3())
    T_rest = T_file_world @ rotations.transform(upright, np.zeros(3))
    if for_bvh:  # Readers disagree on whether the first joint's offset adds to its position.
        T_rest[:3, 3] = -T_rest[:3, :3] @ kept[0].head_local

    made: list[bpy.types.ID] = [scene := bpy.data.scenes.new(armature.name)]
    try:
        scene.frame_start, scene.frame_end = 0, len(frames) - 1
        scene.render.fps, scene.render.fps_base = home.render.fps, home.render.fps_base
        made.append(bpy.data.armatures.new(f"{armature.name} Skeleton"))
        made.append(copy := bpy.data.objects.new(f"{armature.name} Skeleton", made[-1]))
        for mesh in () if for_bvh else deformed_meshes(home, armature):
            made += [twin := _mesh_copy(mesh, armature, copy, T_rest), twin.data]
        objects = [each for each in made if isinstance(each, bpy.types.Object)]
        for obj in objects:
            scene.collection.objects.link(obj)
            obj.select_set(True, view_layer=scene.view_layers[0])
        scene.view_layers[0].objects.active = copy
        chosen = {"object": copy, "active_object": copy, "selected_objects": objects}
        with _shown(scene), bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0], **chosen):
            _add_bones(copy, kept, T_rest)
            made.append(keys.new_action(copy, f"{armature.name} Motion"))
            _key(copy, [bone.name for bone in kept], rotations.transform(rotations.unscaled(posed), posed[..., :3, 3]))
            scene.frame_set(0)
            yield scene
    finally:
        bpy.data.batch_remove(made)


@contextmanager
def _shown(scene: bpy.types.Scene) -> Iterator[None]:
    """The glTF exporter switches the window to its scene, which crashes Blender 4.2 inside an override."""
    if bpy.context.window is None:
        yield
        return
    # In Blender 4.2, once Rigify has generated a rig, writing through the context's window can touch a freed scene.
    window = next(each for each in bpy.context.window_manager.windows if each == bpy.context.window)
    home, layer = window.scene, window.view_layer
    views = [area.spaces.active.region_3d for area in window.screen.areas if area.type == "VIEW_3D"]
    perspectives = [view.view_perspective for view in views]
    window.scene = scene
    try:
        yield
    finally:
        window.scene = home
        window.view_layer = layer
        for view, perspective in zip(views, perspectives, strict=True):  # A scene with no camera ends a camera view.
            view.view_perspective = perspective


def _add_bones(copy: bpy.types.Object, kept: list[bpy.types.Bone], T_rest: np.ndarray) -> None:
    bpy.ops.object.mode_set(mode="EDIT")
    bones = copy.data.edit_bones
    for bone in kept:  # Parents come first.
        twin, rest = bones.new(bone.name), T_rest @ np.array(bone.matrix_local)
        twin.tail = 0, bone.length * np.linalg.norm(T_rest[:3, 0]), 0
        twin.matrix = Matrix(rotations.transform(rotations.unscaled(rest), rest[:3, 3]))
        twin.parent = next((bones[each.name] for each in bone.parent_recursive if each.name in bones), None)
    bpy.ops.object.mode_set(mode="OBJECT")


def _key(copy: bpy.types.Object, names: list[str], posed: np.ndarray) -> None:
    bases = {}
    for row, bone in enumerate(copy.data.bones[name] for name in names):
        carrier = np.array(bone.matrix_local)
        if bone.parent:
            carrier = posed[:, names.index(bone.parent.name)] @ np.linalg.inv(bone.parent.matrix_local) @ carrier
        bases[bone.name] = np.linalg.inv(carrier) @ posed[:, row]
    movers = {name for name, basis in bases.items() if abs(basis[:, :3, 3]).max() > STILL_M}
    keys.write(copy, np.arange(len(posed)), controls.channels(copy, bases, movers))


def _mesh_copy(
    mesh: bpy.types.Object, armature: bpy.types.Object, copy: bpy.types.Object, T_rest: np.ndarray
) -> bpy.types.Object:
    """A character keeps its shape keys, as Blender's exporters allow only where no modifier changes the mesh."""
    with sampling.undeformed(mesh, lambda modifier: modifier not in ("ARMATURE", "VERTEX_WEIGHT_MIX")) as single:
        if is_rig(armature):  # Its shape is baked in. Other programs cannot drive its pose correctives.
            single.obj.data = shaped = mesh.data.copy()
            shaped.shape_keys.animation_data_clear()
            for key in shaped.shape_keys.key_blocks:
                key.mute = key.name.startswith("Pose")
        evaluated = single.evaluated()
        T_armature_mesh = armature.matrix_world.inverted() @ evaluated.matrix_world
        if is_rig(armature) or not mesh.data.shape_keys:
            layer = single.scene.view_layers[0]
            data = bpy.data.meshes.new_from_object(evaluated, preserve_all_data_layers=True, depsgraph=layer.depsgraph)
        else:
            data = mesh.data.copy()
            data.shape_keys.animation_data_clear()
    if is_rig(armature):
        bpy.data.meshes.remove(shaped)
    data.transform(Matrix(T_rest) @ T_armature_mesh, shape_keys=True)
    twin = bpy.data.objects.new(f"{mesh.name} Mesh", data)
    deform = twin.modifiers.new("Armature", "ARMATURE")
    twin.parent = deform.object = copy
    deform.show_viewport = False  # The exporters step through the frames, and read only the bones.
    return twin
