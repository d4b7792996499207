"""Kafka's record batches, as a broker sends them."""

import struct
import time

from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c, encode_varint

from service.stream.compression import zstd

_ZSTD = 4


def _varints(*numbers):
    spelt = bytearray()
    for number in numbers:
        encode_varint(number, spelt.append)
    return bytes(spelt)


def batch_of(records, codec=0, base=0, producer=-1, flags=0):
    """Of keys, values and headers, at every second offset. `flags` are further attributes."""
    builder = DefaultRecordBatchBuilder(2, codec, 0, producer, -1, -1, 1 << 30)
    for number, (key, value, headers) in enumerate(records):
        builder.append(number * 2, 1_700_000_000_000 + number, key, value, headers)
    data = builder.build()
    data[:8], data[22] = base.to_bytes(8), data[22] | flags
    return sealed(data)


def sealed(data):
    """With the checksum that fits it."""
    return bytes(data[:17] + calc_crc32c(data[21:]).to_bytes(4) + data[21:])


def compressed_batch(values):
    """Built without ever holding it inflated."""
    compressor, body = zstd.ZstdCompressor(), b""
    for offset, value in enumerate(values):
        # No attributes, no time since the batch's, no key and no headers.
        record = b"\0" + _varints(0, offset, -1, len(value)) + value + _varints(0)
        body += compressor.compress(_varints(len(record)) + record)
    now, count = int(time.time() * 1000), len(values)
    checked = struct.pack(">hiqqqhii", _ZSTD, count - 1, now, now, -1, -1, -1, count)
    checked += body + compressor.flush()
    return struct.pack(">qiibI", 0, 9 + len(checked), -1, 2, calc_crc32c(checked)) + checked
