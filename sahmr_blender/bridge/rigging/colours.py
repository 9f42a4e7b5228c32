"""Colours on a mesh: the person's as they were learnt from the pixels, and a set's from a phone."""

import bpy
import numpy as np

from ...engine.result import Result
from .bodies import on_mesh
from .rig import skin_of

ATTRIBUTE = "Footage"


def keep_colours(result: Result, rig: bpy.types.Object, person: int) -> None:
    """Leaves them as a colour attribute, shown by a material unless the mesh has one already."""
    if result.colours is None:
        return
    mesh, colours = skin_of(rig).data, on_mesh(rig, result.colours[person])
    if len(mesh.vertices) == len(colours) and np.isfinite(colours).all():
        set_colours(mesh, colours)
        if not mesh.materials:
            mesh.materials.append(_material(f"{rig.name} {ATTRIBUTE}"))


def set_colours(mesh: bpy.types.Mesh, srgb: np.ndarray) -> None:
    """(V, 3) from 0 to 1."""
    layers = mesh.color_attributes
    layer = layers.get(ATTRIBUTE) or layers.new(ATTRIBUTE, "BYTE_COLOR", "POINT")
    layer.data.foreach_set("color_srgb", np.pad(srgb, [(0, 0), (0, 1)], constant_values=1).astype(np.float32).ravel())
    layers.active_color = layer
    layers.render_color_index = layers.active_color_index
    mesh.update()


def _material(name: str) -> bpy.types.Material:
    material = bpy.data.materials.new(name)
    if not material.node_tree:  # Before Blender 5.
        material.use_nodes = True
    tree = material.node_tree
    surface = next(node for node in tree.nodes if node.type == "BSDF_PRINCIPLED")
    colours = tree.nodes.new("ShaderNodeVertexColor")
    colours.layer_name, colours.location = ATTRIBUTE, (surface.location.x - 250, surface.location.y)
    tree.links.new(colours.outputs["Color"], surface.inputs["Base Color"])
    surface.inputs["Roughness"].default_value = 0.9
    return material
