"""A Kafka worker's CPU time, latency and memory, on a real broker.

Each entity has a webhook, whose receiver is a stand-in on loopback.
"""

import asyncio
import json
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from aiokafka import AIOKafkaProducer
from aiokafka.admin import NewTopic

from benchmarks.speed.inputs import Alerts, copy_of
from service.destinations import delivery, manage
from service.runtime.context import Context
from tests.servers.kafka import Kafka
from tests.servers.receivers import StandIn
from tests.servers.server import wait_until
from tests.servers.triage import Triage
from tests.service.stream.rig import Rig

_WARM_UP = 20
"""Alerts of each entity."""
_TICK_SECONDS = 0.005
_QUIET_SECONDS = 4
"""Longer than a new ticket waits for the rest of its attack."""


class Cost(NamedTuple):
    cpu_us: float
    """For one alert, of all workers, until the destinations have been told too."""
    rate: float
    """Alerts a second, until the last is counted in the database."""
    peak_mib: float
    notices: int


class SteadyCost(NamedTuple):
    cores: float
    latencies_ms: np.ndarray
    """From when each alert was due to be sent, to when the broker appended its verdict."""


@dataclass(frozen=True)
class Workers:
    """Warm ones, in one consumer group."""

    rig: Rig
    context: Context
    processes: Sequence[Triage]
    receiver: StandIn

    def backlog(self, alerts: Alerts) -> Cost:
        count = sum(map(len, alerts.values()))
        total, notices = self.rig.counted(self.context) + count, len(self.receiver.requests)
        with ExitStack() as frozen:
            for worker in self.processes:
                frozen.enter_context(worker.frozen())
            for entity, records in alerts.items():
                self.rig.send(entity, records)
            cpu = self._cpu_seconds()
        began = time.monotonic()
        wait_until(lambda: self.rig.counted(self.context) == total, "the backlog", 1800)
        seconds = time.monotonic() - began
        self._await_notices()
        cpu = self._cpu_seconds() - cpu
        peak = max(worker.memory_mib(peak=True) for worker in self.processes)
        return Cost(cpu / count * 1e6, count / seconds, peak, len(self.receiver.requests) - notices)

    def steadily(self, alerts: Alerts, rate: float, seconds: float) -> SteadyCost:
        """Nothing but the warm-up may have come before."""
        began, cpu = time.monotonic(), self._cpu_seconds()
        asyncio.run(_send_steadily(self.rig, alerts, rate, seconds))
        cores = (self._cpu_seconds() - cpu) / (time.monotonic() - began)
        self.rig.await_committed(*alerts)
        waits = []
        for entity in alerts:
            sent = self.rig.kafka.read(self.rig.topic("alerts", entity))
            for verdict in self.rig.kafka.read(self.rig.topic("verdicts", entity)):
                offset = json.loads(verdict.value)["source"]["offset"]
                if offset >= _WARM_UP:
                    waits.append(verdict.timestamp - sent[offset].timestamp)
        return SteadyCost(cores, np.array(waits))

    def _cpu_seconds(self) -> float:
        return sum(worker.cpu_seconds() for worker in self.processes)

    def _await_notices(self) -> None:
        sent = -1
        while sent != len(self.receiver.requests) or delivery.pending(self.context):
            sent = len(self.receiver.requests)
            time.sleep(_QUIET_SECONDS)


@contextmanager
def workers(
    kafka: Kafka,
    home: Path,
    alerts: Alerts,
    count: int = 1,
    partitions: int = 1,
    **settings: object,
) -> Iterator[Workers]:
    """On a copy of the home, with topics for the entities of `alerts`."""
    with copy_of(home) as copy, StandIn() as receiver, ExitStack() as stack:
        # A worker is frozen while its backlog is written, and must not be evicted meanwhile.
        rig = Rig(kafka, copy, kafka_session_seconds=30, **settings)
        context = stack.enter_context(rig.context())
        stamped = {"message.timestamp.type": "LogAppendTime"}
        outputs = [NewTopic(rig.topic("verdicts", e), 1, 1, topic_configs=stamped) for e in alerts]
        kafka.admin(lambda client: client.create_topics(outputs))
        kafka.create(*(rig.topic("alerts", entity) for entity in alerts), partitions=partitions)
        webhook = manage.DestinationForm.of(kind="webhook", url=receiver.url)
        for entity, records in alerts.items():
            manage.add(context, entity, webhook, "benchmark", public_only=False)
            rig.send(entity, records[:_WARM_UP])
        processes = [stack.enter_context(rig.process()) for _ in range(count)]
        wait_until(lambda: all(map(_has_partitions, processes)), "each worker's share", 300)
        rig.await_committed(*alerts)
        running = Workers(rig, context, processes, receiver)
        running._await_notices()
        yield running


def _has_partitions(worker: Triage) -> bool:
    return "\ntriage_lag_records" in worker.get("/metrics").text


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
