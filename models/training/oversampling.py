"""SMOTE: more flows of a rare family, each between a real one and one of its neighbours."""

import numpy as np

from encoders.kernel import Floats, Ints

ENOUGH = 200
"""A family with fewer flows than this is topped up to it."""
MOST_GROWTH = 10
"""But by no more than this factor, so that one or two wrong labels cannot steer a round."""

_NEIGHBOURS = 2


def oversample(flows: Floats, families: Ints, random: np.random.Generator) -> tuple[Floats, Ints]:
    """Synthetic flows, and the row that each derives from. A family under 0 is left alone."""
    made, parents = [flows[:0]], [np.arange(0)]
    for family, count in zip(*np.unique(families[families >= 0], return_counts=True), strict=True):
        if 1 < count < ENOUGH:
            rows = np.flatnonzero(families == family)
            own = flows[rows]
            distances = np.square(own[:, None] - own).sum(axis=2)
            nearest = distances.argsort(axis=1, kind="stable")[:, 1 : 1 + _NEIGHBOURS]
            start = random.integers(count, size=min(ENOUGH, MOST_GROWTH * count) - count)
            end = nearest[start, random.integers(nearest.shape[1], size=len(start))]
            along = random.random((len(start), 1), np.float32)
            made.append(own[start] + along * (own[end] - own[start]))
            parents.append(rows[start])
    return np.vstack(made), np.concatenate(parents)
