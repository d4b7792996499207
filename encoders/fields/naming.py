"""Hashes of fields' names and of a request's shape, and which names stand for secrets."""

import numpy as np

from encoders.fields.repeats import find_repeats
from encoders.fields.scanning import (
    IS_DIGIT,
    IS_LETTER,
    LOWER,
    find_byte,
    literals,
    starts_with_any,
)
from encoders.fields.tree import BODY, COOKIE, HEADER, METHOD, MOST_NODES, PATH, QUERY, Nodes
from encoders.kernel import Bools, Bytes, Hashes, Ints, bare, inlined, kernel
from encoders.lanes import copy_blocks
from encoders.siphash import combine

_PRIVATE_STEMS = literals(
    b"pass|pwd|secret|token|sess|auth|key|csrf|xsrf|jwt|credential|signature|cookie|bearer|"
    b"host|origin|forwarded|domain|"
)
_PRIVATE_ENDINGS = literals(b"sid|pin|otp|pw|sig|ip|")
_OPENS_STEM = np.isin(np.arange(256), list(b"pstakcxjbhofd"))
_ABSOLUTE = literals(b"http://|https://|")
_LONGEST_WORD = 24


@kernel
def distinct_names(data: Bytes, nodes: Nodes) -> tuple[Ints, Ints]:
    """As `find_repeats`, of the nodes' names."""
    starts, ends = np.empty(len(nodes), np.int64), np.empty(len(nodes), np.int64)
    for number in range(len(nodes)):
        starts[number], ends[number] = nodes[number]["name_start"], nodes[number]["name_end"]
    return find_repeats(data, starts, ends, np.zeros(len(nodes), np.uint64))


@kernel
def folded_names(data: Bytes, nodes: Nodes) -> tuple[Bytes, Ints]:
    """Each node's name, in lower case and with each run of digits as one `0`."""
    offsets = np.zeros(len(nodes) + 1, np.int64)
    out = np.empty((nodes["name_end"] - nodes["name_start"]).sum(), np.uint8)
    size = 0
    for number in range(len(nodes)):
        in_number = False
        for at in range(nodes[number]["name_start"], nodes[number]["name_end"]):
            digit = IS_DIGIT[data[at]]
            out[size] = ord("0") if digit else LOWER[data[at]]
            size += not (digit and in_number)
            in_number = digit
        offsets[number + 1] = size
    return out[:size], offsets


@kernel
def name_nodes(
    nodes: Nodes, name_of: Ints, names: Bytes, offsets: Ints, hashes: Hashes, salt: np.uint64
) -> tuple[Hashes, Hashes, Bools]:
    """For each node: the hash of its whole path of names, the keyed hash of the last one, and
    whether it holds a credential or a host. `name_of` is its place among some `folded_names`,
    which `hashes` are of."""
    secret = np.empty(len(hashes), np.bool_)
    for name in range(len(hashes)):
        secret[name] = _is_private(names, offsets[name], offsets[name + 1])
    paths, lasts = np.empty(len(nodes), np.uint64), np.empty(len(nodes), np.uint64)
    private = np.zeros(len(nodes), np.bool_)
    for number in range(len(nodes)):
        parent, place = nodes[number]["parent"], nodes[number]["place"]
        name = name_of[number]
        start, end = offsets[name], offsets[name + 1]
        # A form means the same in a query string as in a body.
        own = combine(hashes[name], np.uint64(BODY if place == QUERY else place))
        paths[number], lasts[number] = own, combine(combine(salt, own), salt)
        private[number] = place == COOKIE or secret[name]
        if parent >= 0 and nodes[parent]["place"] == place:
            paths[number] = combine(paths[parent], own) if start < end else paths[parent]
            lasts[number] = lasts[number] if start < end else lasts[parent]
            private[number] |= private[parent]
    return paths, lasts, private


@bare
def _is_private(names: Bytes, start: int, end: int) -> bool:
    for at in range(start, end):
        if _OPENS_STEM[names[at]] and starts_with_any(names, at, end, _PRIVATE_STEMS):
            return True
    last_word = end
    while last_word > start and IS_LETTER[names[last_word - 1]]:
        last_word -= 1
    return end - last_word <= 3 and starts_with_any(names, last_word, end, _PRIVATE_ENDINGS)


@kernel
def routes(
    data: Bytes, nodes: Nodes, leaves: Ints, places: Bytes, bounds: Ints
) -> tuple[Bytes, Ints]:
    """Each alert's methods and paths, with `0` for each word that looks like an id."""
    # They are gathered first: in a loop that does little else, their cache misses overlap.
    fields, firsts = _route_fields(places, bounds)
    paths, ends = np.empty(len(data), np.uint8), np.zeros(len(fields) + 1, np.int64)
    for number, field in enumerate(fields):
        node = nodes[leaves[field]]
        end = node["end"] if node["depth"] == 0 else node["start"]
        ends[number + 1] = copy_blocks(data, node["start"], end, paths, ends[number])
    out, folded_ends = np.empty(ends[-1], np.uint8), np.zeros_like(ends)
    _fold_paths(paths, ends, out, folded_ends)
    return out[: folded_ends[-1]], folded_ends[firsts]


@kernel
def _route_fields(places: Bytes, bounds: Ints) -> tuple[Ints, Ints]:
    """The fields that are methods or paths, and each alert's bounds among them."""
    fields, firsts, count = np.empty(len(places) + 1, np.int64), np.zeros_like(bounds), 0
    for alert in range(len(bounds) - 1):
        for field in range(np.uint64(bounds[alert]), np.uint64(bounds[alert + 1])):
            fields[np.uint64(count)] = field
            count += (places[field] == METHOD) | (places[field] == PATH)
        firsts[alert + 1] = count
    return fields[:count], firsts


@bare
def _fold_paths(paths: Bytes, ends: Ints, out: Bytes, folded_ends: Ints) -> None:
    for number in range(len(ends) - 1):
        path = paths[ends[number] : ends[number + 1]]
        folded_ends[number + 1] = _fold_ids(path, out, folded_ends[number])


@inlined
def _fold_ids(path: Bytes, out: Bytes, size: int) -> int:
    """A UUID, or any other run of ids with dashes between, becomes one `0`. A host is left out."""
    at, first = 0, size
    if starts_with_any(path, 0, len(path), _ABSOLUTE):
        at = find_byte(path, len("https://"), len(path), ord("/"))
    while at < len(path):
        stop, digits, hex_letters = at, 0, 0
        while stop < len(path) and (IS_LETTER[path[stop]] or IS_DIGIT[path[stop]]):
            digits += IS_DIGIT[path[stop]]
            hex_letters += ord("a") <= LOWER[path[stop]] <= ord("f")
            stop += 1
        follows_id = size - first > 1 and out[size - 2] == ord("0") and out[size - 1] == ord("-")
        is_hex = stop > at and digits + hex_letters == stop - at
        if digits > 1 or stop - at > _LONGEST_WORD or (is_hex and (digits > 0 or follows_id)):
            size -= 2 * follows_id
            out[size] = ord("0")
            size += 1
        else:
            stop = max(stop, at + 1)
            for place in range(at, stop):
                out[size] = LOWER[path[place]]
                size += 1
        at = stop
    return size


@kernel
def shapes(
    route_hashes: Hashes, places: Bytes, names: Hashes, bounds: Ints, salt: np.uint64
) -> Hashes:
    """Each alert's route with the set of its names. Headers and cookies vary with the client."""
    out, slots = route_hashes.copy(), np.zeros(4 * MOST_NODES, np.uint64)
    for alert in range(len(out)):
        size = 1
        while size <= 2 * (bounds[alert + 1] - bounds[alert]):
            size *= 2
        slots[:size] = 0
        for number in range(bounds[alert], bounds[alert + 1]):
            if places[number] != HEADER and places[number] != COOKIE:
                name = names[number]
                slot = np.int64(combine(salt, name) & np.uint64(size - 1))
                while slots[slot] and slots[slot] != name:
                    slot = (slot + 1) & (size - 1)
                out[alert] += name - slots[slot]
                slots[slot] = name
    return out
