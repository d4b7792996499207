"""The tree that content is taken apart into. Its leaves are the fields."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from encoders.kernel import Bytes, inlined

MOST_NODES = 4096
"""In one alert. An alert with more is partial."""

MOST_BYTES = (1 << 31) - (1 << 10)
"""In one batch, since nodes hold places in 32 bits: several passes wait for them from memory."""

PLACES = ("method", "path", "query", "header", "cookie", "body", "text")
METHOD, PATH, QUERY, HEADER, COOKIE, BODY, TEXT = range(len(PLACES))

SPLIT = 1
"""Its children hold all that it held, so it is no field itself."""
MOVED = 2
"""Decoding has moved its bytes, so its children cannot tell where in the content they were."""
DECODED = 4
"""It was spelt in a way that percent-decoding alone does not undo."""
UNPACKED = 8
"""It was found as base64 or hex."""
PLUS_SIGN, ESCAPED_PERCENT = 16, 32
"""A parameter held `%2B`, or `%25`. Decoding leaves no trace of either."""

NODE = np.dtype(
    [
        *((name, np.int32) for name in ("start", "end", "name_start", "name_end")),
        *((name, np.int32) for name in ("source_start", "source_end", "parent")),
        ("place", np.uint8),
        ("flags", np.uint8),
        ("depth", np.uint8),
    ],
    align=True,
)
"""The value and the name are spans of `Tree.data`; the source is a span of the batch's content."""

CURSOR = np.dtype(
    [
        ("nodes", np.int64),
        ("most_nodes", np.int64),
        ("bytes", np.int64),
        ("most_bytes", np.int64),
        ("exceeded", np.bool_),
    ],
    align=True,
)
"""How many nodes and bytes are in use, and the limits of the alert that is being taken apart."""

Nodes = NDArray[Any]


class Tree(NamedTuple):
    data: Bytes
    """A copy of the content, and room after it. No escape is shorter than what it stands for, so
    values are decoded where they lie. A whole `lanes.BLOCK` may be read from any place in use."""
    nodes: Nodes
    """A parent comes before its children."""
    cursor: NDArray[Any]
    """One `CURSOR`."""


@inlined
def add(tree: Tree, parent: int, name_start: int, name_end: int, start: int, end: int) -> int:
    """Add a child, and return its number. Past the limit, it goes to a spare node."""
    above, number = tree.nodes[parent], next_node(tree)
    node, moved = tree.nodes[number], above["flags"] & MOVED
    node["start"], node["end"] = start, end
    node["name_start"], node["name_end"] = name_start, name_end
    node["source_start"] = above["source_start"] if moved else start
    node["source_end"] = above["source_end"] if moved else end
    node["parent"], node["place"], node["depth"] = parent, above["place"], above["depth"]
    node["flags"] = above["flags"] & ~(SPLIT | PLUS_SIGN | ESCAPED_PERCENT)
    return number


@inlined
def add_unnamed(tree: Tree, parent: int, start: int, end: int) -> int:
    return add(tree, parent, start, start, start, end)


@inlined
def next_node(tree: Tree) -> int:
    cursor = tree.cursor[0]
    number: int = cursor["nodes"]
    if number < cursor["most_nodes"]:
        cursor["nodes"] += 1
    else:
        cursor["exceeded"] = True
    return number
