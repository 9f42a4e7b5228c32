"""The Deliver buttons."""

from collections.abc import Callable
from pathlib import Path

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, StringProperty

from ..bridge import settings
from ..bridge.delivering import character, editable, export
from ..bridge.delivering.deliver_settings import TOLERANCE_CM
from ..bridge.tasks import Ref, Report, Status, Task, Workplace
from ..engine.errors import RecoveryError
from .base import TaskOperator
from .instant import InstantOperator

FORMATS = {
    ".fbx": ("FBX", "The skeleton, its meshes and the motion, for game engines and other 3D programs"),
    ".glb": ("glTF", "The skeleton, its meshes and the motion, for the web and game engines"),
    ".bvh": ("BVH", "The skeleton and the motion alone, Y up, in metres"),
    ".npz": ("AMASS", "SMPL's parameters on every frame, for a recovered rig"),
}


def active_armature(context: bpy.types.Context) -> bpy.types.Object | None:
    """A recovered rig or a character that is active and selected, itself or through its mesh."""
    active = context.view_layer.objects.active
    if active is None or not active.select_get():
        return None
    return active if active.type == "ARMATURE" else active.find_armature()


def _keeping_pose_mode(task: Task[Report]) -> Task[Report]:
    """Goes back to Pose Mode if that is where the user was."""
    posing = bpy.context.mode == "POSE"
    try:
        return (yield from task)
    except GeneratorExit:  # The file is being closed.
        posing = False
        raise
    finally:
        if posing and bpy.context.object and bpy.context.object.type == "ARMATURE":
            bpy.ops.object.mode_set(mode="POSE")


def _in_object_mode(text: str, work: Callable[[bpy.types.Object], Report], obj: bpy.types.Object) -> Task[Report]:
    """Shows `text`, and does the work in one go."""
    place, ref = Workplace(), Ref(obj)

    def task() -> Task[Report]:
        yield Status(text)
        yield from place.ready()
        return work(ref.get())

    return _keeping_pose_mode(task())


class SAHMR_OT_apply_to_character(TaskOperator):
    """Key the active rig's pose or take on a character, with its feet planted and its seat on the set"""

    bl_idname = "sahmr.apply_to_character"
    bl_label = "Apply to Character"

    target: StringProperty(name="Character", description="By default, the one in the panel", options={"SKIP_SAVE"})

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Select a recovered rig")
        return settings.active_rig(context) is not None and super().poll(context)

    def task(self, context: bpy.types.Context) -> Task[Report]:
        target = character.chosen(context.scene, self.target)
        return _keeping_pose_mode(character.apply(settings.active_rig(context), target))


class SAHMR_OT_find_bones(InstantOperator):
    """Fill the bone map afresh from the names of the character's bones"""

    bl_idname = "sahmr.find_bones"
    bl_label = "Find Bones"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return context.scene.sahmr_deliver.character is not None

    def act(self, context: bpy.types.Context) -> None:
        context.scene.sahmr_deliver.find_bones(context.scene.sahmr_deliver.character)


class _OnArmature(TaskOperator):
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Select a recovered rig or a character")
        return active_armature(context) is not None and super().poll(context)


class SAHMR_OT_make_editable(_OnArmature):
    """Thin the take's keys, add IK targets at its contacts, and put a layer for your fixes on top"""

    bl_idname = "sahmr.make_editable"
    bl_label = "Make Editable"

    tolerance_cm: FloatProperty(**TOLERANCE_CM, options={"SKIP_SAVE"})

    def task(self, context: bpy.types.Context) -> Task[Report]:
        given = self.properties.is_property_set("tolerance_cm")
        tolerance_m = (self if given else context.scene.sahmr_deliver).tolerance_cm / 100
        return _in_object_mode(
            "Thinning the keys", lambda obj: editable.make_editable(obj, tolerance_m), active_armature(context)
        )


class SAHMR_OT_restore_keys(_OnArmature):
    """Go back to the take with a key on every frame. Your fixes stay in the file, as an action"""

    bl_idname = "sahmr.restore_keys"
    bl_label = "Restore All Keys"

    def task(self, context: bpy.types.Context) -> Task[Report]:
        return _in_object_mode("Restoring the keys", editable.restore, active_armature(context))


class SAHMR_OT_export(_OnArmature):
    """Write the active armature's pose or take, as it plays, to a file"""

    bl_idname = "sahmr.export"
    bl_label = "Export"
    bl_options = set()  # noqa: RUF012

    filepath: StringProperty(subtype="FILE_PATH")
    check_existing: BoolProperty(default=True, options={"HIDDEN"})
    filter_glob: StringProperty(default=";".join(f"*{suffix}" for suffix in FORMATS), options={"HIDDEN"})
    suffix: EnumProperty(name="Format", items=[(suffix, *about) for suffix, about in FORMATS.items()])

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self.filepath = bpy.path.clean_name(context.active_object.name) + self.suffix
        self._shown_suffix = self.suffix
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def check(self, context: bpy.types.Context) -> bool:
        """Keeps the name and the format in step, so that the file browser warns of the file that will be replaced."""
        before, typed = (self.filepath, self.suffix), Path(self.filepath).suffix.lower()
        if typed in FORMATS and self.suffix == getattr(self, "_shown_suffix", None):
            self.suffix = typed
        elif Path(self.filepath).name:
            self.filepath = self.filepath[: -len(typed) if typed in FORMATS else None] + self.suffix
        self._shown_suffix = self.suffix
        return before != (self.filepath, self.suffix)

    def task(self, context: bpy.types.Context) -> Task[Report]:
        if not self.filepath:
            raise RecoveryError("No file is named. Give a path that ends in .fbx, .glb, .bvh or .npz.")
        path = Path(bpy.path.abspath(self.filepath)).absolute()
        return _in_object_mode("Exporting", lambda obj: export.export(obj, path), active_armature(context))


CLASSES = (
    SAHMR_OT_apply_to_character,
    SAHMR_OT_find_bones,
    SAHMR_OT_make_editable,
    SAHMR_OT_restore_keys,
    SAHMR_OT_export,
)
