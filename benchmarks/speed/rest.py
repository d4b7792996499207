"""How quickly `serve` scores one alert, obeys the stop switch and learns from a label."""

import json
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing as closed_after
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import numpy as np

from benchmarks.commands import Record
from benchmarks.speed.inputs import copy_of
from service.access import tokens
from service.entities import closing, policy
from service.runtime.context import Context, open_context
from tests.servers.server import HOST
from tests.servers.triage import Triage

Send = Callable[[str, str, bytes | None], bytes]

_WARM_UP = 200
_REQUESTS = 5000
_TRIALS = 5


@contextmanager
def bare_client(server: Triage, headers: dict[str, str]) -> Iterator[Send]:
    """It adds almost nothing to either time, which makes the ratio hardest to meet."""
    with closed_after(HTTPConnection(HOST, server.port)) as connection:

        def send(method: str, path: str, body: bytes | None) -> bytes:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            assert response.status == 200, response.read()
            return response.read()

        yield send


def latencies_ms(send: Send, alerts: Sequence[Record]) -> np.ndarray:
    """A row for /healthz and one for scoring. They take turns, so any noise falls on both."""
    times = np.empty((2, len(alerts)))
    for turn, alert in enumerate(alerts):
        scoring = ("POST", f"/v1/entities/{alert['entity']}/score", json.dumps(alert).encode())
        for row, request in enumerate((("GET", "/healthz", None), scoring)):
            began = time.perf_counter()
            send(*request)
            times[row, turn] = time.perf_counter() - began
    return times[:, _WARM_UP:] * 1000


def reactions(
    send: Send, context: Context, alerts: Sequence[Record]
) -> Iterator[tuple[float, float]]:
    """Seconds until a stop made by another process holds, and until a label changes a verdict."""
    closed = (alert for alert in alerts if _verdict(send, alert)["action"] == "close")
    for _, alert in zip(range(_TRIALS), closed, strict=False):
        closing.set_stopped(context, True, "benchmark")
        stop = _seconds_until(send, alert, "reason", "shadow")
        closing.set_stopped(context, False, "benchmark")
        _seconds_until(send, alert, "action", "close")
        label = json.dumps(alert | {"label": "attack"}).encode()
        send("POST", f"/v1/entities/{alert['entity']}/labels", label)
        yield stop, _seconds_until(send, alert, "verdict", "attack", "abstain")


def _verdict(send: Send, alert: Record) -> Record:
    answer = send("POST", f"/v1/entities/{alert['entity']}/score", json.dumps(alert).encode())
    return json.loads(answer)["verdicts"][0]


def _seconds_until(send: Send, alert: Record, field: str, *wanted: str) -> float:
    began = time.monotonic()
    while _verdict(send, alert)[field] not in wanted:
        if time.monotonic() - began > 120:
            raise TimeoutError(f"the {field} never became {wanted[0]}")
        time.sleep(0.05)
    return time.monotonic() - began


def report(home: Path, alerts: Sequence[Record]) -> None:
    alerts = random.Random(0).sample(alerts, len(alerts))
    with copy_of(home) as copy, open_context(copy, {}) as context, Triage("serve", copy) as server:
        policy.update(context, None, policy.Change.of(closing=True), "benchmark")
        token = tokens.create(context, "admin", "benchmark")[1]
        with bare_client(server, {"Authorization": f"Bearer {token}"}) as send:
            times = latencies_ms(send, alerts[:_REQUESTS])
            health, score = np.percentile(times, 99, axis=1)
            print(f"REST p99: {score:.2f} ms, /healthz {health:.2f} ms: {score / health:.1f} times")
            print(f"REST median: {np.median(times[1]):.2f} ms", flush=True)
            benign = [alert for alert in alerts if alert["label"] == "benign"]
            trials = list(reactions(send, context, benign))
    if not trials:
        print("no alert closes on this home, so the stop switch cannot be timed")
        return
    stop, lesson = np.max(trials, axis=0)
    print(
        f"slowest of {len(trials)}: a stop holds after {stop:.2f} s, a label after {lesson:.1f} s"
    )
