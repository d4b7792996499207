"""What commands print: results on stdout, remarks on stderr. Text from outside stays text."""

import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def plain(value: object) -> str:
    """On one line, with anything that a terminal would act on spelt out."""
    match value:
        case None:
            return "-"
        case bool():
            return "on" if value else "off"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M:%S}"
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def say(text: str) -> None:
    print(plain(text))


def remark(text: str) -> None:
    print(plain(text), file=sys.stderr)


def print_json(value: object) -> None:
    import msgspec

    print(msgspec.json.format(msgspec.json.encode(value)).decode())


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Never cut or wrapped, so that an id can be copied and `grep` finds whole rows."""
    lines = [[plain(cell) for cell in row] for row in (headers, *rows) if row]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
