"""Grouping rows by key across many batches, without an object for each key."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from encoders.kernel import Bools, Hashes, Ints, kernel
from encoders.siphash import combine
from triage.context.table import Rows

_FREE = -1


class Numbered(NamedTuple):
    numbers: Ints
    new: Bools
    """Whether the row is the first ever with its key."""


class Numbering:
    """Numbers keys from 0, in the order in which they first come.

    It holds 64 bits of each, so a part of every key must be a keyed hash, which nobody can steer.
    """

    def __init__(self) -> None:
        self._keys, self._numbers = np.zeros(0, np.uint64), np.zeros(0, np.int32)
        self.count = 0

    def of(self, *parts: NDArray[Any]) -> Numbered:
        """A row's key is its whole numbers in these columns."""
        table = np.empty((len(parts), len(parts[0])), np.uint64)
        for row, part in zip(table, parts, strict=True):
            row[:] = part
        if (needed := 2 * (self.count + len(parts[0]))) > len(self._keys):
            self._keys, self._numbers = _moved(self._keys, self._numbers, 1 << needed.bit_length())
        numbers, new, self.count = _number(self._keys, self._numbers, self.count, table)
        return Numbered(numbers, new)


def with_room(rows: Rows, count: int) -> Rows:
    """The same rows, or a longer copy of them that ends in zeros."""
    if count <= len(rows):
        return rows
    longer = np.zeros(max(count, len(rows) * 3 // 2), rows.dtype)
    longer.view(np.uint8)[: rows.nbytes] = rows.view(np.uint8)
    return longer


@kernel
def _number(
    keys: Hashes, numbers: NDArray[np.int32], count: int, table: Hashes
) -> tuple[Ints, Bools, int]:
    mixed = np.zeros(table.shape[1], np.uint64)
    for part in table:
        for row in range(len(mixed)):
            mixed[row] = combine(mixed[row], part[row])
    found, new = np.empty(len(mixed), np.int64), np.zeros(len(mixed), np.bool_)
    for row, key in enumerate(mixed):
        slot = np.int64(key & np.uint64(len(keys) - 1))
        while numbers[slot] != _FREE and keys[slot] != key:
            slot = (slot + 1) & (len(keys) - 1)
        if numbers[slot] == _FREE:
            keys[slot], numbers[slot], new[row] = key, count, True
            count += 1
        found[row] = numbers[slot]
    return found, new, count


@kernel
def _moved(keys: Hashes, numbers: NDArray[np.int32], size: int) -> tuple[Hashes, NDArray[np.int32]]:
    new_keys, new_numbers = np.zeros(size, np.uint64), np.full(size, _FREE, np.int32)
    for old in range(len(keys)):
        if numbers[old] != _FREE:
            slot = np.int64(keys[old] & np.uint64(size - 1))
            while new_numbers[slot] != _FREE:
                slot = (slot + 1) & (size - 1)
            new_keys[slot], new_numbers[slot] = keys[old], numbers[old]
    return new_keys, new_numbers
