"""A reader that gives columns. It skims what it can, and leaves the rest to the general reader."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, tzinfo
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from alerts.alert import Alert
from alerts.assembly import ReadContext
from alerts.columns import Columns
from alerts.entity import DEFAULT_ENTITY, check_entity
from alerts.errors import RecordError
from alerts.files.framing import Frames
from alerts.files.lines import Lines
from alerts.reading import OUR_COLUMNS, Batch, Reader
from encoders.alert_columns import AlertColumns
from encoders.columns import Column, distinct_rows
from encoders.eve.assembly import columns_of, on_responses, word_column
from encoders.eve.skimming import TAKEN, Skimmed, skim
from encoders.eve.templates import STAND_IN_ENTITY, Template, template_of
from encoders.fields.repeats import find_repeats
from encoders.kernel import Bytes, Ints
from encoders.text import Text

_FEWEST = 16
"""Fewer records are read quicker one by one."""
_MOST_TEMPLATES = 4096
_NOTHING = AlertColumns.of([]), np.arange(0)


class ColumnReader(Reader):
    """Its batches hold `AlertColumns`, of the very alerts that `Reader` gives."""

    def __init__(
        self,
        zone: tzinfo = UTC,
        entity_field: str | None = None,
        passthrough: Sequence[str] = (),
        columns: Columns = OUR_COLUMNS,
    ) -> None:
        super().__init__(zone, entity_field, passthrough, columns)
        wanted = [*passthrough, *([] if entity_field in (None, "entity") else [entity_field])]
        # A field that is asked for by name must be in the skeleton.
        self._skims = all(str(path).partition(".")[0].lower() not in TAKEN for path in wanted)
        self._templates: dict[tuple[bytes, int, bool], Template | None] = {}

    def skim(
        self, data: Bytes, starts: Ints, ends: Ints, entities: Column[str | None]
    ) -> tuple[AlertColumns, Ints]:
        """The alerts of some of the records `data[start:end]`, and which record each is from.

        `entities` has each record's, or None to leave it to the record. Give the others to `read`.
        """
        if len(starts) < _FEWEST or not self._skims:
            return _NOTHING
        data = data.view()
        data.flags.writeable = False  # Or the kernel would be compiled for both kinds of array.
        count, found = skim(data, np.ascontiguousarray(starts), np.ascontiguousarray(ends))
        if not count:
            return _NOTHING
        rows = found.rows[:count]
        given = entities.take(rows["record"])
        templates = self._templates_of(found, rows, given)
        entity = self._entities(templates, given, word_column(found, "entity", np.arange(count)))
        # Of an alert on a response, more of `http` is scored.
        usable = entity.each(bool) & ~(rows["http"] & on_responses(templates))
        if not len(kept := np.flatnonzero(usable)):
            return _NOTHING
        rows = rows.take(kept)
        return columns_of(found, kept, rows, templates.take(kept), entity.take(kept)), rows[
            "record"
        ]

    def _batch(self, frames: Frames, context: ReadContext) -> Batch:
        lines, (skimmed, taken) = frames.records, _NOTHING
        if isinstance(lines, Lines) and b"signature_id" in lines.data:
            entities = Column([context.entity], np.zeros(len(lines), np.int64))
            data = np.frombuffer(lines.data, np.uint8)
            skimmed, taken = self.skim(data, lines.offsets[:-1], lines.offsets[1:], entities)
        if not len(taken):
            whole = super()._batch(frames, context)
            return replace(whole, alerts=AlertColumns.of(whole.alerts))
        batch, places = Batch(), []
        others: list[Alert] = []
        starts, ends = np.append(0, taken + 1), np.append(taken, len(lines))
        for own in map(slice, starts[starts < ends].tolist(), ends[starts < ends].tolist()):
            part = super()._batch(Frames(frames.lines[own], lines[own]), context)
            others += part.alerts
            places += [own.start] * len(part.alerts)
            batch.skipped += part.skipped
            batch.errors += part.errors
        batch.alerts = in_order(skimmed, taken, others, places)
        return batch

    def _templates_of(
        self, found: Skimmed, rows: NDArray[Any], given: Column[str | None]
    ) -> Column[Template | None]:
        wrappers, named = rows["wrapper"], given.each(bool)
        starts, ends = found.skeleton_ends[: len(rows)], found.skeleton_ends[1 : len(rows) + 1]
        tags = (2 * wrappers + 2 + named).astype(np.uint64)
        firsts, places = find_repeats(found.skeletons, starts, ends, tags)
        skeletons = Text(found.skeletons, found.skeleton_ends).take(firsts).strings()
        keys = list(zip(skeletons, wrappers[firsts].tolist(), named[firsts].tolist(), strict=True))
        if len(self._templates) > _MOST_TEMPLATES:
            self._templates = {}
        known = self._templates
        # Reading a skeleton costs more than reading a record, so it must have been seen twice.
        # Equal ones may stand apart in `keys`.
        unknown: Counter[tuple[bytes, int, bool]] = Counter()
        for key, count in zip(keys, np.bincount(places).tolist(), strict=True):
            if key not in known:
                unknown[key] += count
        known |= {k: template_of(*k, self._by_shortcut) for k, n in unknown.items() if n > 1}
        return Column(list(map(known.get, keys)), places)

    def _entities(
        self, templates: Column[Template | None], given: Column[str | None], own: Column[str | None]
    ) -> Column[Any]:
        """None for a record that has no template, or no entity that is plainly its own."""
        stated = templates.derived([each and each.alert.entity for each in templates.values])
        firsts, places = distinct_rows(stated.places, given.places, own.places)
        names = [self._entity_of(stated.at(at), given.at(at), own.at(at)) for at in firsts.tolist()]
        return Column(names, places).derived(names)

    def _entity_of(self, stated: str | None, given: str | None, own: str | None) -> str | None:
        if stated != STAND_IN_ENTITY:
            return stated
        with suppress(RecordError):
            return check_entity(given or own or ("" if self._entity_field else DEFAULT_ENTITY))
        return None


def in_order(
    skimmed: AlertColumns, records: Ints, others: Sequence[Alert], their_records: Sequence[int]
) -> AlertColumns:
    """Skimmed alerts and those of the general reader, in the order of their records."""
    if not others:
        return skimmed
    order = np.argsort(np.append(records, their_records), kind="stable")
    return AlertColumns.joined([skimmed, AlertColumns.of(others)]).take(order)
