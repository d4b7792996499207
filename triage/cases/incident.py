"""An incident: the alerts of several cases that share a source, a host or a user."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, get_args

from msgspec import Struct

from alerts.alert import Severity
from triage.cases.case import Outcome
from triage.verdict import Reason, Trigger

SEVERITIES: tuple[Severity | None, ...] = (None, *get_args(Severity))
"""Lowest first. The store sorts by the place in this."""
LOOK_BACK_SECONDS = 3600
LEAST_URGENCY = -2.0
"""Below that of any alert."""
BYSTANDERS = frozenset(("incident", "known", "shadow"))
"""The reasons of alerts that would have closed if nothing else were going on."""

_DOUBT_LEFT_BY_A_SIGNAL = 0.8
_MOST_GATHERED = 200
_BUSY = 10
"""A host with more sources in an hour is a server, and a source with more users is a proxy."""


def higher_severity(first: Severity | None, second: Severity | None) -> Severity | None:
    return max(first, second, key=SEVERITIES.index)


class Incident(Struct, gc=False):
    id: str
    entity: str
    cause: Trigger
    source: str | None
    host: str | None
    user: str | None
    """Those of the alert that opened it. Where that names no host, `host` is its destination."""
    opened: float
    last_seen: float
    """Both by arrival, in epoch seconds."""
    first_alert: float
    last_alert: float
    """Both by the alerts' own time."""
    status: Literal["open", "decided"] = "decided"
    """Open while any of its links is pending."""
    version: int = 0
    """It rises whenever a decision would come to label something else."""
    count: int = 0
    cases: int = 0
    signals: int = 0
    """How many of its cases have alerts that are not `BYSTANDERS`."""
    risk: float = LEAST_URGENCY
    rule_id: str | None = None
    title: str | None = None
    family: str | None = None
    """These four are of its most urgent alert."""
    severity: Severity | None = None
    outcome: Outcome | None = None
    assignee: str | None = None
    investigating: bool = False

    @property
    def rank(self) -> float:
        """Each further rule that fires makes it less likely that all of them are noise."""
        doubt = _DOUBT_LEFT_BY_A_SIGNAL ** max(self.signals - 1, 0)
        return 1 - (1 - max(self.risk, 0.0)) * doubt


class Link(Struct, gc=False):
    """The part that one case has in one incident."""

    incident: str
    entity: str
    case_id: str
    count: int = 0
    urgency: float = LEAST_URGENCY
    """Of its most urgent alert."""
    signal: bool = False
    pending: bool = False
    """Some of these alerts wait for a decision. An incident is open while any link's do."""
    newest: int = 0
    """The case's count when the link last became pending."""
    outcome: Outcome | None = None


class Occurrence(Struct, gc=False):
    """Alerts of one case between the same parties in one hour: one line of a timeline."""

    position: int
    case_id: str
    source: str | None
    destination: str | None
    host: str | None
    user: str | None
    incident: str | None
    earlier: bool
    """Its incident gathered it from the hour before."""
    first_alert: float
    last_alert: float
    count: int
    number: int
    urgency: float
    reason: Reason
    """These three are of its most urgent alert, which is stored with it."""


class LookBack:
    """Occurrences in no incident, from which each new incident takes those that led up to it."""

    def __init__(self, loose: Iterable[Occurrence]) -> None:
        self._by_party: dict[tuple[str, str | None], list[Occurrence]] = defaultdict(list)
        for one in loose:
            self._by_party["source", one.source].append(one)
            self._by_party["host", one.host or one.destination].append(one)
            self._by_party["user", one.user].append(one)

    def gather(self, incident: Incident, opened: float) -> list[Occurrence]:
        """Assign to the incident what shares its parties in the hour up to `opened`."""
        by_source = self._before("source", incident.source, opened)
        by_user = self._before("user", incident.user, opened)
        by_host = self._before("host", incident.host, opened)
        if _is_proxy(by_source):
            by_source = [one for one in by_source if one.user in (None, incident.user)]
        if len({one.source for one in by_host}) > _BUSY:
            by_host = [one for one in by_host if one.source is None and one.user is None]
        gathered: list[Occurrence] = []
        for one in (*by_source, *by_user, *by_host):
            if one.incident is None and len(gathered) < _MOST_GATHERED:
                one.incident, one.earlier = incident.id, True
                gathered.append(one)
        return gathered

    def _before(self, role: str, name: str | None, moment: float) -> list[Occurrence]:
        start, found = moment - LOOK_BACK_SECONDS, self._by_party[role, name] if name else []
        return [one for one in found if one.last_alert >= start and one.first_alert <= moment]


def _is_proxy(by_source: Sequence[Occurrence]) -> bool:
    """Guessing passwords also shows many users, but under one or two rules."""
    users, cases = {one.user for one in by_source}, {one.case_id for one in by_source}
    return len(users) > _BUSY and len(cases) > 2
