"""The sparse first layer's step. Torch's own would spend its time on rows that a batch lacks."""

import numpy as np
import torch

from encoders.kernel import Floats, Ints, kernel
from encoders.lanes import add_row
from encoders.vectors import BUCKETS, Buckets, Vectors
from models.payload import WIDTH, embed

_RAREST_RATE = 30.0
_HALVING_FREQUENCY = 0.005


def bucket_rates(examples: Vectors) -> Floats:
    """Common headers move together and would swing at the rate that a rare string needs."""
    frequency = np.bincount(examples.buckets, minlength=BUCKETS) / max(1, examples.rows)
    return (_RAREST_RATE / (1 + frequency / _HALVING_FREQUENCY)).astype(np.float32)


def forward(batch: Vectors, table: Floats) -> torch.Tensor:
    return torch.from_numpy(embed(*batch, table))


def step(batch: Vectors, output: torch.Tensor, table: Floats, rates: Floats) -> None:
    """Move `table` down the gradient that has reached `output`, which `forward` gave."""
    assert output.grad is not None
    slopes = output.grad.numpy() * batch.rows
    slopes /= np.maximum(1, np.linalg.norm(slopes, axis=1, keepdims=True))
    _descend(*batch, slopes, table, rates)


@kernel
def _descend(
    bounds: Ints, buckets: Buckets, values: Floats, slopes: Floats, table: Floats, rates: Floats
) -> None:
    for row in range(len(slopes)):
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            bucket = buckets[at]
            add_row(table, bucket, slopes, row, -rates[bucket] * values[at], WIDTH)
