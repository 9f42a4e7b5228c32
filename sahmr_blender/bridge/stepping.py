"""Reads something on many frames, and gives Blender its turns meanwhile."""

import time
from collections.abc import Callable
from typing import TypeVar

import bpy
import numpy as np

from .tasks import SLICE_S, Ref, Status, Task

Value = TypeVar("Value")


def on_frames(scene: bpy.types.Scene, frames: np.ndarray, label: str, read: Callable[[], Value]) -> Task[list[Value]]:
    """What `read` gives on each frame. The scene is back on its own frame whenever the user can see it."""
    scene_ref = Ref(scene, "scenes")
    values: list[Value] = []
    while len(values) < len(frames):
        yield Status(label, len(values) / len(frames), busy=True)
        scene = scene_ref.get()
        frame, subframe, deadline = scene.frame_current, scene.frame_subframe, time.monotonic() + SLICE_S
        try:
            for wanted in frames[len(values) :]:
                scene.frame_set(int(wanted))
                values.append(read())
                if time.monotonic() > deadline:
                    break
        finally:
            scene.frame_set(frame, subframe=subframe)
    return values
