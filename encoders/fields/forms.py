"""Lists of `name=value`: query strings, forms and cookies, and the parts of a multipart form."""

from encoders.fields.escapes import undo_percent
from encoders.fields.scanning import (
    IS_BLANK,
    IS_IN_NAME,
    LOWER,
    find,
    find_byte,
    find_either,
    literal,
    skip,
    starts_with,
    trimmed_end,
)
from encoders.fields.tree import ESCAPED_PERCENT, MOVED, PLUS_SIGN, Tree, add, add_unnamed
from encoders.kernel import Bytes, bare, inlined

_LONGEST_NAME = 128
_LONGEST_BOUNDARY = 80
_IN_ENCODED_NAME = IS_IN_NAME.copy()
_IN_ENCODED_NAME[list(b"%+$")] = True
_PROTOTYPE = literal(b"__proto__")
_DASHES, _PART_HEADER = literal(b"--"), literal(b"content-")
_NAME, _FILE_NAME = literal(b' name="'), literal(b' filename="')


@bare
def is_plain_name(data: Bytes, start: int, end: int) -> bool:
    """Any other name could be an attack itself, and so is judged as a value."""
    plain = end - start <= _LONGEST_NAME and skip(data, start, end, IS_IN_NAME) == end
    return plain and find(data, start, end, _PROTOTYPE) == end


@bare
def is_form(data: Bytes, start: int, end: int) -> bool:
    stop = skip(data, start, min(end, start + _LONGEST_NAME), _IN_ENCODED_NAME)
    # Base64 ends in `=`, and has no value after it.
    return start < stop < end - 1 and data[stop] == ord("=") and data[stop + 1] != ord("=")


@bare
def split_pairs(tree: Tree, parent: int, separator: int) -> None:
    data = tree.data
    at, end = int(tree.nodes[parent]["start"]), int(tree.nodes[parent]["end"])
    while at < end:
        stop = find_either(data, at, end, separator, ord("\n"))
        # Beacons send several forms in one body, one on each line.
        while stop < end and data[stop] != separator and not is_form(data, stop + 1, end):
            stop = find_either(data, stop + 1, end, separator, ord("\n"))
        at = skip(data, at, stop, IS_BLANK)
        if at < stop:
            _add_pair(tree, parent, at, trimmed_end(data, at, stop))
        at = stop + 1


@inlined
def _add_pair(tree: Tree, parent: int, start: int, end: int) -> None:
    data = tree.data
    equals = find_byte(data, start, end, ord("="))
    if equals == end or (equals - start >= 16 and not is_form(data, start, end)):
        add_unnamed(tree, parent, start, end)
        return
    name_end = undo_percent(data, start, equals)
    if is_plain_name(data, start, name_end):
        node = tree.nodes[add(tree, parent, start, name_end, equals + 1, end)]
        node["flags"] |= _traceless_escapes(data, equals + 1, end)
        return
    node = tree.nodes[add_unnamed(tree, parent, start, end)]
    for at in range(equals, end):
        data[name_end + at - equals] = data[at]
    node["end"] = name_end + end - equals
    node["flags"] |= MOVED


@inlined
def _traceless_escapes(data: Bytes, start: int, end: int) -> int:
    flags, at = 0, find_byte(data, start, end, ord("%"))
    while at < end - 2:
        if data[at + 1] == ord("2"):
            flags |= PLUS_SIGN * (LOWER[data[at + 2]] == ord("b"))
            flags |= ESCAPED_PERCENT * (data[at + 2] == ord("5"))
        at = find_byte(data, at + 1, end, ord("%"))
    return flags


@bare
def is_multipart(data: Bytes, start: int, end: int) -> bool:
    line_end = find_byte(data, start, min(end, start + _LONGEST_BOUNDARY), ord("\n"))
    return starts_with(data, start, end, _DASHES) and starts_with(
        data, line_end + 1, end, _PART_HEADER
    )


@bare
def split_multipart(tree: Tree, parent: int) -> None:
    """The first line is the boundary. Each part's header lines are fields, as is its content."""
    data = tree.data
    start, end = int(tree.nodes[parent]["start"]), int(tree.nodes[parent]["end"])
    boundary = data[start : trimmed_end(data, start, find_byte(data, start, end, ord("\n")))]
    add_unnamed(tree, parent, start, start + len(boundary))
    at = start + len(boundary)
    while at < end:
        stop = at
        while stop < end and not _holds(data, stop + 1, end, boundary):
            stop = find_byte(data, stop + 1, end, ord("\n"))
        _add_part(tree, parent, skip(data, at, stop, IS_BLANK), trimmed_end(data, at, stop))
        at = stop + 1 + len(boundary)
        at += len(_DASHES) * starts_with(data, at, end, _DASHES)


@bare
def _add_part(tree: Tree, parent: int, at: int, end: int) -> None:
    data, name_start, name_end = tree.data, at, at
    while starts_with(data, at, end, _PART_HEADER):
        stop = find_byte(data, at, end, ord("\n"))
        rest, last = at, trimmed_end(data, at, stop)
        named = find(data, at, last, _NAME) + len(_NAME)
        if named < last:
            close = find_byte(data, named, last, ord('"'))
            if is_plain_name(data, named, close):
                add_unnamed(tree, parent, at, named - len(_NAME))
                name_start, name_end, rest = named, close, close + 1
        if starts_with(data, rest + 1, last, _FILE_NAME) and data[last - 1] == ord('"'):
            first = rest + 1 + len(_FILE_NAME)
            add(tree, parent, rest + 2, first - 2, first, max(first, last - 1))
        elif rest < last:
            add_unnamed(tree, parent, rest, last)
        at = stop + 1
    at = skip(data, min(at, end), end, IS_BLANK)
    if at < end or name_end > name_start:
        add(tree, parent, name_start, name_end, at, end)


@inlined
def _holds(data: Bytes, at: int, end: int, boundary: Bytes) -> bool:
    matched = 0
    while matched < min(len(boundary), end - at) and data[at + matched] == boundary[matched]:
        matched += 1
    return matched == len(boundary)
