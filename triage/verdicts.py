"""A batch of verdicts by column. A `Verdict` is made only for a row that somebody asks for."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, overload

import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from alerts.alert import Alert
from encoders.alert_columns import AlertColumns
from encoders.columns import Column, stacked_distinct
from encoders.kernel import Bools, Hashes, Ints
from triage.decide import Judgement
from triage.verdict import Action, Trigger, Verdict

Figures = NDArray[np.float64]
"""Rounded to `DECIMALS`, and NaN for none."""

DECIMALS = 6


@dataclass(frozen=True, eq=False)
class Verdicts(Sequence[Verdict]):
    """The fields are those of `Verdict`. An id of 0 is none."""

    alerts: AlertColumns
    judgement: Column[Judgement]
    audit: Bools
    p_attack: Figures
    zds: Figures
    risk: Figures
    family: Column[str | None]
    case: Hashes
    model: Column[str | None]
    profile: Column[str | None]
    pattern: Hashes
    incident: Hashes
    trigger: Column[Trigger | None]
    rule: Column[str | None]
    zds_parts: NDArray[np.object_]
    """A mapping for each row, or `UNSET`."""

    @classmethod
    def of(cls, alerts: Sequence[Alert], verdicts: Sequence[Verdict]) -> "Verdicts":
        return cls(
            AlertColumns.of(alerts),
            Column.of([Judgement(each.verdict, each.action, each.reason) for each in verdicts]),
            np.array([each.audit for each in verdicts], np.bool_),
            np.array([each.p_attack for each in verdicts], float),
            np.array([each.zds for each in verdicts], float),
            np.array([each.risk for each in verdicts], float),
            Column.of([each.family for each in verdicts]),
            np.array([int(each.case, 16) for each in verdicts], np.uint64),
            Column.of([each.model for each in verdicts]),
            Column.of([each.profile for each in verdicts]),
            np.array([int(each.pattern or "0", 16) for each in verdicts], np.uint64),
            np.array([int(each.incident or "0", 16) for each in verdicts], np.uint64),
            Column.of([each.trigger or None for each in verdicts]),
            Column.of([each.rule or None for each in verdicts]),
            np.array([each.zds_parts for each in verdicts], object),
        )

    @classmethod
    def merged(
        cls, batches: Sequence[AlertColumns], parts: Iterable[tuple["Verdicts", Ints]]
    ) -> Iterator["Verdicts"]:
        """Those of each batch. Each part comes with its rows among all the batches' alerts."""
        names = cls.__match_args__[1:]
        held = [(rows, *(getattr(part, name) for name in names)) for part, rows in parts]
        rows, *columns = map(_joined, zip(*held, strict=True))
        ends = list(accumulate(map(len, batches)))
        for alerts, own in zip(batches, np.split(np.argsort(rows), ends), strict=False):
            yield cls(alerts, *(column.take(own) for column in columns))

    def take(self, rows: Ints) -> "Verdicts":
        return Verdicts(*(getattr(self, name).take(rows) for name in self.__match_args__))

    @cached_property
    def action(self) -> Column[Action]:
        return self.judgement.derived([each.action for each in self.judgement.values])

    @cached_property
    def burst(self) -> Bools:
        held = self.judgement.each(lambda each: each.reason == "burst", np.bool_)
        burst: Bools = held | self.trigger.each(lambda trigger: trigger == "burst", np.bool_)
        return burst

    @cached_property
    def looks_like_attack(self) -> Bools:
        called = self.judgement.each(
            lambda each: each.action == "escalate" or each.verdict == "attack", np.bool_
        )
        # Without a model, only an indicator gives an alert a family.
        named = np.isnan(self.p_attack) & self.family.each(bool, np.bool_)
        looks: Bools = called | self.burst | named | (self.p_attack >= 0.5)
        return looks

    def __len__(self) -> int:
        return len(self.audit)

    def __iter__(self) -> Iterator[Verdict]:
        return map(self._verdict, range(len(self)), self.alerts)

    @overload
    def __getitem__(self, row: int) -> Verdict: ...
    @overload
    def __getitem__(self, row: slice) -> "Verdicts": ...
    def __getitem__(self, row: int | slice) -> "Verdict | Verdicts":
        if isinstance(row, slice):
            return self.take(np.arange(len(self))[row])
        return self._verdict(row, self.alerts[row])

    def _verdict(self, row: int, alert: Alert) -> Verdict:
        call, action, reason = self.judgement.at(row)
        return Verdict(
            id=alert.id,
            entity=alert.entity,
            time=alert.time,
            verdict=call,
            action=action,
            reason=reason,
            audit=self.audit.item(row),
            p_attack=_figure(self.p_attack.item(row)),
            zds=_figure(self.zds.item(row)),
            risk=_figure(self.risk.item(row)),
            family=self.family.at(row),
            evidence=alert.evidence,
            alert=alert.details,
            case=f"{self.case.item(row):016x}",
            model=self.model.at(row),
            profile=self.profile.at(row),
            pattern=_id(self.pattern.item(row)),
            incident=_id(self.incident.item(row)),
            trigger=self.trigger.at(row) or UNSET,
            rule=self.rule.at(row) or UNSET,
            extra=alert.extra or UNSET,
            zds_parts=self.zds_parts[row],
        )


def parts_by_row(parts: Mapping[str, NDArray[Any]], count: int) -> NDArray[np.object_]:
    """`Verdicts.zds_parts`, from a column for each part."""
    if not parts:
        return np.full(count, UNSET, object)
    rows = np.array(list(parts.values()), float).round(DECIMALS).T.tolist()
    return np.array([dict(zip(parts, row, strict=True)) for row in rows], object)


def _joined(parts: Sequence[Any]) -> Any:
    return stacked_distinct(parts) if isinstance(parts[0], Column) else np.concatenate(parts)


def _figure(value: float) -> float | None:
    return None if math.isnan(value) else value


def _id(value: int) -> str | None:
    return f"{value:016x}" if value else None
