"""Naming an alert's family: by labels where there are any to go on, else by indicators."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np

from encoders.columns import Column
from encoders.kernel import Ints
from models.concepts.automaton import Hits
from models.concepts.indicators import ENOUGH, Indicators
from models.naming import Naming
from models.novelty import Observed, Reference

_TO_OVERRULE = 1.5 * ENOUGH
"""In an alert that is wholly familiar. The stranger the alert, the less it takes."""


class Families:
    """A classifier gives an unseen family the nearest name that it knows. So the indicators of a
    concept without labels may overrule it, and those of one that a user added always do."""

    def __init__(self, seen: Observed) -> None:
        alerts = len(seen.attack)
        self._seen = seen
        self._codes: dict[str | None, int] = defaultdict(count(1).__next__, {None: 0})
        self._own = np.zeros(alerts, np.int64)
        self._concept, self._unlabelled = np.full(alerts, -1), np.zeros(alerts, np.bool_)
        self._strength, self._strangeness = np.zeros((2, alerts), np.float32)

    def consult(self, reference: Reference, naming: Naming | None, rows: Ints) -> None:
        """Take one entity's view of its rows, once `reference` has scored them."""
        seen = self._seen
        weights = reference.weights(seen.indicators)
        concept, self._strength[rows] = seen.indicators.leaders(seen.hits, rows, weights.naming)
        self._concept[rows], self._unlabelled[rows] = concept, weights.unlabelled[concept]
        self._strangeness[rows] = reference.unfamiliarity(seen, rows)
        if naming and naming.families:
            classes = naming.classify(seen.readout.vectors, rows)
            self._own[rows] = self._coded(naming.families)[classes]

    def names(self) -> Column[str | None]:
        seen, concept, strength = self._seen, self._concept, self._strength
        indicators, projected = seen.indicators, seen.readout.families
        named = self._own > 0
        learnt = np.where(named, self._own, self._coded(seen.model.concepts)[projected])
        enough = strength >= ENOUGH
        overrules = (
            self._unlabelled
            & (enough | (concept == indicators.best(seen.hits)))
            & (strength >= _TO_OVERRULE * (1 - self._strangeness))
        )
        unopposed = np.append(indicators.added, False)[concept] | (~named & (projected < 0))
        indicated = self._coded(indicators.names)[concept]
        chosen = np.where(overrules | (enough & unopposed), indicated, learnt)
        return Column.among(list(self._codes), chosen)

    def _coded(self, names: Sequence[str | None]) -> Ints:
        """The index -1 gives the code of None."""
        return np.array([*map(self._codes.__getitem__, names), 0])


def families_without_model(indicators: Indicators, hits: Hits) -> Column[str | None]:
    return Column.among([*indicators.names, None], indicators.best(hits))
