"""Each test here runs on SQLite and on PostgreSQL."""

import importlib
import pkgutil
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace as with_fields
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from msgspec.structs import replace

import service.store
from alerts.errors import RecordError, TriageError
from alerts.identity import Sought, trace
from models.folds import place
from service.entities import delete, policy
from service.labels.imports import import_labels
from service.maintenance import retention
from service.results import coverage
from service.results.record import record
from service.results.summary import ScoredSummary
from service.runtime import scheduler
from service.store import closed_alerts, entities, labels, state
from service.store.case_statistics import intake
from service.store.database import Database
from service.store.errors import ConflictError
from service.store.migrate import migrate, revisions
from service.store.schema import metadata
from tests.fleet import invented
from tests.service.homes import (
    alerts,
    bearer,
    change,
    few_labels,
    furnish,
    later,
    opened,
    scored,
    synced,
)
from triage.verdicts import Verdicts


@pytest.fixture(scope="module")
def tables():
    for module in pkgutil.iter_modules(service.store.__path__, "service.store."):
        importlib.import_module(module.name)
    return metadata


def stored(context, entity=None):
    with context.database.read() as connection:
        return list(labels.read(connection, entity))


def rows_of(context, tables, entity):
    """How many rows each table with such a column holds of the entity, where there are any."""
    with context.database.read() as connection:
        counts = {
            name: connection.scalar(sql.select(sql.func.count()).where(table.c.entity == entity))
            for name, table in tables.tables.items()
            if "entity" in table.c
        }
    return {name: count for name, count in counts.items() if count}


def test_the_migrations_make_the_tables_that_the_code_defines(empty, tables):
    with empty.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables) == []


def test_data_of_the_first_schema_opens_in_the_latest(database_settings, tmp_path):
    database = Database(database_settings.get("database_url", f"sqlite:///{tmp_path}/triage.db"))
    migrate(database, revisions()[0])
    with database.write() as connection:
        state.put(connection, "kept", 7)
    database.close()
    with opened(tmp_path, **database_settings) as context, context.database.read() as connection:
        assert state.get(connection, "kept") == 7


def test_a_later_releases_database_is_refused(empty):
    with empty.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(TriageError, match="later release"):
        migrate(empty.database)


def test_labels_come_back_whole_and_importing_twice_changes_nothing(empty):
    first, again = (import_labels(empty, few_labels(), "test") for _ in range(2))
    assert (first.added, again.added, again.changed, again.unchanged) == (900, 0, 0, 900)
    assert stored(empty) == place(few_labels())


def test_labels_get_the_same_folds_however_they_are_split_into_imports(empty):
    labels = [replace(x, ticket=str(n % 200)) for n, x in enumerate(few_labels())]
    for start in range(0, len(labels), 250):
        import_labels(empty, labels[start : start + 250], "test")
    assert stored(empty) == place(labels)


def test_the_last_word_on_an_alert_stands(empty):
    [label] = invented("bank", "search")
    reused_id = replace(label, alert=replace(label.alert, content=b"other"))
    both = [label, reused_id, replace(label, attack=True)]
    assert import_labels(empty, both, "test").added == 2
    assert import_labels(empty, both, "test").changed == 0
    assert [label.attack for label in stored(empty)] == [False, True]
    assert import_labels(empty, [label], "test").changed == 1


def test_an_undated_label_keeps_its_first_day(empty):
    [label] = invented("bank", "search")
    label = replace(label, day=None, alert=replace(label.alert, time=None), ticket="a\0b")
    import_labels(later(empty, days=-9), [label], "test")
    assert import_labels(empty, [label], "test").unchanged == 1
    assert stored(empty)[0].day == (empty.now() - timedelta(9)).date()


def test_a_failed_or_dry_import_stores_nothing(empty):
    def broken():
        yield from few_labels() * 2
        raise RecordError("line 1801")

    with pytest.raises(RecordError):
        import_labels(empty, broken(), "test")
    assert import_labels(empty, few_labels(), "test", dry_run=True).added == 900
    crowded = with_fields(empty, settings=empty.settings.model_copy(update={"max_entities": 2}))
    with pytest.raises(ConflictError, match="TRIAGE_MAX_ENTITIES"):
        import_labels(crowded, few_labels(), "test")
    assert stored(empty) == policy.overviews(empty) == []


def test_coverage_is_exact_for_any_range_of_the_last_hour_and_in_whole_days_later(empty):
    now, draw = datetime(2026, 3, 4, 0, 20, 30, tzinfo=UTC), random.Random(0)
    context = with_fields(empty, now=lambda: now)
    batch = alerts(count=1)
    verdicts = synced(context).score(batch)
    ages = [draw.randrange(3600) for _ in range(60)] + [
        draw.randrange(6 * 10**6) for _ in range(60)
    ]
    times = [now - timedelta(seconds=age) for age in ages]
    with context.database.write() as connection:
        for time in times:
            record(context, connection, ScoredSummary.of(Verdicts.of(batch, verdicts)), time)
    retention.prune(context)
    for reach in [3600] * 20 + [10**5] * 10 + [10**7] * 20:
        since, until = sorted(now - timedelta(seconds=draw.randrange(reach)) for _ in range(2))
        found = coverage.measure(context, ("bank",), since, until)[0]
        assert found.total == sum(found.since <= time < found.until for time in times)
        assert (found.since, found.until) == (since, until) or reach > 3600
        assert since - timedelta(1) < found.since <= since <= until <= found.until


def test_writers_at_once_lose_no_count(empty):
    batch = alerts("bank", count=3) + alerts("shop", count=2)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda turn: scored(empty, batch[:: (-1) ** turn]), range(20)))
    assert [own.total for own in coverage.measure(empty, None, None, None)[1]] == [60, 40]


def test_a_closed_alert_is_still_known_after_its_traces_are_joined(empty):
    closed, others = alerts(count=30), alerts(count=30, seed=2)
    with empty.database.write() as connection:
        entities.admit(connection, ["bank"], empty.now(), 1)
        for alert in closed:
            closed_alerts.add(connection, "bank", trace(alert), False, empty.now())
    retention.prune(empty)
    with empty.database.read() as connection:
        sought = Sought()
        for alert in (*others, closed[17]):
            sought.add(alert)
        assert len(connection.execute(closed_alerts.closures.select()).all()) <= 2
        assert list(closed_alerts.find(connection, "bank", sought, False)) == [closed[17].id]


def test_retention_is_the_entitys_own(empty, bundle_bytes, tables):
    furnish(empty, bundle_bytes)
    scored(empty, alerts("bank") + alerts("shop"))
    change(empty, "bank", retention_days=5, label_retention_days=30)
    retention.prune(later(empty, days=7))
    kept = {"labels", "label_revisions", "profiles", "trail", "queue_changes", "rule_days"}
    kept |= {"patterns", "pattern_labels", "pattern_revisions"}
    assert set(rows_of(empty, tables, "bank")) - {"intake"} == kept
    # Pruning itself counts the open cases that it drops, on its own day.
    with empty.database.read() as connection:
        counted = connection.execute(intake.select().filter_by(entity="bank")).all()
    assert all(row.start > (empty.now() + timedelta(5)).timestamp() for row in counted)
    assert {"coverage", "closures"} <= set(rows_of(empty, tables, "shop"))
    assert min(x.day for x in stored(empty, "bank")) == (empty.now() - timedelta(23)).date()
    assert len(stored(empty, "shop")) == 300


def test_a_deleted_entity_leaves_no_row_and_its_alerts_make_none(empty, bundle_bytes, tables):
    furnish(empty, bundle_bytes)
    scored(empty, alerts("bank") + alerts("shop"))
    bearer(empty, "ingest", "bank")
    kept = rows_of(empty, tables, "shop")
    gone = delete.delete(empty, "bank", "test")
    assert (gone.labels, gone.tokens) == (300, 1)
    assert {verdict.action for verdict in scored(empty, alerts("bank"))} == {"review"}
    with pytest.raises(ConflictError, match="was deleted"):
        import_labels(empty, invented("bank", "search"), "test")
    assert rows_of(empty, tables, "bank") == {}
    assert rows_of(empty, tables, "shop") == kept
    assert not any(b"bank-edge" in path.read_bytes() for path in empty.home.path.iterdir())
    assert policy.add(empty, "bank", policy.Change(), "test").state == "off"


def test_every_table_that_names_an_entity_is_emptied_with_it(tables):
    for table in tables.tables.values():
        if "entity" in table.c:
            assert {key.ondelete for key in table.c.entity.foreign_keys} == {"CASCADE"}, table.name


def test_of_many_replicas_one_takes_a_jobs_turn(empty):
    runs, together = [], threading.Barrier(4)
    job = scheduler.Job("job", 60, runs.append)

    def replica(_):
        together.wait()
        return scheduler.take_turn(empty, job)

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(replica, range(4))) == len(runs) == 1
    assert not scheduler.take_turn(later(empty, seconds=50), job)
    assert scheduler.take_turn(later(empty, seconds=61), job)


def test_an_acknowledged_commit_is_on_the_disk(context):
    with context.database.read() as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2  # FULL
