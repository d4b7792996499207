"""`entities`: the organisations that alerts belong to, and their policies."""

from typing import TYPE_CHECKING, Annotated

import typer

from alerts.errors import TriageError
from service.cli.closing import start, stop
from service.cli.output import AsJson, print_json, print_table, remark, say
from service.cli.policy_options import (
    AuditRateOption,
    BudgetOption,
    ClosingOption,
    KnownNoiseOption,
    LabelRetentionOption,
    NoveltyOption,
    OnOff,
    PoolOption,
    RetentionOption,
    ShareOption,
    change_of,
)
from service.cli.session import actor, opened

if TYPE_CHECKING:
    from service.entities.policy import Overview

app = typer.Typer(no_args_is_help=True, help="Entities, their miss budgets and their closing.")


@app.command()
def add(
    ctx: typer.Context,
    name: str,
    closing: ClosingOption = None,
    known_noise: KnownNoiseOption = None,
    miss_budget: BudgetOption = None,
    pool: PoolOption = None,
    audit_rate: AuditRateOption = None,
    share: ShareOption = None,
) -> None:
    """Register an entity. Its first labels or alerts would do so too."""
    from service.entities import policy

    change = change_of(
        closing=closing,
        known_noise=known_noise,
        miss_budget=miss_budget,
        pool=pool,
        audit_rate=audit_rate,
        share=share,
    )
    with opened(ctx) as context:
        say(f"{name}: {policy.add(context, name, change, actor()).status}")


@app.command("list")
def list_(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Every entity, and whether it has earned closing."""
    from service.entities import policy

    with opened(ctx) as context:
        found = policy.overviews(context)
    if as_json:
        return print_json(found)
    if not found:
        return remark("There is no entity yet. `entities add` makes one, as do labels or alerts.")
    headers = (
        "entity",
        "state",
        "earned closing",
        "known noise",
        "budget",
        "pool",
        "audit",
        "share",
    )
    return print_table(headers, map(_row, found))


@app.command()
def show(ctx: typer.Context, name: str, as_json: AsJson = False) -> None:
    """One entity's policy, and in plain words how its closing stands."""
    from service.entities import closing, policy

    with opened(ctx) as context:
        entity, counts = policy.overview(context, name), policy.label_counts(context, name)
        stop = closing.current_stop(context)
    if as_json:
        return print_json(vars(entity) | {"labels": counts})
    label_days = entity.label_retention_days
    say(f"{name}: {entity.status}")
    if stop and stop.reason:
        say(f"The stop's reason: {stop.reason}")
    return print_table(
        (),
        (
            ("closing", entity.closing),
            ("known noise", entity.known_noise),
            ("miss budget", _percent(entity.miss_budget)),
            ("pool", entity.pool),
            ("audit rate", _percent(entity.audit_rate)),
            ("novelty limit", entity.novelty_limit),
            ("share", entity.share),
            ("labels", f"{counts['attack']:,} attack, {counts['benign']:,} benign"),
            ("retention", f"{entity.retention_days} days"),
            ("label retention", f"{label_days} days" if label_days else "until deleted"),
        ),
    )


@app.command("set")
def set_(
    ctx: typer.Context,
    names: Annotated[list[str] | None, typer.Argument()] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Change every entity.")] = False,
    closing: ClosingOption = None,
    known_noise: KnownNoiseOption = None,
    resume: Annotated[bool, typer.Option("--resume", help="Lift a suspension.")] = False,
    miss_budget: BudgetOption = None,
    pool: PoolOption = None,
    audit_rate: AuditRateOption = None,
    novelty_limit: NoveltyOption = None,
    share: ShareOption = None,
    retention_days: RetentionOption = None,
    label_retention_days: LabelRetentionOption = None,
) -> None:
    """Change policies. Every worker follows within 2 seconds."""
    from service.entities import policy

    if bool(names) == everyone:
        raise TriageError("name the entities to change, or give --all")
    change = change_of(
        closing=closing,
        known_noise=known_noise,
        resume=resume or None,
        miss_budget=miss_budget,
        pool=pool,
        audit_rate=audit_rate,
        novelty_limit=novelty_limit,
        share=share,
        retention_days=retention_days,
        label_retention_days=label_retention_days,
    )
    if not change.model_fields_set:
        raise TriageError("nothing to change; see `soc-triage entities set --help`")
    with opened(ctx) as context:
        for entity in policy.update(context, names or None, change, actor()):
            say(f"{entity.name}: {entity.status}")
    if share is OnOff.off:
        say("The next `train` leaves these labels out. Models trained before still reflect them.")


app.command()(stop)
app.command()(start)


@app.command("delete")
def delete_(
    ctx: typer.Context,
    name: str,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Remove all that is stored of an entity, for good."""
    from service.entities.delete import delete

    if not yes:
        typer.confirm(
            f"Delete all that is stored of {name!r}? (--yes skips this)", abort=True, err=True
        )
    with opened(ctx) as context:
        gone = delete(context, name, actor())
    say(f"Deleted {name}, with its {gone.labels:,} labels and {gone.tokens} tokens. What remains:")
    for remnant in gone.remains:
        say(f"- {remnant}")


@app.command()
def trail(
    ctx: typer.Context,
    name: Annotated[str | None, typer.Argument()] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000)] = 50,
    as_json: AsJson = False,
) -> None:
    """Who did what and when, newest first."""
    from service.entities.trail import whole

    with opened(ctx) as context:
        events = whole(context, limit, None, name)
    if as_json:
        return print_json(events)
    rows = ((e.at, e.actor, e.entity, e.action, e.detail) for e in events)
    return print_table(("at (UTC)", "who", "entity", "did", "detail"), rows)


def _row(e: "Overview") -> tuple[object, ...]:
    budget, audit = _percent(e.miss_budget), _percent(e.audit_rate)
    return e.name, e.state, _earned(e), e.known_noise, budget, e.pool, audit, e.share


def _earned(entity: "Overview") -> str:
    proofs = (
        f"{kind}: " + ("yes" if proof.earned else f"no, {proof.missing:,} episodes missing")
        for kind, proof in entity.proof.items()
    )
    return "; ".join(proofs) or "no, it has no model yet"


def _percent(share: float) -> str:
    return f"{share * 100:g}%"
