from dataclasses import replace
from importlib import import_module
from itertools import repeat

import pytest
import torch

from sahmr_blender.engine.networks.shipped import weights_file
from training import corpus, error_bank, landmark_noise, lifter_task, loop, poses
from training.stages import random_stages
from training.train import NETWORKS, export
from training.views import random_views


@pytest.fixture(scope="module")
def few_clips(shared):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(poses, "clip_names", lambda held_out: corpus.clip_names(held_out)[::60])
        patch.setattr(lifter_task, "STAGES", 64)
        poses.frames.cache_clear()
        yield
        poses.frames.cache_clear()


@pytest.mark.parametrize("name", NETWORKS)
def test_training_learns_resumes_and_exports(few_clips, name, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "WARM_UP_STEPS", 3)
    torch.manual_seed(0)
    task = import_module(f"training.{name}_task").TASK
    batch = next(task.batches())
    task = replace(task, batches=lambda: repeat(batch), learning_rate=3e-4)

    def loss_after(steps):
        network = loop.train(replace(task, steps=steps), tmp_path / "checkpoint.pt", torch.device("cpu"))
        export(network, tmp_path / "weights")
        assert (tmp_path / "weights").stat().st_size == weights_file(type(network)).stat().st_size < 15e6
        losses = task.losses(network, batch)
        return sum(weight * losses[name].item() for name, weight in task.weights.items())

    early, later = loss_after(1), loss_after(4)
    assert later < early
    assert loss_after(4) == later


def test_held_out_people_are_never_trained_on(shared):
    trained, held_out = ({name.split("_")[0] for name in corpus.clip_names(split)} for split in (False, True))
    assert trained and held_out and not trained & held_out


def test_a_borrowed_error_is_the_one_that_the_likest_person_had(few_clips, monkeypatch):
    torch.manual_seed(0)
    views = random_views(random_stages(8))
    crops = error_bank.Crops.of(views)
    shift = 0.3 * torch.randn(8, 1, 3) * torch.tensor([1, 0, 1]) @ crops.axes.mT
    ones = torch.ones(8, 33)
    studied = error_bank.Bank.of(views, views.landmarks + shift - views.eye[:, None], 0 * ones, ones, ones)
    monkeypatch.setattr(error_bank, "bank", lambda: studied)
    lent = (error_bank.borrowed(views).points - views.landmarks).mean(1)
    assert torch.cosine_similarity(lent, shift[:, 0]).min() > 0.95


def test_the_mirrored_bank_is_that_of_mirrored_people(few_clips):
    torch.manual_seed(0)
    views = random_views(random_stages(32))
    flip, twin = torch.tensor([-1, 1, 1]), landmark_noise.TWIN
    mirrored = replace(
        views,
        landmarks=views.landmarks[:, twin] * flip,
        eye=views.eye * flip,
        hidden=views.hidden[:, twin],
        edge=views.edge * flip,
    )
    rays, rest = views.landmarks - views.eye[:, None] + 0.05 * torch.randn(32, 33, 3), torch.rand(3, 32, 33)
    expected = error_bank.Bank.of(mirrored, rays[:, twin] * flip, *rest[:, :, twin])
    torch.testing.assert_close(vars(error_bank.Bank.of(views, rays, *rest).mirrored()), vars(expected))
