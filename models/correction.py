"""An entity's own view: logistic regression on what the shared model gets wrong for it."""

import numpy as np

from encoders.kernel import Bools, Floats, Ints, kernel
from encoders.vectors import BUCKETS, Buckets, Vectors

SHARED_WEIGHT = 0.7
SHARED_LIMIT = 8.0
"""The shared logit is shrunk and capped: it is too sure of the labels that it was trained on."""
STRENGTH = 30.0
"""The inverse of the L2 penalty."""

_PASSES = 12
_BIAS_FEATURE = 0.3


def prior(shared_logits: Floats) -> Floats:
    """Where the correction starts from."""
    return SHARED_WEIGHT * np.clip(shared_logits, -SHARED_LIMIT, SHARED_LIMIT)


def fit(vectors: Vectors, priors: Floats, attack: Bools, weights: Floats) -> Floats:
    """A weight for each bucket, then the bias. Rows of weight 0 take no part."""
    random = np.random.default_rng(0)
    coefficients = np.zeros(BUCKETS + 1, np.float32)
    duals = np.zeros(vectors.rows)
    signs, costs = np.where(attack, 1.0, -1.0), STRENGTH * weights.astype(np.float64)
    for _ in range(_PASSES):
        order = random.permutation(np.flatnonzero(weights))
        _ascend(*vectors, priors, signs, costs, order, duals, coefficients)
    return coefficients


def apply(coefficients: Floats, vectors: Vectors, priors: Floats, rows: Ints) -> Floats:
    """The corrected logits of `rows`."""
    return _logits(*vectors, priors, rows, coefficients)


@kernel
def _logits(
    bounds: Ints, buckets: Buckets, values: Floats, priors: Floats, rows: Ints, weights: Floats
) -> Floats:
    out = np.empty(len(rows), np.float32)
    for i, row in enumerate(rows):
        out[i] = priors[row] + _dot(buckets, values, bounds[row], bounds[row + 1], weights)
    return out


@kernel
def _dot(buckets: Buckets, values: Floats, start: int, end: int, weights: Floats) -> float:
    total = weights[BUCKETS] * np.float32(_BIAS_FEATURE)
    for at in range(np.uint64(start), np.uint64(end)):
        total += weights[buckets[at]] * values[at]
    return float(total)


@kernel
def _ascend(
    bounds: Ints,
    buckets: Buckets,
    values: Floats,
    priors: Floats,
    signs: Floats,
    costs: Floats,
    order: Ints,
    duals: Floats,
    weights: Floats,
) -> None:
    """One pass of dual coordinate ascent, which needs no step size and few passes."""
    for row in order:
        start, end = bounds[row], bounds[row + 1]
        margin = signs[row] * (priors[row] + _dot(buckets, values, start, end, weights))
        dual = _best_dual(margin, duals[row], costs[row] * (1 + _BIAS_FEATURE**2))
        step = np.float32(signs[row] * costs[row] * (dual - duals[row]))
        duals[row] = dual
        weights[BUCKETS] += step * _BIAS_FEATURE
        for at in range(np.uint64(start), np.uint64(end)):
            weights[buckets[at]] += step * values[at]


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
