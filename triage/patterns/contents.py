"""What a pattern's content has held, and whether an alert holds anything new in kind.

Content is a list of traits, each a name with the kinds of thing under it. A field is a trait. So
is each attack indicator, and each word of a text that is not HTTP, since a command line or a log
line has no field names to tell it from another.
"""

from typing import NamedTuple

import numpy as np

from encoders.encoded import Encoded
from encoders.fields.kinds import ORDINARY, Holds
from encoders.fields.scanning import IS_DIGIT, IS_LETTER, LOWER
from encoders.fields.tree import COOKIE, HEADER
from encoders.kernel import Bools, Bytes, Hashes, Ints, bare, kernel
from encoders.siphash import combine
from models.concepts.automaton import Hits
from models.concepts.indicators import ENOUGH, Indicators

MOST_TRAITS = 4096
"""Of one pattern. Any more are not learnt, so they count as new."""

_MANY_FIELDS = 10
"""A request with this many is free-form, as telemetry is: fields and plain text come and go."""

# Bits above those of `Holds`: a header or cookie; a trait that makes no request free-form.
OF_CLIENT, EXACT = 1 << 61, 1 << 62

_HARMLESS = int(ORDINARY | Holds.FRACTION | Holds.LONG_TEXT | Holds.PACKED_TEXT) | OF_CLIENT
_HARMLESS |= int(Holds.PLUS_SIGN | Holds.ESCAPED_PERCENT)
_NUMBERS = int(Holds.ZERO | Holds.NEGATIVE_NUMBER | Holds.HUGE_NUMBER)
_PROSE = int(Holds.SPACE | Holds.COMMA | Holds.COLON | Holds.QUESTION_OR_EXCLAMATION)
_URL = int(
    (Holds.WEB_URL | Holds.COLON | Holds.SLASH | Holds.QUESTION_OR_EXCLAMATION | Holds.COMMA)
    | (Holds.EQUALS | Holds.AMPERSAND | Holds.PERCENT | Holds.HASH)
)
_PLAIN_TEXT = (_HARMLESS | _NUMBERS | _PROSE | _URL) | int(
    Holds.VERY_LONG_TEXT | Holds.AT_SIGN | Holds.TILDE_OR_CARET | Holds.BRACKET | Holds.STAR
)
_LETTERS, _DIGITS, _SPACE = int(Holds.LETTERS), int(Holds.DIGITS), int(Holds.SPACE)
_WEB_URL, _HUGE = int(Holds.WEB_URL), int(Holds.HUGE_NUMBER)

_DATE_WORDS = "jan feb mar apr may jun jul aug sep oct nov dec mon tue wed thu fri sat sun"
_DATES = np.array([int.from_bytes(word.encode()) for word in _DATE_WORDS.split()], np.uint64)


class Traits(NamedTuple):
    """Item `i`, an alert or a pattern, has those from `bounds[i]` to `bounds[i + 1]`."""

    bounds: Ints
    names: Hashes
    kinds: Ints


def shapes_of(encoded: Encoded) -> Hashes:
    """A request's method and path, or the names of a text's lines."""
    if (fields := encoded.fields) is None:
        return np.zeros_like(encoded.fingerprints)
    return np.where(fields.http, fields.routes, fields.shapes)


def traits_of(encoded: Encoded, indicators: Indicators, hits: Hits, wanted: Bools) -> Traits:
    """An alert that is not `wanted` gets none."""
    if (fields := encoded.fields) is None:
        return joined([b""] * len(wanted))
    of_client = (fields.places == HEADER) | (fields.places == COOKIE)
    own = Traits(fields.bounds, fields.names, fields.kinds.view(np.int64) | of_client * OF_CLIENT)
    tags = ((indicators.tags + 1) * (indicators.weights >= ENOUGH)).astype(np.uint64)
    return Traits(
        *_collect(own, hits.bounds, tags[hits.found], *encoded.text, ~fields.http, wanted)
    )


def learnt(before: bytes, traits: Traits, rows: list[int]) -> bytes:
    """A pattern's stored traits, with those of some more alerts."""
    old = joined([before])
    spans = [slice(traits.bounds[row], traits.bounds[row + 1]) for row in rows]
    return _stored(
        np.concatenate([old.names, *(traits.names[span] for span in spans)]),
        np.concatenate([old.kinds, *(traits.kinds[span] for span in spans)]),
    )


def merged(first: bytes, second: bytes) -> bytes:
    return _stored(*joined([first, second])[1:]) if first else second


def _stored(names: Hashes, kinds: Ints) -> bytes:
    """The distinct names in rising order, then all that each has held."""
    distinct, firsts, places = np.unique(names, return_index=True, return_inverse=True)
    held = np.zeros(len(distinct), np.int64)
    np.bitwise_or.at(held, places, kinds)
    kept = np.sort(np.argsort(firsts)[:MOST_TRAITS])
    return distinct[kept].astype("<u8").tobytes() + held[kept].astype("<i8").tobytes()


def joined(stored: list[bytes]) -> Traits:
    names = bytearray().join(each[: len(each) // 2] for each in stored)
    kinds = bytearray().join(each[len(each) // 2 :] for each in stored)
    bounds = np.cumsum([0, *(len(each) // 16 for each in stored)])
    return Traits(bounds, np.frombuffer(names, "<u8"), np.frombuffer(kinds, "<i8"))


@bare
def holds_nothing_new(traits: Traits, alert: int, known: Traits, pattern: int) -> bool:
    names = known.names[known.bounds[pattern] : known.bounds[pattern + 1]]
    kinds = known.kinds[known.bounds[pattern] : known.bounds[pattern + 1]]
    free_form = _is_free_form(kinds)
    for i in range(traits.bounds[alert], traits.bounds[alert + 1]):
        name, holds = traits.names[i], traits.kinds[i]
        loose = free_form or holds & OF_CLIENT != 0
        at = np.searchsorted(names, name)
        if at < len(names) and names[at] == name:
            if holds & ~_like(kinds[at], loose):
                return False
        elif not loose or holds & ~_PLAIN_TEXT:
            return False
    return True


@bare
def _like(held: int, loose: bool) -> int:
    """All that is of one kind with what a field has held."""
    allowed = held | _HARMLESS
    if held & _DIGITS and not held & _LETTERS:
        return allowed | _HUGE * loose
    if loose:
        return allowed | _PLAIN_TEXT
    return allowed | _URL * (held & _WEB_URL != 0) | _PROSE * (held & _SPACE != 0) | _HUGE


@bare
def _is_free_form(kinds: Ints) -> bool:
    fields = 0
    for held in kinds:
        fields += held & (OF_CLIENT | EXACT) == 0
    return fields >= _MANY_FIELDS


@kernel
def _collect(
    fields: Traits,
    tag_bounds: Ints,
    tags: Hashes,
    text: Bytes,
    offsets: Ints,
    wordy: Bools,
    wanted: Bools,
) -> tuple[Ints, Hashes, Ints]:
    most = len(fields.names) + len(tags) + ((np.diff(offsets) // 2 + 1) * (wordy & wanted)).sum()
    names, kinds = np.empty(most, np.uint64), np.full(most, EXACT)
    bounds, count = np.zeros(len(wanted) + 1, np.int64), 0
    for alert in range(len(wanted)):
        if wanted[alert]:
            for i in range(fields.bounds[alert], fields.bounds[alert + 1]):
                names[count], kinds[count] = fields.names[i], fields.kinds[i]
                count += 1
            for i in range(tag_bounds[alert], tag_bounds[alert + 1]):
                names[count] = tags[i]
                count += tags[i] != 0
            if wordy[alert]:
                count += _words(text[offsets[alert] : offsets[alert + 1]], names[count:])
        bounds[alert + 1] = count
    return bounds, names[:count], kinds[:count]


@bare
def _words(text: Bytes, out: Hashes) -> int:
    """Hash each run of letters that is no part of an id or a date. Returns how many there are."""
    count = at = 0
    while at < len(text):
        start, digits, spelt, name = at, 0, np.uint64(0), np.uint64(1)
        while at < len(text) and (IS_LETTER[text[at]] or IS_DIGIT[text[at]]):
            letter = np.uint64(LOWER[text[at]])
            digits += IS_DIGIT[text[at]]
            spelt, name = spelt << np.uint64(8) | letter, combine(name, letter)
            at += 1
        if at - start > 1 and not digits and not (at - start == 3 and spelt in _DATES):
            out[count] = name
            count += 1
        at += at == start
    return count
