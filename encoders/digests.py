"""CRC-32 and BLAKE2b of many short strings. A call to a library for each costs more than both."""

import zlib
from math import isqrt

import numpy as np

from encoders.kernel import Bytes, Hashes, Ints, inlined, kernel
from encoders.lanes import word_at
from encoders.text import Text

_U = np.uint64
_Words = tuple[np.uint64, np.uint64, np.uint64, np.uint64]

_CRC_OF_BYTE = np.array(
    [
        [zlib.crc32(bytes([byte, *[0] * zeros]), 2**32 - 1) ^ 2**32 - 1 for byte in range(256)]
        for zeros in range(8)
    ],
    np.uint32,
)
"""What a byte adds to the checksum, by how many bytes of its word follow it."""

# The constants of RFC 7693.
_BLOCK_BYTES, _ROUNDS, _EIGHT_BYTES_UNKEYED = 128, 12, _U(0x01010008)
_START = np.array([isqrt(prime << 128) % 2**64 for prime in (2, 3, 5, 7, 11, 13, 17, 19)], _U)
_ORDERS = (
    "0123456789abcdef ea489fd61c02b753 b8c052fdae367194 7931dcbe265a40f8 905724afe1bc683d "
    "2c6a0b834d75fe19 c51fed4a0763928b db7ec13950f4862a 6fe9b308c2d714a5 a2847615fb9e3cd0"
)
_SCHEDULE = np.array([[int(digit, 16) for digit in order] for order in _ORDERS.split()], np.uint8)


def crc32(text: Text) -> Ints:
    """As `zlib.crc32`."""
    return _crc32(*text)


def blake2b_64(text: Text) -> Hashes:
    """As `hashlib.blake2b` with a digest of 8 bytes, the first of them lowest."""
    return _blake2b_64(*text)


@kernel
def _crc32(data: Bytes, offsets: Ints) -> Ints:
    checksums = np.empty(len(offsets) - 1, np.int64)
    for row in range(len(checksums)):
        at, end, checksum = offsets[row], offsets[row + 1], _U(2**32 - 1)
        while at + 8 <= end:
            word, checksum, at = word_at(data, at) ^ checksum, _U(0), at + 8
            for byte in range(8):
                checksum ^= _CRC_OF_BYTE[7 - byte, word >> _U(8 * byte) & _U(255)]
        for rest in range(at, end):
            checksum = checksum >> _U(8) ^ _CRC_OF_BYTE[0, (checksum ^ data[rest]) & _U(255)]
        checksums[row] = checksum ^ _U(2**32 - 1)
    return checksums


@kernel
def _blake2b_64(data: Bytes, offsets: Ints) -> Hashes:
    digests, state = np.empty(len(offsets) - 1, np.uint64), np.empty(8, np.uint64)
    block = np.empty(_BLOCK_BYTES, np.uint8)
    for row in range(len(digests)):
        start, size = offsets[row], offsets[row + 1] - offsets[row]
        for word in range(8):
            state[word] = _START[word]
        state[0] ^= _EIGHT_BYTES_UNKEYED
        for done in range(0, max(size, 1), _BLOCK_BYTES):
            length = min(size - done, _BLOCK_BYTES)
            block[:] = 0
            for at in range(length):
                block[at] = data[_U(start + done + at)]
            _compress(state, block, done + length, done + length == size)
        digests[row] = state[0]
    return digests


@inlined
def _compress(state: Hashes, block: Bytes, counted: int, last: bool) -> None:
    a0, a1, a2, a3, b0, b1, b2, b3 = state
    c0, c1, c2, c3, d0, d1, d2, d3 = _START
    d0, d2 = d0 ^ _U(counted), ~d2 if last else d2
    for turn in range(_ROUNDS):
        order = _SCHEDULE[turn % len(_SCHEDULE)]
        a0, b0, c0, d0 = _mix((a0, b0, c0, d0), block, order, 0)
        a1, b1, c1, d1 = _mix((a1, b1, c1, d1), block, order, 2)
        a2, b2, c2, d2 = _mix((a2, b2, c2, d2), block, order, 4)
        a3, b3, c3, d3 = _mix((a3, b3, c3, d3), block, order, 6)
        a0, b1, c2, d3 = _mix((a0, b1, c2, d3), block, order, 8)
        a1, b2, c3, d0 = _mix((a1, b2, c3, d0), block, order, 10)
        a2, b3, c0, d1 = _mix((a2, b3, c0, d1), block, order, 12)
        a3, b0, c1, d2 = _mix((a3, b0, c1, d2), block, order, 14)
    folded = (a0 ^ c0, a1 ^ c1, a2 ^ c2, a3 ^ c3, b0 ^ d0, b1 ^ d1, b2 ^ d2, b3 ^ d3)
    for word in range(8):
        state[word] ^= folded[word]


@inlined
def _mix(words: _Words, block: Bytes, order: Bytes, at: int) -> _Words:
    a, b, c, d = words
    for step, (first, second) in enumerate(((32, 24), (16, 63))):
        a += b + word_at(block, 8 * np.int64(order[at + step]))
        d = _rotate_right(d ^ a, first)
        c += d
        b = _rotate_right(b ^ c, second)
    return a, b, c, d


@inlined
def _rotate_right(word: np.uint64, bits: int) -> np.uint64:
    return word >> _U(bits) | word << _U(64 - bits)
