"""Sums alerts up by case and occurrence, and chooses the few that are worth keeping whole."""

import numpy as np

from encoders.kernel import Bools, Ints, bare
from triage.cases.case import MOST_ADDRESSES
from triage.context.table import Rows

DISTINCT_CONTENTS = 4
"""How many examples of one pattern a case shows."""
MOST_PATTERNS = 500
NOT_KEPT = -1
PARTIES = ("source", "destination", "host", "user")

_SEARCHED_FOR_CONTENTS = 32
_UNUSUAL_CONTENTS = 9
"""One more than a case shows, so that if there are more, one of these is surely unlabelled."""
_PATTERNS_WITH_ALERTS = 32
_OF_EVERY_ENTITY = 100
"""So many occurrences keep an alert when the batch has no more room, so that a flood crowds out
only itself."""


def _row_type(**columns: type) -> np.dtype[np.void]:
    return np.dtype(list(columns.items()), align=True)


ALERT = _row_type(
    pattern=np.uint64,
    urgency=np.float64,
    time=np.float64,
    **dict.fromkeys(("case", "occurrence", "entity", "reason", "family"), np.int32),
    **dict.fromkeys(("number", "candidate"), np.int32),
    **dict.fromkeys(("in_incident", "opens", "odd", "new_content", "new_pattern"), np.bool_),
    **dict.fromkeys(("varied", "unusual"), np.bool_),
)
"""Names are codes. `opens`: it is the batch's first of its incident. `odd`: it is suspicious or
novel. `sample` fills in its `number` in its case, its number as a `candidate`, and whether it is
among its case's first of `varied` and of `unusual` content."""

OCCURRENCE = _row_type(
    incident=np.uint64,
    **dict.fromkeys(("first", "last", "urgency"), np.float64),
    **dict.fromkeys(("case", *PARTIES, "count", "reason", "family", "worst"), np.int32),
    roomy=np.bool_,
)
"""A case's alerts in one hour with the same parties and incident. Times are NaN for alerts that
have none. `urgency`, `reason` and `family` are of the most urgent alert, and `worst` is its number
as a candidate, if it is one. Unless the occurrence found the batch `roomy`, it is stored only
where an incident or a case would else lack its first or its most urgent alert."""

CASE = _row_type(
    urgency=np.float64,
    **dict.fromkeys(("entity", "count", "worst", "occurrences"), np.int32),
    **dict.fromkeys(("varied", "unusual", "patterns"), np.int32),
)


def seeks_contents(cases: Rows, odd: Bools) -> Bools:
    """Whether each of these cases may yet take an alert, odd or not, for its content."""
    early = (cases["count"] < _SEARCHED_FOR_CONTENTS) & (cases["varied"] < DISTINCT_CONTENTS)
    seeks: Bools = early | (odd & (cases["unusual"] < _UNUSUAL_CONTENTS))
    return seeks


@bare
def sample(
    alerts: Rows, cases: Rows, occurrences: Rows, taken: Ints, room: int, candidates: int
) -> None:
    """Add the alerts to their cases and occurrences, and number those to keep from `candidates`.

    `taken` counts the occurrences that keep an alert: those outside incidents and those inside,
    first of the whole batch and then of each entity. Each of the first two has this much `room`.
    """
    for row in range(len(alerts)):
        alert = alerts[row]
        case, occurrence = cases[alert["case"]], occurrences[alert["occurrence"]]
        case["count"] += 1
        case["entity"], alert["number"] = alert["entity"], case["count"]
        keep = _samples_content(case, alert)
        if case["count"] == 1 or alert["urgency"] > case["urgency"]:
            case["urgency"], case["worst"], keep = alert["urgency"], candidates, True
        if not occurrence["count"]:
            occurrence["first"] = occurrence["last"] = alert["time"]
            occurrence["worst"] = NOT_KEPT
            occurrence["roomy"] = _takes_room(case, alert, taken, room)
            if occurrence["roomy"] or alert["opens"]:
                occurrence["worst"], keep = candidates, True
        elif alert["urgency"] > occurrence["urgency"] and occurrence["worst"] != NOT_KEPT:
            occurrence["worst"], keep = candidates, True
        _count(occurrence, alert)
        alert["candidate"] = candidates if keep else NOT_KEPT
        candidates += keep


@bare
def _samples_content(case: Rows, alert: Rows) -> bool:
    if alert["new_content"]:
        early = case["count"] <= _SEARCHED_FOR_CONTENTS
        alert["varied"] = early and case["varied"] < DISTINCT_CONTENTS
        alert["unusual"] = alert["odd"] and case["unusual"] < _UNUSUAL_CONTENTS
        case["varied"] += alert["varied"]
        case["unusual"] += alert["unusual"]
    alert["new_pattern"] &= case["patterns"] <= MOST_PATTERNS
    case["patterns"] += alert["new_pattern"]
    shows_pattern = alert["new_pattern"] and case["patterns"] <= _PATTERNS_WITH_ALERTS
    return bool(alert["varied"] or alert["unusual"] or shows_pattern)


@bare
def _takes_room(case: Rows, alert: Rows, taken: Ints, room: int) -> bool:
    of_all = np.int64(alert["in_incident"])
    of_entity = 2 + 2 * alert["entity"] + of_all
    roomy = taken[of_all] < room or taken[of_entity] < _OF_EVERY_ENTITY
    if not roomy or case["occurrences"] >= MOST_ADDRESSES:
        return False
    case["occurrences"] += 1
    taken[of_all] += 1
    taken[of_entity] += 1
    return True


@bare
def _count(occurrence: Rows, alert: Rows) -> None:
    if not occurrence["count"] or alert["urgency"] > occurrence["urgency"]:
        occurrence["urgency"] = alert["urgency"]
        occurrence["reason"], occurrence["family"] = alert["reason"], alert["family"]
    occurrence["count"] += 1
    if alert["time"] > occurrence["last"]:
        occurrence["last"] = alert["time"]
    elif alert["time"] < occurrence["first"]:
        occurrence["first"] = alert["time"]
