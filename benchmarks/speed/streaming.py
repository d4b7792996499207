"""The parts that measure workers."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import numpy as np
from sqlalchemy import func, select

import service.store
from benchmarks.commands import run
from benchmarks.speed.bench import Bench, cpu_us, one_core, score_of
from benchmarks.speed.inputs import Alerts, as_eve, as_noise, copy_of, crowded, in_runs
from benchmarks.speed.score import MANY
from benchmarks.speed.worker import Cost, workers
from service.runtime.context import open_context
from service.store.schema import metadata
from tests.servers.kafka import Kafka
from tests.servers.postgres import Postgres

_LONGEST_SPAN = 60
_CALM_RATE = 200
_PARTITIONS = 8


def streaming(bench: Bench) -> None:
    """Two backlogs in a row. In the first, every case, incident and ticket is new."""
    _against_score(bench, bench.home, _flood(bench), notified=(True, False))


def noise(bench: Bench) -> None:
    """The same for alerts that are 98% noise, with closing on."""
    alerts = as_noise(bench.test, 4 * bench.copies * len(bench.test))
    with copy_of(bench.home) as home:
        run(home, "entities", "set", "--all", "--closing", "on")
        _against_score(bench, home, alerts, notified=(True,))


def steadiness(bench: Bench) -> None:
    whole = _flood(bench)
    first, second = _backlogs(whole)
    with Kafka() as kafka:
        with workers(kafka, bench.home, first) as worker:
            costs = [worker.backlog(first), worker.backlog(second)]
        top = max(cost.rate for cost in costs)
        print("with the broker on another core:", *map(_told, costs), sep="\n  ")
        print(f"top rate: {top:,.0f} alerts a second")
        longest = min(_LONGEST_SPAN, sum(map(len, whole.values())) / (top / 4) / 2)
        for rate, seconds in ((top / 4, longest), (_CALM_RATE, longest / 4)):
            with workers(kafka, bench.home, first) as worker:
                spans = worker.steadily(whole, rate, seconds, 2)
            for name, (cores, latencies) in zip(("first", "next"), spans, strict=True):
                middle, p99 = np.percentile(latencies, [50, 99])
                print(
                    f"at {rate:,.0f}, the {name} {seconds:.0f} s: {cores:.2f} of a core;", end=" "
                )
                print(f"latency median {middle:.0f} ms, p99 {p99:.0f} ms")


def crowding(bench: Bench) -> None:
    with Kafka() as kafka, crowded(bench.home, MANY) as (crowd, names):
        alerts = as_eve(bench.test, bench.copies, names)
        with workers(kafka, crowd, alerts) as worker:
            cost = worker.backlog(alerts)
    print(f"worker with {MANY} entities: {_told(cost)}")


def sharing(bench: Bench) -> None:
    """All alerts are of one entity, so both workers write the same cases and share one context."""
    alerts = as_eve(bench.test, 2 * bench.copies, [bench.history[0]["entity"]])
    costs: dict[int, list[Cost]] = {1: [], 2: []}
    with one_core(), Kafka() as kafka, Postgres() as postgres:
        for count in [*costs] * bench.turns:
            url = _moved(bench.home, postgres)
            with workers(kafka, bench.home, alerts, count, _PARTITIONS, database_url=url) as group:
                costs[count].append(group.backlog(alerts))
    one, two = (min(own, key=lambda cost: cost.cpu_us) for own in costs.values())
    print(f"one worker, on PostgreSQL and one entity: {_told(one)}")
    print(f"two: {_told(two)}; {two.cpu_us / one.cpu_us:.2f} times one")


def _moved(home: Path, postgres: Postgres) -> str:
    """The URL of a new database that holds all of the home's."""
    for module in iter_modules(service.store.__path__):
        import_module(f"service.store.{module.name}")
    url = postgres.new_database()
    with (
        open_context(home, {}) as old,
        open_context(home, {"TRIAGE_DATABASE_URL": url}) as new,
        old.database.read() as source,
        new.database.write() as target,
    ):
        for table in metadata.sorted_tables:
            target.execute(table.delete())
            if rows := source.execute(table.select()).mappings().all():
                target.execute(table.insert(), rows)
            if (serial := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, serial.name)
                target.execute(select(func.setval(sequence, func.max(serial))))
    return url


def _against_score(bench: Bench, home: Path, alerts: Alerts, notified: Sequence[bool]) -> None:
    first, second = _backlogs(alerts)
    # Two virtual cores may be one real one, and a busy broker would then slow the worker's clock.
    with one_core(), Kafka() as kafka:
        [score] = cpu_us([score_of(home, in_runs(second))], bench.turns)
        print(f"score: {score:.1f} µs an alert")
        for each in notified:
            print("with a webhook for each entity:" if each else "with no destination:")
            with workers(kafka, home, first, notified=each) as worker:
                for backlog in (first, second):
                    cost = worker.backlog(backlog)
                    print(f"  {_told(cost)}; {cost.cpu_us / score:.2f} times score")


def _flood(bench: Bench) -> Alerts:
    return as_eve(bench.test, 4 * bench.copies)


def _backlogs(alerts: Alerts) -> tuple[Alerts, Alerts]:
    """Each entity's first quarter, and the rest."""
    return (
        {entity: own[: len(own) // 4] for entity, own in alerts.items()},
        {entity: own[len(own) // 4 :] for entity, own in alerts.items()},
    )


def _told(cost: Cost) -> str:
    each = f"{cost.alerts:,} alerts at {cost.cpu_us:.1f} µs"
    return f"{each}, {cost.notices} notices, peak memory {cost.peak_mib:.0f} MiB"
