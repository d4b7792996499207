"""`evaluate`: what would have happened on labelled alerts."""

import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alerts.errors import TriageError
from service.cli import inputs
from service.cli.output import AsJson, print_json, print_table, remark, say
from service.cli.session import opened

if TYPE_CHECKING:
    from alerts.labels.label import Label
    from service.labels.files import LabelFiles
    from triage.evaluation.wording import ReportTable

_SCRATCH = "In a scratch home"
_SHOWN_ROWS = 40
_DECISIONS_PER_DAY = 48


def evaluate(
    ctx: typer.Context,
    files: inputs.Files,
    entity: inputs.EntityOption = None,
    entity_field: inputs.EntityField = None,
    as_json: AsJson = False,
    html: Annotated[
        Path | None, typer.Option(metavar="OUT", dir_okay=False, help="Write a page with plots.")
    ] = None,
    train_before: Annotated[
        str | None,
        typer.Option(
            metavar="DATE",
            help="Train on the alerts before this day or time; test the rest.",
            rich_help_panel=_SCRATCH,
        ),
    ] = None,
    replay: Annotated[
        bool,
        typer.Option(
            "--replay",
            help="Start with no label, and let the alerts go by a simulated analyst in time order.",
            rich_help_panel=_SCRATCH,
        ),
    ] = False,
    decisions_per_day: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help=f"That analyst's, for each entity. Default: {_DECISIONS_PER_DAY}.",
            rich_help_panel=_SCRATCH,
        ),
    ] = None,
    miss_budget: Annotated[
        float | None,
        typer.Option(min=0.0001, max=0.2, help="In place of 0.01.", rich_help_panel=_SCRATCH),
    ] = None,
    pooled: Annotated[
        bool,
        typer.Option("--pooled", help="All entities share one bound.", rich_help_panel=_SCRATCH),
    ] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, rich_help_panel=_SCRATCH)] = 0,
    renames: inputs.Renames = None,
    payload_encoding: inputs.PayloadEncoding = None,
    day_first: inputs.DayFirst = None,
    decisions: inputs.DecisionsFile = None,
    on: inputs.JoinFields = None,
    attack: inputs.AttackWords = None,
    benign: inputs.BenignWords = None,
    authorised: inputs.AuthorisedWords = None,
    skip: inputs.SkipWords = None,
) -> None:
    """Compare verdicts with labels, for each entity: what would close, and what be missed."""
    from service.cli.compiling import announce_compiling
    from service.labels.files import LabelFiles

    announce_compiling()
    if replay and train_before:
        raise TriageError(
            "give --replay or --train-before, not both: a replay starts with no label"
        )
    if decisions_per_day and not replay:
        raise TriageError("--decisions-per-day is for --replay")
    if not (train_before or replay) and (miss_budget is not None or pooled):
        raise TriageError(
            "--miss-budget and --pooled are for --train-before and --replay; see `entities set`"
        )
    if html and not html.parent.is_dir():
        raise TriageError(f"--html: there is no folder {html.parent}")
    columns = inputs.columns(renames, payload_encoding, day_first)
    words = inputs.words(attack, benign, authorised, skip)
    source = LabelFiles(files, entity, entity_field, columns, words, "history", decisions, on or ())
    policy = {"miss_budget": miss_budget, "pool": "all" if pooled else None}
    policy = {name: value for name, value in policy.items() if value}
    if replay:
        page = _replay(ctx, source, decisions_per_day or _DECISIONS_PER_DAY, policy, seed, as_json)
    else:
        page = _evaluate(ctx, source, train_before, policy, seed, as_json)
    if html:
        html.write_text(page, "utf-8")
        remark(f"Wrote {html}.")


def _evaluate(
    ctx: typer.Context,
    source: "LabelFiles",
    train_before: str | None,
    policy: Mapping[str, object],
    seed: int,
    as_json: bool,
) -> str:
    """Prints the report, and returns it as a page."""
    from alerts.times import read_time
    from service.entities.policy import Change
    from service.results.evaluate import evaluate, train_and_test
    from triage.evaluation import page, wording

    if train_before:
        cut = read_time(train_before, UTC, None)[0]
        if cut is None:
            raise TriageError("write --train-before like 2026-01-31, or 2026-01-31T12:00Z")
        history = _history(ctx, source)
        remark(f"Training on the alerts before {train_before}, in a scratch home.")
        report = train_and_test(history, cut, Change.of(**policy), seed)
    else:
        with opened(ctx) as context:
            report = evaluate(context, source.read(context.settings, context.now()))
    report.notes.extend(source.remarks)
    if as_json:
        print_json(report)
    else:
        _print(report.basis, wording.tables(report), [*wording.summary(report), *report.notes])
    for warning in report.warnings:
        remark(f"warning: {warning}")
    return page.page(report)


def _replay(
    ctx: typer.Context,
    source: "LabelFiles",
    decisions_per_day: int,
    policy: Mapping[str, object],
    seed: int,
    as_json: bool,
) -> str:
    """Prints the report, and returns it as a page."""
    from rich.console import Console
    from rich.progress import track

    from service.entities.policy import Change
    from service.replay.run import Replay
    from service.results.evaluate import scratch_home
    from triage.evaluation.replay import page, wording

    history, change = _history(ctx, source), Change.of(closing=True, known_noise=True, **policy)
    console = Console(stderr=True)
    bar = partial(track, description="Replaying", console=console, disable=not console.is_terminal)
    with scratch_home(seed) as context:
        report = Replay(context, history, change).run(decisions_per_day, bar)
    report.notes.extend(source.remarks)
    if as_json:
        print_json(report)
    else:
        _print(report.basis, wording.tables(report), [*wording.summary(report), *report.notes])
    return page.page(report)


def _history(ctx: typer.Context, source: "LabelFiles") -> Iterator["Label"]:
    """Read under the home's settings, such as its sensors' zone, without making the home."""
    from service.config.logs import LogSettings, configure_logs
    from service.config.settings import load_settings

    settings = load_settings(ctx.obj.expanduser(), os.environ)
    # What the scratch home does as a matter of course would read as news of the real one.
    configure_logs(LogSettings(log_level="warning", log_format=settings.log_format))
    return source.read(settings, datetime.now(UTC))


def _print(basis: str, tables: Sequence["ReportTable"], lines: Sequence[str]) -> None:
    say(basis)
    for table in tables:
        rows = table.rows[:_SHOWN_ROWS] if table.long else table.rows
        print(f"\n{table.title}")
        print_table(table.headers, rows)
        if len(rows) < len(table.rows):
            say(f"and {len(table.rows) - len(rows):,} more; --json and --html list all")
    print()
    for line in lines:
        say(line)
