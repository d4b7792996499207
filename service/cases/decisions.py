"""An analyst's decision turns the examples of cases into labels: of all the cases, or of none."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from alerts.alert import Alert
from alerts.errors import TriageError
from service.cases import examples, recording
from service.cases.recording import Decided, DecisionWriter, Resolution
from service.runtime.context import Context
from service.store import cases, decisions, entities, links
from service.store.decisions import Decision
from service.store.errors import ConflictError
from triage.cases.case import Case, Outcome
from triage.cases.incident import Link

MOST_CASES = 500

CaseId = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Number = Annotated[int, Field(ge=1, lt=2**63)]


class CaseChoice(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: CaseId
    version: int | None = Field(
        default=None, description="The case's. If it has another by now: 409."
    )
    seen: Number | None = Field(
        default=None,
        description="The case's `count` when it was looked at. Later alerts stay open; "
        "with `version`, only if they brought something new.",
    )
    examples: list[Number] | None = Field(
        default=None,
        min_length=1,
        max_length=100,
        description="Decide only the examples so numbered.",
    )
    address: str | None = Field(
        default=None, min_length=1, max_length=100, description="Decide only this address's alerts."
    )


class EntityCaseChoice(CaseChoice):
    entity: str = Field(max_length=64)


class DecisionRequest(Resolution):
    cases: list[CaseId | CaseChoice] = Field(min_length=1, max_length=MOST_CASES)


class FleetDecisionRequest(Resolution):
    cases: list[EntityCaseChoice] = Field(min_length=1, max_length=MOST_CASES)


def decide(context: Context, entity: str, request: DecisionRequest, actor: str) -> Decided:
    choices = [CaseChoice(id=item) if isinstance(item, str) else item for item in request.cases]
    return _decide(context, {entity: choices}, request, actor)[entity]


def decide_across(
    context: Context, request: FleetDecisionRequest, actor: str
) -> dict[str, Decided]:
    """One decision on the cases of several entities. Returns each entity's part."""
    by_entity: dict[str, list[CaseChoice]] = defaultdict(list)
    for choice in request.cases:
        by_entity[choice.entity].append(choice)
    return _decide(context, by_entity, request, actor)


def latest(context: Context, entity: str, limit: int) -> list[Decision]:
    with context.database.read() as connection:
        entities.get(connection, entity)
        return decisions.latest(connection, limit, entity=entity)


def stale(what: str, history: Sequence[Decision]) -> ConflictError:
    """`history` starts with the latest decision on the case or incident, if it has one."""
    last = ""
    if history and history[0].undone:
        last = f" ({history[0].undone_by} undid its last decision)"
    elif history:
        last = f" ({history[0].actor} last decided it: {history[0].outcome.replace('_', ' ')})"
    return ConflictError(f"{what} has changed since it was seen{last}; look again")


def _decide(
    context: Context, by_entity: Mapping[str, Sequence[CaseChoice]], said: Resolution, actor: str
) -> dict[str, Decided]:
    answers = {}
    with context.database.write() as connection:
        recording.hold(connection, by_entity)
        for entity in sorted(by_entity):
            choices = _distinct(by_entity[entity])
            if answer := recording.repeated(connection, entity, said, actor, choices):
                answers[entity] = answer
                continue
            writer = DecisionWriter(context, connection, entity, said, actor)
            found = [cases.get(connection, entity, case_id) for case_id in choices]
            pending = links.pending(connection, found)
            for case in found:
                choice = choices[case.id]
                _decide_case(connection, writer, case, pending[case.id], choice, said.outcome)
            answers[entity] = writer.finish()
    return answers


def _distinct(choices: Sequence[CaseChoice]) -> dict[str, CaseChoice]:
    by_id = {choice.id: choice for choice in choices}
    if twice := [choice.id for choice in choices if choice != by_id[choice.id]]:
        raise TriageError(f"the case {twice[0]} is given twice; list its examples in one item")
    return by_id


def _decide_case(
    connection: Connection,
    writer: DecisionWriter,
    case: Case,
    pending: list[Link],
    choice: CaseChoice,
    outcome: Outcome,
) -> None:
    if outcome == "duplicate" and case.lane == "audit":
        raise ConflictError(f"the case {case.id} is an audit draw, which must get a label")
    seen, before = _seen(connection, case, choice), case.progress()
    chosen = _chosen(connection, case, choice, seen)
    case.decide(outcome, chosen)
    whole = _is_whole(connection, case, choice, chosen, seen)
    settled = []
    if whole:
        attacked = any(example.outcome == "attack" for example in case.uncovered())
        case.outcome = "attack" if attacked else outcome
        case.cover(seen)
        settled = [link for link in pending if link.newest <= seen]
        if before.covered == case.count:
            settled = [one for one in links.of_case(connection, case, 1) if one.outcome]
        if case.status == "open" and not case.waiting():
            examples.refill(connection, case, chosen)
    writer.add(case, before, chosen, settled, case.outcome or outcome)


def _seen(connection: Connection, case: Case, choice: CaseChoice) -> int:
    """The number of the last alert that the decision is about."""
    seen = choice.seen or case.count
    if seen > case.count:
        raise ConflictError(f"the case {case.id} has {case.count} alerts, so {seen} were not seen")
    if seen < case.covered if choice.version is None else choice.version != case.version:
        raise _stale(connection, case)
    return case.count if choice.version is not None and case.newest <= seen else seen


def _chosen(connection: Connection, case: Case, choice: CaseChoice, seen: int) -> dict[int, Alert]:
    """The alerts that become labels, by number."""
    if choice.examples:
        shown = examples.numbered(connection, case, choice.examples)
        if gone := set(choice.examples) - {one.number for one in shown}:
            raise ConflictError(f"the case {case.id} keeps no example {min(gone)}; look again")
    elif choice.address:
        own = examples.of_address(connection, case, choice.address)
        shown = [one for one in own if one.decidable and one.number <= seen]
        if not shown:
            raise ConflictError(f"the case {case.id} keeps no alert of {choice.address}")
    else:
        numbers = [case.examples[slot].number for slot in case.decidable(seen)]
        if not (shown := examples.numbered(connection, case, numbers)):
            raise _stale(connection, case)
    return {one.number: one.alert for one in shown}


def _is_whole(
    connection: Connection, case: Case, choice: CaseChoice, chosen: Mapping[int, Alert], seen: int
) -> bool:
    """Whether the decision leaves nothing waiting among the alerts up to `seen`."""
    if not (choice.examples or choice.address):
        return True
    if any(example.number <= seen for example in case.waiting()):
        return False
    if choice.address and examples.refill(connection, case, chosen, choice.address):
        return False
    return any(example.number in chosen for example in case.examples)


def _stale(connection: Connection, case: Case) -> ConflictError:
    history = decisions.latest(connection, 1, entity=case.entity, case_id=case.id)
    return stale(f"the case {case.id}", history)
