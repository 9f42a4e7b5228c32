"""Shows the landmark model rendered people in rendered sets, and writes the bank of its errors."""

from argparse import ArgumentParser

import cv2
import numpy as np
import torch
from tqdm import trange

from benchmarks.rendering.cameras import looking_at
from benchmarks.rendering.figures import Figure
from benchmarks.rendering.outfits import Outfit
from benchmarks.rendering.picture import Light, Picture, render
from benchmarks.rendering.sets import PaintedSet
from sahmr_blender.engine.batches import stack_rows, take
from sahmr_blender.engine.body.skin import free_model
from sahmr_blender.engine.camera import Camera
from sahmr_blender.engine.eyes.blazepose import SIZE, blazepose
from sahmr_blender.engine.eyes.crops import crop_along
from sahmr_blender.engine.eyes.reading import MARGIN, Reading
from sahmr_blender.engine.eyes.report import report
from sahmr_blender.engine.eyes.settling import Settler
from sahmr_blender.engine.networks.pipeline import CPU
from sahmr_blender.engine.networks.sight import MAIN
from sahmr_blender.engine.recovery.observed import known_landmarks

from .error_bank import BANK_FILE, Bank
from .landmark_noise import HIPS, SHOULDERS
from .stages import random_stages
from .views import Views, random_views

PICTURE_PX = 320
ROUND = 250


def studied(count: int, troubled: bool, rng: np.random.Generator) -> Bank:
    """Of up to `count` people, who are in full view, or else partly hidden or cut off."""
    views = random_views(random_stages(6 * count))
    lost = (views.hidden | views.cut_off)[:, MAIN].sum(1)
    views = take(views, ((lost > 1) == troubled).nonzero()[:count, 0])
    cameras = [_camera(take(views, row), rng) for row in range(len(views.eye))]
    sightings = report([_reading(views, row, camera, troubled, rng) for row, camera in enumerate(cameras)])
    rays = np.concatenate([camera.rays(sightings.pixels[[row]].astype(float)) for row, camera in enumerate(cameras)])
    in_frame = (rays * views.edge.numpy()[:, None]).sum(-1) >= 0
    known = in_frame & known_landmarks(sightings, PICTURE_PX, PICTURE_PX)
    seen = torch.from_numpy(sightings.seen)
    parts = (rays, sightings.depth_m, sightings.visibility, known)
    return Bank.of(take(views, seen), *(torch.from_numpy(part).float()[seen] for part in parts))


def _camera(view: Views, rng: np.random.Generator) -> Camera:
    eye, hips = view.eye.double().numpy(), view.landmarks[HIPS].mean(0).double().numpy()
    reach = np.linalg.norm(looking_at(eye, hips, 1, (1, 1)).project(view.landmarks[None].numpy()), axis=-1)
    return looking_at(eye, hips, rng.uniform(0.85, 1.1) * SIZE / 2.75 / np.nanmax(reach), (PICTURE_PX, PICTURE_PX))


def _reading(views: Views, row: int, camera: Camera, troubled: bool, rng: np.random.Generator) -> Reading | None:
    picture = _picture(views, row, camera, rng)
    grid = np.stack(np.meshgrid(*[np.arange(PICTURE_PX, dtype=float)] * 2), -1)
    towards_edge = views.edge[row].numpy() @ np.linalg.inv(camera.K[0] @ camera.T_camera_world[0, :3, :3])
    in_frame = grid @ towards_edge[:2] + towards_edge[2] >= 0
    rgb = _worn(picture.rgb, rng) * in_frame[..., None]
    if troubled:
        y, x = np.nonzero((picture.owner == 1) & in_frame)
        box = np.array([x.min(), y.min(), x.max(), y.max()], float) if len(x) > 100 else None
        return None if box is None else Settler(blazepose(CPU), rgb).from_box(box)
    # On a person in full view the crop settles about here, so one pass saves most of the time.
    pixels = camera.project(views.landmarks[row][None].numpy())[0]
    centre = pixels[HIPS].mean(0)
    crop = crop_along(centre, pixels[SHOULDERS].mean(0) - centre, 2.2 * MARGIN * np.hypot(*(pixels - centre).T).max())
    (reading,) = blazepose(CPU).read([rgb], [crop + rng.normal(0, [4, 4, 20, 0.13])])
    return reading if reading.shows_someone else None


def _picture(views: Views, row: int, camera: Camera, rng: np.random.Generator) -> Picture:
    vertices, triangles = take(views.boxes.without(views.in_the_way), [row]).mesh(0)
    boxes = len(triangles) // 12
    colours = np.repeat(rng.uniform(0.15, 0.9, (boxes, 1)) + rng.uniform(-0.12, 0.12, (boxes, 3)), 12, 0)
    painted = PaintedSet(vertices, triangles, int(rng.integers(1000)), colours, rng.uniform(0, 2))
    figure = Figure(free_model()[0].vertices(take(views.posed, row)).numpy(), Outfit.random(rng))
    cells = rng.integers(2, 24)
    patches = rng.uniform(30, 220) + rng.normal(0, 35, (cells, cells, 1)) + rng.normal(0, 12, (cells, cells, 3))
    backdrop = cv2.resize(patches.clip(0, 255).astype(np.uint8), (PICTURE_PX, PICTURE_PX))
    return render(camera, [painted, figure], Light(Light.random(rng).towards, rng.uniform(0.05, 0.75)), backdrop)


def _worn(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With the exposure, tint and softness of ordinary footage."""
    curve = (
        np.linspace(0, 1, 256)[:, None] ** rng.lognormal(0, 0.25) * rng.uniform(0.6, 1.15) * rng.uniform(0.9, 1.1, 3)
    )
    rgb = cv2.LUT(rgb, (255 * (curve + rng.uniform(0, 0.12)).clip(0, 1)).astype(np.uint8)[None])
    return cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.5, 1.1)) if rng.random() < 0.4 else rgb


def main() -> None:
    parser = ArgumentParser(prog="python -m training.error_study", description=__doc__)
    parser.add_argument("--plain", type=int, default=12000, help="people in full view")
    parser.add_argument("--troubled", type=int, default=4750, help="people who are partly hidden or cut off")
    options = parser.parse_args()
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    wanted = ((options.plain, False), (options.troubled, True))
    rounds = [studied(ROUND, troubled, rng) for count, troubled in wanted for _ in trange(0, count, ROUND)]
    stack_rows(rounds).save(BANK_FILE)


if __name__ == "__main__":
    main()
