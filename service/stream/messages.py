"""What is to be written to Kafka, by column, and the record batches that it is packed in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from google_crc32c import value as crc32c

from encoders.digests import crc32
from encoders.kernel import Bytes, Ints, inlined, kernel
from encoders.text import Text
from service.stream.fetches import CHECKED_FROM, HEADER, MAGIC, SIZE_END

_HEADER_BYTES = HEADER.size
_MOST_FRAMING = 24
"""A record's bytes beside its key and value."""


@dataclass(frozen=True)
class Messages:
    """The strings `rows` of `keys` and `values`, which the messages of other topics may share."""

    keys: Text
    values: Text
    rows: Ints

    @classmethod
    def one(cls, key: bytes, value: bytes) -> "Messages":
        return cls(Text.of([key]), Text.of([value]), np.arange(1))

    @classmethod
    def joined(cls, parts: Sequence["Messages"]) -> "Messages":
        first = parts[0]
        if all(part.values is first.values for part in parts):
            return cls(first.keys, first.values, np.concatenate([part.rows for part in parts]))
        keys = Text.joined([part.keys.take(part.rows) for part in parts])
        values = Text.joined([part.values.take(part.rows) for part in parts])
        return cls(keys, values, np.arange(sum(map(len, parts))))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: slice | Sequence[bool]) -> "Messages":
        return Messages(self.keys, self.values, self.rows[chosen])

    def key_list(self) -> list[bytes]:
        return self.keys.take(self.rows).strings()

    def spread(self, partitions: int) -> dict[int, "Messages"]:
        """By the CRC-32 of the key, as librdkafka does. aiokafka's murmur2 is pure Python."""
        if partitions == 1:
            return {0: self}
        numbers = crc32(self.keys.take(self.rows)) % partitions
        return {number: self[numbers == number] for number in np.unique(numbers).tolist()}


class PackedBatch:
    """The first messages, uncompressed, in up to `limit` bytes. A longer one gets a batch alone.

    It stands in for aiokafka's `BatchBuilder`, which takes messages one by one.
    """

    def __init__(self, messages: Messages, limit: int, timestamp: int) -> None:
        self._data, self._count = _pack(*messages.keys, *messages.values, messages.rows, limit)
        self._timestamp, self._producer = timestamp, (-1, -1, -1)

    def record_count(self) -> int:
        return self._count

    def size(self) -> int:
        return len(self._data)

    def closed(self) -> bool:
        return True

    def close(self) -> None:
        pass

    def _set_producer_state(self, producer: int, epoch: int, sequence: int) -> None:
        self._producer = producer, epoch, sequence

    def to_bytes(self) -> bytes:
        data, count, time = self._data.data, self._count, self._timestamp
        front = (0, len(data) - SIZE_END, -1, MAGIC)
        checked = (0, count - 1, time, time, *self._producer, count)
        HEADER.pack_into(data, 0, *front, 0, *checked)
        HEADER.pack_into(data, 0, *front, crc32c(data[CHECKED_FROM:]), *checked)
        return bytes(data)

    _build = to_bytes


@kernel
def _pack(
    keys: Bytes, key_offsets: Ints, values: Bytes, offsets: Ints, rows: Ints, limit: int
) -> tuple[Bytes, int]:
    """A batch whose header is yet to be filled in, and how many records it has."""
    most, count = _HEADER_BYTES, 0
    for row in rows:
        own = key_offsets[row + 1] - key_offsets[row] + offsets[row + 1] - offsets[row]
        if count and most + own + _MOST_FRAMING > limit:
            break
        most, count = most + own + _MOST_FRAMING, count + 1
    out, size = np.empty(most, np.uint8), _HEADER_BYTES
    for number, row in enumerate(rows[:count]):
        key = keys[key_offsets[row] : key_offsets[row + 1]]
        size = _put_record(number, key, values[offsets[row] : offsets[row + 1]], out, size)
    return out[:size], count


@inlined
def _put_record(number: int, key: Bytes, value: Bytes, out: Bytes, size: int) -> int:
    """It has no attributes, no time since its batch's, and no headers: a zero byte each."""
    varints = _varint_size(number) + _varint_size(len(key)) + _varint_size(len(value))
    size = _put_varint(3 + varints + len(key) + len(value), out, size)
    out[size] = out[size + 1] = 0
    size = _put_field(value, out, _put_field(key, out, _put_varint(number, out, size + 2)))
    out[size] = 0
    return size + 1


@inlined
def _put_field(field: Bytes, out: Bytes, size: int) -> int:
    size = _put_varint(len(field), out, size)
    for step in range(len(field)):
        out[np.uint64(size + step)] = field[step]
    return size + len(field)


@inlined
def _varint_size(number: int) -> int:
    size = 1
    while 2 * number >> 7 * size:
        size += 1
    return size


@inlined
def _put_varint(number: int, out: Bytes, size: int) -> int:
    """Of a number that is not negative."""
    zigzag = 2 * number
    while zigzag > 127:
        out[size], zigzag, size = zigzag & 127 | 128, zigzag >> 7, size + 1
    out[size] = zigzag
    return size + 1
