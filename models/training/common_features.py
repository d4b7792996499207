"""What enough of a home's episodes hold, and its payloads with all else left out.

Two homes that differ only in a rare word must get the same arrays from here, in the same order.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from alerts.labels.label import Label
from encoders.features import BLANK, Windows, hash_values
from encoders.fields.split import Fields, split
from encoders.fields.values import Values
from encoders.holders import HashLists, HolderCounts
from encoders.kernel import Bools, Hashes, Ints
from encoders.key import Key
from encoders.payload import Bags, EncodedPayloads, bags_of, encode, rule_features, with_rules
from encoders.screening import features_of, words_of
from encoders.text import Text, numbered
from models import familiarity, oddity
from models.rarity import FEWEST_EPISODES, episodes_of

UNSHARED = np.uint64(1)
"""Stands for a rule, route or field name that is rare, or that names a host."""

_AT_ONCE = 1024
_KINDS = np.uint64(1) << np.arange(64, dtype=np.uint64)


class CommonFeatures:
    def __init__(self, key: Key, labels: Sequence[Label]) -> None:
        self._key = key
        self._words, self._rest = HolderCounts(FEWEST_EPISODES), HolderCounts(FEWEST_EPISODES)
        episodes = episodes_of(labels)
        order = np.argsort(episodes, kind="stable")
        labels, episodes = [labels[at] for at in order], episodes[order]
        for span in batches(labels):
            self._count_words(labels[span], episodes[span])
        self._words.forget_rare()
        for span in batches(labels):
            self._count_rest(labels[span], episodes[span])
        self._rest.forget_rare()

    def holds(self, hashes: Hashes) -> Bools:
        """Of the hashes that `familiarity` and `oddity` count."""
        return self._rest.holds(hashes)

    def encode(self, labels: Sequence[Label]) -> EncodedPayloads:
        encoded = self._anonymous(labels)
        fields, values = encoded.fields, encoded.fields.values
        features = features_of(self._key, values, self._words.table)
        own = features.windows(self.holds(features.hashes))
        hashes, buckets, rule_of = rule_features(self._key, [label.alert for label in labels])
        buckets[~self.holds(hashes.ravel()).reshape(hashes.shape)] = BLANK
        windows, bags = _distinct(
            with_rules(own, buckets), bags_of(fields, features.firsts, rule_of)
        )
        return replace(
            encoded,
            windows=windows,
            of_headers=np.zeros(len(windows.bounds) - 1, np.bool_),
            bags=bags,
            rules=self._shared(encoded.rules) * (encoded.rules != 0),
            routes=self._shared(encoded.routes),
            fields=replace(fields, values=values._replace(names=self._shared(values.names))),
            kinds=encoded.kinds & _KINDS[self.holds(_KINDS)].sum(),
        )

    def _shared(self, hashes: Hashes) -> Hashes:
        return np.where(self.holds(hashes), hashes, UNSHARED)

    def _anonymous(self, labels: Sequence[Label]) -> EncodedPayloads:
        """Without the names and routes that hold a host or an address."""
        encoded = encode(self._key, [label.alert for label in labels])
        fields, names = encoded.fields, encoded.fields.values.names.copy()
        names[fields.numbers[fields.under(self._names_host(fields.name_text))]] = UNSHARED
        return replace(
            encoded,
            routes=np.where(self._names_host(fields.route_text), UNSHARED, encoded.routes),
            fields=replace(fields, values=fields.values._replace(names=names)),
        )

    def _names_host(self, text: Text) -> Bools:
        none = np.zeros(len(text.offsets) - 1, np.uint64)
        found: Bools = hash_values(self._key, Values(text, none, none > 0, none)).hosts[:, 0] != 0
        return found

    def _count_words(self, labels: Sequence[Label], episodes: Ints) -> None:
        fields = split(self._key, [label.alert for label in labels])
        self._words.add((words_of(self._key, fields.values), *_holders(fields, episodes)))

    def _count_rest(self, labels: Sequence[Label], episodes: Ints) -> None:
        encoded, every = self._anonymous(labels), np.arange(len(labels))
        fields, values = encoded.fields, encoded.fields.values
        of_values = _holders(fields, episodes)
        hashes, _, rule_of = rule_features(self._key, [label.alert for label in labels])
        kinds = encoded.kinds[:, None] & _KINDS
        self._rest.add(
            (features_of(self._key, values, self._words.table).by_value(), *of_values),
            (_rows(np.column_stack([values.names, kinds])), *of_values),
            (
                _rows(np.column_stack([hashes[rule_of], encoded.rules, encoded.routes])),
                every,
                episodes,
            ),
            (familiarity.keys_of(encoded), every, episodes),
            (oddity.keys_of(encoded), every, episodes),
        )


def batches(labels: Sequence[Label]) -> Iterator[slice]:
    """By number and not by bytes, or a password's length would decide where one ends."""
    return (slice(at, at + _AT_ONCE) for at in range(0, len(labels), _AT_ONCE))


def _holders(fields: Fields, episodes: Ints) -> tuple[Ints, Ints]:
    """Each field's value, and its episode."""
    return fields.numbers, np.repeat(episodes, np.diff(fields.bounds))


def _rows(table: Hashes) -> HashLists:
    return HashLists(np.arange(len(table) + 1) * table.shape[1], table.ravel())


def _distinct(windows: Windows, bags: Bags) -> tuple[Windows, Bags]:
    """Each window once, in the order of first use. Or their number would tell how many different
    passwords there are."""
    data, bounds = windows.buckets.tobytes(), (windows.bounds * windows.buckets.itemsize).tolist()
    _, alike = numbered([data[start:end] for start, end in pairwise(bounds)])
    owners = np.repeat(np.arange(len(bags.bounds) - 1), np.diff(bags.bounds))
    members = alike[bags.members]
    kept = np.sort(np.unique(owners << 32 | members, return_index=True)[1])
    _, firsts, numbers = np.unique(members[kept], return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return (
        windows.take(bags.members[kept][firsts[order]]),
        Bags(np.searchsorted(kept, bags.bounds), np.argsort(order)[numbers]),
    )
