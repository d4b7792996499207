"""Cutting a stream into records: JSON Lines, log lines, an array, or pretty-printed objects.

Nothing is parsed here. A damaged record ends where the next one starts, so it harms no other.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from msgspec import Raw, json

from alerts import brackets
from alerts.errors import LimitError, RecordError
from alerts.fields import Record
from alerts.files.lines import whole_lines
from alerts.files.responses import response_opening
from alerts.limits import MAX_RECORD_BYTES, MAX_REQUEST_BYTES, MIB, TOO_LARGE

Frame = bytes | Record | RecordError
"""A record's text, a table's row, or why it is neither."""

_LONG_LINE = 64 << 10
"""A longer line is looked into, since it may be thousands of objects back to back."""
_MAX_DISCARDED = 256 * MIB
_MAX_BRACKETS_OPEN = 20_000
_MAX_BRACKETS_IN_TURN = 4096
"""The end of a record with more is searched for at once."""
_OPEN, _NEWLINE, _QUOTE = b'{\n"'
_LINE_ENDS = (b"}\n", b"}\r\n")
_BETWEEN = re.compile(rb"(?:[\s,\0]++|\xef\xbb\xbf)*+")
_BLANK = re.compile(rb"\s*+")
_ARRAY = re.compile(rb'\[\s*+(?:[{}\[\]"]|null|[0-9]+\s*,)')
_STRING = rb'"(?:[^"\\\n]++|\\[^\n])*+"'
_NO_BRACKETS = re.compile(rb'(?:[^"{}\[\]\n]++|%s)*+' % _STRING)
_SCALAR = re.compile(rb"(?:%s?|.)[^,\]\n]*+" % _STRING)  # A string may lack its last quote.


class Frames(NamedTuple):
    lines: Sequence[int]
    """Where each record starts."""
    records: Sequence[Frame]


def frames(chunks: Iterable[bytes]) -> Iterator[Frames]:
    """For each chunk, the records that it completes."""
    framer = _Framer()
    for chunk in chunks:
        if (found := framer.feed(chunk)).records:
            yield found
    if (found := framer.finish()).records:
        yield found


class _Framer:
    def __init__(self) -> None:
        self._held = b""
        self._line = 1
        self._array_line: int | None = None
        self._around_array = 0
        """The objects of a search response that are open around its array of records."""
        self._scan_again_at = 0
        self._resume_after: bytes | None = None
        """While an oversize record goes by: the bytes that end it."""
        self._discarded = 0

    def feed(self, chunk: bytes) -> Frames:
        self._held += chunk
        if self._resume_after is not None:
            self._discard(self._resume_after)
        if self._resume_after is not None or len(self._held) < self._scan_again_at:
            return Frames((), ())
        return self._whole_lines() or self._scan(final=False)

    def finish(self) -> Frames:
        if self._resume_after is not None:
            return Frames((), ())
        lines, records = self._scan(final=True)
        if self._array_line is None:
            return Frames(lines, records)
        unclosed = RecordError("truncated JSON: the array that starts here is never closed")
        return Frames([*lines, self._array_line], [*records, unclosed])

    def _whole_lines(self) -> Frames | None:
        """The usual case, without a look inside the lines."""
        if self._array_line is not None or self._held[:1] != b"{":
            return None
        if self._around_array or response_opening(self._held, 0):
            return None
        if (lines := whole_lines(self._held, _LONG_LINE)) is None:
            return None
        first, self._line = self._line, self._line + len(lines)
        self._held = self._held[lines.offsets[-1] :]
        return Frames(range(first, self._line), lines)

    def _scan(self, final: bool) -> Frames:
        data, at = self._held, 0
        lines: list[int] = []
        records: list[Frame] = []
        while True:
            start = self._past_separators(data, at)
            end = self._end_of_record(data, start) if start < len(data) else None
            if end is None and (not final or start == len(data)):
                break
            at = len(data) if end is None else end
            if self._past_records:
                self._around_array = 0
            else:
                lines.append(self._line)
                records.append(
                    data[start:at] if at - start <= MAX_RECORD_BYTES else RecordError(TOO_LARGE)
                )
            self._line += data.count(b"\n", start, at)
        self._held, self._scan_again_at = data[start:], 0
        if len(self._held) > MAX_RECORD_BYTES and self._gives_up_on_record():
            lines.append(self._line)
            records.append(RecordError(TOO_LARGE))
        return Frames(lines, records)

    @property
    def _past_records(self) -> bool:
        """In the rest of a search response, which is passed over."""
        return self._around_array > 0 and self._array_line is None

    def _past_separators(self, data: bytes, at: int) -> int:
        while True:
            start = _end_of(_BETWEEN, data, at)
            self._line += data.count(b"\n", at, start)
            if self._past_records:
                return start
            if self._array_line is None and (opening := response_opening(data, start)):
                self._line += data.count(b"\n", start, opening[0])
                start, self._around_array = opening
                self._array_line = self._line
            elif self._array_line is None and _ARRAY.match(data, start):
                self._array_line = self._line
            elif self._array_line is not None and data[start : start + 1] == b"]":
                self._array_line = None
            else:
                return start
            at = start + 1

    def _end_of_record(self, data: bytes, start: int) -> int | None:
        """None if more of it is to come."""
        if self._past_records:
            return _end_of_value(data, start, b"{" * self._around_array)
        if self._array_line is not None:
            if data[start] in b"{[":
                return _end_of_value(data, start)
            end = _end_of(_SCALAR, data, start)
            return end if end < len(data) else None
        if data[start] == _OPEN:
            end = data.find(b"\n", start, start + _LONG_LINE) + 1
            return end if data.endswith(_LINE_ENDS, start, end) else _end_of_value(data, start)
        if data[start] == ord("[") and _end_of(_BLANK, data, start + 1) == len(data):
            return None  # It may yet open an array.
        return _end_of_line(data, start)

    def _gives_up_on_record(self) -> bool:
        if self._array_line is None:
            self._resume_after = b"\n{" if b"\n" in self._held else b"\n"
            self._discarded = self._around_array = 0
            return True
        # In an array no line end tells where the next record starts, so we follow this one.
        if len(self._held) > MAX_REQUEST_BYTES:
            raise LimitError(
                f"line {self._line}: {TOO_LARGE}, and the rest of the array is not read"
            )
        self._scan_again_at = min(2 * len(self._held), MAX_REQUEST_BYTES + 1)
        return False

    def _discard(self, ending: bytes) -> None:
        end = self._held.find(ending)
        if end >= 0:
            self._resume_after = None
        else:
            end = len(self._held) - 1
        self._line += self._held.count(b"\n", 0, end)
        self._held, self._discarded = self._held[end:], self._discarded + end
        if self._discarded > _MAX_DISCARDED:
            raise LimitError(f"line {self._line}: {TOO_LARGE}, and no end of it is in sight")


def _end_of(pattern: re.Pattern[bytes], data: bytes, at: int) -> int:
    match = pattern.match(data, at)
    return match.end() if match else at


def _end_of_line(data: bytes, at: int) -> int | None:
    return data.find(b"\n", at) + 1 or None


def _end_of_value(data: bytes, start: int, open_before: bytes = b"") -> int | None:
    opened = bytearray(open_before)
    at, one_line = start, not opened
    for step in count():
        if (at := _end_of(_NO_BRACKETS, data, at)) == len(data):
            break
        if step == _MAX_BRACKETS_IN_TURN and not open_before:
            end = _end_at_once(data, start, at, one_line)
            if end or one_line:
                return end
        byte = data[at]
        if byte == _QUOTE or len(opened) > _MAX_BRACKETS_OPEN:
            return _end_of_line(data, at)
        if byte == _NEWLINE:
            following = _end_of(_BLANK, data, at)
            if following == len(data):
                return None
            if _starts_another(data, at, following, opened[-1] == _OPEN, one_line):
                return at
            at, one_line = following, False
            continue
        at += 1
        if byte in b"{[":
            opened.append(byte)
        elif opened.pop() and not opened:
            return at
    return None


def _end_at_once(data: bytes, start: int, at: int, one_line: bool) -> int | None:
    if one_line:
        line_end = _end_of_line(data, at)
        return brackets.end_of_value(data, start, line_end or len(data)) or line_end
    end = brackets.end_of_value(data, start, min(len(data), start + MAX_RECORD_BYTES))
    try:
        # A damaged record may seem to close only among the records that follow it.
        return end if end and json.decode(data[start:end], type=Raw) else None
    except (ValueError, RecursionError):
        return None


def _starts_another(data: bytes, end: int, following: int, in_object: bool, one_line: bool) -> bool:
    """Whether the line after an unfinished record is a new record, and not more of that one."""
    indented = data[following - 1] != _NEWLINE
    if data[following] != _OPEN:
        return one_line and data[following] not in b'"},]'
    return not indented or (in_object and not data.endswith((b":", b":\r"), 0, end))
