"""A worker sums many batches into one write, and in a flood has room for few whole alerts."""

import random
from collections import Counter

import pytest
import sqlalchemy as sql

from service.entities import delete
from service.maintenance import retention
from service.results.record import record, record_request
from service.results.summary import ScoredSummary
from service.store import cases, incidents, links, occurrences
from service.store.database import Database
from service.store.migrate import migrate
from tests.cases import by_column, file, judged
from tests.fleet import NOW
from tests.service.homes import later
from triage.cases import summing
from triage.cases.batch import CaseBatch
from triage.cases.incident import Link

INCIDENTS = [f"{number:016x}" for number in range(1, 21)]


def write(context, pairs, room, size=100):
    summary = ScoredSummary(CaseBatch(room))
    for start in range(0, len(pairs), size):
        summary.add(by_column(*pairs[start : start + size]))
    record_request(context, summary)


def flood(draw, count, entity="e"):
    """Twenty sources, each with an incident of its own, trip thirty rules."""
    return [
        judged(
            *(b"%d" % draw.randrange(50), str(draw.randrange(30)), draw.randrange(200), entity),
            src_ip=f"192.0.2.{(source := draw.randrange(20))}",
            incident=INCIDENTS[source],
            action="escalate",
            risk=round(draw.random(), 6),
        )
        for _ in range(count)
    ]


def timeline(connection, incident, entity="e"):
    return occurrences.of_incident(connection, entity, incident, 10_000)[0]


@pytest.mark.parametrize("room", [0, 10_000])
def test_counts_links_and_ranks_are_exact_however_little_room_there_is(empty, room):
    draw, verdicts = random.Random(room), []
    for size in (7, 100, 1000):
        write(empty, pairs := flood(draw, 700), room, size)
        verdicts += [verdict for _, verdict in pairs]
    with empty.database.read() as connection:
        linked = links.of_incidents(connection, "e", INCIDENTS)
        held = cases.load(connection, [verdict.case for verdict in verdicts])
        found = incidents.load(connection, {("e", name) for name in INCIDENTS})
        lines = [line for name in INCIDENTS for line in timeline(connection, name)]

    assert {(link.case_id, link.incident): link.count for link in linked} == Counter(
        (verdict.case, verdict.incident) for verdict in verdicts
    )
    for case in held.values():
        own = [verdict for verdict in verdicts if verdict.case == case.id]
        assert case.sources == Counter(verdict.alert.src_ip for verdict in own)
        assert case.rank == max(verdict.risk for verdict in own)
        assert case.rank == max(line.urgency for line in lines if line.case_id == case.id)
        assert (case.folded, case.open_incidents) == (True, len({v.incident for v in own}))
    assert len(found) == len(INCIDENTS)
    for incident in found:
        own = [verdict for verdict in verdicts if verdict.incident == incident.id]
        worst = max(own, key=lambda verdict: verdict.risk)
        assert (incident.count, incident.risk) == (len(own), worst.risk)
        assert incident.rule_id == worst.alert.rule_id
        assert incident.cases == incident.signals == len({verdict.case for verdict in own})
    assert {line.incident for line in lines} == set(INCIDENTS)
    if room:
        assert sum(line.count for line in lines) == len(verdicts)
    else:
        assert len(lines) < 500


@pytest.mark.parametrize("at_once", [1, 700, 10_000])
def test_entities_that_are_written_together_keep_their_own_alerts(empty, monkeypatch, at_once):
    monkeypatch.setattr(summing, "_OCCURRENCES_AT_ONCE", at_once)
    draw = random.Random(0)
    file(empty, judged(entity="b"))
    delete.delete(empty, "b", "test")
    pairs = draw.sample([pair for entity in "abcd" for pair in flood(draw, 100, entity)], 400)
    summary = ScoredSummary()
    for start in range(0, len(pairs), 30):
        summary.add(by_column(*pairs[start : start + 30]))
    with empty.database.write() as connection:
        assert record(empty, connection, summary, empty.now()) == {"b"}
        for entity in "acd":
            own = {alert.id: verdict for alert, verdict in pairs if alert.entity == entity}
            lines = [line for name in INCIDENTS for line in timeline(connection, name, entity)]
            kept = occurrences.alerts(connection, lines)
            assert sum(line.count for line in lines) == len(own)
            for line in lines:
                verdict = own[kept[line.position].alert.id]
                assert (line.case_id, line.incident) == (verdict.case, verdict.incident)
                assert line.urgency == verdict.risk
            ids = {verdict.case for verdict in own.values()}
            for case, shown in cases.alerts_of(connection, entity, ids).items():
                assert {own[alert.id].case for alert in shown} == {case}


def test_a_flood_leaves_room_for_another_entity_and_noise_for_an_incident(empty):
    noise = [judged(src_ip=f"10.0.{n // 200}.{n % 200}") for n in range(600)]
    intrusion = [judged(src_ip=f"host {n}", incident="a" * 16, minute=999) for n in range(150)]
    write(empty, [*noise, *intrusion, *flood(random.Random(0), 50, "f")], room=150)
    with empty.database.read() as connection:
        assert len(timeline(connection, "a" * 16)) == 150
        assert sum(line.count for i in INCIDENTS for line in timeline(connection, i, "f")) == 50


def test_a_case_that_expires_leaves_its_incident_and_is_new_when_it_returns(empty):
    [one, *_], soon = INCIDENTS, later(empty, days=60)
    old, young = file(empty, judged(incident=one)), file(soon, judged(rule="2", incident=one))
    retention.prune(later(empty, days=91))
    with empty.database.read() as connection:
        assert [link.case_id for link in links.of_incidents(connection, "e", [one])] == [young]
    file(soon, judged(incident=one))
    with empty.database.read() as connection:
        case = cases.get(connection, "e", old)
        [link] = links.of_case(connection, case, 10)
    assert (link.count, link.pending, case.open_incidents) == (1, True, 1)


def test_links_that_were_stored_as_rows_are_kept(database_settings, tmp_path):
    database = Database(database_settings.get("database_url", f"sqlite:///{tmp_path}/db"))
    kept = [
        Link(INCIDENTS[0], "e", "f" * 16, 3, 0.25, True, True, 7, None),
        Link(INCIDENTS[0], "e", "1" * 16, 1, -1.0, False, False, 0, "authorised"),
    ]
    migrate(database, "0016")
    with database.write() as connection:
        tables = sql.MetaData()
        tables.reflect(connection)

        def insert(name, /, **given):
            table = tables.tables[name]
            blank = {c.name: _blank(c) for c in table.c if not c.nullable}
            connection.execute(table.insert(), blank | given)

        insert("entities", name="e")
        insert("incidents", id=INCIDENTS[0], entity="e")
        for link in kept:
            insert("cases", id=link.case_id, entity="e")
            insert("incident_cases", **{f: getattr(link, f) for f in Link.__struct_fields__})
    migrate(database)
    with database.read() as connection:
        found = links.of_incidents(connection, "e", INCIDENTS)
        assert incidents.abandoned(connection, "e") == []
    database.close()
    assert sorted(found, key=lambda link: -link.count) == kept


def _blank(column):
    return NOW if isinstance(column.type, sql.DateTime) else column.type.python_type()
