"""Undo the spellings that change how an attack looks but not what it does."""

from collections.abc import Sequence

import numpy as np

from encoders.kernel import Bytes, Ints, bare
from encoders.text import Text

_PERCENT, _ZERO, _ANY_HEX = b"%0f"
_NOT_HEX = 16
_LONG_HEX_RUN = 16
_ALL = bytes(range(256))
_PLAIN = np.frombuffer(_ALL.lower().replace(b"+", b" "), np.uint8)
_HEX_VALUE = np.full(256, _NOT_HEX, np.uint8)
_HEX_VALUE[list(b"0123456789abcdef")] = range(16)


def normalise(contents: Sequence[bytes]) -> Text:
    """Percent-decode until nothing is left to decode, lower-case, and read `+` as a space."""
    text = Text.of(contents)
    _decode_in_place(text.data, text.offsets)
    return Text(text.data[: text.offsets[-1]], text.offsets)


@bare
def _decode_in_place(data: Bytes, offsets: Ints) -> None:
    read = written = 0
    for index in range(1, len(offsets)):
        written += _decode(data[read : offsets[index]], data[written:])
        read, offsets[index] = offsets[index], written


@bare
def _decode(raw: Bytes, out: Bytes) -> int:
    size = 0
    last = before_last = np.uint8(0)
    for raw_byte in raw:
        byte = _PLAIN[raw_byte]
        # A decoded byte may itself finish an escape, so any depth of encoding takes one pass.
        while before_last == _PERCENT and (_HEX_VALUE[last] | _HEX_VALUE[byte]) < _NOT_HEX:
            byte = _PLAIN[_HEX_VALUE[last] * 16 + _HEX_VALUE[byte]]
            size -= 2
            last = out[size - 1] if size > 0 else np.uint8(0)
            before_last = out[size - 2] if size > 1 else np.uint8(0)
        out[np.uint64(size)] = byte
        size += 1
        before_last, last = last, byte
    return size


@bare
def fold(text: Bytes, out: Bytes) -> None:
    """Write digits as `0`, and hex of 16 digits or more as `f`: ids differ, their shapes do not."""
    for at in range(len(text)):
        out[at] = _ZERO if np.uint8(text[at] - _ZERO) < 10 else text[at]
    # A long run covers one of every sixteenth byte, so only those need a look.
    probe = _LONG_HEX_RUN - 1
    while probe < len(text):
        start = end = probe
        while end < len(text) and _HEX_VALUE[text[end]] != _NOT_HEX:
            end += 1
        while end > probe and start > 0 and _HEX_VALUE[text[start - 1]] != _NOT_HEX:
            start -= 1
        if end - start >= _LONG_HEX_RUN:
            letters = False
            for at in range(start, end):
                letters |= out[at] != _ZERO
            out[start:end] = _ANY_HEX if letters else _ZERO
        probe = end + _LONG_HEX_RUN
