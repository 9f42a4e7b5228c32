"""A device that computes on the CPU, and is as strict as a GPU about where each tensor lies.

It goes by the name of PyTorch's meta device, which itself gives no values and lets some mixed operations pass.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU, CPU = torch.device("meta"), torch.device("cpu")
_TAKE_EITHER = ("copy_", "__set__", "_has_compatible_shallow_copy_type")


def _on_gpu(tensor):
    return not tensor.is_mkldnn and hasattr(tensor.untyped_storage(), "on_gpu")


def _tensors(values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def _sent(answer):
    for tensor in _tensors(answer):
        assert tensor.dtype != torch.float64, "MPS has no float64"
        tensor.untyped_storage().on_gpu = True
    return answer


class PretendGpu(TorchFunctionMode):
    def __init__(self, room_for_pictures=1000):
        super().__init__()
        self.room, self.batches = room_for_pictures, set()

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if func == Tensor.device.__get__:
            return GPU if _on_gpu(args[0]) else CPU
        if name in ("to", "cpu"):
            return self._moved(args[0], *(args[1:] if name == "to" else [CPU]), **kwargs)
        if name != "_parse_to" and kwargs.get("device") is not None and torch.device(kwargs["device"]) == GPU:
            return _sent(func(*args, **kwargs | {"device": CPU}).clone())
        tensors = _tensors((args, kwargs))
        if name in _TAKE_EITHER or not any(map(_on_gpu, tensors)):
            return func(*args, **kwargs)

        if name in ("numpy", "__array__"):
            raise TypeError("A tensor on the GPU cannot be read by NumPy")
        checked = tensors[:1] if name in ("__getitem__", "__setitem__") else tensors  # Indices may stay on the CPU.
        if any(tensor.ndim and not _on_gpu(tensor) for tensor in checked):
            raise RuntimeError(f"{name} got tensors on both the GPU and the CPU")
        if name == "conv2d":
            self.batches.add(len(args[0]))
            if len(args[0]) > self.room:
                raise torch.OutOfMemoryError("CUDA out of memory.")
        return _sent(func(*args, **kwargs))

    @staticmethod
    def _moved(tensor, *args, copy=False, **kwargs):
        if args and isinstance(args[0], Tensor):
            args = (GPU if _on_gpu(args[0]) else CPU, args[0].dtype)
        device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        there = _on_gpu(tensor) if device is None else device == GPU
        moved = tensor.to(dtype or tensor.dtype, copy=copy or there != _on_gpu(tensor), memory_format=layout)
        return _sent(moved) if there else moved
