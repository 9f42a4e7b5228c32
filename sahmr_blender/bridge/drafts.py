"""Builds data-blocks over many timer ticks, out of sight, and puts them into the scene in one.

Until then they are drafts, and carry a mark. An undo step or an autosave that is made meanwhile holds them too, so
whatever has the mark is deleted after each undo and load, and before each save. The work then starts again.
"""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import bpy

from ..engine.steps import Steps, at_once
from . import compat
from .tasks import Status, Task, Workplace, sliced, turn

_MARK = "sahmr_draft"
_KINDS = ("objects", "meshes", "armatures", "actions", "scenes")
T = TypeVar("T")


class Drafts:
    """The steps that fill it may hold its blocks, and those given to `need`, across their pauses."""

    sweeps = 0
    edits: ClassVar[dict[int, int]] = {}
    """For each watched action's `session_uid`, how often Blender has reported a change to it."""

    def __init__(self) -> None:
        self._blocks: list[bpy.types.ID] = []
        self._scaffolds: list[bpy.types.ID] = []
        self._needed: list[bpy.types.ID] = []
        self._changes: list[Callable[[], object]] = []
        self._premises: list[tuple[Callable[[], object], object]] = []
        self._intact = True
        self.rely_on(lambda: Drafts.sweeps)

    def add(self, block: bpy.types.ID) -> Any:
        """A new block, which stays only if the work is finished."""
        block[_MARK] = True
        self._blocks.append(block)
        return block

    def scaffold(self, block: bpy.types.ID) -> Any:
        """A new block, which serves only the work."""
        block[_MARK] = True
        self._scaffolds.append(block)
        return block

    def need(self, block: bpy.types.ID) -> Any:
        """One of the user's blocks. Its bones, curves and other parts may still be replaced during a pause."""
        self._needed.append(block)
        return block

    def rely_on(self, read: Callable[[], object]) -> None:
        """The work starts again unless `read` goes on giving what it gives now."""
        self._premises.append((read, read()))

    def watch(self, action: bpy.types.Action) -> bpy.types.Action:
        """Like `need`, and the work starts again if the user edits it. Find its curves anew after each pause."""
        bpy.context.view_layer.update()
        Drafts.edits.setdefault(uid := action.session_uid, 0)
        self.rely_on(lambda: (Drafts.edits.get(uid), len(compat.action_fcurves(action))))
        return self.need(action)

    def on_landing(self, change: Callable[[], object]) -> None:
        """Keeps a change that the user would see for the last tick."""
        self._changes.append(change)

    def change(self, block: bpy.types.ID, change: Callable[[], object]) -> Steps[None]:
        """Changes a draft now, and anything else on landing."""
        if is_draft(block):
            change()
            yield None
        else:
            self.on_landing(change)

    def intact(self) -> bool:
        try:
            self._intact = (
                self._intact
                and all(block.session_uid for block in (*self._blocks, *self._scaffolds, *self._needed))
                and all(read() == value for read, value in self._premises)
            )
        except ReferenceError:  # The user has deleted it, or purged unused data.
            self._intact = False
        return self._intact

    def land(self) -> None:
        bpy.data.batch_remove(self._scaffolds)
        for block in self._blocks:  # First, since a change may copy a block.
            del block[_MARK]
        try:
            for change in self._changes:
                change()
        except BaseException:
            bpy.data.batch_remove(self._blocks)
            raise


def is_draft(block: bpy.types.ID) -> bool:
    return _MARK in block


def drafted(place: Workplace, text: str, build: Callable[[Drafts], Steps[T]], *, cancellable: bool = True) -> Task[T]:
    """Runs the steps of `build` and lands its drafts. It may be called again, so it must find its inputs by `Ref`."""
    while True:
        yield from place.ready()
        drafts = Drafts()
        work = sliced(text, build(drafts))
        try:
            while drafts.intact():
                try:
                    status = next(work)
                except StopIteration as end:
                    made = end.value
                    break
                yield from turn(status, cancellable=cancellable)
                if bpy.context.mode not in ("OBJECT", "POSE"):  # The user may change the bones or a mesh there.
                    sweep()
                yield from place.undisturbed()
            yield from turn(Status(text, 1.0, busy=True), cancellable=cancellable)
            yield from place.ready()
            if Drafts.edits:  # Blender reports an edit only once it has evaluated it.
                bpy.context.view_layer.update()
            if drafts.intact():
                drafts.land()
                return made
        finally:
            sweep()


def landed(build: Callable[[Drafts], Steps[T]]) -> T:
    """Like `drafted`, in one go. It must not be called from the steps of another work, whose drafts it would sweep."""
    drafts = Drafts()
    try:
        made = at_once(build(drafts))
        drafts.land()
        return made
    finally:
        sweep()


@bpy.app.handlers.persistent
def sweep(*_: object) -> None:
    Drafts.sweeps += 1
    Drafts.edits.clear()
    blocks = [block for kind in _KINDS for block in getattr(bpy.data, kind) if is_draft(block) and not block.library]
    if blocks:
        bpy.data.batch_remove(blocks)


@bpy.app.handlers.persistent
def _count_edits(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    for update in depsgraph.updates if Drafts.edits else ():
        if (uid := update.id.original.session_uid) in Drafts.edits:
            Drafts.edits[uid] += 1


_HANDLERS = dict.fromkeys(("undo_post", "redo_post", "load_post", "save_pre"), sweep)
_HANDLERS["depsgraph_update_post"] = _count_edits


def register() -> None:
    for name, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, name).append(handler)


def unregister() -> None:
    for name, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, name).remove(handler)
