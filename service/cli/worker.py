"""`worker`: the Kafka consumer alone."""

import signal
import time
from contextlib import ExitStack
from typing import Annotated

import typer

from alerts.errors import TriageError
from service.cli.session import opened
from service.runtime.process import prepare_for_threads, sparing_the_collector


def worker(
    ctx: typer.Context,
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help="Answer /healthz, /readyz and /metrics on this port."),
    ] = None,
) -> None:
    """Score alerts from Kafka until stopped. Start several to scale out."""
    from service.maintenance.jobs import background
    from service.results.metrics import Metrics
    from service.runtime.live import Live
    from service.stream.probes import probes
    from service.stream.worker import Worker

    with opened(ctx) as context, ExitStack() as stack:
        if not context.settings.kafka_bootstrap:
            raise TriageError("set TRIAGE_KAFKA_BOOTSTRAP to a broker, like localhost:9092")
        signals: list[int] = []
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda received, _: signals.append(received))
        prepare_for_threads()
        live = Live(context)
        metrics = Metrics(context, live)
        consumer = Worker(context, live, metrics)
        if port:
            stack.enter_context(probes(context.settings.host, port, consumer, metrics))
        stack.enter_context(background(context, live))
        stack.enter_context(sparing_the_collector())
        stack.enter_context(consumer)
        while not signals:
            time.sleep(0.1)
