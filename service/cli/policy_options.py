"""The options of `entities add` and `entities set`, and the change of policy that they spell."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from alerts.errors import TriageError

if TYPE_CHECKING:
    from service.entities.policy import Change


class OnOff(StrEnum):
    on = "on"
    off = "off"


ClosingOption = Annotated[OnOff | None, typer.Option(help="Whether alerts may really close.")]
KnownNoiseOption = Annotated[
    OnOff | None, typer.Option(help="Whether repeats of dismissed patterns close too.")
]
ShareOption = Annotated[
    OnOff | None, typer.Option(help="Whether its labels train the shared model.")
]
BudgetOption = Annotated[
    str | None,
    typer.Option("--miss-budget", "--budget", help="Attack episodes that may close: 0.01 or 1%."),
]
PoolOption = Annotated[str | None, typer.Option(help="Share one bound with this pool, or `none`.")]
AuditRateOption = Annotated[
    str | None, typer.Option(help="Alerts drawn for the audit: 0.002 or 0.2%.")
]
NoveltyOption = Annotated[
    str | None, typer.Option(help="Review benign alerts with a `zds` over this.")
]
RetentionOption = Annotated[
    str | None, typer.Option(help="Keep cases and counts so long, or `none`.")
]
LabelRetentionOption = Annotated[str | None, typer.Option(help="Keep labels so long, or `none`.")]


def change_of(**options: Any) -> "Change":
    from service.entities.policy import Change

    return Change.of(
        **{name: _value(name, text) for name, text in options.items() if text is not None}
    )


def _value(name: str, text: str | bool) -> object:
    if isinstance(text, OnOff | bool):
        return text in (OnOff.on, True)
    if text.lower() in ("none", ""):
        return None
    if name == "pool":
        return text
    try:
        if name.endswith("days"):
            return int(text)
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise TriageError(f"--{name.replace('_', '-')} takes a number, not {text!r}") from None
