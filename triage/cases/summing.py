"""Turns a batch's columns into an update for each case, when the batch is written."""

from collections.abc import Collection, Iterator
from itertools import pairwise

import numpy as np

from encoders.columns import distinct_rows
from encoders.kernel import Bools, Hashes, Ints
from triage.cases.batch import CaseBatch
from triage.cases.case import WOULD_CLOSE, Lane
from triage.cases.sampling import ALERT, NOT_KEPT, PARTIES
from triage.cases.update import Candidate, CaseUpdate, CaseUpdates, Occurrences, Opening, Tallies
from triage.context.table import Rows
from triage.verdict import Trigger

_OCCURRENCES_AT_ONCE = 30_000
"""Updates take several times the memory of the columns that they are made from."""
_OCCURRENCES_A_CASE_WEIGHS = 10


def updates_of(batch: CaseBatch, entities: Collection[str], now: float) -> Iterator[CaseUpdates]:
    """Those of these entities' cases, a few entities at a time. `now` is when the alerts came."""
    owners = batch.cases["entity"]
    wanted = np.array([entity in entities for entity in batch.entities], np.bool_)
    sizes = np.bincount(owners[batch.occurrences["case"]], minlength=len(wanted))
    sizes += _OCCURRENCES_A_CASE_WEIGHS * np.bincount(owners, minlength=len(wanted))
    sizes *= wanted
    groups = (sizes.cumsum() - sizes) // _OCCURRENCES_AT_ONCE
    for group in sorted(set(groups[wanted].tolist())):
        yield _Sums(batch, (wanted & (groups == group))[owners], now).updates()


def spelt(ids: Hashes) -> list[str | None]:
    return [f"{each:016x}" if each else None for each in ids.tolist()]


class _Sums:
    """Of the batch's `chosen` cases, which it numbers anew, as it does their candidates."""

    def __init__(self, batch: CaseBatch, chosen: Bools, now: float) -> None:
        self._batch, self._chosen, self._now = batch, chosen, now
        self._names = np.array(list(batch.names), object)
        self._cases, self._numbers = batch.cases.compress(chosen), chosen.cumsum() - 1
        own = np.flatnonzero(chosen[batch.occurrences["case"]])
        order = own[np.argsort(batch.occurrences["case"][own], kind="stable")]
        self._rows = rows = batch.occurrences.take(order)
        rows["case"] = self._numbers[rows["case"]]
        self._bounds = rows["case"].searchsorted(np.arange(len(self._cases) + 1))
        places = np.empty(len(batch.occurrences), np.int32)
        places[order] = np.arange(len(rows)) - self._bounds[rows["case"]]
        sampled = (part.compress(chosen[part["case"]]).tobytes() for part in batch.sampled)
        self._sampled = np.frombuffer(b"".join(sampled), ALERT)
        kept = self._sampled.compress(self._sampled["candidate"] != NOT_KEPT)
        self._serials = np.ascontiguousarray(kept["candidate"])
        self._candidates = self._candidates_of(kept, places[kept["occurrence"]])

    def updates(self) -> CaseUpdates:
        rows, names = self._rows, self._names
        oldest = np.fmin.reduceat(rows["first"], self._bounds[:-1]).tolist()
        untimed = np.isnan(rows["first"])
        rows["first"][untimed] = rows["last"][untimed] = self._now
        rows["worst"] = self._places(rows["worst"])
        updates = list(self._of_cases())
        # A case's most urgent alert is a candidate, however little room its occurrence found.
        of_worsts = [update.rows.start + update.worst.occurrence for update in updates]
        rows["worst"][of_worsts] = self._places(self._cases["worst"])
        self._share_out(updates)
        times: dict[str, float] = {}
        for update, time in zip(updates, oldest, strict=True):
            if time < times.get(update.entity, np.inf):
                times[update.entity] = time
        parties = names.take(np.column_stack([rows[party] for party in PARTIES]))
        closable = np.array([name in WOULD_CLOSE for name in names])[rows["reason"]]
        occurrences = Occurrences(rows, names, parties, closable, self._candidates)
        return CaseUpdates(updates, occurrences, dict(self._openings(updates)), times)

    def _places(self, serials: Ints) -> Ints:
        """Among our candidates, of those with these numbers in the batch."""
        return np.where(serials == NOT_KEPT, NOT_KEPT, self._serials.searchsorted(serials))

    def _candidates_of(self, kept: Rows, occurrences: Ints) -> list[Candidate]:
        parts = self._batch.kept
        starts = np.cumsum([0, *map(len, parts)])
        in_part = starts.searchsorted(self._serials, "right") - 1
        columns = (
            *(kept["number"].tolist(), occurrences.tolist(), kept["urgency"].tolist()),
            *(self._names[kept["reason"]].tolist(), spelt(kept["pattern"])),
            *(map(parts.__getitem__, in_part.tolist()), (self._serials - starts[in_part]).tolist()),
        )
        return list(map(Candidate, *columns))

    def _of_cases(self) -> Iterator[CaseUpdate]:
        rows, starts = self._rows, self._bounds[:-1]
        sums = zip(
            self._cases["count"].tolist(),
            np.add.reduceat(rows["count"] * (rows["incident"] == 0), starts).tolist(),
            np.minimum.reduceat(rows["first"], starts).tolist(),
            np.maximum.reduceat(rows["last"], starts).tolist(),
            strict=True,
        )
        worsts = map(self._candidates.__getitem__, self._places(self._cases["worst"]).tolist())
        spans = pairwise(self._bounds.tolist())
        for own, worst, span, tallies in zip(sums, worsts, spans, self._tallies(), strict=True):
            verdicts, row = worst.verdicts, worst.row
            lane: Lane = "audit" if verdicts.audit.item(row) else verdicts.judgement.at(row).action
            name, entity = f"{verdicts.case.item(row):016x}", verdicts.alerts.entity.at(row)
            suspicious = verdicts.looks_like_attack.item(row)
            yield CaseUpdate(name, entity, lane, suspicious, *own, worst, slice(*span), tallies)

    def _tallies(self) -> Iterator[Tallies]:
        rows, parts = self._rows, self._batch.tallied
        cases, *named = np.hstack([part.compress(self._chosen[part[0]], 1) for part in parts])
        of_parties = (self._counts(rows["case"], rows[party], rows["count"]) for party in PARTIES)
        of_alerts = (self._counts(self._numbers[cases], codes, None) for codes in named)
        return map(Tallies, *of_parties, *of_alerts)

    def _counts(self, cases: Ints, codes: Ints, weights: Ints | None) -> list[dict[str, int]]:
        """For each case, the sum of the weights under each name but None."""
        if not codes.any():
            return [{} for _ in range(len(self._cases))]
        firsts, groups = distinct_rows(cases, codes)
        sums = np.bincount(groups, weights).astype(np.int64)
        cases, codes = cases[firsts], codes[firsts]
        order = np.argsort(cases, kind="stable")
        order = order[codes[order] != 0]
        keys, values = self._names[codes[order]].tolist(), sums[order].tolist()
        bounds = cases[order].searchsorted(np.arange(len(self._cases) + 1)).tolist()
        return [dict(zip(keys[a:b], values[a:b], strict=True)) for a, b in pairwise(bounds)]

    def _sampled_as(self, role: str) -> Iterator[tuple[int, int]]:
        """The case and the candidate of each alert with this flag."""
        own = self._sampled[role]
        cases, serials = self._sampled["case"][own], self._sampled["candidate"][own]
        return zip(self._numbers[cases].tolist(), self._places(serials).tolist(), strict=True)

    def _share_out(self, updates: list[CaseUpdate]) -> None:
        candidates = self._candidates
        for case, at in self._sampled_as("varied"):
            updates[case].contents.append(candidates[at])
        for case, at in self._sampled_as("unusual"):
            updates[case].unusual.append(candidates[at])
        patterns = spelt(self._sampled["pattern"][self._sampled["new_pattern"]])
        for pattern, (case, at) in zip(patterns, self._sampled_as("new_pattern"), strict=True):
            updates[case].patterns[pattern] = None if at == NOT_KEPT else candidates[at]

    def _openings(self, updates: list[CaseUpdate]) -> Iterator[tuple[tuple[str, str], Opening]]:
        for case, at in self._sampled_as("opens"):
            first = self._candidates[at]
            incident = f"{first.verdicts.incident.item(first.row):016x}"
            yield (updates[case].entity, incident), Opening(_cause(first), first)


def _cause(first: Candidate) -> Trigger:
    if trigger := first.verdicts.trigger.at(first.row):
        return trigger
    if first.verdicts.judgement.at(first.row).action == "escalate":
        return "escalation"
    return "burst" if first.reason == "burst" else "new_rule"
