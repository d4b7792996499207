"""What is asked of each payload, as `alerts.readers.suricata_bare` asks it of one."""

import numpy as np

from encoders.fields.scanning import (
    IS_DIGIT,
    IS_LETTER,
    LOWER,
    first_bit,
    literal,
    literals,
    skip,
)
from encoders.json_reading import FAILED, place_among, split_object, unescape
from encoders.kernel import Bytes, Ints, bare, inlined
from encoders.lanes import BLOCK, bytes_between

WHOLE, CUT, UNUSUAL = range(3)
"""What `framing_of` says. An unusual payload must be asked by `alerts.http.framing`."""

_U = np.uint64
_PADDING, _DASH = b"=-"
DIGITS_AT_ONCE = 256
"""Base64 is decoded in whole runs of this many digits, which fill vector lanes."""

_REQUESTS = literals(b"GET /|POST /|GET http:|POST http:|")
_RESPONSE = literal(b"HTTP/")
_EMPTY_LINE, _LINE_END = literal(b"\r\n\r\n"), literal(b"\r\n")
_LENGTH, _GAP = literal(b"\nContent-Length: "), literal(b" bytes missing]")
_DASH_IN_LENGTH = len("\nContent")
_NOT_LETTER = ~IS_LETTER

_OF_THE_REQUEST = b"url|http_user_agent|hostname|http_method|http_refer|xff|"
_HTTP_MEMBERS = literals(
    _OF_THE_REQUEST + b"protocol|http_port|status|length|http_content_type|redirect|"
)
HTTP_MEMBERS = len(_HTTP_MEMBERS)
_PROTOCOL = _OF_THE_REQUEST.count(b"|")
_PROTOCOLS = literals(b"HTTP/1.1|HTTP/1.0|")


@bare
def decode_base64(digits: Bytes, count: int, out: Bytes) -> int:
    """Write what `digits[:count]` stand for, and return its length. The digits are spoilt.

    Both arrays must have `DIGITS_AT_ONCE` to spare.
    """
    if count <= 0 or count % 4:
        return FAILED
    padding = 0 if digits[count - 1] != _PADDING else 1 if digits[count - 2] != _PADDING else 2
    rounded, seen = -(-count // DIGITS_AT_ONCE) * DIGITS_AT_ONCE, np.uint8(0)
    digits[count - padding : rounded] = ord("A")
    for digit in range(_U(rounded)):
        digits[digit] = _sextet(digits[digit])
        seen = np.uint8(seen | digits[digit])
    for group in range(_U(rounded // 4)):
        at, to = _U(4) * group, _U(3) * group
        one, two, three, four = (
            digits[at],
            digits[at + _U(1)],
            digits[at + _U(2)],
            digits[at + _U(3)],
        )
        out[to], out[to + _U(1)] = one << 2 | two >> 4, two << 4 | three >> 2
        out[to + _U(2)] = three << 6 | four
    return FAILED if seen > 63 else count // 4 * 3 - padding


@inlined
def _sextet(digit: np.uint8) -> np.uint8:
    """255 for a byte that is no digit. A table would keep its loop out of vector lanes."""
    if np.uint8(digit - ord("A")) < 26:
        return np.uint8(digit - ord("A"))
    if np.uint8(digit - ord("a")) < 26:
        return np.uint8(digit - ord("a") + 26)
    if np.uint8(digit - ord("0")) < 10:
        return np.uint8(digit - ord("0") + 52)
    return np.uint8(62 if digit == ord("+") else 63 if digit == ord("/") else 255)


@bare
def shows(payload: Bytes, data: Bytes, start: int, end: int, spans: Ints, room: Bytes) -> bool:
    """Whether the payload is a request that holds all of the `http` in `data[start:end]`."""
    if _has_at(payload, 0, _RESPONSE) or split_object(
        data, start, end, _HTTP_MEMBERS, spans, room, 0
    ):
        return False
    for member in range(_PROTOCOL):
        if spans[member, 1]:
            size = unescape(data, spans[member, 0], spans[member, 1], room, 0)
            if size < 0 or not _is_ascii(room[:size]) or not _surely_holds(payload, room[:size]):
                return False
    if not spans[_PROTOCOL, 1]:
        return True
    size = unescape(data, spans[_PROTOCOL, 0], spans[_PROTOCOL, 1], room, 0)
    return size > 0 and place_among(_PROTOCOLS, room, 0, size) >= 0


@bare
def framing_of(payload: Bytes, stream: bool) -> int:
    """Most payloads are one request, with no body or with one of a stated length."""
    body = _find(payload, _EMPTY_LINE) + len(_EMPTY_LINE)
    if body > len(payload) or not _is_request(payload):
        return UNUSUAL
    if stream and ((len(payload) + 1) % 1024 < 2 or _find(payload, _GAP) < len(payload)):
        return CUT
    length = _stated_length(payload, body)
    if length < 0:
        return UNUSUAL
    if body + length > len(payload):
        return CUT
    only_scraps = skip(payload, body + length, len(payload), _NOT_LETTER) == len(payload)
    return WHOLE if only_scraps else UNUSUAL


@inlined
def _is_request(payload: Bytes) -> bool:
    found = False
    for number in range(len(_REQUESTS)):
        found |= _has_at(payload, 0, _REQUESTS[number, 1 : 1 + _REQUESTS[number, 0]])
    return found


@inlined
def _stated_length(payload: Bytes, body: int) -> int:
    """0 if the head declares no body, and `FAILED` if it may declare one in any unusual way."""
    length, lengths = 0, 0
    at = _next_declaration(payload, 0, body)
    while at + 3 < body:
        one, two, three = LOWER[payload[at + 1]], LOWER[payload[at + 2]], LOWER[payload[at + 3]]
        if one == ord("e") and two == ord("n") and LOWER[payload[at - 1]] == ord("r"):
            return FAILED
        if one == ord("l") and two == ord("e") and three == ord("n"):
            first = at - _DASH_IN_LENGTH + len(_LENGTH)
            last, lengths = skip(payload, first, body, IS_DIGIT), lengths + 1
            if lengths > 1 or not _has_at(payload, at - _DASH_IN_LENGTH, _LENGTH):
                return FAILED
            if not 0 < last - first < 10 or not _has_at(payload, last, _LINE_END):
                return FAILED
            for digit in payload[first:last]:
                length = 10 * length + digit - ord("0")
        at = _next_declaration(payload, at + 1, body)
    return length


@inlined
def _next_declaration(payload: Bytes, at: int, end: int) -> int:
    """The next dash that may be that of `-length` or of `r-encoding`. It may be past `end`."""
    while at < end:
        lengths = _either_case(payload, at + 1, ord("l")) & _either_case(payload, at + 2, ord("e"))
        codings = _either_case(payload, at + 1, ord("e")) & _either_case(payload, at + 2, ord("n"))
        found = bytes_between(payload, at, _DASH, _DASH) & (lengths | codings)
        if found:
            return at + first_bit(found)
        at += BLOCK
    return at


@inlined
def _either_case(payload: Bytes, at: int, small: int) -> np.uint64:
    return bytes_between(payload, at, small, small) | bytes_between(
        payload, at, small - 32, small - 32
    )


@inlined
def _surely_holds(payload: Bytes, wanted: Bytes) -> bool:
    """It gives up where the search would take long, which a sender could arrange."""
    at, effort = 0, 0
    while len(wanted) and at + len(wanted) <= len(payload) and effort < 4 * len(payload):
        same = _common(payload, at, wanted)
        if same == len(wanted):
            return True
        at, effort = _next_byte(payload, at + 1, wanted[0]), effort + same
    return not len(wanted)


@inlined
def _find(payload: Bytes, wanted: Bytes) -> int:
    """The first place of a short string, or the payload's length."""
    at, first, last = 0, wanted[0], len(wanted) - 1
    while at + last < len(payload):
        found = bytes_between(payload, at, first, first)
        found &= bytes_between(payload, at + last, wanted[last], wanted[last])
        if found and _has_at(payload, at + first_bit(found), wanted):
            return at + first_bit(found)
        at += first_bit(found) + 1 if found else BLOCK
    return len(payload)


@inlined
def _next_byte(payload: Bytes, at: int, byte: int) -> int:
    """A block may be read past the payload's end, as its buffer has that room."""
    while at < len(payload):
        found = bytes_between(payload, at, byte, byte)
        if found:
            return min(at + first_bit(found), len(payload))
        at += BLOCK
    return len(payload)


@inlined
def _has_at(payload: Bytes, at: int, wanted: Bytes) -> bool:
    return 0 <= at <= len(payload) - len(wanted) and _common(payload, at, wanted) == len(wanted)


@inlined
def _common(payload: Bytes, at: int, wanted: Bytes) -> int:
    same = 0
    while same < len(wanted) and payload[_U(at + same)] == wanted[_U(same)]:
        same += 1
    return same


@inlined
def _is_ascii(text: Bytes) -> bool:
    highest = np.uint8(0)
    for at in range(len(text)):
        highest = max(highest, text[at])
    return bool(highest < 128)
