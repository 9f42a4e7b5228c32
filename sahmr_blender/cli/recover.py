"""`sahmr recover`: footage, a camera and a set in; a result file out."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..engine.camera_file import read_camera
from ..engine.errors import RecoveryError
from ..engine.files import written_whole
from ..engine.media.pictures import source_files
from ..engine.progress import Progress
from ..engine.request import Request, Who
from ..engine.scene.files import GLTF_SUFFIXES, Y_UP_TO_Z_UP, read_set
from . import precision
from .outputs import check_output
from .terminal import progress_bar, warn
from .values import between, frame_slice, numbers
from .views import read_views

UNITS_M = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("media", metavar="MEDIA", type=Path, nargs="+", help="a photo, video or folder of frames, for each view")
    add("--out", metavar="RESULT.npz", type=Path, required=True, help="where to write the result")
    add("--vertices", action="store_true", help="store the posed mesh too")

    add = parser.add_argument_group("the shot").add_argument
    add("--camera", metavar="FILE", type=Path, action="append", default=[], help="camera.json, for each view")
    add("--scene", metavar="FILE", type=Path, help="the set, as a mesh or points; by default the ground z = 0")
    add("--scene-unit", choices=UNITS_M, default="m", help="the unit of the set's file")
    add("--scene-up", choices=("y", "z"), default="z", help="the axis that points up in a PLY, OBJ or STL file")
    add("--frames", metavar="START:STOP:STEP", type=frame_slice, default=slice(None), help="as a Python slice")
    add("--fps", type=between(0.1, 10000), help="the true frame rate; by default the video's, or 30 for a folder")
    add("--still", action="store_true", help="treat each frame as a lone photo")

    add = (
        parser.add_argument_group("whom (by default the most prominent person)")
        .add_mutually_exclusive_group()
        .add_argument
    )
    add("--at", metavar="X,Y", type=numbers("X,Y"), help="the person at this pixel of the first frame")
    add("--box", metavar="X0,Y0,X1,Y1", type=numbers("X0,Y0,X1,Y1"), help="the person in this box of the first frame")
    add("--all", action="store_true", help="everyone")

    add = parser.add_argument_group("the solve").add_argument
    add("--height", metavar="METRES", type=between(0.5, 2.5), help="the person's known stature")
    add("--smoothing", metavar="0..1", type=between(0, 1), default=Request.smoothing, help="default %(default)s")
    add("--no-polish", action="store_true", help="give the networks' own output")
    add("--best", action="store_true", help="average the landmarks of several crops: steadier, and slower")
    add("--device", choices=("cpu", "cuda", "mps"), help="by default the best one present")
    precision.add_options(parser)


def request_from(options: Namespace) -> Request:
    views, frames, fps = read_views(*precision.unpacked(options), options.frames, still=options.still)
    return Request(
        views=views,
        frames=frames,
        fps=options.fps or fps,
        scene=options.scene,
        who=Who(at=options.at, box=options.box, everyone=options.all),
        still=options.still,
        polish=not options.no_polish,
        best=options.best,
        smoothing=options.smoothing,
        height_m=options.height,
        vertices=options.vertices,
        device=options.device,
    )


def run(options: Namespace) -> None:
    request = precision.with_measurements(request_from(options), options)
    named = [value for name, value in vars(options).items() if name != "out" and isinstance(value, Path)]
    footage = [path for view in request.views for path in source_files(view.footage)]
    check_output(options.out, ".npz", [*named, *options.camera, *footage])
    from ..engine.recover import recover  # PyTorch takes a second to load, which bad input need not wait for.

    with TemporaryDirectory() as scratch, progress_bar() as progress:
        request = replace(request, scene=_set_in_world(options, Path(scratch)))
        request, lost = _tracked_to_start(request, options, progress)
        result = recover(precision.with_phones_placed(request, options, Path(scratch), progress), progress)
    result = replace(result, warnings=(*lost, *result.warnings))
    result.save(options.out)
    for warning in result.warnings:
        warn(warning)
    (people, frames), seen = result.present.shape, result.present.any(0).sum()
    print(f"{options.out}: {people} {'person' if people == 1 else 'people'}, seen on {seen} of {frames} frames")


def _tracked_to_start(request: Request, options: Namespace, progress: Progress) -> tuple[Request, tuple[str, ...]]:
    """With warnings. A lone pose is that of the footage's frame 0, and the engine wants the request's first frame's."""
    from ..engine.calibration.camera_path import track_camera

    (view, *others), start = request.views, int(request.frames[0])
    given = view.camera and options.camera and len(read_camera(options.camera[0]).T_camera_world) == 1
    if not (view.camera and given and start) or request.still:
        return request, ()
    for step in (start, 1):  # Two frames are enough to tell that a tripod has stayed put.
        views, frames, _ = read_views(*precision.unpacked(options), slice(0, start + 1, step), still=False)
        path, lost = track_camera(replace(request, views=views, frames=frames), 0, progress)
        if not len(lost) and np.ptp(path.T_camera_world, axis=0).max() < 1e-7:
            return request, ()
    view = replace(view, camera=replace(view.camera, T_camera_world=path.T_camera_world[-1:]))
    warning = (
        f"The background was lost on {len(lost)} frames before frame {start}. Give the camera a pose for each frame."
    )
    return replace(request, views=(view, *others)), (warning,) * bool(len(lost))


def _set_in_world(options: Namespace, scratch: Path) -> Path | None:
    """The set's file, or a copy in metres with Z up."""
    if (options.scene_unit, options.scene_up) == ("m", "z"):
        return options.scene
    if options.scene is None:
        raise RecoveryError("--scene-unit and --scene-up describe a set's file. Give --scene too.")
    vertices, faces = read_set(options.scene)
    if options.scene_up == "y" and options.scene.suffix.lower() not in GLTF_SUFFIXES:
        vertices = vertices @ Y_UP_TO_Z_UP.T
    copy = scratch / f"{options.scene.stem}.npz"
    with written_whole(copy) as draft:
        np.savez(draft, vertices=vertices * UNITS_M[options.scene_unit], faces=faces)
    return copy
