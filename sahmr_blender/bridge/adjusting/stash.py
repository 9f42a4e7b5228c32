"""Arrays in the .blend file, as the text of a parcel. They are saved, undone and duplicated with their owner."""

import base64
import hashlib
import io
from collections.abc import Callable
from typing import Any

from ...engine import parcel
from ...engine.steps import Steps, at_once, in_pieces
from .reference import Stash

_KEPT = 64
_BYTES_A_PIECE = 3 * 2**19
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

    def store(some: slice) -> None:
        digest.update(data[some])
        if some.start:
            stash.rest.add().text = base64.b64encode(data[some]).decode()
        else:
            stash.parcel = base64.b64encode(data[some]).decode()

    stash.rest.clear()
    yield from in_pieces(len(data), _BYTES_A_PIECE, store)
    stash.digest = digest.hexdigest()


def get(stash: Stash) -> Any:
    """What was put there, or None. Do not change it."""
    return at_once(getting(lambda: stash))


def getting(find: Callable[[], Stash]) -> Steps[Any]:
    """`get` in steps. It finds the stash anew after each pause, so that may be the user's."""
    while (digest := find().digest) and digest not in _opened:
        file = io.BytesIO()
        for index in range(-1, len(find().rest)):
            file.write(base64.b64decode(find().parcel if index < 0 else find().rest[index].text))
            yield None
            if find().digest != digest:
                break
        else:
            file.seek(0)
            if len(_opened) == _KEPT:
                del _opened[next(iter(_opened))]
            _opened[digest] = parcel.load(file)
    return _opened.get(digest)
