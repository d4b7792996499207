"""Cutting content into the heads and bodies of HTTP messages, and text that is neither.

Declared lengths are ignored: whatever a sender claims, every byte lands in some section.
"""

import numpy as np

from encoders.fields.scanning import (
    IS_CAPITAL,
    IS_DIGIT,
    IS_LETTER,
    find,
    find_byte,
    literal,
    literals,
    skip,
    starts_with,
    starts_with_any,
    trimmed_end,
)
from encoders.kernel import Bytes, Ints, bare, inlined, kernel

HEAD, PLAIN_BODY, WRAPPED_BODY, LINES = range(4)
"""What a section is. A wrapped body is chunked, compressed or in an unusual character set."""

ALERT, SORT, START, END, SOURCE_START, SOURCE_END = range(6)
"""The columns of a table of sections."""

_PROTOCOL = literal(b"http/")
_METHODS = literals(b"get |post |put |head |delete |options |patch |trace |")
_TARGETS = literals(b"/|http://|https://|")
_CODINGS = literals(b"content-encoding|transfer-encoding|")
_CONTENT_TYPE, _CHARSET = literal(b"content-type"), literal(b"charset")
_UTF_8, _GZIP = literal(b"charset=utf-8"), literal(b"\x1f\x8b\x08")


@kernel
def sections(data: Bytes, offsets: Ints) -> Ints:
    """A row for each section, in order. A body directly follows its head."""
    rows = [(0, 0, 0, 0)][:0]
    for alert in range(len(offsets) - 1):
        at, end = offsets[alert], offsets[alert + 1]
        sort = LINES
        while at < end:
            head = _next_message(data, at, end, sort == LINES)
            if head > at:
                compressed = sort == PLAIN_BODY and starts_with(data, at, end, _GZIP)
                rows.append((alert, WRAPPED_BODY if compressed else sort, at, head))
            if head == end:
                break
            at, wrapped = _head_end(data, head, end)
            rows.append((alert, HEAD, head, at))
            sort = WRAPPED_BODY if wrapped else PLAIN_BODY
    table = np.empty((len(rows), 6), np.int64)
    for number, (alert, sort, start, end) in enumerate(rows):
        row = table[number]
        row[ALERT], row[SORT], row[START], row[END] = alert, sort, start, end
        row[SOURCE_START], row[SOURCE_END] = start, end
    return table


@bare
def version_start(data: Bytes, start: int, end: int) -> int:
    """Where the ` HTTP/1.1` that ends a line begins, or `end`."""
    for size in (len(" HTTP/1.1"), len(" HTTP/2")):
        at = end - size
        spaced = at >= start and data[at] == ord(" ")
        if spaced and starts_with(data, at + 1, end, _PROTOCOL) and IS_DIGIT[data[end - 1]]:
            return at
    return end


@bare
def is_status_line(data: Bytes, start: int, end: int) -> bool:
    code = find_byte(data, start, min(end, start + len("HTTP/1.1")), ord(" ")) + 1
    return starts_with(data, start, end, _PROTOCOL) and skip(data, code, end, IS_DIGIT) == code + 3


@bare
def _next_message(data: Bytes, at: int, end: int, rebuilt_too: bool) -> int:
    """Where the next message begins, or `end`. A body may run straight into a request line."""
    while at < end:
        stop = find_byte(data, at, end, ord("\n"))
        last = trimmed_end(data, at, stop)
        versioned = version_start(data, at, last) < last
        if is_status_line(data, at, last):
            return at
        if versioned:
            for start in range(at, last):
                if IS_CAPITAL[data[start]] and _opens_request(data, start, last):
                    return start
        method_end = skip(data, at, last, IS_LETTER)
        if versioned and method_end > at and data[method_end] == ord(" "):
            return at
        # A request that a reader rebuilt may lack its version, and even its method.
        lone_target = data[at] == ord("/") and stop < end and data[stop - 1] == ord("\r")
        if _opens_request(data, at, last) or (rebuilt_too and lone_target):
            return at
        at = stop + 1
    return end


@inlined
def _opens_request(data: Bytes, at: int, end: int) -> bool:
    space = skip(data, at, min(end, at + len("OPTIONS")), IS_CAPITAL)
    return (
        at < space < end
        and data[space] == ord(" ")
        and starts_with_any(data, at, end, _METHODS)
        and starts_with_any(data, space + 1, end, _TARGETS)
    )


@bare
def _head_end(data: Bytes, at: int, end: int) -> tuple[int, bool]:
    """Where the body begins, and whether the head says that it is wrapped."""
    wrapped = False
    at = find_byte(data, at, end, ord("\n")) + 1
    while at < end:
        stop = find_byte(data, at, end, ord("\n"))
        last = trimmed_end(data, at, stop)
        if last == at:
            return min(stop + 1, end), wrapped
        if _opens_request(data, at, last):
            return at, wrapped
        wrapped |= starts_with_any(data, at, last, _CODINGS)
        if starts_with(data, at, last, _CONTENT_TYPE):
            charset = find(data, at, last, _CHARSET)
            usual = last - charset == len(_UTF_8) and starts_with(data, charset, last, _UTF_8)
            wrapped |= charset < last and not usual
        at = stop + 1
    return end, wrapped
