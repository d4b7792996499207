"""Which concept the strings in an alert point to. This needs no model and no labels."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from encoders.kernel import Bools, Bytes, Floats, Ints, kernel
from encoders.text import Text
from models.concepts.automaton import Automaton, Hits
from models.concepts.concept import Concept
from models.concepts.spelling import spell

ENOUGH = 1.0
"""The strength at which a concept is named: one indicator, or three hints."""

_HINT = 0.34
# Between equals, the concept that explains more of the text wins.
_PER_SYMBOL = 0.002


class Indicators:
    def __init__(self, concepts: Sequence[Concept]) -> None:
        self.concepts = tuple(concepts)
        entries = {
            (owner, spell(string)): (string, weight)
            for owner, concept in enumerate(self.concepts)
            for strings, weight in ((concept.hints, _HINT), (concept.indicators, ENOUGH))
            for string in strings
        }
        self.strings = tuple(string for string, _ in entries.values())
        self.owners: Ints = np.array([owner for owner, _ in entries], np.int64)
        self.weights: Floats = np.array(
            [w * (1 + _PER_SYMBOL * len(s.symbols)) for (_, s), (_, w) in entries.items()],
            np.float32,
        )
        self.added: Bools = np.array([concept.added for concept in self.concepts], np.bool_)
        self._automaton = Automaton([spelling for _, spelling in entries])

    def find(self, text: Text) -> Hits:
        """Which of `strings` each normalised text holds."""
        return self._automaton.find(text)

    def best(self, hits: Hits, weights: Floats) -> tuple[Ints, Floats]:
        """Each text's strongest concept, or -1 if none is strong enough, and that strength."""
        return _best(hits.bounds, hits.found, self.owners, weights, self.added)

    def match(self, data: Bytes, offsets: Ints) -> tuple[Ints, Floats]:
        return self.best(self.find(Text(data, offsets)), self.weights)


@lru_cache(maxsize=4)
def compiled(concepts: tuple[Concept, ...]) -> Indicators:
    """Engines are rebuilt at every change of policy, and concepts seldom change with it."""
    return Indicators(concepts)


@kernel
def _best(
    bounds: Ints, found: Ints, owners: Ints, weights: Floats, added: Bools
) -> tuple[Ints, Floats]:
    best = np.full(len(bounds) - 1, -1, np.int64)
    strengths = np.zeros(len(best), np.float32)
    sums = np.zeros(len(added), np.float32)
    for text in range(len(best)):
        hits = found[bounds[text] : bounds[text + 1]]
        for hit in hits:
            sums[owners[hit]] += weights[hit]
        leader = (False, np.float32(0))
        for hit in hits:
            concept = owners[hit]
            if sums[concept] >= ENOUGH and (added[concept], sums[concept]) > leader:
                leader, best[text] = (added[concept], sums[concept]), concept
            sums[concept] = 0
        strengths[text] = leader[1]
    return best, strengths
