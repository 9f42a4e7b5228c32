"""Every tool but the recoveries, set up in Blender. As a module, it times the one that it is given by name."""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import bpy  # isort: skip
import addon_utils  # It comes with bpy.
import numpy as np

from sahmr_blender.bridge import client
from sahmr_blender.bridge.matching import align, match, scans
from sahmr_blender.bridge.rigging import landing
from sahmr_blender.bridge.rigging.rig import activate
from sahmr_blender.engine.camera_file import read_camera
from sahmr_blender.engine.result import Result

from ..characters import character
from ..folders import OUT
from ..staging import stage_case
from .runner import peak_mb
from .takes import repeated
from .ticks import ticks_of

HOME = OUT / "speed" / "tools"
"""Where `tools.py` puts the inputs, and the exports go."""
SHORT, LONG = 100, 1800
Button = Callable[[], object]
ops = bpy.ops.sahmr


@dataclass(frozen=True)
class Tool:
    stage: Callable[[], Button] | None
    command: tuple[str, ...] = ()
    """For `sahmr`, if it has this tool."""
    again: bool = True


def result_file(frames: int) -> Path:
    return HOME / f"walk-{frames}.npz"


def walk(frames: int) -> Result:
    return repeated(Result.load(HOME / "walk.npz"), np.arange(1, frames + 1))


def _rig(frames: int) -> bpy.types.Object:
    bpy.ops.wm.ply_import(filepath=str(HOME / "walking" / "scene.ply"))
    result, bpy.context.scene.render.fps = Result.load(result_file(frames)), 30
    rig = landing.new_rig(bpy.context, result, 0)
    (landing.key_take if frames > 1 else landing.pose_photo)(bpy.context, rig, result)
    return rig


def _place(with_scan: bool) -> Button:
    rig = _rig(1)
    if with_scan:
        bpy.ops.wm.ply_import(filepath=str(HOME / "scan" / "scene.ply"))
        activate(bpy.context, rig)
    return partial(ops.place, location=rig.location[:], facing=(1, 0, 0))


def _settle(count: int) -> Button:
    rigs = [_rig(1)]
    for number in range(1, count):
        rigs.append(landing.new_rig(bpy.context, pose := Result.load(result_file(1)), 0))
        landing.pose_photo(bpy.context, rigs[-1], pose)
        rigs[-1].location.x += 0.7 * number
    for rig in rigs:
        rig.select_set(True)
    return ops.settle


def _apply(style: str, frames: int) -> Button:
    rig, target = _rig(frames), character(style, 1.4)
    activate(bpy.context, rig)
    return partial(ops.apply_to_character, target=target.name)


def _on_rig(frames: int, button: Button, before: Button = object) -> Button:
    _rig(frames)
    before()
    return button


def _on_case(case: str, button: Button, *before: Button) -> Button:
    stage_case(HOME / case)
    for step in before:
        step()
    return button


def _redo() -> Button:
    settings = bpy.context.scene.sahmr
    settings.redo_start, settings.redo_end = 30, 60
    return _on_case("walking", ops.redo_range, ops.recover_motion)


def _track() -> Button:
    stage_case(HOME / "walking").animation_data_clear()
    return ops.track_camera


def _spots(case: str) -> tuple[np.ndarray, np.ndarray]:
    """Eight pixels of the staged case, and points on their rays."""
    stage_case(HOME / case)
    camera, rng = read_camera(HOME / case / "camera.json").select([0]), np.random.default_rng(0)
    pixels = rng.uniform(0.1, 0.9, (8, 2)) * (camera.width, camera.height)
    return pixels, camera.position + camera.rays(pixels[None])[0] * rng.uniform(2, 6, (8, 1))


def _match() -> Button:
    for pixel, point in zip(*_spots("photo"), strict=True):
        match.add_half(bpy.context.scene, pixel=pixel)
        match.add_half(bpy.context.scene, point=point)
    return ops.match_camera


def _align() -> Button:
    for point in _spots("walking")[1]:
        align.add_tie(bpy.context.scene, point, 2 * point + 1)
    return ops.align_to_set


def _level() -> Button:
    stage_case(HOME / "scan")
    return lambda: scans.level(bpy.context, list(np.eye(3) * (2, 2, 0.1)), np.array([0, 0, 2.0]))


def _scale() -> Button:
    stage_case(HOME / "scan")
    scans.mark(bpy.context.scene, np.zeros(3), np.ones(3))
    return ops.scale_set


def _export(suffix: str, frames: int) -> Tool:
    path = str(HOME / f"export{suffix}")
    stage = partial(_on_rig, frames, partial(ops.export, filepath=path))
    return Tool(stage, ("export", str(result_file(frames)), "--out", path), again=frames < LONG)


def _length(frames: int) -> str:
    return f"{frames:,} frames" if frames > 1 else "a pose"


_LET_GO = partial(ops.force_contact, region="left_foot", touching=False)
TOOLS: dict[str, Tool] = {
    "Load Reference, 4K photo": Tool(lambda: partial(ops.load_reference, filepath=str(HOME / "4k" / "photo.jpg"))),
    "Load Scan, 5 M faces": Tool(
        lambda: partial(ops.load_scan, filepath=str(HOME / "scan" / "scene.ply")), again=False
    ),
    "Level, 5 M faces": Tool(_level, again=False),
    "Scale, 5 M faces": Tool(_scale, again=False),
    "Match Camera, 8 pairs": Tool(_match),
    "Align to Set, 8 pairs": Tool(_align),
    "Track Camera, 103 frames": Tool(_track),
    "Import Phone Recording, 103 frames": Tool(lambda: partial(ops.import_phone, directory=str(HOME / "phone"))),
    "Find People, photo": Tool(partial(_on_case, "photo", ops.find_people)),
    "Solve Again, photo": Tool(partial(_on_case, "photo", ops.solve_again, ops.recover_human, _LET_GO)),
    "Solve Again, take": Tool(partial(_on_case, "walking", ops.solve_again, ops.recover_motion, _LET_GO)),
    "Solve Range Again, 31 frames": Tool(_redo),
    "Pose Only, 8 people in 3 photos": Tool(lambda: partial(ops.pose_only, directory=str(HOME / "street" / "extras"))),
    "Place": Tool(partial(_place, False)),
    "Place, 5 M-face scan": Tool(partial(_place, True)),
    "Settle into Set, 5 rigs": Tool(partial(_settle, 5)),
    **{
        f"Apply to Character, {style}, {_length(frames)}": Tool(partial(_apply, style, frames), again=frames < LONG)
        for style in ("Mixamo", "Rigify")
        for frames in (1, SHORT, LONG)
    },
    **{
        f"Make Editable, {_length(frames)}": Tool(partial(_on_rig, frames, ops.make_editable), again=frames < LONG)
        for frames in (SHORT, LONG)
    },
    f"Restore All Keys, {_length(SHORT)}": Tool(partial(_on_rig, SHORT, ops.restore_keys, ops.make_editable)),
    **{
        f"Export, {kind}, {_length(frames)}": _export(suffix, frames)
        for kind, suffix in {"FBX": ".fbx", "glTF": ".glb", "BVH": ".bvh", "AMASS": ".npz"}.items()
        for frames in (SHORT, LONG)
    },
    "Evaluate, 103 frames": Tool(None, ("evaluate", str(HOME / "walking"), "--result", str(HOME / "walk.npz"))),
}


def _press(stage: Callable[[], Button], *, cold: bool) -> tuple[float, float]:
    """Its seconds, and those of its longest tick."""
    bpy.ops.wm.read_homefile(use_empty=True)
    button = stage()
    bpy.context.view_layer.update()
    if cold:
        client.worker.stop()
    start = time.perf_counter()
    ticks = ticks_of(button)
    return time.perf_counter() - start, max(ticks)


if __name__ == "__main__":
    tool = TOOLS[sys.argv[1]]
    assert tool.stage
    addon_utils.enable("sahmr_blender", default_set=True)
    try:
        cold_s, tick_s = _press(tool.stage, cold=True)
        warm_s, tick_s = _press(tool.stage, cold=False) if tool.again else (np.nan, tick_s)
        print("\ntiming", cold_s, warm_s, 1000 * tick_s, peak_mb(os.getpid()))
    finally:
        addon_utils.disable("sahmr_blender", default_set=True)
