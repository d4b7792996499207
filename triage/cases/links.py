"""The links between a batch's incidents and their cases, by column.

In a flood from many sources nearly every alert makes or changes a link, so none is an object here.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from encoders.kernel import Bools, Hashes, Ints, bare
from triage.cases.case import Case, Outcome
from triage.cases.incident import LEAST_URGENCY, SEVERITIES, Incident
from triage.cases.numbering import Numbering, with_room
from triage.context.table import Rows

LINK = np.dtype(
    [
        ("case", np.uint64),
        *((name, np.int64) for name in ("count", "newest")),
        ("urgency", np.float64),
        *((name, np.bool_) for name in ("signal", "pending")),
        ("outcome", np.uint8),
    ],
    align=True,
)
"""As `Link`."""
OUTCOMES: tuple[Outcome | None, ...] = (None, "attack", "false_positive", "authorised", "duplicate")
"""By their codes, which are stored."""

SHARE = np.dtype(
    [
        *((name, np.float64) for name in ("urgency", "first", "last")),
        *((name, np.int32) for name in ("incident", "link", "count")),
        *((name, np.bool_) for name in ("signal", "leads")),
    ],
    align=True,
)
"""One occurrence's part in an incident, which is a place among the table's or one of the two below.
`signal`: its reason is not among `BYSTANDERS`. `leads`: it became the incident's most urgent."""

NO_INCIDENT, NO_ROOM = -1, -2

_GROWTH = np.dtype(
    [
        *((name, np.float64) for name in ("risk", "first", "last")),
        *((name, np.int64) for name in ("count", "cases", "signals", "version", "severity")),
        ("awaited", np.bool_),
    ],
    align=True,
)


class GrownIncident(NamedTuple):
    incident: Incident
    links: Rows
    awaited: bool
    """It has alerts that brought an open case something new, so it must be open too."""


class LinkTable:
    """Make `shares` of the occurrences, `add` them case by case, and take the `grown` incidents."""

    def __init__(self, incidents: Sequence[Incident], stored: Rows, sizes: Sequence[int]) -> None:
        """`stored` has the links of one incident after another, and `sizes` how many each has."""
        self.incidents = incidents
        self._links, self._owners = stored, np.repeat(np.arange(len(incidents)), sizes)
        self._numbering = Numbering()
        self._numbering.of(stored["case"], self._owners)
        self._news = np.zeros(len(stored), np.bool_)
        self._growth = np.zeros(len(incidents), _GROWTH)
        self._growth["risk"] = [incident.risk for incident in incidents]
        self._growth["first"], self._growth["last"] = np.inf, -np.inf

    def shares(self, incidents: Ints, cases: Hashes) -> Rows:
        """Empty ones, of these cases in these incidents."""
        shares, inside = np.zeros(len(cases), SHARE), np.flatnonzero(incidents >= 0)
        shares["incident"] = incidents
        incidents, cases, before = incidents[inside], cases[inside], self._numbering.count
        shares["link"][inside], new = self._numbering.of(cases, incidents)
        self._links = with_room(self._links, self._numbering.count)
        begun = self._links[before : self._numbering.count]
        begun["case"], begun["urgency"] = cases[new], LEAST_URGENCY
        self._owners = np.concatenate([self._owners, incidents[new]])
        self._news = with_room(self._news, self._numbering.count)
        return shares

    def entering(self, shares: Rows) -> Bools:
        """Which are in an incident that has no alert of their case yet."""
        inside, entering = shares["incident"] >= 0, shares["incident"] == NO_ROOM
        entering[inside] = self._links["count"][shares["link"][inside]] == 0
        return np.asarray(entering)

    def add(self, case: Case, shares: Rows, news: Ints) -> tuple[int, bool]:
        """The links of the shares at the places `news` wait for a decision from now on.

        Returns how many of the shares are in incidents with no room, and whether any `leads`.
        """
        severity = SEVERITIES.index(case.severity)
        awaited, unhoused, latest, leading = _add(
            shares, news, self._links, self._news, self._growth, case.count, severity
        )
        case.open_incidents += awaited
        if latest >= 0:
            case.incident = self.incidents[latest].id
        return unhoused, leading

    def reached(self) -> list[bool]:
        """For each incident, whether it has got any alert."""
        reached: list[bool] = (self._growth["count"] > 0).tolist()
        return reached

    def grown(self) -> Iterator[GrownIncident]:
        """Adds what they got to the incidents. Call it once."""
        reached = np.flatnonzero(self._links["count"])
        order = reached[np.argsort(self._owners[reached], kind="stable")]
        links = self._links.take(order)
        bounds = self._owners[order].searchsorted(np.arange(len(self.incidents) + 1)).tolist()
        for own, growth, (start, end) in zip(
            self.incidents, self._growth.tolist(), pairwise(bounds), strict=True
        ):
            risk, first, last, count, cases, signals, version, severity, awaited = growth
            if count:
                own.risk = risk
                own.first_alert = min(own.first_alert, first)
                own.last_alert = max(own.last_alert, last)
                own.count += count
                own.cases += cases
                own.signals += signals
                own.version += version
                own.severity = SEVERITIES[max(severity, SEVERITIES.index(own.severity))]
                yield GrownIncident(own, links[start:end], bool(awaited))


@bare
def _add(
    shares: Rows, news: Ints, links: Rows, is_news: Bools, growth: Rows, count: int, severity: int
) -> tuple[int, int, int, bool]:
    """`count` and `severity` are the case's. `is_news` is by link, and all false between calls."""
    awaited, unhoused, latest, leading = 0, 0, -1, False
    _flag(shares, news, is_news, True)
    for row in range(len(shares)):
        share = shares[row]
        unhoused += share["incident"] == NO_ROOM
        if share["incident"] < 0:
            continue
        incident, link = growth[share["incident"]], links[share["link"]]
        if not link["count"]:
            incident["cases"] += 1
            incident["severity"] = max(incident["severity"], severity)
            latest = share["incident"]
        link["count"] += share["count"]
        incident["count"] += share["count"]
        incident["first"] = min(incident["first"], share["first"])
        incident["last"] = max(incident["last"], share["last"])
        if is_news[share["link"]]:
            awaited += not link["pending"]
            incident["version"] += not link["pending"]
            link["pending"], link["newest"], incident["awaited"] = True, count, True
        if is_news[share["link"]] or share["urgency"] > link["urgency"]:
            _weigh(incident, link, share)
            leading |= share["leads"]
    _flag(shares, news, is_news, False)
    return awaited, unhoused, latest, leading


@bare
def _flag(shares: Rows, places: Ints, by_link: Bools, value: bool) -> None:
    for place in places:
        if shares[place]["incident"] >= 0:
            by_link[shares[place]["link"]] = value


@bare
def _weigh(incident: Rows, link: Rows, share: Rows) -> None:
    """Take the share's most urgent alert into the incident's rank."""
    if share["signal"] and link["pending"] and not link["signal"]:
        link["signal"] = True
        incident["signals"] += 1
    if share["urgency"] > link["urgency"]:
        link["urgency"] = share["urgency"]
        incident["version"] += link["pending"]
    if share["urgency"] > incident["risk"]:
        incident["risk"], share["leads"] = share["urgency"], True
