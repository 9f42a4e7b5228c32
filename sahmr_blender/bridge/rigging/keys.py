"""Writes whole F-curves at once."""

import bpy
import numpy as np

from ...engine.steps import Steps, at_once
from .. import compat
from ..drafts import Drafts
from .motion import Channels

_INTERPOLATIONS = bpy.types.Keyframe.bl_rna.properties["interpolation"].enum_items
_VECTORS = ("co", "handle_left", "handle_right")
_ENUMS = ("interpolation", "handle_left_type", "handle_right_type", "easing", "type")
_EASING = ("back", "amplitude", "period")
_Keys = dict[str, np.ndarray]


def new_action(owner: bpy.types.ID, name: str) -> bpy.types.Action:
    """An empty action that plays on `owner`. The one that played before stays in the file."""
    action = bpy.data.actions.new(name)
    compat.assign_action(owner, action)
    return action


def draft_action(drafts: Drafts, owner: bpy.types.Object, name: str) -> bpy.types.Object:
    """An Empty in the owner's place, on which a new action plays. So it can be keyed while the owner plays its own."""
    holder = drafts.scaffold(bpy.data.objects.new(f".{owner.name}", None))
    holder.matrix_world = owner.matrix_world
    compat.assign_action(holder, drafts.add(bpy.data.actions.new(name)), owner.name)
    return holder


def write(owner: bpy.types.ID, frames: np.ndarray, channels: Channels, interpolation: str = "LINEAR") -> None:
    """Replaces curves in the action that plays on `owner`. A channel that never changes gets one key."""
    at_once(writing(owner, frames, channels, interpolation))


def writing(owner: bpy.types.ID, frames: np.ndarray, channels: Channels, interpolation: str = "LINEAR") -> Steps[None]:
    """`write` in steps, for a draft."""
    for done, (path, values) in enumerate(channels.items()):
        rows = slice(None) if max(map(np.ptp, values.T)) > 1e-6 else slice(1)
        for curve, column in zip(_curves(owner, path, values), values.T, strict=True):
            fill(curve, _new_keys(frames[rows], column[rows], interpolation))
            yield done / len(channels)


def splicing(
    owner: bpy.types.ID, frames: np.ndarray, channels: Channels, weight: np.ndarray, span: tuple[int, int]
) -> Steps[None]:
    """Replaces the keys within `span`, mixing the curves as they were with (F,) `weight` of the new values."""
    first, last = owner.animation_data.action.curve_frame_range
    pinned = [frame for frame in (span[0] - 1, span[1] + 1) if first <= frame <= last]
    mixed = np.flatnonzero((weight < 1) | (frames == frames[:1]))
    for done, (path, values) in enumerate(channels.items()):
        curves = _curves(owner, path, values)
        flip_rest = False
        if len(frames) and all(curve.keyframe_points for curve in curves):
            old = np.array([[curve.evaluate(frame) for curve in curves] for frame in frames[mixed].tolist()])
            if path.endswith("quaternion"):
                values = values * np.copysign(1, values[0] @ old[0])
                old *= np.copysign(1, (old * values[mixed]).sum(1, keepdims=True))
                flip_rest = values[-1] @ [curve.evaluate(frames[-1]) for curve in curves] < 0
            values = values.astype(float)
            values[mixed] = old + weight[mixed, None] * (values[mixed] - old)
            if path.endswith("quaternion"):
                values /= np.linalg.norm(values, axis=1, keepdims=True)
        for curve, column in zip(curves, values.T, strict=True):
            _replace(curve, span, pinned, _new_keys(frames, column, "LINEAR"), flip_rest)
            yield done / len(channels)


def write_curve(curve: bpy.types.FCurve, frames: np.ndarray, values: np.ndarray, slopes: np.ndarray | None) -> None:
    """Replaces one curve: by cubics with these slopes at its keys, or else by straight lines."""
    keys = _new_keys(frames, values, "LINEAR" if slopes is None else "BEZIER")
    if slopes is not None:
        thirds, tangents = np.pad(np.diff(frames), 1, "edge")[:, None] / 3, np.column_stack([frames * 0 + 1, slopes])
        aligned = bpy.types.Keyframe.bl_rna.properties["handle_left_type"].enum_items["ALIGNED"].value
        for side, reach in (("handle_left", -thirds[:-1]), ("handle_right", thirds[1:])):
            keys[side] = (keys["co"] + reach * tangents).astype(np.float32)
            keys[f"{side}_type"] = np.full(len(frames), aligned, np.int32)
    fill(curve, keys)


def contents(curve: bpy.types.FCurve) -> _Keys:
    keys = {name: _read(curve, name) for name in _VECTORS + _ENUMS}
    eased = (keys["interpolation"] > _INTERPOLATIONS["BEZIER"].value).any()
    return keys | {name: _read(curve, name) for name in _EASING if eased}


def refill(owner: bpy.types.ID, curves: dict[tuple[str, int], _Keys]) -> None:
    """Gives curves of the action that plays on `owner` the `contents` of others, by data path and index."""
    for (path, index), keys in curves.items():
        fill(compat.ensure_fcurve(owner, path, index), keys)


def insert(owner: bpy.types.ID, frame: int, channels: Channels) -> None:
    """One key on each channel, with the user's interpolation."""
    for path, values in channels.items():
        curves = _curves(owner, path, values)
        away = path.endswith("quaternion") and values[0] @ [curve.evaluate(frame) for curve in curves] < 0
        for curve, value in zip(curves, -values[0] if away else values[0], strict=True):
            curve.keyframe_points.insert(frame, value)


def _curves(owner: bpy.types.ID, path: str, values: np.ndarray) -> list[bpy.types.FCurve]:
    bone = path.split('"')[1] if path.startswith("pose.bones") else ""
    return [compat.ensure_fcurve(owner, path, index, bone) for index in range(values.shape[1])]


def _read(curve: bpy.types.FCurve, name: str) -> np.ndarray:
    count = len(curve.keyframe_points)
    values = np.empty((count, 2) if name in _VECTORS else count, np.int32 if name in _ENUMS else np.float32)
    curve.keyframe_points.foreach_get(name, values.ravel())
    return values


def _new_keys(frames: np.ndarray, values: np.ndarray, interpolation: str) -> _Keys:
    modes = np.full(len(frames), _INTERPOLATIONS[interpolation].value, np.int32)
    return {"co": np.column_stack([frames, values]).astype(np.float32), "interpolation": modes}


def fill(curve: bpy.types.FCurve, keys: _Keys) -> None:
    """The keys must be in order: Blender's own sort takes quadratic time."""
    points = curve.keyframe_points
    points.clear()
    points.add(len(keys["co"]))
    for name, values in keys.items():
        points.foreach_set(name, values.ravel())
    curve.update()


def _replace(curve: bpy.types.FCurve, span: tuple[int, int], pinned: list[int], new: _Keys, flip_rest: bool) -> None:
    """Swaps the keys within `span` for `new`. Keys on the `pinned` frames keep the curve as it was on either side."""
    points = curve.keyframe_points
    for frame, value in [(frame, curve.evaluate(frame)) for frame in pinned if points and frame not in curve.range()]:
        points.insert(frame, value, options={"FAST"})
    count = len(points)
    points.add(len(new["co"]))  # These have Blender's defaults for all that `new` leaves out.
    keys = contents(curve)
    for name, values in new.items():
        keys[name][count:] = values
    before, after = (
        np.flatnonzero(side) for side in (keys["co"][:count, 0] < span[0], keys["co"][:count, 0] > span[1])
    )
    for name in _VECTORS if flip_rest else ():
        keys[name][after, 1] *= -1
    order = np.r_[before, count : len(points), after]
    fill(curve, {name: values[order] for name, values in keys.items()})
