"""Long computations as generators that pause every few milliseconds, so that Blender can take its turns between."""

from collections.abc import Callable, Generator
from typing import TypeVar

T = TypeVar("T")
Steps = Generator[float | None, None, T]
"""It yields the share of its work that is done, or None where it cannot say."""


def at_once(steps: Steps[T]) -> T:
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value


def between(start: float, stop: float, steps: Steps[T]) -> Steps[T]:
    """The steps as one part of a larger work, which they take from the share `start` to `stop`."""
    yield start
    try:
        while True:
            share = next(steps)
            yield None if share is None else start + share * (stop - start)
    except StopIteration as end:
        return end.value


def in_pieces(count: int, size: int, work: Callable[[slice], T]) -> Steps[list[T]]:
    """What `work` gives for `size` of `count` rows at a time."""
    pieces = []
    for start in range(0, count, size):
        pieces.append(work(slice(start, start + size)))
        yield min(1, (start + size) / count)
    return pieces
