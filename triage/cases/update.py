"""What a case is told of its new alerts: their sums, and the few that may become examples."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct, msgpack
from msgspec.structs import replace
from numpy.typing import NDArray

from alerts.alert import Alert
from triage.cases.case import Lane, Opinion
from triage.context.table import Rows
from triage.verdict import Reason, Trigger
from triage.verdicts import Verdicts


class KeptAlert(Struct, gc=False):
    """An alert with what the engine said of it. Occurrences store it packed, under these names."""

    alert: Alert
    opinion: Opinion
    pattern: str | None


pack = msgpack.Encoder().encode
unpack = msgpack.Decoder(KeptAlert).decode


class Candidate(Struct, gc=False):
    """An alert that may become an example. Most never do, so it stays in its batch's columns."""

    number: int
    """Its place among the update's alerts, from 1."""
    occurrence: int
    """The place of its occurrence among the update's."""
    urgency: float
    reason: Reason
    pattern: str | None
    verdicts: Verdicts
    row: int
    _kept: KeptAlert | None = None

    @property
    def kept(self) -> KeptAlert:
        if self._kept is None:
            verdicts, row = self.verdicts, self.row
            alert = verdicts.alerts[row]
            figures = verdicts.p_attack.item(row), verdicts.zds.item(row), verdicts.risk.item(row)
            # Only NaN, which stands for none, differs from itself.
            p_attack, zds, risk = [each if each == each else None for each in figures]
            family = verdicts.family.at(row)
            opinion = Opinion(*verdicts.judgement.at(row), p_attack, zds, risk, family)
            bare = replace(alert, extra=None) if alert.extra else alert
            self._kept = KeptAlert(bare, opinion, self.pattern)
        return self._kept


class Tallies(NamedTuple):
    """How many of the alerts had each name, in the order in which the names came."""

    sources: dict[str, int]
    destinations: dict[str, int]
    hosts: dict[str, int]
    users: dict[str, int]
    sensors: dict[str, int]
    families: dict[str, int]
    reasons: dict[str, int]


class CaseUpdate(Struct, gc=False):
    """What one case will keep of its new alerts."""

    case: str
    entity: str
    lane: Lane
    suspicious: bool
    count: int
    outside: int
    """How many of them are in no incident."""
    first: float
    last: float
    """Both by the alerts' own time, or by arrival where they have none."""
    worst: Candidate
    rows: slice
    """Its share of the `Occurrences`."""
    tallies: Tallies
    contents: list[Candidate] = []
    """The first few alerts of different content."""
    unusual: list[Candidate] = []
    """The same among those that are suspicious or novel."""
    patterns: dict[str | None, Candidate | None] = {}


class Occurrences(NamedTuple):
    """Those of a whole batch, case by case."""

    rows: Rows
    """Of `sampling.OCCURRENCE`. Alerts that have no time have that of their arrival."""
    names: NDArray[np.object_]
    """What the codes in `rows` stand for."""
    parties: NDArray[np.object_]
    """Each one's source, destination, host and user."""
    would_close: NDArray[np.bool_]
    """Whether even its most urgent alert is in review only because a switch is off."""
    candidates: list[Candidate]


class Opening(NamedTuple):
    """The first alert that a batch has of an incident."""

    cause: Trigger
    alert: Candidate


class CaseUpdates(NamedTuple):
    cases: list[CaseUpdate]
    occurrences: Occurrences
    openings: dict[tuple[str, str], Opening]
    """By entity and incident."""
    oldest: dict[str, float]
    """The time of each entity's oldest alert, if any has one."""
