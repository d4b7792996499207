"""A hash table of bounded size that kernels update in place."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from encoders.kernel import Ints, bare, inlined

Rows = NDArray[Any]
"""A structured array."""

MAX_SLOTS = 1 << 16
_FIRST_GROWTH = 1024
"""In slots. Each growth costs as much as a hundred alerts, however small the table."""
_FEWEST_EXPIRED = 512
_RECENT = 64
_ROWS_PER_ALERT = 6
"""No alert adds more than this to one table."""
_ROW_BITS = 24
_ROW = (1 << _ROW_BITS) - 1


def row_type(**columns: type) -> np.dtype[Any]:
    """`key` is 0 in an empty row. `touched` numbers the alert that last wrote the row."""
    common = {"key": np.uint64, "touched": np.int64, "time": np.int64}
    return np.dtype(list((common | columns).items()), align=True)


class Table(NamedTuple):
    """Half its slots or more are free, so they are small, and the rows lie apart, side by side."""

    slots: NDArray[np.uint32]
    """Each is 0, or the number of a row below the lowest bits of its key."""
    room: Rows
    """An empty row, then the rows in the order in which they were made, then more empty ones."""
    used: Ints
    """One number, in an array so that a kernel can change it."""

    @classmethod
    def of(cls, rows: Rows, size: int | None = None) -> "Table":
        size = size or 1 << (2 * (len(rows) + _ROWS_PER_ALERT)).bit_length()
        room = np.zeros(1 + size // 2, rows.dtype)
        table = cls(np.zeros(size, np.uint32), room, np.array([len(rows)]))
        if len(rows):
            # As bytes, since numpy would copy them field by field.
            table.rows.view(np.uint8)[:] = np.ascontiguousarray(rows).view(np.uint8)
            _place_all(table)
        return table

    @property
    def rows(self) -> Rows:
        """A view, which changes with the table."""
        return self.room[1 : 1 + self.used[0]]

    def with_room(self, seconds: int) -> tuple["Table", Rows, Rows]:
        """A table with room, then the rows that expired, then those that were crowded out.

        Rows go in the order in which they were last written, so a backfill that runs beside live
        alerts loses none, however old they are. They expire `seconds` before the present, and are
        crowded out only once the table is at its largest.
        """
        rows, expired = self.rows, 0
        if len(rows) >= _FEWEST_EXPIRED:
            rows = rows.take(_in_order_written(rows))
            old = int(np.argmax(rows["time"] >= present(rows[-_RECENT:]) - seconds))
            expired = old if old >= _FEWEST_EXPIRED else 0
        gone = max(expired, len(rows) - MAX_SLOTS // 4)
        size = min(MAX_SLOTS, 1 << (3 * (len(rows) - gone + _ROWS_PER_ALERT)).bit_length())
        return Table.of(rows[gone:], max(size, _FIRST_GROWTH)), rows[:expired], rows[expired:gone]


def _in_order_written(rows: Rows) -> Ints:
    """Those of one alert go by their keys' highest bits, and not by their slots."""
    since = (rows["touched"] - rows["touched"].min()).astype(np.uint64)
    bits = np.uint64(max(int(since.max()).bit_length(), 1))
    return np.argsort(since << (np.uint64(64) - bits) | rows["key"] >> bits)


def present(rows: Rows) -> int:
    """The time of the rows written last. A median, so that one wrong clock expires nothing."""
    return int(np.median(rows["time"][np.argsort(rows["touched"], kind="stable")[-_RECENT:]]))


@bare
def is_full(table: Table) -> bool:
    return bool(2 * (table.used[0] + _ROWS_PER_ALERT) > len(table.slots))


@bare
def read(table: Table, key: np.uint64) -> Any:
    """The key's row. It is all zeros if there is none."""
    return table.room[table.slots[_find(table, key)] & _ROW]


@bare
def write(table: Table, key: np.uint64, time: int, touched: int) -> Any:
    """The key's row, which is made if need be. Its time becomes the latest that it was given."""
    at = _find(table, key)
    if not table.slots[at]:
        table.used[0] += 1
        table.slots[at] = _tag(key) | table.used[0]
        table.room[table.used[0]]["key"], table.room[table.used[0]]["time"] = key, time
    row = table.room[table.slots[at] & _ROW]
    row["time"], row["touched"] = max(row["time"], time), touched
    return row


@inlined
def _find(table: Table, key: np.uint64) -> int:
    """The key's slot, or the free one that it would take."""
    slots, last = table.slots, len(table.slots) - 1
    at = int(np.int64(key >> np.uint64(20))) & last
    while slots[at]:
        if slots[at] & ~_ROW == _tag(key) and table.room[slots[at] & _ROW]["key"] == key:
            break
        at = (at + 1) & last
    return at


@inlined
def _tag(key: np.uint64) -> int:
    """It spares most looks at another key's row, each of which would wait for memory."""
    return int(np.int64(key & np.uint64(255))) << _ROW_BITS


@bare
def _place_all(table: Table) -> None:
    for number in range(1, 1 + table.used[0]):
        key = table.room[number]["key"]
        table.slots[_find(table, key)] = _tag(key) | number
