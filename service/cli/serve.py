"""`serve`: REST and the console, and the Kafka worker beside them."""

import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from service.cli.session import opened
from service.runtime.process import prepare_for_threads, sparing_the_collector

if TYPE_CHECKING:
    from service.access.first_admin import FirstAdmin


def serve(
    ctx: typer.Context,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: TRIAGE_PORT, or 8000.")
    ] = None,
    host: Annotated[str | None, typer.Option(help="Default: TRIAGE_HOST, or loopback.")] = None,
) -> None:
    """Serve REST and the console. With TRIAGE_KAFKA_BOOTSTRAP set, consume Kafka too."""
    import structlog

    from service.api.app import create_app
    from service.api.server import Server, listen, url_of
    from service.federation.jobs import federation_jobs
    from service.maintenance.jobs import background
    from service.results.metrics import Metrics
    from service.runtime import scheduler
    from service.runtime.live import Live
    from service.stream.worker import Worker

    with opened(ctx) as context, ExitStack() as stack:
        settings = context.settings
        listener = listen(host or settings.host, settings.port if port is None else port)
        stack.enter_context(listener)
        prepare_for_threads()
        live = Live(context)
        metrics = Metrics(context, live)
        worker = Worker(context, live, metrics) if settings.kafka_bootstrap else None
        probes = (worker.problem, worker.warning) if worker else ()
        app = create_app(context, live, metrics, *probes)
        server = Server(app, settings)
        stack.enter_context(background(context, live))
        stack.enter_context(scheduler.running(context, federation_jobs(context)))
        stack.enter_context(sparing_the_collector())
        if worker:
            stack.enter_context(worker)
        url = url_of(listener, settings)
        stack.callback(app.state.first_admin.withdraw)
        log = structlog.get_logger().bind(url=url)
        if _invite_first_admin(app.state.first_admin, settings.public_url or url):
            log = log.bind(first_sign_in=str(app.state.first_admin.path))
        server.run_until_stopped(listener, lambda: log.info("serving"))


def _invite_first_admin(first_admin: "FirstAdmin", url: str) -> bool:
    try:
        link = first_admin.offer(url)
    except OSError:
        # A home may be read-only. `tokens create` still lets the first admin in.
        return False
    # Whatever is not a terminal may be collected as a log, which others read.
    if link and sys.stdout.isatty():
        print(f"To become the first admin, open:\n\n{link}\n", flush=True)
    return link is not None
