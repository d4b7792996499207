"""`score`: a verdict for each alert of a file or a pipe."""

import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from alerts.entity import check_entity, loosely
from alerts.errors import TriageError
from service.cli import inputs
from service.cli.output import remark
from service.cli.session import opened
from service.runtime.process import keep_freed_memory, sparing_the_collector

if TYPE_CHECKING:
    from alerts.reading import Reader
    from encoders.alert_columns import AlertColumns
    from service.runtime.context import Context
    from triage.verdicts import Verdicts


def score(
    ctx: typer.Context,
    files: inputs.Files,
    entity: inputs.EntityOption = None,
    output: Annotated[
        Literal["native", "ocsf"], typer.Option("--format", help="The shape of each verdict.")
    ] = "native",
    zds_parts: Annotated[
        bool, typer.Option("--zds-parts", help="Add what zds is fused from, Tri-LLM's formula too.")
    ] = False,
    entity_field: inputs.EntityField = None,
    renames: inputs.Renames = None,
    payload_encoding: inputs.PayloadEncoding = None,
    day_first: inputs.DayFirst = None,
) -> None:
    """Print one JSON verdict a line, in input order. No alert or verdict is stored."""
    from msgspec.json import Encoder

    from encoders.eve.reading import ColumnReader
    from service.config.values import zone_named
    from service.models.profiles import refresh_stale
    from service.patterns import learn
    from service.runtime.live import Live
    from triage.context.findings import LocalContext
    from triage.ocsf import finding
    from triage.reordering import scored_by_entity
    from triage.verdict_lines import json_lines

    if entity is not None:
        check_entity(entity)
    columns = inputs.columns(renames, payload_encoding, day_first)
    columns.check_entity_source(entity, entity_field)
    encode, summary = Encoder().encode_lines, _Summary()
    with opened(ctx) as context:
        settings = context.settings
        reader = ColumnReader(
            zone_named(settings.sensor_zone), entity_field, settings.passthrough, columns
        )
        live, around = Live(context), LocalContext()

        def judge(alerts: "AlertColumns") -> "Verdicts":
            return live.score_columns(alerts, zds_parts, around)

        def write(verdicts: "Verdicts") -> None:
            summary.add(verdicts)
            if output == "ocsf":
                now = context.now()
                sys.stdout.buffer.write(encode([finding(each, now) for each in verdicts]))
            else:
                sys.stdout.buffer.write(json_lines(verdicts).data.data)
            sys.stdout.buffer.flush()

        with live.running(), sparing_the_collector():
            refresh_stale(context)
            learn.catch_up(context)
            keep_freed_memory()
            for path in files:
                batches = _batches(context, reader, path, entity, summary)
                # A pipe's next batch may be long in coming, and no verdict must wait for it.
                on_disk = _is_on_disk(path)
                for verdicts in (
                    scored_by_entity(batches, judge) if on_disk else map(judge, batches)
                ):
                    write(verdicts)
    summary.print(live.entities)
    if live.problem:
        remark(f"warning: {live.problem}.")
    columns.check_met()
    raise typer.Exit(1 if summary.unreadable else 0)


class _Summary:
    def __init__(self) -> None:
        self.skipped = self.unreadable = 0
        self._entities: dict[str, None] = {}
        self._outcomes: Counter[tuple[str, str]] = Counter()

    def add(self, verdicts: "Verdicts") -> None:
        self._entities |= dict.fromkeys(verdicts.alerts.entity.values)
        for (_, action, reason), count in verdicts.judgement.counted():
            self._outcomes[action, reason] += count

    def print(self, registered: Collection[str]) -> None:
        parts, outcomes, scored = [], self._outcomes, self._entities
        for action in ("escalate", "review", "close"):
            reasons = {r: n for (a, r), n in outcomes.most_common() if a == action}
            why = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
            told = f" ({why})" if reasons.keys() - {"classified"} else ""
            parts.append(f"{sum(reasons.values()):,} {action}{told}")
        remark(
            f"{self._outcomes.total():,} scored: {', '.join(parts)}; "
            f"{self.skipped:,} skipped (not alerts); {self.unreadable:,} unreadable."
        )
        if outcomes["review", "no_model"]:
            remark("There is no model yet, so go by `risk`. From 50 labels on, run `train`.")
        usual = {loosely(name): name for name in (*scored, *registered)}
        for name in scored:
            if name not in registered and usual[loosely(name)] != name:
                remark(f"warning: is the entity {name} the same as {usual[loosely(name)]}?")


def _batches(
    context: "Context", reader: "Reader", path: str, entity: str | None, summary: _Summary
) -> Iterator["AlertColumns"]:
    """What cannot be read is named on stderr, and the rest goes on."""
    from alerts.files.sources import file_chunks, shown_name
    from encoders.alert_columns import AlertColumns

    try:
        for batch in reader.batches(file_chunks(path), entity, context.now):
            for error in batch.errors:
                remark(f"{shown_name(path)}: line {error.line}: {error.error}")
            summary.skipped += batch.skipped
            summary.unreadable += len(batch.errors)
            yield AlertColumns.of(batch.alerts)
    except TriageError as failure:
        remark(f"error: {shown_name(path)}: {failure}")
        summary.unreadable += 1


def _is_on_disk(path: str) -> bool:
    with suppress(OSError):
        return path != "-" and Path(path).is_file()
    return False
