"""`entities stop` and `entities start`: the switch for all closing at once."""

from typing import Annotated

import typer

from service.cli.output import say
from service.cli.session import actor, opened


def stop(
    ctx: typer.Context, reason: Annotated[str, typer.Option(help="Shown to all.")] = ""
) -> None:
    """Stop closing for all entities at once. Their own switches stay as they are."""
    from service.entities import closing

    with opened(ctx) as context:
        closing.set_stopped(context, True, actor(), reason)
    say("Closing is stopped for all entities. `soc-triage entities start` lifts the stop.")


def start(ctx: typer.Context) -> None:
    """Lift the stop: entities whose closing is on close again."""
    from service.entities import closing

    with opened(ctx) as context:
        closing.set_stopped(context, False, actor())
    say("The stop is lifted. Each entity follows its own switch.")
