"""What is saved in the .blend file: `scene.sahmr`, and `object.sahmr` on cameras and recovered rigs."""

import bpy
from bpy.props import BoolProperty, FloatProperty, FloatVectorProperty, IntProperty, PointerProperty, StringProperty

from ..engine.body.skeleton import SHAPES
from ..engine.errors import RecoveryError

RIG_VERSION = 2
"""Version 2 may split what a long take keeps for corrections. Version 1 is the case of one piece."""
SETTINGS_VERSION = 1


class SceneSettings(bpy.types.PropertyGroup):
    version: IntProperty(description="The format of the scene's settings, or 0 until it is used", options={"HIDDEN"})
    set_object: PointerProperty(
        name="Only Object",
        description="Take only this object and its children as the set, even while hidden",
        type=bpy.types.Object,
    )
    set_collection: PointerProperty(
        name="Only Collection",
        description="Take only this collection as the set, even while hidden",
        type=bpy.types.Collection,
    )
    polish: BoolProperty(
        name="Polish",
        description="Refine the networks' answer against the picture and the set",
        default=True,
    )
    best: BoolProperty(
        name="Best Quality",
        description="Look at each person several times and take the mean. A little more accurate, and slower",
    )
    smoothing: FloatProperty(
        name="Smoothing",
        description="0 follows every wobble in the picture, 1 is as smooth as is useful",
        default=0.5,
        min=0,
        max=1,
        subtype="FACTOR",
    )
    in_place: BoolProperty(name="In Place", description="Leave the travel out of the root bone's keys")
    redo_start: IntProperty(name="From", description="First frame to solve again", default=1)
    redo_end: IntProperty(name="To", description="Last frame to solve again", default=1)


class ObjectSettings(bpy.types.PropertyGroup):
    queued: BoolProperty(name="Queue", description="Recover this camera's take with the queue", options=set())
    version: IntProperty(description="The format of a recovered rig, or 0 on any other object", options={"HIDDEN"})
    betas: FloatVectorProperty(description="The body shape that the bones were built for", size=SHAPES)
    confidence: FloatProperty(name="Confidence", min=0, max=1, subtype="FACTOR")
    warnings: StringProperty(description="What the last recovery warned of, one a line")


def is_rig(obj: bpy.types.Object | None) -> bool:
    return obj is not None and obj.type == "ARMATURE" and obj.sahmr.version > 0


def active_rig(context: bpy.types.Context) -> bpy.types.Object | None:
    """The recovered armature that is active and selected, itself or through its mesh."""
    active = context.view_layer.objects.active
    if active is None or not active.select_get():
        return None
    return next((obj for obj in (active, active.parent) if is_rig(obj)), None)


def check_version(block: bpy.types.Scene | bpy.types.Object) -> None:
    if block.sahmr.version > (SETTINGS_VERSION if isinstance(block, bpy.types.Scene) else RIG_VERSION):
        raise RecoveryError(f"'{block.name}' was saved by a newer SA-HMR. Update the add-on to work on it.")


def metres_per_unit(scene: bpy.types.Scene) -> float:
    return 1.0 if scene.unit_settings.system == "NONE" else scene.unit_settings.scale_length


CLASSES = (SceneSettings, ObjectSettings)


def register() -> None:
    bpy.types.Scene.sahmr = PointerProperty(type=SceneSettings)
    bpy.types.Object.sahmr = PointerProperty(type=ObjectSettings)


def unregister() -> None:
    del bpy.types.Scene.sahmr, bpy.types.Object.sahmr
