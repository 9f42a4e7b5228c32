"""Runs a task: over timer ticks when a button starts it, and straight through when a script does."""

import bpy

from ..bridge import client, tasks
from ..bridge.tasks import CancelledError, Report, Status, Task
from ..engine.errors import RecoveryError

TICK_S = 0.02


class Running:
    """The task that a button started. There is one at a time."""

    now: "Running | None" = None

    def __init__(self, operator: str, task: Task[Report], status: Status, window: bpy.types.Window) -> None:
        self.operator, self.task, self.status, self.cancel_asked = operator, task, status, False
        self.owes_undo = False
        self._timer = bpy.context.window_manager.event_timer_add(TICK_S, window=window)
        Running.now = self
        _show(status)

    @staticmethod
    def shares_undo(operator: str) -> bool:
        """Whether that operator is running. If so, what the caller has just changed goes into its undo step."""
        if Running.now and Running.now.operator == operator:
            Running.now.owes_undo = True
            return True
        return False

    def step(self) -> None:
        asked, self.cancel_asked = self.cancel_asked, False
        status = self.task.throw(CancelledError()) if asked else next(self.task)
        if status != self.status:
            self.status = status
            _show(status)

    def end(self) -> None:
        Running.now = None
        bpy.context.window_manager.event_timer_remove(self._timer)
        self.task.close()
        _show(None)


def _show(status: Status | None) -> None:
    if workspace := bpy.context.workspace:
        workspace.status_text_set(status and f"SA-HMR: {status.text}. Esc cancels")
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if (area.type, region.type) in (("VIEW_3D", "UI"), ("PREFERENCES", "WINDOW")):
                    region.tag_redraw()


class TaskOperator(bpy.types.Operator):
    """Subclasses write `task`. Progress, Esc, errors and the single undo step come from here."""

    bl_options = {"UNDO"}  # noqa: RUF012

    def task(self, context: bpy.types.Context) -> Task[Report]:
        """`context` is good until the first yield. After it, use `bpy.context`."""
        raise TypeError(f"{type(self).__name__} has no task")

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("SA-HMR is busy. Wait, or press Esc")
        return Running.now is None

    def execute(self, context: bpy.types.Context) -> set[str]:
        # A dialog or a file browser that a button opened ends here too.
        return self.start(context) if self.options.is_invoke else self._run_through(context)

    def _run_through(self, context: bpy.types.Context) -> set[str]:
        try:
            return self._finished(tasks.finish(self.task(context)))
        except RecoveryError as error:
            return self._failed(error)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        return self.start(context)

    def start(self, context: bpy.types.Context) -> set[str]:
        """Begins the task without blocking."""
        if bpy.app.background:
            return self._run_through(context)
        # A job ends with its window, and the preferences' window is often closed during an install.
        window = context.window_manager.windows[0] if context.screen.is_temporary else context.window
        try:
            task = self.task(context)
            self._running = Running(type(self).bl_idname, task, next(task), window)
        except StopIteration as end:
            return self._finished(end.value)
        except RecoveryError as error:
            return self._failed(error)
        with context.temp_override(window=window):
            context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if event.type == "ESC" and event.value == "PRESS":
            self._running.cancel_asked = True
            return {"RUNNING_MODAL"}
        if event.type != "TIMER":
            return {"PASS_THROUGH"}
        try:
            self._running.step()
            return {"PASS_THROUGH"}
        except BaseException as stop:
            self._running.end()
            if isinstance(stop, StopIteration):
                return self._finished(stop.value)
            if self._running.owes_undo:  # Blender stores a step only for an operator that finishes.
                bpy.ops.ed.undo_push(message=self.bl_label)
            if isinstance(stop, RecoveryError):
                return self._failed(stop)
            if isinstance(stop, CancelledError):
                self.report({"INFO"}, "Cancelled")
                return {"CANCELLED"}
            raise

    def cancel(self, context: bpy.types.Context) -> None:
        """Blender calls this when it opens another file or quits."""
        if Running.now:
            Running.now.end()

    def _finished(self, report: Report) -> set[str]:
        self.report({"INFO"}, report.text)
        for warning in report.warnings:
            self.report({"WARNING"}, warning)
        return {"FINISHED"}

    def _failed(self, error: RecoveryError) -> set[str]:
        self.report({"ERROR"}, str(error))
        return {"CANCELLED"}


class SAHMR_OT_cancel(bpy.types.Operator):
    """Stop the job. What is finished of a take is kept"""

    bl_idname = "sahmr.cancel"
    bl_label = "Cancel"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return Running.now is not None

    def execute(self, context: bpy.types.Context) -> set[str]:
        assert Running.now
        Running.now.cancel_asked = True
        return {"FINISHED"}


CLASSES = (SAHMR_OT_cancel,)


def unregister() -> None:
    if Running.now:
        Running.now.end()
    client.worker.stop()
