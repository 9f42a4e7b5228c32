"""Contacts as coloured triangles, on the body and on the set. They are only drawn: no mesh or material changes."""

import bpy
import numpy as np

from ..rigging import bodies
from ..rigging.rig import CONTACT_GROUPS, get_weights, skin_of
from ..rigging.rig_pose import posed_vertices
from ..settings import metres_per_unit
from . import remembering
from .reference import REGION_COLOURS, reference_of, take_of

MARK_RADIUS_M = 0.075
LIFT_M = 0.004
"""Marks lie this far off the set, so that it does not hide them."""
TRAIL = 0.35
"""How strongly the marks of a take's other frames show."""
TRAIL_CELL_M = 0.06
_COLOURS = np.array([*REGION_COLOURS, (0.8, 0.8, 0.8)])
"""The last is for skin outside the regions, such as a knee."""
_RIM = np.stack([turn(np.linspace(0, 2 * np.pi, 17)) for turn in (np.cos, np.sin)], 1)
_FAN = np.stack([np.zeros_like(_RIM[1:]), _RIM[:-1], _RIM[1:]], 1)

Triangles = tuple[np.ndarray, np.ndarray]
"""Corners (n, 3, 3) in the world, and their RGBA (n, 3, 4)."""
_weights: dict[int, tuple[str, np.ndarray]] = {}


def on_body(context: bpy.types.Context, rig: bpy.types.Object) -> Triangles:
    body, skin = bodies.drawn_body(rig), skin_of(rig)
    vertices = posed_vertices(skin.evaluated_get(context.evaluated_depsgraph_get()), len(body.regions))
    if not len(vertices) == len(skin.data.vertices) == len(body.regions):  # The artist has remodelled it.
        return np.empty((0, 3, 3)), np.empty((0, 3, 4))
    # Reading a group takes longer than a redraw may, and every solve changes the marks along with it.
    stamp = reference_of(rig).marks.digest
    if _weights.get(skin.session_uid, (None,))[0] != stamp:
        _weights[skin.session_uid] = stamp, get_weights(skin, "contact")
    strength = _weights[skin.session_uid][1]
    if take_of(rig):
        strength = strength * np.array([*(rig.get(name, 0) for name in CONTACT_GROUPS), 0])[body.regions]
    triangles = body.triangles[strength[body.triangles].any(1)]
    return vertices[triangles], np.column_stack([_COLOURS[body.regions], strength])[triangles]


def on_set(context: bpy.types.Context, rig: bpy.types.Object) -> Triangles:
    """A disc wherever the body rests, and in a take a fainter one wherever it does on other frames."""
    marks, unit = remembering.marks_of(rig), metres_per_unit(context.scene)
    now = marks[:, 0] == context.scene.frame_current if take_of(rig) else np.ones(len(marks), bool)
    cells = np.round(marks[:, 1:4] * unit / TRAIL_CELL_M) @ (1e10, 1e5, 1)
    shown = now | np.isin(np.arange(len(marks)), np.unique(cells, return_index=True)[1])
    marks, now = marks[shown], now[shown]

    normals = marks[:, 4:7]
    across = np.cross(normals, np.eye(3)[np.abs(normals).argmin(1)])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    discs = _FAN @ np.stack([across, np.cross(normals, across)], 1)[:, None] * MARK_RADIUS_M / unit
    corners = discs + (marks[:, 1:4] + normals * LIFT_M / unit)[:, None, None]
    colours = np.empty((*corners.shape[:-1], 4))
    colours[..., :3] = _COLOURS[marks[:, 7].astype(int), None, None]
    colours[..., 3] = np.where(now, 1, TRAIL)[:, None, None] * (1, 0.5, 0.5)
    return corners.reshape(-1, 3, 3), colours.reshape(-1, 3, 4)
