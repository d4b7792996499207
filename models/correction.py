"""An entity's own view: logistic regression on what the shared model gets wrong for it."""

from typing import NamedTuple

import numpy as np

from encoders.kernel import Bools, Floats, Ints, bare, inlined, kernel
from encoders.vectors import BUCKETS, Buckets
from models.protocol import Readout

SHARED_WEIGHT = 0.7
SHARED_LIMIT = 8.0
"""The shared logit is shrunk and capped: it is too sure of the labels that it was trained on."""
STRENGTH = 20.0
"""The inverse of the L2 penalty."""

_PASSES = 12
_DENSE_SCALE = 0.3


class Inputs(NamedTuple):
    """What a correction sees of each passage of a batch."""

    bounds: Ints
    buckets: Buckets
    values: Floats
    dense: Floats
    """The model's traits, and a constant for the bias."""
    priors: Floats

    @classmethod
    def of(cls, readout: Readout) -> "Inputs":
        rows, traits = readout.traits.shape
        dense = np.full((rows, traits + 1), _DENSE_SCALE, np.float32)
        dense[:, :traits] *= readout.traits
        priors = readout.logits.clip(-SHARED_LIMIT, SHARED_LIMIT)
        priors *= SHARED_WEIGHT
        return cls(*readout.vectors, dense, priors)


def fit(inputs: Inputs, attack: Bools, weights: Floats) -> Floats:
    """A coefficient for each bucket, then for each dense input. Rows of weight 0 take no part."""
    random = np.random.default_rng(0)
    coefficients = np.zeros(BUCKETS + inputs.dense.shape[1], np.float32)
    duals = np.zeros(len(attack), np.float32)
    signs, costs = np.where(attack, 1, -1).astype(np.float32), STRENGTH * weights
    for _ in range(_PASSES):
        order = random.permutation(np.flatnonzero(weights))
        _ascend(inputs, signs, costs, order, duals, coefficients)
    return coefficients


@kernel
def apply(coefficients: Floats, inputs: Inputs, rows: Ints) -> Floats:
    """The corrected logits of `rows`."""
    logits = np.empty(len(rows), np.float32)
    for i, row in enumerate(rows):
        logits[i] = _logit(coefficients, inputs, row)
    return logits


@bare
def apply_pair(pair: Floats, inputs: Inputs, rows: Ints, first: Floats, second: Floats) -> None:
    """Write the logits under both columns of `pair`, for the cache misses of one."""
    bounds, buckets, values, dense, priors = inputs
    for row in rows:
        one = other = priors[row]
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            one += pair[buckets[at], 0] * values[at]
            other += pair[buckets[at], 1] * values[at]
        for column in range(dense.shape[1]):
            one += pair[BUCKETS + column, 0] * dense[row, column]
            other += pair[BUCKETS + column, 1] * dense[row, column]
        first[row], second[row] = one, other


@inlined
def _logit(coefficients: Floats, inputs: Inputs, row: int) -> np.float32:
    bounds, buckets, values, dense, priors = inputs
    total: np.float32 = priors[row]
    for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
        total += coefficients[buckets[at]] * values[at]
    for column in range(dense.shape[1]):
        total += coefficients[BUCKETS + column] * dense[row, column]
    return total


@kernel
def _ascend(
    inputs: Inputs, signs: Floats, costs: Floats, order: Ints, duals: Floats, coefficients: Floats
) -> None:
    """One pass of dual coordinate ascent, which needs no step size and few passes."""
    bounds, buckets, values, dense, _ = inputs
    for row in order:
        squared_length = 1.0
        for value in dense[row]:
            squared_length += value * value
        margin = signs[row] * _logit(coefficients, inputs, row)
        dual = _best_dual(margin, duals[row], costs[row] * squared_length)
        step = np.float32(signs[row] * costs[row] * (dual - duals[row]))
        duals[row] = dual
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            coefficients[buckets[at]] += step * values[at]
        for column in range(dense.shape[1]):
            coefficients[BUCKETS + column] += step * dense[row, column]


@kernel
def _best_dual(margin: float, dual: float, leverage: float) -> float:
    """Solve `d = sigmoid(-(margin + leverage * (d - dual)))` by bisection."""
    low, high = 0.0, 1.0
    for _ in range(18):
        middle = (low + high) / 2
        if middle * (1 + np.exp(margin + leverage * (middle - dual))) > 1:
            high = middle
        else:
            low = middle
    return low
