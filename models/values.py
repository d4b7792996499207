"""Logistic regression on windows of values, learnt from labels on whole alerts.

An alert's logit is that of its worst window. So a benign label says that no window attacks, and an
attack label only that some window does.
"""

import numpy as np

from encoders.features import Windows
from encoders.kernel import Bools, Floats, Ints, inlined, kernel
from encoders.payload import Bags
from encoders.vectors import BUCKETS, Buckets

PRIOR = -3.0
"""The logit of a window of which nothing is known. Most values are harmless."""

_RAREST_RATE = 2.0
_HALVING_FREQUENCY = 0.02
_SMALLEST_SLOPE = 0.002
_FEWEST_FEATURES = 16
"""Added to each window's count, so that no one feature decides a short value."""


def scales_of(windows: Windows) -> Floats:
    """What each of a window's features counts for."""
    return _scales(windows.bounds)


def logits_of(windows: Windows, weights: Floats) -> Floats:
    return _logits(*windows, scales_of(windows), weights)


def rates_of(*windows: Windows) -> Floats:
    """Common features move together, and would swing at the rate that a rare one needs."""
    counts = sum(np.bincount(each.buckets, minlength=BUCKETS) for each in windows)
    frequency = counts / max(1, sum(len(each.bounds) - 1 for each in windows))
    return np.asarray(_RAREST_RATE / np.sqrt(1 + frequency / _HALVING_FREQUENCY), np.float32)


def descend(
    windows: Windows, bags: Bags, attack: Bools, order: Ints, rates: Floats, weights: Floats
) -> None:
    """One step of `weights` for each alert of `order`."""
    _descend(*windows, scales_of(windows), *bags, attack, order, rates, weights)


@kernel
def worst(bounds: Ints, members: Ints, logits: Floats) -> Ints:
    """Each bag's window with the highest logit."""
    found = np.empty(len(bounds) - 1, np.int64)
    for bag in range(len(found)):
        best = members[bounds[bag]]
        for at in range(bounds[bag] + 1, bounds[bag + 1]):
            best = members[at] if logits[members[at]] > logits[best] else best
        found[bag] = best
    return found


@kernel
def _scales(bounds: Ints) -> Floats:
    scales = np.empty(len(bounds) - 1, np.float32)
    for row in range(len(scales)):
        scales[row] = 1 / np.sqrt(bounds[row + 1] - bounds[row] + _FEWEST_FEATURES)
    return scales


@inlined
def _logit(bounds: Ints, buckets: Buckets, scales: Floats, weights: Floats, row: int) -> np.float32:
    total = np.float32(0)
    for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
        total += weights[buckets[at]]
    logit: np.float32 = np.float32(PRIOR) + total * scales[row]
    return logit


@kernel
def _logits(bounds: Ints, buckets: Buckets, scales: Floats, weights: Floats) -> Floats:
    logits = np.empty(len(scales), np.float32)
    for row in range(len(scales)):
        logits[row] = _logit(bounds, buckets, scales, weights, row)
    return logits


@kernel
def _descend(
    bounds: Ints,
    buckets: Buckets,
    scales: Floats,
    bag_bounds: Ints,
    members: Ints,
    attack: Bools,
    order: Ints,
    rates: Floats,
    weights: Floats,
) -> None:
    """The windows share an alert's error by the softmax of their logits. With the worst alone, a
    wrong first guess at which value attacks would only be confirmed."""
    odds = np.empty(np.append(np.diff(bag_bounds), 0).max(), np.float64)
    for bag in order:
        own, total = members[bag_bounds[bag] : bag_bounds[bag + 1]], 0.0
        for i, row in enumerate(own):
            logit = float(_logit(bounds, buckets, scales, weights, row))
            odds[i] = np.exp(min(max(logit, -40.0), 40.0))
            total += odds[i]
        likeliest = odds[: len(own)].max()
        error = 1 / (1 + likeliest) if attack[bag] else -total / (1 + total)
        for i, row in enumerate(own):
            slope = error * odds[i] / total
            if abs(slope) > _SMALLEST_SLOPE:
                step = np.float32(slope * scales[row])
                for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
                    weights[buckets[at]] += step * rates[buckets[at]]
