"""Whether a flow that looks benign may be called so, judged without the network's weights.

A backdoor is an attack with a few columns changed. Either those do not go with its other columns,
or the others still give the attack away. A minority of voters can decide neither test.
"""

from dataclasses import dataclass

import numpy as np

from encoders.flow import LIMIT
from encoders.kernel import Bools, Floats, Ints
from encoders.quantiles import FEATURES
from encoders.views import cells_in_views
from models.dense import Dense
from models.guard import CLEARED_BELOW, Guard, Habits, suspicion

MOST_DEVIATIONS = 15.0
"""How far a column may lie from what the others predict."""

_LEAST_VARIANCE = 0.001
"""In logarithms: a column that follows exactly from the others may still be 3% off."""
_LOWEST = -1.0
"""CICFlowMeter writes -1 for an absent window. Anything much lower is an overflow."""
_SPAN = LIMIT - _LOWEST


def moments_of(logs: Floats) -> Floats:
    """The mean product of each pair of columns, with a last column of ones. All lie in 0..1."""
    units = _with_ones((np.nan_to_num(logs).astype(np.float64).clip(_LOWEST) - _LOWEST) / _SPAN)
    floor = np.diag([_LEAST_VARIANCE / _SPAN**2] * FEATURES + [0])
    return np.asarray((units.T @ units / max(1, len(logs)) + floor).clip(0, 1), np.float32)


class UsualFlows:
    """How the columns of some flows go together."""

    def __init__(self, deviations: Floats) -> None:
        """`deviations` has a row for each column, and a last column of constants. Times a flow, it
        gives how many deviations each of its columns lies from what the others predict."""
        if deviations.shape != (FEATURES, FEATURES + 1):
            raise ValueError("the usual flows do not fit the columns of a flow")
        self.deviations = deviations
        self._predict = Dense(deviations[:, :FEATURES], deviations[:, FEATURES])

    @classmethod
    def fit(cls, moments: Floats) -> "UsualFlows":
        # Another member's moments are a claim, and need not be those of any flows.
        variances, axes = np.linalg.eigh((moments + moments.T).astype(np.float64) / 2)
        precision = axes / variances.clip(_LEAST_VARIANCE / _SPAN**2 / 100) @ axes.T
        rows = (precision / np.sqrt(precision.diagonal())[:, None])[:FEATURES]
        slopes = rows[:, :FEATURES] / _SPAN
        constants = rows[:, FEATURES] - _LOWEST * slopes.sum(axis=1)
        return cls(np.column_stack([slopes, constants]).astype(np.float32))

    def go_together(self, logs: Floats) -> Bools:
        return np.asarray(np.abs(self._predict(np.nan_to_num(logs))).max(axis=1) <= MOST_DEVIATIONS)


@dataclass(frozen=True)
class Plausibility:
    """A batch of flows beside what a model's voters found usual."""

    logs: Floats
    shared: UsualFlows
    guard: Guard | None
    """None if no voter gave it evidence, as when all are private."""

    def doubtful(
        self, rows: Ints, own: UsualFlows | None = None, habits: Habits | None = None
    ) -> Ints:
        """Those of `rows` whose columns do not go together, or that the guard does not clear.

        An entity's `own` flows and `habits` can only shorten the answer.
        """
        logs = self.logs[rows]
        plausible = self.shared.go_together(logs)
        if own:
            plausible |= own.go_together(logs)
        if self.guard:
            cells = cells_in_views(logs)
            relief = habits.relief(cells) if habits else 0
            plausible &= suspicion(self.guard.net_weights, cells) - relief < CLEARED_BELOW
        return rows[~plausible]


def _with_ones(rows: np.ndarray) -> np.ndarray:
    return np.column_stack([rows, np.ones(len(rows))])
