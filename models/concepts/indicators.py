"""Which concept the strings in an alert point to. This needs no model and no labels."""

from collections.abc import Sequence
from functools import lru_cache
from zlib import crc32

import numpy as np

from alerts.alert import Alert
from encoders.alert_columns import AlertColumns
from encoders.kernel import Bools, Floats, Ints, inlined, kernel
from encoders.normalise import normalise
from encoders.text import Text
from models.concepts.automaton import Automaton, Hits
from models.concepts.concept import Concept
from models.concepts.spelling import spell

ENOUGH = 1.0
"""The strength at which a concept is named: one indicator, or three hints."""

SHOWN_IN_CONTENT = (
    *("sql-injection", "nosql-injection", "ldap-injection", "xpath-injection"),
    *("command-injection", "code-injection", "cookie-injection"),
    *("xss", "xxe", "ssrf", "log4shell", "shellshock", "log-forging", "response-splitting"),
    *("path-traversal", "remote-file-inclusion", "open-redirect"),
    *("deserialisation", "prototype-pollution"),
)
"""The concepts whose attacks are text in a value."""

HINT = 0.34
# Between equals, the concept that explains more of the text wins.
_PER_SYMBOL = 0.002


class Indicators:
    def __init__(self, concepts: Sequence[Concept]) -> None:
        self.names = tuple(concept.name for concept in concepts)
        entries = {
            (owner, spell(string)): (string, weight)
            for owner, concept in enumerate(concepts)
            for strings, weight in ((concept.hints, HINT), (concept.indicators, ENOUGH))
            for string in strings
        }
        self.strings = tuple(string for string, _ in entries.values())
        self.owners: Ints = np.array([owner for owner, _ in entries], np.int64)
        self.weights: Floats = np.array(
            [w * (1 + _PER_SYMBOL * len(s.symbols)) for (_, s), (_, w) in entries.items()],
            np.float32,
        )
        self.added: Bools = np.array([concept.added for concept in concepts], np.bool_)
        self.concept_tags = tags(self.names)
        self.tags = tags(
            [f"{self.names[o]}/{s}" for o, s in zip(self.owners, self.strings, strict=True)]
        )
        shown = [concept.name in SHOWN_IN_CONTENT and not concept.added for concept in concepts]
        self._shown: Bools = np.array(shown, np.bool_)[self.owners]
        self._automaton = Automaton([spelling for _, spelling in entries])

    def find(self, text: Text, alerts: Sequence[Alert]) -> Hits:
        """Which of `strings` each alert holds, in its normalised content or in its rule's name.

        A rule's name is only the sensor's suspicion. For an attack that would show in the content,
        it counts only where there is no whole content to go by.
        """
        in_content = self._automaton.find(text)
        columns = AlertColumns.of(alerts)
        names, rules = columns.rule_name
        if not any(names):
            return in_content
        plain = normalise([(name or "").encode(errors="replace") for name in names])
        whole = ~columns.partial & (np.diff(text.offsets) > 0)
        return Hits(*_joined(*in_content, *self._automaton.find(plain), rules, whole, self._shown))

    def found_in(self, alert: Alert) -> list[tuple[str, str]]:
        """Each concept's name beside each of its strings that the alert holds."""
        content = b"" if alert.kind == "flow" else alert.content
        found = self.find(normalise([content]), [alert]).found
        return [(self.names[self.owners[index]], self.strings[index]) for index in found]

    def best(self, hits: Hits) -> Ints:
        """Each alert's strongest concept, or -1 if it is not strong enough."""
        concepts, strengths = self.leaders(hits, np.arange(len(hits.bounds) - 1), self.weights)
        return np.where(strengths >= ENOUGH, concepts, -1)

    def leaders(self, hits: Hits, rows: Ints, weights: Floats) -> tuple[Ints, Floats]:
        """Each row's strongest concept by these weights, or -1 if it has none, and its strength."""
        return _leaders(*hits, rows, self.owners, weights, self.added)

    def strengths(
        self, hits: Hits, rows: Ints, weights: Floats, attack: Bools, out: Floats
    ) -> None:
        """Write how strong each row's strongest concept is, by the weights of its verdict."""
        _strengths(*hits, rows, self.owners, weights, self.added, attack, out)


def tags(names: Sequence[str]) -> Floats:
    """Checksums short enough to be stored exactly in a tensor."""
    return np.array([crc32(name.encode(errors="replace")) >> 8 for name in names], np.float32)


@lru_cache(maxsize=4)
def compiled(concepts: tuple[Concept, ...]) -> Indicators:
    """Engines are rebuilt at every change of policy, and concepts seldom change with it."""
    return Indicators(concepts)


@kernel
def _joined(
    bounds: Ints,
    found: Ints,
    rule_bounds: Ints,
    rule_found: Ints,
    rules: Ints,
    whole: Bools,
    shown: Bools,
) -> tuple[Ints, Ints]:
    most = len(found) + np.diff(rule_bounds)[rules].sum()
    joined_bounds, joined, size = np.zeros_like(bounds), np.empty(most, np.int64), 0
    last_holder = np.full(len(shown), -1)
    for alert, rule in enumerate(rules):
        for at in range(bounds[alert], bounds[alert + 1]):
            joined[size], last_holder[found[at]], size = found[at], alert, size + 1
        for at in range(rule_bounds[rule], rule_bounds[rule + 1]):
            joined[size] = hit = rule_found[at]
            size += last_holder[hit] != alert and not (whole[alert] and shown[hit])
        joined_bounds[alert + 1] = size
    return joined_bounds, joined[:size]


@kernel
def _leaders(
    bounds: Ints, found: Ints, rows: Ints, owners: Ints, weights: Floats, added: Bools
) -> tuple[Ints, Floats]:
    concepts, strengths = np.empty(len(rows), np.int64), np.empty(len(rows), np.float32)
    sums = np.zeros(len(added), np.float32)
    for i, row in enumerate(rows):
        own = found[bounds[row] : bounds[row + 1]]
        concepts[i], strengths[i] = _leader(own, owners, weights, added, sums)
    return concepts, strengths


@kernel
def _strengths(
    bounds: Ints,
    found: Ints,
    rows: Ints,
    owners: Ints,
    weights: Floats,
    added: Bools,
    attack: Bools,
    out: Floats,
) -> None:
    sums = np.zeros(len(added), np.float32)
    for row in rows:
        own = found[bounds[row] : bounds[row + 1]]
        _, out[row] = _leader(own, owners, weights[np.int64(attack[row])], added, sums)


@inlined
def _leader(
    found: Ints, owners: Ints, weights: Floats, added: Bools, sums: Floats
) -> tuple[int, np.float32]:
    """The strongest concept, and its strength. `sums` is all zeros before and after."""
    for hit in found:
        sums[owners[hit]] += weights[hit]
    leader, best = -1, (False, np.float32(0))
    for hit in found:
        concept = owners[hit]
        claim = (added[concept] and sums[concept] >= ENOUGH, sums[concept])
        if claim > best:
            leader, best = concept, claim
        sums[concept] = 0
    return leader, best[1]
