"""The report's tables, paragraphs and figures as HTML. All text is escaped here."""

from collections.abc import Collection, Iterable, Sequence
from html import escape


def table(
    headers: Sequence[str], rows: Iterable[Sequence[str]], words: Collection[int] = ()
) -> str:
    """The columns numbered in `words` hold prose, and the others figures."""

    def row(tag: str, cells: Sequence[str]) -> str:
        starts = (f'<{tag} class="words">' if n in words else f"<{tag}>" for n in range(len(cells)))
        filled = (f"{start}{text(c)}</{tag}>" for start, c in zip(starts, cells, strict=True))
        return f"<tr>{''.join(filled)}</tr>"

    body = "".join(row("td", cells) for cells in rows)
    return f'<div class="table"><table>{row("th", headers)}{body}</table></div>'


def paragraph(words: str, style: str = "note") -> str:
    return f'<p class="{style}">{text(words)}</p>'


def text(words: str) -> str:
    """Also without the characters that hide or reorder text: a rule's name comes from outside."""
    return escape("".join(c if c.isprintable() else " " for c in words))


def share(part: int, whole: int) -> str:
    """Never rounded to none or to all."""
    if not whole:
        return "-"
    if part in (0, whole):
        return f"{part / whole:.0%}"
    exact = part / whole
    return "<0.1%" if exact < 0.001 else ">99.9%" if exact > 0.999 else f"{exact:.1%}"


def span(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    for unit, length in (("days", 86400), ("h", 3600)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds / 60:.0f} min" if seconds >= 120 else f"{seconds:.0f} s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
