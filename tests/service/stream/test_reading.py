"""Kernels read most records of a poll. What they give must be what the general reader gives."""

import json
from base64 import b64encode

import pytest
from aiokafka import TopicPartition

from alerts.limits import MAX_RECORD_BYTES
from alerts.reading import Reader
from service.stream.compression import CutValue
from service.stream.fetches import FetchedRuns
from service.stream.polling import OffsetRange
from service.stream.reading import RecordReader
from service.stream.records import KafkaRecord, Records
from tests.servers.batches import batch_of
from tests.service.homes import synced
from tests.service.stream.rig import FLOW_EVENT, records


def eve(number, **more):
    payload = b64encode(b"GET /%d HTTP/1.1\r\nHost: shop\r\n\r\n" % number).decode()
    event = {"timestamp": "2026-01-02T03:04:05.678000+0000", "event_type": "alert"}
    event |= {"src_ip": f"192.0.2.{number}", "alert": {"signature_id": number % 2}}
    return json.dumps(event | {"payload": payload} | more).encode()


def fetched(values, names):
    """A run for each record, at every second offset."""
    runs = []
    for at, (value, name) in enumerate(zip(values, names, strict=True)):
        headers = [("who", name.encode())]
        if isinstance(value, CutValue):
            runs.append(Records.of([KafkaRecord(2 * at, 0, value, headers)]))
        else:
            runs += FetchedRuns(batch_of([(None, value, headers)], base=2 * at), (), 0)
    return OffsetRange(0, 2 * len(runs), runs)


@pytest.fixture
def read_singly(monkeypatch):
    """The records that were left to the general reader."""
    seen, read = [], Reader.read
    monkeypatch.setattr(Reader, "read", lambda own, *given: seen.append(0) or read(own, *given))
    return seen


def test_every_record_of_a_mixed_poll_is_an_alert_a_skip_or_a_dead_letter(context, read_singly):
    cut = CutValue(eve(1))
    cut.size, cut.sha256 = 5 << 20, "0" * 64
    odd = [None, FLOW_EVENT, b"{broken", cut, eve(2).ljust(MAX_RECORD_BYTES + 1)]
    odd += [eve(3) + b"\n" + eve(4), *records("scan")]
    values = [*map(eve, range(20)), *odd, *map(eve, range(20, 40))]
    topics = [context.settings.kafka_topic.format(entity=name) for name in ("bank", "shop")]
    poll = {TopicPartition(topic, 0): fetched(values, "x" * len(values)) for topic in topics}

    alerts, batches = RecordReader(context.settings, synced(context)).read(poll)

    assert len(read_singly) <= 2 * len(odd)
    sound = [(2 * at, value) for at, value in enumerate(values) if not 20 <= at < 25]
    each = [(at, Reader().read(v, name, 0)) for name in ("bank", "shop") for at, v in sound]
    assert list(alerts) == [alert for _, own in each for alert in own]
    assert [*batches[0].offsets, *batches[1].offsets] == [at for at, own in each for _ in own]
    assert [(batch.skipped, len(batch.dead)) for batch in batches] == [(2, 3)] * 2


@pytest.mark.parametrize("setting", ["kafka_entity_header", "kafka_entity_field"])
def test_a_shared_topic_gives_no_alert_of_an_unregistered_entity(context, setting, read_singly):
    settings = context.settings.model_copy(update={"kafka_topic": "all", setting: "who"})
    names = ["bank", "shop", "stranger"] * 20
    values = [eve(number, who=name) for number, name in enumerate(names)]

    reader = RecordReader(settings, synced(context))
    read_singly.clear()  # A reader tries its entity field on records of its own.
    alerts, [batch] = reader.read({TopicPartition("all", 0): fetched(values, names)})

    assert [alert.entity for alert in alerts] == ["bank", "shop"] * 20
    assert list(batch.offsets) == [2 * at for at, name in enumerate(names) if name != "stranger"]
    assert len(batch.dead) == len(read_singly) == 20
