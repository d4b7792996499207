"""What every command starts from."""

import getpass
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from service.runtime.context import Context


def opened(ctx: typer.Context) -> "Context":
    """The home's context, for a `with` block. Logs go to stderr from here on."""
    from service.cli.compiling import announce_compiling
    from service.config.logs import configure_logs
    from service.runtime.context import open_context

    announce_compiling()
    context = open_context(ctx.obj)
    configure_logs(context.settings)
    return context


def actor() -> str:
    """How the audit trail names whoever runs a command."""
    try:
        return f"{getpass.getuser()} (command line)"
    except (KeyError, OSError):
        # A container's user often has no name.
        return "command line"
