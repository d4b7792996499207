"""Every figure of docs/speed.md, through the public commands with default settings."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.commands import Record, Usage, learn, read, run, usage_of, write
from benchmarks.speed import rest
from benchmarks.speed.inputs import Alerts, as_eve, copy_of, crowded, grown
from benchmarks.speed.worker import latencies_ms, worker_cost
from tests.servers.kafka import Kafka
from tests.servers.triage import PROGRAM

COPIES = 20
"""Of each test alert."""
MANY = 200
TURNS = 5
"""The quickest counts: other work on the host only ever adds time."""

_FEW = 400
_BASELINE = (sys.executable, "-m", "benchmarks.afl")


@dataclass(frozen=True)
class Bench:
    home: Path
    """Trained on `history`."""
    history: Sequence[Record]
    test: Sequence[Record]
    learning: tuple[Usage, Usage]


@contextmanager
def one_core() -> Iterator[None]:
    """For the processes that start inside the block."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def cpu_us(command: Sequence[str | Path], records: Sequence[bytes]) -> float:
    """For one alert. Start-up is taken off by also running on a few."""

    def cpu_seconds(own: Sequence[bytes]) -> float:
        with tempfile.NamedTemporaryFile(suffix=".jsonl") as file:
            file.write(b"\n".join([*own, b""]))
            file.flush()
            return usage_of([*command, file.name]).cpu_seconds

    with one_core():
        few = records[:: len(records) // _FEW]
        return (cpu_seconds(records) - cpu_seconds(few)) / (len(records) - len(few)) * 1e6


def score_us(home: Path, records: Sequence[bytes], *options: str) -> float:
    return cpu_us([*PROGRAM, "--home", home, "score", *options], records)


def in_runs(alerts: Alerts) -> list[bytes]:
    """One entity after another, as a worker gets them when it is behind."""
    return [*chain(*alerts.values())]


def in_turn(alerts: Alerts) -> list[bytes]:
    """No two neighbours are of one entity, which is hardest on the cache."""
    return [record for row in zip_longest(*alerts.values()) for record in row if record]


def scoring(bench: Bench) -> None:
    entity = bench.test[0]["entity"]
    one = in_runs(as_eve(bench.test, COPIES, [entity]))
    with crowded(bench.home, MANY) as (crowd, names):
        many = as_eve(bench.test, COPIES, names)
        turns = [
            (
                cpu_us(_BASELINE, one[: len(bench.test)]),
                score_us(bench.home, one, "--entity", entity),
                score_us(crowd, in_runs(many)),
                score_us(crowd, in_turn(many)),
            )
            for _ in range(TURNS)
        ]
    baseline, alone, *among = np.min(turns, axis=0)
    print(f"score: {alone:.1f} µs an alert, baseline {baseline:.0f}: {baseline / alone:.1f} times")
    for order, cost in zip(("in runs", "in turn"), among, strict=True):
        print(f"{MANY} entities, {order}: {cost:.1f} µs, {alone / cost:.2f} of the rate")


def start_up(bench: Bench) -> None:
    one = write(bench.home / "one.jsonl", bench.test[:1])
    for words in (["--help"], ["score", one]):
        print(f"{words[0]}: {median(run(bench.home, *words).seconds for _ in range(5)):.2f} s")


def streaming(bench: Bench) -> None:
    alerts = as_eve(bench.test, COPIES)
    # Two virtual cores may be one real one, and a busy broker would then slow the worker's clock.
    with one_core(), Kafka() as kafka:
        turns = [
            (score_us(bench.home, in_runs(alerts)), worker_cost(kafka, bench.home, alerts).cpu_us)
            for _ in range(TURNS)
        ]
    score, worker = np.min(turns, axis=0)
    print(f"worker: {worker:.1f} µs an alert, score {score:.1f}: {worker / score:.2f} times")
    with Kafka() as kafka:
        top = worker_cost(kafka, bench.home, alerts)
        print(f"with the broker on another core: {top.cpu_us:.1f} µs, {top.rate:,.0f} a second")
        middle, p99 = np.percentile(latencies_ms(kafka, bench.home, alerts, top.rate / 4), [50, 99])
        print(f"latency at a quarter of that rate: median {middle:.0f} ms, p99 {p99:.0f} ms")
        with crowded(bench.home, MANY) as (crowd, names):
            large = worker_cost(kafka, crowd, as_eve(bench.test, COPIES // 2, names)).peak_mib
    print(f"worker memory: {top.peak_mib:.0f} MiB; with {MANY} entities {large:.0f} MiB")


def serving(bench: Bench) -> None:
    rest.report(bench.home, bench.test)


def refreshing(bench: Bench) -> None:
    for count in (5000, 100_000):
        labels = (label | {"entity": "new"} for label in grown(bench.history[::11], count))
        with copy_of(bench.home) as home:
            run(home, "labels", "import", write(home / "new.jsonl", labels))
            usage = run(home, "filters", "refresh", "new")
        print(f"refresh of {count:,} labels: {usage.seconds:.1f} s, {usage.peak_mib:.0f} MiB")


def growing(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as home:
        tenfold = learn(Path(home), grown(bench.history, 10 * len(bench.history)))
    for name, small, large in zip(("labels import", "train"), bench.learning, tenfold, strict=True):
        print(
            f"{name}: {small.seconds:.0f} s, {small.peak_mib:.0f} MiB; at ten times the history",
            f"{large.seconds / small.seconds:.1f} times as long, {large.peak_mib:.0f} MiB",
        )


def main() -> None:
    parts = {p.__name__: p for p in (scoring, start_up, streaming, serving, refreshing, growing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    history, test = (read(options.data / f"federation/{n}.jsonl.gz") for n in ("history", "test"))
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        # So that no figure includes compiling the kernels.
        run(home, "demo", "--no-serve")
        bench = Bench(home, history, test, learn(home, history))
        for name in options.only:
            parts[name](bench)
            sys.stdout.flush()


if __name__ == "__main__":
    main()
