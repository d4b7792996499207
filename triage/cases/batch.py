"""Scored alerts on their way into cases, summed up as they come so that few need be held."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from encoders.alert_columns import AlertColumns
from encoders.calendar import NO_TIME, milliseconds
from encoders.columns import Column
from encoders.kernel import Hashes, Ints
from encoders.key import Key
from encoders.siphash import hash_text
from triage.cases.case import WOULD_CLOSE
from triage.cases.numbering import Numbering, with_room
from triage.cases.sampling import ALERT, CASE, NOT_KEPT, OCCURRENCE, PARTIES, sample, seeks_contents
from triage.context.table import Rows
from triage.verdicts import Verdicts

UNLIMITED = 1 << 62

_CONTENT_KEY = Key.random()
"""So that no sender can pass one content off as another."""
_HOUR_MS = 3_600_000
_ALERT_BYTES, _CANDIDATE_BYTES, _NAME_BYTES, _CASE_BYTES = 150, 500, 150, 3000
"""What each takes in memory until it is written, beside its content."""


@dataclass
class _Numberings:
    cases: Numbering = field(default_factory=Numbering)
    occurrences: Numbering = field(default_factory=Numbering)
    incidents: Numbering = field(default_factory=Numbering)
    contents: Numbering = field(default_factory=Numbering)
    patterns: Numbering = field(default_factory=Numbering)


class CaseBatch:
    """It holds only columns. `summing.updates_of` makes of them what each case is told.

    About `room` of its occurrences in incidents keep an alert, and as many of the others.
    """

    def __init__(self, room: int = UNLIMITED) -> None:
        self.names: dict[str | None, int] = defaultdict(count(1).__next__, {None: 0})
        """The code of each party, sensor, family and reason."""
        self.kept: list[Verdicts] = []
        """The candidates."""
        self.sampled: list[Rows] = []
        """The `ALERT` of each candidate, and of each alert that brought its case a pattern."""
        self.tallied: list[NDArray[np.int32]] = []
        """The case, sensor, family and reason of each alert."""
        self._cases, self._occurrences = np.zeros(0, CASE), np.zeros(0, OCCURRENCE)
        self.entities: dict[str, int] = defaultdict(count().__next__)
        """The code of each."""
        self._numbers = _Numberings()
        self._room, self._taken = room, np.zeros(0, np.int64)
        self._candidates = self._held_bytes = 0

    @property
    def cases(self) -> Rows:
        return self._cases[: self._numbers.cases.count]

    @property
    def occurrences(self) -> Rows:
        return self._occurrences[: self._numbers.occurrences.count]

    @property
    def size(self) -> int:
        """About how many bytes it holds."""
        return self._held_bytes + _NAME_BYTES * len(self.names) + _CASE_BYTES * len(self.cases)

    def add(self, verdicts: Verdicts) -> None:
        cases, new = self._numbers.cases.of(verdicts.case)
        # A replay draws the same alert again, and it is still one alert.
        if (again := verdicts.audit & ~new).any():
            verdicts, cases = verdicts.take(np.flatnonzero(~again)), cases[~again]
        if not len(verdicts):
            return
        self._cases = with_room(self._cases, self._numbers.cases.count)
        rows = self._rows(verdicts, cases)
        self._taken = with_room(self._taken, 2 + 2 * len(self.entities))
        sample(rows, self._cases, self._occurrences, self._taken, self._room, self._candidates)
        tallied = (cases, self._codes(verdicts.alerts.sensor), rows["family"], rows["reason"])
        self.tallied.append(np.array(tallied, np.int32))
        self._keep(verdicts, rows)

    def _rows(self, verdicts: Verdicts, cases: Ints) -> Rows:
        alerts, judgement, numbers = verdicts.alerts, verdicts.judgement, self._numbers
        reasons = Column([each.reason for each in judgement.values], judgement.places)
        times = milliseconds(*alerts.times)
        rows = np.zeros(len(verdicts), ALERT)
        rows["case"], rows["pattern"] = cases, verdicts.pattern
        rows["entity"] = entities = alerts.entity.each(self.entities.__getitem__)
        rows["reason"], rows["family"] = self._codes(reasons), self._codes(verdicts.family)
        rows["time"] = np.where(times == NO_TIME, np.nan, times / 1000)
        rows["urgency"] = np.fmax(verdicts.risk, 0) - reasons.each(WOULD_CLOSE.__contains__)
        rows["odd"] = odd = verdicts.looks_like_attack | reasons.each("novel".__eq__)
        sought = np.flatnonzero(seeks_contents(self._cases.take(cases), odd))
        contents = verdicts.case[sought], _contents(alerts, sought), odd[sought]
        rows["new_content"][sought] = numbers.contents.of(*contents).new
        rows["new_pattern"] = numbers.patterns.of(verdicts.case, verdicts.pattern).new
        rows["in_incident"] = inside = verdicts.incident != 0
        rows["opens"] = inside & numbers.incidents.of(verdicts.incident, entities).new
        rows["occurrence"] = self._occurrences_of(verdicts, cases, times // _HOUR_MS)
        return rows

    def _occurrences_of(self, verdicts: Verdicts, cases: Ints, hours: Ints) -> Ints:
        alerts, numbering, before = (
            verdicts.alerts,
            self._numbers.occurrences,
            len(self.occurrences),
        )
        parties = [*map(self._codes, (alerts.src_ip, alerts.dest_ip, alerts.host, alerts.user))]
        numbers, new = numbering.of(verdicts.case, hours, *parties, verdicts.incident)
        self._occurrences = with_room(self._occurrences, numbering.count)
        begun, firsts = self.occurrences[before:], np.flatnonzero(new)
        columns = (cases, *parties, verdicts.incident)
        for name, column in zip(("case", *PARTIES, "incident"), columns, strict=True):
            begun[name] = column[firsts]
        return numbers

    def _keep(self, verdicts: Verdicts, rows: Rows) -> None:
        chosen = rows["candidate"] != NOT_KEPT
        self.sampled.append(rows.compress(chosen | rows["new_pattern"]))
        self._held_bytes += _ALERT_BYTES * len(rows)
        if len(places := np.flatnonzero(chosen)):
            self.kept.append(kept := verdicts if chosen.all() else verdicts.take(places))
            self._candidates += len(kept)
            # An alert that was read as an object holds its content a second time.
            whole = sum([len(each.content) for each in kept.alerts.templates.values])
            self._held_bytes += _CANDIDATE_BYTES * len(kept) + len(kept.alerts.content.data) + whole

    def _codes(self, column: Column[Any]) -> Ints:
        return column.spread([self.names[name or None] for name in column.values], np.int64)


def _contents(alerts: AlertColumns, rows: Ints) -> Hashes:
    """Without content, only the port tells one alert of a rule from another."""
    content, ports = alerts.content.take(rows), alerts.dest_port[rows].astype(np.uint64)
    empty = content.offsets[1:] == content.offsets[:-1]
    return np.where(empty, ports, hash_text(_CONTENT_KEY, content))
