"""Finding the members of JSON objects in kernels.

They take only strict JSON, and not all of that. `FAILED` leaves a record to a full parser.
"""

import numpy as np

from encoders.fields.scanning import (
    HEX_VALUE,
    IS_BLANK,
    IS_DIGIT,
    copy_span,
    first_bit,
    literals,
    skip,
)
from encoders.kernel import Bytes, Ints, bare, inlined
from encoders.lanes import BLOCK, bytes_between, copy_block

FAILED = -1
"""In place of a position, a size or a number."""

_U = np.uint64
_QUOTE, _BACKSLASH, _COLON, _COMMA, _MINUS, _POINT, _ZERO, _UNICODE = b'"\\:,-.0u'
_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_ARRAY, _CLOSE_ARRAY = b"{}[]"
_WORDS = literals(b"true|false|null|")
_MOST_OPEN = 32
_ESCAPED = np.zeros(256, np.uint8)
_ESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')


@bare
def split_object(
    data: Bytes, start: int, end: int, names: Bytes, spans: Ints, rest: Bytes, size: int
) -> int:
    """Take apart the object that is all of `data[start:end]`, and return the new `size`.

    The value of the member `names[i]` lies from `spans[i, 0]` to `spans[i, 1]`, which are both 0
    if it is absent. Every other member is appended to `rest[:size]`, with a comma after it.
    """
    for number in range(len(spans)):
        spans[number, 0] = spans[number, 1] = 0
    at = skip(data, start, end, IS_BLANK)
    if at >= end or data[at] != _OPEN_OBJECT:
        return FAILED
    while data[_U(at)] != _CLOSE_OBJECT:
        key = skip(data, at + 1, end, IS_BLANK)
        key_end = _next_special(data, key + 1, end)
        if key_end >= end or data[_U(key)] != _QUOTE or data[_U(key_end)] != _QUOTE:
            return FAILED
        value = _past_colon(data, key_end + 1, end)
        at, number = _value_end(data, value, end), place_among(names, data, key + 1, key_end)
        if at < 0:
            return FAILED
        if number < 0:
            size = copy_span(data, key, at, rest, size) + 1
            rest[_U(size - 1)] = _COMMA
        elif spans[number, 1]:
            return FAILED
        else:
            spans[number, 0], spans[number, 1] = value, at
        at = skip(data, at, end, IS_BLANK)
        if at >= end or (data[_U(at)] != _COMMA and data[_U(at)] != _CLOSE_OBJECT):
            return FAILED
    return size if skip(data, at + 1, end, IS_BLANK) == end else FAILED


@bare
def unescape(data: Bytes, start: int, end: int, out: Bytes, size: int) -> int:
    """Append the string whose value `split_object` found, and return the new `size`.

    `out` must have a block to spare. Only escapes of ASCII are taken, and not that of NUL.
    """
    if data[start] != _QUOTE:
        return FAILED
    at, end = start + 1, end - 1
    while at < end:
        # No step waits for the one before, until there is an escape.
        while at < end and at + BLOCK <= len(data):
            copy_block(data, at, out, size)
            escapes = bytes_between(data, at, _BACKSLASH, _BACKSLASH)
            if escapes or end - at < BLOCK:
                plain = min(first_bit(escapes | _U(1 << BLOCK)), end - at)
                at, size = at + plain, size + plain
                break
            at, size = at + BLOCK, size + BLOCK
        while at < end and data[_U(at)] != _BACKSLASH:
            out[_U(size)], at, size = data[_U(at)], at + 1, size + 1
        if at < end and data[_U(at)] == _BACKSLASH:
            is_code = data[_U(at + 1)] == _UNICODE
            byte = _code(data, at + 2) if is_code else int(_ESCAPED[data[_U(at + 1)]])
            if not 0 < byte < 128:
                return FAILED
            out[_U(size)], size, at = byte, size + 1, at + 2 + 4 * is_code
    return size


@inlined
def is_whole_number(data: Bytes, start: int, end: int) -> bool:
    """One that is not negative, and that 64 bits surely hold."""
    return end - start <= 19 and skip(data, start, end, IS_DIGIT) == end


@inlined
def place_among(names: Bytes, data: Bytes, start: int, end: int) -> int:
    """The row of these `literals` that is `data[start:end]`, or -1."""
    for number in range(len(names)):
        if names[number, 0] == end - start:
            same = 0
            while same < end - start and names[number, 1 + same] == data[_U(start + same)]:
                same += 1
            if same == end - start:
                return number
    return -1


@bare
def _value_end(data: Bytes, at: int, end: int) -> int:
    opened = 1  # After this bit comes one for each open bracket: 1 for an object's.
    while 0 <= at < end and not opened >> _MOST_OPEN:
        byte = data[_U(at)]
        if byte == _QUOTE:
            at = _string_end(data, at, end)
        elif byte != _OPEN_OBJECT and byte != _OPEN_ARRAY:
            at = _scalar_end(data, at, end)
        else:
            at, opened = skip(data, at + 1, end, IS_BLANK), 2 * opened + (byte == _OPEN_OBJECT)
            if at < end and data[_U(at)] != _closing(opened):
                at = _past_key(data, at, end) if opened & 1 else at
                continue
        while at >= 0 and opened > 1:
            at = skip(data, at, end, IS_BLANK)
            if at == end or data[_U(at)] != _closing(opened):
                break
            at, opened = at + 1, opened >> 1
        if at < 0 or opened == 1:
            return at
        if at == end or data[_U(at)] != _COMMA:
            break
        at = skip(data, at + 1, end, IS_BLANK)
        at = _past_key(data, at, end) if opened & 1 else at
    return FAILED


@inlined
def _closing(opened: int) -> int:
    return _CLOSE_OBJECT if opened & 1 else _CLOSE_ARRAY


@inlined
def _past_key(data: Bytes, at: int, end: int) -> int:
    at = _string_end(data, at, end) if at < end and data[_U(at)] == _QUOTE else FAILED
    return FAILED if at < 0 else _past_colon(data, at, end)


@inlined
def _past_colon(data: Bytes, at: int, end: int) -> int:
    at = skip(data, at, end, IS_BLANK)
    return skip(data, at + 1, end, IS_BLANK) if at < end and data[_U(at)] == _COLON else FAILED


@inlined
def _string_end(data: Bytes, at: int, end: int) -> int:
    at = _next_special(data, at + 1, end)
    while at + 1 < end and data[_U(at)] == _BACKSLASH:
        if _ESCAPED[data[_U(at + 1)]]:
            at = _next_special(data, at + 2, end)
        elif data[_U(at + 1)] == _UNICODE and at + 6 <= end and _code(data, at + 2) >= 0:
            at = _next_special(data, at + 6, end)
        else:
            return FAILED
    return at + 1 if at < end and data[_U(at)] == _QUOTE else FAILED


@inlined
def _next_special(data: Bytes, at: int, end: int) -> int:
    """The place of the next quote, backslash or control character. It may be past `end`."""
    while at < end and at + BLOCK <= len(data):
        found = bytes_between(data, at, _QUOTE, _QUOTE) | bytes_between(data, at, 0, 31)
        found |= bytes_between(data, at, _BACKSLASH, _BACKSLASH)
        if found:
            return at + first_bit(found)
        at += BLOCK
    while at < end and data[at] >= 32 and data[at] != _QUOTE and data[at] != _BACKSLASH:
        at += 1
    return at


@inlined
def _code(data: Bytes, at: int) -> int:
    """Of the four hex digits of an escape. Half of a surrogate pair is left to the full parser."""
    code = 0
    for step in range(4):
        digit = HEX_VALUE[data[_U(at + step)]]
        if digit > 15:
            return FAILED
        code = 16 * code + digit
    return FAILED if 0xD800 <= code < 0xE000 else code


@inlined
def _scalar_end(data: Bytes, at: int, end: int) -> int:
    first = at + (data[_U(at)] == _MINUS)
    stop = skip(data, first, end, IS_DIGIT)
    if stop == first:
        stop = at + 4 + (data[_U(at)] == ord("f"))
        return stop if stop <= end and place_among(_WORDS, data, at, stop) >= 0 else FAILED
    if stop - first > 20 or (stop - first > 1 and data[_U(first)] == _ZERO):
        return FAILED
    if stop + 1 < end and data[_U(stop)] == _POINT and IS_DIGIT[data[_U(stop + 1)]]:
        return skip(data, stop + 1, end, IS_DIGIT)
    return stop
