"""The settle job: the body is laid out rigidly, then the solver bends it as little as it can to rest on the set."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import roma
import torch
from torch import Tensor

from ..body.model import local_rotations, rescaled, world_turns
from ..body.skeleton import BODY_JOINTS, JOINTS, SIDES
from ..body.skin import PADS, free_model
from ..correcting.marks import marks
from ..errors import RecoveryError
from ..progress import Progress, silent
from ..recovery.assembly import on_set
from ..result import Result
from ..scene.cache import open_scene
from ..scene.scene import Scene
from ..scene.site import Site
from ..solver.collisions import SelfCollision
from ..solver.footing import Footing, Gaps
from ..solver.holds import Aimed, Held
from ..solver.priors import JointLimits, NearPose
from ..solver.solve import Term, solve
from ..solver.state import State, joint_markers
from . import neighbours, terrain
from .layout import PALMS, Layout, lay_out, leaning_pads, spot_under
from .placement import Placement, Settled
from .stance import ANKLES, BUTTOCKS, FEET, Figure, Stance
from .terrain import UP

_LIMB_TRUST = {"shoulder": 2.0, "elbow": 1.5, "wrist": 1.0, "hip": 1.0, "knee": 0.6, "ankle": 0.4, "foot": 1.0}
TRUST = torch.tensor([_LIMB_TRUST.get(name.rpartition("_")[2], 4.0) for name in JOINTS[:BODY_JOINTS]])
TRUST[0] = 12.0
"""The attitude is in the trunk and the head. The legs give most, and the arms make way."""
REST_ERROR_M, STRAY_ERROR_M, ROAM_ERROR_M = 0.002, 0.012, 0.05
FLAT_ERROR, SPLAY_ERROR = 0.02, 0.06
FLESH_M = 0.015
"""How far a sitter sinks into a seat of which nothing is said."""
MOST_SPOTS = 6
"""How many other spots are tried for a body that would be in someone."""
STUCK_M = 0.03
"""Deeper than this in the set at the end, the body did not fit."""


def settle_each(placements: list[Placement], progress: Progress = silent) -> Iterator[Settled | str]:
    """For each, the settled body, or why it cannot be settled."""
    for done, placement in enumerate(placements):
        progress("Settling", done, len(placements))
        try:
            yield settle(placement, open_scene(placement.scene))
        except RecoveryError as error:
            yield str(error)


def settle(placement: Placement, scene: Scene) -> Settled:
    """Given a spot that someone else takes up, the body goes to the nearest that has room."""
    settled, joints = _settle(placement, scene)
    if not neighbours.collide(joints, placement.others):
        return settled
    if placement.spot is not None:
        normal = UP if placement.normal is None else placement.normal
        for spot in islice(neighbours.free_spots(scene, placement.spot, normal, joints, placement.others), MOST_SPOTS):
            with suppress(RecoveryError):
                aside, its_joints = _settle(replace(placement, spot=spot), scene)
                fits = set(aside.result.warnings) <= set(settled.result.warnings)
                if fits and not neighbours.collide(its_joints, placement.others):
                    return aside
    warnings = (*settled.result.warnings, "It touches or cuts into another body. Choose a spot with more room.")
    return replace(settled, result=replace(settled.result, warnings=warnings))


@torch.no_grad()
def _settle(placement: Placement, scene: Scene) -> tuple[Settled, np.ndarray]:
    """As if it were alone, and with its joints (22, 3)."""
    rotations = roma.unitquat_to_rotmat(roma.quat_wxyz_to_xyzw(torch.tensor(placement.turns, dtype=torch.float32)))
    betas = rescaled(torch.tensor(placement.betas, dtype=torch.float32), torch.tensor(placement.size))
    attitude = State(world_turns(rotations[None, :BODY_JOINTS]), torch.zeros(1, 3), betas)
    figure = Figure.of(attitude, placement.pelvis)
    stance = Stance.of(figure, attitude.turns[0].numpy(), placement.touching)
    spot = spot_under(scene, figure, stance) if placement.spot is None else placement.spot
    normal = UP if placement.normal is None else placement.normal
    layout = lay_out(scene, figure, stance, spot, normal)
    if stance.lying:
        attitude = _tilted(attitude, scene, figure.moved(layout.shift))
        layout = lay_out(scene, Figure.of(attitude, placement.pelvis), stance, spot, normal)

    site = Site(scene, placement.pelvis + layout.shift)
    body = [NearPose(attitude, TRUST), JointLimits(), SelfCollision(), *_flat_feet(layout), *_steady_knees(attitude)]
    state, holds = _ready_to_bend(attitude, layout, site), _holds(layout, site)
    start, end = holds.markers(state.posed), holds.spots
    for share in (0.2, 0.4, 0.6, 0.8, 1, 1):  # By stages, so that a leg folds and does not swing round the other way.
        holds.spots = start.lerp(end, share)
        state = solve(state, [*body, holds, _pelvis_hold(0.03)], rounds=1, steps=2)

    # Feet and a seat keep their places. Other pads find the set's own surface, which keeps the rest of the body out.
    loose = [] if layout.seated else stance.others
    touching, figure = torch.zeros(1, len(PADS)), Figure.of(state, site.origin)
    touching[0, loose + leaning_pads(scene, figure)] = 1
    softness_m = FLESH_M * layout.seated if placement.softness_m is None else placement.softness_m
    sink = Gaps.of(state, site, softness_m).give[0, BUTTOCKS].min().item() * layout.seated
    body += [_holds(layout.refitted(figure), site, sink, loose), _pelvis_hold(0.1)]
    state = solve(state, [*body, Footing(site, touching, softness_m, reach_m=0.2)], rounds=4)

    found = Gaps.of(state, site, softness_m)
    warnings = layout.warnings
    if (found.gaps + found.give).min() < -STUCK_M:
        warnings += ("It does not fit there, and cuts into the set. Choose a spot with more room.",)
    rotations[:BODY_JOINTS] = local_rotations(state.turns[0])
    pelvis = layout.origin + (site.to_world(state.pelvis[0]) - layout.origin) / placement.size
    settled = Settled(_result(placement, rotations, pelvis, site, found, warnings), layout.origin)
    return settled, site.to_world(state.posed.joints[0, :BODY_JOINTS])


def _result(
    placement: Placement, rotations: Tensor, pelvis: np.ndarray, site: Site, gaps: Gaps, warnings: tuple[str, ...]
) -> Result:
    (body, skin), touching = free_model(), on_set(gaps)
    posed = body.pose(rotations, torch.tensor(placement.betas, dtype=torch.float32), torch.zeros(3))
    return Result(
        frames=np.zeros(1, int),
        fps=1.0,
        poses=roma.rotmat_to_rotvec(rotations).numpy()[None, None],
        trans=(pelvis - body.arrays.rest_joints(placement.betas)[0])[None, None],
        betas=placement.betas[None, None],
        keypoints=(body.keypoints(posed).numpy() + pelvis)[None, None],
        contact_strength=skin.most_by_region(touching).numpy()[None],
        vertex_contact=skin.on_vertices(touching.numpy()),
        confidence=np.ones((1, 1)),
        K=np.eye(3)[None],
        T_camera_world=np.eye(4)[None],
        warnings=warnings,
        marks=marks(site, gaps, touching)[None],
    )


def _tilted(attitude: State, scene: Scene, figure: Figure) -> State:
    """Someone who lies takes the slope under their whole body."""
    centres = figure.points[: len(PADS)]
    ground = terrain.heights(scene, centres, figure.points[:, 2].min() + 0.3, 0.6)
    across = (centres - centres.mean(0))[np.isfinite(ground)] * (1, 1, 0) + UP
    rises = ground[np.isfinite(ground)] - figure.points[:, 2].min()
    slope = np.linalg.solve(across.T @ across + 0.01 * np.eye(3), across.T @ rises)
    tilt = roma.rotvec_to_rotmat(torch.tensor([slope[1], -slope[0], 0], dtype=torch.float32).atan())
    return replace(attitude, turns=tilt @ attitude.turns)


def _ready_to_bend(attitude: State, layout: Layout, site: Site) -> State:
    """A straight leg that must shorten cannot tell which way to bend, so it starts a little bent."""
    rotations, figure = local_rotations(attitude.turns), Figure.of(attitude, site.origin)
    for side, foot in zip(SIDES, FEET, strict=True):
        lifts = [rest.point[2] - figure.points[rest.pad, 2] for rest in layout.rests if rest.pad in foot]
        if lifts and min(lifts) > 0.02 and not layout.seated:
            for part, angle in (("hip", -0.2), ("knee", 0.4), ("ankle", -0.2)):
                joint = JOINTS.index(f"{side}_{part}")
                rotations[0, joint] = rotations[0, joint] @ roma.rotvec_to_rotmat(torch.tensor([angle, 0, 0]))
    return replace(attitude, turns=world_turns(rotations))


def _tensor(values: list | np.ndarray) -> Tensor:
    return torch.tensor(np.array(values), dtype=torch.float32)[None]


def _holds(layout: Layout, site: Site, sink_m: float = 0, loose: Sequence[int] = ()) -> Held:
    pads = [rest.pad for rest in layout.rests]
    on_seat = torch.isin(torch.tensor([pads]), torch.tensor(BUTTOCKS)) & layout.seated
    spots = site.from_world(np.array([[rest.point for rest in layout.rests]]))
    spots[..., 2] -= sink_m * on_seat
    roams = ~on_seat & layout.seated | torch.isin(torch.tensor([pads]), torch.tensor(PALMS))
    stray_m = torch.where(roams, ROAM_ERROR_M, STRAY_ERROR_M)
    normals = _tensor([rest.normal for rest in layout.rests])
    firmness = _tensor([0.1 if pad in loose else 1 for pad in pads]) / REST_ERROR_M
    return Held(free_model()[1].centres.pick(pads), spots, normals, firmness, 1 / stray_m)


def _pelvis_hold(error_m: float) -> Term:
    """Over the spot, which keeps the body in balance."""
    weight = torch.full((1, 1), 1 / error_m)
    return Held(joint_markers().pick([0]), torch.zeros(1, 1, 3), _tensor([UP]), 0 * weight, weight)


def _steady_knees(attitude: State) -> list[Term]:
    """Legs fold in their own planes, and knees do not fall in or out."""
    hips, hinge = [JOINTS.index(f"{side}_hip") for side in SIDES], torch.eye(3)[0]
    return [Aimed(hip, hinge, attitude.turns[:, hip] @ hinge, torch.tensor([1 / SPLAY_ERROR])) for hip in hips]


def _flat_feet(layout: Layout) -> list[Term]:
    normals, terms = {rest.pad: rest.normal for rest in layout.rests}, []
    for side, (heel, ball), ankle in zip(SIDES, FEET, ANKLES, strict=True):
        for joint in (ankle, JOINTS.index(f"{side}_foot")) if heel in normals and ball in normals else ():
            terms.append(Aimed(joint, torch.eye(3)[1], _tensor(normals[heel]), torch.tensor([1 / FLAT_ERROR])))
    return list(terms)
