"""Columns of a batch in which most rows repeat, so that work is done once for each value."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from encoders.kernel import Hashes, Ints, kernel
from encoders.key import Key
from encoders.siphash import combine, hash_text
from encoders.text import Text, numbered

_Value = TypeVar("_Value")
_Other = TypeVar("_Other")


class Column(NamedTuple, Generic[_Value]):
    """Row `i` holds `values[places[i]]`. Every value is held by some row."""

    values: list[_Value]
    places: Ints

    @classmethod
    def of(cls, rows: list[_Other]) -> "Column[_Other]":
        return Column(*numbered(rows))

    @classmethod
    def among(cls, values: Sequence[_Other], places: Ints) -> "Column[_Other]":
        """Of `values`, only those are kept that some row holds."""
        firsts, renumbered = distinct_rows(places)
        return Column([values[place] for place in places[firsts].tolist()], renumbered)

    def at(self, row: int) -> _Value:
        return self.values[self.places.item(row)]

    def rows(self) -> list[_Value]:
        return list(map(self.values.__getitem__, self.places.tolist()))

    def counted(self) -> Iterator[tuple[_Value, int]]:
        """Each of `values`, and how many rows hold it."""
        return zip(self.values, np.bincount(self.places).tolist(), strict=True)

    def spread(self, by_value: Sequence[Any], dtype: type | None = None) -> NDArray[Any]:
        """An item for each row, from one for each of `values`."""
        return np.array(by_value, dtype).take(self.places, axis=0)

    def each(self, function: Callable[[_Value], Any], dtype: type | None = None) -> NDArray[Any]:
        return self.spread(list(map(function, self.values)), dtype)

    def derived(self, by_value: list[_Other]) -> "Column[_Other]":
        """Another column, from an item for each of `values`. Its own values are distinct."""
        values, places = numbered(by_value)
        return Column(values, places.take(self.places))

    def take(self, rows: Ints) -> "Column[_Value]":
        return Column.among(self.values, self.places.take(rows))


def stacked(columns: Sequence[Column[_Value]]) -> Column[_Value]:
    """The rows of one column after another. Equal values of two columns stay two values."""
    values: list[_Value] = []
    places = []
    for column in columns:
        places.append(column.places + len(values))
        values += column.values
    return Column(values, np.concatenate(places))


def stacked_distinct(columns: Sequence[Column[_Value]]) -> Column[_Value]:
    whole = stacked(columns)
    return whole.derived(whole.values)


def distinct_rows(*columns: NDArray[Any]) -> tuple[Ints, Ints]:
    """The first row of each combination of these whole numbers, and each row's combination."""
    return _distinct_rows(np.array(columns, np.int64))


def texts(column: Column[Any]) -> Text:
    """Of its `values`. None counts as empty."""
    return Text.of_strings([text or "" for text in column.values])


def hashed(key: Key, column: Column[Any]) -> Hashes:
    """Of each row's text."""
    return hash_text(key, texts(column)).take(column.places)


@kernel
def _distinct_rows(table: Ints) -> tuple[Ints, Ints]:
    columns, rows = table.shape
    size = 2
    while size < 2 * rows:
        size *= 2
    slots, count = np.full(size, -1, np.int32), 0
    firsts, places = np.empty(rows, np.int64), np.empty(rows, np.int64)
    for row in range(rows):
        mixed = np.uint64(0)
        for column in range(columns):
            mixed = combine(mixed, np.uint64(table[column, row]))
        slot = np.int64(mixed & np.uint64(size - 1))
        while slots[slot] >= 0:
            differences = 0
            for column in range(columns):
                differences |= table[column, row] ^ table[column, firsts[slots[slot]]]
            if not differences:
                break
            slot = (slot + 1) & (size - 1)
        if slots[slot] < 0:
            slots[slot], firsts[count] = count, row
            count += 1
        places[row] = slots[slot]
    return firsts[:count], places
