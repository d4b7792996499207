"""Takes from each EVE record the members that differ from alert to alert.

What is left is the record's skeleton: its rule, its sensor, its shipper's fields. Skeletons repeat,
so the general readers can afford to read those. A record that is not plain is passed over.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alerts.limits import MAX_CONTENT_BYTES, MAX_TEXT
from encoders.calendar import date_of, digits_at, seconds_at
from encoders.eve.payloads import DIGITS_AT_ONCE, HTTP_MEMBERS, decode_base64, framing_of, shows
from encoders.fields.scanning import IS_DIGIT, among, copy_span, literal, literals, skip
from encoders.json_reading import FAILED, is_whole_number, split_object, unescape
from encoders.kernel import Bytes, Ints, bare, inlined, kernel
from encoders.lanes import BLOCK

WORDS = ("id", "entity", "src_ip", "dest_ip", "flow_id", "tx_id", "pcap_cnt")
"""The members that are kept as text: four strings, then three numbers."""
WRAPPERS = ("message", "json")
"""Where a shipper puts the record: as a string, or as an object."""
_NUMBERS = ("src_port", "dest_port", "payload_length", "stream")
_UNREAD = ("flow", "packet", "packet_info", "payload_printable", "community_id")
_OF_SHIPPERS = ("log", "@timestamp")
TAKEN = (*WORDS, *_NUMBERS, "timestamp", "payload", "http", *_UNREAD, *WRAPPERS, *_OF_SHIPPERS)

END_OF_ENVELOPE = 0
"""In a skeleton, this byte stands between the shipper's members and the sensor's."""

ROW = np.dtype(
    [(name, np.int64) for name in ("record", "microseconds", *_NUMBERS, "framing", "wrapper")]
    + [("http", np.bool_)],
    align=True,
)
"""An absent number is -1, as is `wrapper`, which is else a place in `WRAPPERS`."""

_STRINGS = WORDS.index("flow_id")
_SRC_PORT, _DEST_PORT, _PAYLOAD_LENGTH, _STREAM = map(TAKEN.index, _NUMBERS)
_TIMESTAMP, _PAYLOAD, _HTTP = map(TAKEN.index, ("timestamp", "payload", "http"))
_MESSAGE, _JSON, _LOG, _ENTITY = map(TAKEN.index, (*WRAPPERS, "log", "entity"))
_NAMES = literals(f"{'|'.join(TAKEN)}|".encode())
_OF_THE_FILE = literals(b"file|flags|offset|")
_ENTITY_KEY = literal(b'"entity":')
_IS_PLAIN = among("".join(map(chr, range(32, 127)))) & ~among("\\")
_STAMP = literal(b'"0000-00-00T00:00:00.000000+0000"')
_SIGN = _STAMP.tobytes().index(b"+")
_LONGEST_RECORD = 256 << 10
_LONGEST_SKELETON = 4096
_SPARE = DIGITS_AT_ONCE + 2 * BLOCK


class Skimmed(NamedTuple):
    """String `i` of each kind lies from its `ends[i]` to its `ends[i + 1]`."""

    rows: NDArray[Any]
    skeletons: Bytes
    skeleton_ends: Ints
    payloads: Bytes
    payload_ends: Ints
    words: Bytes
    word_ends: Ints
    """Each row has a string for each of `WORDS`, which is empty if the record lacks it."""


class _Room(NamedTuple):
    spans: Ints
    inner_spans: Ints
    message: Bytes
    text: Bytes


@kernel
def skim(data: Bytes, starts: Ints, ends: Ints) -> tuple[int, Skimmed]:
    """How many records are taken, and what of them. The arrays are longer than that."""
    sizes, count = np.minimum(ends - starts, _LONGEST_RECORD), len(starts)
    total, longest = sizes.sum() + _SPARE, np.append(sizes, 0).max() + _SPARE
    found = Skimmed(
        np.empty(count, ROW),
        np.empty(total + longest, np.uint8),
        np.zeros(count + 1, np.int64),
        np.empty(total, np.uint8),
        np.zeros(count + 1, np.int64),
        np.empty(total, np.uint8),
        np.zeros(count * len(WORDS) + 1, np.int64),
    )
    room = _Room(
        np.empty((len(TAKEN), 2), np.int64),
        np.empty((HTTP_MEMBERS, 2), np.int64),
        np.empty(longest, np.uint8),
        np.empty(longest, np.uint8),
    )
    row = 0
    for record in range(count):
        found.rows[row]["record"] = record
        if ends[record] - starts[record] < _LONGEST_RECORD:
            row += _take_record(data, starts[record], ends[record], found, row, room)
    return row, found


@bare
def _take_record(data: Bytes, start: int, end: int, found: Skimmed, row: int, room: _Room) -> bool:
    spans, skeletons, first = room.spans, found.skeletons, found.skeleton_ends[row]
    size = split_object(data, start, end, _NAMES, spans, skeletons, first)
    if size < 0 or (spans[_LOG, 1] and not _is_of_the_file(data, room)):
        return False
    wrapper = 0 if spans[_MESSAGE, 1] else 1 if spans[_JSON, 1] else -1
    if wrapper >= 0:
        for member in range(_LOG):
            if spans[member, 1] and member != _ENTITY and member != _MESSAGE + wrapper:
                return False
        if spans[_ENTITY, 1]:
            size = copy_span(_ENTITY_KEY, 0, len(_ENTITY_KEY), skeletons, size)
            size = copy_span(data, spans[_ENTITY, 0], spans[_ENTITY, 1], skeletons, size) + 1
            skeletons[size - 1] = ord(",")
        start, end = spans[_MESSAGE + wrapper, 0], spans[_MESSAGE + wrapper, 1]
        if wrapper == 0:
            data, start, end = room.message, 0, unescape(data, start, end, room.message, 0)
        skeletons[size] = END_OF_ENVELOPE
        size = split_object(data, start, end, _NAMES, spans, skeletons, size + 1)
        if size < 0 or spans[_MESSAGE, 1] or spans[_JSON, 1] or spans[_LOG, 1]:
            return False
    found.skeleton_ends[row + 1], found.rows[row]["wrapper"] = size, wrapper
    return (
        size - first <= _LONGEST_SKELETON
        and _take_numbers(data, spans, found.rows[row])
        and _take_words(data, spans, found.words, found.word_ends[row * len(WORDS) :])
        and _take_payload(data, found, row, room)
    )


@inlined
def _is_of_the_file(data: Bytes, room: _Room) -> bool:
    """Whether `log` only says where in its file a shipper found the record."""
    start, end = room.spans[_LOG, 0], room.spans[_LOG, 1]
    return split_object(data, start, end, _OF_THE_FILE, room.inner_spans, room.text, 0) == 0


@bare
def _take_numbers(data: Bytes, spans: Ints, row: Any) -> bool:
    for member in range(_STRINGS, _STREAM + 1):
        if not is_whole_number(data, spans[member, 0], spans[member, 1]):
            return False
    row["src_port"] = _number(data, spans[_SRC_PORT])
    row["dest_port"] = _number(data, spans[_DEST_PORT])
    row["payload_length"] = _number(data, spans[_PAYLOAD_LENGTH])
    row["stream"] = _number(data, spans[_STREAM])
    row["microseconds"] = _microseconds(data, spans[_TIMESTAMP, 0], spans[_TIMESTAMP, 1])
    ports_fit = max(row["src_port"], row["dest_port"]) <= 65535
    return bool(ports_fit and row["payload_length"] < 10**9 and row["microseconds"] >= 0)


@inlined
def _number(data: Bytes, span: Ints) -> int:
    """A longer one is read as its first ten digits, which are too many for any use."""
    return digits_at(data, span[0], min(span[1] - span[0], 10)) if span[1] else -1


@inlined
def _microseconds(data: Bytes, start: int, end: int) -> int:
    """Since 1970, of a time that is spelt as Suricata spells it."""
    if end - start != len(_STAMP):
        return FAILED
    for step in range(len(_STAMP)):
        byte, expected = data[np.uint64(start + step)], _STAMP[step]
        fits = IS_DIGIT[byte] if expected == ord("0") else byte == expected
        if not fits and not (step == _SIGN and byte == ord("-")):
            return FAILED
    at, sign = start + 1, start + _SIGN
    year, month, day = (
        digits_at(data, at, 4),
        digits_at(data, at + 5, 2),
        digits_at(data, at + 8, 2),
    )
    local, hours = seconds_at(data, at), digits_at(data, sign + 1, 2)
    # An hour past 23 gives another date. Minutes and seconds are told by their first digit.
    sixties = max(data[at + 14], data[at + 17], data[sign + 3]) < ord("6")
    if not (1970 < year < 2100 and hours < 24 and sixties):
        return FAILED
    if date_of(local // 86_400) != (year, month, day):
        return FAILED
    offset = 3600 * hours + 60 * digits_at(data, sign + 3, 2)
    seconds = local - offset if data[sign] == ord("+") else local + offset
    return seconds * 1_000_000 + digits_at(data, at + 20, 6)


@bare
def _take_words(data: Bytes, spans: Ints, words: Bytes, ends: Ints) -> bool:
    for member in range(len(WORDS)):
        start, end = spans[member, 0], spans[member, 1]
        if end and member < _STRINGS:
            plain = data[start] == ord('"') and skip(data, start, end, _IS_PLAIN) == end
            if not plain or end - start > MAX_TEXT:
                return False
            start, end = start + 1, end - 1
        ends[member + 1] = copy_span(data, start, end, words, ends[member])
    return True


@bare
def _take_payload(data: Bytes, found: Skimmed, number: int, room: _Room) -> bool:
    spans, row, first = room.spans, found.rows[number], found.payload_ends[number]
    if not spans[_PAYLOAD, 1]:
        return False
    digits = unescape(data, spans[_PAYLOAD, 0], spans[_PAYLOAD, 1], room.text, 0)
    last = first + decode_base64(room.text, digits, found.payloads[first:])
    if not first < last <= first + MAX_CONTENT_BYTES:
        return False
    found.payload_ends[number + 1], payload = last, found.payloads[first:last]
    row["framing"], row["http"] = framing_of(payload, row["stream"] > 0), spans[_HTTP, 1] > 0
    start, end = spans[_HTTP, 0], spans[_HTTP, 1]
    return not end or shows(payload, data, start, end, room.inner_spans, room.text)
