"""SA-HMR for Blender. The engine imports this file too, so bpy is imported only while registering."""

import atexit
import sys
from importlib import import_module
from types import ModuleType

MODULES = (
    "bridge.preferences",
    "bridge.settings",
    "bridge.drafts",
    "bridge.matching.match_settings",
    "bridge.measuring.precision_settings",
    "bridge.adjusting.reference",
    "bridge.delivering.deliver_settings",
    "operators.base",
    "operators.pointing",
    "operators.recover",
    "operators.load_reference",
    "operators.prepare_set",
    "operators.match",
    "operators.who",
    "operators.precision",
    "operators.engine",
    "operators.command",
    "operators.correct",
    "operators.place",
    "operators.deliver",
    "panels.main",
    "panels.matching",
    "panels.correct",
    "panels.deliver",
    "panels.precision",
)
"""Registered in this order. Each may have `CLASSES`, and `register()` and `unregister()` for anything else."""


def _modules() -> list[ModuleType]:
    return [import_module(f".{name}", __package__) for name in MODULES]


def register() -> None:
    import bpy

    # The bpy package hangs at exit while anything refers to it. Python's exit empties only the modules that are still
    # referred to, so without this link our functions would hold on to it.
    vars(sys)[f"_{__name__}"] = sys.modules[__name__]
    for module in _modules():
        for cls in getattr(module, "CLASSES", ()):
            bpy.utils.register_class(cls)
        if hasattr(module, "register"):
            module.register()


def unregister() -> None:
    import bpy

    for module in reversed(_modules()):
        if hasattr(module, "unregister"):
            module.unregister()
        for cls in reversed(getattr(module, "CLASSES", ())):
            bpy.utils.unregister_class(cls)
    # Uninstalling takes our modules out of `sys.modules`, and Python's exit empties only those that are in it.
    ours = {f"_{id(module)}": module for name, module in sys.modules.copy().items() if name.startswith(__name__)}
    vars(sys).update(ours)
    atexit.register(sys.modules.update, ours)
