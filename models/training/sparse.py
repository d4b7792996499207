"""The sparse first layer's step. Torch's own would spend its time on rows that a batch lacks."""

import numpy as np
import torch

from encoders.kernel import Floats, Ints, kernel
from encoders.vectors import Buckets, Vectors
from models.payload import WIDTH, embed

_DAMPING = 1e-4


class SparseLayer:
    """Adagrad with one rate a row, so that a rare bucket learns as fast as a common one."""

    def __init__(self, table: Floats, rate: float) -> None:
        self.table = table
        self._rate = rate
        self._squares = np.zeros(len(table), np.float32)

    def forward(self, batch: Vectors) -> torch.Tensor:
        return torch.from_numpy(embed(*batch, self.table))

    def step(self, batch: Vectors, output: torch.Tensor) -> None:
        """Descend along the gradient that has reached `output`, which `forward` gave."""
        assert output.grad is not None
        gradient = output.grad.numpy() * batch.rows
        _descend(*batch, gradient, self.table, self._squares, self._rate, _DAMPING)


@kernel
def _descend(
    bounds: Ints,
    buckets: Buckets,
    values: Floats,
    gradient: Floats,
    table: Floats,
    squares: Floats,
    rate: float,
    damping: float,
) -> None:
    for row in range(len(gradient)):
        slope = gradient[row].copy()
        size = np.float32(np.mean(slope * slope))
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            bucket, value = buckets[at], values[at]
            squares[bucket] += value * value * size
            stride = np.float32(rate) * value / np.sqrt(squares[bucket] + np.float32(damping))
            for column in range(WIDTH):
                table[bucket, column] -= stride * slope[column]
