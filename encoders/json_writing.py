"""Writing JSON a column at a time: each value's text, and then the rows that they make."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.json import Encoder
from numpy.typing import NDArray

from encoders.kernel import Bytes, Hashes, Ints, inlined, kernel
from encoders.lanes import BLOCK, copy_blocks
from encoders.text import Text

_U = np.uint64
_QUOTE, _BACKSLASH, _NEWLINE, _ZERO, _POINT, _MINUS = b'"\\\n0.-'
_NULL, _CODE, _DIGITS = (
    np.frombuffer(text, np.uint8) for text in (b"null", b"\\u00", b"0123456789abcdef")
)
_LONGEST_NUMBER = 24
_encode_lines = Encoder().encode_lines


def of_values(values: Sequence[Any]) -> Text:
    """Of whatever msgspec can encode."""
    return Text(*_lines(np.frombuffer(bytearray(_encode_lines(values)), np.uint8), len(values)))


def of_strings(strings: Text) -> Text:
    """An empty one gives null."""
    return Text(*_quoted(*strings))


def of_numbers(numbers: NDArray[np.float64], decimals: int) -> Text:
    """NaN gives null. With any `decimals`, the zeros that end a fraction are left out, but one."""
    return Text(*_numbers(numbers, decimals))


def of_hashes(hashes: Hashes) -> Text:
    """Strings of 16 hex digits. 0 gives null."""
    return Text(*_hexadecimal(hashes))


def rows_of(pool: Text, keys: Ints, cells: Ints) -> Text:
    """Row `i` is, for each column `c`, the strings `keys[c]` and `cells[c, i]` of `pool`.

    An empty cell is left out with its key.
    """
    return Text(*_rows(np.append(pool.data, np.zeros(BLOCK, np.uint8)), pool.offsets, keys, cells))


@kernel
def _lines(data: Bytes, count: int) -> tuple[Bytes, Ints]:
    """Take out each line's end, in place."""
    offsets, line, size = np.zeros(count + 1, np.int64), 0, 0
    for byte in data:
        data[_U(size)] = byte
        size, line = size + (byte != _NEWLINE), line + (byte == _NEWLINE)
        offsets[_U(line + (byte != _NEWLINE))] = size
    return data[:size], offsets


@kernel
def _quoted(data: Bytes, offsets: Ints) -> tuple[Bytes, Ints]:
    escapes = 0
    for at in range(len(data)):
        escapes += _needs_escape(data[at])
    out = np.empty(len(data) + 5 * escapes + len(_NULL) * len(offsets), np.uint8)
    ends, size = np.zeros_like(offsets), 0
    for row in range(len(offsets) - 1):
        if offsets[row] == offsets[row + 1]:
            size = _put(_NULL, out, size)
        else:
            out[size], string = _QUOTE, data[offsets[row] : offsets[row + 1]]
            size = _escaped(string, out, size + 1) if escapes else _put(string, out, size + 1)
            out[size], size = _QUOTE, size + 1
        ends[row + 1] = size
    return out[:size], ends


@inlined
def _needs_escape(byte: np.uint8) -> bool:
    return bool((byte < 32) | (byte == _QUOTE) | (byte == _BACKSLASH))


@inlined
def _escaped(string: Bytes, out: Bytes, size: int) -> int:
    for byte in string:
        if _needs_escape(byte):
            size = _put(_CODE, out, size)
            out[size], out[size + 1], size = _DIGITS[byte >> 4], _DIGITS[byte & 15], size + 2
        else:
            out[size], size = byte, size + 1
    return size


@kernel
def _numbers(numbers: NDArray[np.float64], decimals: int) -> tuple[Bytes, Ints]:
    out = np.empty(_LONGEST_NUMBER * len(numbers), np.uint8)
    ends, size, unit = np.zeros(len(numbers) + 1, np.int64), 0, _U(10**decimals)
    for row, number in enumerate(numbers):
        if abs(number) * unit < 2.0**63:
            scaled = _U(abs(number) * unit + 0.5)
            out[size] = _MINUS
            size = put_digits(scaled // unit, 1, out, size + (number < 0))
            if decimals:
                out[size] = _POINT
                size = put_digits(scaled % unit, decimals, out, size + 1)
                while out[size - 1] == _ZERO and out[size - 2] != _POINT:
                    size -= 1
        else:
            size = _put(_NULL, out, size)
        ends[row + 1] = size
    return out[:size], ends


@inlined
def put_digits(number: np.uint64, fewest: int, out: Bytes, size: int) -> int:
    """Append the number with at least `fewest` digits, and return the new size."""
    count, rest = 1, number // _U(10)
    while rest:
        count, rest = count + 1, rest // _U(10)
    end = size + max(count, fewest)
    for at in range(end - 1, size - 1, -1):
        out[_U(at)], number = _U(_ZERO) + number % _U(10), number // _U(10)
    return end


@kernel
def _hexadecimal(hashes: Hashes) -> tuple[Bytes, Ints]:
    out, ends, size = np.empty(18 * len(hashes), np.uint8), np.zeros(len(hashes) + 1, np.int64), 0
    for row, value in enumerate(hashes):
        if value:
            out[size] = out[size + 17] = _QUOTE
            for digit in range(16):
                out[_U(size + 16 - digit)] = _DIGITS[value >> _U(4 * digit) & _U(15)]
            size += 18
        else:
            size = _put(_NULL, out, size)
        ends[row + 1] = size
    return out[:size], ends


@kernel
def _rows(pool: Bytes, offsets: Ints, keys: Ints, cells: Ints) -> tuple[Bytes, Ints]:
    lengths, most = np.diff(offsets), 0
    for column, key in enumerate(keys):
        for cell in cells[column]:
            most += lengths[key] + lengths[_U(cell)]
    out, ends = np.empty(most + BLOCK, np.uint8), np.zeros(cells.shape[1] + 1, np.int64)
    size = 0
    for row in range(cells.shape[1]):
        for column in range(len(keys)):
            key, cell = _U(keys[column]), _U(cells[column, row])
            if lengths[cell]:
                size = copy_blocks(pool, offsets[key], offsets[key + _U(1)], out, size)
                size = copy_blocks(pool, offsets[cell], offsets[cell + _U(1)], out, size)
        ends[row + 1] = size
    return out[:size], ends


@inlined
def _put(string: Bytes, out: Bytes, size: int) -> int:
    for step in range(len(string)):
        out[_U(size + step)] = string[step]
    return size + len(string)
