"""The shortcut for a record that a shipper has wrapped in JSON, or added fields to.

It takes off the shipper's part and leaves the rest to a format's own shortcut. It gives what
`envelopes.unwrap` and that format's `read` would, and passes on whatever is less than plain.
"""

from typing import NamedTuple

from msgspec import Raw
from msgspec.json import Decoder, encode

from alerts.envelopes import Envelope, is_plain_wrapper, shipper_of
from alerts.fields import Record
from alerts.files.flattened import nested
from alerts.limits import MAX_DEPTH

_OF_BEATS = frozenset(
    {"@timestamp", "@metadata", "@version", "agent", "ecs", "host", "input", "log", "message"}
    | {"cloud", "container", "fields", "kubernetes", "tags"}
)
"""What Beats and Logstash add. No format is known by these names."""
_OF_THE_FILE = frozenset({"file", "flags", "offset"})

decode_record = Decoder(Record).decode
_decode_members = Decoder(dict[str, Raw]).decode


class Shipped(NamedTuple):
    bare: bytes
    """The sensor's record."""
    envelope: Envelope
    wrapped: bool
    """If not, the envelope's one layer is the record itself."""


def peel(data: bytes, left_out: str | None) -> Shipped | None:
    """Raises ValueError unless the bytes are one JSON object.

    A native record loses its member `left_out`, since its shortcut refuses any that it lacks.
    """
    # No deeper than it has brackets, and `replace` is the quickest way to count those.
    if len(data) - len(data.replace(b"{", b"").replace(b"[", b"")) > MAX_DEPTH:
        return None
    outer = decode_record(data)
    if isinstance(message := outer.get("message"), str) and "alert" not in outer:
        if outer.keys() <= _OF_BEATS or is_plain_wrapper(outer):
            return Shipped(message.encode(), Envelope().around(outer), True)
        return None
    if isinstance(outer.get("json"), dict) and outer.keys() - _OF_BEATS == {"json"}:
        log = outer.get("log", {})
        if "message" in outer or not isinstance(log, dict) or not log.keys() <= _OF_THE_FILE:
            return None
        return Shipped(bytes(_decode_members(data)["json"]), Envelope().around(outer), True)
    if not outer.keys().isdisjoint(("event", "event.original", "_raw")) or nested(outer):
        return None
    if isinstance(outer.get("host"), dict) and isinstance(outer.get("alert"), dict):
        data = encode({k: v for k, v in _decode_members(data).items() if k not in _OF_BEATS})
    elif left_out in outer and "alert" not in outer:
        data = encode({k: v for k, v in _decode_members(data).items() if k != left_out})
    return Shipped(data, Envelope((outer,), *shipper_of(outer, Envelope())), False)
