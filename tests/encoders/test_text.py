"""The kernels that normalise and cut text, each against a plain statement of it."""

import re
from itertools import pairwise
from urllib.parse import unquote_to_bytes

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import afl
from encoders.chunking import chunks, tokens
from encoders.normalise import fold, normalise
from encoders.text import Text

seeded = settings(derandomize=True, deadline=None, max_examples=200)
PIECES = [b"%", b"2", b"5", b"b", b"F", b"+", b"z", b" ", b"\xff", b"\0", b"0123abcd", b"77777777"]
texts = st.binary(max_size=200) | st.lists(st.sampled_from(PIECES), max_size=60).map(b"".join)


def array(text):
    return np.frombuffer(bytearray(text), np.uint8)


def cut(kernel, text):
    bounds = np.empty(len(text) + 2, np.int64)
    count = kernel(array(text), bounds)
    return [text[start:end] for start, end in pairwise(bounds[: count + 1])]


@seeded
@given(texts)
def test_chunks_are_those_of_ae(text):
    peaks = np.empty(len(text) + 8, np.uint8)
    assert cut(lambda *arrays: chunks(*arrays, peaks), text) == afl.chunks(text)


@seeded
@given(texts)
def test_tokens_are_words_and_single_other_bytes(text):
    assert cut(tokens, text) == re.findall(rb"(?s)[A-Za-z0-9\x80-\xff]+|.", text)


@seeded
@given(st.lists(texts, max_size=5))
def test_normalising_decodes_to_the_end(contents):
    def plain(content):
        while (decoded := unquote_to_bytes(content)) != content:
            content = decoded
        return content.lower().replace(b"+", b" ")

    text = normalise(contents)
    assert [text.string(i) for i in range(len(contents))] == [plain(c) for c in contents]


@seeded
@given(texts)
def test_folding_keeps_only_the_shape_of_numbers(text):
    out = array(text)
    fold(array(text), out)
    plain = re.sub(rb"[0-9a-f]{16,}", lambda m: m[0] if m[0].isdigit() else b"f" * len(m[0]), text)
    assert out.tobytes() == re.sub(rb"[0-9]", b"0", plain)


def test_a_few_strings_do_not_keep_their_whole_batch_in_memory():
    text = Text.of([b"%03d" % number for number in range(100)])
    for count, shared in ((1, False), (49, False), (50, True), (100, True)):
        first = text.take(np.arange(count))
        assert first.strings() == text.strings()[:count]
        assert np.shares_memory(first.data, text.data) == shared
    assert text.take(np.array([1, 0, 2])).strings() == [b"001", b"000", b"002"]
