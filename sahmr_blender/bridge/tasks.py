"""Long work as generators, so that a button can spread it over timer ticks and a script can run it through.

A task yields a `Status` whenever it waits. The user may undo or delete anything meanwhile, so no Blender data is
held across a yield: keep a `Ref`.
"""

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

import bpy

from ..engine.errors import RecoveryError
from ..engine.steps import Steps

POLL_S = 0.005
SLICE_S = 0.012
"""A task that has work to do starts no further step of it after this long in one tick."""


@dataclass(frozen=True)
class Status:
    text: str
    fraction: float = 0.0
    busy: bool = False
    """The task waits for nothing, and pauses only to give Blender its turn."""


@dataclass(frozen=True)
class Report:
    """What to tell the user at the end."""

    text: str
    warnings: tuple[str, ...] = ()
    whole: bool = True
    """False if only a part of what was asked for got done."""


class CancelledError(Exception):
    """Thrown into a task when the user cancels. A task that has something to keep catches it."""


T = TypeVar("T")
Task = Generator[Status, None, T]


def finish(task: Task[T], watch: Callable[[Status], object] = lambda status: None) -> T:
    """Runs a task to its end."""
    try:
        while True:
            watch(status := next(task))
            if not status.busy:
                time.sleep(POLL_S)
    except StopIteration as end:
        return end.value
    finally:
        task.close()


def sliced(text: str, steps: Steps[T], *, cancellable: bool = True) -> Task[T]:
    """Takes as many of the steps in each tick as fit."""
    share = 0.0
    while True:
        deadline = time.monotonic() + SLICE_S
        try:
            share = max(share, next(steps) or 0)
            while time.monotonic() < deadline:
                share = max(share, next(steps) or 0)
        except StopIteration as end:
            return end.value
        yield from turn(Status(text, share, busy=True), cancellable=cancellable)


def turn(status: Status, *, cancellable: bool) -> Task[None]:
    """Gives Blender one turn."""
    try:
        yield status
    except CancelledError:
        if cancellable:
            raise


class Ref:
    """A data-block, found again after renaming or undo. `collection` is its list in `bpy.data`."""

    def __init__(self, block: bpy.types.ID, collection: str = "objects") -> None:
        self.collection, self.uid, self.name = collection, block.session_uid, block.name

    def find(self) -> Any:
        """The data-block, or None if it is gone."""
        blocks = getattr(bpy.data, self.collection)
        named = [blocks[self.name]] if self.name in blocks else []  # Much the quicker way, in a large file.
        return next((block for block in chain(named, blocks) if block.session_uid == self.uid), None)

    def get(self) -> Any:
        if (block := self.find()) is None:
            raise RecoveryError(f"'{self.name}' was deleted while SA-HMR was using it. Bring it back and try again.")
        return block


class Workplace:
    """Where a task began, and so where its result belongs."""

    def __init__(self) -> None:
        self.scene, self.mode = Ref(bpy.context.scene, "scenes"), bpy.context.mode

    def undisturbed(self) -> Task[None]:
        """Waits until objects can be added without breaking into what the user began meanwhile."""
        while obstacle := self._obstacle():
            yield Status(obstacle, 1.0)

    def ready(self) -> Task[None]:
        """Likewise, and goes to Object Mode."""
        yield from self.undisturbed()
        if bpy.context.mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")

    def _obstacle(self) -> str:
        context = bpy.context
        if context.scene != self.scene.get():
            return f"Go back to scene '{self.scene.name}' for the result"
        if context.mode not in ("OBJECT", "POSE", self.mode):
            return "Go back to Object Mode for the result"
        running = context.window.modal_operators if context.window else ()
        if any(operator.bl_idname.startswith("TRANSFORM_OT") for operator in running):
            return "Waiting for the transform to end"
        return ""
