"""Every feature through the command line and the operator, beside the peer: python -m benchmarks.speed [WORD ...]"""

import argparse
import os
import platform
import re
import sys
from functools import cache
from pathlib import Path

from sahmr_blender.engine.media.pictures import probe
from sahmr_blender.engine.request import Footage

from .. import peer
from . import inputs
from .catalogue import BARE, BOXED, JOBS, PHOTO, SCAN, TAKE
from .jobs import Job
from .report import Target, show, show_head, show_targets
from .runner import Timing, measure
from .tools import show_tools

PEER_RUNS_ON = ("Take, 720p", TAKE, "Take, 4K")
"""Every other job is compared with the peer's time at 1080p."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "words", nargs="*", help="run only the jobs and tools whose names hold one of these, and no targets"
    )
    words = parser.parse_args().words
    jobs = {name: make() for name, make in JOBS.items() if not words or any(word in name for word in words)}
    print(f"{platform.platform()}, {os.cpu_count()} cores.")
    timings, ratios = _show_recoveries(jobs) if jobs else ({}, {})
    show_tools(words)
    if not words:
        show_targets(_targets(timings, ratios))


def _show_recoveries(jobs: dict[str, Job]) -> tuple[dict[str, tuple[Timing, Timing]], dict[str, float]]:
    """Each job's timings, and its time a frame over the peer's."""
    print(f"The peer takes {_peer_s(inputs.BEAM) * 1000:.0f} ms a frame.")
    times = ("Command, cold (s)", "Warm (s)", "Operator, cold (s)", "Warm (s)")
    show_head("Job", "Frames", *times, "A frame (ms)", "Peer frames", "Peak (MB)")
    timings, ratios = {}, {}
    for name, job in jobs.items():
        command, operator = timings[name] = measure(job, "command"), measure(job, "operator")
        frames = probe(Footage(job.media)).frames
        frame_s = (command.warm_s if job.warm_runs else command.cold_s) / frames
        ratios[name] = frame_s / _peer_s(job.case if name in PEER_RUNS_ON else inputs.BEAM)
        peak_mb = max(command.peak_mb, operator.peak_mb)
        show(name, frames, *command[:2], *operator[:2], frame_s * 1000, ratios[name], peak_mb)
    return timings, ratios


@cache
def _peer_s(case: Path) -> float:
    inputs.HOME.mkdir(parents=True, exist_ok=True)
    said = peer.output(peer.command(case, inputs.HOME / "peer.npz"))
    return float(re.findall(r"(\d+) ms a frame", said)[0]) / 1000


def _targets(timings: dict[str, tuple[Timing, Timing]], ratios: dict[str, float]) -> list[Target]:
    said = peer.output([sys.executable, "-m", "benchmarks.clicks", "--recoveries", "0"])
    ms = {name: float(value.replace(",", "")) for name, value in re.findall(r"\| (.*) \| (-?[\d,]+) ms", said)}
    photo, scan = timings[PHOTO][1], timings[SCAN][1]

    def longest(word: str) -> float:
        return max(value for name, value in ms.items() if word in name)

    return [
        Target("Warm photo, box given, no polish", ratios[BARE], 2.5, "peer frames"),
        Target("Warm photo, box given", ratios[BOXED], 5, "peer frames"),
        Target("A frame of a 60 fps take, decoding to result", ratios[TAKE], 0.5, "peer frames"),
        Target("Click to rig, warm, with detection", photo.warm_s, 1, "s"),
        Target("Click to rig, cold", photo.cold_s, 6, "s"),
        Target("A 5 M-face scan adds, first click", scan.cold_s - photo.cold_s, 3, "s"),
        Target("A 5 M-face scan adds, later clicks", scan.warm_s - photo.warm_s, 0.05, "s"),
        Target("Keying 10,000 frames", longest("Keying") / 1000, 2, "s"),
        Target("Enabling the add-on", longest("Enabling"), 100, "ms"),
        Target("Longest tick of a recovery, its last included", longest("Longest tick"), 50, "ms"),
        Target("The worker's peak for a photo", photo.peak_mb, 1000, "MB"),
    ]


if __name__ == "__main__":
    main()
