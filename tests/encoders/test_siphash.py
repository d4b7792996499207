import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from encoders.key import Key
from encoders.siphash import hash_strings, hash_text
from encoders.text import Text

KEY = Key(bytes(range(16)))
MASK = 2**64 - 1

# From the SipHash reference: key 00..0f, and the message 00 01 02 ... of each length.
PUBLISHED = {
    0: 0x726FDB47DD0E0E31,
    1: 0x74F839C593DC67FD,
    2: 0x0D6C8009D9A94F5A,
    3: 0x85676696D7FB7E2D,
    7: 0xAB0200F58B01D137,
    8: 0x93F5F5799A932462,
    15: 0xA129CA6149BE45E5,
    16: 0x3F2ACC7F57C29BDB,
    63: 0x958A324CEB064572,
}


def hashes(pieces):
    return hash_text(KEY, Text.of(pieces)).tolist()


def plain_siphash(message):
    k0, k1 = KEY.words.tolist()
    constants = (b"somepseu", b"dorandom", b"lygenera", b"tedbytes")
    v = [k ^ int.from_bytes(c) for k, c in zip((k0, k1, k0, k1), constants, strict=True)]

    def rounds(count):
        for _ in range(count):
            for a, b, bits, turn in ((0, 1, 13, 32), (2, 3, 16, 0), (0, 3, 21, 0), (2, 1, 17, 32)):
                v[a] = (v[a] + v[b]) & MASK
                v[b] = (v[b] << bits | v[b] >> 64 - bits) & MASK ^ v[a]
                v[a] = (v[a] << turn | v[a] >> 64 - turn) & MASK

    padded = message + bytes(7 - len(message) % 8) + bytes([len(message) % 256])
    for block in np.frombuffer(padded, "<u8").tolist():
        v[3] ^= block
        rounds(2)
        v[0] ^= block
    v[2] ^= 0xFF
    rounds(4)
    return v[0] ^ v[1] ^ v[2] ^ v[3]


@pytest.mark.parametrize("length", PUBLISHED)
def test_published_vectors(length):
    assert hashes([bytes(range(length))]) == [PUBLISHED[length]]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.binary(max_size=20) | st.binary(min_size=250, max_size=270), max_size=40))
def test_pieces_hashed_together_equal_a_plain_statement(pieces):
    assert hashes(pieces) == [plain_siphash(piece) for piece in pieces]


def test_strings_are_hashed_as_utf8():
    assert hash_strings(KEY, ["", "é"]).tolist() == [PUBLISHED[0], plain_siphash("é".encode())]
