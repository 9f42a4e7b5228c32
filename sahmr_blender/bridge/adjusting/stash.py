"""Arrays in the .blend file, as the text of a parcel. They are saved, undone and duplicated with their owner."""

import base64
import hashlib
import io
from typing import Any

from ...engine import parcel
from ...engine.steps import Steps, at_once, in_pieces
from .reference import Stash

_KEPT = 64
_BYTES_A_STEP = 3 * 2**19
"""Base64 is written in threes and read in fours."""
_opened: dict[str, Any] = {}
"""By digest, since overlays ask on every redraw."""


def put(stash: Stash, value: Any) -> None:
    at_once(putting(stash, value))


def putting(stash: Stash, value: Any) -> Steps[None]:
    """`put` in steps, for a draft."""
    file, digest = io.BytesIO(), hashlib.sha256()
    parcel.write(value, file)
    yield None
    data = file.getbuffer()

    def encoded(some: slice) -> str:
        digest.update(data[some])
        return base64.b64encode(data[some]).decode()

    text = "".join((yield from in_pieces(len(data), _BYTES_A_STEP, encoded)))
    yield None
    stash.parcel, stash.digest = text, digest.hexdigest()
    yield None


def get(stash: Stash) -> Any:
    """What was put there, or None. Do not change it."""
    return at_once(getting(stash))


def getting(stash: Stash) -> Steps[Any]:
    """`get` in steps. Only the first reads the stash, so it may be the user's."""
    if not (digest := stash.digest):
        return None
    if digest not in _opened:
        text, file = stash.parcel, io.BytesIO()
        yield None
        yield from in_pieces(len(text), _BYTES_A_STEP, lambda some: file.write(base64.b64decode(text[some])))
        file.seek(0)
        if len(_opened) == _KEPT:
            del _opened[next(iter(_opened))]
        _opened[digest] = parcel.load(file)
    return _opened[digest]
