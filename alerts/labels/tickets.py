"""Decisions from a ticket system, joined to the alerts that they are about."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import Any

from msgspec.structs import replace

from alerts.columns import DECISION_FIELDS, find, single
from alerts.errors import RecordError, TriageError
from alerts.fields import Record, code, plain
from alerts.files.listings import at_line, read_rows
from alerts.identity import identity
from alerts.labels.joins import JoinField, TimeParser
from alerts.labels.label import Label, Origin
from alerts.labels.outcomes import Vocabulary
from alerts.labels.reading import Disposition, PassedOver, decision_in, label_of
from alerts.reading import AlertEntry

_TICKET_LIKE = re.compile(r"(?:^|_)(?:ticket|case|incident|issue)(?:_|$)")
_MAX_KEYS = 100_000
"""Of one decision, whose lists multiply."""

_Key = tuple[str | None, ...]
"""The entity, if the decision names one, and the values that are joined on."""


class Decisions:
    """One decision may cover many alerts. An alert that none covers gets no label."""

    def __init__(
        self,
        on: Sequence[str],
        renames: Mapping[str, str],
        words: Vocabulary,
        origin: Origin,
        times: TimeParser,
    ) -> None:
        self._fields = [JoinField(option, times) for option in on]
        self._by_id_alone = [field.name for field in self._fields] == ["id"]
        self._renames, self._words, self._origin = renames, words, origin
        self._decided: dict[_Key, Disposition | None] = {}
        self._keys_by_row: list[list[_Key]] = []
        self._used: dict[_Key, bytes] = {}
        self.columns_found: set[str] = set()
        """The columns of `renames` that the decisions have."""
        self.conflicts: set[_Key] = set()
        """Decided both ways. The attack stands, since the other error could close it."""

    @property
    def unmatched(self) -> int:
        """Decisions that no alert so far has had."""
        return sum(self._used.keys().isdisjoint(keys) for keys in self._keys_by_row)

    def load(self, chunks: Iterable[bytes]) -> None:
        label, columns = self._renames.get("label", "label"), [f.column for f in self._fields]
        wanted = f"{', '.join(columns)} and {label} (name yours with --on and --map)"
        needed = {plain(name) for name in (*columns, label)}
        for line, row in read_rows(chunks, lambda names: needed <= set(map(plain, names)), wanted):
            with at_line(line):
                self._add(row)
        for name in DECISION_FIELDS if self._decided else ():
            if (column := self._renames.get(name)) and column not in self.columns_found:
                raise TriageError(f"--map {name}={column}: no decision has that column")

    def labels(self, entries: Iterable[AlertEntry], passed_over: PassedOver) -> Iterator[Label]:
        for entry in entries:
            try:
                matched = self._matching(entry)
            except RecordError as error:
                raise RecordError(f"line {entry.line}: {error}") from None
            decisions = [decision for key in matched if (decision := self._decided[key])]
            if not matched:
                passed_over.undecided += 1
            elif not decisions:
                passed_over.skipped += 1
            else:
                decision = max(decisions, key=lambda decision: decision.attack)
                if any(other.attack != decision.attack for other in decisions):
                    self.conflicts.add(matched[0])
                ticket = decision.ticket or code(entry.found.named().get("ticket"))
                yield label_of(entry.alert, replace(decision, ticket=ticket))

    def _matching(self, entry: AlertEntry) -> list[_Key]:
        values = [field.of_alert(entry) for field in self._fields]
        keys = [key for key in _keys([entry.alert.entity, None], values) if key in self._decided]
        for key in keys:
            alert = identity(entry.alert) if self._by_id_alone else b""
            if self._used.setdefault(key, alert) != alert:
                raise RecordError(
                    f"different alerts have the id {entry.alert.id!r:.80}, so its decision could "
                    "be about either; add another --on, such as time"
                )
        return keys

    def _add(self, row: Record) -> None:
        self.columns_found.update(c for c in self._renames.values() if find(row, c) is not None)
        field = partial(self._field, row)
        if field("label") in (None, "", []):
            return  # A ticket that is still open.
        decision = decision_in(field, self._words, self._origin)
        values = [joined.of_decision(find(row, joined.column)) for joined in self._fields]
        keys = _keys([(code(field("entity")) or "").strip() or None], values)
        if decision:
            self._keys_by_row.append(keys)
        for key in keys:
            earlier = self._decided.get(key)
            if earlier and decision and earlier.attack != decision.attack:
                self.conflicts.add(key)
            if earlier is None or (decision and decision.attack >= earlier.attack):
                self._decided[key] = decision

    def _field(self, row: Record, name: str) -> Any:
        column = self._renames.get(name, name)
        value = find(row, column)
        if name == "ticket" and value is None:
            joined = (f.column for f in self._fields if _TICKET_LIKE.search(plain(f.column)))
            return next((find(row, column) for column in joined), None)
        return value if name == "label" else single(column, value)


def _keys(entities: list[str | None], values: list[list[str]]) -> list[_Key]:
    if prod(map(len, values)) > _MAX_KEYS:
        raise RecordError(f"its lists make over {_MAX_KEYS:,} combinations to join on")
    return list(product(entities, *values))
