"""What a rig remembers in the .blend file: where it came from, and what the artist has corrected.

A photo's reference is on the armature object. A take's is on its action, so that each take keeps its own.
"""

from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from ...engine.body.skeleton import REGIONS, SIDES


def label(name: str) -> str:
    return name.replace("_", " ").title()


LIMB_PARTS = {"upper_arm": "shoulder", "forearm": "elbow", "thigh": "hip", "shin": "knee"}
"""Each with the joint at which it starts."""
REGION_ITEMS = [(name, label(name), "") for name in REGIONS]
PINNABLE_ITEMS = [item for item in REGION_ITEMS if item[0].endswith(("hand", "foot"))]
PART_ITEMS = [(f"{side}_{part}", label(f"{side}_{part}"), "") for side in SIDES for part in LIMB_PARTS]
_BLUE, _PINK, _GREEN, _PURPLE = (0.1, 0.5, 1), (1, 0.25, 0.55), (0.15, 0.9, 0.45), (0.7, 0.35, 1)
REGION_COLOURS = (_BLUE, _PINK, _GREEN, _PURPLE, (1, 0.9, 0.15), (1, 0.2, 0.1), (1, 0.55, 0.1))
KIND_ITEMS = [
    ("LANDMARK", "Landmark", "", "TRACKER", 0),
    ("PIN", "Pin", "", "PINNED", 1),
    ("CONTACT", "Contact", "", "MOD_DYNAMICPAINT", 2),
    ("FLIP", "Flip", "", "ARROW_LEFTRIGHT", 3),
]


def redraw(self: Any, context: bpy.types.Context) -> None:
    for area in context.screen.areas if context.screen else ():
        area.tag_redraw()


class Piece(bpy.types.PropertyGroup):
    text: StringProperty()


class Stash(bpy.types.PropertyGroup):
    """Arrays, which `stash.py` reads and writes."""

    digest: StringProperty()
    parcel: StringProperty()
    rest: CollectionProperty(
        description="Parcels of further rows, since a long one is slow to read and write", type=Piece
    )


class Correction(bpy.types.PropertyGroup):
    """Its `name` is that of the landmark, the region or the part of a limb."""

    kind: EnumProperty(items=KIND_ITEMS, options=set())
    first: IntProperty(name="From", description="First frame on which this holds", options=set())
    last: IntProperty(name="To", description="Last frame on which this holds", options=set())
    pixel: FloatVectorProperty(name="Pixel", description="In the picture, from its top left", size=2, options=set())
    point: FloatVectorProperty(name="Spot", subtype="TRANSLATION", options=set(), update=redraw)
    normal: FloatVectorProperty(default=(0, 0, 1), subtype="DIRECTION", options=set())
    touching: BoolProperty(name="Touching", description="Hold it on the set, or else let it go", options=set())
    towards_camera: BoolProperty(name="Towards Camera", description="Or else it points away", options=set())


class Reference(bpy.types.PropertyGroup):
    camera: PointerProperty(name="Camera", type=bpy.types.Object, poll=lambda self, obj: obj.type == "CAMERA")
    picture: PointerProperty(type=bpy.types.ID)
    seen: PointerProperty(description="The frames, and the landmarks on them as the eyes saw them", type=Stash)
    corrections: CollectionProperty(type=Correction)
    active: IntProperty(name="Correction", options=set())
    solved: PointerProperty(description="The corrections as they were when last solved", type=Stash)
    set_softness: BoolProperty(name="Seat", description="Say how soft the seat is. Otherwise the picture decides")
    seat_give_cm: FloatProperty(
        name="Gives (cm)",
        description="How far the body may sink in: 0 for a bench, about 10 for a deep sofa",
        default=5,
        min=0,
        max=20,
        precision=0,
        options=set(),
    )
    marks: PointerProperty(description="Where the body touches the set, in the armature object's space", type=Stash)
    marked_at: FloatVectorProperty(description="Where the armature object stood then", size=(4, 4), subtype="MATRIX")
    attitude: PointerProperty(description="The pose before it was first placed, and as last placed", type=Stash)


class Display(bpy.types.PropertyGroup):
    contacts: BoolProperty(
        name="Show Contacts", description="Colour what touches, on the body and on the set", update=redraw
    )


def take_of(rig: bpy.types.Object) -> bpy.types.Action | None:
    """The recovered take that plays on the rig, as its action or from the NLA."""
    if not (animation := rig.animation_data):
        return None
    strips = [strip for track in animation.nla_tracks if not track.mute for strip in track.strips]
    actions = [animation.action, *(strip.action for strip in reversed(strips))]
    return next((action for action in actions if action and "sahmr_in_place" in action), None)


def reference_of(rig: bpy.types.Object) -> Reference:
    return (take_of(rig) or rig).sahmr_reference


CLASSES = (Piece, Stash, Correction, Reference, Display)


def register() -> None:
    bpy.types.Object.sahmr_reference = PointerProperty(type=Reference)
    bpy.types.Action.sahmr_reference = PointerProperty(type=Reference)
    bpy.types.Scene.sahmr_display = PointerProperty(type=Display)


def unregister() -> None:
    del bpy.types.Object.sahmr_reference, bpy.types.Action.sahmr_reference, bpy.types.Scene.sahmr_display
