"""Between a body model's parameters and a Figure's poses, and from the free body to a licensed one."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..body.arrays import BodyArrays, free_body
from ..body.licensed import LicensedBody
from ..body.skeleton import JOINTS, PARENTS, SHAPES
from ..result import Result
from ..steps import Steps, at_once
from . import rotations, timing
from .figure import HIPS, JOINT, R_STANDING_BODY, Figure, Poses
from .likeness import nearest_vertices
from .limbs import LIMBS
from .retarget import Performance, retarget

MOST_SHAPE = 8.0
_CREEP_M = 0.02
"""The model is to match the picture, so it undoes hardly more sliding than its own feet add."""
_SHAPE_PRIOR_M = 0.004
"""One unit of a shape value must gain this much in the measurements."""


def figure_of(body: BodyArrays, betas: np.ndarray) -> Figure:
    vertices = body.rest_vertices(betas) @ R_STANDING_BODY.T
    figure = Figure(body.J_regressor @ vertices, np.ones(len(JOINTS), bool), vertices, body.weights)
    if not isinstance(body, LicensedBody):
        return figure

    def bulges(turns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        elements = (_local(turns) - np.eye(3)).reshape(len(turns), -1, 9)
        offsets = [np.tensordot(elements[:, joint], each[rows], (1, 2)) for joint, each in body.correctives.items()]
        return np.sum(offsets, 0) @ R_STANDING_BODY.T

    return replace(figure, has=body.has, bulges=bulges)


def poses_of(figure: Figure, rotvecs: np.ndarray, trans: np.ndarray) -> Poses:
    """From a body's `poses` (F, 52, 3) and `trans` (F, 3), as a Result has them."""
    turns = rotations.from_rotvec(rotvecs.astype(float))
    for joint, parent in enumerate(PARENTS[1:], 1):
        turns[:, joint] = turns[:, parent] @ turns[:, joint]
    return figure.posed(turns @ R_STANDING_BODY.T, trans + figure.joints[0] @ R_STANDING_BODY)


def parameters_of(figure: Figure, poses: Poses) -> tuple[np.ndarray, np.ndarray]:
    """The reverse of `poses_of`."""
    return rotations.to_rotvec(_local(poses.turns)), poses.joints[:, 0] - figure.joints[0] @ R_STANDING_BODY


def _local(turns: np.ndarray) -> np.ndarray:
    world = turns @ R_STANDING_BODY
    return np.concatenate([world[:, :1], rotations.inverse(world[:, PARENTS[1:]]) @ world[:, 1:]], 1)


def converted(result: Result, person: int, model: LicensedBody, betas: np.ndarray) -> Steps[Result]:
    """The result with that person's `poses`, `trans` and `betas` for `model`. Its contacts hold as they did."""
    present = result.present[person]
    source, target = figure_of(free_body(), result.betas[person, present][0]), figure_of(model, betas)
    poses, trans, shapes = result.poses.copy(), result.trans.copy(), result.betas.copy()
    step = np.diff(result.frames).min() if len(result.frames) > 1 else 1
    for run in timing.runs(present):
        acted = poses_of(source, poses[person, run], trans[person, run])
        actor = Performance(source, acted, result.contacts[person, run], result.fps / step, most_creep_m=_CREEP_M)
        moved = yield from retarget(actor, target)
        poses[person, run], trans[person, run] = parameters_of(target, moved.poses)
    shapes[person, present] = betas
    touching = result.vertex_contact[:, free_vertices(model)]
    return replace(result, poses=poses, trans=trans, betas=shapes, vertex_contact=touching, vertices=None)


@lru_cache(maxsize=1)
def free_vertices(model: LicensedBody) -> np.ndarray:
    """(V,) the free body's vertex for each of the model's."""
    return at_once(nearest_vertices(figure_of(free_body(), np.zeros(SHAPES)), figure_of(model, np.zeros(SHAPES))))


def fitted_shape(model: LicensedBody, free_betas: np.ndarray) -> Steps[np.ndarray]:
    """(10,) the model's shape with the same stature, reach and girths.

    Models put their joints at different depths in the flesh, so mostly the skin is compared.
    """
    wanted, betas = _measurements(free_body(), free_betas), np.zeros(SHAPES)
    for _ in range(3):
        now = _measurements(model, betas)
        slopes = []
        for step in np.eye(SHAPES):
            yield None
            slopes.append(_measurements(model, betas + step) - now)
        system = np.vstack([np.column_stack(slopes), _SHAPE_PRIOR_M * np.eye(SHAPES)])
        step = np.linalg.lstsq(system, np.concatenate([wanted - now, -_SHAPE_PRIOR_M * betas]), rcond=None)[0]
        betas = (betas + step).clip(-MOST_SHAPE, MOST_SHAPE)
    return betas


def _measurements(body: BodyArrays, betas: np.ndarray) -> np.ndarray:
    """Metres, weighted. None depends on the mesh's fineness, or on just how its arms and legs are spread."""
    vertices = body.rest_vertices(betas) @ R_STANDING_BODY.T
    joints, (areas, parts) = body.J_regressor @ vertices, _surface(body)
    sole, stature = vertices[:, 2].min(), np.ptp(vertices[:, 2])
    leg, arm = LIMBS[0], LIMBS[2]
    figures = [5 * stature, *(joints[[leg.middle, arm.root], 2] - sole), joints[leg.root, 2] / 2 - sole / 2]
    figures += [joints[arm.root, 0] - joints[0, 0], *np.linalg.norm(arm.bones(joints), axis=1)]
    for start, end in (pair for limb in (leg, arm) for pair in ((limb.root, limb.middle), (limb.middle, limb.end))):
        offsets = vertices[parts[start]] - joints[start]
        across = np.cross(offsets, rotations.unit(joints[end] - joints[start]))
        figures.append(2 * _spread(across, areas[parts[start]] * body.weights[parts[start], start]).sum())
    trunk = parts[0]
    for height in (0.5, 0.56, 0.62, 0.68):
        band = np.exp(-((((vertices[trunk, 2] - sole) / stature - height) / 0.02) ** 2))
        figures += list(3 * _spread(vertices[trunk, :2], areas[trunk] * band))
    return np.array(figures)


@lru_cache(maxsize=2)
def _surface(body: BodyArrays) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """(V,) each vertex's area, and the vertices of each limb's bones. Those of the trunk are under the pelvis."""
    a, b, c = body.v_template[body.triangles.T]
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1).repeat(3)
    owners = body.weights.argmax(1)
    parts = {joint: np.flatnonzero(owners == joint) for limb in LIMBS for joint in (limb.root, limb.middle)}
    trunk = np.isin(owners, [0, *HIPS, *(JOINT[f"spine{link}"] for link in (1, 2, 3))])
    return np.bincount(body.triangles.ravel(), areas, len(owners)), parts | {0: np.flatnonzero(trunk)}


def _spread(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted standard deviation along each axis."""
    weights = weights / (weights.sum() + 1e-30)
    return np.sqrt(weights @ (points - weights @ points) ** 2)
