"""The guard: a second opinion on each flow that looks benign, which a minority cannot buy off.

It is a linear model over the cells of `encoders.views`, with two weights to a cell: one for attack
and one for benign. Both only grow, each by the evidence of flows that it still misjudges (iterative
scaling). That lets `federation.guarding` take any voter's word for the first, and only a majority's
for the second. A flow in unknown cells scores 0, which does not clear it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from encoders.kernel import Bools, Floats, kernel
from encoders.views import VIEWS, Cells

GUARD = "guard"
"""The name of its tensor."""
ATTACK, BENIGN = 0, 1
"""That tensor's rows."""
GUARD_SHAPE = (2, 1 << 17)
CLEARED_BELOW = -3.0
"""The log odds, of a disguised attack against a benign flow, under which a flow is cleared."""

_BUCKETS = GUARD_SHAPE[1]
_FAINT = 1e-4
"""Evidence, as a share of a voter's flows, below which a weight hardly grows."""

_HABIT_ROUNDS = 12
_FEWEST_FOR_HABIT = 5
_ACCUSED = 0.1
"""A cell with this much weight for attack is no habit, whoever has called it benign."""


def step_for(evidence: Floats) -> Floats:
    """What `evidence_in_cells` adds to the weights."""
    return np.asarray(np.log1p(evidence / np.float32(_FAINT)) / VIEWS, np.float32)


def evidence_behind(step: Floats) -> Floats:
    """The inverse of `step_for`. Another voter's step is a claim, so it is cut to the possible."""
    most = step_for(np.ones(1, np.float32))
    return np.asarray(np.expm1(step.clip(0, most) * VIEWS) * np.float32(_FAINT), np.float32)


def chances(log_odds: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2), np.float32)


@kernel
def suspicion(net_weights: Floats, cells: Cells) -> Floats:
    """Each flow's log odds. `net_weights` are those for attack less those for benign."""
    sums = np.zeros(cells.shape[1], np.float32)
    for view in range(len(cells)):
        for row in range(len(sums)):
            sums[row] += net_weights[cells[view, row] % _BUCKETS]
    return sums


@kernel
def evidence_in_cells(errors: Floats, cells: Cells, counted: Bools) -> Floats:
    """For each weight, the mean of the flows' `errors`, but 0 for those that are not in its
    cells or not `counted` there."""
    sums = np.zeros(_BUCKETS, np.float32)
    for view in range(len(cells)):
        for row in range(len(errors)):
            sums[cells[view, row] % _BUCKETS] += errors[row] * counted[view, row]
    sums /= max(1, len(errors))
    return sums


class Guard:
    def __init__(self, weights: Floats) -> None:
        # The kernels do not check their indices.
        if weights.shape != GUARD_SHAPE:
            raise ValueError("the guard has the wrong shape")
        self.net_weights = weights[ATTACK] - weights[BENIGN]
        self.accused = weights[ATTACK] >= _ACCUSED


@dataclass(frozen=True)
class Habits:
    """An entity's own weights for benign, in cells that no voter has accused. They clear its
    traffic that a majority of voters lack."""

    buckets: NDArray[np.uint32]
    """Rising."""
    weights: Floats

    def __post_init__(self) -> None:
        if self.buckets.ndim != 1 or self.buckets.shape != self.weights.shape:
            raise ValueError("the habits are malformed")

    @classmethod
    def fit(cls, guard: Guard, cells: Cells, attack: Bools) -> "Habits":
        benign, attacks = (np.ascontiguousarray(cells[:, own]) for own in (~attack, attack))
        holders, attackers = (
            np.bincount(own.ravel() % _BUCKETS, minlength=_BUCKETS) for own in (benign, attacks)
        )
        free = (holders >= _FEWEST_FOR_HABIT) & (holders > attackers) & ~guard.accused
        counted, weights = free[benign % _BUCKETS], np.zeros(_BUCKETS, np.float32)
        for _ in range(_HABIT_ROUNDS):
            log_odds = suspicion(guard.net_weights - weights, benign)
            errors = chances(log_odds) * (log_odds >= CLEARED_BELOW)
            weights += step_for(evidence_in_cells(errors, benign, counted))
        buckets = np.flatnonzero(weights)
        return cls(buckets.astype(np.uint32), weights[buckets])

    def relief(self, cells: Cells) -> Floats:
        """What they take off each flow's `suspicion`."""
        if not len(self.buckets):
            return np.zeros(cells.shape[1], np.float32)
        buckets = np.ascontiguousarray(cells.T) % _BUCKETS
        places = np.searchsorted(self.buckets, buckets).clip(max=len(self.buckets) - 1)
        return np.asarray((self.weights[places] * (self.buckets[places] == buckets)).sum(axis=1))
