"""Results for the delivery tests: motion capture with its natural creep, and made-up ones that need no other data."""

from dataclasses import replace

import bpy
import numpy as np

from sahmr_blender.bridge import drafts
from sahmr_blender.bridge.rigging import landing
from sahmr_blender.bridge.rigging.rig import activate
from sahmr_blender.engine.body.arrays import free_body
from sahmr_blender.engine.transfer import conversion, rotations, timing
from tests.blender.helpers import add_mesh, stroll

STATURE_M = 1.7


def captured(clip, first, last):
    """A take of a CMU clip on the ground z = 0, and the height of its seat, if it sits."""
    from training.corpus import Flag, load_clip

    motion, body, betas = load_clip(clip), free_body(), np.zeros(10)
    poses = rotations.to_rotvec(motion.rotations[first:last].numpy().astype(float))
    poses = np.concatenate([poses, np.tile(body.relaxed_hands, (len(poses), 1, 1))], 1)
    trans = motion.pelvis[first:last].numpy() - body.rest_joints(betas)[0].astype(float)
    figure = conversion.figure_of(body, betas)
    posed = conversion.poses_of(figure, poses, trans)
    feet = np.stack([figure.skin(posed, figure.pads[f"{side}_foot"]) for side in ("left", "right")], 1)
    lowest, speed = feet[..., 2].min(2), np.linalg.norm(np.gradient(feet, axis=0), axis=-1).min(2) * 30
    trans[:, 2] -= (floor := timing.blurred(lowest.min(1, keepdims=True), 4))[:, 0]
    strength = np.zeros((1, len(poses), 7))
    strength[0, :, :2] = (lowest - floor < 0.03) & (speed < 0.3)
    seat = figure.skin(posed, figure.pads["seat"])[..., 2].min(1) - floor[:, 0]
    strength[0, :, 5] = (motion.flags[first:last].numpy() & Flag.SITS > 0) & (seat < seat[-1] + 0.005)
    touching = (body.v_template[:, 1] < body.v_template[:, 1].min() + 0.01) | (body.regions == 5) & strength[
        ..., 5
    ].any()
    result = stroll(np.arange(1, len(poses) + 1))
    changes = {"poses": poses[None], "trans": trans[None], "betas": 0 * result.betas, "contact_strength": strength}
    return replace(result, vertex_contact=0.9 * touching[None], **changes), seat[-1]


def ground(slope=0.0):
    corners = [(x, y, slope * x) for x, y in ((-9, -9), (9, -9), (9, 9), (-9, 9))]
    return add_mesh("Ground", corners, [(0, 1, 2, 3)])


def landed(result):
    """The result's rig, active: keyed for a take, or posed for one frame."""
    bpy.context.scene.render.fps = 30
    rig = landing.new_rig(bpy.context, result, 0)
    (landing.key_take if len(result.frames) > 1 else landing.pose_photo)(bpy.context, rig, result)
    bpy.context.view_layer.update()
    return rig


def splice(rig, result, span):
    drafts.landed(lambda draft: landing.draft_splices(draft, rig, [(result, span)], lambda holder: iter(())))
    bpy.context.view_layer.update()


def apply(rig, target):
    activate(bpy.context, rig)
    assert bpy.ops.sahmr.apply_to_character(target=target.name) == {"FINISHED"}


def joints(armature, frames, names=None):
    """(F, n, 3) heads of bones in the world."""
    rows = []
    for frame in frames:
        bpy.context.scene.frame_set(int(frame))
        bones = armature.pose.bones
        rows.append([armature.matrix_world @ bones[name].head for name in names or bones.keys()])
    return np.array(rows)
