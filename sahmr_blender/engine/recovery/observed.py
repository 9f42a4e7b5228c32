"""One person's landmarks as rays at the site."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..body.landmarks import landmark_markers
from ..body.model import Posed
from ..camera import Camera
from ..eyes.sightings import Sightings
from ..networks.sight import Sight, landmarks_named
from ..scene.site import Site

ALWAYS_KNOWN = landmarks_named("nose", "shoulder")
"""The networks need somewhere to start, and the eyes guess these well even beyond the frame."""


def known_landmarks(sightings: Sightings, width: int, height: int) -> np.ndarray:
    """(n, 33) those that are inside the picture."""
    known = ((sightings.pixels >= -0.5) & (sightings.pixels <= (width - 0.5, height - 0.5))).all(-1)
    known &= sightings.visibility > 0
    known[:, ALWAYS_KNOWN] = sightings.seen[:, None]
    return known


@dataclass(frozen=True)
class Observed:
    """Over n frames. Nothing is NaN; on a frame without the person, nothing is known."""

    eyes: Tensor
    """(n, 3)"""
    rays: Tensor
    """(n, 33, 3)"""
    known: Tensor
    """(n, 33) 1, or 0 for a landmark that is out of the frame or behind the set."""
    visibility: Tensor
    depth_m: Tensor
    presence: Tensor
    """(n,)"""

    @staticmethod
    def of(sightings: Sightings, camera: Camera, site: Site) -> "Observed":
        rays = camera.rays(np.nan_to_num(sightings.pixels).astype(float))
        known = known_landmarks(sightings, camera.width, camera.height) & np.isfinite(rays).all(-1)
        parts = (rays, known, sightings.visibility, sightings.depth_m, sightings.presence)
        eyes = site.from_world(camera.position).expand(len(rays), 3)
        return Observed(eyes, *(torch.from_numpy(part).float().nan_to_num() for part in parts))

    def misses_m(self, posed: Posed) -> Tensor:
        """(n, 33) how far the body's landmarks are from their rays."""
        return torch.linalg.cross(landmark_markers()(posed) - self.eyes[:, None], self.rays).norm(dim=-1)

    def sight(self) -> Sight:
        count = len(self.eyes)
        up = torch.tensor([0.0, 0, 1]).expand(count, 3)
        return Sight.of(self.rays, self.known, self.visibility, self.depth_m, up, torch.ones(count))
