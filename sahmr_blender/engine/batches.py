"""Row operations on dataclasses and tuples that hold tensors with one leading axis, or more such batches."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

Batch = TypeVar("Batch")


def _combine(function: Callable[..., Tensor], *batches: Any) -> Any:
    if isinstance(batches[0], Tensor):
        return function(*batches)
    if isinstance(batches[0], tuple):
        return tuple(_combine(function, *column) for column in zip(*batches, strict=True))
    columns = zip(*(vars(batch).values() for batch in batches), strict=True)
    return type(batches[0])(*(_combine(function, *column) for column in columns))


def take(batch: Batch, rows: int | Tensor | slice | list[int] | tuple[slice, ...]) -> Batch:
    return _combine(lambda tensor: tensor[rows], batch)


def stack_rows(batches: list[Batch]) -> Batch:
    return _combine(lambda *tensors: torch.cat(tensors), *batches)


def to_device(batch: Batch, device: torch.device) -> Batch:
    return _combine(lambda tensor: tensor.to(device), batch)
