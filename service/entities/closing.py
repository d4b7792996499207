"""Whether an entity closes alerts, and the two things that stop it: a miss, and the stop switch."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection

from alerts.alert import Kind
from alerts.identity import Sought, identity
from alerts.labels.label import Label
from filters.budget import Bound
from service.runtime.context import Context
from service.store import audit_log, closed_alerts, entities, labels, misses, outbox, state
from service.store.misses import MOST_MISSES, Miss
from triage.policy import Policy

State = Literal["closing", "off", "unearned", "suspended", "stopped"]


@dataclass(frozen=True)
class KnownNoise:
    patterns: int = 0
    """Those that people have dismissed, and that have not ended."""
    closed: int = 0
    would_close: int = 0
    """Known alerts that stayed open because `known_noise` was off."""


@dataclass(frozen=True)
class Stop:
    by: str
    at: str
    reason: str


class Misses:
    """Gathers new attack labels, and then looks for their alerts among the closed."""

    def __init__(self) -> None:
        self._sought: dict[str, Sought] = defaultdict(Sought)
        self._identities: dict[str, list[tuple[str, bytes]]] = defaultdict(list)

    def suspect(self, attacks: Iterable[Label]) -> None:
        for label in attacks:
            self._sought[label.alert.entity].add(label.alert)
            self._identities[label.alert.entity].append((label.alert.id, identity(label.alert)))

    def suspend(self, connection: Connection, actor: str, now: datetime) -> dict[str, str]:
        reasons = {entity: self._why(connection, entity, actor, now) for entity in self._sought}
        found = {entity: why for entity, why in reasons.items() if why}
        for entity, why in found.items():
            suspend(connection, entity, why, actor, now)
        return found

    def _why(self, connection: Connection, entity: str, actor: str, now: datetime) -> str | None:
        """Records the entity's misses, so that people can open them, and names the first."""
        fates = {False: "was closed"}
        # With closing off, an audited alert would not have closed anyway.
        if entities.get(connection, entity).policy.closing:
            fates[True] = "was kept open only by the audit"
        found: dict[str, tuple[str, datetime]] = {}
        for audited, fate in fates.items():
            closed = closed_alerts.find(connection, entity, self._sought[entity], audited)
            for alert, at in closed.items():
                why = f"alert {alert[:200]!r} {fate} on {at.date()} and then labelled an attack"
                found.setdefault(alert, (why, at))
        if not found:
            return None
        keys = [key for alert, key in self._identities[entity] if alert in found]
        missed = (label.alert for label in labels.identified(connection, keys[:MOST_MISSES]))
        misses.add(connection, [Miss(now, actor, *found[alert.id], alert) for alert in missed])
        return next(iter(found.values()))[0]


def suspend(connection: Connection, entity: str, why: str, actor: str, now: datetime) -> None:
    """The first reason stands until an admin resumes closing. The trail has them all."""
    audit_log.add(connection, now, actor, "suspend", entity, why)
    if entities.get(connection, entity).policy.suspended is None:
        entities.update(connection, entity, suspended=why)
        outbox.add(connection, "suspension", {entity: [why]}, now)


def stopped(connection: Connection) -> Stop | None:
    stop = state.get(connection, state.STOPPED)
    return Stop(**stop) if stop else None


def current_stop(context: Context) -> Stop | None:
    with context.database.read() as connection:
        return stopped(connection)


def set_stopped(context: Context, stop: bool, actor: str, reason: str = "") -> Stop | None:
    """Stop all closing, or lift that. Each entity's own switch stays as it is."""
    now = context.now()
    value = {"by": actor, "at": now.isoformat(timespec="seconds"), "reason": reason} if stop else {}
    with context.database.write() as connection:
        state.put(connection, state.STOPPED, value)
        audit_log.add(connection, now, actor, "stop closing" if stop else "lift stop", None, reason)
        state.announce(connection)
        return stopped(connection)


def status(
    policy: Policy, bounds: Mapping[Kind, Bound], stop: Stop | None, known: KnownNoise
) -> tuple[State, str]:
    """The entity's state, and the same in plain words."""
    evidence = " ".join(_evidence(policy, kind, bound) for kind, bound in bounds.items())
    evidence = evidence or "The model has not earned closing: none is fitted to its labels yet."
    evidence = f"{evidence} {_known_noise(policy, known)}".strip()
    if policy.suspended is not None:
        return "suspended", f"Closing is suspended: {policy.suspended}. An admin must resume it."
    if stop is not None:
        # Without its reason: that is free text, and this goes to every entity.
        return "stopped", f"Closing was stopped for all entities by {stop.by}. {evidence}"
    if not policy.closing:
        return "off", f"Closing is off. {evidence}"
    if any(bound.earned for bound in bounds.values()):
        return "closing", f"Closing is on. {evidence}"
    if policy.known_noise and known.patterns:
        return "closing", f"Closing is on, for known noise only. {evidence}"
    return "unearned", f"Closing is on, but the model closes nothing yet. {evidence}"


def _known_noise(policy: Policy, known: KnownNoise) -> str:
    if not policy.known_noise:
        would = f"Known noise is off; it would have closed {known.would_close:,} alerts."
        return would if known.would_close else ""
    if not known.patterns:
        return "Known noise is on, and no pattern has been dismissed yet."
    return (
        f"Known noise is on (dismissed patterns: {known.patterns:,}; alerts closed: "
        f"{known.closed:,}). The miss budget does not cover it."
    )


def _evidence(policy: Policy, kind: Kind, bound: Bound) -> str:
    whose = f", pooled in {policy.pool}" if policy.pool else ""
    budget = f"{policy.miss_budget * 100:g}%"
    if bound.earned:
        return (
            f"It has earned closing of {kind} alerts: {bound.episodes:,} held-out attack episodes"
            f"{whose} show, at 95% confidence, that at most {budget} of episodes would close."
        )
    aged = f" {bound.too_old:,} more are over a year old." if bound.too_old else ""
    remedy = "Import more recent attacks" if bound.too_old else "Import more past attacks"
    remedy += "" if policy.pool else ", join a pool"
    return (
        f"It has not earned closing of {kind} alerts: a miss budget of {budget} takes "
        f"{bound.episodes + bound.missing:,} held-out attack episodes, and it has "
        f"{bound.episodes:,}{whose}; {bound.missing:,} are missing.{aged} "
        f"{remedy} or raise the budget."
    )
