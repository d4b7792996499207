"""`models`: the bundles that this home holds, and which of them is live."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from alerts.errors import TriageError
from service.cli.output import AsJson, plain, print_json, print_table, remark, say
from service.cli.session import actor, opened

if TYPE_CHECKING:
    from service.store.bundles import BundleEntry

app = typer.Typer(no_args_is_help=True, help="List, pull, promote, roll back and carry models.")


_Kind = Literal["payload", "flow"] | None


@app.command("list")
def list_(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Newest first, with the reason for each refusal."""
    from service.federation.pull import last_pull
    from service.models import bundles

    with opened(ctx) as context:
        entries = bundles.every(context)
        last = last_pull(context)
    if as_json:
        print_json(entries)
    else:
        print_table(
            ("model", "kind", "status", "created (UTC)", "from", "contributors", "note"),
            (
                (e.id, e.kind, e.status, e.created, e.source, _few(e.contributors), e.note)
                for e in entries
            ),
        )
    if last and last.failure:
        remark(f"The last pull, at {plain(last.at)} UTC, failed: {last.failure}")


@app.command("pull")
def pull_(ctx: typer.Context) -> None:
    """Fetch from TRIAGE_MODEL_URL or the coordinator now."""
    from service.federation.pull import pull

    with opened(ctx) as context:
        for model in pull(context, actor()).models:
            say(f"The model {model} is live.")


@app.command()
def promote(
    ctx: typer.Context,
    model: Annotated[str, typer.Argument(help="An id from `models list`.")],
    force: Annotated[bool, typer.Option("--force", help="Even if it is older or worse.")] = False,
) -> None:
    """Make a stored model live, if it is no older and no worse than the live one."""
    from service.models import publish

    with opened(ctx) as context:
        _say_live(publish.promote(context, model, actor(), force))


@app.command()
def rollback(
    ctx: typer.Context,
    kind: Annotated[_Kind, typer.Option(help="Default: the last to change.")] = None,
) -> None:
    """Go back to the model before. No pull brings back the one that is left."""
    from service.models import publish

    with opened(ctx) as context:
        _say_live(publish.rollback(context, kind, actor()))


@app.command()
def export(
    ctx: typer.Context,
    file: Path,
    model: Annotated[str | None, typer.Option(help="Default: the live one.")] = None,
    kind: Annotated[_Kind, typer.Option(help="Which live one, if two are.")] = None,
) -> None:
    """Write a signed bundle to a file. It holds no profile, label or key."""
    from service.models import bundles

    with opened(ctx) as context:
        entry = bundles.get(context, model) if model else bundles.live(context, kind)
        file.write_bytes(bundles.blob(context, entry))
    remark(f"Wrote the {entry.kind} model {entry.id}, signed by {entry.signer}, to {file}.")


@app.command("import")
def import_(
    ctx: typer.Context,
    file: Path,
    signer: Annotated[str | None, typer.Option(help="Trust this public key, this once.")] = None,
) -> None:
    """Take a bundle from a file, under the same checks as a pull."""
    from service.federation.pull import signers
    from service.models import publish

    try:
        once = [bytes.fromhex(signer)] if signer else []
    except ValueError:
        raise TriageError("--signer takes a public key in hex, as `keys show` prints") from None
    with file.open("rb") as stream:
        blob = stream.read(publish.MAX_BUNDLE_BYTES + 1)
    with opened(ctx) as context:
        _say_live(publish.admit(context, blob, signers(context) + once, "import", actor()))


def _say_live(entry: "BundleEntry") -> None:
    say(f"The {entry.kind} model {entry.id} is live.")


def _few(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
