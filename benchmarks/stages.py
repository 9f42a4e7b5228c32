"""What each network adds on the rendered photos, without polish: python -m benchmarks.stages [--tune]"""

import argparse
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from sahmr_blender.engine.body.arrays import free_body
from sahmr_blender.engine.body.skin import NEAR_M, free_model
from sahmr_blender.engine.errors import RecoveryError
from sahmr_blender.engine.evaluation.cases import Case, read_case
from sahmr_blender.engine.evaluation.metrics import precision_recall
from sahmr_blender.engine.evaluation.scoring import MM, Figures, mean_of, score
from sahmr_blender.engine.evaluation.table import table
from sahmr_blender.engine.evaluation.tracks import Track
from sahmr_blender.engine.eyes.sightings import Sightings
from sahmr_blender.engine.eyes.watch import watch
from sahmr_blender.engine.networks.estimate import Estimate
from sahmr_blender.engine.networks.pipeline import CPU, Networks, Placed, SetInView
from sahmr_blender.engine.recovery.guess import guess_bodies
from sahmr_blender.engine.recovery.observed import Observed
from sahmr_blender.engine.request import Who
from sahmr_blender.engine.scene.cache import open_scene
from sahmr_blender.engine.scene.site import Site
from training.refiner_task import contacts_near

from .synthetic.photos import KINDS, photo_folders
from .synthetic.rooms import Room

ROOTS = ("Initial root", "Refined root", "Final root")
BODY = ("Photos", *ROOTS, "g_mpjpe", "mpjpe", "pa_mpjpe")
CONTACTS = tuple(
    f"{what} {measure}" for what in ("Voter", "Voxel", "Skin", "Region") for measure in ("precision", "recall")
)


@dataclass(frozen=True)
class Photo:
    case: Case
    kind: str
    sightings: Sightings
    mesh: np.ndarray
    """(V, 3) the true one."""
    gaps: np.ndarray
    """(skin points,) its distances from the set."""


@dataclass(frozen=True)
class ToldTheTruth(Networks):
    """The true root and contacts stand in for the voter's."""

    photo: Photo | None = None

    def place(self, first: Estimate, around: SetInView) -> Placed:
        assert self.photo and self.photo.case.truth.joints is not None

        def in_view(points: np.ndarray) -> Tensor:
            return (around.site.from_world(points) - around.eyes) @ around.R_world_view

        root = in_view(self.photo.case.truth.joints[0, :1])[0]
        estimate = replace(first.scaled(root.norm(dim=1) / first.pelvis.norm(dim=1)), pelvis=root)
        points, gaps = in_view(self.photo.mesh[free_model()[1].vertices]), torch.tensor(self.photo.gaps[None]).float()
        return Placed(estimate, contacts_near(points, gaps, around.nearest))


@cache
def seen_photos(split: str) -> list[Photo]:
    """Those in which the eyes find someone."""
    return [photo for folder in photo_folders(split) if (photo := seen_photo(folder))]


def measure(networks: Networks, split: str = "test", told_truth: bool = False) -> dict[str, Figures]:
    """Figures for `all` photos, and for each kind. Contact is within 7 cm, as in the paper, and pooled."""
    torch.manual_seed(0)
    trials = defaultdict(list)
    for photo in seen_photos(split):
        trial = _trial(ToldTheTruth(**vars(networks), photo=photo) if told_truth else networks, photo)
        trials["all"].append(trial)
        trials[photo.kind].append(trial)
    return {kind: _summary(trials[kind]) for kind in ("all", *KINDS) if kind in trials}


def seen_photo(folder: Path) -> Photo | None:
    case = read_case(folder)
    try:
        (stretch,) = watch(case.request().views[0], Who(), fps=case.fps, still=True, device=CPU)
    except RecoveryError:
        return None
    assert case.truth.vertices
    mesh = case.truth.vertices(np.array([0]))[0]
    gaps = Room.of_case(folder).gaps(mesh[free_model()[1].vertices])[0]
    return Photo(case, str(np.load(folder / "truth.npz")["kind"]), stretch.people[0], mesh, gaps)


Trial = tuple[Figures, dict[str, np.ndarray]]
"""The errors, and the found and true contacts (2, n) at each level."""


@torch.no_grad()
def _trial(networks: Networks, photo: Photo) -> Trial:
    (body, skin), case = free_model(), photo.case
    assert case.truth.joints is not None
    site, voted = Site(open_scene(case.scene), case.camera.position[0]), []
    with networks.voter.register_forward_hook(lambda _, given, votes: voted.append((given[1].points, votes.classes))):
        guess, observed = guess_bodies(Observed.of(photo.sightings, case.camera, site), site, networks, None)
    roots = site.to_world(torch.cat([guess.early_roots[0], guess.pelvis]))
    figures = dict(zip(ROOTS, np.linalg.norm(roots - case.truth.joints[0, 0], axis=1) * MM, strict=True))
    figures |= score(Track(keypoints=site.to_world(body.keypoints(guess.posed()))), case.truth)

    near = torch.stack([guess.near[0] > 0.5, torch.from_numpy(photo.gaps < NEAR_M)])
    contacts = {"Skin": near.numpy(), "Region": skin.most_by_region(near.float()).numpy() > 0}
    if voted:
        points, classes = (part.cpu() for part in voted[-1])
        voxels = site.to_world(points @ observed.sight().R_world_view[0].T + observed.eyes)
        truly = _near_regions(voxels, photo.mesh)
        contacts["Voter"] = np.stack([classes.argmax(1).numpy() > 0, truly])
        contacts["Voxel"] = np.stack([_near_regions(voxels, site.to_world(body.vertices(guess.posed())[0])), truly])
    return figures, contacts


def _near_regions(points: np.ndarray, mesh: np.ndarray) -> np.ndarray:
    return np.isfinite(cKDTree(mesh[free_body().regions >= 0]).query(points, distance_upper_bound=NEAR_M)[0])


def _summary(trials: list[Trial]) -> Figures:
    figures = mean_of([errors for errors, _ in trials]) | {"Photos": len(trials)}
    for level in trials[0][1]:
        pooled = precision_recall(*np.hstack([contacts[level] for _, contacts in trials]))
        figures[f"{level} precision"], figures[f"{level} recall"] = pooled
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tune", action="store_true", help="use the photos on which constants are chosen")
    split, networks = "tune" if parser.parse_args().tune else "test", Networks.shipped(CPU)
    rows = measure(networks, split)
    told = {"all, told the true root and contacts": measure(networks, split, told_truth=True)["all"]}
    print(f"Rendered photos in which someone was found, without polish. Lengths in mm.\n\n{table(rows | told, BODY)}")
    print(f"\nContact within {NEAR_M * 100:.0f} cm:\n\n{table(rows, CONTACTS)}")


if __name__ == "__main__":
    main()
