"""Results of any length, made by repeating a short one."""

from dataclasses import fields, replace

import numpy as np

from sahmr_blender.engine.result import Result

_PER_PERSON = ("vertex_contact", "colours")
_PER_FRAME = ("K", "T_camera_world")


def repeated(result: Result, frames: np.ndarray, people: int = 1) -> Result:
    """Its first person, forwards and backwards over these frames. Every joint moves, so every channel gets keys."""
    last = max(len(result.frames) - 1, 1)
    rows = np.minimum(abs((frames - 1 + last) % (2 * last) - last), len(result.frames) - 1)
    arrays = {}
    for name in (each.name for each in fields(result) if each.name != "frames"):
        if isinstance(values := getattr(result, name), np.ndarray):
            if name in _PER_FRAME:
                arrays[name] = values[rows]
            else:
                arrays[name] = (values[:1] if name in _PER_PERSON else values[:1, rows]).repeat(people, 0)
    arrays["poses"] = arrays["poses"] + (0.01 * np.sin(frames / 10, dtype=np.float32))[:, None, None]
    return replace(result, frames=frames, **arrays)  # type: ignore[arg-type]
