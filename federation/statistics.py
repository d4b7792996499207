"""Joining the voters' statistics, from which IDF and scaling are made. They are claims too."""

from collections.abc import Collection, Sequence

import numpy as np

from encoders.kernel import Floats
from federation.aggregation import FEWEST_TO_DEFEND, Doubles, trimmed_mean, trimmed_per_side
from federation.update import Update

MOST_TIMES_MEDIAN = 3

_USUAL_DENSITY = 1 / 64
"""Shares whose mean is below this are never scaled down, however short the others' alerts are."""
_ITERATIONS = 60
_NARROWEST = 1e-8


def join_statistics(updates: Sequence[Update], defend: bool, moments: Collection[str]) -> Update:
    """But for the `moments`, a mean in which no voter has more than a bounded say.

    It is not trimmed. That would make one voter's boilerplate look rare, and so drown its alerts.
    """
    claims = np.array([update.labels for update in updates], np.float64)
    counts = _capped(claims) if defend else claims
    joined = {}
    for name in updates[0].tensors:
        if defend and name in moments and len(updates) >= FEWEST_TO_DEFEND:
            joined[name] = _bounded_moments(np.array([each.tensors[name] for each in updates]))
            continue
        own = [{name: update.tensors[name]} for update in updates]
        # A voter that calls everything common would flatten the IDF.
        usual = max(1.0, _USUAL_DENSITY * own[0][name].size)
        sums = np.array([max(usual, float(each[name].sum())) for each in own])
        scales = _capped(sums) / sums if defend else np.ones(len(own))
        joined[name] = trimmed_mean(own, counts, scales, cut=0)[name].clip(0, 1)
    return Update(round(counts.sum()), joined)


def _bounded_moments(claims: Floats) -> Floats:
    """Huber's estimate: the mean, once each claim is cut back in every direction to a multiple of
    the result. A direction in which only a minority of voters vary so stays narrow."""
    voters, size, _ = claims.shape
    most = voters / (trimmed_per_side(voters) + 0.5)
    symmetric = (claims.astype(np.float64) + claims.swapaxes(1, 2)) / 2
    floor = _NARROWEST * np.eye(size)
    # From below, so that it stops at the narrowest spread that the majority bears out.
    joined = floor
    for _ in range(_ITERATIONS):
        root = np.linalg.cholesky(joined)
        whiten = np.linalg.inv(root)
        spreads, axes = np.linalg.eigh(whiten @ symmetric @ whiten.T)
        cut = axes * spreads.clip(0, most)[:, None] @ axes.swapaxes(1, 2)
        joined = root @ cut.mean(axis=0) @ root.T + floor
    return np.asarray(joined.clip(0, 1), np.float32)


def _capped(claims: Doubles) -> Doubles:
    if len(claims) < FEWEST_TO_DEFEND:
        return claims
    return np.minimum(claims, MOST_TIMES_MEDIAN * float(np.median(claims)))
