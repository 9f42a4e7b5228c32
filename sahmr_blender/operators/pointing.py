"""Tools that take clicks and drags in any 3D viewport, while the views can still be turned, panned and zoomed."""

from typing import TYPE_CHECKING, ClassVar

import bpy

from ..bridge.drawing import canvas, viewport
from ..engine.errors import RecoveryError

if TYPE_CHECKING:
    import numpy as np

    from ..bridge.drawing.viewport import Viewport


def redraw_viewports() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.type == "VIEW_3D":
                area.tag_redraw()


class PointingOperator(bpy.types.Operator):
    """Subclasses write `hint` and whichever of the other steps they need. Each release is one undo step.

    Undo and the sidebar stay alive meanwhile, so keep no Blender data on `self`: use `bpy.context` in every step.
    A `RecoveryError` in a step is reported and the tool goes on. Set `self.done` to end it, as Esc, Enter,
    the right button, its own button and any other tool do.
    """

    active: ClassVar["PointingOperator | None"] = None

    def begin(self, context: bpy.types.Context) -> None:
        """Raise to refuse."""

    def hint(self) -> str:
        """What to click next."""
        return self.bl_label

    def press(self, view: "Viewport", place: "np.ndarray") -> None:
        """The left button went down."""

    def drag(self, view: "Viewport", place: "np.ndarray") -> None:
        """The pointer moved with the button held. `view` is the one that was pressed in."""

    def release(self, view: "Viewport", place: "np.ndarray") -> bool | None:
        """The left button came up. Return True if that needs no undo step of its own."""
        return None

    def key(self, name: str, view: "Viewport", place: "np.ndarray") -> bool:
        """A key went down over a viewport. Return whether it was used, which makes an undo step."""
        return False

    def paint(self, view: "Viewport") -> None:
        """Draws with `canvas`, in each viewport."""

    @classmethod
    def is_active(cls, idname: str) -> bool:
        """For a button's `depress`. `idname` is as in `sahmr.add_pairs`."""
        return PointingOperator.active is not None and type(PointingOperator.active).bl_idname == idname

    @staticmethod
    def end_active() -> None:
        if PointingOperator.active:
            PointingOperator.active.done = True

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self.end_active()
        if type(PointingOperator.active) is type(self):
            return {"CANCELLED"}
        self.done = False
        self._pressed_at: tuple[int, int] | None = None
        try:
            self.begin(context)
        except RecoveryError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        PointingOperator.active = self
        self._painter = bpy.types.SpaceView3D.draw_handler_add(self._paint, (), "WINDOW", "POST_PIXEL")
        context.window_manager.modal_handler_add(self)
        redraw_viewports()
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if self.done:
            self.cancel(context)
            return {"FINISHED", "PASS_THROUGH"}
        try:
            used = self._handle(context, event)
        except RecoveryError as error:
            self.report({"WARNING"}, str(error))
            used = True
        except BaseException:
            self.cancel(context)
            raise
        if self.done:
            self.cancel(context)
            return {"FINISHED"}
        if used:
            redraw_viewports()
        return {"RUNNING_MODAL"} if used else {"PASS_THROUGH"}

    def cancel(self, context: bpy.types.Context) -> None:
        """Blender calls this too, when it opens another file or quits."""
        if self._painter:
            bpy.types.SpaceView3D.draw_handler_remove(self._painter, "WINDOW")
        self._painter, self.done = None, True
        if PointingOperator.active is self:
            PointingOperator.active = None
        if context.window:
            context.window.cursor_modal_restore()
        redraw_viewports()

    def _handle(self, context: bpy.types.Context, event: bpy.types.Event) -> bool:
        import numpy as np

        view = viewport.Viewport.under(context, *(self._pressed_at or (event.mouse_x, event.mouse_y)))
        if event.type == "MOUSEMOVE":
            context.window.cursor_modal_set("CROSSHAIR") if view else context.window.cursor_modal_restore()
        if event.value == "PRESS" and (event.type == "ESC" or (view and event.type in ("RIGHTMOUSE", "RET"))):
            self.done = True
            return True
        if view is None:
            return False
        place = np.array([event.mouse_x - view.region.x + 0.5, event.mouse_y - view.region.y + 0.5])
        if event.type == "LEFTMOUSE" and event.value == "PRESS" and not event.alt:  # Alt stands in for a middle button.
            self.press(view, place)
            self._pressed_at = event.mouse_x, event.mouse_y
        elif event.type == "MOUSEMOVE" and self._pressed_at:
            self.drag(view, place)
        elif event.type == "LEFTMOUSE" and self._pressed_at:
            self._pressed_at = None
            stored = None
            try:
                stored = self.release(view, place)
            finally:
                if not stored:
                    bpy.ops.ed.undo_push(message=self.bl_label)
        elif event.value == "PRESS" and not (event.ctrl or event.oskey) and self.key(event.type, view, place):
            bpy.ops.ed.undo_push(message=self.bl_label)
        else:
            return False
        return True

    def _paint(self) -> None:
        view = viewport.Viewport(bpy.context.space_data, bpy.context.region)
        if not self.done:
            self.paint(view)
            canvas.label((10, 10), f"{self.hint()}. Esc ends", canvas.CHOSEN)


def unregister() -> None:
    if PointingOperator.active:
        PointingOperator.active.cancel(bpy.context)
