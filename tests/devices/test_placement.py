"""Whole recoveries on a pretend GPU: whatever runs on the device keeps its tensors there, and hands back CPU ones."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from sahmr_blender.engine import devices
from sahmr_blender.engine.errors import RecoveryError
from sahmr_blender.engine.evaluation.cases import read_case
from sahmr_blender.engine.eyes.memory import CACHE_VARIABLE
from sahmr_blender.engine.networks.pipeline import Networks
from sahmr_blender.engine.recover import recover
from tests.devices.pretend_gpu import GPU, PretendGpu


@pytest.fixture(autouse=True)
def choosable(monkeypatch):
    monkeypatch.setattr(devices, "DEVICES", (*devices.DEVICES, GPU.type))
    monkeypatch.setenv(CACHE_VARIABLE, "off")


def test_the_pretend_gpu_refuses_what_a_real_one_does():
    with PretendGpu():
        there, here = torch.ones(2, 2).to(GPU), torch.ones(2, 2)
        assert (there @ there.new_ones(2)).device == GPU and (there @ there).cpu().numpy().sum() == 8
        for stray in (lambda: there @ here, lambda: torch.cat([there, here]), lambda: here[there > 0], there.numpy):
            with pytest.raises((RuntimeError, TypeError), match="GPU"):
                stray()


def test_a_photo_runs_every_network_on_the_device(example):
    request, ran = replace(read_case(example("sitting")).request(), device=GPU.type), {}
    with PretendGpu():
        networks = Networks.shipped(GPU)
        named = {name: network for name, network in vars(networks).items() if isinstance(network, torch.nn.Module)}
        for name, network in named.items():
            network.register_forward_hook(lambda module, *_, name=name: ran.update({name: module}))
            assert all(tensor.device == GPU for tensor in (*network.parameters(), *network.buffers()))
        result = recover(request)
    assert ran == named and len(named) >= 3
    assert result.present.all() and np.isfinite(result.keypoints).all()


def test_a_take_goes_on_in_smaller_batches_when_the_device_is_full(example):
    request = replace(read_case(example("squat")).request(slice(8)), device=GPU.type, pixels=True)
    with PretendGpu(room_for_pictures=2) as gpu:
        result = recover(request)
    assert max(gpu.batches) > 2 and result.present.all()


def test_a_device_with_no_room_for_the_networks_is_named(example, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(Networks, "lift", full)
    with pytest.raises(RecoveryError, match="GPU is out of memory"):
        recover(read_case(example("sitting")).request())


def test_a_card_that_is_passed_over_is_named_unless_the_cpu_was_chosen(example, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(devices, "fault_of", {"cuda": "no kernel image", "mps": "no Mac"}.get)
    request = read_case(example("sitting")).request()
    assert "The GPU was not used: no kernel image" in recover(request).warnings[-1]
    assert not recover(replace(request, device="cpu")).warnings
