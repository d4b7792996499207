"""Growing the tree: each section is split, and each value decoded and split again."""

import numpy as np

from encoders.fields import messages
from encoders.fields.escapes import undo_others, undo_percent
from encoders.fields.forms import (
    is_form,
    is_multipart,
    is_plain_name,
    split_multipart,
    split_pairs,
)
from encoders.fields.json import is_json, split_json
from encoders.fields.markup import is_xml, split_xml
from encoders.fields.messages import is_status_line, version_start
from encoders.fields.packed import unpack_runs
from encoders.fields.scanning import (
    IS_BLANK,
    IS_LETTER,
    find_byte,
    literal,
    skip,
    starts_with,
    trimmed_end,
)
from encoders.fields.tree import (
    BODY,
    COOKIE,
    CURSOR,
    DECODED,
    HEADER,
    METHOD,
    MOST_BYTES,
    MOST_NODES,
    MOVED,
    NODE,
    PATH,
    QUERY,
    SPLIT,
    TEXT,
    Nodes,
    Tree,
    add,
    add_unnamed,
    next_node,
)
from encoders.kernel import Bools, Bytes, Ints, bare, inlined, kernel
from encoders.lanes import BLOCK

MOST_LAYERS = 8
"""Of escapes on one value, and of documents or base64 within each other."""
ROOM_TO_UNPACK = 3
"""What an alert's base64 and hex decode to may take this many times the alert's size."""

_AMPERSAND, _SEMICOLON = b"&;"
_COOKIE = literal(b"cookie:")


@kernel
def parse(content: Bytes, sections: Ints, alerts: int) -> tuple[Bytes, Nodes, Ints, Bools]:
    """The tree's bytes and nodes, each alert's span of nodes, and which alerts exceed a limit."""
    if len(content) > MOST_BYTES:
        raise MemoryError("a batch has over 2 GiB of content")
    data = np.empty(min((1 + ROOM_TO_UNPACK) * len(content), MOST_BYTES) + BLOCK, np.uint8)
    for at in range(len(content)):
        data[at] = content[at]
    nodes, cursors = np.empty(2 * MOST_NODES + len(content) // 16, NODE), np.zeros(1, CURSOR)
    bounds, exceeded = np.zeros(alerts + 1, np.int64), np.zeros(alerts, np.bool_)
    cursor, last = cursors[0], np.int64(0)
    cursor["bytes"] = len(content)
    for alert in range(alerts):
        first, size = last, 0
        while last < len(sections) and sections[last, messages.ALERT] == alert:
            size += sections[last, messages.END] - sections[last, messages.START]
            last += 1
        cursor["most_nodes"] = cursor["nodes"] + MOST_NODES
        cursor["most_bytes"] = min(cursor["bytes"] + ROOM_TO_UNPACK * size, MOST_BYTES)
        cursor["exceeded"] = False
        if cursor["most_nodes"] >= len(nodes):
            nodes = np.concatenate((nodes, nodes))
        _parse_alert(Tree(data, nodes, cursors), sections[first:last])
        bounds[alert + 1], exceeded[alert] = cursor["nodes"], cursor["exceeded"]
    return data[: cursor["bytes"] + BLOCK], nodes[: bounds[-1]], bounds, exceeded


@bare
def _parse_alert(tree: Tree, sections: Ints) -> None:
    cursor = tree.cursor[0]
    number = int(cursor["nodes"])
    for row in range(len(sections)):
        _add_section(tree, sections[row])
    while number < cursor["nodes"]:
        if not tree.nodes[number]["flags"] & SPLIT:
            _decode(tree, number)
        number += 1


@bare
def _add_section(tree: Tree, section: Ints) -> None:
    data, sort, root = tree.data, section[messages.SORT], next_node(tree)
    start, end, node = section[messages.START], section[messages.END], tree.nodes[root]
    node["source_start"] = section[messages.SOURCE_START]
    node["source_end"] = section[messages.SOURCE_END]
    node["flags"] = SPLIT | (MOVED | DECODED) * (start != node["source_start"])
    start = skip(data, start, end, IS_BLANK)
    end = trimmed_end(data, start, end)
    node["start"], node["end"], node["name_start"], node["name_end"] = start, end, start, start
    node["parent"], node["depth"] = -1, 0
    node["place"] = HEADER if sort == messages.HEAD else TEXT if sort == messages.LINES else BODY
    if sort == messages.HEAD:
        line_end = find_byte(data, start, end, ord("\n"))
        _add_first_line(tree, root, start, trimmed_end(data, start, line_end))
        _add_lines(tree, root, line_end + 1, end)
    elif is_json(data, start, end):
        split_json(tree, root)
    elif is_multipart(data, start, end):
        split_multipart(tree, root)
    elif is_xml(data, start, end):
        split_xml(tree, root)
    elif sort == messages.LINES:
        _add_lines(tree, root, start, end)
    elif is_form(data, start, end):
        split_pairs(tree, root, _AMPERSAND)
    elif start < end:
        add_unnamed(tree, root, start, end)


@bare
def _add_first_line(tree: Tree, root: int, start: int, end: int) -> None:
    data, nodes = tree.data, tree.nodes
    space = end if is_status_line(data, start, end) else skip(data, start, end, IS_LETTER)
    if space > start:
        nodes[add_unnamed(tree, root, start, space)]["place"] = METHOD
    if space == end:
        return
    end = version_start(data, space, end)
    target = skip(data, space, end, IS_BLANK)
    query = find_byte(data, target, end, ord("?"))
    nodes[add_unnamed(tree, root, target, query)]["place"] = PATH
    if query < end:
        _add_list(tree, root, query + 1, end, QUERY, _AMPERSAND)


@bare
def _add_lines(tree: Tree, root: int, at: int, end: int) -> None:
    """Headers, or lines of text. Either may begin with a name and a colon."""
    data, in_head = tree.data, tree.nodes[root]["place"] == HEADER
    at = skip(data, at, end, IS_BLANK)
    while at < end:
        stop = find_byte(data, at, end, ord("\n"))
        last = trimmed_end(data, at, stop)
        colon = find_byte(data, at, last, ord(":"))
        value = skip(data, min(colon + 1, last), last, IS_BLANK)
        named = at < colon < last and (in_head or value > colon + 1)
        if starts_with(data, at, last, _COOKIE):
            _add_list(tree, root, value, last, COOKIE, _SEMICOLON)
        elif named and is_plain_name(data, at, colon):
            add(tree, root, at, colon, value, last)
        elif is_form(data, at, last) and find_byte(data, at, last, ord(" ")) == last:
            _add_list(tree, root, at, last, BODY, _AMPERSAND)
        else:
            add_unnamed(tree, root, at, last)
        at = skip(data, stop, end, IS_BLANK)


@bare
def _add_list(tree: Tree, root: int, start: int, end: int, place: int, separator: int) -> None:
    number = add_unnamed(tree, root, start, end)
    tree.nodes[number]["place"] = place
    tree.nodes[number]["flags"] |= SPLIT
    split_pairs(tree, number, separator)


@inlined
def _decode(tree: Tree, number: int) -> None:
    """Peel off one layer of escapes at a time, since any layer may turn out to be JSON."""
    data, node = tree.data, tree.nodes[number]
    start = int(node["start"])
    for _ in range(MOST_LAYERS if node["depth"] < MOST_LAYERS else 0):
        end = int(node["end"])
        if is_json(data, start, end):
            node["flags"] |= SPLIT
            split_json(tree, number)
            return
        node["end"] = undo_percent(data, start, end)
        if node["end"] == end:
            node["end"] = undo_others(data, start, end)
            if node["end"] == end:
                unpack_runs(tree, number)
                return
            node["flags"] |= DECODED
        node["flags"] |= MOVED
    tree.cursor[0]["exceeded"] = True
