"""Puts unlike measures on one scale: minus the log of the share of known values at least as high.

Unlike a rank, it keeps growing in the far tail, where zero-days lie, and sums of it weigh evidence.
A scale has a row for each verdict: an alert is ranked among the labels that share its own.
"""

import numpy as np

from encoders.kernel import Bools, Floats, Ints, inlined, kernel

KNOTS = 48
SCALE_SHAPE = (2, KNOTS + 1)

_FEWEST_OF_A_VERDICT = 30
_LEAST_SPREAD = 0.02
_LEAST_BEYOND = np.log(100)
"""Beyond all known values lies at least the 99th percentile, or with few nothing would be novel."""


def scale_of(known: Floats, attack: Bools) -> Floats:
    """A verdict with too few values of its own uses them all."""
    groups = (known[~attack], known[attack])
    return np.array([_knots(own if len(own) >= _FEWEST_OF_A_VERDICT else known) for own in groups])


def _knots(known: Floats) -> Floats:
    """Known values at evenly spaced surprises, followed by the surprise of the highest."""
    top = np.log(len(known) + 1)
    shares = 1 - np.exp(-np.linspace(0, top, KNOTS))
    # A new value falls above the highest of n once in n + 1 times, which is Weibull's rule.
    return np.append(np.quantile(known, shares, method="weibull"), top).astype(np.float32)


@kernel
def fuse(scales: Floats, weights: Floats, parts: Floats, attack: Bools, rows: Ints) -> Floats:
    """The weighted sum of each row's surprises. The first three have an item for each part."""
    fused = np.zeros(len(rows), np.float32)
    for part in np.flatnonzero(weights):
        for i, row in enumerate(rows):
            scale = scales[part, np.int64(attack[row])]
            fused[i] += weights[part] * _surprise(scale, parts[part, row])
    return fused


@kernel
def percentiles(scale: Floats, values: Floats, attack: Bools) -> Floats:
    """The share of known values that is lower than each."""
    shares = np.empty(len(values), np.float32)
    for i, value in enumerate(values):
        shares[i] = -np.expm1(-_surprise(scale[np.int64(attack[i])], value))
    return shares


@inlined
def _surprise(scale: Floats, value: float) -> float:
    below = 0
    for knot in range(KNOTS):
        below += scale[knot] < value
    top, highest = scale[KNOTS], scale[KNOTS - 1]
    if below == 0:
        return 0.0
    if below == KNOTS:
        # Nothing is known out here, so assume a heavy tail.
        spread = (highest - scale[0]) / top + _LEAST_SPREAD
        return float(max(top, _LEAST_BEYOND) + np.log1p((value - highest) / spread))
    between = (value - scale[below - 1]) / (scale[below] - scale[below - 1])
    return float((below - 1 + between) * top / (KNOTS - 1))
