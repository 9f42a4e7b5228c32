"""The Place buttons."""

from pathlib import Path
from typing import TYPE_CHECKING

import bpy
from bpy.props import BoolProperty, CollectionProperty, FloatVectorProperty, StringProperty
from mathutils import Vector, geometry

from ..bridge import settings
from ..bridge.adjusting import placing, pose_only
from ..bridge.drawing import canvas, picking
from ..bridge.reading import sets
from ..bridge.tasks import Report, Task
from ..engine.errors import RecoveryError
from ..engine.media.folder import PHOTO_SUFFIXES
from .base import TaskOperator
from .correct import selected_rig
from .pointing import PointingOperator

if TYPE_CHECKING:
    import numpy as np

    from ..bridge.drawing.viewport import Viewport

LEAST_DRAG_PX = 12
"""A shorter drag is a click, and says nothing of facing."""


def _selected_rigs(context: bpy.types.Context) -> list[bpy.types.Object]:
    owners = (each for obj in context.view_layer.objects.selected for each in (obj, obj.parent))
    return list(dict.fromkeys(owner for owner in owners if settings.is_rig(owner)))


class SAHMR_OT_pose_only(TaskOperator):
    """Turn each person in some photos, or in a folder of them, into a rig and a pose asset. No camera or set is used"""

    bl_idname = "sahmr.pose_only"
    bl_label = "Pose Only"

    directory: StringProperty(subtype="DIR_PATH")
    files: CollectionProperty(type=bpy.types.OperatorFileListElement, options={"HIDDEN", "SKIP_SAVE"})
    filter_glob: StringProperty(default=";".join(f"*{suffix}" for suffix in sorted(PHOTO_SUFFIXES)), options={"HIDDEN"})
    everyone: BoolProperty(name="Everyone", description="Or else only each photo's most prominent person", default=True)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def task(self, context: bpy.types.Context) -> Task[Report]:
        if not self.directory:
            raise RecoveryError("No folder is given. Choose photos, or a folder of them.")
        folder = Path(bpy.path.abspath(self.directory)).absolute()
        paths = [folder / file.name for file in self.files if file.name]
        return pose_only.poses_from(paths or [folder], everyone=self.everyone)


class _OnRigs(TaskOperator):
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Select a recovered rig")
        return bool(_selected_rigs(context)) and super().poll(context)


class SAHMR_OT_place(_OnRigs):
    """Settle the active rig onto the floor, slope, seat or wall at a spot"""

    bl_idname = "sahmr.place"
    bl_label = "Place"

    location: FloatVectorProperty(name="Spot", subtype="TRANSLATION")
    normal: FloatVectorProperty(name="Normal", default=(0, 0, 1), subtype="XYZ", options={"SKIP_SAVE"})
    facing: FloatVectorProperty(
        name="Facing", description="A direction, or zero to leave it", subtype="XYZ", options={"SKIP_SAVE"}
    )
    copy: BoolProperty(name="Copy", description="Place a copy, and leave this rig where it is", options={"SKIP_SAVE"})

    def task(self, context: bpy.types.Context) -> Task[Report]:
        spot, normal, facing = (vector.copy() for vector in (self.location, self.normal, self.facing))
        return placing.place(selected_rig(), spot, normal, facing, copy=self.copy)


class SAHMR_OT_settle(_OnRigs):
    """Settle each selected rig onto the floor, slope, seat or wall where it now stands"""

    bl_idname = "sahmr.settle"
    bl_label = "Settle into Set"

    def task(self, context: bpy.types.Context) -> Task[Report]:
        return placing.settle(_selected_rigs(context))


class SAHMR_OT_click_place(PointingOperator):
    """Click a spot in the set, and drag the way the body is to face"""

    bl_idname = "sahmr.click_place"
    bl_label = "Place"

    copy: BoolProperty(name="Copies", description="Place a copy with each click", options={"SKIP_SAVE"})

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Select a recovered rig")
        return settings.active_rig(context) is not None

    def begin(self, context: bpy.types.Context) -> None:
        self._picker = picking.Picker(*sets.set_or_ground(context))
        self._hit: picking.Hit | None = None
        self._facing = Vector()

    def hint(self) -> str:
        rig = settings.active_rig(bpy.context)
        return f"Click a spot for {'a copy of ' * self.copy}{rig.name if rig else 'a rig'}, and drag for facing"

    def press(self, view: "Viewport", place: "np.ndarray") -> None:
        self._hit, self._facing = self._picker.pick(view.ray(place)), Vector()
        if not self._hit:
            raise RecoveryError("There is no set there. Click on it.")

    def drag(self, view: "Viewport", place: "np.ndarray") -> None:
        if not self._hit or (Vector(view.places(self._hit.point)[0]) - Vector(place)).length < LEAST_DRAG_PX:
            self._facing = Vector()
            return
        ray, spot = view.ray(place), Vector(self._hit.point)
        pointed = geometry.intersect_line_plane(ray.origin, ray.origin + ray.direction, spot, (0, 0, 1))
        # Above the horizon the pointer meets no ground, and means the way that it looks.
        ahead = pointed is not None and (pointed - Vector(ray.origin)).dot(ray.direction) > 0
        self._facing = (pointed - spot if ahead else Vector(ray.direction)).xy.to_3d().normalized()

    def release(self, view: "Viewport", place: "np.ndarray") -> bool:
        """Place stores the undo step."""
        hit, self._hit = self._hit, None
        if not hit:
            return True
        selected_rig()
        if not bpy.ops.sahmr.place.poll():
            raise RecoveryError("SA-HMR is busy. Wait, then click again.")
        spot = hit.point / settings.metres_per_unit(bpy.context.scene)
        placing.check(selected_rig())
        bpy.ops.sahmr.place(
            "INVOKE_DEFAULT", True, location=spot, normal=hit.normal, facing=self._facing, copy=self.copy
        )
        self.done = not self.copy
        return True

    def paint(self, view: "Viewport") -> None:
        if self._hit:
            spot, side = Vector(self._hit.point), self._facing.cross((0, 0, 0.12))
            tip, neck = spot + 0.8 * self._facing, spot + 0.6 * self._facing
            canvas.rings(view.places(spot), canvas.CHOSEN)
            canvas.lines(view.places([spot, neck + side, neck - side]), view.places([tip] * 3), canvas.CHOSEN, 3)


CLASSES = (SAHMR_OT_pose_only, SAHMR_OT_place, SAHMR_OT_settle, SAHMR_OT_click_place)
