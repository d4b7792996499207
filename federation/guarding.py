"""Joining the voters' steps for the guard: any voter can accuse, and only a majority can clear."""

from collections.abc import Sequence

import numpy as np

from encoders.kernel import Floats
from federation.aggregation import Doubles
from models.guard import ATTACK, BENIGN, evidence_behind, step_for

_MOST_TIMES_MEDIAN = 3
"""Of one voter's evidence of attack. It bounds how much benign traffic a liar sends to review."""


def join_guard_steps(steps: Sequence[Floats], shares: Doubles, defend: bool) -> Floats:
    """A voter without evidence of a class, such as a private home, has no say on that class."""
    joined = np.zeros_like(steps[0])
    for side in (ATTACK, BENIGN):
        speaking = [at for at, step in enumerate(steps) if shares[at] and step[side].max() > 0]
        if not speaking:
            continue
        # Few cells get any evidence, and the others would take most of the time.
        touched = np.flatnonzero(np.any([steps[at][side] > 0 for at in speaking], axis=0))
        evidence = evidence_behind(np.array([steps[at][side, touched] for at in speaking]))
        weights = shares[speaking] / shares[speaking].sum()
        if not defend:
            agreed = weights @ evidence
        elif side == ATTACK:
            totals = evidence.sum(axis=1, dtype=np.float64) + np.finfo(np.float32).tiny
            scales = np.minimum(1, _MOST_TIMES_MEDIAN * np.median(totals) / totals)
            agreed = (weights * scales) @ evidence
        else:
            # Of an even number the lower, so that half of the voters cannot clear a cell.
            agreed = np.sort(evidence, axis=0)[(len(speaking) - 1) // 2]
        joined[side, touched] = step_for(agreed)
    return joined
