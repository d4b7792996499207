"""One partition's share of a fetch, as runs of committed records.

The layout is that of "Record Batch" in Kafka's manual.
"""

import struct
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from aiokafka.errors import CorruptRecordException
from aiokafka.record.memory_records import MemoryRecords
from google_crc32c import value as crc32c

from service.stream.compression import inflated_records
from service.stream.records import OFFSET, KafkaRecord, Records, Span

RUN_RECORDS = 1024

HEADER = struct.Struct(">qiibIhiqqqhii")
SIZE_END, CHECKED_FROM = 12, 21
"""Where a batch's size and its checksum begin to count."""
MAGIC = 2
"""The format of every batch since Kafka 0.11."""

_PREFIX = struct.Struct(">qiib")
_CODEC, _STAMPED_BY_BROKER, _TRANSACTIONAL, _CONTROL = 0b111, 1 << 3, 1 << 4, 1 << 5


class _Batch(NamedTuple):
    span: Span
    """All of it, if it is of an older format."""
    next_offset: int
    attributes: int = 0
    producer: int = -1
    old: bool = False
    damaged: bool = False

    @property
    def plain(self) -> bool:
        return not (self.attributes & _CODEC or self.old or self.damaged)


class FetchedRuns:
    """It stands in for aiokafka's `PartitionRecords`, which makes an object of each record."""

    def __init__(self, data: bytes, aborted: Iterable[tuple[int, int]], offset: int) -> None:
        """`aborted` has the producer and the first offset of each aborted transaction."""
        self.next_fetch_offset, self.size = offset, len(data)
        self._runs = _runs(data, aborted, offset)

    def __iter__(self) -> "FetchedRuns":
        return self

    def __next__(self) -> Records:
        records, self.next_fetch_offset = next(self._runs)
        return next(self) if records is None else records


def _runs(
    data: bytes, aborted: Iterable[tuple[int, int]], offset: int
) -> Iterator[tuple[Records | None, int]]:
    """Each with the offset that follows it. None passes what gives no record, such as a marker."""
    batches = list(_batches(data))
    for records in _records(data, _committed(batches, aborted)):
        # A broker sends whole batches, so the first may begin before the offset.
        first = int(records.table[:, OFFSET].searchsorted(offset))
        for start in range(first, len(records), RUN_RECORDS):
            run = records.between(start, start + RUN_RECORDS)
            offset = run.table.item(-1, OFFSET) + 1
            yield run, offset
    if batches:
        yield None, max(offset, batches[-1].next_offset)


def _batches(data: bytes) -> Iterator[_Batch]:
    """Up to the first that is damaged. A fetch may end in the middle of one."""
    view, at = memoryview(data), 0
    while at + _PREFIX.size <= len(data):
        base, size, _, magic = _PREFIX.unpack_from(data, at)
        if (end := at + SIZE_END + size) > len(data):
            return
        old = magic < MAGIC
        if end - at < (_PREFIX.size if old else HEADER.size):
            yield _Batch(Span(at, at, 0, base, 0, False), base, damaged=True)
            return
        if old:
            yield _Batch(Span(at, end, 0, base, 0, False), base + 1, old=True)
        else:
            header = HEADER.unpack_from(data, at)
            checksum, attributes, last, first_time, last_time, producer, _, _, count = header[4:]
            stamped = bool(attributes & _STAMPED_BY_BROKER)
            time = last_time if stamped else first_time
            span = Span(at + HEADER.size, end, count, base, time, stamped)
            damaged = checksum != crc32c(view[at + CHECKED_FROM : end])
            yield _Batch(span, base + last + 1, attributes, producer, False, damaged)
        at = end


def _committed(batches: Iterable[_Batch], aborted: Iterable[tuple[int, int]]) -> Iterator[_Batch]:
    """Without markers and aborted batches. A producer's next marker ends its transaction."""
    ahead = sorted(((first, producer) for producer, first in aborted), reverse=True)
    aborting: set[int] = set()
    for batch in batches:
        while ahead and ahead[-1][0] < batch.next_offset:
            aborting.add(ahead.pop()[1])
        if batch.damaged:
            yield batch
        elif batch.attributes & _CONTROL:
            aborting.discard(batch.producer)
        elif not (batch.attributes & _TRANSACTIONAL and batch.producer in aborting):
            yield batch


def _records(data: bytes, batches: Iterable[_Batch]) -> Iterator[Records]:
    """An error comes only after the records of the batches that are before it."""
    for plain, group in groupby(batches, lambda batch: batch.plain):
        if plain:
            yield Records.parse(data, [batch.span for batch in group])
            continue
        for batch in group:
            if batch.damaged:
                raise CorruptRecordException(f"Invalid CRC or size at {batch.span.base_offset}")
            own = data[batch.span.start : batch.span.end]
            if batch.old:
                yield _of_old_format(own)
            else:
                yield from inflated_records(own, batch.attributes & _CODEC, batch.span)


def _of_old_format(data: bytes) -> Records:
    batch = MemoryRecords(data).next_batch()
    if not batch.validate_crc():
        raise CorruptRecordException("Invalid CRC")
    return Records.of([KafkaRecord(r.offset, r.timestamp or 0, r.value or b"", ()) for r in batch])
