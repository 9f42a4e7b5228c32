"""`Result.join` in steps, since the arrays of a long take take more than a tick to copy."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..engine.result import Result
from ..engine.steps import Steps, in_pieces

_LARGE = ("poses", "keypoints", "landmarks", "marks")
_PARTS_A_STEP = 10


def joined(parts: list[Result]) -> Steps[Result]:
    large = [name for name in _LARGE if getattr(parts[0], name) is not None]

    def hollow(part: Result) -> Result:
        return replace(part, **{name: getattr(part, name)[:, :, :0] for name in large})

    groups = yield from in_pieces(len(parts), _PARTS_A_STEP, lambda some: Result.join([*map(hollow, parts[some])]))
    result = Result.join(groups)
    arrays: dict[str, Any] = {}
    for name in large:
        shape = (*result.present.shape, *getattr(parts[0], name).shape[2:])
        arrays[name], start = np.empty(shape, getattr(result, name).dtype), 0
        for piece in (getattr(part, name) for part in parts):
            yield None
            stretch, start = arrays[name][:, start : start + piece.shape[1]], start + piece.shape[1]
            stretch[: len(piece)], stretch[len(piece) :] = piece, np.nan
    return replace(result, **arrays)
