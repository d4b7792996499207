"""All that is kept of scored alerts, summed up by column while they are still in the cache."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from encoders.columns import Column, distinct_rows
from encoders.kernel import Ints
from service.results.traces import traces
from service.store.coverage import CoverageKey
from service.store.reports import RuleVerdict
from triage.assessment import rows_by_owner
from triage.cases.batch import CaseBatch
from triage.verdicts import Verdicts


@dataclass
class ScoredSummary:
    cases: CaseBatch = field(default_factory=CaseBatch)
    by_sensor_rule: Counter[RuleVerdict] = field(default_factory=Counter)
    outcomes: Counter[CoverageKey] = field(default_factory=Counter)
    zds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """The sum, by entity."""
    closed: dict[tuple[str, bool], bytearray] = field(
        default_factory=lambda: defaultdict(bytearray)
    )
    """The traces of closed alerts, by entity and by whether the audit kept them open."""
    known: Counter[tuple[str, str, bool]] = field(default_factory=Counter)
    """Known alerts by entity, pattern, and whether they closed or only would have."""
    rule_hits: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, verdicts: Verdicts) -> "ScoredSummary":
        summary = cls()
        summary.add(verdicts)
        return summary

    @property
    def entities(self) -> set[str]:
        return {*self.zds, *(entity for entity, _ in self.closed)}

    def add(self, verdicts: Verdicts) -> None:
        if not len(verdicts):
            return
        alerts, judgement = verdicts.alerts, verdicts.judgement
        self.cases.add(verdicts)
        audit = Column([False, True], verdicts.audit.astype(np.int64))
        for (entity, said), count in _counts(alerts.entity, judgement):
            self.outcomes[entity, *said] += count
        ruled = _counts(alerts.entity, alerts.rule_id, alerts.rule_name, judgement, audit)
        for (entity, rule_id, name, (_, action, reason), drawn), count in ruled:
            self.by_sensor_rule[entity, rule_id, name, action, reason, drawn] += count
        sums = np.bincount(alerts.entity.places, np.fmax(verdicts.zds, 0))
        for entity, total in zip(alerts.entity.values, sums.tolist(), strict=True):
            self.zds[entity] += total
        if any(verdicts.rule.values):
            self.rule_hits.update({rule: n for (rule,), n in _counts(verdicts.rule) if rule})
        if any(said.reason == "known" for said in judgement.values):
            self._add_known(verdicts)
        self.add_closed(verdicts)

    def add_closed(self, verdicts: Verdicts) -> None:
        """Enough for alerts that were counted before: they may have closed only this time."""
        judgement, alerts = verdicts.judgement, verdicts.alerts
        closed = judgement.each(lambda said: said.action == "close", np.bool_)
        audited = judgement.each(lambda said: said.reason == "audit", np.bool_) & ~closed
        for drawn, chosen in ((False, closed), (True, audited)):
            if len(rows := np.flatnonzero(chosen)):
                packed, (entities, owners) = traces(alerts, rows), alerts.entity.take(rows)
                for entity, own in zip(entities, rows_by_owner(owners), strict=True):
                    self.closed[entity, drawn] += packed.take(own, 0).tobytes()

    def without(self, gone: Collection[str]) -> "ScoredSummary":
        """An entity's rules go when it does, so their hits need no sorting out. Nor do `cases`,
        which are filed by entity."""
        if not gone:
            return self
        return ScoredSummary(
            self.cases,
            Counter({key: n for key, n in self.by_sensor_rule.items() if key[0] not in gone}),
            Counter({key: count for key, count in self.outcomes.items() if key[0] not in gone}),
            {entity: total for entity, total in self.zds.items() if entity not in gone},
            {key: held for key, held in self.closed.items() if key[0] not in gone},
            Counter({key: count for key, count in self.known.items() if key[0] not in gone}),
            self.rule_hits,
        )

    def _add_known(self, verdicts: Verdicts) -> None:
        known = verdicts.judgement.each(lambda said: said.reason == "known", np.bool_)
        rows = np.flatnonzero(known & (verdicts.pattern != 0))
        ids, places = np.unique(verdicts.pattern[rows], return_inverse=True)
        patterns = Column([f"{each:016x}" for each in ids.tolist()], places)
        entities, actions = verdicts.alerts.entity.take(rows), verdicts.action.take(rows)
        for (entity, pattern, action), count in _counts(entities, patterns, actions):
            self.known[entity, pattern, action == "close"] += count


def _counts(*columns: Column[Any]) -> Iterator[tuple[tuple[Any, ...], int]]:
    """Each combination of values that the rows hold, and how many hold it."""
    firsts, groups = distinct_rows(*(column.places for column in columns))
    keys = zip(*(_values(column, firsts) for column in columns), strict=True)
    return zip(keys, np.bincount(groups).tolist(), strict=True)


def _values(column: Column[Any], rows: Ints) -> Iterator[Any]:
    return map(column.values.__getitem__, column.places[rows].tolist())
