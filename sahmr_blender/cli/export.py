"""`sahmr export`: a result file in; a motion file out."""

import contextlib
import io
import zipfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from ..engine import amass
from ..engine.body.arrays import BodyArrays, free_body
from ..engine.body.licensed import read_model
from ..engine.errors import RecoveryError
from ..engine.result import Result
from ..engine.steps import at_once
from ..engine.transfer import conversion, rotations, timing
from .outputs import check_output
from .terminal import warn

SUFFIXES = (".npz", ".fbx", ".glb", ".bvh")


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("result", metavar="RESULT.npz", type=Path, help="from sahmr recover")
    add("--out", metavar="FILE", type=Path, required=True, help="AMASS .npz; or .fbx, .glb or .bvh, which need bpy")
    add("--person", metavar="N", type=int, help="whom to write, from 0, if the result holds several people")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--body", metavar="FILE", type=Path, help="your SMPL, SMPL-H or SMPL-X model; by default the free body")
    add("--save-body", metavar="FILE.npz", type=Path, help="also write the free body as an SMPL-H model file")


def run(options: Namespace) -> None:
    suffix, inputs = options.out.suffix.lower(), [path for path in (options.result, options.body) if path]
    if suffix not in SUFFIXES:
        raise RecoveryError(f"'{options.out}' is of no known format. End its name in {', '.join(SUFFIXES)}.")
    check_output(options.out, suffix, inputs)
    if options.save_body:
        check_output(options.save_body, ".npz", inputs)
        if options.save_body.resolve() == options.out.resolve():
            raise RecoveryError("--out and --save-body name one file. Choose another name for one of them.")
    result = _load(options.result)
    person = _person(result, options.person)
    write = _write_amass if suffix == ".npz" else _write_through_blender
    for warning in write(result, person, options.body, options.out):
        warn(warning)
    if options.save_body:
        amass.save_free_body(options.save_body)
    print(f"{options.out}: person {person}, seen on {result.present[person].sum()} frames")


def _load(path: Path) -> Result:
    try:
        return Result.load(path)
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or "it is not a result file"
        raise RecoveryError(f"Cannot read '{path}': {cause}. Give a file that sahmr recover wrote.") from error


def _person(result: Result, asked: int | None) -> int:
    people = np.flatnonzero(result.present.any(1)).tolist()
    person = people[0] if asked is None and len(people) == 1 else asked
    if person is None or person not in people:
        raise RecoveryError(f"The result holds the people {people}. Choose one of them with --person.")
    if np.ptp(result.betas[person, result.present[person]], axis=0).max() > 1e-4:
        raise RecoveryError("The frames were recovered as lone photos, each with its own shape. Leave out --still.")
    return person


def _write_amass(result: Result, person: int, model_file: Path | None, path: Path) -> tuple[str, ...]:
    body: BodyArrays = free_body()
    present = result.present[person]
    betas = result.betas[person, present][0]
    if model_file:
        body = model = read_model(model_file)
        betas = at_once(conversion.fitted_shape(model, betas))
        result = at_once(conversion.converted(result, person, model, betas))
    step = int(np.gcd.reduce(np.diff(result.frames))) or 1
    frames = np.arange(result.frames[present][0], result.frames[present][-1] + 1, step)
    seen = np.isin(frames, result.frames[present])

    def on_every_frame(values: np.ndarray) -> np.ndarray:
        rows = np.zeros((len(frames), values[0].size))
        rows[seen] = values.reshape(len(values), -1)
        return timing.filled(rows, seen).reshape(-1, *values.shape[1:])

    turns = rotations.unscaled(on_every_frame(rotations.from_rotvec(result.poses[person, present].astype(float))))
    trans, contacts = on_every_frame(result.trans[person, present]), on_every_frame(result.contacts[person, present])
    poses = conversion.poses_of(conversion.figure_of(body, betas), rotations.to_rotvec(turns), trans)
    gaps = () if seen.all() else (f"The person is not seen on {(~seen).sum()} frames, which are interpolated.",)
    return gaps + amass.save_motion(
        path, body, betas, poses, result.fps / step, frames, (contacts > 0.5) & seen[:, None]
    )


def _write_through_blender(result: Result, person: int, model_file: Path | None, path: Path) -> tuple[str, ...]:
    try:
        from ..bridge.delivering.export import export_result
    except ImportError as error:
        remedy = "Run 'pip install bpy', or press Export in Blender"
        raise RecoveryError(f"Blender's own exporter writes {path.suffix} files ({error}). {remedy}.") from error
    with contextlib.redirect_stdout(io.StringIO()):  # The exporters log every step.
        return export_result(result, person, model_file, path.absolute()).warnings
