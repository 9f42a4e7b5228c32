"""Turns a Result into rigs: posed for a photo, keyed for a take. The `draft_` functions do so in steps."""

from collections.abc import Callable
from functools import partial

import bpy
import numpy as np
from mathutils import Matrix

from ...engine.body.arrays import BodyArrays
from ...engine.errors import RecoveryError
from ...engine.result import Result
from ...engine.steps import Steps, at_once, between
from .. import compat
from ..adjusting.correcting import corrections_of
from ..adjusting.reference import take_of
from ..delivering import editable
from ..drafts import Drafts, landed
from ..settings import RIG_VERSION
from . import bodies, copying, keys
from .motion import Motion, bone_path, hold
from .rig import CONTACT_GROUPS, get_weights, set_contacts, skin_of

BLEND_S = 0.15
"""How long a range that was solved again takes to fade in and out."""
MARKER_GAP_S = 0.5
"""Doubtful frames closer together than this share a marker."""
_VISIBLE = '["visible"]'
_TRAVEL = bone_path("root", "location")


def people(result: Result) -> list[int]:
    """Those who have a body on some frame."""
    return np.flatnonzero(result.present.any(1)).tolist()


def new_rig(context: bpy.types.Context, result: Result, person: int, name: str = "Human") -> bpy.types.Object:
    rig = landed(lambda drafts: draft_rig(drafts, result, person, name))
    context.view_layer.update()
    return rig


def pose_photo(context: bpy.types.Context, rig: bpy.types.Object, result: Result, person: int = 0) -> None:
    at_once(draft_pose(context.scene, rig, result, person))


def key_take(
    context: bpy.types.Context, rig: bpy.types.Object, result: Result, person: int = 0, *, in_place: bool = False
) -> None:
    landed(lambda drafts: draft_take(drafts, rig, result, person, in_place=in_place))
    context.scene.frame_set(context.scene.frame_current, subframe=context.scene.frame_subframe)


def draft_rig(drafts: Drafts, result: Result, person: int, name: str = "Human") -> Steps[bpy.types.Object]:
    """A rig of the person's shape, at rest."""
    return bodies.draft(drafts, result.betas[person, result.present[person]][0], name)


def draft_pose(scene: bpy.types.Scene, rig: bpy.types.Object, result: Result, person: int) -> Steps[None]:
    """Moves the armature object onto the ground under the person, and poses it with no keys."""
    result, body = yield from bodies.for_rig(rig, result, person)
    yield from _posing(scene, rig, result, person, body)


def draft_new_pose(drafts: Drafts, rig: bpy.types.Object, result: Result) -> Steps[None]:
    """A rig that is in the scene takes the shape and the pose of the result's first person, on landing."""
    body, betas = yield from bodies.draft_reshape(drafts, rig, result.betas[0, 0])
    result = yield from bodies.on_body(body, betas, result, 0)
    drafts.on_landing(lambda: at_once(_posing(bpy.context.scene, rig, result, 0, body)))


def _posing(
    scene: bpy.types.Scene, rig: bpy.types.Object, result: Result, person: int, body: BodyArrays
) -> Steps[None]:
    motion = yield from Motion.of(result, person, body, scene)
    rig.matrix_world = Matrix.Translation(motion.ground_world[0]) @ Matrix.Rotation(motion.heading[0], 4, "Z")
    hold(rig, (yield from motion.channels(rig)))
    yield None
    set_contacts(skin_of(rig), body, result.vertex_contact[person])
    _remember(rig, result, person)


def draft_take(
    drafts: Drafts, rig: bpy.types.Object, result: Result, person: int, *, in_place: bool
) -> Steps[bpy.types.Object]:
    """Keys the take into a new action, and returns what holds that until it lands on the rig.

    A rig fresh from `draft_rig` first moves to where the take starts.
    """
    skin = drafts.need(skin_of(rig))
    result, body = yield from between(0, 0.1, bodies.for_rig(rig, result, person))
    motion = yield from between(0.1, 0.2, Motion.of(result, person, body, bpy.context.scene))
    if fresh := "contact" not in skin.vertex_groups:
        rig.matrix_world = Matrix.Translation(motion.ground_world[0])
    holder = keys.draft_action(drafts, rig, f"{rig.name} Take")
    action, channels = holder.animation_data.action, (yield from motion.channels(rig))
    action["sahmr_in_place"] = in_place
    if in_place:
        channels[_TRAVEL] = np.broadcast_to(channels[_TRAVEL][0], channels[_TRAVEL].shape)
    yield from between(0.3, 1, keys.writing(holder, motion.frames, channels))
    _key_visibility(holder, result.frames, result.present[person])
    yield None
    touching = _touching(skin, body, result.vertex_contact[person])
    yield None

    def play() -> None:
        with editable.beneath_fixes(rig):
            if not fresh and not compat.fcurves(rig):
                _keep_pose(rig, list(channels), bpy.context.scene.frame_current)
            hold(rig, channels | {_VISIBLE: np.ones((1, 1))})
            compat.assign_action(rig, action)
        _remember(rig, result, person)

    yield from drafts.change(rig, play)
    yield from drafts.change(skin, lambda: set_contacts(skin, body, touching))
    yield from drafts.change(skin, lambda: _drive_skin(rig, skin))
    drafts.on_landing(lambda: _mark_doubts(bpy.context.scene, rig, result, person, (-np.inf, np.inf)))
    return holder


def is_in_place(rig: bpy.types.Object) -> bool:
    """Whether the rig's take was keyed without its travel."""
    return bool((take := take_of(rig)) and take["sahmr_in_place"])


def draft_splices(
    drafts: Drafts,
    rig: bpy.types.Object,
    patches: list[tuple[Result, tuple[int, int]]],
    note: Callable[[bpy.types.Object], Steps[None]],
) -> Steps[None]:
    """Blends the frames within each result's span into a copy of the rig's action. `note` gets what plays that copy."""
    skin, scene, solved = drafts.need(skin_of(rig)), bpy.context.scene, []
    for result, (first, last) in patches:
        result, body = yield from between(0, 0.1, bodies.for_rig(rig, result, 0))
        motion = yield from between(0, 0.1, Motion.of(result, 0, body, scene))
        solved.append((result, motion, (max(first, int(result.frames[0])), min(last, int(result.frames[-1])))))
    touching = _touching(skin, body, np.max([result.vertex_contact[0] for result, _, _ in solved], 0))
    yield None

    def splicing(holder: bpy.types.Object) -> Steps[None]:
        for done, (result, motion, span) in enumerate(solved):
            work = _splicing(rig, holder, motion, span, result.fps)
            yield from between(done / len(solved), (done + 1) / len(solved), work)

    def in_one_go() -> None:
        with editable.beneath_fixes(rig):
            if not (rig.animation_data and rig.animation_data.action):
                raise RecoveryError(f"'{rig.name}' has its take in the NLA. Choose it in the Action Editor.")
            compat.assign_action(rig, rig.animation_data.action.copy())
            at_once(splicing(rig))
        at_once(note(rig))

    def finish() -> None:
        set_contacts(skin, body, touching)
        _drive_skin(rig, skin)
        for result, _, span in solved:
            _mark_doubts(scene, rig, result, 0, span)
            _remember(rig, result, 0)

    take = take_of(rig)
    if take and take == rig.animation_data.action and not editable.key_count(rig) and copying.can_copy(rig):
        # Blender reports no change to these.
        drafts.rely_on(lambda: (corrections_of(scene, rig), take.sahmr_reference.camera))
        holder = yield from between(0.1, 0.5, copying.draft_copy(drafts, rig))
        yield from between(0.5, 0.9, splicing(holder))
        yield from between(0.9, 1, note(holder))
        drafts.on_landing(partial(compat.assign_action, rig, holder.animation_data.action))
    else:
        drafts.on_landing(in_one_go)
    drafts.on_landing(finish)


def _splicing(
    rig: bpy.types.Object, holder: bpy.types.Object, motion: Motion, span: tuple[int, int], fps: float
) -> Steps[None]:
    first, last = span
    rows = slice(*np.searchsorted(motion.frames, [first, last + 1]))
    channels = yield from motion.channels(rig, holder.matrix_world)
    channels = {path: values[rows] for path, values in channels.items()}
    if is_in_place(holder):
        del channels[_TRAVEL]
    yield None

    start, end = (round(frame) for frame in holder.animation_data.action.curve_frame_range)
    visibility = compat.ensure_fcurve(holder, _VISIBLE)
    frames = np.arange(min(start, first), max(end, last) + 1)
    was_seen = np.array([start <= frame <= end and visibility.evaluate(frame) > 0.5 for frame in frames.tolist()])
    inside = (frames >= first) & (frames <= last)

    # Fade only towards a neighbour that has a body.
    distance = np.full(rows.stop - rows.start, np.inf)
    for neighbour in np.intersect1d([first - 1, last + 1], frames[was_seen]):
        distance = np.minimum(distance, abs(motion.frames[rows] - neighbour))
    ramp = np.clip(distance / max(1, min(BLEND_S * fps, (last - first) / 2)), 0, 1)
    ramp[~np.isin(motion.frames[rows], frames[was_seen])] = 1
    yield None
    yield from keys.splicing(holder, motion.frames[rows], channels, ramp * ramp * (3 - 2 * ramp), span)
    _key_visibility(holder, frames, np.where(inside, np.isin(frames, motion.frames), was_seen))


def _touching(skin: bpy.types.Object, body: BodyArrays, vertex_contact: np.ndarray) -> np.ndarray:
    """The groups serve the rig's earlier actions too. What belongs to no region has no key to fade it."""
    return np.maximum(vertex_contact, get_weights(skin, "contact")) * (body.regions >= 0)


def _remember(rig: bpy.types.Object, result: Result, person: int) -> None:
    rig.sahmr.version = RIG_VERSION
    rig.sahmr.confidence = result.confidence[person, result.present[person]].mean()
    rig.sahmr.warnings = "\n".join(result.warnings)


def _keep_pose(rig: bpy.types.Object, paths: list[str], frame: int) -> None:
    """Saves a pose that has no keys, which the take would otherwise replace for good."""
    pose = {path: np.array(rig.path_resolve(path), ndmin=2) for path in paths}
    keys.new_action(rig, f"{rig.name} Pose")
    keys.write(rig, np.array([frame]), pose | {_VISIBLE: np.ones((1, 1))})


def _key_visibility(rig: bpy.types.Object, frames: np.ndarray, seen: np.ndarray) -> None:
    changes = np.flatnonzero(np.diff(seen, prepend=~seen[0]))
    keys.write(rig, frames[changes], {_VISIBLE: seen[changes, None].astype(float)}, "CONSTANT")


def _drive_skin(rig: bpy.types.Object, skin: bpy.types.Object) -> None:
    """Has the rig's keyed properties hide the mesh and fade its contact groups. Neither needs Python to run."""

    def drive(owner: bpy.types.bpy_struct, channel: str, source: str, expression: str) -> None:
        driver = owner.driver_add(channel).driver
        variable = driver.variables[0] if driver.variables else driver.variables.new()
        variable.name, variable.targets[0].id, variable.targets[0].data_path = "value", rig, source
        driver.expression = expression

    def mix(name: str, **settings: str) -> bpy.types.Modifier:
        modifier = skin.modifiers.get(name) or skin.modifiers.new(name, "VERTEX_WEIGHT_MIX")
        for setting, value in settings.items():
            setattr(modifier, setting, value)
        modifier.show_expanded = False
        return modifier

    for channel in ("hide_viewport", "hide_render"):
        drive(skin, channel, _VISIBLE, "value < 0.5")
    for group in CONTACT_GROUPS:
        fade = mix(f"Fade {group}", vertex_group_a=group, mix_mode="MUL", mix_set="A")
        drive(fade, "default_weight_b", f'["{group}"]', "value")
        mix(f"Copy {group}", vertex_group_a="contact", vertex_group_b=group, mix_mode="SET", mix_set="B")


def _mark_doubts(
    scene: bpy.types.Scene, rig: bpy.types.Object, result: Result, person: int, span: tuple[float, float]
) -> None:
    markers, label = scene.timeline_markers, f"Check {rig.name} to "
    for marker in [each for each in markers if each.name.startswith(label) and span[0] <= each.frame <= span[1]]:
        markers.remove(marker)
    inside = (result.frames >= span[0]) & (result.frames <= span[1])
    doubtful = result.frames[inside & (result.confidence[person] < Result.DOUBTFUL)]
    for stretch in np.split(doubtful, np.flatnonzero(np.diff(doubtful) > MARKER_GAP_S * result.fps) + 1):
        if len(stretch):
            markers.new(f"{label}{stretch[-1]}", frame=int(stretch[0])).select = False
