"""`rules`: an entity's own exceptions to what the model would do."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from service.cli.output import AsJson, print_json, print_table, remark, say
from service.cli.session import actor, opened

if TYPE_CHECKING:
    from service.cases.preview import Preview

app = typer.Typer(
    no_args_is_help=True, help="Never close, always escalate, or close as authorised."
)


class EffectChoice(StrEnum):
    never_close = "never-close"
    escalate = "escalate"
    close = "close"


@app.command("list")
def list_(
    ctx: typer.Context,
    entity: Annotated[str | None, typer.Option(help="Default: all.")] = None,
    as_json: AsJson = False,
) -> None:
    """Every rule, with its owner, expiry and hits."""
    from service.entities import rules

    with opened(ctx) as context:
        found, now = rules.every(context, entity), context.now()
    if as_json:
        return print_json(found)
    if not found:
        return remark("There are no rules.")
    return print_table(
        ("id", "entity", "effect", "matches", "hits", "expires (UTC)", "owner", "comment"),
        (
            (
                *(r.id, r.entity, r.effect.replace("_", "-"), rules.conditions(r), r.hits),
                *("expired" if r.expires and r.expires <= now else r.expires, r.owner, r.comment),
            )
            for r in found
        ),
    )


@app.command()
def add(
    ctx: typer.Context,
    effect: EffectChoice,
    entity: Annotated[str, typer.Option()],
    rule_id: Annotated[str | None, typer.Option(help="Like 2002677 or 1:2002677:3.")] = None,
    src_net: Annotated[str | None, typer.Option(help="Like 192.0.2.0/24.")] = None,
    dest_net: str | None = None,
    sensor: str | None = None,
    family: Annotated[str | None, typer.Option(help="A name from `concepts list`.")] = None,
    severity: Annotated[
        str | None, typer.Option(help="info to critical: this or worse; for close, this or milder.")
    ] = None,
    expires: Annotated[str | None, typer.Option(help="Its lifetime, like 30d or 12h.")] = None,
    owner: Annotated[str | None, typer.Option(help="Default: you.")] = None,
    comment: str = "",
    only_preview: Annotated[
        bool, typer.Option("--preview", help="Show what it would match, and add nothing.")
    ] = False,
) -> None:
    """Add a rule for the alerts that meet every condition given. Prints only its id on stdout."""
    from service.access import tokens
    from service.cases.preview import preview
    from service.entities import rules

    with opened(ctx) as context:
        draft = rules.RuleDraft.of(
            effect=effect.name,
            rule_id=rule_id,
            src_net=src_net,
            dest_net=dest_net,
            sensor=sensor,
            family=family,
            severity=severity,
            expires=None if expires is None else context.now() + tokens.parse_lifetime(expires),
            owner=owner,
            comment=comment,
        )
        _report(preview(context, entity, draft), only_preview)
        if not only_preview:
            say(rules.add(context, entity, draft, actor()).id)


@app.command()
def remove(
    ctx: typer.Context,
    rule: Annotated[str, typer.Argument(metavar="ID", help="An id from `rules list`.")],
) -> None:
    """Remove a rule. Every worker follows within a second or two."""
    from service.entities import rules

    with opened(ctx) as context:
        found = rules.get(context, rule)
        rules.remove(context, found, actor())
    say(f"The rule {rule} of {found.entity} is removed.")


def _report(found: "Preview", in_full: bool) -> None:
    tell = say if in_full else remark
    if found.cases:
        lanes = ", ".join(f"{alerts:,} {lane}" for lane, alerts in sorted(found.lanes.items()))
        tell(
            f"It matches {found.cases:,} of {found.searched:,} recent cases, "
            f"with up to {found.alerts:,} alerts ({lanes})."
        )
    for note in found.notes:
        tell(note)
    if in_full and found.examples:
        print_table(
            ("case", "lane", "alerts", "rule", "name"),
            ((c.id, c.lane, c.count, c.rule_id, c.rule_name) for c in found.examples),
        )
