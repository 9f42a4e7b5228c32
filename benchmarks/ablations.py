"""Networks that differ in one thing, trained equally briefly: python -m benchmarks.ablations [--bfloat16]"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from sahmr_blender.engine.body.skin import SKIN_POINTS
from sahmr_blender.engine.evaluation.scoring import Figures
from sahmr_blender.engine.evaluation.table import table
from sahmr_blender.engine.networks.clues import Clues, Contacts
from sahmr_blender.engine.networks.estimate import Estimate
from sahmr_blender.engine.networks.lifter import Lifted, Lifter
from sahmr_blender.engine.networks.pipeline import CPU, Networks, Placed, SetInView
from sahmr_blender.engine.networks.refiner import TOKENS, Refined, Refiner
from sahmr_blender.engine.networks.sight import Sight
from sahmr_blender.engine.networks.soundings import Soundings
from training import lifter_task, refiner_task
from training.loop import Task, train
from training.shots import Shares, Shots
from training.train import CHECKPOINTS

from .stages import BODY, measure

LIFTER_STEPS, LIFTER_BATCH, REFINER_STEPS = 600, 1024, 300
SMALL_LIFTER = partial(Lifter, width=256, hidden=160, blocks=4)


class EarlyFusion(Refiner):
    """The contact points are pooled into the body's tokens, and there is no second stream."""

    def fuse(self, tokens: Tensor, points: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        weights = present[..., None] / present.sum(1).clamp(min=1)[:, None, None]
        tokens = tokens + (weights * points).sum(1, keepdim=True)
        for layer in self.body_stream:
            tokens = layer(tokens, tokens, present.new_ones(len(tokens), TOKENS))
        return tokens, points


def _blind(sight: Sight, lifted: Lifted) -> Clues:
    count = len(lifted.summary)
    return Clues.of(sight, lifted, lifted.estimate, Contacts.none(count), lambda points: points + 1, torch.zeros(count))


def _blind_lesson(shots: Shots, lifted: Lifted) -> Clues:
    return _blind(shots.sight, lifted)


@dataclass(frozen=True)
class LifterAlone(Networks):
    def place(self, first: Estimate, around: SetInView) -> Placed:
        return Placed(first, Contacts.none(len(first.betas)))

    def refine(self, sight: Sight, lifted: Lifted, placed: Placed, around: SetInView, *, sized: bool) -> Refined:
        untouched = torch.zeros(len(lifted.summary), SKIN_POINTS)
        return Refined(lifted.estimate, untouched, untouched, untouched)


@dataclass(frozen=True)
class BlindLifterAlone(LifterAlone):
    def sound(self, around: SetInView) -> Soundings:
        return Soundings.none(len(around.eyes))


@dataclass(frozen=True)
class NoScene(BlindLifterAlone):
    def refine(self, sight: Sight, lifted: Lifted, placed: Placed, around: SetInView, *, sized: bool) -> Refined:
        return self.refiner(_blind(sight, lifted))


def _trained(name: str, task: Task, bfloat16: bool) -> Any:
    return train(task, CHECKPOINTS / f"ablation {name}.pt", CPU, bfloat16=bfloat16).requires_grad_(False)


def lifters(bfloat16: bool) -> dict[str, Figures]:
    variants: dict[str, tuple[Callable[[], Lifter], Shares, type[Networks]]] = {
        "small lifter": (SMALL_LIFTER, Shares(), LifterAlone),
        "with no set": (SMALL_LIFTER, Shares(no_set=1), BlindLifterAlone),
        "with modelled errors only": (SMALL_LIFTER, Shares(borrowed_errors=0), LifterAlone),
        "at the shipped size": (Lifter, Shares(), LifterAlone),
    }
    rows, shipped = {}, vars(Networks.shipped(CPU))
    for name, (network, shares, kind) in variants.items():
        batches = partial(lifter_task.shot_batches, LIFTER_BATCH, shares)
        task = replace(lifter_task.TASK, network=network, batches=batches, steps=LIFTER_STEPS)
        rows[name] = measure(kind(**shipped | {"lifter": _trained(name, task, bfloat16)}))["all"]
    return rows | {"at the shipped size and length": measure(LifterAlone(**shipped))["all"]}


def refiners(bfloat16: bool) -> dict[str, Figures]:
    brief = replace(refiner_task.TASK, steps=REFINER_STEPS)
    variants = {
        "no scene": (replace(brief, batches=partial(refiner_task.lessons, _blind_lesson, Shares(no_set=1))), NoScene),
        "early fusion": (replace(brief, network=EarlyFusion), Networks),
        "parallel stream": (brief, Networks),
    }
    shipped = vars(Networks.shipped(CPU))
    return {
        name: measure(kind(**shipped | {"refiner": _trained(name, task, bfloat16)}))["all"]
        for name, (task, kind) in variants.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bfloat16", action="store_true", help="as for training.train")
    bfloat16 = parser.parse_args().bfloat16
    tables = (table(rows(bfloat16), BODY) for rows in (lifters, refiners))
    print("\nRendered photos, without polish: lifters alone, then refiners. Lengths in mm.", *tables, sep="\n\n")


if __name__ == "__main__":
    main()
