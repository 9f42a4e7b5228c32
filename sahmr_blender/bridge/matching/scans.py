"""Brings a scan in, and levels and scales it along with all that stands in it."""

from operator import attrgetter
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix

from ...engine.body.stature import stature_m
from ...engine.calibration import alignment
from ...engine.errors import RecoveryError
from ...engine.scene.obj_ending import check_whole
from ..drawing import views
from ..drawing.picking import Picker, Ray
from ..reading import selection, sets
from ..settings import is_rig, metres_per_unit
from ..tasks import Report
from . import carry, splats, who
from .match_settings import placed_by

IMPORTERS = {
    ".ply": "wm.ply_import",
    ".obj": "wm.obj_import",
    ".stl": "wm.stl_import",
    **dict.fromkeys((".glb", ".gltf"), "import_scene.gltf"),
    **dict.fromkeys((".usd", ".usdc", ".usdz"), "wm.usd_import"),
    ".fbx": "import_scene.fbx",
}


def load(context: bpy.types.Context, path: Path) -> Report:
    """Through Blender's own importers. A Gaussian splat becomes coloured points, less its haze."""
    if path.suffix.lower() not in IMPORTERS or not path.is_file():
        raise RecoveryError(f"There is no scan at '{path}'. Choose a PLY, OBJ, glTF, USD, FBX or STL file.")
    if path.suffix.lower() == ".obj":
        check_whole(path)
    before, damaged = set(bpy.data.objects), f"Blender cannot read '{path.name}'. Export it as an uncompressed PLY."
    try:
        attrgetter(IMPORTERS[path.suffix.lower()])(bpy.ops)(filepath=str(path))
    except (RuntimeError, AttributeError) as error:  # Some builds lack an importer.
        raise RecoveryError(damaged) from error
    added = set(bpy.data.objects) - before
    meshes = {obj.data for obj in added if obj.type == "MESH"}
    for mesh in filter(splats.is_splat, meshes):
        splats.make_points(mesh)
    if not any(mesh.vertices for mesh in meshes):
        bpy.data.batch_remove(added | meshes)
        raise RecoveryError(damaged)
    for obj in added:
        obj.select_set(False)
        if obj.type == "MESH" and not obj.data.edges:
            obj.display_type = "BOUNDS"  # See clouds.py.
    context.view_layer.update()
    views.show_set(context)
    return Report(f"Loaded '{path.name}', {sum(len(mesh.vertices) for mesh in meshes):,} points")


class Surface:
    """The set as a tool clicks on it. It is read again once any of it has moved, as after an undo."""

    def __init__(self, context: bpy.types.Context) -> None:
        self._placements: list[Matrix] | None = None
        self._refresh(context)

    def point(self, ray: Ray) -> np.ndarray:
        self._refresh(bpy.context)
        if (point := self._picker.pick_corner(ray)) is None:
            raise RecoveryError("No part of the set is under the pointer. Click on the scan.")
        return point

    def _refresh(self, context: bpy.types.Context) -> None:
        placements = [obj.matrix_world.copy() for obj in selection.set_objects(context)]
        if placements != self._placements:
            self._picker = Picker(*sets.set_arrays(context))
            if not len(self._picker.vertices):
                raise RecoveryError("The scene has no set to click on. Load a scan, or unhide it.")
            self._placements = placements


def level(context: bpy.types.Context, floor: list[np.ndarray], above: np.ndarray) -> Report:
    """Lays three `floor` points at Z = 0, with the point `above` over them. All in metres."""
    picker = Picker(*sets.set_arrays(context))
    move = alignment.levelling(alignment.floor_between(np.array(floor), picker.vertices[picker.loose]), above)
    _move_world(context, move)
    return Report(f"Levelled the set by {np.degrees(np.arccos(move[2, 2].clip(-1, 1))):.1f}°")


def mark(scene: bpy.types.Scene, start: np.ndarray, end: np.ndarray) -> None:
    """The ends of a known length, in metres."""
    scene.sahmr_marks.start, scene.sahmr_marks.end = np.array([start, end]) / metres_per_unit(scene)


def require_matched(camera: bpy.types.Object | None) -> None:
    if placed_by(selection.checked_camera(camera)) in ("NOBODY", "PERSON"):
        raise RecoveryError("The picture does not line up with the set yet. Match the camera first.")


def top_of(feet: np.ndarray, head: Ray) -> np.ndarray:
    """The point over `feet` that a ray through the top of the head passes nearest."""
    flat = head.direction[:2]
    reach = (feet - head.origin)[:2] @ flat / max(flat @ flat, 1e-9)
    return np.array([*feet[:2], head.origin[2] + reach * head.direction[2]])


def scale_to_marks(context: bpy.types.Context) -> Report:
    marks = context.scene.sahmr_marks
    report = _scale(context, (marks.end - marks.start).length, marks.length, np.array(marks.start))
    marks.start = marks.end = 0, 0, 0
    return report


def scale_to_rig(context: bpy.types.Context, rig: bpy.types.Object | None) -> Report:
    """So that the recovered person has the true length as their height."""
    if rig is None:
        raise RecoveryError("No recovered rig is selected. Select the person whose height you know.")
    height = stature_m(who.shape_of(rig)[0]) / metres_per_unit(context.scene)
    return _scale(context, height, context.scene.sahmr_marks.length, np.array(rig.matrix_world.translation))


def _scale(context: bpy.types.Context, measured: float, true: float, near: np.ndarray) -> Report:
    pivot = near * (1, 1, 0) * metres_per_unit(context.scene)  # A levelled floor stays at Z = 0.
    _move_world(context, alignment.scaling(measured, true, pivot))
    return Report(f"Scaled the set by {true / measured:.4g}")


def _move_world(context: bpy.types.Context, move: np.ndarray) -> None:
    scene, matrix = context.scene, carry.in_units(move)
    furniture = selection.set_objects(context)
    if not furniture:
        raise RecoveryError("The scene has no set. Load a scan, or unhide it.")
    cameras = [obj for obj in scene.objects if obj.type == "CAMERA"]
    placed = [camera for camera in cameras if placed_by(camera) != "NOBODY"]
    objects = [*furniture, *placed, *filter(is_rig, scene.objects)]
    if linked := [obj.name for obj in objects if obj.library]:
        raise RecoveryError(f"'{linked[0]}' is linked from another file, and cannot be moved. Make it local first.")
    carry.carry(objects, move)
    scene.sahmr_marks.start, scene.sahmr_marks.end = matrix @ scene.sahmr_marks.start, matrix @ scene.sahmr_marks.end
    for reference in (camera.sahmr_match for camera in cameras):
        reference.uncertainty *= matrix.median_scale
        for pair in reference.pairs:
            pair.point = matrix @ pair.point
        for tie in reference.ties:
            tie.source, tie.target = matrix @ tie.source, matrix @ tie.target
    for carrier in carry.CARRIERS:
        carrier(scene, move)
