"""Kafka's records by column, read in place. The layout is that of "Record" in Kafka's manual."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from aiokafka.errors import CorruptRecordException
from aiokafka.record.util import decode_varint

from encoders.columns import Column
from encoders.kernel import Bytes, Ints, inlined, kernel

Headers = Sequence[tuple[str, bytes]]

OFFSET, TIMESTAMP, VALUE_AT, HEADERS_AT, END = range(5)
"""The columns of `Records.table`. A record's value ends where its headers begin."""

_SHORTEST_RECORD = 7
_NO_HEADERS = b"\0"


class KafkaRecord(NamedTuple):
    offset: int
    timestamp: int
    value: bytes
    """Empty for none."""
    headers: Headers


class Span(NamedTuple):
    """Where the plain records of one batch lie, and what its header says of them."""

    start: int
    end: int
    records: int
    base_offset: int
    timestamp: int
    stamped_by_broker: bool
    """Then `timestamp` is every record's. Otherwise each has a time since it."""


@dataclass(frozen=True)
class Records:
    data: Bytes
    table: Ints
    apart: Mapping[int, KafkaRecord] = field(default_factory=dict)
    """By row, those that are not in `data`, where their values are empty."""

    @classmethod
    def parse(cls, data: bytes, spans: Sequence[Span]) -> "Records":
        array = np.frombuffer(data, np.uint8)
        if all(0 <= _SHORTEST_RECORD * own.records <= own.end - own.start for own in spans):
            table, sound = _parse(array, np.array(spans, np.int64))
            if sound:
                return cls(array, table)
        raise CorruptRecordException("a batch's records are not as its header declares")

    @classmethod
    def of(cls, records: Sequence[KafkaRecord]) -> "Records":
        table = np.zeros((len(records), END + 1), np.int64)
        table[:, OFFSET] = [record.offset for record in records]
        table[:, TIMESTAMP] = [record.timestamp for record in records]
        return cls(np.zeros(0, np.uint8), table, dict(enumerate(records)))

    @classmethod
    def joined(cls, parts: Sequence["Records"]) -> "Records":
        parts = [part for part in parts if len(part)]
        if len(parts) < 2:
            return parts[0] if parts else cls.of([])
        table, pieces = np.concatenate([part.table for part in parts]), []
        apart: dict[int, KafkaRecord] = {}
        row = size = 0
        for part in parts:
            start, end = part.table.item(0, VALUE_AT), part.table.item(-1, END)
            pieces.append(part.data[start:end])
            table[row : row + len(part), VALUE_AT:] += size - start
            apart |= {row + own: record for own, record in part.apart.items()}
            row, size = row + len(part), size + end - start
        return cls(np.concatenate(pieces), table, apart)

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator[KafkaRecord]:
        return self.each(np.arange(len(self)))

    def between(self, start: int, end: int) -> "Records":
        apart = {row - start: own for row, own in self.apart.items() if start <= row < end}
        return Records(self.data, self.table[start:end], apart)

    @property
    def size(self) -> int:
        """About how many bytes they have."""
        spanned = self.table.item(-1, END) - self.table.item(0, VALUE_AT) if len(self) else 0
        return int(spanned) + sum(len(record.value) for record in self.apart.values())

    def each(self, rows: Ints) -> Iterator[KafkaRecord]:
        data = self.data.data
        for row, own in zip(rows.tolist(), self.table[rows].tolist(), strict=True):
            offset, timestamp, start, middle, end = own
            value, headers = bytes(data[start:middle]), _headers(bytes(data[middle:end]))
            yield self.apart.get(row) or KafkaRecord(offset, timestamp, value, headers)

    def headers(self) -> Column[Headers]:
        """Those of the records in `apart` are left out."""
        data = self.data.data
        packed = Column.of([bytes(data[a:b]) for a, b in self.table[:, HEADERS_AT:].tolist()])
        return Column(list(map(_headers, packed.values)), packed.places)


def _headers(packed: bytes) -> Headers:
    if packed in (_NO_HEADERS, b""):
        return ()
    (count, at), fields = decode_varint(packed, 0), []
    for _ in range(2 * count):
        size, start = decode_varint(packed, at)
        at = start + max(size, 0)
        fields.append(packed[start:at])
    names = [name.decode(errors="replace") for name in fields[::2]]
    return list(zip(names, fields[1::2], strict=True))


@kernel
def _parse(data: Bytes, spans: Ints) -> tuple[Ints, bool]:
    """The table, and whether each span holds just the records that it should."""
    table, row = np.empty((spans[:, 2].sum(), END + 1), np.int64), 0
    for at, end, count, base_offset, timestamp, stamped_by_broker in spans:
        for _ in range(count):
            at = _parse_record(data, at, end, table[row])
            table[row, OFFSET] += base_offset
            table[row, TIMESTAMP] = timestamp + (0 if stamped_by_broker else table[row, TIMESTAMP])
            row += 1
        if at != end:
            return table, False
    return table, True


@inlined
def _parse_record(data: Bytes, at: int, limit: int, row: Ints) -> int:
    """Returns where it ends. Here and below, a place past `limit` means that it is malformed."""
    size, at = _varint(data, at, limit)
    row[END] = at + size
    row[TIMESTAMP], at = _varint(data, at + 1, limit)  # Kafka does not use the first byte.
    row[OFFSET], at = _varint(data, at, limit)
    _, at = _field(data, at, limit)  # The key.
    row[VALUE_AT], row[HEADERS_AT] = _field(data, at, limit)
    headers, at = _varint(data, row[HEADERS_AT], limit)
    while headers > 0 and at <= limit:
        at, headers = _field(data, _field(data, at, limit)[1], limit)[1], headers - 1
    return at if at == row[END] and not headers else limit + 1


@inlined
def _field(data: Bytes, at: int, limit: int) -> tuple[int, int]:
    """Where its bytes begin and end. Kafka gives a null field the size -1."""
    size, at = _varint(data, at, limit)
    return at, at + min(max(size, 0), limit + 1 - at)


@inlined
def _varint(data: Bytes, at: int, limit: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    zigzag = np.uint64(0)
    for length in range(min(10, limit - at)):
        byte = np.uint64(data[at + length])
        zigzag |= (byte & np.uint64(127)) << np.uint64(7 * length)
        if byte < 128:
            return int(np.int64(zigzag >> np.uint64(1)) ^ -(np.int64(zigzag) & 1)), at + length + 1
    return 0, limit + 1
