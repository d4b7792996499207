"""A Kafka worker's CPU time, latency and memory, on a real broker."""

import asyncio
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from aiokafka import AIOKafkaProducer
from aiokafka.admin import NewTopic

from benchmarks.speed.inputs import Alerts, copy_of
from tests.servers.kafka import Kafka
from tests.servers.server import wait_until
from tests.servers.triage import Triage
from tests.service.stream.rig import Rig

_WARM_UP = 200
_TICK_SECONDS = 0.005


class Cost(NamedTuple):
    cpu_us: float
    """For one alert."""
    rate: float
    """Alerts a second."""
    peak_mib: float


def worker_cost(kafka: Kafka, home: Path, alerts: Alerts) -> Cost:
    """Of working off a backlog, up to the last alert's count in the database."""
    with _warm_worker(kafka, home, alerts) as (rig, worker):
        total = rig.coverage().total + sum(map(len, alerts.values()))
        with worker.frozen():
            for entity, records in alerts.items():
                rig.send(entity, records)
        with rig.context() as context:
            began, cpu = time.monotonic(), worker.cpu_seconds()
            wait_until(lambda: rig.counted(context) == total, "the backlog", 1800)
            seconds, cpu = time.monotonic() - began, worker.cpu_seconds() - cpu
        count = sum(map(len, alerts.values()))
        return Cost(cpu / count * 1e6, count / seconds, worker.memory_mib(peak=True))


def latencies_ms(
    kafka: Kafka, home: Path, alerts: Alerts, rate: float, seconds: float = 15
) -> np.ndarray:
    """From when each alert was due to be sent, to when the broker appended its verdict."""
    with _warm_worker(kafka, home, alerts) as (rig, _):
        asyncio.run(_send_steadily(rig, alerts, rate, seconds))
        rig.await_committed(*alerts)
    waits = []
    for entity in alerts:
        sent = kafka.read(rig.topic("alerts", entity))
        for verdict in kafka.read(rig.topic("verdicts", entity)):
            offset = json.loads(verdict.value)["source"]["offset"]
            if offset >= _WARM_UP:
                waits.append(verdict.timestamp - sent[offset].timestamp)
    return np.array(waits)


@contextmanager
def _warm_worker(kafka: Kafka, home: Path, alerts: Alerts) -> Iterator[tuple[Rig, Triage]]:
    with copy_of(home) as copy:
        # The worker is frozen while its backlog is written, and must not be evicted meanwhile.
        rig = Rig(kafka, copy, kafka_session_seconds=30)
        stamped = {"message.timestamp.type": "LogAppendTime"}
        outputs = [NewTopic(rig.topic("verdicts", e), 1, 1, topic_configs=stamped) for e in alerts]
        kafka.admin(lambda client: client.create_topics(outputs))
        kafka.create(*(rig.topic("alerts", entity) for entity in alerts))
        for entity, records in alerts.items():
            rig.send(entity, islice(cycle(records), _WARM_UP))
        with rig.process() as worker:
            rig.await_committed(*alerts)
            yield rig, worker


async def _send_steadily(rig: Rig, alerts: Alerts, rate: float, seconds: float) -> None:
    """Each tick, the next entity's sensor sends a batch. A late tick counts against us."""
    sensors = cycle([(rig.topic("alerts", entity), cycle(own)) for entity, own in alerts.items()])
    options = {"bootstrap_servers": rig.kafka.bootstrap, "max_batch_size": 8 << 20}
    async with AIOKafkaProducer(**options) as producer:
        for entity in alerts:
            await producer.partitions_for(rig.topic("alerts", entity))
        began = time.time()
        for tick in range(int(seconds / _TICK_SECONDS)):
            due = began + tick * _TICK_SECONDS
            await asyncio.sleep(due - time.time())
            (topic, records), batch = next(sensors), producer.create_batch()
            for record in islice(records, max(1, round(rate * _TICK_SECONDS))):
                batch.append(timestamp=int(due * 1000), key=None, value=record)
            await producer.send_batch(batch, topic, partition=0)
