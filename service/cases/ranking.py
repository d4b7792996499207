"""Ranks open cases and incidents anew when the live model or an entity's assets have changed.

Only the scores change. An alert keeps the verdict, action and reason that it was given.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from alerts.alert import Alert
from service.incidents.timeline import MOST_ENTRIES
from service.runtime.context import Context
from service.runtime.live import Live
from service.store import (
    assets,
    bulk,
    bundles,
    cases,
    entities,
    incidents,
    links,
    occurrences,
    queue_changes,
)
from service.store.incidents import IncidentSearch
from triage.cases.case import Opinion, urgency_of
from triage.cases.update import pack
from triage.engine import Engine
from triage.verdict import Verdict

_CASES_AT_ONCE = 200
_INCIDENTS_AT_ONCE = 20
"""Few enough that a worker never waits long for the database."""


def due(context: Context) -> dict[str, str]:
    """The entities to rank anew, each with the models and assets that it should be ranked with."""
    with context.database.read() as connection:
        models = " ".join(sorted(entry.id for entry in bundles.live(connection).values()))
        digests, ranked = assets.digests(connection), queue_changes.ranked_with(connection)
        names = [entity.name for entity in entities.every(connection)]
    wanted = {name: f"{models} {digests.get(name, '')}".strip() for name in names}
    return {name: basis for name, basis in wanted.items() if basis != ranked.get(name, "")}


def run(context: Context, live: Live) -> None:
    stale = due(context)
    live.sync()
    if live.problem:
        return
    for entity, basis in stale.items():
        rank_anew(context, live.engine, entity)
        with context.database.write() as connection:
            if entities.admit(connection, [entity], context.now(), 0):
                cases.hold(connection, [entity])
                queue_changes.set_ranked_with(connection, entity, basis)


def rank_anew(context: Context, engine: Engine, entity: str) -> None:
    with context.database.read() as connection:
        case_ids = cases.open_ids(connection, entity)
        found = incidents.find(connection, IncidentSearch((entity,), "open"), "risk", None)
    for ids in bulk.in_parts(case_ids, _CASES_AT_ONCE):
        _rank_cases(context, engine, entity, ids)
    for ids in bulk.in_parts([incident.id for incident in found], _INCIDENTS_AT_ONCE):
        _rank_incidents(context, engine, entity, ids)


def _rank_cases(context: Context, engine: Engine, entity: str, ids: Sequence[str]) -> None:
    with context.database.read() as connection:
        before, alerts = cases.load(connection, ids), cases.alerts_of(connection, entity, ids)
    shown = {
        (case.id, example.number): alert
        for case in before.values()
        for example, alert in zip(case.examples, alerts[case.id], strict=True)
    }
    verdicts = dict(zip(shown, _score(context, engine, list(shown.values())), strict=True))
    with context.database.write() as connection:
        cases.hold(connection, [entity])
        # Read again, since alerts and decisions have gone on while these were scored.
        held = cases.load(connection, ids).values()
        for case in held:
            for example in case.examples:
                if verdict := verdicts.get((case.id, example.number)):
                    example.opinion = _rescored(example.opinion, verdict)
        cases.save(connection, held)


def _rank_incidents(context: Context, engine: Engine, entity: str, ids: Sequence[str]) -> None:
    with context.database.read() as connection:
        timelines = (occurrences.of_incident(connection, entity, i, MOST_ENTRIES) for i in ids)
        found = [one for entries, _ in timelines for one in entries]
        kept = occurrences.alerts(connection, found)
    verdicts = _score(context, engine, [kept[one.position].alert for one in found])
    revised, urgencies = [], dict[tuple[str | None, str], float]()
    for one, verdict in zip(found, verdicts, strict=True):
        own = kept[one.position]
        own.opinion = _rescored(own.opinion, verdict)
        urgency, key = urgency_of(verdict.risk, one.reason), (one.incident, one.case_id)
        revised.append((urgency, pack(own), one.position, one.number))
        urgencies[key] = max(urgency, urgencies.get(key, urgency))
    with context.database.write() as connection:
        cases.hold(connection, [entity])
        occurrences.revise(connection, revised)
        linked = links.of_incidents(connection, entity, ids)
        held = incidents.load(connection, {(entity, name) for name in ids})
        for link in linked:
            link.urgency = urgencies.get((link.incident, link.case_id), link.urgency)
        for incident in held:
            own_links = (link.urgency for link in linked if link.incident == incident.id)
            incident.risk = max(own_links, default=incident.risk)
            # Another alert of a case may now be its most urgent, and so be the one shown.
            incident.version += 1
        incidents.save(connection, held)
        links.save(connection, linked)


def _score(context: Context, engine: Engine, alerts: list[Alert]) -> list[Verdict]:
    return engine.score(alerts, context.now(), False) if alerts else []


def _rescored(opinion: Opinion, verdict: Verdict) -> Opinion:
    return replace(opinion, p_attack=verdict.p_attack, zds=verdict.zds, risk=verdict.risk)
