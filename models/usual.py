"""What each of an entity's fields has held in benign labels, and how strange anything new is.

The chance of a new kind of thing is Good and Turing's estimate: the share of past values that held
a kind which no other did. A field of ids has almost none, and a field of free text has many.
"""

from dataclasses import dataclass

import numpy as np

from encoders.fields.split import Fields
from encoders.fields.tree import COOKIE, HEADER
from encoders.kernel import Bools, Bytes, Floats, Hashes, Ints, inlined, kernel
from encoders.siphash import combine

MOST_FIELDS = 1 << 15
"""The commonest are kept."""

_NEVER_SEEN = 0.2
"""Stands for the values that were unlike all others, where there was none."""
_ANY_KIND = ~np.uint64(0)
_RECENT = 1024
_U = np.uint64


@dataclass(frozen=True)
class UsualFields:
    """There is an entry for each field's name, for each name on each route, and for each route."""

    keys: Hashes
    """In rising order."""
    kinds: Hashes
    chances: Floats
    """That an ordinary value holds a new kind; of a route, that a request has a new field."""

    @classmethod
    def of(cls, fields: Fields, benign: Bools) -> "UsualFields":
        return cls(*_tally(*_sightings(*_parts(fields), benign)))

    @classmethod
    def none(cls) -> "UsualFields":
        return cls(np.empty(0, np.uint64), np.empty(0, np.uint64), np.empty(0, np.float32))

    def measure(self, fields: Fields, rows: Ints, surprises: Floats, new: Hashes) -> None:
        """For each field of these alerts, write minus the log of the chance of what is new in it,
        and the kinds that are new."""
        _measure(self.keys, self.kinds, self.chances, *_parts(fields), rows, surprises, new)


def _parts(fields: Fields) -> tuple[Ints, Hashes, Hashes, Ints, Hashes, Bytes]:
    kinds = fields.values.kinds
    return fields.bounds, fields.routes, fields.names, fields.numbers, kinds, fields.places


@inlined
def _of_route(place: int) -> bool:
    return place != HEADER and place != COOKIE


@kernel
def _sightings(
    bounds: Ints,
    routes: Hashes,
    names: Hashes,
    numbers: Ints,
    kinds: Hashes,
    places: Bytes,
    benign: Bools,
) -> tuple[Hashes, Hashes, Ints, Hashes]:
    """Rows of a key, what it held, in which alert, and on which route (0 if the key has none)."""
    size = 2 * len(names) + len(routes)
    keys, held, on = np.empty(size, np.uint64), np.empty(size, np.uint64), np.zeros(size, np.uint64)
    alerts, size = np.empty(size, np.int64), 0
    for alert in np.flatnonzero(benign):
        first, route = size, routes[alert]
        keys[size], held[size] = route, _ANY_KIND
        size += 1
        for field in range(bounds[alert], bounds[alert + 1]):
            keys[size], held[size] = names[field], kinds[numbers[field]]
            size += 1
            if _of_route(places[field]):
                keys[size], held[size], on[size] = (
                    combine(route, names[field]),
                    held[size - 1],
                    route,
                )
                size += 1
        alerts[first:size] = alert
    return keys[:size], held[:size], alerts[:size], on[:size]


def _tally(
    keys: Hashes, held: Hashes, alerts: Ints, routes: Hashes
) -> tuple[Hashes, Hashes, Floats]:
    order = np.argsort(keys, kind="stable")
    firsts, kinds, counts, oddities = _count(keys, held, alerts, order)
    keys, routes = keys[firsts], routes[firsts]
    kept = np.zeros(len(keys), np.bool_)
    kept[np.argsort(-counts, kind="stable")[:MOST_FIELDS]] = True
    # A name that one request had, or that is not kept, says that its route may get more.
    rare = (routes != 0) & ((counts == 1) | ~kept)
    oddities[kinds == _ANY_KIND] = 0
    np.add.at(oddities, np.searchsorted(keys, routes[rare]), counts[rare])
    chances = np.minimum(1, (oddities + _NEVER_SEEN) / (counts + 1)).astype(np.float32)
    return keys[kept], kinds[kept], chances[kept]


@kernel
def _count(
    keys: Hashes, held: Hashes, alerts: Ints, order: Ints
) -> tuple[Ints, Hashes, Ints, Ints]:
    """For each key: its first row, its kinds, its alerts, and the kinds that just one held."""
    firsts, kinds = np.empty_like(order), np.empty_like(held)
    counts, oddities = np.zeros_like(order), np.zeros_like(order)
    at = size = 0
    while at < len(order):
        firsts[size], ever, again = order[at], _U(0), _U(0)
        while at < len(order) and keys[order[at]] == keys[firsts[size]]:
            first, own = order[at], _U(0)
            while at < len(order) and (keys[order[at]], alerts[order[at]]) == (
                keys[first],
                alerts[first],
            ):
                own |= held[order[at]]
                at += 1
            ever, again = ever | own, again | ever & own
            counts[size] += 1
        kinds[size], once = ever, ever & ~again
        while once:
            oddities[size], once = oddities[size] + 1, once & (once - _U(1))
        size += 1
    return firsts[:size], kinds[:size], counts[:size], oddities[:size]


@kernel
def _measure(
    keys: Hashes,
    usual: Hashes,
    chances: Floats,
    bounds: Ints,
    routes: Hashes,
    names: Hashes,
    numbers: Ints,
    kinds: Hashes,
    places: Bytes,
    rows: Ints,
    surprises: Floats,
    new: Hashes,
) -> None:
    # Most names come again and again, so the last few places that were found are remembered.
    asked, found = np.zeros(_RECENT, np.uint64), np.full(_RECENT, _find(keys, _U(0)))
    for alert in rows:
        route = _find_again(keys, routes[alert], asked, found)
        for field in range(bounds[alert], bounds[alert + 1]):
            held, chance = kinds[numbers[field]], np.float32(1)
            entry = _find_again(keys, names[field], asked, found)
            if entry >= 0 and held & ~usual[entry]:
                chance, new[field] = chances[entry], held & ~usual[entry]
            if route >= 0 and _of_route(places[field]):
                entry = _find_again(keys, combine(routes[alert], names[field]), asked, found)
                if entry < 0:
                    chance, new[field] = min(chance, chances[route]), held
                elif held & ~usual[entry]:
                    chance, new[field] = min(chance, chances[entry]), held & ~usual[entry]
            surprises[field] = -np.log(chance) if chance < 1 else 0


@inlined
def _find_again(keys: Hashes, key: np.uint64, asked: Hashes, found: Ints) -> int:
    slot = key % _U(_RECENT)
    if asked[slot] != key:
        asked[slot], found[slot] = key, _find(keys, key)
    return int(found[slot])


@inlined
def _find(keys: Hashes, key: np.uint64) -> int:
    """Its place, or -1. Hashes are spread evenly, so a key's size says nearly where it is."""
    if len(keys) == 0:
        return -1
    at = int(np.int64((key >> _U(32)) * _U(len(keys)) >> _U(32)))
    low, high, step = at, at + 1, 8
    while low > 0 and keys[low] > key:
        low, high, step = max(low - step, 0), low, 2 * step
    while high < len(keys) and keys[high] <= key:
        low, high, step = high, min(high + step, len(keys)), 2 * step
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if keys[middle] <= key else (low, middle)
    return low if keys[low] == key else -1
