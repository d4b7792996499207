"""How oddly a request fills in a form that benign labels show often.

A renamed parameter, or a stray slash in a price, is no attack by its text. Each alert so gets one
more window, whose features say only how rare its rarest field is on its route. Labels decide
whether that means an attack, and the model of text need not bend to explain them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from encoders.features import BLANK, GRAMMAR_BUCKETS, Windows
from encoders.fields.tree import BODY, QUERY
from encoders.holders import HashLists
from encoders.kernel import Bools, Bytes, Floats, Hashes, Ints, inlined, kernel
from encoders.payload import Bags, EncodedPayloads
from encoders.siphash import combine
from encoders.vectors import BUCKETS, Buckets

_FEWEST_KNOWN = 30
"""A route or field that fewer benign labels hold has no usual content."""
_LEAST_SURPRISE = 3.0
_STEPS = 24
"""A surprise sets one feature for each half of a nat, so that more of it never counts for less."""
_OF_A_NAME, _OF_A_LONE_NAME, _OF_A_KIND, _WHICH_KIND = range(0, 4 * _STEPS, _STEPS)
_OF_A_FIELD = 2
_U = np.uint64

assert _WHICH_KIND + 64 <= BLANK


class Judged(NamedTuple):
    """An encoded batch's windows and bags, with the oddities' added."""

    windows: Windows
    bags: Bags
    odd_fields: Ints
    """For each added window, the field that it is about."""


def usual_counts(
    encoded: EncodedPayloads, benign: Bools, kept: Callable[[Hashes], Bools]
) -> Floats:
    """A count-min sketch of those of the benign alerts' `keys_of` that are `kept`."""
    bounds, keys = keys_of(encoded)
    return _count(bounds, keys, kept(keys), benign)


def keys_of(encoded: EncodedPayloads) -> HashLists:
    """For each alert: its route, its parameters on that route, and what those hold."""
    return HashLists(*_keys(*_parts(encoded)))


def with_oddities(encoded: EncodedPayloads, counts: Floats) -> Judged:
    alerts, odd_fields, bounds, buckets = _oddities(*_parts(encoded), counts)
    windows, bags = encoded.windows, encoded.bags
    if not len(alerts):
        return Judged(windows, bags, odd_fields)
    added = len(windows.bounds) - 1 + np.arange(len(alerts))
    return Judged(
        Windows(
            np.append(windows.bounds, windows.bounds[-1] + bounds),
            np.append(windows.buckets, buckets),
        ),
        Bags(
            bags.bounds + np.searchsorted(alerts, np.arange(len(bags.bounds))),
            np.insert(bags.members, bags.bounds[alerts + 1], added),
        ),
        odd_fields,
    )


def _parts(encoded: EncodedPayloads) -> tuple[Hashes, Ints, Ints, Hashes, Hashes, Bytes]:
    fields = encoded.fields
    values = fields.values
    return encoded.routes, fields.bounds, fields.numbers, values.names, encoded.kinds, fields.places


@inlined
def _slots(key: np.uint64) -> tuple[np.uint16, np.uint16]:
    return np.uint16(key), np.uint16(key >> _U(32))


@inlined
def _held(counts: Floats, key: np.uint64) -> float:
    first, second = _slots(key)
    return float(min(counts[first], counts[second]))


@inlined
def _note(counts: Floats, holders: Ints, key: np.uint64, alert: int) -> None:
    for slot in _slots(key):
        counts[slot] += holders[slot] != alert
        holders[slot] = alert


@kernel
def _keys(
    routes: Hashes, bounds: Ints, numbers: Ints, names: Hashes, kinds: Hashes, places: Bytes
) -> tuple[Ints, Hashes]:
    ends, keys = np.zeros_like(bounds), [_U(0)][:0]
    for alert, route in enumerate(routes):
        keys.append(route)
        for field in range(bounds[alert], bounds[alert + 1]):
            if places[field] == QUERY or places[field] == BODY:
                name, held = combine(route, names[numbers[field]]), kinds[numbers[field]]
                keys.append(name)
                while held:
                    keys.append(combine(name, _U(trailing_zeros(held))))
                    held &= held - _U(1)
        ends[alert + 1] = len(keys)
    return ends, np.array(keys)


@kernel
def _count(bounds: Ints, keys: Hashes, kept: Bools, benign: Bools) -> Floats:
    counts, holders = np.zeros(BUCKETS, np.float32), np.full(BUCKETS, -1)
    for alert in range(len(benign)):
        for at in range(bounds[alert], bounds[alert + 1] if benign[alert] else 0):
            if kept[at]:
                _note(counts, holders, keys[at], alert)
    return counts


@kernel
def _oddities(
    routes: Hashes,
    bounds: Ints,
    numbers: Ints,
    names: Hashes,
    kinds: Hashes,
    places: Bytes,
    counts: Floats,
) -> tuple[Ints, Ints, Ints, Buckets]:
    """The alerts that have an oddity, its field, where its features end, and those."""
    alerts, odd_fields, ends, buckets = [0][:0], [0][:0], [0][:0], [0][:0]
    for alert, route in enumerate(routes):
        on_route = _held(counts, route)
        greatest, oddest, oddest_kind, known = np.exp(_LEAST_SURPRISE), -1, -1, 0
        for field in range(bounds[alert], bounds[alert + 1] if on_route >= _FEWEST_KNOWN else 0):
            if places[field] == QUERY or places[field] == BODY:
                name = combine(route, names[numbers[field]])
                odds, kind = _odds_against(counts, on_route, name, kinds[numbers[field]])
                known += kind >= 0
                if odds > greatest:
                    greatest, oddest, oddest_kind = odds, field, kind
        if oddest >= 0:
            first = _OF_A_KIND if oddest_kind >= 0 else _OF_A_NAME if known else _OF_A_LONE_NAME
            for step in range(min(int(2 * (np.log(greatest) - _LEAST_SURPRISE)) + 1, _STEPS)):
                buckets.append(first + step)
            if oddest_kind >= 0:
                buckets.append(_WHICH_KIND + oddest_kind)
                # Some fields, such as passwords, may hold anything.
                for tag in range(_OF_A_FIELD):
                    which = combine(names[numbers[oddest]], _U(tag)) % _U(BUCKETS - GRAMMAR_BUCKETS)
                    buckets.append(GRAMMAR_BUCKETS + int(np.int64(which)))
            alerts.append(alert)
            odd_fields.append(oddest)
            ends.append(len(buckets))
    return (
        np.array(alerts),
        np.array(odd_fields),
        np.array(ends),
        np.array(buckets).astype(np.uint16),
    )


@inlined
def _odds_against(
    counts: Floats, on_route: float, name: np.uint64, held: np.uint64
) -> tuple[float, int]:
    """Against a field's rarest kind, and that kind's bit; or against its name, and -1.

    One is taken off each count, or a benign label would make its own oddity look usual.
    """
    named = _held(counts, name)
    if named < _FEWEST_KNOWN:
        return on_route / max(named - 1, 0.5), -1
    fewest, rarest = np.inf, 0
    while held:
        bit = _U(trailing_zeros(held))
        count = _held(counts, combine(name, bit))
        if count < fewest:
            fewest, rarest = count, int(np.int64(bit))
        held &= held - _U(1)
    return named / max(fewest - 1, 0.5), rarest
