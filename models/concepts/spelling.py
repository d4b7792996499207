"""The alphabet in which indicators and content are compared.

Spaces are left out, and a word's first character is a symbol of its own. So `' or '` also finds
`'or'`, while `union select` does not find `unionselect`, nor `nmap` find `unmap`.
"""

import re
from typing import NamedTuple

import numpy as np

from encoders.normalise import normalise

SPACES = b" \t\r"
WORD_CHARACTERS = b"abcdefghijklmnopqrstuvwxyz0123456789"
STARTS_WORD = 256
"""Added to a word's first byte to make its symbol."""
SYMBOLS = 2 * STARTS_WORD
IS_WORD = np.isin(np.arange(256), list(WORD_CHARACTERS))

# A word this long is distinctive enough to be recognised inside a longer one.
_LONG_FIRST_WORD = re.compile(rb"[a-z0-9]{8}")
_LONG_LAST_WORD = re.compile(rb"[a-z0-9]{8}\Z")
_PREFIX = re.compile(r"[A-Za-z0-9]\*\Z")


class Spelling(NamedTuple):
    symbols: tuple[int, ...]
    open_start: bool
    """It may begin in the middle of a word."""
    open_end: bool
    """A letter or digit may follow it."""


def spell(indicator: str) -> Spelling:
    is_prefix = bool(_PREFIX.search(indicator))
    written = indicator[:-1] if is_prefix else indicator
    text = normalise([written.encode()]).string(0).strip(SPACES)
    symbols = tuple(
        byte + STARTS_WORD * (byte in WORD_CHARACTERS and before not in WORD_CHARACTERS)
        for before, byte in zip(b" " + text, text, strict=False)
        if byte not in SPACES
    )
    ends_in_word = text[-1:].isalnum()
    open_end = is_prefix or not ends_in_word or bool(_LONG_LAST_WORD.search(text))
    return Spelling(symbols, bool(_LONG_FIRST_WORD.match(text)), open_end)
