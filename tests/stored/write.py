"""Stores what this release writes, for later ones to open: python -m tests.stored.write FOLDER

Run it once for each new format, and never over an earlier folder. The oldest supported Blender saves the scene.
"""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.stored.choices import FRAMES, PIN, SETTINGS

OLDEST_BLENDER = ".venv-bpy4.2/bin/python"


def write_results(folder, cases):
    from benchmarks.demo.examples import example
    from benchmarks.rendering.shots import write_video
    from sahmr_blender.cli.main import main

    example("sitting", 0.5).write(cases / "photo", depth=False)
    squat = example("squat", 1 / 3)
    replace(squat, actors=[]).write(cases / "take", depth=False)
    (cases / "take" / "photo.jpg").unlink()
    write_video((squat.picture(frame + 2).rgb for frame in FRAMES), cases / "take" / "video.mp4")
    for name, media in (("photo", "photo.jpg"), ("take", "video.mp4")):
        case = cases / name
        shutil.copyfile(case / media, folder / media)
        options = [f"--camera={case / 'camera.json'}", f"--scene={case / 'scene.ply'}", f"--out={folder / name}.npz"]
        assert not main(["recover", str(case / media), *options])


def write_scene(folder, cases):
    """A photo's rig with a pin, a take's with a correction and an editable layer, and a character's bone map."""
    import bpy  # isort: skip
    import addon_utils

    addon_utils.enable("sahmr_blender", default_set=True)
    from benchmarks.characters import character
    from benchmarks.staging import stage_case
    from sahmr_blender.bridge.rigging.rig import activate

    bpy.ops.wm.read_homefile(use_empty=True)
    scene, objects, ops = bpy.context.scene, bpy.data.objects, bpy.ops.sahmr
    stage_case(cases / "photo").name = "Photo Camera"
    ops.recover_human()
    sitter = bpy.context.object
    ops.pin(region="left_hand", location=PIN)
    ops.solve_again()

    # A linked duplicate shares the mesh, which is nearly all of the file.
    sitter.children[0].select_set(True)
    bpy.ops.object.duplicate(linked=True)
    squatter = bpy.context.object
    squatter.data = squatter.data.copy()
    for rig, name in ((sitter, "Sitter"), (squatter, "Squatter")):
        rig.name, rig.children[0].name = name, f"{name} Body"
    stage_case(cases / "take", with_set=False).name = "Take Camera"
    ops.recover_motion()
    scene.frame_set(4)
    ops.force_contact(region="left_foot", touching=True)
    ops.solve_again()
    ops.make_editable()

    scene.sahmr.set_object, scene.sahmr_deliver.character = objects["Set"], character("Mixamo", 1.5, mesh=False)
    scene.sahmr_deliver.maps[0].slots["left_thumb3"].bone = ""
    for name, settings in SETTINGS.items():
        for path, value in settings.items():
            group, _, setting = path.partition(".")
            setattr(getattr(objects.get(name, scene), group), setting, value)

    joints = {"Sitter": [], "Squatter": []}
    for frame in FRAMES:
        scene.frame_set(frame)
        for rig in (sitter, squatter)[frame > 1 :]:
            heads = (rig.matrix_world @ bone.head for bone in rig.pose.bones)
            named = zip(rig.pose.bones.keys(), heads, strict=True)
            joints[rig.name].append({name: [round(x, 4) for x in head] for name, head in named})
    (folder / "joints.json").write_text(json.dumps(joints, separators=(",", ":")) + "\n")

    activate(bpy.context, sitter)
    bpy.data.images["photo.jpg"].filepath, bpy.data.movieclips[0].filepath = "//photo.jpg", "//video.mp4"
    for space in (space for screen in bpy.data.screens for area in screen.areas for space in area.spaces):
        if space.type == "FILE_BROWSER" and space.params:
            space.params.directory = b"//"
    scene.render.filepath = "//"
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "scene.blend"), compress=True, relative_remap=False)
    addon_utils.disable("sahmr_blender", default_set=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    if len(sys.argv) > 2:
        write_scene(folder, Path(sys.argv[2]))
    else:
        folder.mkdir()
        with TemporaryDirectory() as cases:
            write_results(folder, Path(cases))
            command = [OLDEST_BLENDER, "-m", __spec__.name, folder, cases]
            subprocess.run(command, env=os.environ | {"SAHMR_PYTHON": sys.executable}, check=True)
