"""The arithmetic over voters' tensors. It goes block by block, so it needs no second copy."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from encoders.kernel import Floats, kernel
from models.protocol import Tensors

Doubles = NDArray[np.float64]

FEWEST_TO_DEFEND = 3
MOST_FOR_MEDIAN = 5

_BLOCK = 8192
_LANES = 256


def trimmed_per_side(voters: int) -> int:
    """Up to five voters this leaves the median; beyond, it drops at least a quarter a side."""
    return (voters - 1) // 2 if voters <= MOST_FOR_MEDIAN else -(-voters // 4)


def products(updates: Sequence[Tensors]) -> Doubles:
    """Each update's inner product with each. Lengths, angles and distances all follow from it."""
    total = np.zeros((len(updates), len(updates)))
    for name in updates[0]:
        for _, block in _blocks(updates, name):
            total += block @ block.T
    return total


def average(updates: Sequence[Tensors], weights: Doubles) -> Tensors:
    return trimmed_mean(updates, weights, np.ones(len(updates)), cut=0)


def trimmed_mean(
    updates: Sequence[Tensors], weights: Doubles, scales: Doubles, cut: int
) -> Tensors:
    """In each coordinate: scale the votes, drop `cut` at either end, and weigh the rest."""
    shares, factors = (weights / weights.sum()).astype(np.float32), scales.astype(np.float32)
    joined = {name: np.empty(tensor.shape, np.float32) for name, tensor in updates[0].items()}
    for name, tensor in joined.items():
        for span, block in _blocks(updates, name):
            tensor.reshape(-1)[span] = (
                _trim(block, shares, factors, cut) if cut else (shares * factors) @ block
            )
    return joined


def _blocks(updates: Sequence[Tensors], name: str) -> Iterator[tuple[slice, Floats]]:
    flat = [update[name].reshape(-1) for update in updates]
    for start in range(0, len(flat[0]), _BLOCK):
        span = slice(start, start + _BLOCK)
        yield span, np.array([row[span] for row in flat])


@kernel
def _trim(block: Floats, shares: Floats, scales: Floats, cut: int) -> Floats:
    """Ranks by counting and not by sorting: no branch, so many coordinates go at once."""
    voters, size = block.shape
    total, weight = np.zeros(size, np.float32), np.zeros(size, np.float32)
    rank = np.empty(_LANES, np.float32)
    one, zero = np.float32(1), np.float32(0)
    lowest, highest = np.float32(cut), np.float32(voters - cut)
    for start in range(0, size, _LANES):
        end = min(size, start + _LANES)
        sums, weights = total[start:end], weight[start:end]
        for voter in range(voters):
            own, scale, share = block[voter, start:end], scales[voter], shares[voter]
            rank[:] = 0
            for other in range(voters):
                theirs, factor = block[other, start:end], scales[other]
                if other < voter:
                    for i in range(len(own)):
                        rank[i] += one if theirs[i] * factor <= own[i] * scale else zero
                elif other > voter:
                    for i in range(len(own)):
                        rank[i] += one if theirs[i] * factor < own[i] * scale else zero
            for i in range(len(own)):
                kept = share if (rank[i] >= lowest) & (rank[i] < highest) else zero
                sums[i] += kept * own[i] * scale
                weights[i] += kept
    return total / weight
