"""Times one job in a process of its own, first cold and then warm. It imports nothing heavy before the clock starts."""

import os
import pickle
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ..folders import ROOT
from .jobs import Job


class Timing(NamedTuple):
    cold_s: float
    warm_s: float
    """The median. NaN for a job that is run only once."""
    peak_mb: float
    """Of the process that runs the engine."""


def measure(job: Job, interface: str, *options: str) -> Timing:
    """`interface` is `command` or `operator`. `options` go to the command."""
    finished = subprocess.run(
        [sys.executable, "-m", __name__, interface, str(time.time()), *options],
        input=pickle.dumps(job),
        capture_output=True,
        cwd=ROOT,
        env=os.environ | {"SAHMR_CACHE": "off"},  # Each run must pay for its detection and landmarks.
    )
    if finished.returncode:
        raise SystemExit(f"{job} failed through the {interface}:\n{finished.stderr.decode()}")
    return Timing(*map(float, re.findall(r"timing (.*)", finished.stdout.decode())[-1].split()))


def _command(job: Job, started: float, options: list[str]) -> Timing:
    from sahmr_blender.cli.main import main

    def run() -> None:
        with TemporaryDirectory() as folder:
            if status := main([*job.arguments(Path(folder, "result.npz")), *options]):
                sys.exit(status)

    run()
    return Timing(time.time() - started, _warm_s(job, lambda: _seconds(run)), peak_mb(os.getpid()))


def _operator(job: Job) -> Timing:
    import bpy  # isort: skip
    import addon_utils  # It comes with bpy.

    from sahmr_blender.bridge import client

    from .staged import stage_job

    bpy.ops.wm.read_homefile(use_empty=True)
    addon_utils.enable("sahmr_blender", default_set=True)

    def click() -> float:
        bpy.context.view_layer.objects.active = None
        return _seconds(button)

    try:
        button = stage_job(job)
        cold_s, warm_s = click(), _warm_s(job, click)
        assert client.worker.process
        return Timing(cold_s, warm_s, peak_mb(client.worker.process.pid))
    finally:  # With an add-on enabled, bpy never exits.
        addon_utils.disable("sahmr_blender", default_set=True)


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _warm_s(job: Job, timed: Callable[[], float]) -> float:
    return median([timed() for _ in range(job.warm_runs)] or [float("nan")])


def peak_mb(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


if __name__ == "__main__":
    _, interface, started, *options = sys.argv
    job = pickle.load(sys.stdin.buffer)
    print("\ntiming", *(_command(job, float(started), options) if interface == "command" else _operator(job)))
