"""Box sets as a scanner would give them."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from sahmr_blender.engine.batches import take
from sahmr_blender.engine.scene.sampling import from_triangles

from .chance import coin, log_uniform, normal, uniform
from .shots import Shots

SPACING_M = 0.04


def scan(shots: Shots, row: int, anchors_view: Tensor) -> tuple[Tensor, Tensor]:
    """Faulty surface points and normals around the anchors, in the view frame."""
    R, eye = shots.sight.R_world_view[row], shots.eye[row]
    vertices, triangles = shots.boxes.mesh(row)
    corners = ((vertices - eye.numpy()) @ R.numpy())[triangles].astype("float32")
    low, high = (anchors_view.amin(0) - uniform(0.22, 0.26, 3)).numpy(), (anchors_view.amax(0) + 0.25).numpy()
    discs = from_triangles(corners, low, high, SPACING_M)
    points, normals = torch.from_numpy(discs.points).float(), torch.from_numpy(discs.normals)
    if coin(0.25):  # A modelled set is exact, and keeps the faces that no scanner sees.
        return points, normals

    world = points @ R.T + eye
    floor = take(shots.boxes, (slice(row, row + 1), slice(1)))
    kept = floor.distances(world[None])[0, 0] > -0.01
    if coin(0.15):  # Scanned from one side.
        kept &= (normals * (points + normal(1.0, 3))).sum(1) < 0
    person = shots.truth.joints[row, 0]
    holes = person + normal(0.6, int(torch.randint(4, ())), 3) - torch.tensor([0, 0, 0.5])
    kept &= (torch.cdist(points, holes) > uniform(0.1, 0.45, len(holes))).all(1)
    if coin(0.2):  # A sparse cloud.
        kept &= coin(float(log_uniform(0.1, 0.9)), len(points))
    points, normals = points[kept], normals[kept]
    waves = (points @ normal(4.0, 3, 3) + uniform(0, 6, 3)).sin() * log_uniform(0.001, 0.015)
    rough = log_uniform(0.0005, 0.008) * torch.randn(points.shape)
    return points + waves + rough, normalize(normals + 3 * waves + 15 * rough.roll(1, 1))
