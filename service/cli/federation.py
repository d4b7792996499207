"""`federation`: training with other homes."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from alerts.errors import TriageError
from federation.rule import TrustRule
from service.cli.federation_output import print_overview, print_rounds, print_runs
from service.cli.output import AsJson, print_json, remark, say
from service.cli.session import actor, opened

if TYPE_CHECKING:
    from service.runtime.context import Context
    from service.store.runs import Run

app = typer.Typer(no_args_is_help=True, help="Train with other homes, without sharing alerts.")

_Name = Annotated[str, typer.Argument(metavar="NAME", help="The member's name.")]
_PATIENCE_SECONDS = 30


@app.command()
def invite(ctx: typer.Context, name: _Name) -> None:
    """Print a token with which one home can join, once, within 7 days."""
    from service.federation import enrolment

    with opened(ctx) as context:
        print(enrolment.invite(context, name, actor()))


@app.command()
def revoke(ctx: typer.Context, name: _Name) -> None:
    """End a membership, or withdraw an invitation."""
    from service.federation import enrolment

    with opened(ctx) as context:
        enrolment.revoke(context, name, actor())
    say(f"{name} is revoked. If it had joined, it holds the hashing key: see `keys rotate`.")


@app.command()
def join(
    ctx: typer.Context,
    url: Annotated[str, typer.Argument(help="The coordinator's, like https://soc.example:8000.")],
    token: Annotated[str, typer.Option(help="From the coordinator's `federation invite`.")],
    ca: Annotated[
        Path | None, typer.Option(help="Trust this PEM authority. Default: TRIAGE_MODEL_CA.")
    ] = None,
) -> None:
    """Become a member. From then on `serve` takes part in runs and pulls their models."""
    from service.federation import client

    with opened(ctx) as context:
        ca = ca or context.settings.model_ca
        authority = ca.read_text("ascii", "ignore") if ca else None
        joined = client.join(context, url, token.strip(), authority, actor())
    say(f"Joined {joined.url} as {joined.name}. Its public key is {joined.signer}.")


@app.command()
def leave(ctx: typer.Context) -> None:
    """Stop being a member. The live model keeps serving."""
    from service.federation import client

    with opened(ctx) as context:
        client.leave(context, actor())
    say("Left. Ask the coordinator to revoke this home, so that no quorum counts it.")


@app.command()
def keys(ctx: typer.Context) -> None:
    """Print the federation's secret hashing keys, for a member that sets TRIAGE_KEY."""
    from service.federation import client

    with opened(ctx) as context:
        theirs = client.fetch_keys(client.required(context))
    print(",".join(key.secret.hex() for key in theirs))


@app.command()
def start(
    ctx: typer.Context,
    kind: Annotated[Literal["payload", "flow"] | None, typer.Option(help="Default: each.")] = None,
    rule: Annotated[TrustRule | None, typer.Option(help="Default: TRIAGE_TRUST_RULE.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    round_seconds: Annotated[
        int | None,
        typer.Option(min=1, max=86_400, help="Default: TRIAGE_FEDERATION_ROUND_SECONDS."),
    ] = None,
    wait: Annotated[bool, typer.Option(help="Follow it to its end; fail if it fails.")] = False,
) -> None:
    """Train with the members. This home's `serve` runs the rounds."""
    from alerts.alert import KINDS
    from service.federation import lifecycle

    with opened(ctx) as context:
        kinds = [kind] if kind else KINDS
        queued = lifecycle.start(context, actor(), kinds, rule, seed, round_seconds)
        if not wait:
            return print_runs(queued)
        ended = [_follow(context, run) for run in queued]
    print_runs(ended)
    if {run.status for run in ended} - {"skipped"} != {"published"}:
        raise TriageError("a run published no model")
    return None


@app.command()
def cancel(ctx: typer.Context) -> None:
    """Give up the unfinished runs."""
    from service.federation import lifecycle

    with opened(ctx) as context:
        cancelled = lifecycle.cancel(context, actor())
    return print_runs(cancelled) if cancelled else say("No run is unfinished.")


@app.command()
def status(ctx: typer.Context, as_json: AsJson = False) -> None:
    """This home's role, its members, its latest runs, and the updates that it refused."""
    from service.federation.status import overview

    with opened(ctx) as context:
        found = overview(context)
    return print_json(found) if as_json else print_overview(found)


@app.command()
def history(
    ctx: typer.Context,
    run: Annotated[
        int | None, typer.Argument(min=1, max=2**31 - 1, help="Default: the latest.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Each round of a run, whether of `train` or between homes, and each voter's trust."""
    from service.federation.status import history

    with opened(ctx) as context:
        found = history(context, run)
    if as_json:
        return print_json(found)
    print_runs([found.run])
    return print_rounds(found.rounds) if found.rounds else None


def _follow(context: "Context", run: "Run") -> "Run":
    from service.federation.status import history
    from service.store.runs import UNFINISHED

    told, began = 0, time.monotonic()
    while run.status in UNFINISHED:
        time.sleep(0.5)
        found = history(context, run.id)
        run, closed = found.run, found.rounds
        for each in closed[told:]:
            absent = f"; absent: {', '.join(each.absent)}" if each.absent else ""
            defence = "" if each.defended else "; no defence against poisoning"
            remark(f"{run.kind} round {each.round}: {len(each.votes)} voted{absent}{defence}")
        told = len(closed)
        if run.status == "waiting" and time.monotonic() - began > _PATIENCE_SECONDS:
            remark("The run has not begun. Is `soc-triage serve` running in this home?")
            began = float("inf")
    return run
