"""The stretches of an alert that are also scored alone, so that padding cannot dilute an attack."""

import numpy as np

from encoders.kernel import Bytes, Ints, bare, inlined, kernel

WINDOW = 1024
LONGEST_UNCUT = 1536
SHORTEST_REQUEST = 16
"""Request lines closer together than this are not cut apart, which bounds the passages' number."""

_BLOCK = 256
_LOOK_AHEAD = 5
_SPACE, _SLASH, _D, _H, _P, _T = np.frombuffer(b" /dhpt", np.uint8)
_METHODS = np.frombuffer(b"get post put head delete options patch trace ", np.uint8)


@kernel
def passages(data: Bytes, offsets: Ints) -> Ints:
    """Rows of (alert, start, end): first every alert whole, then the parts of those that have any.

    The parts are each HTTP request of a stream that holds several, and half-overlapping windows
    over whatever is still long.
    """
    alerts = len(offsets) - 1
    rows = np.empty((2 * alerts + len(data) // SHORTEST_REQUEST, 3), np.int64)
    count = alerts
    for alert in range(alerts):
        first, last = offsets[alert], offsets[alert + 1]
        _set(rows, alert, alert, first, last)
        start = first
        while start < last:
            end = start + _next_request(data[start:last])
            if end - start < last - first:
                count = _set(rows, count, alert, start, end)
            if end - start > LONGEST_UNCUT:
                for window in range(start, end - WINDOW, WINDOW // 2):
                    count = _set(rows, count, alert, window, window + WINDOW)
                count = _set(rows, count, alert, end - WINDOW, end)
            start = end
    return rows[:count]


@bare
def _set(rows: Ints, row: int, alert: int, start: int, end: int) -> int:
    rows[row, 0], rows[row, 1], rows[row, 2] = alert, start, end
    return row + 1


@bare
def _next_request(text: Bytes) -> int:
    """Where a later `get /` or `get http` begins, else the end. A body may run straight into it."""
    # Most texts have no such place, which vector lanes show at a glance.
    for block in range(SHORTEST_REQUEST, len(text), _BLOCK):
        ahead, places = text[block - 1 : block + _BLOCK + _LOOK_AHEAD], np.uint8(0)
        for at in range(len(ahead) - 1 - _LOOK_AHEAD):
            places |= np.uint8(_opens_target(ahead, at))
        for at in range(len(ahead) - 1 - _LOOK_AHEAD if places else 0):
            if _opens_target(ahead, at):
                start = block + at - _method_before(text, block + at)
                if SHORTEST_REQUEST <= start < block + at:
                    return start
    return len(text)


@inlined
def _opens_target(text: Bytes, at: int) -> bool:
    """A letter that may end a method, a space, and a path or a URL, which `http/1.1` is not."""
    url = (text[at + 2] == _H) & (text[at + 5] == _P) & (text[at + 6] != _SLASH)
    after_word = (text[at] >= _D) & (text[at] <= _T) & (text[at + 1] == _SPACE)
    return bool(after_word & ((text[at + 2] == _SLASH) | url))


@bare
def _method_before(text: Bytes, space: int) -> int:
    """The length of the method that ends at `space`, or 0."""
    start = 0
    for end in range(len(_METHODS)):
        if _METHODS[end] == _SPACE:
            if _holds(text, space - (end - start), _METHODS[start:end]):
                return end - start
            start = end + 1
    return 0


@bare
def _holds(text: Bytes, at: int, word: Bytes) -> bool:
    matched = 0
    while matched < len(word) and at + matched < len(text) and text[at + matched] == word[matched]:
        matched += 1
    return matched == len(word)
