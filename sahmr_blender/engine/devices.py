"""Which processor runs the networks."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import torch

from .errors import RecoveryError

DEVICES = ("cuda", "mps", "cpu")
"""Best first."""
PRECISE_VARIABLE = "SAHMR_FLOAT32"
"""The environment variable that, set to 1, keeps the eyes in float32 on every processor."""


@cache
def fault_of(name: str) -> str | None:
    """Why the device cannot be used, or None if it can."""
    if name == "cuda" and not torch.backends.cuda.is_built():
        return "this PyTorch was built without CUDA"
    if name == "cuda" and not torch.cuda.is_available():
        return "no NVIDIA card with a recent enough driver was found"
    if name == "mps" and not torch.backends.mps.is_available():
        return "it needs a Mac with Apple silicon"
    try:
        # A card that is too old or too new for this PyTorch counts as available, and fails only on its first kernel.
        torch.ones(1, device=name).add(1).item()
    except RuntimeError as error:
        return str(error).splitlines()[0].rstrip(".")
    return None


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or the best one that works."""
    if name is None:
        name = next(name for name in DEVICES if fault_of(name) is None)
    if name not in DEVICES:
        raise RecoveryError(f"There is no device called '{name}'. Choose one of {', '.join(DEVICES)}.")
    if fault := fault_of(name):
        raise RecoveryError(f"Cannot use {name}: {fault}. Choose the cpu device, or install the engine again.")
    if name == "cuda":
        # TF32 keeps ten bits of each number, which moves landmarks by a visible amount.
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    return torch.device(name)


def passed_over(name: str | None) -> tuple[str, ...]:
    """A warning, if the choice was left open and an NVIDIA card is there but does not work."""
    if name is None and torch.cuda.device_count() and (fault := fault_of("cuda")):
        return (f"The GPU was not used: {fault}. Update its driver, or install the engine again.",)
    return ()


def fastest_type(device: torch.device) -> torch.dtype:
    """bfloat16 on a processor with instructions for it, where it halves the time. Emulated, it is slower.

    Timing the two would let a busy moment change the result.
    """
    native = device.type == "cpu" and torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native and os.environ.get(PRECISE_VARIABLE) != "1" else torch.float32


def in_batches(network: Callable[[torch.Tensor], torch.Tensor], inputs: torch.Tensor, size: int) -> torch.Tensor:
    """The network's outputs for all inputs, `size` at a time. The batch is halved while the GPU lacks the memory."""
    with explaining_full_gpu():
        while True:
            try:
                return torch.cat([network(batch) for batch in inputs.split(size)])
            except RuntimeError as error:
                size = min(size, len(inputs)) // 2
                if not (size and _is_lack_of_memory(error)):
                    raise


@contextmanager
def explaining_full_gpu() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not _is_lack_of_memory(error):
            raise
        raise RecoveryError(
            "The GPU is out of memory. Close what else is using it, or choose the cpu device."
        ) from error


def _is_lack_of_memory(error: RuntimeError) -> bool:
    return "out of memory" in str(error)  # MPS has no exception type for it.
