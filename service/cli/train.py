"""`train`: federated rounds over this home's entities."""

from typing import TYPE_CHECKING, Annotated

import typer

from service.cli.output import remark, say
from service.cli.session import actor, opened

if TYPE_CHECKING:
    from alerts.alert import Kind
    from service.runtime.context import Context


def train(
    ctx: typer.Context,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    publish: Annotated[
        bool, typer.Option(help="Without it, the model waits for `models promote`.")
    ] = True,
) -> None:
    """Train a model for each kind of label, refit every profile on it, and make it live."""
    from service.models.train import trainable

    with opened(ctx) as context:
        kinds = trainable(context)
        if not kinds:
            remark(
                "Nothing was trained: there are too few shared labels. "
                "See `soc-triage labels import` and `soc-triage entities list`."
            )
        for kind in kinds:
            _train(context, kind, seed, publish)


def _train(context: "Context", kind: "Kind", seed: int, publish: bool) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    from federation.rounds import MOST_ROUNDS
    from service.federation import status
    from service.models import automatic
    from service.models.schedule import FIRST_LABELS
    from service.models.train import on_command

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        rounds = bar.add_task(f"Training the {kind} model", total=MOST_ROUNDS)
        entry = on_command(
            context,
            kind,
            actor(),
            seed,
            publish,
            on_round=lambda done: bar.update(rounds, completed=done.round),
            track=lambda names: bar.track(names, description="Fitting profiles"),
        )
        bar.update(rounds, total=bar.tasks[rounds].completed)
    fate = (
        "is live" if publish else f"is stored; `soc-triage models promote {entry.id}` makes it live"
    )
    count = len(entry.contributors)
    whose = "1 entity" if count == 1 else f"{count} entities"
    say(f"The {kind} model {entry.id}, from {whose}, {fate}.")
    labels = next(last.labels for last in automatic.status(context).last if last.kind == kind)
    if labels < FIRST_LABELS:
        remark(
            f"warning: it learnt from only {labels} labels. With under {FIRST_LABELS}, it may give "
            "a low risk to attacks that would rank high with no model at all."
        )
    for warning in status.warnings(context, entry.id):
        remark(warning)
