"""Pose Only: photos taken anywhere become named rigs and pose assets."""

from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ...engine.body.skeleton import JOINTS
from ...engine.errors import RecoveryError
from ...engine.media.folder import PHOTO_SUFFIXES, frame_files
from ...engine.request import Footage, Request, View, Who
from ...engine.result import Result
from ...engine.steps import Steps, between
from .. import client
from ..delivering import sampling
from ..drafts import Drafts, drafted
from ..preferences import preference
from ..rigging import bodies, keys, landing
from ..rigging.motion import bone_path
from ..rigging.rig import activate, skin_of
from ..rigging.rig_pose import posed_vertices
from ..settings import metres_per_unit
from ..tasks import CancelledError, Report, Status, Task, Workplace
from .thumbnails import SIZE_PX, thumbnail

MOST_PHOTOS = 500
SPACING_M = 1.2
IN_A_ROW = 8


def photos_among(paths: list[Path]) -> list[Path]:
    """The files themselves, and the pictures in the folders."""
    if missing := [path for path in paths if not path.exists()]:
        raise RecoveryError(f"'{missing[0]}' does not exist. Choose photos, or a folder of them.")
    photos = [photo for path in paths for photo in (frame_files(path) if path.is_dir() else [path])]
    if others := [photo for photo in photos if photo.suffix.lower() not in PHOTO_SUFFIXES]:
        raise RecoveryError(f"'{others[0].name}' is not a photo. Choose photos; a video goes through Recover Motion.")
    if not photos:
        raise RecoveryError("There are no photos there. Choose photos, or a folder of them.")
    if len(photos) > MOST_PHOTOS:
        raise RecoveryError(f"That is {len(photos)} photos. Choose at most {MOST_PHOTOS} at a time.")
    return photos


def poses_from(paths: list[Path], *, everyone: bool = True) -> Task[Report]:
    """A photo that fails does not stop the others, and cancelling keeps those that are done."""
    photos, place = photos_among(paths), Workplace()
    device = None if preference("device") == "AUTO" else preference("device")
    found: list[tuple[Path, Result]] = []
    warnings = []
    try:
        for done, photo in enumerate(photos):
            view = View(Footage(photo), np.zeros(1, int))
            request = Request((view,), np.zeros(1, int), who=Who(everyone=everyone), still=True, device=device)
            results: list[Result] = []
            try:
                for status in client.run("recover", request, outputs=results):
                    yield Status(f"{photo.name}: {status.text}", done / len(photos))
                found.append((photo, Result.join(results)))
            except RecoveryError as error:
                warnings.append(str(error) if photo.name in str(error) else f"{photo.name}: {error}")
    except CancelledError:
        if not found:
            raise
        warnings.append(f"Cancelled after {done} of {len(photos)} photos.")
    if not any(result.present.any() for _, result in found):
        raise RecoveryError(warnings[0] if warnings else "Nobody was found. Choose photos that show people clearly.")

    def everyone_found(drafts: Drafts) -> Steps[list[bpy.types.Object]]:
        rigs = []
        for done, (photo, result) in enumerate(found):
            rigs += yield from between(done / len(found), done / len(found), _rigs(drafts, photo, result))
        return rigs

    rigs = yield from drafted(place, "Building the rigs", everyone_found, cancellable=False)
    _line_up(bpy.context, rigs)
    activate(bpy.context, rigs[0])
    made = f"'{rigs[0].name}'" if len(rigs) == 1 else f"{len(rigs)} rigs and poses"
    return Report(f"Made {made}", tuple(warnings), len(found) == len(photos))


def _rigs(drafts: Drafts, photo: Path, result: Result) -> Steps[list[bpy.types.Object]]:
    """Numbered from left to right in the photo."""
    people = landing.people(result)
    people.sort(key=lambda person: result.T_camera_world[0, 0, :3] @ result.keypoints[person, 0].mean(0))
    # What is said of the estimated camera and its ground means nothing once the body is elsewhere.
    result = replace(result, warnings=())
    rigs = []
    for number, person in enumerate(people, 1):
        stem = photo.stem.encode()[:48].decode(errors="ignore")  # Blender's names end at 63 bytes.
        rig = yield from landing.draft_rig(drafts, result, person, stem if len(people) == 1 else f"{stem} {number}")
        yield from landing.draft_pose(bpy.context.scene, rig, result, person)
        rig.matrix_world = Matrix()
        (yield from _asset(drafts, rig)).asset_data.description = f"From {photo.name}"
        rigs.append(rig)
    return rigs


def _asset(drafts: Drafts, rig: bpy.types.Object) -> Steps[bpy.types.Action]:
    """The pose of a rig that has no keys and stands on the origin, as an asset for any recovered rig."""
    paths = [bone_path("pelvis", "location"), *(bone_path(name, "rotation_quaternion") for name in JOINTS)]
    action = drafts.add(keys.new_action(rig, rig.name))
    keys.write(rig, np.ones(1), {path: np.array(rig.path_resolve(path), ndmin=2) for path in paths})
    rig.animation_data_clear()
    action.asset_mark()
    action.asset_data.tags.new("SA-HMR")
    preview = action.preview_ensure()
    preview.image_size = SIZE_PX, SIZE_PX
    yield None
    with sampling.alone(skin_of(rig)) as single:
        vertices = posed_vertices(single.evaluated())
    picture = yield from thumbnail(vertices, bodies.drawn_body(rig).triangles)
    preview.image_pixels_float.foreach_set(picture.astype(np.float32).ravel())
    return action


def _line_up(context: bpy.types.Context, rigs: list[bpy.types.Object]) -> None:
    """In rows from the 3D cursor, behind any rigs that stand there already."""
    step = SPACING_M / metres_per_unit(context.scene)
    taken = [obj.location for obj in context.scene.objects if obj.type == "ARMATURE" and obj not in rigs]
    slots = (np.array([slot % IN_A_ROW, slot // IN_A_ROW, 0]) for slot in range(len(rigs) + len(taken)))
    spots = (context.scene.cursor.location + Vector(step * slot) for slot in slots)
    free = [spot for spot in spots if all((spot - other).length >= step / 2 for other in taken)]
    for rig, spot in zip(rigs, free, strict=False):
        rig.location = spot
