"""What the buttons cost in Blender: python -m benchmarks.clicks [--recoveries 200]

Times are by the clock, so run it on a quiet machine, or with --cpu for the ticks.
A tick is one turn of the job between two of Blender's own.
"""

import argparse
import gc
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import bpy  # isort: skip
import addon_utils  # It comes with bpy.
import numpy as np

from sahmr_blender.bridge import client, recovery, tasks
from sahmr_blender.bridge.adjusting import correcting, solving_again
from sahmr_blender.engine.result import Result

from .demo.examples import write_example
from .folders import OUT, ROOT
from .speed.takes import repeated
from .speed.ticks import ticks_of
from .staging import stage_case

KEYS, FRAMES_A_PART = 10_000, 150
SCAN_FACES = 5_000_000
SETTLING = 20
"""Recoveries made before memory is first read."""
_ENABLE = """import bpy, addon_utils, time
start = time.perf_counter()
assert addon_utils.enable("sahmr_blender")
print("took", time.perf_counter() - start)"""
Button = Callable[[bpy.types.Object], tasks.Task[Any]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recoveries", type=int, default=200, help="how many to make in the test for leaks")
    parser.add_argument("--cpu", action="store_true", help="time the ticks by the CPU time of Blender's thread")
    options = parser.parse_args()
    recoveries, clock = options.recoveries, time.thread_time if options.cpu else time.perf_counter
    os.environ["SAHMR_CACHE"] = "off"  # Each click must pay for its detection and landmarks.
    photo, take = (write_example(name, OUT / "clicks" / name) for name in ("sitting", "squat"))
    addon_utils.enable("sahmr_blender")
    bpy.ops.wm.read_homefile(use_empty=True)
    stage_case(photo)

    said = subprocess.check_output([sys.executable, "-c", _ENABLE], cwd=ROOT, text=True)
    rows = {"Enabling the add-on": _ms(float(said.partition("took")[2].split()[0]))}
    cold: list[float] = []
    rows["Click to rig, cold"] = _ms(_click(lambda: cold.extend(ticks_of(bpy.ops.sahmr.recover_human, clock))))
    warm = median([_click() for _ in range(5)])
    rows["Click to rig, warm, with detection"] = _ms(warm)
    rows["Worker's peak memory for a photo"] = f"{_megabytes(_worker(), 'VmHWM'):.0f} MB"
    rows["Longest tick: the first photo"] = _ms(max(cold))
    rows |= _ticks("a photo", recovery.recover_human, clock)
    _pin()
    rows |= _ticks("Solve Again, a photo", _solve_again, clock)
    with _made_up(1, 5):
        rows |= _ticks("five people", recovery.recover_human, clock)

    _add_scan()
    rows[f"{SCAN_FACES:,} faces add, first click"] = _ms(_click() - warm)
    rows[f"{SCAN_FACES:,} faces add, later clicks"] = _ms(median([_click() for _ in range(5)]) - warm)

    bpy.ops.wm.read_homefile(use_empty=True)
    stage_case(take)
    rows |= _ticks("a take of 30 frames", recovery.recover_motion, clock)
    rows |= _long_take(clock)
    if recoveries:
        del os.environ["SAHMR_CACHE"]
        client.worker.stop()
        bpy.ops.wm.read_homefile(use_empty=True)
        stage_case(photo)
        rows |= _leaks(recoveries)
    addon_utils.disable("sahmr_blender")
    print("| In Blender | Measured |", "| --- | --- |", *(f"| {name} | {rows[name]} |" for name in rows), sep="\n")


def _timed(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"


def _megabytes(pid: int, kind: str = "VmRSS") -> float:
    return int(re.findall(rf"{kind}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def _worker() -> int:
    assert client.worker.process
    return client.worker.process.pid


def _click(button: Callable[[], Any] = bpy.ops.sahmr.recover_human) -> float:
    seconds, rig = _timed(button), bpy.context.object
    bpy.data.batch_remove([rig, rig.data, rig.children[0], rig.children[0].data])
    return seconds


def _ticks(name: str, button: Button, clock: Callable[[], float], total: str = "") -> dict[str, str]:
    """With what Blender itself does after the last tick: it evaluates the new rigs, and stores an undo step."""
    bpy.context.view_layer.update()
    bpy.ops.ed.undo_push()
    ticks = ticks_of(lambda: tasks.finish(button(bpy.context.scene.camera)), clock)
    start = clock()
    bpy.context.view_layer.update()
    bpy.ops.ed.undo_push()
    rows = {f"Longest tick: {name}": _ms(max(ticks)), f"Blender's own work afterwards: {name}": _ms(clock() - start)}
    return rows | ({f"{total}, all ticks": _ms(sum(ticks))} if total else {})


def _pin() -> None:
    """The pin draws the body towards the camera, so that in a photo its shape changes too."""
    rig, camera = bpy.context.object, bpy.context.scene.camera
    foot = rig.matrix_world @ rig.pose.bones["left_foot"].head
    spot = foot.lerp(camera.matrix_world.translation, 0.05).xy.to_3d()
    correcting.pin(bpy.context.scene, rig, "left_foot", spot, (0, 0, 1))


def _solve_again(camera: bpy.types.Object) -> tasks.Task[Any]:
    return solving_again.solve_again(bpy.context.object)


def _long_take(clock: Callable[[], float]) -> dict[str, str]:
    def redo(first: int, last: int) -> Button:
        return lambda camera: recovery.redo_range(camera, bpy.context.object, first, last)

    with _made_up(KEYS, 1):
        rows = _ticks(f"a take of {KEYS:,} frames", recovery.recover_motion, clock, f"Keying {KEYS:,} frames")
        rows |= _ticks(f"Solve Range Again, all {KEYS:,} frames", redo(1, KEYS), clock)
        rows |= _ticks(f"Solve Again, all {KEYS:,} frames", _solve_again, clock, f"Solve Again on {KEYS:,} frames")
    bpy.context.scene.frame_set(15)
    _pin()
    rows |= _ticks(f"Solve Again, one pin in {KEYS:,} frames", _solve_again, clock)
    return rows | _ticks(f"Solve Range Again, 10 of {KEYS:,} frames", redo(11, 20), clock)


def _made_up(frames: int, people: int) -> AbstractContextManager[object]:
    """Inside, the engine's answer is repeated to that size and handed over at once."""
    scene = bpy.context.scene
    shot = tasks.finish(recovery.prepare(scene.camera, np.arange(1, 31 if frames > 1 else 2)))
    result, _ = tasks.finish(recovery.solve(shot))
    stretches = np.split(np.arange(1, frames + 1), range(FRAMES_A_PART, frames, FRAMES_A_PART))
    parts = [repeated(result, stretch, people) for stretch in stretches]

    def answer(kind: str, request: object, outputs: list[Result]) -> tasks.Task[None]:
        outputs += parts
        yield tasks.Status("Done")

    return patch.object(client, "run", answer)


def _add_scan() -> None:
    """A finely divided floor, just under the room's."""
    side = round((SCAN_FACES / 2) ** 0.5)
    bpy.ops.mesh.primitive_grid_add(
        x_subdivisions=side, y_subdivisions=side, size=6, location=(0, -1, -0.01), calc_uvs=False
    )
    bpy.context.view_layer.update()


def _leaks(recoveries: int) -> dict[str, str]:
    def state() -> np.ndarray:
        gc.collect()
        return np.array([_megabytes(os.getpid()), _megabytes(_worker()), len(bpy.data.user_map())])

    for _ in range(SETTLING):
        _click()
    before = state()
    for _ in range(recoveries):
        _click()
    blender, worker, blocks = state() - before
    growth = f"{blender:.1f} MB to Blender, {worker:.1f} MB to the worker, {blocks:.0f} data-blocks"
    return {f"{recoveries} more recoveries add": growth}


if __name__ == "__main__":
    main()
