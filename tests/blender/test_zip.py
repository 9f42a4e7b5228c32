import os
import subprocess
import sys
from pathlib import Path

import bpy
import numpy as np

import build


def test_blender_finds_the_zip_valid(tmp_path):
    validator = Path(bpy.utils.system_resource("SCRIPTS"), "addons_core/bl_pkg/cli/blender_ext.py")
    subprocess.run([sys.executable, validator, "validate", build.build(tmp_path)], check=True)


def test_enabling_waits_for_no_numpy():
    code = "import sys, bpy, addon_utils; sys.modules['numpy'] = None; assert addon_utils.enable('sahmr_blender')"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=build.ROOT, timeout=300)


def test_the_zip_installs_in_a_fresh_profile_and_recovers_real_footage(shared, tmp_path):
    profile, case, out = tmp_path / "Zoë's profile", shared / "cases" / "beam-1", tmp_path / "joints.npz"
    profile.mkdir()
    script = [sys.executable, "-m", "tests.blender.fresh_profile", build.build(tmp_path), case, out]
    variables = os.environ | {"BLENDER_USER_RESOURCES": str(profile)}
    subprocess.run(script, check=True, cwd=build.ROOT, env=variables, timeout=300)
    truth = np.load(case / "truth.npz")["keypoints"][5, 5:]
    errors = {operator: np.linalg.norm(joints - truth, axis=1).mean() for operator, joints in np.load(out).items()}
    assert len(errors) == 6
    assert max(errors.values()) < 0.15, errors


def test_a_script_that_uninstalls_the_extension_ends(tmp_path):
    code = """import sys, bpy
bpy.ops.extensions.package_install_files(filepath=sys.argv[1], repo="user_default")
repo = [each.module for each in bpy.context.preferences.extensions.repos].index("user_default")
assert bpy.ops.extensions.package_uninstall(repo_index=repo, pkg_id="sahmr_blender") == {"FINISHED"}"""
    variables = os.environ | {"BLENDER_USER_RESOURCES": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code, build.build(tmp_path)], check=True, env=variables, timeout=120)
