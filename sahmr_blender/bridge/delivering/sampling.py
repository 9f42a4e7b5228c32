"""Evaluates one object on many frames, without the meshes and the set that make a frame change slow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import bpy
import numpy as np

from ...engine.errors import RecoveryError
from ...engine.steps import Steps
from ..drafts import Drafts, landed


class Alone:
    """An object in a scene of its own. Blender evaluates only it, and what it depends on."""

    def __init__(self, obj: bpy.types.Object, scene: bpy.types.Scene) -> None:
        self.obj, self.scene = obj, scene

    def evaluated(self) -> bpy.types.Object:
        layer = self.scene.view_layers[0]
        layer.update()
        return self.obj.evaluated_get(layer.depsgraph)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Inside, operators work on the object."""
        layer = self.scene.view_layers[0]
        layer.objects.active = self.obj
        with bpy.context.temp_override(scene=self.scene, view_layer=layer, object=self.obj, active_object=self.obj):
            yield

    def at(self, frame: int) -> bpy.types.Object:
        self.scene.frame_set(frame)
        return self.obj.evaluated_get(self.scene.view_layers[0].depsgraph)


@contextmanager
def alone(obj: bpy.types.Object) -> Iterator[Alone]:
    _check_enabled(obj)
    home, scene = bpy.context.scene, bpy.data.scenes.new("SA-HMR")
    try:
        scene.frame_current = home.frame_current
        scene.collection.objects.link(obj)
        yield Alone(obj, scene)
    finally:
        moved_in_time = scene.frame_current != home.frame_current
        bpy.data.scenes.remove(scene)
        if moved_in_time:  # Blender wrote that frame's values back into the object.
            home.frame_set(home.frame_current, subframe=home.frame_subframe)


@contextmanager
def stand_in(obj: bpy.types.Object) -> Iterator[Alone]:
    """A copy without keys that may be changed freely, even if `obj` is linked from a library."""
    twin = obj.copy()
    try:
        _strip(twin)
        with alone(twin) as single:
            yield single
    finally:
        bpy.data.objects.remove(twin)


def understudy(drafts: Drafts, obj: bpy.types.Object, *, keyed: bool) -> Alone:
    """A copy that lasts over the pauses of a work: with the object's keys, or else like `stand_in`'s.

    Use only `at` on it. After `evaluated`, Blender writes each frame's values back into the objects that carry it.
    """
    scene, twin = drafts.scaffold(bpy.data.scenes.new(".SA-HMR")), drafts.scaffold(obj.copy())
    twin.name, scene.frame_current = f".{obj.name}", bpy.context.scene.frame_current
    if not keyed:
        _strip(twin)
    scene.collection.objects.link(twin)
    return Alone(twin, scene)


def _strip(twin: bpy.types.Object) -> None:
    twin.hide_viewport = False
    if animation := twin.animation_data:
        animation.use_tweak_mode, animation.use_nla = False, False
        animation.action, animation.action_blend_type, animation.action_influence = None, "REPLACE", 1
        if hiding := animation.drivers.find("hide_viewport"):
            animation.drivers.remove(hiding)


def _check_enabled(obj: bpy.types.Object) -> None:
    if obj.hide_viewport:
        raise RecoveryError(f"'{obj.name}' is disabled in viewports. Enable it in the Outliner.")


@contextmanager
def undeformed(mesh: bpy.types.Object, keep: Callable[[str], bool]) -> Iterator[Alone]:
    """A stand-in for a mesh object, with only some types of modifier."""
    with stand_in(mesh) as single:
        single.obj.animation_data_clear()
        for modifier in [each for each in single.obj.modifiers if not keep(each.type)]:
            single.obj.modifiers.remove(modifier)
        yield single


def matrices(bones: bpy.types.bpy_prop_collection, name: str = "matrix") -> np.ndarray:
    """(B, 4, 4) one matrix of every bone."""
    values = np.empty((len(bones), 4, 4), np.float32)
    bones.foreach_get(name, values.ravel())
    return values.transpose(0, 2, 1).astype(float)


def rest_matrices(armature: bpy.types.Object) -> np.ndarray:
    """(B, 4, 4) in the armature's space, in the order of its pose bones."""
    return np.array([bone.bone.matrix_local for bone in armature.pose.bones])


def play(armature: bpy.types.Object, frames: np.ndarray, names: tuple[str, ...]) -> tuple[np.ndarray, ...]:
    """Its world matrix (F, 4, 4), its pose bones (F, B, 4, 4), and some of its custom properties (F, n)."""
    return landed(lambda drafts: playing(drafts, armature, frames, names))


def playing(
    drafts: Drafts, armature: bpy.types.Object, frames: np.ndarray, names: tuple[str, ...]
) -> Steps[tuple[np.ndarray, ...]]:
    """`play` in steps."""
    _check_enabled(armature)
    single, count = understudy(drafts, armature, keyed=True), len(frames)
    places, values = np.empty((count, 4, 4)), np.empty((count, len(names)))
    bones = np.empty((count, len(armature.pose.bones), 4, 4))
    for row, frame in enumerate(frames.tolist()):
        obj = single.at(frame)
        places[row], bones[row] = obj.matrix_world, matrices(obj.pose.bones)
        values[row] = [obj.get(name, 0.0) for name in names]
        yield row / count
    return places, bones, values
