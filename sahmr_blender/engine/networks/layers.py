"""The block that the lifter and the refiner are both built from."""

from torch import Tensor, nn


class FeedForward(nn.Module):
    """Gated, since geometry is full of products."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.widen = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * hidden))
        self.narrow = nn.Linear(hidden, width)

    def forward(self, values: Tensor) -> Tensor:
        gate, signal = self.widen(values).chunk(2, -1)
        return self.narrow(nn.functional.silu(gate) * signal)
