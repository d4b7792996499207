"""The ids of a batch of skimmed alerts. They are those that `alerts.assembly.assemble` gives."""

import numpy as np
from msgspec import msgpack
from xxhash import xxh3_128_digest

from encoders.columns import Column
from encoders.fields.scanning import copy_span
from encoders.kernel import Bytes, Ints, inlined, kernel
from encoders.text import Text

_LONGEST_NUMBERS = 48
"""The bytes of one alert's ports and time, and of MessagePack's own marks."""
_NIL, _STRING, _PAIR, _OF_FIVE = 0xC0, 0xA0, 0x92, 0x95
_BYTE, _TWO_BYTES, _SECONDS, _NANOSECONDS, _TIME = 0xCC, 0xCD, 0xD6, 0xD7, 0xFF
_DIGITS = 32

pack = msgpack.Encoder().encode


def ids_of(
    entity: Column[str],
    rule: Column[bytes],
    addresses: tuple[Column[str | None], Column[str | None]],
    ports: tuple[Ints, Ints],
    protocol: Column[bytes],
    microseconds: Ints,
    serials: tuple[Text, Text, Text],
    content: Text,
) -> Text:
    """`rule` and `protocol` are packed already. `serials` are `flow_id`, `tx_id` and `pcap_cnt`."""
    columns = [_packed(entity), rule, *map(_packed, addresses), protocol]
    values = Text.of([value for column in columns for value in column.values])
    firsts = np.cumsum([0] + [len(column.values) for column in columns[:-1]])
    cells = np.column_stack([column.places for column in columns]) + firsts
    data, ends = _sources(values, cells, *ports, microseconds, *serials, content)
    view, bounds = data.data, ends.tolist()
    sources = map(view.__getitem__, map(slice, bounds, bounds[1:]))
    spelt = b"".join(map(xxh3_128_digest, sources)).hex()
    return Text(np.frombuffer(bytearray(spelt, "ascii"), np.uint8), np.arange(len(ends)) * _DIGITS)


def _packed(column: Column[str] | Column[str | None]) -> Column[bytes]:
    return Column(list(map(pack, column.values)), column.places)


@kernel
def _sources(
    values: Text,
    cells: Ints,
    src_port: Ints,
    dest_port: Ints,
    microseconds: Ints,
    flow_ids: Text,
    tx_ids: Text,
    packets: Text,
    content: Text,
) -> tuple[Bytes, Ints]:
    """What is hashed of each alert: `alerts.assembly.id_source`, and then its content."""
    most = np.diff(values.offsets)[cells.ravel()].sum() + _LONGEST_NUMBERS * len(cells)
    most += len(flow_ids.data) + len(tx_ids.data) + len(packets.data) + len(content.data)
    out, ends, size = np.empty(most, np.uint8), np.zeros(len(cells) + 1, np.int64), 0
    for row in range(len(cells)):
        size = _put(values, cells[row, 0], out, _put_bytes(_OF_FIVE, 1, out, size))
        size = _put(values, cells[row, 1], out, size)
        size = _put_port(src_port[row], out, _put(values, cells[row, 2], out, size))
        size = _put_port(dest_port[row], out, _put(values, cells[row, 3], out, size))
        size = _put_digits(flow_ids, row, out, _put(values, cells[row, 4], out, size))
        size = _put_bytes(_PAIR, 1, out, _put_time(microseconds[row], out, size))
        size = _put_digits(packets, row, out, _put_digits(tx_ids, row, out, size))
        size = ends[row + 1] = _put(content, row, out, size)
    return out, ends


@inlined
def _put(text: Text, row: int, out: Bytes, size: int) -> int:
    return copy_span(text.data, text.offsets[row], text.offsets[row + 1], out, size)


@inlined
def _put_digits(text: Text, row: int, out: Bytes, size: int) -> int:
    length = text.offsets[row + 1] - text.offsets[row]
    return _put(text, row, out, _put_bytes(_STRING + length if length else _NIL, 1, out, size))


@inlined
def _put_port(port: int, out: Bytes, size: int) -> int:
    if port < 128:
        return _put_bytes(_NIL if port < 0 else port, 1, out, size)
    if port < 256:
        return _put_bytes(_BYTE << 8 | port, 2, out, size)
    return _put_bytes(_TWO_BYTES << 16 | port, 3, out, size)


@inlined
def _put_time(microseconds: int, out: Bytes, size: int) -> int:
    seconds, nanoseconds = microseconds // 1_000_000, microseconds % 1_000_000 * 1000
    size = _put_bytes((_NANOSECONDS if nanoseconds else _SECONDS) << 8 | _TIME, 2, out, size)
    if nanoseconds:
        size = _put_bytes(nanoseconds << 2, 4, out, size)
    return _put_bytes(seconds, 4, out, size)


@inlined
def _put_bytes(number: int, count: int, out: Bytes, size: int) -> int:
    for step in range(count):
        out[np.uint64(size + step)] = number >> 8 * (count - 1 - step) & 255
    return size + count
