"""The Correct buttons. With the mouse, each correction is solved at once. A script adds several, then solves again."""

from typing import TYPE_CHECKING

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatVectorProperty, StringProperty
from mathutils import Vector

from ..bridge import settings
from ..bridge.adjusting import correcting, correction_overlay, reference, solving_again
from ..bridge.drawing import picking, viewport
from ..bridge.reading import sets
from ..bridge.tasks import Report, Task
from ..engine.body.skeleton import SIDES
from ..engine.errors import RecoveryError
from .base import Running, TaskOperator
from .instant import InstantOperator
from .pointing import PointingOperator, redraw_viewports

if TYPE_CHECKING:
    import numpy as np

    from ..bridge.drawing.viewport import Viewport

_WHOLE_LIMBS = [(name, reference.label(name), "") for side in SIDES for name in (f"{side}_arm", f"{side}_leg")]


def selected_rig() -> bpy.types.Object:
    if (rig := settings.active_rig(bpy.context)) is None:
        raise RecoveryError("No recovered rig is selected. Select one.")
    return rig


def _solve_soon() -> bool:
    """Whether a solve takes the new correction in, and so into its undo step. One that is running already does."""
    redraw_viewports()
    if bpy.ops.sahmr.solve_again.poll():
        bpy.ops.sahmr.solve_again("INVOKE_DEFAULT", True)
    return Running.shares_undo("sahmr.solve_again")


def _has_reference(operator: type[bpy.types.Operator], context: bpy.types.Context) -> bool:
    operator.poll_message_set("Select a rig that was recovered through a camera")
    rig = settings.active_rig(context)
    return bool(rig and reference.reference_of(rig).seen.digest)


class SAHMR_OT_solve_again(TaskOperator):
    """Solve with the corrections, and the camera and set as they are now. In a take, only the frames that changed"""

    bl_idname = "sahmr.solve_again"
    bl_label = "Solve Again"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return _has_reference(cls, context) and super().poll(context)

    def task(self, context: bpy.types.Context) -> Task[Report]:
        return solving_again.solve_again(selected_rig())


class _Correction(InstantOperator):
    poll = classmethod(_has_reference)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if (outcome := self.execute(context)) == {"FINISHED"} and _solve_soon():
            return {"CANCELLED"}  # So that Blender stores no undo step yet.
        return outcome


class SAHMR_OT_move_landmark(_Correction):
    """Say where a landmark really is in the picture, on this frame"""

    bl_idname = "sahmr.move_landmark"
    bl_label = "Move Landmark"

    landmark: StringProperty(name="Landmark", description="Such as left_wrist, right_knee or nose")
    pixel: FloatVectorProperty(name="Pixel", description="From the picture's top left", size=2)

    def act(self, context: bpy.types.Context) -> None:
        correcting.move_landmark(context.scene, selected_rig(), self.landmark, self.pixel[:])


class SAHMR_OT_pin(_Correction):
    """Hold a palm or a sole on a spot of the set"""

    bl_idname = "sahmr.pin"
    bl_label = "Pin"

    region: EnumProperty(name="Pin", items=reference.PINNABLE_ITEMS)
    location: FloatVectorProperty(name="Spot", subtype="TRANSLATION")
    normal: FloatVectorProperty(name="Normal", description="Of the set at that spot", default=(0, 0, 1))

    def act(self, context: bpy.types.Context) -> None:
        correcting.pin(context.scene, selected_rig(), self.region, self.location, self.normal)


class SAHMR_OT_force_contact(_Correction):
    """Say whether this part of the body touches the set"""

    bl_idname = "sahmr.force_contact"
    bl_label = "Force Contact"

    region: EnumProperty(name="Part", items=reference.REGION_ITEMS)
    touching: BoolProperty(name="Touching", default=True)

    def act(self, context: bpy.types.Context) -> None:
        correcting.force_contact(context.scene, selected_rig(), self.region, self.touching)


class SAHMR_OT_flip_limb(_Correction):
    """Turn a limb that points away from the camera towards it, or the other way. It looks the same in the picture"""

    bl_idname = "sahmr.flip_limb"
    bl_label = "Flip in Depth"

    limb: EnumProperty(name="Limb", items=[*_WHOLE_LIMBS, *reference.PART_ITEMS])

    def act(self, context: bpy.types.Context) -> None:
        correcting.flip_limb(context.scene, selected_rig(), self.limb)


class SAHMR_OT_remove_correction(_Correction):
    """Take back the chosen correction"""

    bl_idname = "sahmr.remove_correction"
    bl_label = "Remove Correction"

    def act(self, context: bpy.types.Context) -> None:
        known = reference.reference_of(selected_rig())
        if not 0 <= known.active < len(known.corrections):
            raise RecoveryError("No correction is chosen. Click one in the list.")
        known.corrections.remove(known.active)
        known.active = max(0, known.active - 1)


class SAHMR_OT_drag_landmarks(PointingOperator):
    """Look through the rig's camera, and drag wrong landmarks to where they belong"""

    bl_idname = "sahmr.drag_landmarks"
    bl_label = "Drag Landmarks"
    poll = classmethod(_has_reference)

    def begin(self, context: bpy.types.Context) -> None:
        self._held: int | None = None
        self._moved = False
        context.scene.camera = correcting.reference_camera(context.scene, selected_rig())
        if context.space_data and context.space_data.type == "VIEW_3D":
            context.space_data.region_3d.view_perspective = "CAMERA"

    def hint(self) -> str:
        return "Drag a landmark: blue is the person's left, pink their right"

    def press(self, view: "Viewport", place: "np.ndarray") -> None:
        if (places := correction_overlay.landmark_places(view, selected_rig())) is None:
            raise RecoveryError("There are no landmarks here. Look through the camera, on a frame of the take.")
        grabbed = viewport.nearest(places[correcting.HANDLES], place)
        self._held, self._moved = None if grabbed is None else correcting.HANDLES[grabbed], False

    def drag(self, view: "Viewport", place: "np.ndarray") -> None:
        if self._held is not None and (photo := view.photo()):
            pixel, self._moved = correction_overlay.as_mirrored(photo, photo.pixel(place)), True
            correcting.move_landmark(bpy.context.scene, selected_rig(), correcting.LANDMARKS[self._held], pixel)

    def release(self, view: "Viewport", place: "np.ndarray") -> bool:
        self._held = None
        return not self._moved or _solve_soon()

    def paint(self, view: "Viewport") -> None:
        if rig := settings.active_rig(bpy.context):
            correction_overlay.draw_landmarks(view, rig, self._held)


class SAHMR_OT_click_pin(PointingOperator):
    """Click the spot of the set on which a palm or a sole belongs"""

    bl_idname = "sahmr.click_pin"
    bl_label = "Pin to Set"
    poll = classmethod(_has_reference)

    region: EnumProperty(name="Pin", items=reference.PINNABLE_ITEMS)

    def begin(self, context: bpy.types.Context) -> None:
        self._picker = picking.Picker(*sets.set_or_ground(context))

    def hint(self) -> str:
        return f"Click where the {reference.label(self.region).lower()} belongs"

    def release(self, view: "Viewport", place: "np.ndarray") -> bool:
        if not (hit := self._picker.pick(view.ray(place))):
            raise RecoveryError("There is no set there. Click on it.")
        scene = bpy.context.scene
        point = Vector(hit.point) / settings.metres_per_unit(scene)
        correcting.pin(scene, selected_rig(), self.region, point, Vector(hit.normal))
        self.done = True
        return _solve_soon()


def _draw_in_view() -> None:
    if bpy.context.scene.sahmr_display.contacts and bpy.context.space_data.overlay.show_overlays:
        correction_overlay.draw_contacts(bpy.context)


def _draw_over_view() -> None:
    context = bpy.context
    rig = settings.active_rig(context)
    if rig and context.space_data.overlay.show_overlays and reference.reference_of(rig).corrections:
        correction_overlay.draw_pins(viewport.Viewport(context.space_data, context.region), rig)


CLASSES = (
    SAHMR_OT_solve_again,
    SAHMR_OT_move_landmark,
    SAHMR_OT_pin,
    SAHMR_OT_force_contact,
    SAHMR_OT_flip_limb,
    SAHMR_OT_remove_correction,
    SAHMR_OT_drag_landmarks,
    SAHMR_OT_click_pin,
)
_handlers: list[object] = []


def register() -> None:
    for draw, stage in ((_draw_in_view, "POST_VIEW"), (_draw_over_view, "POST_PIXEL")):
        _handlers.append(bpy.types.SpaceView3D.draw_handler_add(draw, (), "WINDOW", stage))


def unregister() -> None:
    while _handlers:
        bpy.types.SpaceView3D.draw_handler_remove(_handlers.pop(), "WINDOW")
