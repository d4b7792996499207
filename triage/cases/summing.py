"""Turns a batch's columns into an update for each case, once, when the batch is written."""

from collections.abc import Collection, Iterator
from itertools import chain, pairwise, repeat

import numpy as np
from numpy.typing import NDArray

from encoders.columns import distinct_rows
from encoders.kernel import Hashes, Ints
from triage.cases.batch import CaseBatch
from triage.cases.case import WOULD_CLOSE, Lane
from triage.cases.sampling import NOT_KEPT, PARTIES
from triage.cases.update import Candidate, CaseUpdate, CaseUpdates, Occurrences, Opening, Tallies
from triage.context.table import Rows
from triage.verdict import Trigger


def updates_of(batch: CaseBatch, now: float, without: Collection[str] = ()) -> CaseUpdates:
    """`now` is when the alerts arrived. Those of the entities `without` are left out."""
    names = np.array(list(batch.names), object)
    order = np.argsort(batch.occurrences["case"], kind="stable")
    rows = batch.occurrences.take(order)
    bounds = rows["case"].searchsorted(np.arange(len(batch.cases) + 1))
    starts, places = bounds[:-1], np.empty(len(rows), np.int64)
    places[order] = np.arange(len(rows)) - starts[rows["case"]]
    oldest = np.fmin.reduceat(rows["first"], starts)
    untimed = np.isnan(rows["first"])
    rows["first"][untimed] = rows["last"][untimed] = now

    sampled = np.concatenate([part.view(np.uint8) for part in batch.sampled])
    sampled = sampled.view(batch.sampled[0].dtype)
    candidates = _candidates(batch, sampled[sampled["candidate"] != NOT_KEPT], places, names)
    updates = list(_updates(batch, rows, bounds, candidates, names))
    # However little room there was, a case's most urgent alert is kept with its occurrence.
    of_worsts = [update.rows.start + update.worst.occurrence for update in updates]
    rows["worst"][of_worsts] = batch.cases["worst"]
    openings = _share_out(sampled, candidates, updates)
    closable = np.array([name in WOULD_CLOSE for name in batch.names])[rows["reason"]]
    parties = names.take(np.column_stack([rows[party] for party in PARTIES]))
    times: dict[str, float] = {}
    for update, time in zip(updates, oldest.tolist(), strict=True):
        if time < times.get(update.entity, np.inf):
            times[update.entity] = time
    return CaseUpdates(
        [update for update in updates if update.entity not in without],
        Occurrences(rows, names, parties, closable, candidates),
        {key: opening for key, opening in openings.items() if key[0] not in without},
        {entity: time for entity, time in times.items() if entity not in without},
    )


def spelt(ids: Hashes) -> list[str | None]:
    return [f"{each:016x}" if each else None for each in ids.tolist()]


def _candidates(
    batch: CaseBatch, chosen: Rows, places: Ints, names: NDArray[np.object_]
) -> list[Candidate]:
    columns = (
        chosen["number"].tolist(),
        places[chosen["occurrence"]].tolist(),
        chosen["urgency"].tolist(),
        names[chosen["reason"]].tolist(),
        spelt(chosen["pattern"]),
        chain.from_iterable(repeat(part, len(part)) for part in batch.kept),
        chain.from_iterable(range(len(part)) for part in batch.kept),
    )
    return list(map(Candidate, *columns))


def _updates(
    batch: CaseBatch,
    rows: Rows,
    bounds: Ints,
    candidates: list[Candidate],
    names: NDArray[np.object_],
) -> Iterator[CaseUpdate]:
    starts = bounds[:-1]
    sums = zip(
        batch.cases["count"].tolist(),
        np.add.reduceat(rows["count"] * (rows["incident"] == 0), starts).tolist(),
        np.minimum.reduceat(rows["first"], starts).tolist(),
        np.maximum.reduceat(rows["last"], starts).tolist(),
        strict=True,
    )
    worsts, spans = batch.cases["worst"].tolist(), pairwise(bounds.tolist())
    for own, at, span, tallies in zip(sums, worsts, spans, _tallies(batch, names), strict=True):
        worst = candidates[at]
        verdicts, row = worst.verdicts, worst.row
        lane: Lane = "audit" if verdicts.audit.item(row) else verdicts.judgement.at(row).action
        name, entity = f"{verdicts.case.item(row):016x}", verdicts.alerts.entity.at(row)
        suspicious = verdicts.looks_like_attack.item(row)
        yield CaseUpdate(name, entity, lane, suspicious, *own, worst, slice(*span), tallies)


def _tallies(batch: CaseBatch, names: NDArray[np.object_]) -> Iterator[Tallies]:
    occurrences, (cases, *of_alerts) = batch.occurrences, np.concatenate(batch.tallied, axis=1)
    columns: list[tuple[Ints, Ints, Ints | None]] = [
        (occurrences["case"], occurrences[party], occurrences["count"]) for party in PARTIES
    ]
    columns += [(cases, codes, None) for codes in of_alerts]
    return map(Tallies, *(_counts(*column, len(batch.cases), names) for column in columns))


def _counts(
    cases: Ints, codes: Ints, weights: Ints | None, case_count: int, names: NDArray[np.object_]
) -> list[dict[str, int]]:
    """For each case, the sum of the weights under each name but None."""
    if not codes.any():
        return [{} for _ in range(case_count)]
    firsts, groups = distinct_rows(cases, codes)
    sums, cases, codes = np.bincount(groups, weights).astype(np.int64), cases[firsts], codes[firsts]
    order = np.argsort(cases, kind="stable")
    order = order[codes[order] != 0]
    keys, values = names[codes[order]].tolist(), sums[order].tolist()
    bounds = cases[order].searchsorted(np.arange(case_count + 1)).tolist()
    return [dict(zip(keys[a:b], values[a:b], strict=True)) for a, b in pairwise(bounds)]


def _share_out(
    sampled: Rows, candidates: list[Candidate], updates: list[CaseUpdate]
) -> dict[tuple[str, str], Opening]:
    """Give each update its samples. Returns the first alert of each incident."""

    def pairs(role: str) -> Iterator[tuple[int, int]]:
        own = sampled[role]
        return zip(sampled["case"][own].tolist(), sampled["candidate"][own].tolist(), strict=True)

    for case, at in pairs("varied"):
        updates[case].contents.append(candidates[at])
    for case, at in pairs("unusual"):
        updates[case].unusual.append(candidates[at])
    patterns = spelt(sampled["pattern"][sampled["new_pattern"]])
    for pattern, (case, at) in zip(patterns, pairs("new_pattern"), strict=True):
        updates[case].patterns[pattern] = None if at == NOT_KEPT else candidates[at]
    openings = {}
    for case, at in pairs("opens"):
        first = candidates[at]
        incident = f"{first.verdicts.incident.item(first.row):016x}"
        openings[updates[case].entity, incident] = Opening(_cause(first), first)
    return openings


def _cause(first: Candidate) -> Trigger:
    if trigger := first.verdicts.trigger.at(first.row):
        return trigger
    if first.verdicts.judgement.at(first.row).action == "escalate":
        return "escalation"
    return "burst" if first.reason == "burst" else "new_rule"
