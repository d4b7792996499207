"""One entity's context, and its stored form."""

import sys
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from msgspec import Struct

from encoders.kernel import Bools
from models.packing import pack, unpack
from triage.context.judging import judge
from triage.context.remembering import remember
from triage.context.rows import EVENT, HOLD, KEPT_SECONDS, ROW_TYPES, Tables
from triage.context.table import Rows, Table, is_full, present

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

FORMAT = 1

_QUICKLY: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}
_TABLES = Tables._fields[: len(ROW_TYPES)]


class _ContextNote(Struct):
    format: int
    alerts: int = 0
    sizes: list[int] = []
    blind_until: int = 0


class EntityContext:
    """It holds no lock and does no I/O. The same alerts in the same order leave it the same."""

    def __init__(self) -> None:
        empty = (Table.of(np.zeros(0, row_type)) for row_type in ROW_TYPES)
        self.tables = Tables._make([*empty, np.zeros(1, np.int64)])
        self.blind_until = 0
        """Context has been lost that might hold any alert from before this time."""

    def judge(self, events: Rows, usual: Rows, released: Collection[str]) -> Bools:
        """Fill in each event's trigger and incident. Returns which lost context might hold."""
        ids = np.array(sorted(int(incident, 16) for incident in released), np.uint64)
        limits = self._fold(events, lambda at: judge(self.tables, events[at:], usual[at:], ids))
        blind: Bools = events["time"] < limits
        return blind

    def remember(self, events: Rows) -> None:
        """Take in events that were judged elsewhere."""
        self._fold(events, lambda at: remember(self.tables, events[at:]))

    def _fold(self, events: Rows, step: Callable[[int], int]) -> Rows:
        """Returns `blind_until` as it stood at each event."""
        limits, done = np.empty(len(events), np.int64), 0
        while True:
            limits[done:] = self.blind_until
            done += step(done)
            if done == len(events):
                return limits
            self._make_room()

    def _make_room(self) -> None:
        for name, seconds in zip(_TABLES, KEPT_SECONDS, strict=True):
            if is_full(table := getattr(self.tables, name)):
                roomy, expired, crowded_out = table.with_room(seconds)
                self.tables = self.tables._replace(**{name: roomy})
                # A source that is crowded out was sending too seldom for a burst.
                lost = np.concatenate([expired, crowded_out]) if name == "holds" else expired
                if len(lost):
                    last = min(int(lost["time"].max()), present(roomy.rows))
                    self.blind_until = max(self.blind_until, last + HOLD)

    def to_bytes(self) -> bytes:
        tables = {name: getattr(self.tables, name) for name in _TABLES}
        sizes = [len(table.slots) for table in tables.values()]
        note = _ContextNote(FORMAT, int(self.tables.alerts[0]), sizes, self.blind_until)
        return _packed(note, **{name: table.rows for name, table in tables.items()})

    @classmethod
    def from_bytes(cls, blob: bytes) -> "EntityContext":
        """Raises ValueError if the bytes are damaged, or of another format."""
        note, rows = _unpacked(blob, **dict(zip(_TABLES, ROW_TYPES, strict=True)))
        context = cls()
        tables = (Table.of(*pair) for pair in zip(rows, note.sizes, strict=True))
        context.tables = Tables._make([*tables, np.array([note.alerts])])
        context.blind_until = note.blind_until
        return context


def events_to_bytes(events: Rows) -> bytes:
    return _packed(_ContextNote(FORMAT), events=events)


def events_from_bytes(blob: bytes) -> Rows:
    return _unpacked(blob, events=EVENT)[1][0]


def _packed(note: _ContextNote, **tables: Rows) -> bytes:
    columns = {
        table: {name: rows[name] for name in rows.dtype.names or ()}
        for table, rows in tables.items()
    }
    return zstd.compress(pack(note, **columns), options=_QUICKLY)


def _unpacked(blob: bytes, **row_types: np.dtype[Any]) -> tuple[_ContextNote, list[Rows]]:
    try:
        note, groups = unpack(zstd.decompress(blob), _ContextNote)
    except zstd.ZstdError as error:
        raise ValueError(f"it is damaged: {error}") from error
    if note.format != FORMAT:
        raise ValueError(f"it has format {note.format}; this release reads {FORMAT}")
    tables = [np.zeros(len(groups[table]["time"]), own) for table, own in row_types.items()]
    for table, rows in zip(row_types, tables, strict=True):
        for name, column in groups[table].items():
            rows[name] = column
    return note, tables
