"""The three networks in turn, on a real set. Only their layers run on the device; the geometry stays on the CPU."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from ..batches import stack_rows, take, to_device
from ..body.skin import free_model
from ..body.stature import STATURE_M
from ..scene.scene import FARTHEST_HIT_M
from ..scene.site import Site
from .clues import CONTACT_POINTS, Clues, Contacts
from .estimate import Estimate
from .lifter import Lifted, Lifter
from .refiner import Refined, Refiner
from .shipped import shipped
from .sight import Sight
from .soundings import Soundings
from .voter import Voter
from .voxels import Outline, voxelise

CPU = torch.device("cpu")
ANCHOR_REACH_M = 0.3


@dataclass(frozen=True)
class SetInView:
    """The set in the view frames of n sights."""

    site: Site
    eyes: Tensor
    """(n, 3) at the site."""
    sight: Sight

    @property
    def R_world_view(self) -> Tensor:
        return self.sight.R_world_view

    def to_site(self, points_view: Tensor) -> Tensor:
        return points_view @ self.R_world_view.mT + self.eyes[:, None]

    def nearest(self, points_view: Tensor) -> Tensor:
        return (self.site.closest(self.to_site(points_view))[0] - self.eyes[:, None]) @ self.R_world_view

    def cast(self, origins_view: Tensor, directions_view: Tensor, limit_m: float) -> Tensor:
        directions = (directions_view @ self.R_world_view.mT).double().numpy()
        origins = self.site.to_world(self.to_site(origins_view))
        return torch.from_numpy(self.site.scene.cast(origins, directions, min(limit_m, FARTHEST_HIT_M))).float()

    def surface(self, row: int, anchors_view: Tensor) -> tuple[Tensor, Tensor]:
        R, eye = self.R_world_view[row], self.eyes[row]
        discs = self.site.scene.around(self.site.to_world(anchors_view @ R.T + eye), ANCHOR_REACH_M)
        return (self.site.from_world(discs.points) - eye) @ R, torch.from_numpy(discs.normals) @ R


@dataclass(frozen=True)
class Placed:
    """The first bodies at their refined roots."""

    estimate: Estimate
    contacts: Contacts


@dataclass(frozen=True)
class Networks:
    lifter: Lifter
    voter: Voter
    refiner: Refiner
    device: torch.device

    @staticmethod
    @cache
    def shipped(device: torch.device) -> "Networks":
        return Networks(shipped(Lifter, device), shipped(Voter, device), shipped(Refiner, device), device)

    def sound(self, around: SetInView) -> Soundings:
        return Soundings.of(around.sight, around.cast)

    def lift(self, sight: Sight, soundings: Soundings, stature_m: float | None = None) -> Lifted:
        return self._run(self.lifter, sight, soundings, torch.full_like(sight.size, stature_m or 0))

    def place(self, first: Estimate, around: SetInView) -> Placed:
        """Where the set says that bodies of unknown stature are."""
        body, skin = free_model()
        outlines, parts = Outline.of(first, first.posed(body.joint_basis), skin, around.sight), []
        for row in range(len(first.betas)):
            outline, own = take(outlines, [row]), take(first, [row])
            voxels = voxelise(outline, [around.surface(row, outline.anchors(0))])
            votes = self._run(self.voter, outline, voxels)
            estimate = replace(own.scaled(STATURE_M * votes.log_scale.exp() / own.stature_m), pelvis=votes.root)
            parts.append(Placed(estimate, _some_contacts(voxels.points, votes.classes)))
        return stack_rows(parts)

    def refine(self, sight: Sight, lifted: Lifted, placed: Placed, around: SetInView, *, sized: bool) -> Refined:
        flags = torch.full((len(around.eyes),), sized)
        return self._run(self.refiner, Clues.of(sight, lifted, placed.estimate, placed.contacts, around.nearest, flags))

    def _run(self, network: nn.Module, *inputs: Any) -> Any:
        return to_device(network(*to_device(inputs, self.device)), CPU)


def _some_contacts(points: Tensor, logits: Tensor) -> Contacts:
    """The surest voxels of each region in turn."""
    sureness, classes = logits.log_softmax(1).max(1)
    order = sureness.argsort(descending=True, stable=True)
    order = order[classes[order] > 0]
    rank = torch.nn.functional.one_hot(classes[order], logits.shape[1]).cumsum(0).gather(1, classes[order, None])[:, 0]
    chosen = order[rank.argsort(stable=True)[:CONTACT_POINTS]]
    contacts = Contacts.none(1)
    contacts.points[0, : len(chosen)], contacts.classes[0, : len(chosen)] = points[chosen], classes[chosen]
    return contacts
