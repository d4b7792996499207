"""CICFlowMeter's flow statistics, under the column names of any of its versions."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from alerts import flow
from alerts.alert import Alert
from alerts.assembly import Context, assemble
from alerts.errors import RecordError
from alerts.fields import Record, by_plain_name, plain, text
from alerts.readers.native import details_of, stamp_of

# From version to version the words are shortened and reordered: `Init_Win_bytes_forward`
# became `Init Fwd Win Byts`, then `FWD Init Win Bytes`.
_SAME_WORDS = {
    "avg": "average",
    "backward": "bwd",
    "byts": "bytes",
    "cnt": "count",
    "flags": "flag",
    "forward": "fwd",
    "len": "length",
    "of": "",
    "packets": "packet",
    "pkt": "packet",
    "pkts": "packet",
    "tot": "total",
    "totlen": "total length",
    "var": "variance",
}
_NO_NUMBER = ("", "na", "n/a", "null", "#n/a", "#div/0!", "#name?", "#num!", "∞")
_ENOUGH_TO_RECOGNISE = 3


def _words(name: str) -> frozenset[str]:
    spelt = " ".join(_SAME_WORDS.get(word, word) for word in plain(name).split("_"))
    return frozenset(spelt.split())


_COLUMNS = {_words(column): column for column in flow.COLUMNS}


@lru_cache(maxsize=16)
def _spellings(names: tuple[str, ...]) -> dict[str, str]:
    """For each of our columns that is among `names`, what it is called there."""
    return {
        _COLUMNS[words]: name for name in reversed(names) if (words := _words(name)) in _COLUMNS
    }


def recognises(record: Record) -> bool:
    return len(_spellings(tuple(record))) >= _ENOUGH_TO_RECOGNISE


@lru_cache(maxsize=16)
def needed(names: tuple[str, ...]) -> list[str]:
    """The names of `flow.COLUMNS` among these, in order."""
    spellings = _spellings(names)
    if missing := [column for column in flow.COLUMNS if column not in spellings]:
        titles = ", ".join(f"{_title(column)} ({column})" for column in missing[:3])
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        raise RecordError(f"a flow record needs the column {titles}{more}")
    return [spellings[column] for column in flow.COLUMNS]


def _title(column: str) -> str:
    words = (column[:-2] + "/s" if column.endswith("_s") else column).split("_")
    capitals = ("iat", "psh", "fin", "syn", "rst", "ack", "urg")
    return " ".join(
        w.upper() if w in capitals else w if w == "of" else w.capitalize() for w in words
    )


def read(record: Record, context: Context) -> Alert:
    names = tuple(record)
    content = flow.pack(_statistics(record, needed(names)))
    named = {ours: record[name] for ours, name in _others(names)}
    stamp = stamp_of(named)
    if stamp and context.day_first is None:  # As CICFlowMeter writes its dates.
        context = replace(context, day_first=True)
    details, own_id = details_of(named, "cicflowmeter"), text(named.get("id"), None)
    return assemble(
        context, details, "flow", content, stamp, own_id, entity=text(named.get("entity"))
    )


@lru_cache(maxsize=16)
def _others(names: tuple[str, ...]) -> list[tuple[str, str]]:
    statistics = set(needed(names))
    return list(by_plain_name({name: name for name in names if name not in statistics}).items())


def _statistics(record: Record, names: Sequence[str]) -> list[float]:
    try:
        numbers = list(map(float, map(record.__getitem__, names)))
        if math.isfinite(sum(numbers)):
            return numbers
    except (TypeError, ValueError, OverflowError):
        pass
    return [_statistic(name, record[name]) for name in names]


def _statistic(name: str, value: Any) -> float:
    """A flow of no duration has infinite rates, which exports spell in many ways."""
    try:
        number = math.nan if value is None or str(value).lower() in _NO_NUMBER else float(value)
    except (TypeError, ValueError, OverflowError):
        raise RecordError(f"{name.strip()[:80]!r} is not a number: {value!r:.40}") from None
    return number if math.isfinite(number) else math.nan
