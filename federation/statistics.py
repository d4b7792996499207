"""Joining the voters' statistics, from which IDF and scaling are made. They are claims too."""

from collections.abc import Sequence

import numpy as np

from federation.aggregation import FEWEST_TO_DEFEND, Doubles, trimmed_mean
from federation.update import Update

MOST_TIMES_MEDIAN = 3

_USUAL_DENSITY = 1 / 64
"""Shares whose mean is below this are never scaled down, however short the others' alerts are."""


def join_statistics(updates: Sequence[Update], defend: bool) -> Update:
    """A mean in which no voter has more than a bounded say.

    It is not trimmed. That would make one voter's boilerplate look rare, and so drown its alerts.
    """
    claims = np.array([update.labels for update in updates], np.float64)
    counts = _capped(claims) if defend else claims
    joined = {}
    for name in updates[0].tensors:
        own = [{name: update.tensors[name]} for update in updates]
        # A voter that calls everything common would flatten the IDF.
        usual = max(1.0, _USUAL_DENSITY * own[0][name].size)
        sums = np.array([max(usual, float(each[name].sum())) for each in own])
        scales = _capped(sums) / sums if defend else np.ones(len(own))
        joined[name] = trimmed_mean(own, counts, scales, cut=0)[name].clip(0, 1)
    return Update(round(counts.sum()), joined)


def _capped(claims: Doubles) -> Doubles:
    if len(claims) < FEWEST_TO_DEFEND:
        return claims
    return np.minimum(claims, MOST_TIMES_MEDIAN * float(np.median(claims)))
