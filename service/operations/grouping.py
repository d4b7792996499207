"""Files a scored batch under its cases, within their limits."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import Connection

from alerts.alert import Alert
from service.config.cases import CaseSettings
from service.store import cases, decisions, intake, rules
from service.store.intake import Intake
from triage.cases import Arrivals, Case, begin, group, join
from triage.verdict import Verdict


def file(
    connection: Connection,
    limits: CaseSettings,
    alerts: Sequence[Alert],
    verdicts: Sequence[Verdict],
    now: datetime,
) -> None:
    """A few statements for the whole batch, however many cases it touches."""
    groups, moment = group(alerts, verdicts), now.timestamp()
    intakes = _lags(groups, moment)
    cases.hold(connection, intakes)
    found = cases.load(connection, list(groups))
    if new := [arrivals for case_id, arrivals in groups.items() if case_id not in found]:
        found |= _admit(connection, new, limits.cases_per_hour, intakes, now)
    kept = [
        (case.id, slot, alert)
        for case in found.values()
        for slot, alert in join(case, groups[case.id], moment).items()
    ]
    cases.save(connection, found.values())
    cases.save_examples(connection, kept)
    intake.add(connection, intakes, now)
    rules.count_hits(connection, Counter([v.rule for v in verdicts if v.rule]), now)


def prune(
    connection: Connection, limits: CaseSettings, entity: str, before: datetime, now: datetime
) -> None:
    lost = Intake()
    lost.counts["dropped"] = cases.prune(connection, entity, before, limits.max_cases)
    intake.add(connection, {entity: lost}, now)
    intake.prune(connection, entity, before, now)
    decisions.prune(connection, entity, before)


def _lags(groups: Mapping[str, Arrivals], now: float) -> dict[str, Intake]:
    """Alerts come about in order, so each case's first is enough to find the oldest."""
    times = defaultdict(list)
    for arrivals in groups.values():
        times[arrivals.alerts[0].entity].append(arrivals.alerts[0].time)
    intakes = {entity: Intake() for entity in times}
    for entity, own in times.items():
        if oldest := min(filter(None, own), default=None):
            intakes[entity].lag = max(0.0, now - datetime.fromisoformat(oldest).timestamp())
    return intakes


def _admit(
    connection: Connection,
    new: list[Arrivals],
    per_hour: int,
    intakes: Mapping[str, Intake],
    now: datetime,
) -> dict[str, Case]:
    """Begin a case for each group that has room this hour, the most urgent first."""
    begun = intake.begun_this_hour(connection, intakes, now)
    if len(new) + max(begun.values(), default=0) > per_hour:
        # Audit draws keep their order, or those that get in would no longer be a fair sample.
        new.sort(key=lambda arrivals: 0 if arrivals.lane == "audit" else -max(arrivals.urgencies))
    admitted, moment = {}, now.timestamp()
    for arrivals in new:
        entity, lane = arrivals.alerts[0].entity, arrivals.lane
        counts = intakes[entity].counts
        if begun.get((entity, lane), 0) + counts[lane] < per_hour:
            counts[lane] += 1
            admitted[arrivals.verdicts[0].case] = begin(arrivals, moment)
        else:
            counts["overflow"] += len(arrivals.alerts)
    return admitted
