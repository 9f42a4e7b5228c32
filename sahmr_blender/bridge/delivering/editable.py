"""Make Editable: few keys, IK targets at the contacts, and a layer for the animator's fixes."""

from collections.abc import Iterator
from contextlib import contextmanager

import bpy

from ...engine.errors import RecoveryError
from .. import compat
from ..rigging import keys
from ..settings import is_rig, metres_per_unit
from ..tasks import Report
from . import ik_targets, layers, sparse_keys

LEAST_FRAMES = 3
_DENSE, _TOLERANCE = "sahmr_dense", "sahmr_tolerance_m"
"""On a thinned action: the action with a key on every frame that it was made from, and how closely it follows it."""
_FIXES = "sahmr_fixes"
"""On a restored action: the layer that comes back if it is made editable again."""


def make_editable(armature: bpy.types.Object, tolerance_m: float) -> Report:
    """On an armature that is editable already, it thins the take afresh and keeps the fixes."""
    layers.check_editable(armature)
    if is_rig(armature) and armature.data.library:
        raise RecoveryError(f"The bones of '{armature.name}' are linked from another file. Make them local first.")
    if _thinned(armature):
        with beneath_fixes(armature, tolerance_m):
            before = sparse_keys.count(armature)
    else:
        if len(layers.action_frames(armature)) < LEAST_FRAMES:
            raise RecoveryError(f"'{armature.name}' has no take to thin. Recover Motion, or apply a take to it first.")
        before = sparse_keys.count(armature)
        with _alone_in_the_stack(armature):
            thinned = _thin_a_copy(armature, tolerance_m)
        _stack(armature, thinned, thinned[_DENSE].get(_FIXES) or _new_fixes(armature))
        _refresh()
    after = key_count(armature)
    return Report(f"Kept {after:,} of {before:,} keys ({after / before:.0%}). New keys go into the Fixes layer")


def key_count(armature: bpy.types.Object) -> int:
    """How many keys its take had once thinned, or 0 if it is not editable."""
    return thinned["sahmr_keys"] if (thinned := _thinned(armature)) else 0


def restore(armature: bpy.types.Object) -> Report:
    """Back to a key on every frame. The thinned take and the fixes stay in the file as actions."""
    layers.check_editable(armature)
    if not (thinned := _thinned(armature)):
        raise RecoveryError(f"'{armature.name}' has a key on every frame already. There is nothing to restore.")
    animation, thinned.use_fake_user = armature.animation_data, True
    fixes = animation.action
    _play_dense(armature, thinned)[_FIXES] = fixes
    animation.nla_tracks.remove(animation.nla_tracks[layers.TAKE_TRACK])
    animation.action_blend_type = "REPLACE"
    if is_rig(armature):
        ik_targets.remove(armature)
    _refresh()
    return Report(f"'{armature.name}' has a key on every frame again")


@contextmanager
def beneath_fixes(armature: bpy.types.Object, tolerance_m: float | None = None) -> Iterator[None]:
    """Inside, an editable armature plays its dense take as its action. Whatever plays at the end is thinned again."""
    if not (thinned := _thinned(armature)):
        yield
        return
    fixes = armature.animation_data.action or _new_fixes(armature)
    with _alone_in_the_stack(armature):
        dense = _play_dense(armature, thinned)
        try:
            yield
            renewed = _thin_a_copy(armature, tolerance_m or thinned[_TOLERANCE])
            thinned.use_fake_user, thinned = True, renewed  # The animator may have changed its keys.
        finally:
            _stack(armature, thinned, fixes)
            if dense != thinned[_DENSE]:
                bpy.data.actions.remove(dense)
    _refresh()


def _new_fixes(armature: bpy.types.Object) -> bpy.types.Action:
    return bpy.data.actions.new(f"{armature.name} Fixes")


def _thinned(armature: bpy.types.Object) -> bpy.types.Action | None:
    strip = layers.take_strip(armature)
    return strip.action if strip and strip.action and strip.action.get(_DENSE) else None


@contextmanager
def _alone_in_the_stack(armature: bpy.types.Object) -> Iterator[None]:
    animation = armature.animation_data
    animation.use_nla, animation.action_blend_type, animation.action_influence = False, "REPLACE", 1
    try:
        yield
    finally:
        animation.use_nla = True


def _play_dense(armature: bpy.types.Object, thinned: bpy.types.Action) -> bpy.types.Action:
    """A copy of the thinned action, which holds the take's corrections, with the keys that it had before."""
    compat.assign_action(armature, thinned[_DENSE])
    curves = {(curve.data_path, curve.array_index): keys.contents(curve) for curve in compat.fcurves(armature)}
    armature.animation_data.action = None
    dense = thinned.copy()
    dense.name = thinned[_DENSE].name
    del dense[_DENSE]
    compat.assign_action(armature, dense)
    keys.refill(armature, curves)
    if is_rig(armature):
        ik_targets.switch_off(armature)
    return dense


def _thin_a_copy(armature: bpy.types.Object, tolerance_m: float) -> bpy.types.Action:
    dense, frames = armature.animation_data.action, layers.action_frames(armature)
    thinned = dense.copy()
    thinned.name, thinned[_DENSE], thinned[_TOLERANCE] = f"{armature.name} Editable", dense, tolerance_m
    armature.animation_data.action = None
    compat.assign_action(armature, thinned)
    if len(frames) >= LEAST_FRAMES:
        planted = ik_targets.key(armature, frames) if is_rig(armature) else layers.plants(dense, frames)
        sparse_keys.thin(armature, frames, tolerance_m, planted, metres_per_unit(bpy.context.scene))
    thinned["sahmr_keys"] = sparse_keys.count(armature)
    return thinned


def _stack(armature: bpy.types.Object, take: bpy.types.Action, fixes: bpy.types.Action) -> None:
    animation, old = armature.animation_data, layers.take_strip(armature)
    delay = old.frame_start - old.action_frame_start if old else 0
    if old:
        track = animation.nla_tracks[layers.TAKE_TRACK]
        track.strips.remove(old)
    else:
        if muted := animation.nla_tracks.get(layers.TAKE_TRACK):
            muted.name = "Earlier Take"
        track = animation.nla_tracks.new()
        track.name = layers.TAKE_TRACK
    animation.action = None
    track.strips.new(take.name, round(take.frame_range[0] + delay), take)
    compat.assign_action(armature, fixes)
    animation.action_blend_type = "COMBINE"


def _refresh() -> None:
    scene = bpy.context.scene
    scene.frame_set(scene.frame_current, subframe=scene.frame_subframe)
