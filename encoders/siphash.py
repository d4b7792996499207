"""SipHash-2-4 of many short pieces at once."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from encoders.kernel import Bytes, Hashes, Ints, inlined, kernel
from encoders.key import Key
from encoders.text import Text

SLACK = 16
"""Bytes that must follow the last piece: pieces are read eight bytes at a time."""

_U = np.uint64
_State = tuple[np.uint64, np.uint64, np.uint64, np.uint64]


def hash_strings(key: Key, strings: Sequence[str]) -> Hashes:
    pieces = [string.encode("utf-8", "surrogatepass") for string in strings]
    data, offsets = Text.of([*pieces, bytes(SLACK)])
    hashes, spare = np.empty((2, len(strings)), np.uint64)
    hash_pieces(key.words, data, offsets[:-1], hashes, spare)
    return hashes


@kernel
def hash_pieces(key: Hashes, buffer: Bytes, bounds: Ints, out: Hashes, spare: Hashes) -> None:
    """Set `out[i]` to the hash of `buffer[bounds[i]:bounds[i + 1]]`, using `spare` as scratch."""
    count = len(bounds) - 1
    word_at = as_strided(buffer[:8].view(np.uint64), (len(buffer) - 7,), (1,))
    start = _start(key)
    for i in range(count):
        at, size = _U(bounds[i]), _U(bounds[i + 1] - bounds[i])
        spare[i] = word_at[at]
        out[i] = _last_block(word_at[at + (size & ~_U(7))], size)
    # Nearly every piece is under 16 bytes. This loop has no branch, so it runs in vector lanes.
    for i in range(count):
        longer = _absorb(start, spare[i])
        use = _U(0) - ((out[i] >> _U(59)) & _U(1))
        state = (
            (longer[0] & use) | (start[0] & ~use),
            (longer[1] & use) | (start[1] & ~use),
            (longer[2] & use) | (start[2] & ~use),
            (longer[3] & use) | (start[3] & ~use),
        )
        out[i] = _finish(_absorb(state, out[i]))
    for i in range(count):
        length = bounds[i + 1] - bounds[i]
        if length >= 16:
            state, tail = start, bounds[i + 1] - length % 8
            for block in range(bounds[i], tail, 8):
                state = _absorb(state, word_at[block])
            out[i] = _finish(_absorb(state, _last_block(word_at[tail], _U(length))))


@inlined
def combine(first: np.uint64, second: np.uint64) -> np.uint64:
    """The hash of an ordered pair. It is keyed as long as one of the two is a keyed hash."""
    mixed = (_rotate(first, 23) ^ second) * _U(0x9E3779B97F4A7C15)
    return mixed ^ (mixed >> _U(32))


@inlined
def _start(key: Hashes) -> _State:
    return (
        key[0] ^ _U(0x736F6D6570736575),
        key[1] ^ _U(0x646F72616E646F6D),
        key[0] ^ _U(0x6C7967656E657261),
        key[1] ^ _U(0x7465646279746573),
    )


@inlined
def _last_block(word: np.uint64, size: np.uint64) -> np.uint64:
    return (word & ((_U(1) << ((size & _U(7)) * _U(8))) - _U(1))) | (size << _U(56))


@inlined
def _absorb(state: _State, block: np.uint64) -> _State:
    v0, v1, v2, v3 = _round(_round((state[0], state[1], state[2], state[3] ^ block)))
    return v0 ^ block, v1, v2, v3


@inlined
def _finish(state: _State) -> np.uint64:
    state = _round(_round((state[0], state[1], state[2] ^ _U(0xFF), state[3])))
    v0, v1, v2, v3 = _round(_round(state))
    return v0 ^ v1 ^ v2 ^ v3


@inlined
def _round(state: _State) -> _State:
    v0, v1, v2, v3 = state
    v0, v2 = v0 + v1, v2 + v3
    v1, v3 = _rotate(v1, 13) ^ v0, _rotate(v3, 16) ^ v2
    v0, v2 = _rotate(v0, 32) + v3, v2 + v1
    v1, v3 = _rotate(v1, 17) ^ v2, _rotate(v3, 21) ^ v0
    return v0, v1, _rotate(v2, 32), v3


@inlined
def _rotate(word: np.uint64, bits: int) -> np.uint64:
    return (word << _U(bits)) | (word >> _U(64 - bits))
