"""Reads a value as a row of symbols: punctuation as it is, and each word by the part it plays.

This is where hosts, addresses and credentials are hidden from the shared model.
"""

from typing import NamedTuple

import numpy as np

from encoders.chunking import IS_WORD, tokens
from encoders.fields.scanning import among
from encoders.hosts import IN_HOST, name_end
from encoders.kernel import Bytes, Hashes, Ints, inlined, kernel
from encoders.lanes import BLOCK, bytes_between, copy_blocks, count_bits
from encoders.lexicon import LISTS, Lexicon, list_of
from encoders.siphash import combine, hash_pieces, scratch_for, symbol_hash

# A symbol is a byte. Letters and digits never stand for themselves, so their codes are free:
# a small letter stands for words of which there is no end.
WORD, SHORT_WORD, MIXED, FOREIGN = b"wsmf"
NUMBER, BLOB, HOST, CONTROL, START, END = b"012345"

_CREDENTIAL, _SECRET_FILE = LISTS["credential"], LISTS["secret file"]
_ZERO = ord("0")
_LONGEST_WORD = 20
_LONGEST_MIXED = 12

_PUNCTUATION = np.arange(256, dtype=np.uint8)
_PUNCTUATION[[*range(1, 32), 127]] = CONTROL
_PUNCTUATION[list(b"\t\v\f\r\n")] = list(b"   \n\n")
_BEFORE_SECRET, _AFTER_SECRET = among("=: \"'"), among("& \n")


class Reading(NamedTuple):
    """Working space for one value. Spaces are left out of the symbols."""

    symbols: Bytes
    words: Hashes
    """Each symbol's own text, hashed; for a hidden one, only the symbol's hash."""
    forms: Ints
    """Each symbol again, but for words with digits, which also tell how they are built."""
    spaced: Bytes
    """Whether a space comes before it."""
    shown: Bytes
    """The text with digits folded, and with one letter for all that is hidden."""
    starts: Ints
    """Where each symbol begins in `shown`."""
    unhidden: Hashes
    """For the entity's profile: hashes of the whole value, its hosts, and their last two labels."""
    folded: Bytes
    cuts: Ints
    hashes: Hashes
    scratch: Hashes


@kernel
def reading_for(longest: int) -> Reading:
    size = longest + BLOCK
    return Reading(
        np.empty(size, np.uint8),
        np.empty(size, np.uint64),
        np.empty(size, np.int64),
        np.empty(size, np.uint8),
        np.zeros(size, np.uint8),
        np.empty(size, np.int64),
        np.empty(3, np.uint64),
        np.zeros(size, np.uint8),
        np.empty(size, np.int64),
        np.empty(size, np.uint64),
        scratch_for(longest),
    )


@inlined
def read(key: Hashes, listed: Lexicon, text: Bytes, private: bool, out: Reading) -> int:
    """Fill `out`, and return the number of symbols before the `END`. `key` is a `schedule`."""
    count = _hash_tokens(key, text, out)
    cuts, hashes = out.cuts, out.hashes[:count]
    # A password that is just a listed word must not give away its list.
    lists_shown = not private or _could_attack(text)
    token = size = written = sought = 0
    spaced = expects_secret = in_secret = False
    while token < count:
        byte, after, is_host = text[cuts[token]], token + 1, False
        if token >= sought:
            sought, is_host = name_end(listed, text, cuts, hashes, token, not lists_shown)
        if is_host:
            symbol, hidden, after, expects_secret = HOST, True, sought, False
            _note_host(out, token, after)
        elif IS_WORD[byte]:
            in_secret |= expects_secret
            symbol = list_of(listed, hashes[token])
            expects_secret = symbol in (_CREDENTIAL, _SECRET_FILE)
            if symbol == 0 or not lists_shown:
                symbol = _shape(out.folded, cuts[token], cuts[after])
            hidden = private or in_secret or symbol == BLOB
        else:
            symbol, hidden = _PUNCTUATION[byte], False
            expects_secret &= _BEFORE_SECRET[byte]
            in_secret &= not _AFTER_SECRET[byte]
        out.starts[size] = written
        written = _show(out, written, symbol, hidden, cuts[token], cuts[after])
        repeats_break = size > 0 and symbol == ord("\n") and out.symbols[size - 1] == symbol
        if symbol != ord(" ") and not repeats_break:
            out.symbols[size], out.spaced[size] = symbol, spaced
            out.words[size] = symbol_hash(key, symbol) if hidden else hashes[token]
            numeric = symbol in (NUMBER, MIXED, BLOB) and not (private or in_secret)
            out.forms[size] = _form(out.folded, cuts[token], cuts[after]) if numeric else symbol
            size += 1
        spaced, token = symbol == ord(" "), after
    if size and not lists_shown:
        # Even the shape of a harmless credential is nobody's business.
        out.symbols[0], out.forms[0], out.shown[0], out.words[0] = (
            BLOB,
            BLOB,
            BLOB,
            symbol_hash(key, BLOB),
        )
        size = written = 1
    out.starts[size], out.spaced[size] = written, spaced
    out.symbols[size], out.forms[size], out.words[size] = END, END, symbol_hash(key, END)
    return size


@inlined
def _hash_tokens(key: Hashes, text: Bytes, out: Reading) -> int:
    for at in range(len(text)):
        out.folded[at] = _ZERO if np.uint8(text[at] - _ZERO) < 10 else text[at]
    count = tokens(text, out.cuts)
    hash_pieces(key, out.folded, out.cuts[: count + 1], out.hashes, out.scratch)
    out.unhidden[:] = 0
    for token in range(count):
        out.unhidden[0] = combine(out.unhidden[0], out.hashes[token])
    return count


@inlined
def _show(out: Reading, written: int, symbol: int, hidden: bool, start: int, end: int) -> int:
    after = copy_blocks(out.folded, start, start + 1 if hidden else end, out.shown, written)
    out.shown[written] = symbol if hidden else out.folded[start]
    return after


@inlined
def _could_attack(text: Bytes) -> bool:
    punctuation = 0
    for at in range(len(text)):
        punctuation += not (IS_WORD[text[at]] or IN_HOST[text[at]] or text[at] == ord(":"))
    return punctuation > 0


@inlined
def _shape(folded: Bytes, start: int, end: int) -> int:
    digits, foreign = _count(folded, start, end, _ZERO, _ZERO), _count(folded, start, end, 128, 255)
    # Only in a short word does it matter how often letters and digits take turns.
    places = bytes_between(folded, start, _ZERO, _ZERO)
    changes = count_bits((places ^ places >> np.uint64(1)) & _first_bits(end - start - 1))
    if digits == end - start:
        return NUMBER
    if foreign:
        return FOREIGN
    if end - start > (_LONGEST_MIXED if digits else _LONGEST_WORD) or changes > 2:
        return BLOB
    return MIXED if digits else SHORT_WORD if end - start <= 2 else WORD


@inlined
def _form(folded: Bytes, start: int, end: int) -> int:
    """A number's length; of a word with digits, its ends and how many letters it has."""
    letters = end - start - _count(folded, start, end, _ZERO, _ZERO)
    ends = 2 * (folded[start] == _ZERO) + (folded[end - 1] == _ZERO)
    size = min(end - start, _LONGEST_WORD) if letters <= 1 else 0
    return int(size << 16 | min(letters, 4) << 12 | ends << 8 | NUMBER)


@inlined
def _count(folded: Bytes, start: int, end: int, low: int, high: int) -> int:
    """How many of the bytes are from `low` to `high`."""
    count = 0
    for at in range(start, end, BLOCK):
        count += count_bits(bytes_between(folded, at, low, high) & _first_bits(end - at))
    return count


@inlined
def _first_bits(count: int) -> np.uint64:
    return (np.uint64(1) << np.uint64(min(count, BLOCK))) - np.uint64(1)


@inlined
def _note_host(out: Reading, first: int, after: int) -> None:
    for token in range(first, after):
        out.unhidden[1] = combine(out.unhidden[1], out.hashes[token])
        if token >= after - 3:
            out.unhidden[2] = combine(out.unhidden[2], out.hashes[token])
