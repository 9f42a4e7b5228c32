"""Stage 3: a transformer over the body's regions, with a parallel stream of contact points, corrects the body."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..body.model import at_stature
from ..body.skeleton import BODY_JOINTS, REGIONS, SHAPES
from ..body.skin import PADS, SKIN_POINTS
from .clues import FEATURES, Clues
from .estimate import Estimate, orthonormal
from .layers import FeedForward

STEM, WIDTH, HEADS, LAYERS = 384, 96, 2, 2
TOKENS = 1 + len(REGIONS)
"""The trunk, then the regions: a contact point's class is its token's index."""
_OUTPUTS = (6 * BODY_JOINTS, SHAPES, 3, 1, BODY_JOINTS, len(PADS), SKIN_POINTS, SKIN_POINTS)


@dataclass(frozen=True)
class Refined:
    estimate: Estimate
    near: Tensor
    """(n, skin points) logits of being within `NEAR_M` of the set."""
    touching: Tensor
    """(n, skin points) logits of being within `TOUCH_M`."""
    token_places: Tensor
    """(n, TOKENS + contact points, 3) from the placed root. Both streams learn these, so near things look alike."""


class Attention(nn.Module):
    """Linear attention: the kernel is a product of positive features, and there is no softmax."""

    def __init__(self) -> None:
        super().__init__()
        self.query = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH))
        self.key_value = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH))
        self.mix = nn.Linear(WIDTH, WIDTH)

    def forward(self, asking: Tensor, telling: Tensor, present: Tensor) -> Tensor:
        queries = self.query(asking).unflatten(-1, (HEADS, -1)).transpose(1, 2)
        keys, values = self.key_value(telling).unflatten(-1, (2, HEADS, -1)).permute(2, 0, 3, 1, 4)
        kernel = (queries.relu() @ keys.relu().mT) * present[:, None, None]
        return self.mix((kernel / (kernel.sum(-1, keepdim=True) + 1) @ values).transpose(1, 2).flatten(2))


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attend, self.think = Attention(), FeedForward(WIDTH, 128)

    def forward(self, tokens: Tensor, telling: Tensor, present: Tensor) -> Tensor:
        tokens = tokens + self.attend(tokens, telling, present)
        return tokens + self.think(tokens)


class Refiner(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(FEATURES, STEM)
        self.stem = nn.ModuleList(FeedForward(STEM, 256) for _ in range(4))
        self.to_tokens = nn.Sequential(nn.LayerNorm(STEM), nn.Linear(STEM, TOKENS * WIDTH))
        self.embed_point = nn.Linear(3, WIDTH)
        self.scene_stream = Layer()
        self.cross = nn.ModuleList(Attention() for _ in range(LAYERS))
        self.body_stream = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.place = nn.Linear(WIDTH, 3)
        self.norm = nn.LayerNorm(TOKENS * WIDTH)
        self.head = nn.Linear(TOKENS * WIDTH, sum(_OUTPUTS))
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, clues: Clues) -> Refined:
        hidden = self.embed(clues.features).float()
        for block in self.stem:
            hidden = hidden + block(hidden)
        tokens = self.to_tokens(hidden).float().unflatten(1, (TOKENS, WIDTH))
        classes = clues.contacts.classes
        points = self.embed_point(2 * (clues.contacts.points - clues.placed.pelvis[:, None]) * (classes > 0)[..., None])
        points = points + nn.functional.one_hot(classes, TOKENS).to(tokens) @ tokens
        tokens, points = self.fuse(tokens, points, classes > 0)
        turns, shape, root, growth, spread, pads, near, touching = self.head(self.norm(tokens.flatten(1))).split(
            _OUTPUTS, 1
        )

        placed = clues.placed
        factor = (0.02 * growth[:, 0]).exp()
        betas = at_stature(placed.betas + 0.2 * shape, placed.stature_m * factor * (0.01 * shape[:, 0]).exp())
        estimate = Estimate(
            orthonormal(placed.turns[..., :2].mT + 0.1 * turns.unflatten(1, (-1, 2, 3))),
            betas,
            placed.pelvis * (factor[:, None] + 0.01 * root[:, 1:2]) + 0.01 * root,
            placed.log_spread + 0.3 * spread,
            placed.touching + pads,
        )
        return Refined(estimate, near - 2, touching - 3, self.place(torch.cat([tokens, points], 1)))

    def fuse(self, tokens: Tensor, points: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """Both streams, once the body has heard the scene."""
        points = self.scene_stream(points, points, present)
        for cross, layer in zip(self.cross, self.body_stream, strict=True):
            tokens = tokens + cross(tokens, points, present)
            tokens = layer(tokens, tokens, present.new_ones(len(tokens), TOKENS))
        return tokens, points
