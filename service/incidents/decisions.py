"""Decides an incident as a whole. It labels only the examples shown and not left out."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from alerts.alert import Alert
from service.cases import examples, recording
from service.cases.decisions import CaseId, Number, stale
from service.cases.recording import Decided, DecisionWriter, Resolution
from service.incidents import timeline
from service.runtime.context import Context
from service.store import cases, decisions, incidents, links, occurrences
from service.store.errors import ConflictError
from triage.cases.case import Case, Outcome
from triage.cases.incident import Link, Occurrence


class ExampleChoice(BaseModel):
    model_config = ConfigDict(extra="forbid")

    case: CaseId
    number: Number


class IncidentDecisionRequest(Resolution):
    version: int | None = Field(None, description="The incident's. If it has another by now: 409.")
    examples: list[ExampleChoice] | None = Field(
        None,
        max_length=timeline.MOST_ENTRIES,
        description="Those to label, from `examples` or the timeline. By default, all of "
        "`examples`. The case of one that is left out stays open.",
    )


def decide_incident(
    context: Context, entity: str, incident_id: str, request: IncidentDecisionRequest, actor: str
) -> Decided:
    with context.database.write() as connection:
        recording.hold(connection, [entity])
        incident = incidents.get(connection, entity, incident_id)
        if answer := recording.repeated(connection, entity, request, actor, [incident_id]):
            return answer
        if request.version not in (None, incident.version):
            history = decisions.latest(connection, 1, entity=entity, incident=incident_id)
            raise stale(f"the incident {incident_id}", history)
        linked = links.of_incidents(connection, entity, [incident_id])
        if not linked:
            raise ConflictError(f"the cases of the incident {incident_id} have all expired")
        held = cases.load(connection, [link.case_id for link in linked])
        found, _ = occurrences.of_incident(connection, entity, incident_id, timeline.MOST_ENTRIES)
        shown = timeline.shown(found, linked, held)
        chosen = shown if request.examples is None else _named(connection, linked, held, request)
        labelled = _alerts(connection, chosen)
        left_out = {one.case_id for one in shown} - labelled.keys()

        writer = DecisionWriter(context, connection, entity, request, actor, incident_id)
        for link in _concerned(linked, labelled):
            case, own = held[link.case_id], labelled.get(link.case_id, {})
            before = case.progress()
            if link.case_id in left_out:
                case.outside += link.pending
            elif case.lane != "audit" and (own or link.pending):
                _decide_share(connection, case, link, own, request.outcome)
            writer.add(case, before, own, [link], request.outcome)
        return writer.finish()


def _concerned(linked: Sequence[Link], labelled: Collection[str]) -> Sequence[Link]:
    """Those that wait. Once none does, the decision replaces what was said of the others."""
    waiting = [link for link in linked if link.pending]
    asked = waiting or [link for link in linked if link.outcome] or linked[:1]
    ids = {*labelled, *(link.case_id for link in asked)}
    return [link for link in linked if link.case_id in ids]


def _named(
    connection: Connection,
    linked: Sequence[Link],
    held: Mapping[str, Case],
    request: IncidentDecisionRequest,
) -> list[Occurrence]:
    entity, incident = linked[0].entity, linked[0].incident
    numbers = defaultdict(set)
    for choice in request.examples or ():
        numbers[choice.case].add(choice.number)
    chosen = []
    for case_id, wanted in numbers.items():
        own = occurrences.of_case(
            connection, entity, case_id, len(wanted), incident=incident, numbers=wanted
        )
        if gone := wanted - {one.number for one in own}:
            raise ConflictError(
                f"the incident has no example {min(gone)} of the case {case_id}; look again"
            )
        if held[case_id].lane == "audit":
            raise ConflictError(f"the case {case_id} is an audit draw; decide it by itself")
        chosen += own
    return chosen


def _alerts(connection: Connection, chosen: Sequence[Occurrence]) -> dict[str, dict[int, Alert]]:
    """By case and number."""
    kept = occurrences.alerts(connection, chosen)
    by_case: dict[str, dict[int, Alert]] = defaultdict(dict)
    for one in chosen:
        by_case[one.case_id][one.number] = kept[one.position].alert
    return dict(by_case)


def _decide_share(
    connection: Connection, case: Case, link: Link, numbers: Collection[int], outcome: Outcome
) -> None:
    """A case stays open for its alerts in other incidents, and for those in none."""
    case.decide(outcome, numbers)
    if link.pending and case.open_incidents == 1 and not case.outside:
        case.cover(case.count)
    elif case.status == "open" and not case.waiting():
        examples.refill(connection, case, numbers, incident=link.incident)
