"""From bytes to alerts: a Kafka message, a request's body, or a file of any length."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple

from msgspec import Struct, json
from msgspec.structs import replace

from alerts.alert import Alert
from alerts.assembly import ReadContext
from alerts.columns import WANTED, Columns
from alerts.entity import DEFAULT_ENTITY, check_entity
from alerts.envelopes import Envelope, Found, split, unwrap
from alerts.errors import LimitError, RecordError
from alerts.fields import by_plain_name, pick, text
from alerts.files.framing import Frame, Frames
from alerts.files.sources import decompressed, limited, pieces
from alerts.files.tables import read_records
from alerts.formats import SHORTCUTS, Shortcuts
from alerts.limits import (
    MAX_RECORD_BYTES,
    MAX_REQUEST_ALERTS,
    MAX_REQUEST_BYTES,
    MAX_REQUEST_EVENTS,
    TOO_LARGE,
)
from alerts.parsing import as_text
from alerts.readers import cicflowmeter
from alerts.shipped import decode_record, peel

_BATCH = 8192
OUR_COLUMNS = Columns()
_BARE = Envelope()
_GIVE_UP_AFTER = 10_000
"""Unreadable records, with no readable one before them: this is not a file of alerts."""


class Unreadable(Struct, frozen=True, gc=False):
    line: int
    error: str


class Batch(Struct):
    alerts: Sequence[Alert] = ()
    skipped: int = 0
    """Events that are not alerts."""
    errors: list[Unreadable] = []


class AlertEntry(NamedTuple):
    """An alert with the record that it was read from, for those who need other fields of it."""

    line: int
    alert: Alert
    found: Found


class Reader:
    """Recognises each record's format and envelope by itself.

    `zone` is for sensors that log none. `entity_field` names the envelope field that holds the
    entity where the caller gives none, and `passthrough` those to copy into the verdict.
    """

    def __init__(
        self,
        zone: tzinfo = UTC,
        entity_field: str | None = None,
        passthrough: Sequence[str] = (),
        columns: Columns = OUR_COLUMNS,
    ) -> None:
        self._zone = zone
        self._entity_field = entity_field
        self._passthrough = tuple(passthrough)
        self._columns = columns
        self._renaming = bool(columns.renames or columns.encoding)
        self._needs_envelope = bool(entity_field or passthrough)
        self._bare = Shortcuts(SHORTCUTS)
        quick = (self._shipped,) if self._needs_envelope else (*SHORTCUTS, self._shipped)
        self._by_shortcut = Shortcuts(() if self._renaming else quick).read
        self._left_out = _unread_member(entity_field) if entity_field else None

    def read(self, data: bytes, entity: str | None, received: float | None = None) -> list[Alert]:
        """A Kafka message's alerts. `received` is its timestamp, in seconds."""
        if len(data) > MAX_RECORD_BYTES:
            raise RecordError(TOO_LARGE)
        checked = None if entity is None else check_entity(entity)
        context = ReadContext(checked, self._zone, None, received)
        if (alerts := self._by_shortcut(data, context)) is not None:
            return alerts
        values, envelope = split(as_text(data), _BARE)
        found = [found for value in values for found in unwrap(value, envelope)]
        return [alert for one in found if (alert := self._alert(one, context))]

    def batches(
        self, chunks: Iterable[bytes], entity: str | None, now: datetime | Callable[[], datetime]
    ) -> Iterator[Batch]:
        """A file's alerts, as many at a time as have arrived.

        `now` gives the year where a sensor does not. A pipe may stay open for days: pass a clock.
        """
        readable = unreadable = 0
        for frames in self._frames(chunks):
            context = self._context(entity, now() if callable(now) else now)
            for at in range(0, len(frames.lines), _BATCH):
                lines, records = frames.lines[at : at + _BATCH], frames.records[at : at + _BATCH]
                batch = self._batch(Frames(lines, records), context)
                readable += len(batch.alerts) + batch.skipped
                unreadable += len(batch.errors)
                yield batch
                if not readable and unreadable > _GIVE_UP_AFTER:
                    raise LimitError(f"none of the first {_GIVE_UP_AFTER:,} records can be read")

    def body(self, data: bytes, entity: str, now: datetime) -> Batch:
        """A request's alerts: one record, or anything that a file may hold."""
        context = self._context(entity, now)
        if len(data) <= MAX_RECORD_BYTES and (quick := self._by_shortcut(data, context)):
            return Batch(quick)
        alerts: list[Alert] = []
        whole = Batch(alerts)
        for batch in self.batches(request_chunks(data), entity, now):
            alerts += batch.alerts
            whole.skipped += batch.skipped
            whole.errors += batch.errors
            check_request_size(len(alerts) + len(whole.errors), whole.skipped)
        return whole

    def entries(
        self, chunks: Iterable[bytes], entity: str | None, now: datetime
    ) -> Iterator[AlertEntry | Unreadable | None]:
        """Each record of a file of labels, in full. None stands for an event that is no alert."""
        context = self._context(entity, now)
        for frames in self._frames(chunks):
            for line, frame in zip(*frames, strict=True):
                yield from self._entries(line, frame, context, renaming=True)

    def _context(self, entity: str | None, now: datetime) -> ReadContext:
        checked = None if entity is None else check_entity(entity)
        return ReadContext(checked, self._zone, now.timestamp(), None, self._columns.day_first)

    def _frames(self, chunks: Iterable[bytes]) -> Iterator[Frames]:
        return read_records(chunks, self._columns.is_header, WANTED, self._columns.text_column)

    def _shipped(self, data: bytes, context: ReadContext) -> list[Alert] | None:
        if (shipped := peel(data, self._left_out)) is None or (
            shipped.bare is data and not self._needs_envelope
        ):
            return None
        bare, envelope, wrapped = shipped
        entity = context.entity
        if entity is None and self._entity_field is not None:
            entity = _entity_in(envelope, self._entity_field)
        elif (
            entity is None
            and (named := by_plain_name(envelope.layers[0]).get("entity")) is not None
        ):
            entity = check_entity((text(named) or "").strip())
        context = replace(
            context, entity=entity, shipper_host=envelope.host, shipper_stamp=envelope.stamp
        )
        alerts = self._bare.read(bare, context)
        if not (alerts and self._passthrough):
            return alerts
        layers = (*envelope.layers, decode_record(bare)) if wrapped else envelope.layers
        return [self._passing(alert, Envelope(layers)) for alert in alerts]

    def _by_row(self, row: Frame, context: ReadContext) -> list[Alert] | None:
        """Flows come by the million, and a table of them has no envelopes to look for."""
        as_it_is = not (self._needs_envelope or self._renaming)
        if as_it_is and isinstance(row, dict) and cicflowmeter.recognises(row):
            with suppress(RecordError):
                return [cicflowmeter.read(row, context)]
        return None

    def _batch(self, frames: Frames, context: ReadContext) -> Batch:
        alerts: list[Alert] = []
        batch, by_shortcut, by_row = Batch(alerts), self._by_shortcut, self._by_row
        for line, frame in zip(*frames, strict=True):
            quick = by_shortcut(frame, context) if type(frame) is bytes else by_row(frame, context)
            if quick:
                alerts += quick
                continue
            slow = self._entries(line, frame, context, self._renaming) if quick is None else [None]
            for entry in slow:
                if entry is None:
                    batch.skipped += 1
                elif isinstance(entry, AlertEntry):
                    alerts.append(entry.alert)
                else:
                    batch.errors.append(entry)
        return batch

    def _entries(
        self, line: int, frame: Frame, context: ReadContext, renaming: bool
    ) -> Iterator[AlertEntry | Unreadable | None]:
        try:
            if isinstance(frame, RecordError):
                raise frame
            row = isinstance(frame, dict)
            values, envelope = (
                ([frame], _BARE) if isinstance(frame, dict) else split(as_text(frame), _BARE)
            )
        except RecordError as error:
            yield Unreadable(line, str(error))
            return
        for value in values:
            try:
                if (row or renaming) and isinstance(value, dict):
                    value = self._columns.apply(value)
                read = [(self._alert(found, context), found) for found in unwrap(value, envelope)]
            except RecordError as error:
                yield Unreadable(line, str(error))
            else:
                yield from [AlertEntry(line, a, found) if a else None for a, found in read] or [
                    None
                ]

    def _alert(self, found: Found, context: ReadContext) -> Alert | None:
        context = replace(
            context,
            entity=context.entity or self._entity(found),
            shipper_host=found.envelope.host,
            shipper_stamp=found.envelope.stamp,
            overrides=self._columns.overrides(found) if self._renaming else None,
        )
        alert = found.format.read(found.record, context)
        return self._passing(alert, found.envelope) if alert and self._passthrough else alert

    def _passing(self, alert: Alert, envelope: Envelope) -> Alert:
        passed = {path: _scalar(envelope.field(path)) for path in self._passthrough}
        passed = {path: value for path, value in passed.items() if value is not None}
        return replace(alert, extra=(passed | (alert.extra or {})) or None)

    def _entity(self, found: Found) -> str:
        if self._entity_field is None:
            return check_entity((text(found.named().get("entity")) or "").strip() or DEFAULT_ENTITY)
        return _entity_in(found.envelope, self._entity_field)


def _unread_member(path: str) -> str | None:
    """The member that holds this field, unless it would change how a record is read."""
    name, _, within = path.partition(".")
    record = {"rule_id": "1", "payload_text": "a"}
    probes = [record | {name: {within: value} if within else value} for value in ("1", "10.0.0.1")]
    with suppress(RecordError):
        plain, *others = (Reader().read(json.encode(each), "e") for each in (record, *probes))
        return name if others == [plain] * len(probes) else None
    return None


def _entity_in(envelope: Envelope, field: str) -> str:
    # Only the outermost layer is sure to be the shipper's, and not the sender's.
    if name := text(pick(envelope.layers[0], field)):
        return check_entity(name)
    raise RecordError(f"the record has no entity in its field {field}")


def request_chunks(data: bytes) -> Iterator[bytes]:
    """In small pieces, so that a body past a limit is refused before the rest is read."""
    whole = limited(decompressed(limited([data], MAX_REQUEST_BYTES)), MAX_REQUEST_BYTES)
    return pieces(whole, 256 << 10)


def check_request_size(records: int, skipped: int) -> None:
    if records > MAX_REQUEST_ALERTS:
        raise LimitError(f"the request is over the limit of {MAX_REQUEST_ALERTS:,} alerts")
    if skipped > MAX_REQUEST_EVENTS:
        raise LimitError(f"the request is over the limit of {MAX_REQUEST_EVENTS:,} other events")


def _scalar(value: Any) -> Any:
    """Objects are left out: they could be of any size, and hold content."""
    if isinstance(value, list):
        return [_scalar(item) for item in value[:32] if not isinstance(item, list | dict)]
    small = isinstance(value, int | float) and abs(value) < 2**63
    return value if small else text(value)
