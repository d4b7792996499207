"""An alert with content, as the models take it: the hashed windows of its values, and its rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alerts.alert import Alert
from encoders.alert_columns import AlertColumns
from encoders.circumstances import circumstances
from encoders.columns import distinct_rows, texts
from encoders.encoded import EVIDENCE_CODES, Encoded
from encoders.features import Windows, bucket_of, hash_values
from encoders.fields.split import Fields, split
from encoders.fields.tree import HEADER
from encoders.fields.values import SPELLING
from encoders.kernel import Bools, Hashes, Ints, kernel
from encoders.key import Key
from encoders.siphash import combine, hash_text, salt_of
from encoders.split_vectors import BucketParts, parts_of
from encoders.vectors import Buckets

VERSION = 2
"""Stored in every bundle. Any change to the buckets that an alert gets needs a new one."""

_FIRST_EPHEMERAL_PORT = 32768
_RULE_FEATURES = 4
"""A rule is hashed several times, so that no word which shares one bucket with it speaks for it."""


class Bags(NamedTuple):
    """Alert `i` holds the windows `members[bounds[i]:bounds[i + 1]]`. The first is of its rule."""

    bounds: Ints
    members: Ints


@dataclass(frozen=True)
class EncodedPayloads(Encoded):
    fields: Fields
    windows: Windows
    """Of the batch's distinct values, and then of its distinct rules."""
    firsts: Ints
    """Value `i` has the windows from `firsts[i]` to `firsts[i + 1]`."""
    of_headers: Bools
    """Whether each window is of a header."""
    bags: Bags
    routes: Hashes
    """`Fields.routes`, keyed."""
    kinds: Hashes
    """What each value holds, less what would tell one harmless credential or host from another."""
    circumstances: Windows

    def parts(self) -> BucketParts:
        """The buckets of all each alert's windows. Those of its headers are the shared part."""
        return parts_of(self.windows, *self.bags, self.of_headers)

    def whole(self) -> Windows:
        """A row for each alert, with the buckets of all its windows."""
        return self.parts().whole()


def encode(key: Key, alerts: Sequence[Alert]) -> EncodedPayloads:
    alerts = AlertColumns.of(alerts)
    fields = split(key, alerts)
    windows, firsts, identities, hosts = hash_values(key, fields.values)
    named, ids, ports, rule_of = _rules(key, alerts)
    evidence = alerts.evidence_kind.each(EVIDENCE_CODES.__getitem__, np.int64)
    prints = _fingerprints(
        fields.bounds,
        fields.names,
        (identities + fields.values.kinds).take(fields.numbers),
        evidence,
        ids[rule_of],
        ports[rule_of],
    )
    return EncodedPayloads(
        fields.searchable(),
        prints,
        (ids * named)[rule_of],
        evidence,
        fields,
        with_rules(windows, _rule_features(ids, ports)[1]),
        firsts,
        np.append(np.repeat(_of_headers(fields), np.diff(firsts)), np.zeros_like(named)),
        bags_of(fields, firsts, rule_of),
        _keyed(fields.routes, salt_of(key)),
        fields.values.shared_kinds & ~(SPELLING * (hosts[:, 0] != 0)),
        circumstances(key, alerts, ids[rule_of], fields, hosts),
    )


def rule_features(key: Key, alerts: Sequence[Alert]) -> tuple[Hashes, Buckets, Ints]:
    """A row of hashes and one of buckets for each distinct rule, and each alert's rule."""
    _, ids, ports, rule_of = _rules(key, alerts)
    return *_rule_features(ids, ports), rule_of


def with_rules(windows: Windows, buckets: Buckets) -> Windows:
    ends = windows.bounds[-1] + _RULE_FEATURES * np.arange(1, len(buckets) + 1)
    return Windows(np.append(windows.bounds, ends), np.append(windows.buckets, buckets))


def bags_of(fields: Fields, firsts: Ints, rule_of: Ints) -> Bags:
    return Bags(*_bags(fields.bounds, fields.numbers, firsts, rule_of))


def _of_headers(fields: Fields) -> Bools:
    """For each value. A value's name includes its place."""
    found = np.zeros(len(fields.values.names), np.bool_)
    found[fields.numbers] = fields.places == HEADER
    return found


def _rules(key: Key, alerts: Sequence[Alert]) -> tuple[Bools, Hashes, Hashes, Ints]:
    """For each distinct rule and port: whether it has an id, the id's hash, and the port, which
    is 0 if it names no service. Last, each alert's place among them."""
    columns = AlertColumns.of(alerts)
    ports = columns.dest_port.clip(0) * (columns.dest_port < _FIRST_EPHEMERAL_PORT)
    firsts, rule_of = distinct_rows(columns.rule_id.places, ports)
    ids, id_of = texts(columns.rule_id), columns.rule_id.places[firsts]
    named, hashes = np.diff(ids.offsets) > 0, hash_text(key, ids)
    return named[id_of], hashes[id_of], ports[firsts].astype(np.uint64), rule_of


@kernel
def _keyed(hashes: Hashes, salt: np.uint64) -> Hashes:
    return np.array([combine(combine(salt, each), salt) for each in hashes], np.uint64)


@kernel
def _rule_features(ids: Hashes, ports: Hashes) -> tuple[Hashes, Buckets]:
    hashes = np.empty((len(ids), _RULE_FEATURES), np.uint64)
    buckets = np.empty(hashes.shape, np.uint16)
    for rule in range(len(ids)):
        for column in range(_RULE_FEATURES):
            feature = combine(ids[rule] + np.uint64(column), ports[rule] * np.uint64(column == 0))
            hashes[rule, column], buckets[rule, column] = feature, bucket_of(feature, False)
    return hashes, buckets


@kernel
def _bags(field_bounds: Ints, numbers: Ints, firsts: Ints, rule_of: Ints) -> tuple[Ints, Ints]:
    members = np.empty(len(rule_of) + np.diff(firsts)[numbers].sum(), np.int64)
    bounds, last_holder = np.zeros_like(field_bounds), np.full(len(firsts), -1)
    size = 0
    for alert, rule in enumerate(rule_of):
        members[size] = firsts[-1] + rule
        size += 1
        for field in range(np.uint64(field_bounds[alert]), np.uint64(field_bounds[alert + 1])):
            value = numbers[field]
            if last_holder[value] != alert:
                last_holder[value] = alert
                for window in range(firsts[value], firsts[value + 1]):
                    members[size] = window
                    size += 1
        bounds[alert + 1] = size
    return bounds, members[:size]


@kernel
def _fingerprints(
    bounds: Ints, names: Hashes, values: Hashes, evidence: Ints, rules: Hashes, ports: Hashes
) -> Hashes:
    prints = np.empty_like(rules)
    for alert, rule in enumerate(rules):
        total = combine(combine(rule, ports[alert]), np.uint64(evidence[alert]))
        for field in range(np.uint64(bounds[alert]), np.uint64(bounds[alert + 1])):
            total += combine(values[field], names[field])
        prints[alert] = total
    return prints
