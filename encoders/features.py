"""Keyed feature hashing of values. A long value is cut into windows, so padding dilutes nothing."""

from typing import NamedTuple

import numpy as np

from encoders.chunking import IS_WORD, chunks
from encoders.fields.kinds import Holds
from encoders.fields.values import Values
from encoders.kernel import Bools, Bytes, Hashes, Ints, bare, inlined, kernel
from encoders.key import Key
from encoders.lexicon import FIRST_LISTED, Lexicon, lexicon
from encoders.siphash import SLACK, combine, hash_pieces, schedule, symbol_hash
from encoders.symbols import START, Reading, read, reading_for
from encoders.vectors import BUCKETS, Buckets, take_rows

WINDOW = 40
STRIDE = 30
"""In symbols."""

GRAMMAR_BUCKETS = BUCKETS // 2
"""Punctuation and listed words have these to themselves. Names and other words never run out, and
one that fell in the bucket of `<script` would make its value an attack."""
RESERVED_BUCKETS = 256
"""No feature is hashed into the first few. The model numbers its own there."""
BLANK = RESERVED_BUCKETS - 1
"""In training, this stands for each feature that is too rare to share. Nothing is learnt of it."""

_U = np.uint64
_PAIR, _CHUNK, _NAMED, _TEXT, _KIND, _RUN, _REPEAT = (_U(tag) for tag in range(1, 8))
_SEEN_KINDS = _U(
    sum(kind for kind in Holds if Holds.TWO_DOTS <= kind <= Holds.LINK_LOCAL_ADDRESS)
    | (Holds.SPACE | Holds.PLUS_SIGN | Holds.ESCAPED_PERCENT)
)
_PER_SYMBOL = 9
_PER_WINDOW = 32
_STAMPS = 255
_GRAMMAR = np.uint32(GRAMMAR_BUCKETS - RESERVED_BUCKETS)
_CARRY = np.uint32(2**32 % int(_GRAMMAR))
_IS_OPEN = np.array([bytes([symbol]).isalpha() for symbol in range(256)])


class Windows(NamedTuple):
    """Window `i` has the buckets from `bounds[i]` to `bounds[i + 1]`, each listed once."""

    bounds: Ints
    buckets: Buckets

    def take(self, rows: Ints) -> "Windows":
        return Windows(*take_rows(self.bounds, self.buckets, rows))


class Hashed(NamedTuple):
    windows: Windows
    firsts: Ints
    """Value `i` has the windows from `firsts[i]` to `firsts[i + 1]`."""
    identities: Hashes
    """Of each value's text with digits folded, hidden words included."""
    hosts: Hashes
    """For each value, the hashes of its hosts and of their last two labels; zeros for none."""


class Room(NamedTuple):
    """Working space, which every window reuses so that it stays in cache."""

    grammar: Hashes
    others: Hashes
    peaks: Bytes
    cuts: Ints
    seen: Bytes


def hash_values(key: Key, values: Values) -> Hashed:
    found = _hash(
        schedule(key), lexicon(key), *values.text, values.names, values.private, values.shared_kinds
    )
    return Hashed(Windows(*found[:2]), *found[2:])


@kernel
def room_for(longest: int) -> Room:
    most = WINDOW * _PER_SYMBOL + _PER_WINDOW + longest
    return Room(
        np.empty(most, np.uint64),
        np.empty(most, np.uint64),
        np.empty(longest + SLACK, np.uint8),
        np.empty(longest + 2, np.int64),
        np.empty(BUCKETS, np.uint8),
    )


@inlined
def bucket_of(feature: np.uint64, is_grammar: bool) -> np.uint64:
    if is_grammar:
        # The remainder, from those of the two halves: only 32 bits are divided in vector lanes.
        high, low = np.uint32(feature >> _U(32)) % _GRAMMAR, np.uint32(feature) % _GRAMMAR
        return _U(RESERVED_BUCKETS) + np.uint32(high * _CARRY + low) % _GRAMMAR
    return _U(GRAMMAR_BUCKETS) + feature % _U(BUCKETS - GRAMMAR_BUCKETS)


@kernel
def _hash(
    key: Hashes,
    listed: Lexicon,
    data: Bytes,
    offsets: Ints,
    names: Hashes,
    private: Bools,
    kinds: Hashes,
) -> tuple[Ints, Buckets, Ints, Hashes, Hashes]:
    count, longest = len(names), np.append(np.diff(offsets), 0).max()
    reading, room = reading_for(longest), room_for(longest)
    bounds = np.zeros(count + len(data) // STRIDE + 1, np.int64)
    buckets = np.empty(3 * len(data) + _most_features(longest), np.uint16)
    firsts, identities = np.zeros(count + 1, np.int64), np.empty(count, np.uint64)
    hosts, done = np.empty((count, 2), np.uint64), int(np.int64(0))
    while True:
        out = Hashed(Windows(bounds, buckets), firsts, identities, hosts)
        done = _hash_from(
            done, key, listed, data, offsets, names, private, kinds, reading, room, out
        )
        if done == count:
            rows = firsts[count]
            return bounds[: rows + 1], buckets[: bounds[rows]], firsts, identities, hosts
        buckets = np.concatenate((buckets, np.empty_like(buckets)))


@inlined
def _most_features(length: int) -> int:
    """Of a value, in all its windows. No byte is in more than three."""
    return (length // STRIDE + 1) * (WINDOW * _PER_SYMBOL + _PER_WINDOW) + 3 * length


@bare
def _hash_from(
    first: int,
    key: Hashes,
    listed: Lexicon,
    data: Bytes,
    offsets: Ints,
    names: Hashes,
    private: Bools,
    kinds: Hashes,
    reading: Reading,
    room: Room,
    out: Hashed,
) -> int:
    """Hash values until one might not fit, and return the number of that one."""
    (bounds, buckets), row = out.windows, out.firsts[first]
    for value in range(first, len(names)):
        text = data[offsets[value] : offsets[value + 1]]
        if bounds[row] + _most_features(len(text)) > len(buckets):
            return value
        size = read(key, listed, text, private[value], reading)
        out.identities[value] = reading.unhidden[0]
        out.hosts[value, 0], out.hosts[value, 1] = reading.unhidden[1], reading.unhidden[2]
        for start in range(0, max(size - WINDOW + STRIDE, 1), STRIDE):
            span = max(min(start, size - WINDOW), 0), min(start + WINDOW, size), size
            found = window_features(key, reading, span, names[value], kinds[value], room)
            bounds[row + 1] = bounds[row] + _distinct(room, found, row, buckets[bounds[row] :])
            row += 1
        out.firsts[value + 1] = row
    return len(names)


@inlined
def window_features(
    key: Hashes,
    reading: Reading,
    span: tuple[int, int, int],
    name: np.uint64,
    kinds: np.uint64,
    room: Room,
) -> tuple[int, int]:
    """Hash the symbols from `span[0]` to `span[1]` of a value that has `span[2]`."""
    (start, stop, size), grammar, others = span, room.grammar, room.others
    salt, known, count = symbol_hash(key, START), 0, 0
    run, pattern, text = _U(START * (start == 0)), combine(name, _RUN), combine(name, _TEXT)
    word_before, open_before, punctuation = salt if start == 0 else _U(0), False, _U(0)
    for at in range(_U(start), _U(stop + (stop == size))):
        symbol, word, spaced = reading.symbols[at], reading.words[at], _U(reading.spaced[at])
        run = run << _U(8) | _U(symbol)
        for length in range(1, 5):
            grammar[_U(known)] = combine(salt + _U(length), run & (_U(1) << _U(8 * length)) - _U(1))
            known += 1
        pair = combine(combine(word_before, word), _PAIR + spaced * _RUN)
        is_open = _IS_OPEN[symbol]
        if is_open or open_before:
            others[_U(count)] = pair
            count += 1
        else:
            grammar[_U(known)] = pair
            known += 1
        if is_open:
            others[_U(count)] = word
            count += 1
        elif symbol >= FIRST_LISTED:
            grammar[_U(known)] = word
            known += 1
        # A quote is ordinary in a surname, and an attack in a price.
        shape = _U(reading.forms[at])
        others[_U(count)] = combine(combine(name, _NAMED), shape)
        others[_U(count + 1)] = combine(combine(name, run & _U(0xFF00) | spaced), shape)
        count += 2
        # One at sign makes an address, and two do not.
        bit = _U(symbol < FIRST_LISTED and not IS_WORD[symbol]) << _U(symbol & 63)
        others[_U(count)] = combine(combine(name, _REPEAT), shape)
        count, punctuation = count + (punctuation & bit != 0), punctuation | bit
        pattern, text = combine(pattern, shape), combine(text, word)
        word_before, open_before = word, is_open
    others[_U(count)], others[_U(count + 1)] = pattern, text
    count += 2
    kinds &= _SEEN_KINDS
    while kinds:
        kind = kinds & ~(kinds - _U(1))
        grammar[_U(known)], others[_U(count)] = (
            combine(salt + _KIND, kind),
            combine(name + _KIND, kind),
        )
        known, count, kinds = known + 1, count + 1, kinds ^ kind
    return known, count + _chunks(key, reading, start, stop, room, count)


@inlined
def _chunks(key: Hashes, reading: Reading, start: int, stop: int, room: Room, at: int) -> int:
    first, last = reading.starts[start], reading.starts[stop]
    count = chunks(reading.shown[first:last], room.cuts, room.peaks)
    pieces = room.others[at : at + count]
    hash_pieces(key, reading.shown[first:], room.cuts[: count + 1], pieces, reading.scratch)
    for i in range(count):
        pieces[i] = combine(pieces[i], _CHUNK)
    return count


@inlined
def _distinct(room: Room, found: tuple[int, int], row: int, out: Buckets) -> int:
    """Write each feature's bucket once."""
    seen, stamp, count = room.seen, np.uint8(1 + row % _STAMPS), 0
    if stamp == 1:
        seen[:] = 0
    # Two passes, since the first can run in vector lanes.
    for i in range(_U(found[0])):
        out[i] = bucket_of(room.grammar[i], True)
    for i in range(_U(found[1])):
        out[_U(found[0]) + i] = bucket_of(room.others[i], False)
    for i in range(_U(found[0] + found[1])):
        bucket = out[i]
        out[_U(count)] = bucket
        count += seen[bucket] != stamp
        seen[bucket] = stamp
    return count
