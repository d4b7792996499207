"""A Kafka worker's CPU time, latency and memory, on a real broker.

Each entity has a webhook, whose receiver is a stand-in on loopback.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import ExitStack, aclosing, contextmanager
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
_CONNECT_SECONDS = 0.5
_QUIET_SECONDS = 4
"""Longer than a new ticket waits for the rest of its attack."""


class Cost(NamedTuple):
    alerts: int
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
        return Cost(
            count, cpu / count * 1e6, count / seconds, peak, len(self.receiver.requests) - notices
        )

    def steadily(self, alerts: Alerts, rate: float, seconds: float, spans: int) -> list[SteadyCost]:
        """For each of several spans of so many seconds. Only the warm-up may have come before."""
        dues: dict[str, list[float]] = {entity: [] for entity in alerts}
        began, cpu = time.time() + _CONNECT_SECONDS, [self._cpu_seconds()]

        async def send() -> None:
            async with aclosing(_sending(self.rig, alerts, rate, began, dues)) as ticks:
                async for elapsed in ticks:
                    if elapsed >= seconds * len(cpu):
                        cpu.append(self._cpu_seconds())
                    if len(cpu) > spans:
                        return

        asyncio.run(send())
        self.rig.await_committed(*alerts)
        due, appended = np.concatenate([self._times(*pair) for pair in dues.items()], axis=1)
        waits, span_of = (appended - due) * 1000, (due - began) // seconds
        return [
            SteadyCost(used / seconds, waits[span_of == span])
            for span, used in enumerate(np.diff(cpu))
        ]

    def _times(self, entity: str, dues: list[float]) -> np.ndarray:
        """When each of its alerts was due, and when the broker appended the verdict."""
        verdicts = self.rig.kafka.read(self.rig.topic("verdicts", entity))[_WARM_UP:]
        assert len(verdicts) == len(dues), "a verdict is missing or repeated"
        return np.array([dues, [verdict.timestamp / 1000 for verdict in verdicts]])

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
    notified: bool = True,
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
            if notified:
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


async def _sending(
    rig: Rig, alerts: Alerts, rate: float, began: float, dues: dict[str, list[float]]
) -> AsyncGenerator[float, None]:
    """Each tick, the next entity's sensor sends a batch. A late tick counts against us."""
    sensors = cycle([(entity, cycle(own)) for entity, own in alerts.items()])
    options = {"bootstrap_servers": rig.kafka.bootstrap, "max_batch_size": 8 << 20}
    size = max(1, round(rate * _TICK_SECONDS))
    async with AIOKafkaProducer(**options) as producer:
        for entity in alerts:
            await producer.partitions_for(rig.topic("alerts", entity))
        for tick, (entity, records) in enumerate(sensors):
            due = began + tick * _TICK_SECONDS
            await asyncio.sleep(due - time.time())
            batch = producer.create_batch()
            for record in islice(records, size):
                batch.append(timestamp=int(due * 1000), key=None, value=record)
            await producer.send_batch(batch, rig.topic("alerts", entity), partition=0)
            dues[entity] += [due] * size
            yield due - began
