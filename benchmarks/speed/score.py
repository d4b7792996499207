"""What `score` costs on one core. The two sides of each ratio take turns."""

import sys
from collections.abc import Sequence

from benchmarks.commands import Record
from benchmarks.speed.bench import Bench, Trial, cpu_us, score_of
from benchmarks.speed.inputs import as_eve, crowded, in_filebeat, in_runs, in_turn, with_tenant

MANY = 200
"""Entities."""

_SHIFT = 29
"""An alert's next copy goes to the entity this many further on, and so into another batch."""
_BASELINE = (sys.executable, "-m", "benchmarks.afl")


def scoring(bench: Bench) -> None:
    _against_baseline(bench, "score", bench.test, 2 * bench.copies)


def long_requests(bench: Bench) -> None:
    _against_baseline(bench, "score, long requests", bench.waf, 2 * bench.copies)


def envelopes(bench: Bench) -> None:
    bare = _of_one_entity(bench.test, bench.copies)
    wrapped, named = list(map(in_filebeat, bare)), list(map(with_tenant, bare))
    plain, *costs = _quickest(
        bench,
        score_of(bench.home, bare),
        score_of(bench.home, wrapped),
        score_of(bench.home, named, "--entity-field", "tenant.name"),
    )
    for name, cost in zip(("in Filebeat's envelope", "with an entity field"), costs, strict=True):
        print(f"{name}: {cost:.1f} µs, bare {plain:.1f}: {plain / cost:.2f} of the rate")


def interleaving(bench: Bench) -> None:
    copies = 2 * bench.copies
    natives = bench.test[: len(bench.test) - (len(bench.test) - _SHIFT) % MANY]
    with crowded(bench.home, MANY) as (crowd, names):
        alone = _of_one_entity(natives, copies)
        many, *others = _quickest(
            bench,
            score_of(crowd, in_turn(as_eve(natives, copies, names))),
            score_of(bench.home, alone),
            score_of(crowd, alone),
        )
    print(f"{MANY} entities in turn: {many:.1f} µs")
    for name, one in zip(("its own filter", "as full a filter"), others, strict=True):
        print(f"one entity with {name}: {one:.1f} µs, so they have {one / many:.2f} of its rate")


def _against_baseline(bench: Bench, name: str, natives: Sequence[Record], copies: int) -> None:
    records = _of_one_entity(natives, copies)
    baseline, cost = _quickest(
        bench,
        (_BASELINE, records[: max(len(natives), len(records) // 30)]),
        score_of(bench.home, records),
    )
    print(f"{name}: {cost:.1f} µs an alert, baseline {baseline:.0f}: {baseline / cost:.1f} times")


def _of_one_entity(natives: Sequence[Record], copies: int) -> list[bytes]:
    return in_runs(as_eve(natives, copies, [natives[0]["entity"]]))


def _quickest(bench: Bench, *trials: Trial) -> list[float]:
    return cpu_us(trials, 2 * bench.turns)
