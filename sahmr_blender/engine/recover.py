"""The engine's entrance: a request in, a result out."""

from collections.abc import Iterator
from dataclasses import replace

from .devices import choose_device, explaining_full_gpu, passed_over
from .networks.pipeline import Networks
from .precision.entrance import is_measured, precisely
from .progress import Progress, silent
from .recovery.context import Context
from .recovery.photos import recover_photos
from .recovery.takes import recover_take
from .request import Request
from .result import Result
from .scene.cache import open_scene


def recover(request: Request, progress: Progress = silent) -> Result:
    return Result.join(list(recover_parts(request, progress)))


def recover_parts(request: Request, progress: Progress = silent) -> Iterator[Result]:
    """Consecutive parts of the result, each as soon as it is final."""
    with explaining_full_gpu():
        for part in _parts(request, progress):
            yield replace(part, warnings=(*part.warnings, *passed_over(request.device)))


def _parts(request: Request, progress: Progress) -> Iterator[Result]:
    networks = Networks.shipped(choose_device(request.device))
    progress("Reading the set", 0, 0)
    context = Context.of(request, open_scene(request.scene), networks, progress)
    parts = recover_photos if context.still else recover_take
    yield from precisely(context, parts) if is_measured(request) else parts(context)
