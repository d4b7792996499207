import threading
import time

from aiokafka import TopicPartition

from service.stream.consumer import Consumer
from service.stream.prefetch import FLOOD_BYTES, FLOOD_RECORDS, MOST_BYTES, withheld
from service.stream.scoring import BatchProcessor
from tests.servers.server import wait_until
from tests.service.stream.rig import FLOW_EVENT, records


def test_floods_are_withheld_first_and_then_everything():
    lags = {"flood": FLOOD_RECORDS + 1, "busy": FLOOD_RECORDS, "quiet": 0}
    assert withheld(lags, FLOOD_BYTES - 1) == set()
    assert withheld(lags, FLOOD_BYTES) == withheld(lags, MOST_BYTES - 1) == {"flood"}
    assert withheld(lags, MOST_BYTES) == lags.keys()


def test_while_scoring_stands_still_a_backlog_stays_in_kafka_and_others_are_fetched(
    rig, monkeypatch
):
    partitions, consumers, go_on = 16, [], threading.Event()
    start, process = Consumer.start, BatchProcessor.process
    monkeypatch.setattr(Consumer, "start", lambda own: consumers.append(own) or start(own))
    monkeypatch.setattr(BatchProcessor, "process", lambda *given: go_on.wait() and process(*given))
    flood, quiet = rig.topic("alerts", "bank"), TopicPartition(rig.topic("alerts", "shop"), 0)
    rig.kafka.create(flood, partitions=partitions)
    rig.kafka.create(quiet.topic)
    rig.send("bank", [FLOW_EVENT.ljust(1000)] * 2 * FLOOD_RECORDS * partitions + records("scan"))

    def unasked():
        return consumers[-1].client.unasked_at.copy() if consumers else {}

    with rig.worker():
        try:
            wait_until(lambda: len(unasked()) == partitions, "the flood to be fetched no further")
            sent = time.time()
            rig.send("shop", records("search"))
            wait_until(lambda: unasked().get(quiet, 0) > sent, "the quiet entity's alert")
            assert consumers[-1].client.waiting_bytes < MOST_BYTES
            # A partition that is not asked for is not one whose broker fails to answer.
            assert max(consumers[-1].silences().values()) <= time.time() - sent
        finally:
            go_on.set()
        rig.await_committed("bank", "shop")

    assert [len(rig.verdicts(entity)) for entity in ("bank", "shop")] == [1, 1]
