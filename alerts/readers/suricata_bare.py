"""The typed shortcut for EVE just as Suricata wrote it. It gives what `suricata.read` would."""

from functools import lru_cache
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Raw, Struct, UnsetType, ValidationError, defstruct, to_builtins
from msgspec.json import Decoder, decode
from msgspec.structs import astuple
from pybase64 import b64decode

from alerts.alert import Alert, Details, Direction, Evidence
from alerts.assembly import ReadContext, assemble
from alerts.content import Content
from alerts.fields import (
    Port,
    Record,
    ShortText,
    by_priority,
    protocol,
    raw,
    techniques,
)
from alerts.limits import MAX_DEPTH
from alerts.readers.suricata import BLOCKED, FOREIGN, OTHER_EVENTS
from alerts.readers.suricata_content import SECTIONS, content_of, payload_is_cut

_ABSENT = Raw()
_FOR_UNWRAP = ("Entity", "ENTITY", "_raw")
"""Fields that only the general reader takes into account."""
_SEVERITIES = {priority: by_priority(priority) for priority in (None, *range(256))}


class _Tags(Struct, gc=False):
    mitre_technique_id: tuple[ShortText, ...] = ()


class _Rule(Struct, gc=False):
    signature_id: int
    action: str | None = None
    signature: ShortText | None = None
    severity: Annotated[int, Meta(ge=0, le=255)] | None = None
    metadata: _Tags | None = None


class _Fate(Struct, gc=False):
    action: str | None = None


class _Http(Struct, gc=False, forbid_unknown_fields=True):
    """What Suricata logs of HTTP/1 by default."""

    hostname: str | UnsetType = UNSET
    http_port: int | UnsetType = UNSET
    url: str | UnsetType = UNSET
    http_user_agent: str | UnsetType = UNSET
    xff: str | UnsetType = UNSET
    http_content_type: str | UnsetType = UNSET
    http_refer: str | UnsetType = UNSET
    http_method: str | UnsetType = UNSET
    protocol: Literal["HTTP/1.1", "HTTP/1.0"] | UnsetType = UNSET
    status: int | UnsetType = UNSET
    redirect: str | UnsetType = UNSET
    length: int | UnsetType = UNSET


class _Usual(Struct, gc=False):
    """In the order in which Suricata writes them, which msgspec looks up quickest."""

    timestamp: ShortText
    flow_id: int | None = None
    pcap_cnt: int | None = None
    in_iface: Raw = _ABSENT
    event_type: str | None = None
    src_ip: ShortText | None = None
    src_port: Port | None = None
    dest_ip: ShortText | None = None
    dest_port: Port | None = None
    proto: ShortText | None = None
    tx_id: int | None = None
    alert: _Rule | None = None
    verdict: _Fate | None = None
    http: _Http | None = None
    app_proto: Raw = _ABSENT
    direction: Direction | None = None
    flow: Raw = _ABSENT
    payload: str | None = None
    payload_printable: Raw = _ABSENT
    payload_length: Annotated[int, Meta(le=1 << 32)] = 0
    stream: int = 0
    packet: Raw = _ABSENT
    packet_info: Raw = _ABSENT
    host: ShortText | None = None
    id: str | None = None
    entity: str | None = None


_UNREAD = ("pkt_src", "community_id", "vlan", "icmp_type", "icmp_code", "ip_v", "label", "family")
# Refusing unknown fields is the quickest way to learn that an event has no section.
_Plain = defstruct(
    "_Plain",
    [(name, Raw, _ABSENT) for name in _UNREAD],
    bases=(_Usual,),
    forbid_unknown_fields=True,
    gc=False,
)
_Event = defstruct(
    "_Event",
    # A value under a foreign name does not fit `None`, which leaves its record to `read`.
    [("http", Raw, _ABSENT)]
    + [(name, Raw, _ABSENT) for name in SECTIONS]
    + [(name.replace(".", "__"), None, None) for name in (*FOREIGN, *_FOR_UNWRAP)],
    bases=(_Usual,),
    rename=lambda name: name.replace("__", "."),
    gc=False,
)
_FIRST_SECTION = len(_Usual.__struct_fields__)
_decode_plain: Any = Decoder(_Plain).decode
_decode_event: Any = Decoder(_Event).decode
_decode_record = Decoder(Record).decode


def read_bare(data: bytes, context: ReadContext) -> list[Alert] | None:
    """None leaves the record to the general reader. See `alerts.formats`."""
    try:
        event: _Usual = _decode_plain(data)
        plain = True
    except ValidationError:
        event, plain = _decode_event(data), False
        # No deeper than it has brackets, and `replace` is the quickest way to count those.
        if len(data) - len(data.replace(b"{", b"").replace(b"[", b"")) > MAX_DEPTH:
            return None
    if event.event_type in OTHER_EVENTS:
        return None if event.flow_id is None else []
    if (rule := event.alert) is None or (event.payload is None and event.packet):
        return None
    payload = b64decode(event.payload, None, True) if event.payload else b""
    if not payload and event.payload_printable:
        payload = raw(decode(event.payload_printable))
    evidence: Evidence = "payload"
    if plain and (event.http is None or _shows(payload, event.direction, event.http)):
        partial = payload_is_cut(payload, event.stream != 0)
        scored, excerpt = payload, False
    elif event.direction is None and payload.startswith(b"HTTP/"):
        return None
    else:
        evidence, content = _content(event, payload, plain)
        scored, partial, excerpt = bytes(content), content.partial, content.excerpt
    if event.payload_length and 0 < len(payload) < event.payload_length:
        partial = True
    serial = (
        None if event.tx_id is None else f"{event.tx_id}",
        None if event.pcap_cnt is None else f"{event.pcap_cnt}",
    )
    details, stamp = _details(event, rule), event.timestamp
    alert = assemble(
        context, details, evidence, scored, stamp, event.id, serial, partial, event.entity, excerpt
    )
    return [alert]


def _content(event: Any, payload: bytes, plain: bool) -> tuple[Evidence, Content]:
    if plain:
        http, sections = to_builtins(event.http), {}
    else:
        http = _decode_record(event.http) if event.http else {}
        logged = zip(SECTIONS, astuple(event)[_FIRST_SECTION:], strict=False)
        sections = {name: decode(one) for name, one in logged if one is not _ABSENT}
    return content_of(payload, event.stream != 0, event.direction, http, sections)


def _details(event: _Usual, rule: _Rule) -> Details:
    if event.direction == "to_client":
        event.src_ip, event.dest_ip = event.dest_ip, event.src_ip
        event.src_port, event.dest_port = event.dest_port, event.src_port
    return Details(
        "suricata",
        f"{rule.signature_id}",
        rule.signature or None,
        _SEVERITIES[rule.severity],
        event.host or None,
        event.src_ip or None,
        event.src_port,
        event.dest_ip or None,
        event.dest_port,
        protocol(event.proto),
        None if event.flow_id is None else f"{event.flow_id}",
        None,
        None,
        _techniques(rule.metadata.mitre_technique_id) if rule.metadata else (),
        True if event.verdict and event.verdict.action == "drop" else BLOCKED.get(rule.action),
        event.direction,
    )


@lru_cache(maxsize=1024)
def _techniques(tags: tuple[str, ...]) -> tuple[str, ...]:
    return techniques(list(tags))


def _shows(payload: bytes, way: Direction | None, http: _Http) -> bool:
    """Whether the payload is a request that holds all that was decoded, as most do."""
    seen = payload.decode("utf-8", "surrogateescape")
    if not seen or way == "to_client" or seen.startswith("HTTP/"):
        return False
    return (
        (not http.url or http.url in seen)
        and (not http.http_user_agent or http.http_user_agent in seen)
        and (not http.hostname or http.hostname in seen)
        and (not http.http_method or http.http_method in seen)
        and (not http.http_refer or http.http_refer in seen)
        and (not http.xff or http.xff in seen)
    )
