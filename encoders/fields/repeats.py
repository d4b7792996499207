"""Finds the spans of a batch that repeat an earlier one, so that the work on them is done once."""

import numpy as np

from encoders.kernel import Bytes, Hashes, Ints, inlined, kernel
from encoders.lanes import word_at
from encoders.siphash import combine

_U = np.uint64
_MOST_SLOTS = 1 << 14
_HELD, _START = 8, 6
"""A cache line of words is held of each slot's span. This one of them is where it starts."""


@kernel
def find_repeats(data: Bytes, starts: Ints, ends: Ints, tags: Hashes) -> tuple[Ints, Ints]:
    """The spans that stand for all, in rising order, and each span's number among them.

    Two spans share a number only if their bytes and tags are equal. Equal ones may not: a slot
    remembers only its last span, so that no sender can make the search slow. Eight bytes must
    follow each span.
    """
    size = 2
    while size < min(2 * len(starts), _MOST_SLOTS):
        size *= 2
    slots, count = np.full(size, -1, np.int32), 0
    firsts, numbers = np.empty(len(starts), np.int64), np.empty(len(starts), np.int64)
    # All that is compared of a slot's span lies together, since that span may be long out of cache.
    held = np.empty((size, _HELD), np.uint64)
    for span in range(len(starts)):
        start, length, tag = starts[span], ends[span] - starts[span], tags[span]
        first, second, last = _ends(data, start, length)
        hashed = combine(combine(combine(combine(tag, _U(length)), first), second), last)
        for at in range(start + 16, start + length - 8, 8):
            hashed = combine(hashed, word_at(data, at))
        slot = hashed >> _U(40) & _U(size - 1)
        number, own = slots[slot], (hashed, tag, _U(length), first, second, last)
        if number >= 0:
            differences = _U(0)
            for column in range(len(own)):
                differences |= held[slot, column] ^ own[column]
            other = int(np.int64(held[slot, _START]))
            if not differences and _middles_equal(data, other, start, length):
                numbers[span] = number
                continue
        for column in range(len(own)):
            held[slot, column] = own[column]
        held[slot, _START] = start
        slots[slot], numbers[span], firsts[count] = count, count, span
        count += 1
    return firsts[:count], numbers


@inlined
def _middles_equal(data: Bytes, one: int, other: int, length: int) -> bool:
    differences = _U(0)
    for step in range(16, length - 8, 8):
        differences |= word_at(data, one + step) ^ word_at(data, other + step)
    return bool(differences == 0)


@inlined
def _ends(data: Bytes, start: int, length: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    """The first two words and the last, which may overlap. They are all of most spans, and need no
    loop, whose end would be mispredicted."""
    last = max(length - 8, 0)
    kept = ~_U(0) if length >= 8 else (_U(1) << _U(8 * length)) - _U(1)
    words = word_at(data, start), word_at(data, start + min(last, 8)), word_at(data, start + last)
    return words[0] & kept, words[1] & kept, words[2] & kept
