"""A batch's content as fields, in arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alerts.alert import Alert
from encoders.alert_columns import AlertColumns
from encoders.fields import messages, naming
from encoders.fields.bodies import unwrap
from encoders.fields.parsing import parse
from encoders.fields.tree import DECODED, HEADER, PLACES, SPLIT, Nodes
from encoders.fields.values import Values, distinct_values
from encoders.kernel import Bools, Bytes, Hashes, Ints, bare, kernel
from encoders.key import KEY_BYTES, Key
from encoders.normalise import append_normalised
from encoders.siphash import hash_text, salt_of
from encoders.text import Text

_LASTING = Key(bytes(KEY_BYTES))


class Field(NamedTuple):
    """One field, for people to read."""

    place: str
    name: str
    """The names from the outermost in, with dots between. It may be empty."""
    value: bytes
    start: int
    end: int
    """It was decoded from `content[start:end]`."""


@dataclass(frozen=True)
class Fields:
    """Alert `i` has the fields from `bounds[i]` to `bounds[i + 1]`.

    `names`, `routes` and `shapes` are the same under every key, so what is stored by them outlasts
    a rotation. They must not leave the home.
    """

    bounds: Ints
    names: Hashes
    """Of each field's place and whole path of names, with digits folded."""
    numbers: Ints
    """Each field's place in `values`."""
    values: Values
    routes: Hashes
    """Of each alert's method and path, with ids folded."""
    shapes: Hashes
    """Of each alert's route and the set of its fields' names, headers and cookies aside."""
    partial: Bools
    """The alert declares an encoding that could not be undone, or exceeds a limit."""
    places: Bytes
    """Each field's index into `PLACES`."""
    http: Bools
    """Whether each alert holds an HTTP message."""
    _content: Text
    _data: Bytes
    _nodes: Nodes
    _leaves: Ints

    @property
    def kinds(self) -> Hashes:
        """What each field holds, as bits of `Holds`."""
        return self.values.kinds.take(self.numbers)

    @property
    def name_text(self) -> Text:
        """The name of each field, and of each thing that holds fields, with digits folded."""
        return Text(*naming.folded_names(self._data, self._nodes))

    @property
    def route_text(self) -> Text:
        return Text(*naming.routes(self._data, self._nodes, self._leaves, self.places, self.bounds))

    def under(self, chosen: Bools) -> Bools:
        """Whether each field is, or lies within, one of those that are chosen from `name_text`."""
        found, nodes = chosen[self._leaves], self._nodes["parent"][self._leaves]
        while (within := nodes >= 0).any():
            found[within] |= chosen[nodes[within]]
            nodes[within] = self._nodes["parent"][nodes[within]]
        return found

    def searchable(self) -> Text:
        """Each alert's content, followed by what only its fields show, normalised."""
        joined = _with_decoded(*self._content, self._data, self._nodes, self._leaves, self.bounds)
        return Text(*joined)

    def of_alert(self, alert: int) -> list[Field]:
        origin = int(self._content.offsets[alert])
        return [
            Field(
                PLACES[node["place"]],
                self._name(node),
                self._data[node["start"] : node["end"]].tobytes(),
                int(node["source_start"]) - origin,
                int(node["source_end"]) - origin,
            )
            for node in self._nodes[self._leaves[self.bounds[alert] : self.bounds[alert + 1]]]
        ]

    def _name(self, node: np.void) -> str:
        names = [self._data[node["name_start"] : node["name_end"]].tobytes()]
        while node["parent"] >= 0:
            node = self._nodes[node["parent"]]
            names.append(self._data[node["name_start"] : node["name_end"]].tobytes())
        return b".".join(filter(None, reversed(names))).decode(errors="replace")


def split(key: Key, alerts: Sequence[Alert]) -> Fields:
    content = AlertColumns.of(alerts).content
    sections = messages.sections(*content)
    pieces, size, partial = [content.data], len(content.data), np.zeros(len(alerts), np.bool_)
    for row in np.flatnonzero(sections[:, messages.SORT] == messages.WRAPPED_BODY).tolist():
        alert, _, start, end, *_ = sections[row].tolist()
        head, body = (
            content.data[sections[row - 1, messages.START] : start],
            content.data[start:end],
        )
        plain, whole = unwrap(head.tobytes(), body.tobytes(), alerts[alert].evidence != "payload")
        partial[alert] |= not whole
        if plain != body.tobytes():
            sections[row, messages.START : messages.END + 1] = size, size + len(plain)
            pieces.append(np.frombuffer(plain, np.uint8))
            size += len(plain)
    unwrapped = np.concatenate(pieces) if len(pieces) > 1 else content.data
    return _fields(key, content, unwrapped, sections, partial)


def _fields(key: Key, content: Text, unwrapped: Bytes, sections: Ints, partial: Bools) -> Fields:
    data, nodes, node_bounds, exceeded = parse(unwrapped, sections, len(partial))
    firsts, name_of = naming.distinct_names(data, nodes)
    folded, salt = Text(*naming.folded_names(data, nodes.take(firsts))), salt_of(key)
    hashes = hash_text(_LASTING, folded)
    paths, lasts, private = naming.name_nodes(nodes, name_of, *folded, hashes, salt)
    leaves, bounds, places, http = _leaves(nodes, node_bounds)
    values, numbers = distinct_values(key, data, nodes, leaves, lasts, private)
    names = paths.take(leaves)
    routes = hash_text(_LASTING, Text(*naming.routes(data, nodes, leaves, places, bounds)))
    shapes, partial = naming.shapes(routes, places, names, bounds, salt), partial | exceeded
    hidden = (content, data, nodes, leaves)
    return Fields(bounds, names, numbers, values, routes, shapes, partial, places, http, *hidden)


@kernel
def _leaves(nodes: Nodes, node_bounds: Ints) -> tuple[Ints, Ints, Bytes, Bools]:
    """The nodes that are fields, and `bounds`, `places` and `http` of `Fields`."""
    leaves, places = np.empty(len(nodes), np.int64), np.empty(len(nodes), np.uint8)
    bounds, http, count = np.zeros_like(node_bounds), np.zeros(len(node_bounds) - 1, np.bool_), 0
    for alert in range(len(http)):
        for number in range(node_bounds[alert], node_bounds[alert + 1]):
            node = nodes[number]
            if not node["flags"] & SPLIT:
                leaves[count], places[count] = number, node["place"]
                http[alert] |= nodes[node["parent"]]["place"] == HEADER
                count += 1
        bounds[alert + 1] = count
    return leaves[:count], bounds, places[:count], http


@kernel
def _with_decoded(
    content: Bytes, offsets: Ints, data: Bytes, nodes: Nodes, leaves: Ints, bounds: Ints
) -> tuple[Bytes, Ints]:
    out, ends = np.empty(len(content) + len(data) + len(leaves), np.uint8), np.zeros_like(offsets)
    _write_with_decoded(content, offsets, data, nodes, leaves, bounds, out, ends)
    return out[: ends[-1]], ends


@bare
def _write_with_decoded(
    content: Bytes,
    offsets: Ints,
    data: Bytes,
    nodes: Nodes,
    leaves: Ints,
    bounds: Ints,
    out: Bytes,
    ends: Ints,
) -> None:
    for alert in range(len(offsets) - 1):
        own = out[ends[alert] :]
        size = append_normalised(content[offsets[alert] : offsets[alert + 1]], own, 0)
        for number in leaves[bounds[alert] : bounds[alert + 1]]:
            node = nodes[number]
            if node["flags"] & DECODED:
                own[size] = ord("&")
                size = append_normalised(data[node["start"] : node["end"]], own, size + 1)
        ends[alert + 1] = ends[alert] + size
