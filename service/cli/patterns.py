"""`patterns`: what an entity's people have dismissed, and what that closes."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from service.cli.output import AsJson, print_json, print_table, remark, say
from service.cli.session import actor, opened

if TYPE_CHECKING:
    from service.patterns.views import PatternView

app = typer.Typer(no_args_is_help=True, help="Patterns of known noise.")

_Entity = Annotated[str, typer.Option("--entity", "-e", help="Whose patterns.")]
_Id = Annotated[str, typer.Argument(metavar="ID", help="As in `patterns list`, or a verdict.")]


@app.command("list")
def list_(
    ctx: typer.Context,
    entity: _Entity,
    state: Literal["active", "learning", "expired", "ended"] | None = None,
    limit: Annotated[int, typer.Option(min=1)] = 100,
    as_json: AsJson = False,
) -> None:
    """Who dismissed each, how much it has closed, and how its audits went."""
    from service.patterns import learn, views

    with opened(ctx) as context:
        learn.catch_up(context)
        page = views.search(context, entity, state, limit)
    if as_json:
        return print_json(page.patterns)
    if not page.total:
        return remark(
            f"{entity} has no such patterns. Benign labels and dismissed cases make them."
        )
    headers = (
        "id",
        "state",
        "closed",
        "would close",
        "audits",
        "bound",
        "dismissed by",
        "at (UTC)",
    )
    print_table((*headers, "rule", "host", "source", "content"), map(_row, page.patterns))
    if any(view.state == "expired" for view in page.patterns):
        remark("An expired pattern closes only alerts within 90 days of its last dismissed one.")
    return remark(
        f"{len(page.patterns):,} of {page.total:,}. The bound is on the share of attacks in a "
        "pattern, by its audits, at 95% confidence. It is not the miss budget."
    )


@app.command()
def end(
    ctx: typer.Context,
    pattern_id: _Id,
    entity: _Entity,
    reason: Annotated[str, typer.Option(help="Shown beside the pattern.")] = "",
) -> None:
    """Keep a pattern's alerts from being known, however often they are dismissed."""
    from service.patterns import ending

    with opened(ctx) as context:
        ending.end(context, entity, pattern_id, reason, actor())
    say(f"Ended {pattern_id}. Its alerts are no longer known noise.")


@app.command()
def resume(ctx: typer.Context, pattern_id: _Id, entity: _Entity) -> None:
    """Take back an end. A pattern with an attack label stays ended."""
    from service.patterns import ending

    with opened(ctx) as context:
        say(f"{pattern_id} is {ending.resume(context, entity, pattern_id, actor()).state}.")


def _row(view: "PatternView") -> tuple[object, ...]:
    return (
        view.id,
        f"learning {view.repeats}/{view.needed}" if view.state == "learning" else view.state,
        f"{view.closed:,}",
        f"{view.would_close:,}",
        f"{view.audits:,}" + (f" ({view.audit_attacks} attack)" if view.audit_attacks else ""),
        None if view.bound is None else f"{view.bound:.1%}",
        view.dismissed_by,
        view.dismissed_at,
        view.rule_name or view.rule_id,
        view.host,
        view.source,
        view.preview,
    )
