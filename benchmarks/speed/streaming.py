"""The parts that measure workers."""

from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import numpy as np
from sqlalchemy import func, select

import service.store
from benchmarks.speed.bench import Bench, one_core, score_us
from benchmarks.speed.inputs import Alerts, as_eve, crowded, in_runs
from benchmarks.speed.score import MANY
from benchmarks.speed.worker import Cost, workers
from service.runtime.context import open_context
from service.store.schema import metadata
from tests.servers.kafka import Kafka
from tests.servers.postgres import Postgres

_STEADY_SECONDS = 30
_PARTITIONS = 8


def streaming(bench: Bench) -> None:
    """Two backlogs in a row. In the first, every case, incident and ticket is new."""
    first, second = _halves(as_eve(bench.test, 2 * bench.copies))
    turns = []
    # Two virtual cores may be one real one, and a busy broker would then slow the worker's clock.
    with one_core(), Kafka() as kafka:
        for _ in range(bench.turns):
            with workers(kafka, bench.home, first) as worker:
                costs = worker.backlog(first), worker.backlog(second)
            turns.append([score_us(bench.home, in_runs(first)), *(cost.cpu_us for cost in costs)])
    score, *own = np.min(turns, axis=0)
    print(f"score: {score:.1f} µs an alert")
    for name, cpu_us, cost in zip(("an empty queue", "a full one"), own, costs, strict=True):
        print(f"worker, into {name}: {cpu_us:.1f} µs, {cpu_us / score:.2f} times; {_told(cost)}")


def steadiness(bench: Bench) -> None:
    first, second = _halves(as_eve(bench.test, 2 * bench.copies))
    with Kafka() as kafka:
        with workers(kafka, bench.home, first) as worker:
            top = max(worker.backlog(first).rate, worker.backlog(second).rate)
        with workers(kafka, bench.home, first) as worker:
            whole = {entity: [*first[entity], *second[entity]] for entity in first}
            cores, latencies = worker.steadily(whole, top / 4, _STEADY_SECONDS)
    middle, p99 = np.percentile(latencies, [50, 99])
    print(f"top rate: {top:,.0f} a second. At a quarter of it: {cores:.2f} of a core,", end=" ")
    print(f"latency median {middle:.0f} ms, p99 {p99:.0f} ms")


def crowding(bench: Bench) -> None:
    with Kafka() as kafka, crowded(bench.home, MANY) as (crowd, names):
        alerts = as_eve(bench.test, bench.copies, names)
        with workers(kafka, crowd, alerts) as worker:
            cost = worker.backlog(alerts)
    print(f"worker with {MANY} entities: {cost.cpu_us:.1f} µs an alert; {_told(cost)}")


def sharing(bench: Bench) -> None:
    """All alerts are of one entity, so both workers write the same cases and share one context."""
    entity = bench.history[0]["entity"]
    first, second = _halves(as_eve(bench.test, 2 * bench.copies, [entity]))
    least = {1: np.inf, 2: np.inf}
    with one_core(), Kafka() as kafka, Postgres() as postgres:
        for count in [*least] * bench.turns:
            url = _moved(bench.home, postgres)
            with workers(kafka, bench.home, first, count, _PARTITIONS, database_url=url) as group:
                both = (group.backlog(first).cpu_us + group.backlog(second).cpu_us) / 2
            least[count] = min(least[count], both)
    print(f"on PostgreSQL and one entity: one worker {least[1]:.1f} µs an alert,", end=" ")
    print(f"two {least[2]:.1f}: {least[2] / least[1]:.2f} times")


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


def _halves(alerts: Alerts) -> tuple[Alerts, Alerts]:
    middles = {entity: len(own) // 2 for entity, own in alerts.items()}
    return (
        {entity: own[: middles[entity]] for entity, own in alerts.items()},
        {entity: own[middles[entity] :] for entity, own in alerts.items()},
    )


def _told(cost: Cost) -> str:
    return f"{cost.notices} notices; peak memory {cost.peak_mib:.0f} MiB"
