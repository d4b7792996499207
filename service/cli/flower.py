"""`flower`: starts Flower's programs in this home, with its calls to the outside turned off."""

import os
import sys
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import typer

from alerts.errors import TriageError

PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}

_QUIET = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
}


def flower(
    ctx: typer.Context,
    part: Annotated[Literal["superlink", "supernode", "run"], typer.Argument()],
) -> None:
    """Train between homes over Flower. Further arguments go to Flower's own program."""
    programs = Path(sys.executable).parent
    run = ["flwr", "run", str(files("service.flower"))]
    name, *words = run if part == "run" else [f"flower-{part}"]
    if not (programs / name).exists():
        raise TriageError(
            "Flower needs the extra: install soc-triage[flower] in its own environment"
        )
    ours = {
        "TRIAGE_HOME": str(ctx.obj.expanduser().absolute()),
        # Flower starts its other programs by name.
        "PATH": os.pathsep.join([str(programs), *os.get_exec_path()]),
    }
    os.execve(programs / name, [name, *words, *ctx.args], os.environ | _QUIET | ours)
