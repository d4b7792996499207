import hashlib
import random
import zlib

from encoders.digests import blake2b_64, crc32
from encoders.text import Text

STRINGS = [random.Random(size).randbytes(size) for size in [*range(400), 0, 70_000]]


def test_checksums_are_zlibs():
    assert crc32(Text.of(STRINGS)).tolist() == list(map(zlib.crc32, STRINGS))


def test_digests_are_hashlibs():
    expected = b"".join(hashlib.blake2b(each, digest_size=8).digest() for each in STRINGS)
    assert blake2b_64(Text.of(STRINGS)).astype("<u8").tobytes() == expected
