"""What kinds of thing a value holds, as a set of bits. A field's usual values hold few of them."""

import string
from enum import IntFlag, auto

import numpy as np

from encoders.fields.addresses import network_of
from encoders.fields.scanning import (
    IS_DIGIT,
    IS_LETTER,
    among,
    literals,
    skip,
    starts_with_any,
)
from encoders.kernel import Bytes, bare, inlined


class Holds(IntFlag):
    """Stored in profiles, so a member's bit never changes. Add new ones at the end."""

    NOTHING = auto()
    LETTERS = auto()
    DIGITS = auto()
    NON_ASCII = auto()
    SPACE = auto()
    JOINER = auto()
    COMMA = auto()
    COLON = auto()
    SLASH = auto()
    AT_SIGN = auto()
    EQUALS = auto()
    AMPERSAND = auto()
    QUESTION_OR_EXCLAMATION = auto()
    PERCENT = auto()
    HASH = auto()
    STAR = auto()
    TILDE_OR_CARET = auto()
    APOSTROPHE = auto()
    QUOTE = auto()
    BACKTICK = auto()
    PARENTHESIS = auto()
    BRACKET = auto()
    BRACE = auto()
    ANGLE = auto()
    SEMICOLON = auto()
    PIPE = auto()
    DOLLAR = auto()
    BACKSLASH = auto()
    LINE_BREAK = auto()
    CONTROL = auto()
    TWO_DOTS = auto()
    NEGATIVE_NUMBER = auto()
    ZERO = auto()
    FRACTION = auto()
    HUGE_NUMBER = auto()
    WEB_URL = auto()
    OTHER_URL = auto()
    PUBLIC_ADDRESS = auto()
    PRIVATE_ADDRESS = auto()
    LOOPBACK_ADDRESS = auto()
    LINK_LOCAL_ADDRESS = auto()
    LONG_TEXT = auto()
    VERY_LONG_TEXT = auto()
    PACKED_TEXT = auto()
    """It was found as base64 or hex."""
    PLUS_SIGN = auto()
    """In a parameter, as `%2B`. Any other plus is read as a space."""
    ESCAPED_PERCENT = auto()
    """In a parameter. It is mostly a second layer of percent-encoding."""


ORDINARY = Holds.NOTHING | Holds.LETTERS | Holds.DIGITS | Holds.NON_ASCII | Holds.JOINER
"""What comes and goes in names and ids, and can do no harm alone."""

_BYTES = {
    Holds.CONTROL: "".join(map(chr, [*range(32), 127])),
    Holds.LETTERS: string.ascii_letters,
    Holds.DIGITS: string.digits,
    Holds.SPACE: " \t+",
    Holds.JOINER: "._-",
    Holds.COMMA: ",",
    Holds.COLON: ":",
    Holds.SLASH: "/",
    Holds.AT_SIGN: "@",
    Holds.EQUALS: "=",
    Holds.AMPERSAND: "&",
    Holds.QUESTION_OR_EXCLAMATION: "?!",
    Holds.PERCENT: "%",
    Holds.HASH: "#",
    Holds.STAR: "*",
    Holds.TILDE_OR_CARET: "~^",
    Holds.APOSTROPHE: "'",
    Holds.QUOTE: '"',
    Holds.BACKTICK: "`",
    Holds.PARENTHESIS: "()",
    Holds.BRACKET: "[]",
    Holds.BRACE: "{}",
    Holds.ANGLE: "<>",
    Holds.SEMICOLON: ";",
    Holds.PIPE: "|",
    Holds.DOLLAR: "$",
    Holds.BACKSLASH: "\\",
    Holds.LINE_BREAK: "\r\n",
}
_OF_BYTE = np.full(256, int(Holds.NON_ASCII))
for _kind, _members in _BYTES.items():
    _OF_BYTE[list(_members.encode())] = _kind
_OF_NETWORK = np.array([0, *(kind for kind in Holds if str(kind.name).endswith("_ADDRESS"))])

# Kernels take plain integers.
_NOTHING, _TWO_DOTS, _ZERO = int(Holds.NOTHING), int(Holds.TWO_DOTS), int(Holds.ZERO)
_NEGATIVE, _FRACTION = int(Holds.NEGATIVE_NUMBER), int(Holds.FRACTION)
_HUGE, _WEB_URL, _OTHER_URL = int(Holds.HUGE_NUMBER), int(Holds.WEB_URL), int(Holds.OTHER_URL)
_LONG, _VERY_LONG = int(Holds.LONG_TEXT), int(Holds.VERY_LONG_TEXT)

_LONG_BYTES, _VERY_LONG_BYTES, _HUGE_DIGITS = 128, 1024, 10
_WEB_SCHEMES = literals(b"http:|https:|")
_BEFORE_ADDRESS = among(" =,:\"'(@")
_LEADS_TO_ADDRESS = _BEFORE_ADDRESS | among("/")
_IN_ADDRESSES = int(Holds.DIGITS | Holds.COLON | Holds.SLASH)
_IS_ZERO, _IS_SPACE, _IN_NUMBER = among("0.,"), among(" "), among("0123456789.,")


@bare
def kinds_in(text: Bytes) -> int:
    """`text` is a decoded value, in lower case."""
    size = len(text)
    kinds = _NOTHING * (size == 0) | _number_kinds(text)
    kinds |= _LONG * (size > _LONG_BYTES) | _VERY_LONG * (size > _VERY_LONG_BYTES)
    dots = False
    for at in range(size):
        kinds |= _OF_BYTE[text[at]]
    for at in range(1, size):
        dots |= (text[at] == ord(".")) & (text[at - 1] == ord("."))
    kinds |= _TWO_DOTS * dots | (_OF_NETWORK[network_of(text, 0, size, False)] if size else 0)
    return kinds | _address_kinds(text) if kinds & _IN_ADDRESSES else kinds


@inlined
def _address_kinds(text: Bytes) -> int:
    """Of the URLs, and of the addresses after the text's start."""
    kinds, in_url = 0, False
    for at in range(1, len(text)):
        before = text[at - 1]
        if not _LEADS_TO_ADDRESS[before]:
            continue
        after_slashes = before == ord("/") and at > 1 and text[at - 2] == ord("/")
        if after_slashes and (at == 2 or text[at - 3] == ord(":")):
            kinds |= _url_kind(text, at - 3)
            in_url = True
        is_host = in_url and (after_slashes or before == ord("@"))
        if is_host or (_BEFORE_ADDRESS[before] and IS_DIGIT[text[at]]):
            kinds |= _OF_NETWORK[network_of(text, at, len(text), is_host)]
    return kinds


@inlined
def _number_kinds(text: Bytes) -> int:
    """Of a value that is a number and nothing else."""
    end = len(text)
    start = skip(text, 0, end, _IS_SPACE)
    negative = start < end and text[start] == ord("-")
    start += negative
    stop = skip(text, start, end, _IN_NUMBER)
    whole_end = skip(text, start, stop, IS_DIGIT)
    exponent = start < stop < end - 1 and text[stop] == ord("e")
    if exponent and skip(text, stop + 2, end, IS_DIGIT) == end and not IS_LETTER[text[stop + 1]]:
        return _HUGE | _NEGATIVE * negative
    if start == stop or skip(text, stop, end, _IS_SPACE) < end:
        return 0
    if skip(text, min(whole_end + 1, stop), stop, IS_DIGIT) < stop:
        return _NEGATIVE * negative
    return (
        _NEGATIVE * negative
        | _ZERO * (skip(text, start, stop, _IS_ZERO) == stop)
        | _FRACTION * (whole_end < stop)
        | _HUGE * (whole_end - start >= _HUGE_DIGITS)
    )


@inlined
def _url_kind(text: Bytes, colon: int) -> int:
    start = colon
    while start > 0 and IS_LETTER[text[start - 1]]:
        start -= 1
    web = colon < 0 or starts_with_any(text, start, len(text), _WEB_SCHEMES)
    return _WEB_URL if web else _OTHER_URL
