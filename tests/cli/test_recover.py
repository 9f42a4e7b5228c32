import json
import os
import resource
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import trimesh
from PIL import ExifTags, Image

from sahmr_blender.cli.main import main
from sahmr_blender.engine.camera_file import read_camera
from sahmr_blender.engine.result import Result

BOX = "275,150,430,620"
"""Round the person in the example `stepping`."""


@pytest.fixture
def sahmr(example, tmp_path, monkeypatch, capsys):
    """Runs the command in a copy of an example. Gives its status and what it said on standard error."""
    shutil.copytree(example("stepping"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return main(arguments), capsys.readouterr().err

    return run


@pytest.fixture
def recover(sahmr):
    def run(*options, media="photo.jpg", scene="scene.ply", camera="camera.json", box=BOX):
        return sahmr("recover", media, "--scene", scene, "--camera", camera, "--box", box, "--out", "r.npz", *options)

    return run


@pytest.fixture
def keypoints(recover):
    def run(*options, **files):
        assert recover(*options, **files) == (0, "")
        return Result.load("r.npz").keypoints

    return run


def gap_m(a, b):
    return np.linalg.norm(a - b, axis=-1).mean()


def changed_camera(**changes):
    stored = json.loads(Path("camera.json").read_text())
    Path("changed.json").write_text(json.dumps(stored | {name: change(stored) for name, change in changes.items()}))
    return "changed.json"


def test_a_photo_gives_the_documented_file_and_the_same_one_again(keypoints):
    first = keypoints("--vertices")
    with np.load("r.npz") as result, np.load("truth.npz") as truth:
        shapes = {name: result[name].shape for name in ("frames", "keypoints", "contacts", "poses", "vertices")}
        assert gap_m(first[0, :, 5:], truth["keypoints"][:, 5:]) < 0.15
    assert shapes == {
        "frames": (1,),
        "keypoints": (1, 1, 17, 3),
        "contacts": (1, 1, 7),
        "poses": (1, 1, 52, 3),
        "vertices": (1, 1, 13718, 3),
    }
    assert np.array_equal(keypoints(), first)


def test_a_slice_of_a_video_keeps_its_frame_numbers(sahmr, example):
    case = example("squat")
    files = ["--camera", str(case / "camera.json"), "--scene", str(case / "scene.ply"), "--out", "new folder/r.npz"]
    assert sahmr("recover", str(case / "video.mp4"), "--frames", "-12::2", *files) == (0, "")
    result = Result.load("new folder/r.npz")
    assert result.frames.tolist() == list(range(18, 30, 2))
    assert gap_m(result.keypoints[0, :, 5:], np.load(case / "truth.npz")["keypoints"][18::2, 5:]) < 0.15


def test_a_larger_photo_turned_by_its_tag_gives_the_same_body(keypoints):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.open("photo.jpg").resize((2880, 2160)).rotate(90, expand=True).save("Zoë 1.JPG", quality=95, exif=exif)
    assert gap_m(keypoints(media="Zoë 1.JPG", box="825,450,1290,1860"), keypoints()) < 0.02


def test_a_set_in_other_forms_gives_the_same_body(keypoints):
    clean, room = keypoints(), trimesh.load_mesh("scene.ply", process=False)
    trimesh.Trimesh(100 * room.vertices[:, [0, 2, 1]] * (1, 1, -1), room.faces).export("cm.obj")
    assert gap_m(keypoints("--scene-unit", "cm", "--scene-up", "y", scene="cm.obj"), clean) < 0.01
    trimesh.Trimesh(room.vertices, room.faces[:, ::-1]).export("inside out.stl")
    assert gap_m(keypoints(scene="inside out.stl"), clean) < 0.01
    trimesh.PointCloud(trimesh.sample.sample_surface(room, 200_000, seed=0)[0]).export("points.ply")
    assert gap_m(keypoints(scene="points.ply"), clean) < 0.03
    far = np.array([431_000.0, 5_411_000, 300])
    np.savez("far.npz", vertices=room.vertices + far, faces=room.faces)
    camera = changed_camera(t=lambda stored: (stored["t"] - stored["R"] @ far).tolist())
    assert gap_m(keypoints(scene="far.npz", camera=camera) - far, clean) < 0.01


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda points: (points - (0, 0, 1)) * 100, "unit is probably wrong"),
        (lambda points: points / 100, "unit is probably wrong"),
        (lambda points: points[:, [0, 2, 1]] * (1, 1, -1), "on its side"),
        (lambda points: points - (0, 50, 0), "sees no part of the set"),
    ],
    ids=["centimetres", "tiny", "Y up", "behind the camera"],
)
def test_a_set_that_is_plainly_wrong_says_so(recover, change, message):
    room = trimesh.load_mesh("scene.ply", process=False)
    np.savez("wrong.npz", vertices=change(room.vertices), faces=room.faces)
    assert message in recover(scene="wrong.npz")[1]


@pytest.mark.parametrize(
    ("options", "files", "message"),
    [
        ([], {"media": "gone.jpg"}, "Cannot open 'gone.jpg'"),
        ([], {"scene": "gone.ply"}, "Cannot open the set"),
        ([], {"camera": "gone.json"}, "Cannot open the camera"),
        ([], {"media": "camera.json"}, "not a video"),
        ([], {"camera": "photo.jpg"}, "Cannot use the camera"),
        ([], {"box": "700,0,950,200"}, "Nobody is in that box"),
        ([], {"box": "1,2,3"}, "must be the numbers X0,Y0,X1,Y1"),
        (["--all"], {}, "not allowed with"),
        (["--frames", "5:"], {}, "selects nothing"),
        (["--frames", "::-1"], {}, "a step above 0"),
        (["--height", "180"], {}, "from 0.5 to 2.5"),
        (["--camera", "camera.json"], {}, "one --camera for each view"),
        (["--out", "photo.jpg"], {}, "also an input"),
        (["--out", "r.fbx"], {}, "must be a .npz file"),
        (["--out", "photo.jpg/r.npz"], {}, "Cannot write"),
    ],
)
def test_bad_input_gives_one_line_and_status_2_and_writes_nothing(recover, options, files, message):
    before = {path.name: path.stat().st_mtime_ns for path in os.scandir()}
    status, said = recover(*options, **files)
    assert status == 2 and message in said and said.count("\n") == 1
    assert {path.name: path.stat().st_mtime_ns for path in os.scandir()} == before


def test_a_camera_for_another_picture_is_refused(recover):
    status, said = recover(camera=changed_camera(width=lambda _: 720, height=lambda _: 960))
    assert status == 2 and "is for 720 x 960 pictures" in said


def test_the_output_is_never_an_input_under_another_name(recover, tmp_path):
    np.savez("set.npz", vertices=np.eye(3))
    (tmp_path / "r.npz").symlink_to("set.npz")
    status, said = recover(scene="set.npz")
    assert status == 2 and "also an input" in said


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # NumPy 1 leaves its zip open.
def test_a_full_disk_leaves_the_earlier_result_whole(recover, tmp_path):
    assert recover() == (0, "")
    before, limits = {path: path.read_bytes() for path in tmp_path.iterdir()}, resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        status, said = recover("--vertices")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 2 and "Cannot write 'r.npz'" in said and "Free some space" in said
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_lone_pose_is_that_of_the_footages_first_frame_whichever_frames_are_asked_for(recover):
    camera, photo = read_camera(Path("camera.json")), np.asarray(Image.open("photo.jpg"))
    Path("pan").mkdir()
    for frame in range(5):
        turn = cv2.Rodrigues(np.array([0, 0.008 * frame, 0]))[0]
        warp = camera.K[0] @ turn @ np.linalg.inv(camera.K[0])
        Image.fromarray(cv2.warpPerspective(photo, warp, photo.shape[1::-1])).save(f"pan/{frame}.jpg", quality=95)
    assert recover("--frames", "4:", media="pan")[0] == 0
    assert np.allclose(
        Result.load("r.npz").T_camera_world[0, :3, :3], turn @ camera.T_camera_world[0, :3, :3], atol=0.003
    )
