"""How long a button keeps Blender from its own turns."""

import time
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

from sahmr_blender.bridge import tasks


def ticks_of(button: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> list[float]:
    """The seconds of each tick of the button's task. A button that has no task takes one tick."""
    finish, ticks = tasks.finish, []

    def timed(task: tasks.Task[Any]) -> tasks.Task[Any]:
        while True:
            start = clock()
            try:
                status = next(task)
            except StopIteration as end:
                return end.value
            finally:
                ticks.append(clock() - start)
            yield status

    start = clock()
    with patch.object(tasks, "finish", lambda task: finish(timed(task))):
        button()
    return ticks or [clock() - start]
