"""The fleet's alerts as they arrive: a past day of them at once, and then a few every second."""

import math
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from msgspec.structs import replace

from alerts.alert import Alert
from service.demo.fleet import TRAFFIC, invent
from service.results.record import record
from service.results.summary import ScoredSummary
from service.runtime.context import Context
from service.runtime.live import Live
from triage.verdict import Verdict

TrafficSample = tuple[str, Verdict]
"""A sort of `fleet.TRAFFIC`, and the verdict that one alert of it got."""

# Unlike labels, which analysts spend on what looks dangerous, live alerts are mostly false alarms.
MIX = {
    "search": 420,
    "markup": 230,
    "download": 210,
    "sql injection": 28,
    "script injection": 18,
    "traversal": 12,
    "scan": 50,
    "crawl": 26,
    "log4shell": 6,
    "tampering": 6,
}
_SHARES = {"shop": 5, "bank": 3, "college": 2}
_ALERTS_PER_MINUTE = 12
_SECONDS_PER_ALERT = 1.0


class AlertStream:
    def __init__(self, context: Context, live: Live) -> None:
        self._context = context
        self._live = live
        self._draw = random.Random(1)

    def past_day(self) -> list[TrafficSample]:
        """Ten minutes at a time, and the last hour by the minute."""
        now, samples = self._context.now(), []
        for age in (*range(23 * 60, 60, -10), *range(60, 0, -1)):
            at = now - timedelta(minutes=age)
            daylight = 1 - 0.6 * math.cos(math.tau * (at.hour + at.minute / 60 - 2) / 24)
            expected = _ALERTS_PER_MINUTE * daylight * (10 if age > 60 else 1)
            samples += self._arrive(round(expected * self._draw.uniform(0.7, 1.3)), at)
        return samples

    @contextmanager
    def streaming(self) -> Iterator[None]:
        done = threading.Event()

        def stream() -> None:
            while not done.wait(self._draw.expovariate(1 / _SECONDS_PER_ALERT)):
                self._arrive(1, self._context.now())

        thread = threading.Thread(target=stream, name="demo traffic")
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _alert(self, entity: str, sort: str, raised: datetime) -> Alert:
        """Each sort of attack has one sender, whose incident then holds no visitor's alerts."""
        alert = invent(entity, sort, raised, self._draw).alert
        source = f"192.0.2.{self._draw.randrange(1, 255)}"
        if TRAFFIC[sort].family:
            source = f"203.0.113.{10 + list(MIX).index(sort)}"
        return replace(alert, details=replace(alert.details, src_ip=source))

    def _arrive(self, count: int, at: datetime) -> list[TrafficSample]:
        """The same steps that the worker and REST take."""
        draw = self._draw
        sorts = draw.choices(list(MIX), list(MIX.values()), k=count)
        entities = draw.choices(list(_SHARES), list(_SHARES.values()), k=count)
        raised = at - timedelta(seconds=draw.lognormvariate(-1.5, 0.4))
        alerts = [self._alert(e, s, raised) for e, s in zip(entities, sorts, strict=True)]
        verdicts = self._live.score_stream(alerts)
        self._live.publish()
        with self._context.database.write() as connection:
            record(self._context, connection, ScoredSummary.of(verdicts), at)
        return list(zip(sorts, verdicts, strict=True))
