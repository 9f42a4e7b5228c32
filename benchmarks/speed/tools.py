"""The table of every tool but the recoveries. Each row gets a fresh process for each interface that has the tool."""

import re
import sys
import time
from math import nan

from .. import peer
from ..demo.street import write_street
from ..simulated.phone import write_recording
from ..synthetic.takes import take_folder
from . import buttons, inputs
from .buttons import HOME, LONG, SHORT, TOOLS
from .catalogue import SCAN_FACES
from .jobs import Job
from .report import show, show_head

_SAHMR = [sys.executable, "-m", "sahmr_blender"]


def show_tools(words: list[str]) -> None:
    """Those whose names hold one of the words, or all."""
    if not (names := [name for name in TOOLS if not words or any(word in name for word in words)]):
        return
    _make_inputs()
    show_head("Tool", "Command (s)", "Operator, cold (s)", "Warm (s)", "Longest tick (ms)", "Blender's peak (MB)")
    for name in names:
        tool, command_s, in_blender = TOOLS[name], nan, [nan] * 4
        if tool.command:
            start = time.perf_counter()
            peer.output([*_SAHMR, *tool.command])
            command_s = time.perf_counter() - start
        if tool.stage:
            said = peer.output(["env", "SAHMR_CACHE=off", sys.executable, "-m", buttons.__name__, name])
            in_blender = [*map(float, re.findall(r"timing (.*)", said)[-1].split())]
        show(name, command_s, *in_blender)


def _make_inputs() -> None:
    HOME.mkdir(parents=True, exist_ok=True)
    walking = take_folder("walking", depth=True)
    photos = {"photo": inputs.photo(720), "4k": inputs.photo(2160), "scan": inputs.photo(720, SCAN_FACES)}
    for name, case in (photos | {"walking": walking}).items():
        (HOME / name).unlink(missing_ok=True)
        (HOME / name).symlink_to(case)
    if not (HOME / "phone" / "odometry.csv").exists():
        write_street(HOME / "street")
        write_recording(walking, HOME / "phone")
    if not buttons.result_file(LONG).exists():
        peer.output([*_SAHMR, *Job(walking).arguments(HOME / "walk.npz")])
        for frames in (1, SHORT, LONG):
            buttons.walk(frames).save(buttons.result_file(frames))
