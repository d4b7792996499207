"""Undo the spellings that change how an attack looks but not what it does."""

from collections.abc import Sequence

import numpy as np

from encoders.kernel import Bytes, Ints, bare, inlined
from encoders.text import Text

_PERCENT, _ZERO, _ANY_HEX, _CAPITAL_A, _PLUS, _SPACE = b"%0fA+ "
_BLOCK = 64
_NOT_HEX = 16
_LONG_HEX_RUN = 16
_HEX_VALUE = np.full(256, _NOT_HEX, np.uint8)
_HEX_VALUE[list(b"0123456789abcdef")] = range(16)


def normalise(contents: Sequence[bytes]) -> Text:
    """Percent-decode until nothing is left to decode, lower-case, and read `+` as a space."""
    raw = Text.of(contents)
    data, offsets = np.empty_like(raw.data), raw.offsets.copy()
    _decode_all(raw.data, data, offsets)
    return Text(data[: offsets[-1]], offsets)


@bare
def _decode_all(raw: Bytes, out: Bytes, offsets: Ints) -> None:
    """`offsets` are of `raw` before, and of `out` after."""
    read = written = 0
    for index in range(1, len(offsets)):
        written += append_normalised(raw[read : offsets[index]], out[written:], 0)
        read, offsets[index] = offsets[index], written


@bare
def append_normalised(raw: Bytes, out: Bytes, size: int) -> int:
    """To the string `out[:size]`. Returns its new size."""
    for first in range(0, len(raw), _BLOCK):
        block, ahead = raw[first : first + _BLOCK], out[size:]
        # Most blocks are free of escapes, and this loop over them runs in vector lanes.
        escapes = np.uint8(_back(out, size, 1) == _PERCENT or _back(out, size, 2) == _PERCENT)
        for at in range(len(block)):
            escapes |= np.uint8(block[at] == _PERCENT)
            ahead[at] = plain_byte(block[at])
        size = _unescape(out, size, len(block)) if escapes else size + len(block)
    return size


@inlined
def _unescape(out: Bytes, size: int, fresh: int) -> int:
    """Decode the `fresh` bytes that follow `out[:size]`, and return the new size."""
    last, before_last = _back(out, size, 1), _back(out, size, 2)
    for byte in out[size : size + fresh]:
        # A decoded byte may itself finish an escape, so any depth of encoding takes one pass.
        while before_last == _PERCENT and (_HEX_VALUE[last] | _HEX_VALUE[byte]) < _NOT_HEX:
            byte = plain_byte(np.uint8(_HEX_VALUE[last] * 16 + _HEX_VALUE[byte]))
            size -= 2
            last, before_last = _back(out, size, 1), _back(out, size, 2)
        out[np.uint64(size)] = byte
        size += 1
        before_last, last = last, byte
    return size


@inlined
def plain_byte(byte: np.uint8) -> np.uint8:
    lower = np.uint8(byte | _SPACE) if np.uint8(byte - _CAPITAL_A) < 26 else byte
    return np.uint8(_SPACE) if byte == _PLUS else lower


@inlined
def _back(out: Bytes, size: int, steps: int) -> np.uint8:
    return np.uint8(out[np.uint64(size - steps)] if size >= steps else 0)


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
