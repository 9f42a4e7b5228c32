"""Timers, Esc, undo and panels, which the bpy module lacks. `test_window.py` runs this inside the real Blender."""

import os
import sys
import time
import traceback
from pathlib import Path

import addon_utils
import bpy
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2]))
from benchmarks.characters import character
from benchmarks.speed.takes import repeated
from benchmarks.staging import stage_case
from sahmr_blender.bridge import client, tasks
from sahmr_blender.bridge.rigging import landing
from sahmr_blender.engine.result import Result
from sahmr_blender.operators.base import Running

STORED_TAKE = Path(__file__).parents[1] / "stored" / "version1" / "take.npz"
draws_s, ticks_ms = [0.0], []


def window():
    return bpy.context.window_manager.windows[0]


def viewport():
    return next(area for area in window().screen.areas if area.type == "VIEW_3D")


def call(operator, *arguments, **options):
    with bpy.context.temp_override(window=window(), area=viewport()):
        return operator(*arguments, **options)


def press(key, **modifiers):
    area = viewport()
    for kind, value in (("MOUSEMOVE", "NOTHING"), (key, "PRESS"), (key, "RELEASE")):
        window().event_simulate(kind, value, x=area.x + 100, y=area.y + 100, **modifiers)
    yield from turns()


def turns():
    yield from range(3)


def start():
    assert call(bpy.ops.sahmr.recover_human, "INVOKE_DEFAULT", True) == {"RUNNING_MODAL"}


def start_cold():
    """Returns once the worker has the job. Its own start leaves time to meddle."""
    client.worker.stop()
    start()
    while client.worker.process is None:
        yield


def start_building():
    """Returns while the rig is half built."""
    start()
    while not bpy.data.armatures:
        yield


def leftovers():
    return [block.name for block in (*bpy.data.armatures, *bpy.data.shape_keys, *bpy.data.scenes[1:])]


def corrections():
    return len(bpy.data.objects["Human"].sahmr_reference.corrections)


def end():
    while Running.now:
        yield
    yield from turns()


def rigs():
    return sum(obj.type == "ARMATURE" for obj in bpy.data.objects)


def new_file():
    bpy.ops.wm.read_homefile(use_empty=True)
    yield from turns()
    call(stage_case, Path(sys.argv[-1]))
    call(bpy.ops.ed.undo_push)
    viewport().spaces[0].show_region_ui = True
    yield from turns()
    next(region for region in viewport().regions if region.type == "UI").active_panel_category = "SA-HMR"


def apply_a_take():
    target, take = call(character, "Mixamo", 1.5), repeated(Result.load(STORED_TAKE), np.arange(1, 301))
    call(landing.key_take, bpy.context, call(landing.new_rig, bpy.context, take, 0), take)
    for cancelled in (True, False):
        call(bpy.ops.sahmr.apply_to_character, "INVOKE_DEFAULT", True, target=target.name)
        while cancelled and len(bpy.data.scenes) == 1:
            yield
        yield from press("ESC") if cancelled else ()
        yield from end()
        assert (len(bpy.data.scenes), len(bpy.data.actions)) == (1, 2 - cancelled), "Esc stops Apply to Character"
        assert (window().scene.frame_current, bool(target.animation_data)) == (1, not cancelled)


def open_and_time_panels():
    def timed(draw):
        def draw_and_time(self, context):
            began = time.thread_time()
            draw(self, context)
            draws_s.append(time.thread_time() - began)

        return draw_and_time

    panels = [getattr(bpy.types, name) for name in dir(bpy.types) if name.startswith("SAHMR_PT_")]
    panels.sort(key=lambda panel: {"": 0, "SAHMR_PT_main": 1}.get(getattr(panel, "bl_parent_id", ""), 2))
    for panel in reversed(panels):
        bpy.utils.unregister_class(panel)
    for panel in panels:
        panel.bl_options, panel.draw = set(), timed(panel.draw)
        bpy.utils.register_class(panel)


def time_ticks():
    step = Running.step

    def timed(self):
        began = time.thread_time()
        try:
            step(self)
        finally:
            ticks_ms.append((round(1000 * (time.thread_time() - began)), self.operator, self.status.text))

    Running.step = timed


def steps():
    addon_utils.enable("sahmr_blender", default_set=True)
    time_ticks()
    open_and_time_panels()
    yield from new_file()
    yield from start_cold()
    assert not bpy.ops.sahmr.recover_human.poll()
    yield from press("ESC")
    yield from end()
    assert rigs() == 0, "Esc cancels"

    call(bpy.ops.view3d.localview, frame_selected=False)
    start()
    yield from end()
    assert rigs() == 1, "the button works"
    assert bpy.data.objects["Human Body"].visible_get(viewport=viewport().spaces[0]), "even in Local View"
    yield from press("Z", ctrl=True)
    assert (rigs(), len(bpy.data.objects)) == (0, 2), "one undo removes the result"

    slice_s, tasks.SLICE_S = tasks.SLICE_S, 0  # One step a tick leaves time to meddle.
    yield from start_building()
    yield from press("ESC")
    yield from end()
    assert not leftovers(), "Esc leaves no part of a rig"
    yield from start_building()
    for _ in range(2):
        call(bpy.ops.ed.undo_push)
    yield from press("Z", ctrl=True)
    assert Running.now
    call(bpy.ops.ed.undo_push)
    tasks.SLICE_S = slice_s
    yield from end()
    assert (rigs(), len(bpy.data.armatures)) == (1, 1), "after an undo the rig is built again"

    call(bpy.ops.sahmr.force_contact, "INVOKE_DEFAULT", True, region="left_foot", touching=False)
    yield from end()
    assert corrections() == 1 and bpy.data.objects["Human"]["contact_left_foot"] < 0.5
    yield from press("Z", ctrl=True)
    assert corrections() == 0, "one undo takes back a correction and its solve"
    yield from press("Z", ctrl=True)
    assert not leftovers(), "an undo step that was made meanwhile brings back no part of a rig"

    tasks.SLICE_S = 0
    yield from start_building()
    yield from new_file()
    assert (Running.now, leftovers()) == (None, []), "nor does another file get one"
    tasks.SLICE_S = slice_s

    call(bpy.ops.mesh.primitive_cube_add, "EXEC_DEFAULT", True, location=(0, 0, -9))
    yield from start_cold()
    yield from press("Z", ctrl=True)
    assert Running.now
    assert "Cube" not in bpy.data.objects
    bpy.data.objects.remove(bpy.data.objects["Camera"])
    call(bpy.ops.object.mode_set, mode="EDIT")
    while "Object Mode" not in Running.now.status.text:
        yield
    call(bpy.ops.object.mode_set, mode="OBJECT")
    yield from end()
    assert rigs() == 1, "the rig outlasts an undo, the camera's deletion and Edit Mode"

    yield from new_file()
    yield from apply_a_take()
    yield from start_cold()
    yield from new_file()
    assert (Running.now, rigs()) == (None, 0), "another file ends the job"

    yield from start_cold()
    client.worker.process.kill()
    yield from end()
    assert rigs() == 0
    yield from press("ESC")  # This closes the message.

    yield from start_cold()
    worker = client.worker.process
    addon_utils.disable("sahmr_blender")
    yield from turns()
    assert worker.poll() is not None, "disabling the add-on ends the worker"

    addon_utils.enable("sahmr_blender")
    yield from start_cold()
    print(f"Longest of {len(draws_s)} panel draws: {max(draws_s) * 1000:.0f} ms")
    print(f"Longest of {len(ticks_ms)} ticks, in ms:", *sorted(ticks_ms)[:-6:-1], sep="\n")
    print("Quitting with worker", client.worker.process.pid, flush=True)
    call(bpy.ops.wm.quit_blender)


def step(script):
    try:
        next(script)
    except StopIteration:
        return None
    except Exception:
        traceback.print_exc()
        os._exit(1)
    return 0.05


script = steps()
bpy.context.preferences.view.show_splash = bpy.context.preferences.view.use_save_prompt = False
bpy.app.timers.register(lambda: step(script), first_interval=0.5, persistent=True)
