"""Writes an armature's pose or take to a file. Blender's exporters get a plain copy, with nothing but keys on it."""

from collections.abc import Callable
from pathlib import Path

import bpy  # isort: skip
import addon_utils  # It comes with bpy.
import numpy as np

from ...engine import amass
from ...engine.errors import RecoveryError
from ...engine.files import written_whole
from ...engine.result import Result
from .. import compat
from ..drafts import landed
from ..folders import ADDON
from ..rigging import bodies, landing
from ..rigging.figures import even_scale
from ..settings import is_rig
from ..tasks import Report
from . import baking, performance


def export(armature: bpy.types.Object, path: Path) -> Report:
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return _amass(armature, path)
    if suffix not in _EXPORTERS:
        raise RecoveryError(f"'{path.name}' is of no known format. End its name in .fbx, .glb, .bvh or .npz.")
    addon, write = _EXPORTERS[suffix]
    if not addon_utils.check(addon)[1]:
        addon_utils.enable(addon, default_set=True)
    with written_whole(path) as draft, baking.plain_copy(armature, for_bvh=suffix == ".bvh") as scene:
        draft.touch()  # An exporter's own failure to write would be a traceback.
        write(str(draft), scene)
        return Report(f"Wrote {_length(scene.frame_end + 1)} to '{path.name}'")


def export_result(result: Result, person: int, model_file: Path | None, path: Path) -> Report:
    """For the command line, where Blender is a module with nothing open."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    addon_utils.enable(ADDON, default_set=True)
    try:
        context = bpy.context
        context.preferences.addons[ADDON].preferences.body_model = str(model_file.absolute()) if model_file else ""
        context.scene.render.fps = fps = max(1, round(result.fps))
        context.scene.render.fps_base = fps / result.fps
        landing.key_take(context, rig := landing.new_rig(context, result, person), result, person)
        return export(rig, path)
    finally:
        addon_utils.disable(ADDON, default_set=True)


def _fbx(path: str, scene: bpy.types.Scene) -> None:
    bpy.ops.export_scene.fbx(
        filepath=path,
        use_selection=True,
        apply_scale_options="FBX_SCALE_ALL",
        use_mesh_modifiers=False,
        mesh_smooth_type="FACE",
        add_leaf_bones=False,
        bake_anim_use_all_actions=False,
        bake_anim_use_nla_strips=False,
        bake_anim_simplify_factor=0,
    )


def _gltf(path: str, scene: bpy.types.Scene) -> None:
    bpy.ops.export_scene.gltf(
        filepath=path,
        export_format="GLB",
        use_active_scene=True,
        export_animation_mode="ACTIVE_ACTIONS",
        export_anim_single_armature=False,  # Or else every action in the file goes along.
    )


def _bvh(path: str, scene: bpy.types.Scene) -> None:
    travelling = [curve for curve in compat.fcurves(bpy.context.object) if curve.data_path.endswith("location")]
    bpy.ops.export_anim.bvh(
        filepath=path,
        frame_start=scene.frame_start,
        frame_end=scene.frame_end,
        rotate_mode="ZXY",
        root_transform_only=len(travelling) <= 3,  # Many readers want positions on the first joint alone.
    )


_EXPORTERS: dict[str, tuple[str, Callable[[str, bpy.types.Scene], None]]] = {
    ".fbx": ("io_scene_fbx", _fbx),
    ".glb": ("io_scene_gltf2", _gltf),
    ".bvh": ("io_anim_bvh", _bvh),
}


def _amass(rig: bpy.types.Object, path: Path) -> Report:
    if not is_rig(rig):
        raise RecoveryError(f"'{rig.name}' is no SMPL body. Export the recovered rig, or choose FBX, glTF or BVH.")
    if not np.isclose(even_scale(rig), 1, atol=1e-4):
        raise RecoveryError(f"'{rig.name}' is scaled, which AMASS cannot hold. Clear its scale, or choose FBX.")
    take, (body, betas) = landed(lambda drafts: performance.played(drafts, rig)), bodies.shaped_body(rig)
    warnings = amass.save_motion(path, body, betas, take.poses, take.fps, take.frames, take.contacts)
    return Report(f"Wrote {_length(len(take.frames))} to '{path.name}'", warnings)


def _length(frames: int) -> str:
    return f"{frames} frames" if frames > 1 else "the pose"
