"""Keyed feature hashing: the set of buckets that an alert's content, rule and port fall in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alerts.alert import Alert
from encoders.chunking import chunks, tokens
from encoders.encoded import Encoded
from encoders.fields import FEATURES_PER_TOKEN, field_features
from encoders.kernel import Bytes, Hashes, Ints, kernel
from encoders.key import Key
from encoders.normalise import fold, normalise
from encoders.passages import passages
from encoders.siphash import SLACK, combine, hash_pieces, hash_strings
from encoders.vectors import BUCKETS, Buckets

VERSION = 1
"""Stored in every bundle. Any change to the buckets that an alert gets needs a new one."""

_CHUNK, _RULE = np.uint64(11), np.uint64(12)
_FIRST_EPHEMERAL_PORT = 32768
# A byte starts at most one token, one pair and one chunk, and the rule and port come on top.
_FEATURES_PER_BYTE = 3 + FEATURES_PER_TOKEN
_CONTEXT_FEATURES = 2


@dataclass(frozen=True)
class EncodedPayloads(Encoded):
    """One row for each alert, followed by one for each further passage."""

    bounds: Ints
    buckets: Buckets
    owners: Ints
    """The alert that each row belongs to."""


def encode(key: Key, alerts: Sequence[Alert]) -> EncodedPayloads:
    text = normalise([alert.content for alert in alerts])
    rows = passages(text.data, text.offsets)
    rules = hash_strings(key, [alert.details.rule_id or "" for alert in alerts])
    ports = np.array([alert.details.dest_port or 0 for alert in alerts], np.int64)
    context = _context(rules, hash_strings(key, ["port"])[0], ports)
    bounds, buckets, prints, groups = _encode(key.words, text.data, rows, context)
    whole = slice(len(alerts))
    return EncodedPayloads(text, prints[whole], groups[whole], bounds, buckets, rows[:, 0].copy())


@kernel
def _context(rules: Hashes, port_namespace: np.uint64, ports: Ints) -> Hashes:
    """Each alert's rule and port as features; 0 for a port that names no service."""
    context = np.zeros((len(ports), _CONTEXT_FEATURES), np.uint64)
    for alert, port in enumerate(ports):
        context[alert, 0] = combine(rules[alert], _RULE)
        if 0 < port < _FIRST_EPHEMERAL_PORT:
            context[alert, 1] = combine(port_namespace, np.uint64(port))
    return context


@kernel
def _encode(
    key: Hashes, data: Bytes, rows: Ints, context: Hashes
) -> tuple[Ints, Buckets, Hashes, Hashes]:
    longest = total = 0
    for row in range(len(rows)):
        longest = max(longest, rows[row, 2] - rows[row, 1])
        total += rows[row, 2] - rows[row, 1]
    folded = np.zeros(longest + SLACK, np.uint8)
    cuts = np.empty(longest + 2, np.int64)
    spare = np.empty(longest, np.uint64)
    features = np.empty(longest * _FEATURES_PER_BYTE + _CONTEXT_FEATURES, np.uint64)
    seen = np.zeros(BUCKETS, np.uint8)

    bounds = np.zeros(len(rows) + 1, np.int64)
    buckets = np.empty(total * _FEATURES_PER_BYTE + len(rows) * _CONTEXT_FEATURES, np.uint16)
    prints, groups = np.empty(len(rows), np.uint64), np.empty(len(rows), np.uint64)
    for row in range(len(rows)):
        text = data[rows[row, 1] : rows[row, 2]]
        fold(text, folded)
        count = _content_features(key, folded, len(text), cuts, spare, features)
        groups[row] = _min_hash(features[:count])
        for feature in context[rows[row, 0]]:
            features[count] = feature
            count += feature != 0
        prints[row] = features[:count].sum()
        bounds[row + 1] = bounds[row] + _distinct(features[:count], seen, buckets[bounds[row] :])
    return bounds, buckets[: bounds[-1]], prints, groups


@kernel
def _content_features(
    key: Hashes, folded: Bytes, size: int, cuts: Ints, spare: Hashes, out: Hashes
) -> int:
    """Hash the tokens, their adjacent pairs, the fields and the AE chunks of `folded[:size]`."""
    count = words = tokens(folded[:size], cuts)
    hash_pieces(key, folded, cuts[: words + 1], out, spare)
    pairs = out[count : count + max(words - 1, 0)]
    for i in range(len(pairs)):
        pairs[i] = combine(out[i], out[i + 1])
    count += len(pairs)
    count += field_features(folded[:size], cuts, out[:words], out[count:])
    pieces = out[count : count + chunks(folded[:size], cuts)]
    hash_pieces(key, folded, cuts[: len(pieces) + 1], pieces, spare)
    for i in range(len(pieces)):
        pieces[i] = combine(pieces[i], _CHUNK)
    return count + len(pieces)


@kernel
def _min_hash(features: Hashes) -> np.uint64:
    """Two sets share their least hash as often as their Jaccard similarity says."""
    least = ~np.uint64(0)
    for i in range(len(features)):
        least = min(least, features[i])
    return least


@kernel
def _distinct(features: Hashes, seen: Bytes, out: Buckets) -> int:
    """Write each feature's bucket once. `seen` is all zeros before and after."""
    count = 0
    for i in range(len(features)):
        bucket = np.uint16(features[i])
        out[np.uint64(count)] = bucket
        count += 1 - np.int64(seen[bucket])
        seen[bucket] = 1
    for i in range(count):
        seen[out[i]] = 0
    return count
