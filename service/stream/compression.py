"""Inflates Kafka's compressed record batches a piece at a time.

A broker limits only a batch's compressed size, and aiokafka inflates it whole: 44 KB of zstd can
be a gigabyte.
"""

import gzip
import hashlib
import io
import sys
from collections.abc import Callable, Iterator

import lz4.frame
from aiokafka.codec import snappy_decode
from aiokafka.errors import CorruptRecordException
from aiokafka.record.util import decode_varint

from alerts.limits import MAX_RECORD_BYTES
from service.stream.records import KafkaRecord, Records, Span

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PIECE_BYTES = 2 * MAX_RECORD_BYTES
"""A longer record is never whole in memory. It could only become a dead letter anyway."""

_KEPT_BYTES = 64 << 10
_MAX_VARINT_BYTES = 10
_INFLATERS: dict[int, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    1: lambda packed: gzip.GzipFile(fileobj=packed),
    # Snappy shrinks nothing more than about 21 times, so a whole batch is small enough.
    2: lambda packed: io.BytesIO(snappy_decode(packed.getvalue())),
    3: lz4.frame.LZ4FrameFile,
    4: zstd.ZstdFile,
}


class CutValue(bytes):
    """The start of the value of a record that is too long to hold, and what the whole was."""

    size: int
    sha256: str


def inflated_records(packed: bytes, codec: int, span: Span) -> Iterator[Records]:
    """One piece after another. Each is inflated only when it is asked for."""
    inflated, left = _Inflated(_INFLATERS[codec](io.BytesIO(packed))), span.records
    while left > 0:
        piece, count = inflated.whole_records(left)
        if count:
            yield Records.parse(piece, [span._replace(start=0, end=len(piece), records=count)])
        else:
            yield Records.of([_cut(inflated, span)])
        left -= count or 1
    if not inflated.ended():
        raise CorruptRecordException("a batch has more records than it declares")


def _cut(inflated: "_Inflated", span: Span) -> KafkaRecord:
    size = inflated.varint()
    end = inflated.position + size
    inflated.field(1)  # The record's attributes, which Kafka does not use.
    since, offset = inflated.varint(), span.base_offset + inflated.varint()
    inflated.field(inflated.varint())  # The key.
    value = inflated.field(inflated.varint())
    # A header may name the entity, whose dead letter this will be.
    headers: list[tuple[str, bytes]] = []
    if end - inflated.position <= _KEPT_BYTES:
        for _ in range(inflated.varint()):
            name = inflated.field(inflated.varint()).decode(errors="replace")
            headers.append((name, inflated.field(inflated.varint())))
    inflated.field(end - inflated.position)
    timestamp = span.timestamp + (0 if span.stamped_by_broker else since)
    return KafkaRecord(offset, timestamp, value, headers)


class _Inflated:
    """A cursor in a batch's inflated records, which holds at most one piece of them."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream, self._held = stream, b""
        self.position = 0

    def whole_records(self, most: int) -> tuple[bytes, int]:
        """The next records that fit in a piece, and their number: 0 if the first is too long."""
        held = self._fill(PIECE_BYTES)
        if len(held) < PIECE_BYTES:
            return self._take(len(held)), most
        end = count = 0
        while count < most and end + _MAX_VARINT_BYTES < len(held):
            size, body = decode_varint(held, end)
            if size <= 0 or body + size > len(held):
                break
            end, count = body + size, count + 1
        return self._take(end), count

    def varint(self) -> int:
        value, length = decode_varint(self._fill(_MAX_VARINT_BYTES)[:_MAX_VARINT_BYTES], 0)
        self._take(length)
        return int(value)

    def field(self, size: int) -> CutValue:
        """Pass over so many bytes. Kafka gives a null field the size -1."""
        left = size = max(size, 0)
        start, digest = b"", hashlib.sha256()
        while left:
            if not self._fill(min(left, PIECE_BYTES)):
                raise CorruptRecordException("a batch ends inside a record")
            part = self._take(left)
            start += part[: _KEPT_BYTES - len(start)]
            digest.update(part)
            left -= len(part)
        value = CutValue(start)
        value.size, value.sha256 = size, digest.hexdigest()
        return value

    def ended(self) -> bool:
        return not self._fill(1)

    def _fill(self, size: int) -> bytes:
        if len(self._held) < size:
            self._held += self._stream.read(size - len(self._held))
        return self._held

    def _take(self, size: int) -> bytes:
        taken, self._held = self._held[:size], self._held[size:]
        self.position += len(taken)
        return taken
