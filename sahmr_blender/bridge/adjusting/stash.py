"""Arrays in the .blend file, as the text of a parcel. They are saved, undone and duplicated with their owner."""

import base64
import hashlib
import io
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...engine import parcel
from ...engine.steps import Steps, at_once
from .reference import Stash

_KEPT = 64
_BYTES_A_PIECE = 2**20
_opened: dict[str, Any] = {}
"""By digest, since overlays ask on every redraw."""


def put(stash: Stash, value: Any) -> None:
    at_once(putting(stash, value))


def putting(stash: Stash, value: Any) -> Steps[None]:
    """`put` in steps, for a draft."""
    digest = hashlib.sha256()
    stash.rest.clear()
    for index, piece in enumerate(_split(value)):
        parcel.write(piece, file := io.BytesIO())
        digest.update(file.getbuffer())
        text = base64.b64encode(file.getbuffer()).decode()
        if index:
            stash.rest.add().text = text
        else:
            stash.parcel = text
        yield None
    stash.digest = digest.hexdigest()


def get(stash: Stash) -> Any:
    """What was put there, or None. Do not change it."""
    return at_once(getting(lambda: stash))


def getting(find: Callable[[], Stash]) -> Steps[Any]:
    """`get` in steps. It finds the stash anew after each pause, so that may be the user's."""
    while (digest := find().digest) and digest not in _opened:
        pieces = []
        for index in range(-1, len(find().rest)):
            text = find().parcel if index < 0 else find().rest[index].text
            pieces.append(parcel.load(io.BytesIO(base64.b64decode(text))))
            yield None
            if find().digest != digest:
                break
        else:
            _opened[digest] = yield from _joined(pieces)
            if len(_opened) > _KEPT:
                del _opened[next(iter(_opened))]
    return _opened.get(digest)


def _split(value: Any) -> list[Any]:
    """A large array by its rows, and likewise a tuple of arrays."""
    arrays = value if isinstance(value, tuple) else (value,)
    size = sum(array.nbytes for array in arrays) if all(isinstance(each, np.ndarray) for each in arrays) else 0
    if size <= _BYTES_A_PIECE:
        return [value]
    parts = [np.array_split(array, size // _BYTES_A_PIECE + 1) for array in arrays]
    return list(zip(*parts, strict=True)) if isinstance(value, tuple) else parts[0]


def _joined(pieces: Sequence[Any]) -> Steps[Any]:
    """The reverse of `_split`."""
    if len(pieces) == 1:
        return pieces[0]
    if isinstance(pieces[0], tuple):
        arrays = []
        for parts in zip(*pieces, strict=True):
            arrays.append((yield from _joined(parts)))
        return tuple(arrays)
    whole, start = np.empty((sum(map(len, pieces)), *pieces[0].shape[1:]), pieces[0].dtype), 0
    for piece in pieces:
        whole[start : start + len(piece)], start = piece, start + len(piece)
        yield None
    return whole
