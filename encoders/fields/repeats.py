"""Finds the spans of a batch that repeat an earlier one, so that the work on them is done once."""

import numpy as np

from encoders.kernel import Bytes, Hashes, Ints, inlined, kernel
from encoders.lanes import word_at
from encoders.siphash import combine

_U = np.uint64
_MOST_SLOTS = 1 << 14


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
    hashes = np.empty(len(starts), np.uint64)
    for span in range(len(starts)):
        start, length = starts[span], ends[span] - starts[span]
        hashed = combine(tags[span], _hash(data, start, length))
        slot = hashed >> _U(40) & _U(size - 1)
        number = slots[slot]
        if number >= 0 and hashes[number] == hashed:
            first = firsts[number]
            alike = tags[first] == tags[span] and ends[first] - starts[first] == length
            if alike and _equal(data, starts[first], start, length):
                numbers[span] = number
                continue
        slots[slot], numbers[span], firsts[count], hashes[count] = count, count, span, hashed
        count += 1
    return firsts[:count], numbers


@inlined
def _hash(data: Bytes, start: int, length: int) -> np.uint64:
    first, second, last = _ends(data, start, length)
    hashed = combine(combine(combine(_U(length), first), second), last)
    for at in range(start + 16, start + length - 8, 8):
        hashed = combine(hashed, word_at(data, at))
    return hashed


@inlined
def _equal(data: Bytes, one: int, other: int, length: int) -> bool:
    ours, theirs = _ends(data, one, length), _ends(data, other, length)
    differences = ours[0] ^ theirs[0] | ours[1] ^ theirs[1] | ours[2] ^ theirs[2]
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
