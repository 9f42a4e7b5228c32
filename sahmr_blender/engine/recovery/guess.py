"""The networks' bodies at the site, and one shape for a take."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..batches import take
from ..body.landmarks import landmark_markers
from ..body.model import Posed, at_stature, joints_of
from ..body.skin import free_model
from ..body.stature import stature_m
from ..networks.clues import Contacts
from ..networks.pipeline import Networks, Placed, SetInView
from ..request import Request
from ..scene.site import Site
from .observed import ALWAYS_KNOWN, Observed

SHAPE_FRAMES = 10
HIDING_MARGIN_M = 0.25
"""A surface hides a landmark only from this far in front of it, so the seat that a body sinks into does not."""
SURELY_VISIBLE = 0.9
HIDING_STRIDE = 4


@dataclass(frozen=True)
class Guess:
    """Over n frames."""

    turns: Tensor
    pelvis: Tensor
    betas: Tensor
    spreads: Tensor
    """(n, 22) as in `Estimate.log_spread`, but not logarithms."""
    pads: Tensor
    """(n, pads) logits of touching."""
    touching: Tensor
    """(n, skin points) chances."""
    near: Tensor
    """(n, skin points) chances."""
    early_roots: Tensor
    """(n, 2, 3) the initial and the refined root."""

    def posed(self) -> Posed:
        return Posed(
            self.turns, joints_of(self.turns, free_model()[0].joint_basis, self.betas, self.pelvis), self.betas
        )


def known_stature(request: Request) -> float | None:
    return request.height_m or (None if request.betas is None else float(stature_m(request.betas[0])))


def guess_bodies(observed: Observed, site: Site, networks: Networks, stature: float | None) -> tuple[Guess, Observed]:
    """Every frame must show the person. Also returns `observed` less the landmarks that the set hides."""
    guess = through_networks(observed, site, networks, stature)
    hidden = _hidden_by_set(observed, guess, site, HIDING_STRIDE if stature else 1)
    return guess, replace(observed, known=observed.known * ~hidden)


def take_shape(observed: Observed, site: Site, networks: Networks, request: Request) -> Tensor:
    """(10,) from the frames on which the whole body is best seen, spread over all that are given."""
    if request.betas is not None:
        return requested_shape(torch.zeros(0), request)
    quality = observed.presence * (observed.known * observed.visibility).mean(1)
    rows = [
        int(part[quality[part].argmax()]) for part in torch.arange(len(quality)).tensor_split(SHAPE_FRAMES) if len(part)
    ]
    guess = through_networks(take(observed, rows), site, networks, request.height_m)
    weights = guess.spreads[:, 0] ** -2
    statures = stature_m(guess.betas[:, 0])
    stature = statures[((statures[:, None] - statures).abs() @ weights).argmin()]
    weights = weights / (1 + ((statures / stature - 1) / 0.03) ** 2)
    return requested_shape(weights @ guess.betas / weights.sum(), request)


def requested_shape(estimated: Tensor, request: Request) -> Tensor:
    betas = estimated if request.betas is None else torch.tensor(request.betas, dtype=torch.float32)
    return at_stature(betas, request.height_m) if request.height_m else betas


def through_networks(observed: Observed, site: Site, networks: Networks, stature: float | None) -> Guess:
    """`guess_bodies` without the search for hidden landmarks."""
    sight, count = observed.sight(), len(observed.eyes)
    around = SetInView(site, observed.eyes, sight)
    lifted = networks.lift(sight, networks.sound(around), stature)
    first = lifted.estimate
    if stature:
        placed = Placed(first.scaled(stature / first.stature_m), Contacts.none(count))
    else:
        placed = networks.place(first, around)
    refined = networks.refine(sight, lifted, placed, around, sized=bool(stature))
    final = refined.estimate
    roots = around.to_site(torch.stack([first.pelvis, placed.estimate.pelvis, final.pelvis], 1))
    return Guess(
        turns=sight.R_world_view[:, None] @ final.turns,
        pelvis=roots[:, 2],
        betas=final.betas,
        spreads=final.log_spread.exp(),
        pads=final.touching,
        touching=refined.touching.sigmoid(),
        near=refined.near.sigmoid(),
        early_roots=roots[:, :2],
    )


def _hidden_by_set(observed: Observed, guess: Guess, site: Site, stride: int) -> Tensor:
    """(n, 33). Rays are cast on every `stride`th frame, and only to landmarks that the eyes doubt."""
    doubted = (observed.visibility < SURELY_VISIBLE) & (observed.known > 0)
    doubted[:, ALWAYS_KNOWN] = False
    frames, landmarks = doubted[::stride].nonzero().T
    hidden = torch.zeros_like(doubted[::stride])
    if len(frames):
        eyes = observed.eyes[::stride][frames]
        offsets = landmark_markers()(take(guess, slice(None, None, stride)).posed())[frames, landmarks] - eyes
        rays, ranges = observed.rays[::stride][frames, landmarks], offsets.norm(dim=1)
        hits = site.scene.cast(site.to_world(eyes), normalize(rays).double().numpy(), float(ranges.max()))
        # A ray that grazes the floor meets it well before a foot that is estimated a little too far away.
        grazing = (rays[:, 2].abs() * (ranges - torch.from_numpy(np.nan_to_num(hits, posinf=1e6))).abs()) < 0.04
        hidden[frames, landmarks] = torch.from_numpy(hits < ranges.numpy() - HIDING_MARGIN_M) & ~(
            grazing & (rays[:, 2] < -0.05)
        )
    return hidden.repeat_interleave(stride, 0)[: len(doubted)] & doubted
