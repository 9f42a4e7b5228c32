"""Whether richer image features tell the depth that the lifter gets wrong: python -m benchmarks.image_features

A ridge regression from each kind of feature to the lifter's depth errors, cross-validated on rendered figures.
It needs the `levers` extra.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample, normalize
from transformers import Dinov2Model

from sahmr_blender.engine.body.skin import free_model
from sahmr_blender.engine.body.stature import stature_m
from sahmr_blender.engine.evaluation.scoring import MM
from sahmr_blender.engine.evaluation.table import table
from sahmr_blender.engine.eyes.blazepose import blazepose
from sahmr_blender.engine.eyes.crops import cut, to_crop
from sahmr_blender.engine.networks.pipeline import CPU, Networks
from sahmr_blender.engine.networks.sight import MAIN
from sahmr_blender.engine.networks.soundings import Soundings
from sahmr_blender.engine.recovery.observed import Observed
from sahmr_blender.engine.scene.scene import Scene
from sahmr_blender.engine.scene.site import Site
from training.landmark_fit import Study
from training.landmark_study import observe
from training.losses import LIMB_JOINTS

FIGURES, FOLDS = 1200, 5
RIDGES = (0.03, 0.1, 0.3, 1, 3, 10, 30)
IMAGENET_MEAN, IMAGENET_SPREAD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


def lifter_errors(study: Study) -> tuple[Tensor, Tensor, Tensor]:
    """Errors (n, 12, 3) about the root at the true stature, the directions of view, and what the lifter knew."""
    body = free_model()[0]
    sight = Observed.of(study.sightings, study.camera, Site(Scene.ground(), np.zeros(3))).sight()
    lifted = Networks.shipped(CPU).lift(sight, Soundings.none(len(sight.size)))
    truth = body.pose(torch.from_numpy(study.rotations), torch.from_numpy(study.betas), torch.zeros(3))
    first = lifted.estimate.scaled(stature_m(truth.betas[:, 0]) / lifted.estimate.stature_m)
    found = first.posed(body.joint_basis).joints - first.pelvis[:, None]
    return (found - truth.joints @ sight.R_world_view)[:, LIMB_JOINTS], normalize(first.pelvis)[:, None], lifted.summary


@torch.no_grad()
def image_features(picture: np.ndarray, pixels: np.ndarray, dino: Dinov2Model) -> dict[str, Tensor]:
    crop = np.array([*(pixels.min(0) + pixels.max(0)) / 2, 1.35 * np.ptp(pixels, axis=0).max(), 0])
    (reading,) = blazepose(CPU).read([picture], [crop], outline=True)
    places = torch.tensor(2 * to_crop(pixels[MAIN], crop) - 1).float()[None, :, None]
    around = places + 0.04 * torch.cartesian_prod(*[torch.arange(-2.0, 3)] * 2)
    mask = grid_sample(avg_pool2d(torch.tensor(reading.outline)[None, None], 2), around, align_corners=False)
    colours = (torch.from_numpy(cut(picture, crop, 224)) / 255 - IMAGENET_MEAN) / IMAGENET_SPREAD
    patches = dino(colours.permute(2, 0, 1)[None]).last_hidden_state[:, 1:].mT.unflatten(2, (16, 16))
    return {
        "mask and heatmaps": torch.cat([mask.flatten(), torch.from_numpy(reading.points[:, 4])]),
        "DINOv2": grid_sample(patches, places, align_corners=False).flatten(),
    }


def predicted(features: list[Tensor], targets: Tensor, ridge: float) -> Tensor:
    """Each fold's targets, from the other folds."""
    standard = [(part - part.mean(0)) / (part.std(0) + 1e-3) / part.shape[1] ** 0.5 for part in features]
    kernel = sum(part @ part.T for part in standard) + torch.ones(1)
    found, folds = torch.zeros_like(targets), torch.arange(len(targets)) % FOLDS
    for fold in range(FOLDS):
        known = folds != fold
        weights = torch.linalg.solve(kernel[known][:, known] + ridge * torch.eye(int(known.sum())), targets[known])
        found[~known] = kernel[~known][:, known] @ weights
    return found


def main() -> None:
    pictures: list[np.ndarray] = []
    everyone = observe(FIGURES, np.random.default_rng(1), pictures)
    study, dino = everyone.seen(), Dinov2Model.from_pretrained("facebook/dinov2-small")
    shown = [picture for picture, seen in zip(pictures, everyone.sightings.seen, strict=True) if seen]
    rich = [image_features(*pair, dino) for pair in zip(shown, study.sightings.pixels, strict=True)]
    errors, ahead, summary = lifter_errors(study)
    choices = {"landmarks alone": [summary]} | {
        f"with {kind}": [summary, torch.stack([each[kind] for each in rich])] for kind in rich[0]
    }
    rows = {"the lifter": {"mpjpe": MM * float(errors.norm(dim=-1).mean())}}
    for name, features in choices.items():
        left = [errors - predicted(features, (errors * ahead).sum(-1), ridge)[..., None] * ahead for ridge in RIDGES]
        rows[f"corrected, {name}"] = {"mpjpe": MM * min(float(each.norm(dim=-1).mean()) for each in left)}
    print(f"{len(rich)} rendered figures, at the best ridge for each row. Lengths in mm.\n\n{table(rows, ('mpjpe',))}")


if __name__ == "__main__":
    main()
