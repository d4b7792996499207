"""One test for each row of docs/failures.md that a single worker can show."""

import asyncio
import json
from contextlib import ExitStack

import pytest
from aiokafka.conn import AIOKafkaConnection
from aiokafka.protocol.metadata import MetadataRequest

from alerts.labels.label import Label
from service.labels.imports import import_labels
from service.maintenance.doctor import check_all
from service.results import activity
from service.store import offsets
from service.stream import consumer
from service.stream.polling import BATCH_RECORDS
from service.stream.session import GroupSession
from tests.servers.server import wait_until
from tests.service.homes import alerts, change
from tests.service.stream.rig import records
from triage.engine import Engine


def test_a_replay_gives_the_same_ids_and_counts_once(rig):
    nameless = [json.dumps({"payload_text": f"GET /{n}"}).encode() for n in range(50)]
    rig.send("bank", nameless[:30])
    with rig.worker():
        first = rig.verdicts("bank", 30)
    rig.send("bank", nameless[30:])
    with rig.worker(kafka_group=f"{rig.group}-again"):
        second = rig.verdicts("bank", 80)[30:]

    # Where no label speaks for an alert, its risk falls as its rule becomes less rare.
    assert [v | {"risk": None} for v in second[:30]] == [v | {"risk": None} for v in first]
    assert rig.coverage().total == 50


def test_alerts_that_close_only_in_a_replay_leave_their_traces(rig):
    with rig.context() as context:
        change(context, "bank", closing=False)
        rig.send("bank", records("search", 20))
        with rig.worker():
            rig.await_committed("bank")
        change(context, "bank", closing=True)
        with rig.worker(kafka_group=f"{rig.group}-again"):
            closed = {v["id"] for v in rig.verdicts("bank", 40) if v["action"] == "close"}
        miss = next(alert for alert in alerts(count=20) if alert.id in closed)
        assert "bank" in import_labels(context, [Label(miss, attack=True)], "test").suspended
    assert rig.coverage().total == 20


def test_records_that_a_rival_counts_meanwhile_are_counted_once(rig):
    rig.send("bank", records("search", 5))
    with rig.worker():
        rig.await_committed("bank")
        # A frozen worker that wakes does this: it counts what the new owner has yet to count.
        with rig.context() as context, context.database.write() as connection:
            [partition] = offsets.of_topics(connection, [rig.topic("alerts", "bank")])
            offsets.advance(connection, {partition: 8}, context.now())
        rig.send("bank", records("scan", 10))
        rig.send("shop", records("scan", 4))
        rig.await_committed("bank", "shop")

    assert (rig.coverage("bank").total, rig.coverage("shop").total) == (15 - 3, 4)
    assert {verdict["source"]["offset"] for verdict in rig.verdicts("bank")} == set(range(15))


def test_a_topic_re_created_while_running_is_read_from_its_start(rig):
    topic = rig.topic("alerts", "bank")
    rig.send("bank", records("search", 10))
    with rig.worker():
        rig.await_committed("bank")
        rig.kafka.delete(topic)
        rig.kafka.create(topic)
        rig.send("bank", records("scan", 25))
        wait_until(lambda: rig.coverage().total >= 35, "the new topic to be counted")

    assert len({verdict["id"] for verdict in rig.verdicts("bank")}) == rig.coverage().total == 35


def test_a_refused_write_holds_that_entity_alone_until_it_is_mended(rig):
    rig.kafka.create(rig.topic("verdicts", "bank"))
    rig.kafka.limit(rig.topic("verdicts", "bank"), 100)
    for entity in ("bank", "shop"):
        rig.send(entity, records("search", 5))

    with rig.worker() as worker:
        wait_until(lambda: "MessageSizeTooLarge" in (worker.problem() or ""), "the hold")
        rig.send("shop", records("scan", 5))
        rig.await_committed("shop")
        assert (rig.lag("bank"), rig.coverage("bank").total) == (5, 0)
        rig.kafka.limit(rig.topic("verdicts", "bank"), 1 << 20)
        rig.await_committed("bank")
        wait_until(lambda: worker.problem() is None, "the hold to end")

    assert (len(rig.verdicts("bank")), len(rig.verdicts("shop"))) == (5, 10)


def test_a_missing_output_topic_holds_that_entity_alone(rig):
    # A broker will not create a name that differs from another only by "." and "_".
    obstacle = rig.topic("verdicts", "bank").replace(".", "_")
    rig.kafka.create(obstacle)
    for entity in ("bank", "shop"):
        rig.send(entity, records("search", 5))

    with rig.worker() as worker:
        wait_until(lambda: "verdicts.bank does not exist" in (worker.problem() or ""), "the hold")
        rig.await_committed("shop")
        assert rig.lag("bank") == 5
        rig.kafka.delete(obstacle)
        rig.await_committed("bank")

    assert len(rig.verdicts("bank")) == rig.coverage("bank").total == 5


def test_a_corrupt_batch_is_loud_and_never_passed_over(rig):
    rig.send("bank", records("search", 3))
    rig.send("bank", records("search", id="rotten"))
    rig.send("bank", records("scan", 3))
    rig.send("shop", records("search", 200))
    [segment] = (rig.kafka.folder / "data" / f"{rig.topic('alerts', 'bank')}-0").glob("*.log")
    at = segment.read_bytes().index(b"rotten")

    def overwrite(letter):
        with segment.open("r+b") as log:
            log.seek(at)
            log.write(letter)

    overwrite(b"R")
    with rig.worker() as worker:
        wait_until(lambda: "Invalid CRC" in (worker.problem() or ""), "the hold")
        rig.await_committed("shop")
        wait_until(lambda: rig.lag("bank") == 4, "the records before the break")
        overwrite(b"r")
        rig.await_committed("bank")

    assert [verdict["source"]["offset"] for verdict in rig.verdicts("bank")] == list(range(7))
    assert len(rig.verdicts("shop")) == 200


def test_a_cancellation_that_escapes_the_client_does_not_end_the_worker(rig, monkeypatch):
    run = GroupSession.run

    async def cancelled_once(*_):
        monkeypatch.setattr(GroupSession, "run", run)
        raise asyncio.CancelledError

    monkeypatch.setattr(GroupSession, "run", cancelled_once)
    rig.send("bank", records("search", 3))
    with rig.worker():
        assert len(rig.verdicts("bank", 3)) == 3


def test_a_flood_does_not_starve_another_entity(rig):
    flood = 30 * BATCH_RECORDS
    rig.kafka.create(rig.topic("alerts", "bank"), partitions=3)
    rig.send("bank", records("scan", 1024) * (flood // 1024))
    rig.send("shop", records("search"))
    everyone = rig.topic("verdicts", "all")

    with rig.worker(kafka_verdict_topic=everyone):
        rig.await_committed("bank", "shop")

    order = [b'"entity":"shop"' in record.value for record in rig.kafka.read(everyone)]
    assert len(order) == flood + 1
    # At most a fetch or two of the flood's three partitions may come first.
    assert order.index(True) < flood // 4


def test_sigterm_drains_and_the_log_holds_no_secret_or_payload(rig):
    kafka = rig.kafka
    login = {
        "kafka_bootstrap": kafka.sasl_bootstrap,
        "kafka_ca": kafka.certificate,
        "kafka_username": kafka.username,
        "kafka_password": kafka.password,
    }
    rig.send("bank", [b"{confidential", *records("scan", 500) * 60])

    with rig.process(log_level="debug", **login) as worker:
        wait_until(lambda: "triage_verdicts_total{" in worker.get("/metrics").text, "verdicts")
        assert worker.stop() == 0
        log = worker.log.read_text()

    done = len(rig.verdicts("bank"))
    assert done == rig.coverage().total == 30_000 - rig.lag("bank")
    assert kafka.members(rig.group) == 0
    assert "joined the group" in [json.loads(line)["event"] for line in log.splitlines()]
    for private in (kafka.password, "confidential", "Nikto", rig.settings["key"]):
        assert private not in log


def held(worker, cause):
    wait_until(lambda: cause in (worker.problem() or ""), f"a hold for: {cause}")


def metric(rig, series):
    lines = rig.metrics.render().decode().splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(f"triage_{series}"))


def test_a_topic_that_may_not_be_read_is_held_alone(rig):
    bank = rig.topic("alerts", "bank")
    rig.kafka.create(bank)

    def holds_bank_alone(worker, lag):
        held(worker, f"not authorised to read {bank}")
        for entity in ("bank", "shop"):
            rig.send(entity, records("search", 5, seed=lag))
        rig.await_committed("shop")
        assert rig.coverage("bank").total == lag - 5

    with ExitStack() as running:
        # First with no committed offset, then in the middle of reading.
        with rig.kafka.denying("read", bank):
            worker = running.enter_context(rig.worker(**rig.kafka.login))
            holds_bank_alone(worker, 5)
        wait_until(lambda: rig.coverage("bank").total == 5, "the hold to end")
        rig.await_committed("bank")
        wait_until(lambda: worker.problem() is None, "the worker to be ready")
        with rig.kafka.denying("read", bank):
            holds_bank_alone(worker, 10)
        rig.await_committed("bank")

    assert len(rig.verdicts("bank")) == rig.coverage("bank").total == 10
    assert metric(rig, "worker_restarts_total") == 0


def test_a_topic_that_is_hidden_while_it_is_read_stops_no_other(rig, capsys):
    for entity in ("bank", "shop"):
        rig.send(entity, records("search", 2))
    with rig.worker(**rig.kafka.login):
        rig.await_committed("bank", "shop")
        with rig.kafka.denying("all", rig.topic("alerts", "bank")):
            wait_until(lambda: "hidden from us" in "".join(capsys.readouterr()), "the warning")
            for entity in ("bank", "shop"):
                rig.send(entity, records("scan", 3))
            rig.await_committed("shop")
        rig.await_committed("bank")

    assert len(rig.verdicts("bank")) == rig.coverage("bank").total == 5


def test_batches_are_split_for_a_topic_that_takes_only_small_ones(rig):
    for sort, size in (("verdicts", 100_000), ("dead-letters", 60_000)):
        rig.kafka.create(rig.topic(sort, "bank"))
        rig.kafka.limit(rig.topic(sort, "bank"), size)
    rig.send("bank", records("scan", 500) * 5 + [b"{%d" % n + b"x" * 40_000 for n in range(4)])

    with rig.worker():
        rig.await_committed("bank")

    assert [verdict["source"]["offset"] for verdict in rig.verdicts("bank")] == list(range(2500))
    assert len(rig.written("dead-letters", "bank")) == 4


def test_a_held_partition_does_not_repeat_what_other_topics_took(rig, monkeypatch):
    monkeypatch.setattr(consumer, "HOLD_SECONDS", 0.2)
    holds, hold = [], consumer.Consumer.hold
    monkeypatch.setattr(consumer.Consumer, "hold", lambda *given: holds.append(hold(*given)))
    letters = rig.topic("dead-letters", "bank")
    rig.kafka.create(letters)
    rig.send("bank", [*records("search", 4), b"{broken"])

    with ExitStack() as running:
        with rig.kafka.denying("write", letters):
            worker = running.enter_context(rig.worker(**rig.kafka.login))
            held(worker, f"cannot write to {letters}")
            wait_until(lambda: len(holds) >= 4, "three retries")
            assert len(rig.verdicts("bank")) == 4
        rig.await_committed("bank")

    assert len(rig.written("dead-letters", "bank")) == 1
    assert rig.coverage("bank").total == 4


def test_records_that_retention_deletes_unread_are_reported_once(rig, capsys):
    bank = rig.topic("alerts", "bank")

    def lost():
        with rig.context() as context:
            series = activity.recent(context, ("bank", "shop"), "hour").entities
        return {own.entity: [(loss.records, loss.shared) for loss in own.lost] for own in series}

    rig.send("bank", records("search", 3))
    # What was gone before the topic was first seen is no loss of ours.
    rig.send("shop", records("search", 3))
    rig.kafka.expire(rig.topic("alerts", "shop"), before=2)
    with rig.worker():
        rig.await_committed("bank", "shop")
    rig.send("bank", records("scan", 20))
    rig.kafka.expire(bank, before=10)

    with rig.worker(**rig.kafka.login) as worker:
        rig.await_committed("bank")
        assert lost() == {"bank": [(7, False)], "shop": []}
        # And while the worker runs, behind a hold.
        with rig.kafka.denying("read", bank):
            held(worker, "not authorised")
            rig.send("bank", records("scan", 6, seed=2))
            rig.kafka.expire(bank, before=27)
        rig.await_committed("bank")
        assert metric(rig, 'lost_records_total{entity="bank"}') == 7 + 4
    assert "".join(capsys.readouterr()).count("deleted records before they were read") == 2

    # A group whose offsets have expired goes by what the database has counted.
    rig.send("bank", records("scan", 3, seed=3))
    rig.kafka.expire(bank, before=31)
    rig.group = rig.settings["kafka_group"] = f"{rig.group}-again"
    with rig.worker():
        wait_until(lambda: rig.kafka.lag(rig.group, bank) == 0, "the offsets to be committed")
    assert lost() == {"bank": [(7 + 4 + 2, False)], "shop": []}
    assert rig.coverage("bank").total == 32 - 13


def test_a_loss_on_a_shared_topic_is_shown_to_every_entity(rig):
    shared = {"kafka_topic": rig.topic("alerts", "all"), "kafka_entity_header": "customer"}
    for count in (1, 5):
        rig.send("all", records("scan", count), headers=[("customer", b"bank")])
        rig.kafka.expire(shared["kafka_topic"], before=count - 1)
        with rig.worker(**shared):
            rig.await_committed("all")

    with rig.context() as context:
        [shop] = activity.recent(context, ("shop",), "day").entities
    assert [(loss.records, loss.shared) for loss in shop.lost] == [(3, True)]
    assert metric(rig, 'lost_records_total{entity="_unknown"}') == 3


def test_a_missing_input_topic_is_named_until_it_appears(rig, capsys):
    topic = rig.topic("alerts", "eve")
    with rig.worker(kafka_topic=topic, kafka_entity="bank") as worker:
        held(worker, f"no topic {topic} exists")
        assert metric(rig, f'input_topic_missing{{topic="{topic}"}}') == 1
        rig.send("eve", records("search", 2))
        rig.await_committed("eve")
        wait_until(lambda: worker.problem() is None, "the worker to be ready")
        assert metric(rig, "input_topic_missing") == 0
    assert "".join(capsys.readouterr()).count(f"no topic {topic} exists") == 1


@pytest.mark.parametrize("error", [MemoryError, KeyError])
def test_an_engine_that_fails_for_every_record_holds_the_partition(rig, monkeypatch, error):
    score = Engine.score_columns

    def failing(self, alerts, *rest, **named):
        # Memory may be short for real alerts alone, while a bug needs no particular one.
        if any(a.entity == "bank" and (a.id or error is KeyError) for a in alerts):
            raise error
        return score(self, alerts, *rest, **named)

    monkeypatch.setattr(Engine, "score_columns", failing)
    for entity in ("bank", "shop"):
        rig.send(entity, records("search", 5))

    with rig.worker() as worker:
        held(worker, f"alerts.bank: {error.__name__}")
        rig.await_committed("shop")
        assert rig.lag("bank") == 5
        monkeypatch.undo()
        rig.await_committed("bank")

    assert len(rig.verdicts("bank")) == rig.coverage("bank").total == 5
    assert rig.written("dead-letters", "bank") == []


def test_a_batch_that_inflates_to_a_gigabyte_takes_little_memory_and_lets_others_by(rig):
    filler, count = b'{"event_type": "stats"}'.ljust(1_000_000), 1000
    bomb = [filler] * (count - 1) + records("scan")
    rig.kafka.send_compressed(rig.topic("alerts", "bank"), bomb)
    rig.send("shop", records("search"))
    everyone = rig.topic("verdicts", "all")

    with rig.process(kafka_verdict_topic=everyone) as worker:
        rig.await_committed("bank", "shop")
        assert worker.memory_mib(peak=True) < 900
        assert f"triage_skipped_total {count - 1}.0" in worker.get("/metrics").text

    assert [json.loads(r.value)["entity"] for r in rig.kafka.read(everyone)] == ["shop", "bank"]


def test_a_broker_without_topic_ids_is_refused_by_name(rig, monkeypatch):
    look_up = AIOKafkaConnection._do_version_lookup

    async def old(connection):
        await look_up(connection)
        connection._versions[MetadataRequest.API_KEY] = (0, 5)

    monkeypatch.setattr(AIOKafkaConnection, "_do_version_lookup", old)
    with rig.worker() as worker:
        held(worker, "needs Kafka 2.8 or later")
    with rig.context() as context:
        [kafka] = [f for f in check_all(rig.home, context.settings) if f.part == "kafka"]
    assert kafka.status == "failed"
    assert "needs Kafka 2.8 or later" in kafka.detail
