"""One voter's evidence for the guard: its benign flows, and its attacks in many disguises."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from encoders.kernel import Bools, Floats, Ints
from encoders.views import Cells, cells_in_views
from models.guard import Guard, chances, evidence_in_cells, step_for, suspicion
from models.rarity import among, common
from models.training.blind_disguises import disguised_blindly

_DISGUISES_EACH, _MOST_DISGUISES = 40, 8000
_FEWEST_ATTACKS = 20
"""A voter with fewer has that much less say, or one wrong label would be all of its evidence."""
_DOUBTED_BELOW = -1.0
"""An attack that scores lower even undisguised counts less, since its label may be wrong."""


class CommonCells:
    """The cells that enough of a home's episodes lie in. No other gets any evidence."""

    def __init__(self, logs: Floats, episodes: Ints) -> None:
        self._by_view = [common(cells, episodes) for cells in cells_in_views(logs)]

    def among(self, cells: Cells) -> Bools:
        return np.array([among(*pair) for pair in zip(cells, self._by_view, strict=True)])


class _Located(NamedTuple):
    cells: Cells
    common: Bools


class GuardExamples:
    """They are encoded when first used, which held-out labels never are."""

    def __init__(self, logs: Floats, attack: Bools, common: CommonCells, seed: int) -> None:
        self._logs, self._attack, self._common, self._seed = logs, attack, common, seed

    def step(self, weights: Floats) -> Floats:
        net_weights = Guard(weights).net_weights
        benign, attacks, originals, disguises = self._encoded
        believed = chances(suspicion(net_weights, attacks) - _DOUBTED_BELOW)
        missed = believed[originals] * chances(-suspicion(net_weights, disguises.cells))
        missed *= min(1, len(believed) / _FEWEST_ATTACKS)
        suspected = chances(suspicion(net_weights, benign.cells))
        evidence = evidence_in_cells(missed, *disguises), evidence_in_cells(suspected, *benign)
        return step_for(np.array(evidence))

    @cached_property
    def _encoded(self) -> tuple[_Located, Cells, Ints, _Located]:
        random, attacks = np.random.default_rng(self._seed), self._logs[self._attack]
        count = min(_MOST_DISGUISES, _DISGUISES_EACH * len(attacks))
        originals = np.resize(random.permutation(len(attacks)), count)
        return (
            self._located(self._logs[~self._attack]),
            cells_in_views(attacks),
            originals,
            self._located(disguised_blindly(attacks[originals], self._logs, random)),
        )

    def _located(self, logs: Floats) -> _Located:
        cells = cells_in_views(logs)
        return _Located(cells, self._common.among(cells))
