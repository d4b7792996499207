"""The last step of every reader: what is the same for an alert of any format."""

from datetime import UTC, datetime, tzinfo
from typing import Any

from msgspec import Struct
from msgspec.msgpack import Encoder
from msgspec.structs import astuple, replace
from xxhash import xxh3_128_hexdigest

from alerts.alert import Alert, Details, Evidence
from alerts.content import Content
from alerts.entity import DEFAULT_ENTITY, check_entity
from alerts.http.framing import is_cut_text
from alerts.limits import MAX_CONTENT_BYTES, MAX_TEXT
from alerts.overrides import Overrides
from alerts.times import Inferred, exact, read_time, spell

_pack = Encoder().encode
_WITHOUT_HOST = Details.__struct_fields__.index("host")
_WITH_HOST = Details.__struct_fields__.index("user") + 1


class ReadContext(Struct, gc=False):
    """What is known of a record from outside it."""

    entity: str | None
    """None leaves it to the record."""
    zone: tzinfo = UTC
    now: float | None = None
    received: float | None = None
    """Kafka's timestamp, in seconds. Like `now`, it gives a missing year; it also stands in."""
    day_first: bool | None = None
    shipper_host: str | None = None
    shipper_stamp: str | None = None
    overrides: Overrides | None = None


def assemble(
    context: ReadContext,
    details: Details,
    evidence: Evidence,
    content: bytes,
    stamp: str | None,
    own_id: str | None = None,
    serial: Any = None,
    partial: bool = False,
    entity: str | None = None,
    excerpt: bool = False,
) -> Alert:
    """`serial` is whatever else tells apart two alerts that have no id of their own."""
    entity = context.entity or check_entity(entity or DEFAULT_ENTITY)
    if given := context.overrides:
        details = replace(details, **given.details)
        stamp, own_id = given.stamp or stamp, given.id or own_id
        if given.content:
            evidence, content = "payload", given.content
            partial = partial or is_cut_text(content)
    extra = wall_clock = None
    moment = stated = exact(stamp) if stamp else None
    if moment is None and (stamp or context.shipper_stamp):
        moment, inferred = _infer_time(stamp, context)
        if inferred:
            extra = {"time_inferred": inferred, "time_original": stamp or context.shipper_stamp}
        else:
            stated = moment
        if moment and inferred == "zone":
            # A spreadsheet respells such a time, and the zone is only a setting.
            wall_clock = moment.astimezone(context.zone).replace(tzinfo=None).isoformat()
    if not own_id or len(own_id) > MAX_TEXT:
        # Of what was read and not of the bytes, so that no envelope and no label changes it.
        when = stated or wall_clock or stamp or context.shipper_stamp
        own_id = computed_id(id_source(entity, own_id or None, details, when, serial), content)
    if context.shipper_host and details.sensor is None:
        details = replace(details, sensor=context.shipper_host)
    if len(content) > MAX_CONTENT_BYTES:
        content, partial = content[:MAX_CONTENT_BYTES], True
    elif not content:
        evidence, excerpt = "metadata", False
    time = spell(moment) if moment else None
    return Alert(own_id, entity, details, evidence, content, time, partial, extra, excerpt)


def id_source(entity: str, own_id: str | None, details: Details, when: Any, serial: Any) -> bytes:
    # Stored labels and tickets hold these ids, so a new detail must not change them.
    named = astuple(details)[: _WITH_HOST if details.host or details.user else _WITHOUT_HOST]
    return _pack((entity, own_id, named, when, serial))


def computed_id(source: bytes, content: bytes) -> str:
    return xxh3_128_hexdigest(source + content)


def assemble_content(
    context: ReadContext,
    details: Details,
    content: Content,
    stamp: str | None,
    own_id: str | None = None,
    serial: Any = None,
    evidence: Evidence = "rebuilt",
) -> Alert:
    scored, partial, excerpt = bytes(content), content.partial, content.excerpt
    return assemble(
        context, details, evidence, scored, stamp, own_id, serial, partial, None, excerpt
    )


def _infer_time(stamp: str | None, context: ReadContext) -> tuple[datetime | None, Inferred | None]:
    zone, near = context.zone, context.received or context.now
    shipped, inferred = read_time(context.shipper_stamp or "", zone, near)
    if not stamp:  # Fluent Bit and Filebeat move the sensor's time to a field of their own.
        return shipped, inferred
    if shipped and inferred != "year":
        near = shipped.timestamp()
    moment, inferred = read_time(stamp, zone, near, context.day_first)
    if moment is None and (arrival := shipped or _received(context)):
        return arrival, "arrival"
    return moment, inferred


def _received(context: ReadContext) -> datetime | None:
    # A producer may set any timestamp, and Kafka gives -1 for none.
    if context.received is None or not 0 < context.received < 1e11:
        return None
    return datetime.fromtimestamp(context.received, UTC)
