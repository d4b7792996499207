"""What context finds of a batch: which alerts it keeps open, and in which incidents."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from encoders.columns import Column
from encoders.kernel import Bools, Hashes, Ints
from triage.context.entity import EntityContext
from triage.context.rows import PATTERN_BURST, SOURCE_BURST
from triage.context.table import Rows
from triage.decide import HOLDS
from triage.verdict import Trigger

_TRIGGERS: tuple[Trigger | None, ...] = (None, "escalation", "new_rule", "burst", "burst")


class AlertContext(Protocol):
    def judge(self, entity: str, events: Rows, usual: Rows, released: Collection[str]) -> Bools:
        """As `EntityContext.judge`."""


class LocalContext:
    """The context of a stream that one process sees whole, such as a file."""

    def __init__(self) -> None:
        self.entities: dict[str, EntityContext] = {}

    def judge(self, entity: str, events: Rows, usual: Rows, released: Collection[str]) -> Bools:
        if entity not in self.entities:
            self.entities[entity] = EntityContext()
        return self.entities[entity].judge(events, usual, released)


class ContextFindings(NamedTuple):
    hold: Ints
    """A place in `HOLDS`."""
    lost: Bools
    """Context that bears on it is gone, so it must not close."""
    incident: Hashes
    """0 for none."""
    trigger: Column[Trigger | None]
    rule_alerts: Ints
    """How many alerts of its rule the entity had before it."""

    def at(self, rows: Ints) -> "ContextFindings":
        return ContextFindings._make(getattr(self, name).take(rows) for name in self._fields)


def findings_of(
    context: AlertContext | None,
    events: Rows,
    usual: Rows,
    groups: Sequence[tuple[str, Ints, Collection[str]]],
) -> ContextFindings:
    """`groups` has each entity with its rows and its released incidents."""
    blind = np.zeros(len(events), np.bool_)
    if context and groups:
        # Each entity's rows are put together once. Indexing would copy them field by field.
        order = np.concatenate([rows for _, rows, _ in groups])
        by_entity, start = (events.take(order), usual.take(order)), 0
        for entity, rows, released in groups:
            own = slice(start, start + len(rows))
            blind[rows] = context.judge(entity, by_entity[0][own], by_entity[1][own], released)
            start = own.stop
        events.put(order, by_entity[0])
        usual.put(order, by_entity[1])
    trigger, members = events["trigger"], events["incident"] != 0
    burst = (trigger == SOURCE_BURST) | (trigger == PATTERN_BURST)
    triggers = Column.among(_TRIGGERS, trigger * members)
    return ContextFindings(
        np.where(burst, HOLDS.index("burst"), members * HOLDS.index("incident")),
        blind,
        events["incident"].copy(),
        triggers.derived(triggers.values),
        usual["rule_alerts"],
    )
