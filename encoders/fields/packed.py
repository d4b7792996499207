"""Base64 and hex within a value. What gives text becomes a field beside the value."""

import string

import numpy as np

from encoders.fields.scanning import (
    HEX_VALUE,
    IS_DIGIT,
    LOWER,
    among,
    find_byte,
    first_bit,
    skip,
)
from encoders.fields.tree import DECODED, MOVED, UNPACKED, Tree, add_unnamed
from encoders.kernel import Bools, Bytes, bare, inlined
from encoders.lanes import BLOCK, bytes_between

_SHORTEST_ALONE = 6
_SHORTEST_WITHIN = 16
"""A short run among other text is more likely a word that happens to decode."""
_SHORTEST_HEX_OF_DIGITS = 20
_SHORTEST_IMPURE = 24
_LEAST_TEXT_SHARE = 0.8
"""Of a longer run, so that a serialised object's strings are read."""

_ALPHANUMERIC = string.ascii_uppercase + string.ascii_lowercase + string.digits
_BASE64_RANGES = tuple((low, high) for low, high in (b"AZ", b"az", b"/9", b"++", b"--", b"__"))
_WHOLE_BLOCK = np.uint64((1 << BLOCK) - 1)
_IN_SEGMENT = among(_ALPHANUMERIC + "+-_")
_IS_HEX = among(string.hexdigits)
_IS_TEXT = among(string.printable.strip() + " \t\r\n")
_IS_PADDING = among("=")
_SIX_BITS = np.zeros(256, np.int64)
_SIX_BITS[list(f"{_ALPHANUMERIC}+/-_".encode())] = [*range(64), 62, 63]


@bare
def unpack_runs(tree: Tree, number: int) -> None:
    data, node = tree.data, tree.nodes[number]
    at, end = int(node["start"]), int(node["end"])
    while end - at >= _SHORTEST_ALONE - 2:
        stop = _run_end(data, at, end)
        alone = at == node["start"] and skip(data, stop, end, _IS_PADDING) == end
        long_enough = stop - at >= _SHORTEST_WITHIN or (
            alone and (stop < end or _is_no_word(data, at, stop))
        )
        if long_enough and not _unpack(tree, number, at, stop):
            _unpack_segments(tree, number, at, stop, _IN_SEGMENT)
        at = _next_long_run(data, stop + 1, end)


@inlined
def _run_end(data: Bytes, at: int, end: int) -> int:
    while at < end:
        others = _digits_at(data, at) ^ _WHOLE_BLOCK
        if others:
            return min(at + first_bit(others), end)
        at += BLOCK
    return end


@inlined
def _next_long_run(data: Bytes, at: int, end: int) -> int:
    """Where the next run of `_SHORTEST_WITHIN` digits begins, or `end`."""
    while end - at >= _SHORTEST_WITHIN:
        starts = _digits_at(data, at)
        for length in (1, 2, 4, _SHORTEST_WITHIN - 8):
            starts &= starts >> np.uint64(length)
        if starts:
            at += first_bit(starts)
            break
        at += BLOCK - _SHORTEST_WITHIN + 1
    return at if end - at >= _SHORTEST_WITHIN else end


@inlined
def _digits_at(data: Bytes, at: int) -> np.uint64:
    """A bit for each digit of base64, in either alphabet, in the block that begins at `at`."""
    digits = np.uint64(0)
    for low, high in _BASE64_RANGES:
        digits |= bytes_between(data, at, low, high)
    return digits


@inlined
def _is_no_word(data: Bytes, start: int, end: int) -> bool:
    """A short name often decodes to text by chance. Hex, or a capital within it, is a sign."""
    return end - start >= _SHORTEST_ALONE and (
        _has_capital(data, start + 1, end) or skip(data, start + 2, end, _IS_HEX) == end
    )


@inlined
def _has_capital(data: Bytes, start: int, end: int) -> bool:
    for at in range(start, end, BLOCK):
        capitals = bytes_between(data, at, ord("A"), ord("Z"))
        if capitals:
            return at + first_bit(capitals) < end
    return False


@inlined
def _unpack_segments(tree: Tree, number: int, start: int, end: int, alphabet: Bools) -> None:
    """A slash is a digit of base64, but it also divides a path."""
    at = start if find_byte(tree.data, start, end, ord("/")) < end else end
    while at < end:
        stop = skip(tree.data, at, end, alphabet)
        if stop - at >= _SHORTEST_WITHIN:
            _unpack(tree, number, at, stop)
        at = stop + 1


@bare
def _unpack(tree: Tree, number: int, start: int, end: int) -> bool:
    data, cursor = tree.data, tree.cursor[0]
    first = int(cursor["bytes"])
    if first + end - start > cursor["most_bytes"]:
        cursor["exceeded"] = True
        return False
    last = _text_end(data, first, _from_hex(data, start, end, first))
    if last == first:
        last = _text_end(data, first, _from_base64(data, start, end, first))
    if last == first:
        return False
    cursor["bytes"] = last
    node, child = tree.nodes[number], tree.nodes[add_unnamed(tree, number, first, last)]
    child["source_start"], child["source_end"] = node["source_start"], node["source_end"]
    child["flags"] |= MOVED | DECODED | UNPACKED
    child["depth"] += 1
    return True


@inlined
def _from_hex(data: Bytes, start: int, end: int, out: int) -> int:
    if end - start > 2 and data[start] == ord("0") and LOWER[data[start + 1]] == ord("x"):
        start += 2
    elif end - start < _SHORTEST_HEX_OF_DIGITS and skip(data, start, end, IS_DIGIT) == end:
        return out
    if (end - start) % 2 or skip(data, start, end, _IS_HEX) < end:
        return out
    for at in range(start, end, 2):
        data[out] = HEX_VALUE[data[at]] * 16 + HEX_VALUE[data[at + 1]]
        out += 1
    return out


@inlined
def _from_base64(data: Bytes, start: int, end: int, out: int) -> int:
    if end - start >= _SHORTEST_WITHIN and not _has_capital(data, start, end):
        return out  # It is an id, a path or a media type.
    bits = held = 0
    for at in range(start, end):
        bits, held = (bits << 6 | _SIX_BITS[data[at]]) & 0xFFFF, held + 6
        if held >= 8:
            held -= 8
            data[out] = bits >> held & 255
            out += 1
    # An encoder leaves the spare bits at zero, and most words do not.
    is_word = end - start < _SHORTEST_WITHIN and (held == 6 or bits & (1 << held) - 1 != 0)
    return out - (end - start) * 3 // 4 if is_word else out


@bare
def _text_end(data: Bytes, start: int, end: int) -> int:
    """Where the text in `data[start:end]` ends, once UTF-16 is narrowed; `start` if it is none."""
    wide = end - start >= 8
    for at in range(start + 1, end if wide else start, 2):
        if data[at]:
            wide = False
            break
    if wide:
        for step in range((end - start) // 2):
            data[start + step] = data[start + 2 * step]
        end = start + (end - start) // 2
    needed = (end - start) * (_LEAST_TEXT_SHARE if end - start >= _SHORTEST_IMPURE else 1)
    text, at = 0, start
    while at < end and text + end - at >= needed:
        size = 1 + (data[at] >= 0xC2) + (data[at] >= 0xE0)
        whole = size > 1 and at + size <= end and data[at + 1] >> 6 == data[at + size - 1] >> 6 == 2
        # A few random bytes are too often a valid character.
        whole &= end - start >= 12
        text += size if whole else int(_IS_TEXT[data[at]] or (data[at] == 0 and at > start + 3))
        at += size if whole else 1
    return end if text >= needed else start
