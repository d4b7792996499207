"""Puts unlike measures on one scale: minus the log of the share of known values at least as high.

Unlike a rank, it keeps growing in the far tail, where zero-days lie, and sums of it weigh evidence.
"""

import numpy as np

from encoders.kernel import Floats, Ints, inlined, kernel

KNOTS = 48

_LEAST_SPREAD = 0.02


def scale_of(known: Floats) -> Floats:
    """Known values at evenly spaced surprises, followed by the surprise of the highest."""
    top = np.log(len(known) + 1)
    shares = 1 - np.exp(-np.linspace(0, top, KNOTS))
    # A new value falls above the highest of n once in n + 1 times, which is Weibull's rule.
    return np.append(np.quantile(known, shares, method="weibull"), top).astype(np.float32)


@kernel
def surprises(scales: Floats, which: Ints, values: Floats) -> Floats:
    """The surprise of `values[i]` on the scale `scales[which[i]]`."""
    out = np.empty(len(values), np.float32)
    for i in range(len(values)):
        out[i] = _surprise(scales[which[i]], values[i])
    return out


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
        return float(top + np.log1p((value - highest) / spread))
    between = (value - scale[below - 1]) / (scale[below] - scale[below - 1])
    return float((below - 1 + between) * top / (KNOTS - 1))
