"""Writes one decision on one entity's cases: its labels, its history and what follows from it."""

import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

from msgspec import structs
from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy import Connection

from alerts.alert import Alert
from alerts.labels.label import Label
from service.cases import events
from service.cases.events import QueueEvent
from service.entities import closing
from service.incidents import status
from service.labels.imports import store_labels
from service.runtime.context import Context
from service.store import audit_log, cases, decisions, entities, labels, links, misses
from service.store.case_forms import Reversal
from service.store.database import lock
from service.store.decisions import Decision
from service.store.errors import ConflictError
from service.store.misses import Miss
from triage.cases.case import Case, Outcome, Progress
from triage.cases.incident import Link

DecisionId = Annotated[str, Field(pattern=r"^[0-9a-f]{12}$")]

_LISTED = 20


class Resolution(BaseModel):
    """What a decision says, whatever it is about."""

    model_config = ConfigDict(extra="forbid")

    outcome: Outcome
    family: str | None = Field(None, pattern=r"^\w([\w .-]*\w)?$", max_length=64)
    comment: str = Field("", max_length=1000)
    id: DecisionId = Field(
        default_factory=lambda: secrets.token_hex(6),
        description="Draw one at random, and the request is safe to send again.",
    )

    @model_validator(mode="after")
    def _family_of_an_attack(self) -> Self:
        if self.family and self.outcome != "attack":
            raise ValueError("only an attack has a family")
        return self


@dataclass(frozen=True)
class Decided:
    id: str
    cases: list[Decision]
    labels: int
    misses: list[str]
    """Those of the cases that were closed, or would have been, and are now called attacks."""
    suspended: str | None
    """Why the entity's closing is suspended, if it is."""
    versions: dict[str, int]
    """Each case's, now."""


def hold(connection: Connection, names: Collection[str]) -> None:
    # Labels before cases, as in retention and when an entity is deleted.
    lock(connection, "labels")
    for name in names:
        entities.get(connection, name)
    cases.hold(connection, names)


def repeated(
    connection: Connection, entity: str, said: Resolution, actor: str, about: Collection[str]
) -> Decided | None:
    """The answer to this same request, if it was made before. `about` are its cases or incident."""
    parts = decisions.latest(connection, None, entity=entity, id=said.id)[::-1]
    if not parts:
        return None
    first = parts[0]
    same = (first.actor, first.outcome, first.family) == (actor, said.outcome, said.family)
    if not same or {part.incident or part.case_id for part in parts} != set(about):
        raise ConflictError(f"another decision has the id {said.id}; draw a new one")
    if undone := [part.undone_by for part in parts if part.undone]:
        raise ConflictError(f"this decision was made, and {undone[0]} has since undone it")
    held = cases.load(connection, [part.case_id for part in parts])
    return _decided(connection, entity, parts, held)


def listed(ids: Sequence[str]) -> str:
    more = f" and {len(ids) - _LISTED} more" if len(ids) > _LISTED else ""
    return f"{'case' if len(ids) == 1 else 'cases'} {', '.join(ids[:_LISTED])}{more}"


class DecisionWriter:
    """Give it each case once the decision has changed it, and then `finish`."""

    def __init__(
        self,
        context: Context,
        connection: Connection,
        entity: str,
        said: Resolution,
        actor: str,
        incident: str | None = None,
    ) -> None:
        self._context, self._connection, self._entity = context, connection, entity
        self._said, self._actor, self._incident = said, actor, incident
        self._now = context.now()
        self._cases: dict[str, Case] = {}
        self._parts: list[tuple[Decision, Reversal]] = []
        self._links: list[Link] = []
        self._events: list[QueueEvent] = []

    def add(
        self,
        case: Case,
        before: Progress,
        examples: Mapping[int, Alert],
        settled: Iterable[Link],
        outcome: Outcome,
    ) -> None:
        """`examples` become labels. The `settled` links stop waiting, with this outcome."""
        said, was = self._said, {}
        for link in settled:
            was[link.incident] = (link.pending, link.outcome)
            case.open_incidents -= link.pending
            link.pending, link.outcome = False, outcome
            self._links.append(link)
        made = (
            [] if said.outcome == "duplicate" else [self._label(case, a) for a in examples.values()]
        )
        replaced = labels.find(self._connection, [label.alert for label in made])
        progress = structs.replace(before, outside=before.outside - case.outside)
        part = Decision(
            *(said.id, self._entity, case.id, self._now, self._actor),
            *(said.outcome, said.family, said.comment),
            alerts=self._size(case, before, len(examples)),
            labels=len(made),
            examples=sorted(examples),
            incident=self._incident,
            cases=1,
        )
        self._cases[case.id] = case
        self._parts.append((part, Reversal(progress, was, made, replaced)))
        if examples or case.covered != before.covered:
            left = case.status == "decided" and case.lane != "close" and before.waiting_since
            told = self._told(before.waiting_since if left else None)
            audited = case.lane == "audit" and "audit" in case.reasons
            self._events.append(events.of_case(case, self._incident, would_close=audited, **told))

    def finish(self) -> Decided:
        connection, entity, said = self._connection, self._entity, self._said
        parts = [replace(part, cases=len(self._parts)) for part, _ in self._parts]
        for part, (_, reversal) in zip(parts, self._parts, strict=True):
            decisions.add(connection, part, reversal)
        cases.save(connection, self._cases.values())
        links.save(connection, self._links)
        touched = {link.incident for link in self._links}
        for incident, was_open in status.restate(connection, entity, touched):
            told = self._told(incident.opened if was_open else None) | {"outcome": incident.outcome}
            self._events.append(events.of_incident(incident, **told))
        about = f"incident {self._incident}" if self._incident else listed(list(self._cases))
        summary = f"{said.id}: {said.outcome} on {about}. {said.comment}"
        audit_log.add(connection, self._now, self._actor, "decide", entity, summary.strip())
        self._teach(parts)
        events.publish(connection, self._events, self._now)
        return _decided(connection, entity, parts, self._cases)

    def _teach(self, parts: list[Decision]) -> None:
        made = [label for _, reversal in self._parts for label in reversal.made]
        noticed = store_labels(self._context, self._connection, made, self._actor).suspended
        closed = [c for c in _misses(parts, self._cases) if self._cases[c].lane == "close"]
        if closed and not noticed:
            why = f"the closed case {closed[0]} was called an attack"
            closing.suspend(self._connection, self._entity, why, self._actor, self._now)
            missed = (label.alert for label in made if label.ticket in closed)
            misses.add(
                self._connection, [Miss(self._now, self._actor, why, None, a) for a in missed]
            )

    def _size(self, case: Case, before: Progress, examples: int) -> int:
        """A decision that replaces one covers what that one did."""
        if before.covered < case.count or self._incident:
            return max(case.covered - before.covered, examples)
        last = decisions.latest(
            self._connection, 1, entity=case.entity, case_id=case.id, undone=None
        )
        return max([examples, *(part.alerts for part in last)])

    def _told(self, since: float | None) -> dict[str, Any]:
        waited = None if since is None else max(self._now.timestamp() - since, 0.0)
        return {"outcome": self._said.outcome, "decision": self._said.id, "waited": waited}

    def _label(self, case: Case, alert: Alert) -> Label:
        """An audit draw is a fair sample. It takes no ticket, so that a scan stays one episode."""
        audit, outcome = case.lane == "audit", self._said.outcome
        return Label(
            alert,
            attack=outcome == "attack",
            family=self._said.family,
            origin="audit" if audit else "analyst",
            ticket=None if audit else case.id,
            authorised=outcome == "authorised",
        )


def _decided(
    connection: Connection, entity: str, parts: list[Decision], held: Mapping[str, Case]
) -> Decided:
    suspended = entities.get(connection, entity).policy.suspended
    made, versions = sum(part.labels for part in parts), {c: own.version for c, own in held.items()}
    return Decided(parts[0].id, parts, made, _misses(parts, held), suspended, versions)


def _misses(parts: list[Decision], held: Mapping[str, Case]) -> list[str]:
    attacks = (held[part.case_id] for part in parts if part.outcome == "attack" and part.labels)
    return [case.id for case in attacks if case.lane == "close" or "audit" in case.reasons]
