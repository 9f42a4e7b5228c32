"""Every difference between the Blender versions that we support."""

from typing import Any

import bpy

TURNS_VIDEO = bpy.app.version >= (4, 4)
"""Whether Blender obeys a video's rotation tag."""
_SLOTTED_ACTIONS = bpy.app.version >= (4, 4)


def assign_action(owner: bpy.types.ID, action: bpy.types.Action, slot: str = "") -> None:
    """Makes `action` play on `owner`. The one that played before stays in the file. `slot` names a new slot."""
    animation = owner.animation_data_create()
    if animation.action and animation.action != action:
        animation.action.use_fake_user = True
    animation.action = action
    if _SLOTTED_ACTIONS and animation.action_slot is None:
        suitable = animation.action_suitable_slots
        animation.action_slot = suitable[0] if suitable else action.slots.new(owner.id_type, slot or owner.name)


def _channels(owner: bpy.types.ID) -> Any:
    """What holds the `fcurves` and `groups` that play on `owner`."""
    action = owner.animation_data.action
    if not _SLOTTED_ACTIONS:
        return action
    layer = action.layers[0] if action.layers else action.layers.new("Layer")
    strip = layer.strips[0] if layer.strips else layer.strips.new(type="KEYFRAME")
    return strip.channelbag(owner.animation_data.action_slot, ensure=True)


def fcurves(owner: bpy.types.ID) -> list[bpy.types.FCurve]:
    """The curves of the action that plays on `owner`, if any."""
    animation = owner.animation_data
    if not (animation and animation.action) or (_SLOTTED_ACTIONS and animation.action_slot is None):
        return []
    return list(_channels(owner).fcurves)


def ensure_fcurve(owner: bpy.types.ID, data_path: str, index: int = 0, group: str = "") -> bpy.types.FCurve:
    """The curve for one number, in the action that plays on `owner`."""
    channels = _channels(owner)
    if (curve := channels.fcurves.find(data_path, index=index)) is None:
        curve = channels.fcurves.new(data_path, index=index)
        if group:
            curve.group = channels.groups.get(group) or channels.groups.new(group)
    return curve


def remove_fcurves(owner: bpy.types.ID, curves: list[bpy.types.FCurve]) -> None:
    """Takes curves out of the action that plays on `owner`."""
    for curve in curves:
        _channels(owner).fcurves.remove(curve)


def action_fcurves(action: bpy.types.Action) -> list[bpy.types.FCurve]:
    """All its curves, whatever it plays on."""
    if not _SLOTTED_ACTIONS:
        return list(action.fcurves)
    strips = [strip for layer in action.layers for strip in layer.strips]
    return [curve for strip in strips for bag in strip.channelbags for curve in bag.fcurves]
