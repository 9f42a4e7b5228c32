"""Copies an action a curve at a time, since Blender's own copy of a long take lasts several ticks."""

import bpy

from ...engine.steps import Steps, at_once
from .. import compat
from ..drafts import Drafts
from . import keys

_OF_CURVES = ("extrapolation", "auto_smoothing", "color_mode", "color", "mute", "lock", "hide", "select")
_OF_GROUPS = ("mute", "lock", "select", "show_expanded", "show_expanded_graph", "use_pin", "color_set")
_OF_ACTIONS = ("frame_start", "frame_end", "use_frame_range", "use_cyclic")


def can_copy(owner: bpy.types.Object) -> bool:
    """Whether the action that plays on `owner` holds nothing that `draft_copy` would leave out."""
    action, curves = owner.animation_data.action, compat.fcurves(owner)
    return (
        len(curves) == len(compat.action_fcurves(action)) == len({(c.data_path, c.array_index) for c in curves})
        and len(getattr(action, "slots", ())) <= 1
        and not action.pose_markers
        and not any(curve.modifiers or curve.sampled_points for curve in curves)
        and not any(curve.group and curve.group.color_set == "CUSTOM" for curve in curves)
    )


def draft_copy(drafts: Drafts, owner: bpy.types.Object) -> Steps[bpy.types.Object]:
    """Like `keys.draft_action`, with a copy of the action that plays on `owner`."""
    action = drafts.watch(owner.animation_data.action)
    drafts.rely_on(lambda: owner.animation_data and owner.animation_data.action)
    holder = keys.draft_action(drafts, owner, action.name)
    copy, count = holder.animation_data.action, len(compat.fcurves(owner))
    _copy(action, copy, _OF_ACTIONS)
    declared = [each.identifier for each in action.bl_rna.properties if each.is_runtime]
    for name in set(action.keys()) - set(declared):
        copy[name] = action[name]
    for name in declared:
        yield from _copying_declared(action, copy, name)
    for index in range(count):
        curve = compat.fcurves(owner)[index]
        twin = compat.ensure_fcurve(holder, curve.data_path, curve.array_index, curve.group.name if curve.group else "")
        _copy(curve, twin, _OF_CURVES)
        if curve.group:
            _copy(curve.group, twin.group, _OF_GROUPS)
        contents = keys.contents(curve)
        yield None
        keys.fill(twin, contents)
        yield index / count
    return holder


def _copy(source: bpy.types.bpy_struct, target: bpy.types.bpy_struct, names: tuple[str, ...]) -> None:
    for name in names:
        if (value := getattr(source, name)) != getattr(target, name):
            setattr(target, name, value)


def _copying_declared(source: bpy.types.bpy_struct, target: bpy.types.bpy_struct, name: str) -> Steps[None]:
    """A property that an add-on declares. No item of a list is held over a pause, since adding one moves them."""
    if not source.is_property_set(name):
        return
    value = getattr(source, name)
    if isinstance(value, bpy.types.PropertyGroup):
        for each in value.bl_rna.properties.keys()[1:]:  # The first is `rna_type`.
            yield from _copying_declared(value, getattr(target, name), each)
    elif isinstance(value, bpy.types.bpy_prop_collection):
        for index in range(len(value)):
            item, twin = value[index], getattr(target, name).add()
            for each in item.bl_rna.properties.keys()[1:]:
                at_once(_copying_declared(item, twin, each))
            yield None
    elif not source.is_property_readonly(name):
        setattr(target, name, value)
