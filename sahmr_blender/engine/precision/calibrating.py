"""Finds the sensors' places on the skin, their frame, their clock and the wearer's shape, along with the poses."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import roma
import torch
from torch import Tensor

from ..body.arrays import free_body
from ..body.skeleton import JOINTS
from ..solver.solve import DAMPING, Term, normal_equations, solve
from ..solver.state import POSE, State
from .clock import RoughMatch, bone_middles
from .mounting import LEAST_ERRORS, SOURCE_BONE, Mounting, Tracked
from .readings import readings_at

SLACKS = (8.0, 4.0, 2.0, 1.0, 1.0, 1.0, 1.0)
"""One for each round. At first the body may be far from the readings."""
STANDOFF_M, STANDOFF_ERROR_M = 0.02, 0.01
"""How far outside the skin a sensor's middle is."""
STEP_SIZES = (0.05, 0.05, 0.05, 0.4, 0.4, 0.4)
CLOCK_STEP_S = 0.05
MEMORY = 0.7
"""How much earlier windows count. Straps slip and clocks drift, so they fade."""


def first_mounting(guess: RoughMatch, body: State, times_s: np.ndarray) -> tuple[Mounting, Tensor]:
    """The mounts as they lie on `body`, and how far (F, 3) the sensors would have the whole of it move."""
    sensors = guess.sensors
    readings = readings_at(sensors, times_s + guess.late_s)
    bones = [JOINTS.index(name) for name in (*(sensor.bone for sensor in sensors), SOURCE_BONE)]
    R, origin = torch.tensor(guess.R_host_tracker).float(), torch.tensor(guess.origin).float()
    frame, place = R.expand(len(body), 1, 3, 3), origin
    if guess.space == "source":
        frame, place = body.turns[:, :1] @ R, body.pelvis[:, None] + body.turns[:, :1] @ origin
    heard, turns = torch.tensor(readings.heard)[..., None], body.turns[:, bones[:-1]]
    positions = place + (frame @ torch.tensor(readings.positions).float()[..., None])[..., 0]
    gaps = torch.where(heard, positions - bone_middles()(body.posed)[:, bones[:-1]], torch.nan)
    shared = gaps.nanmean(1).nan_to_num() * (guess.space != "source")
    offsets = (turns.mT @ (gaps - shared[:, None])[..., None])[..., 0].nanmedian(0)[0].nan_to_num()
    mountings = roma.special_procrustes(
        (heard[..., None] * turns.mT @ frame @ torch.tensor(readings.rotations).float()).sum(0)
    )

    at_rest = State(torch.eye(3).expand(1, body.turns.shape[1], 3, 3), torch.zeros(1, 3), body.betas)
    root = torch.tensor(free_body().rest_joints(body.betas.numpy())[0]).float()
    spots = torch.cat([bone_middles()(at_rest.posed)[0, bones[:-1]] + offsets, origin[None]]) + root
    from_first_vertex = spots - torch.tensor(free_body().rest_vertices(body.betas.numpy())[0]).float()
    if guess.space != "source":
        from_first_vertex[-1] = origin
    arrays = from_first_vertex, torch.cat([mountings, R[None]]), LEAST_ERRORS.expand(len(sensors), 2)
    unknown = torch.zeros(6 * len(bones) + 1, 6 * len(bones) + 1, dtype=torch.float64)
    mounting = Mounting(sensors, guess.space, guess.late_s, np.zeros(len(bones), int), *arrays, unknown)
    return mounting.anchored(body.betas), shared


def calibrate(
    mounting: Mounting, state: State, times_s: np.ndarray, terms: Sequence[Term], slacks: Sequence[float] = SLACKS
) -> tuple[Mounting, State]:
    """`terms` must not join frames. A round solves the poses, then moves the mounts, allowing for how poses follow."""
    earlier = MEMORY * mounting.certainty
    drift = torch.zeros(len(earlier), dtype=torch.float64)
    for slack in slacks:
        tracked = Tracked(mounting, times_s, slack)
        state = solve(state, [*terms, tracked], rounds=1, steps=2)
        curvature, pull = _equations(tracked, state, terms)
        own = slice(state.unknowns - POSE, None)
        curvature[own, own] += earlier
        pull[own] += earlier @ drift
        sizes = torch.tensor([*[1.0] * own.start, *STEP_SIZES * len(mounting.vertices), CLOCK_STEP_S])
        step = -torch.linalg.solve(curvature + (sizes**-2).diag(), pull)[own]
        drift += step
        mounting = replace(mounting.moved(step.float()), certainty=curvature[own, own]).anchored(state.betas)
        if slack == 1:  # A sensor on a crease or on loose cloth is believed less.
            mounting = replace(
                mounting, errors=(usual_misses(tracked, state).nan_to_num() / 1.5).clamp(min=LEAST_ERRORS)
            )
    return mounting, solve(state, [*terms, Tracked(mounting, times_s)], rounds=1, steps=2)


def _equations(tracked: Tracked, state: State, terms: Sequence[Term]) -> tuple[Tensor, Tensor]:
    """The curvature and gradient by the shape and the mounting, with each frame's pose eliminated."""
    residuals, unknowns = tracked.with_mounting_slopes(state), state.unknowns
    slopes = residuals.slopes.double()
    curvature, gradient = slopes.mT @ slopes, (slopes.mT @ residuals.values.double()[..., None])
    blocks, others = normal_equations(state, terms)
    curvature[:, :unknowns, :unknowns] += blocks[:, :, 0]
    gradient[:, :unknowns, 0] += others
    own, coupling = curvature[:, :POSE, :POSE] + DAMPING.diag(), curvature[:, :POSE, POSE:]
    following = torch.linalg.solve(own, coupling).mT
    shared = (curvature[:, POSE:, POSE:] - following @ coupling).sum(0)
    pull = (gradient[:, POSE:] - following @ gradient[:, :POSE]).sum(0)[:, 0]

    mounting, shapes = tracked.mounting, unknowns - POSE
    for mount in range(mounting.worn):
        normal, at = torch.tensor(free_body().normals[mounting.vertices[mount]]).double(), shapes + 6 * mount
        off = (mounting.offsets[mount].double() @ normal - STANDOFF_M) / STANDOFF_ERROR_M
        weight = 1 / (1 + (off / 3) ** 2) / STANDOFF_ERROR_M
        shared[at : at + 3, at : at + 3] += weight / STANDOFF_ERROR_M * normal[:, None] * normal
        pull[at : at + 3] += weight * off * normal
    return shared, pull


def usual_misses(tracked: Tracked, state: State) -> Tensor:
    """(S, 2) how far each sensor is from its mount, in metres and radians. NaN for what it never measured."""
    misses = tracked.misses(state).values.view(len(state), -1, 2, 3).norm(dim=-1)
    return torch.where(tracked.trust > 0, misses, torch.nan).nanquantile(0.7, 0)
