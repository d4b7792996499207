"""`demo`: the whole product on a synthetic fleet, with nothing to set up or download."""

import signal
import socket
import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from alerts.errors import TriageError

if TYPE_CHECKING:
    from service.runtime.context import Context
    from service.runtime.live import Live

_HOST, _USUAL_PORT = "127.0.0.1", 8000


def demo(
    serve: Annotated[bool, typer.Option(help="End in the console, with alerts streaming.")] = True,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: 8000, or else any free one.")
    ] = None,
) -> None:
    """In a throwaway home, triage an invented fleet, and a newcomer that has no labels."""
    from rich.console import Console

    from service.cli.compiling import announce_compiling
    from service.config.logs import configure_logs
    from service.demo import home, newcomer, report
    from service.demo.fleet import ENTITIES
    from service.demo.traffic import AlertStream
    from service.incidents import queue, timeline
    from service.maintenance.jobs import background
    from service.results import coverage
    from service.runtime.live import Live

    announce_compiling()
    out = Console(highlight=False, markup=False, emoji=False)
    # Unwind on SIGTERM too, so that the throwaway home is removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(port)) if serve else None
        context = stack.enter_context(home.throwaway())
        configure_logs(context.settings)
        out.print("A demo on an invented fleet. Every alert and label is synthetic.", style="bold")
        home.furnish(context, out.print)
        first_days = home.onboard(context).entities[newcomer.ENTITY].days
        live = Live(context)
        stack.enter_context(background(context, live))
        traffic = AlertStream(context, live)
        out.print("", report.verdict_table(traffic.past_day()))
        out.print(*report.NOTES, "", sep="\n", style="dim")
        out.print(report.coverage_table(coverage.measure(context, ENTITIES, None, None)[1]))
        out.print(report.days_table(first_days))
        for first in queue.page(context, (newcomer.ENTITY,), 1, 0).incidents:
            out.print(report.incident_table(timeline.detail(context, first.entity, first.id)))
        if listener is None:
            return out.print("Without --no-serve, the demo goes on into the console and REST.")
        with traffic.streaming():
            return _serve(context, live, listener)


def _listen(port: int | None) -> socket.socket:
    from service.api.server import listen

    if port is not None:
        return listen(_HOST, port)
    try:
        return listen(_HOST, _USUAL_PORT)
    except TriageError:
        return listen(_HOST, 0)


def _serve(context: "Context", live: "Live", listener: socket.socket) -> None:
    from service.access import tokens
    from service.api.app import create_app
    from service.api.server import Server, url_of
    from service.demo import home, report
    from service.demo.newcomer import ENTITY

    url = url_of(listener, context.settings)
    _, token = tokens.create(context, "admin", home.ACTOR, name="Demo admin")
    # A browser never sends what follows the #, so the token reaches no log.
    link = f"{url}/#token={token}"

    def invite() -> None:
        print(f"Score an alert of your own:\n\n{report.curl(url, token)}\n")
        print(f"The console, signed in:\n\n{link}\n")
        print(f"Then the {ENTITY}, with its incident and what it has dismissed:\n")
        print(f"{url}/#/entities/{ENTITY}\n")
        print("Alerts keep streaming in. Ctrl-C ends the demo and removes its home.", flush=True)
        if sys.stdout.isatty():
            typer.launch(link)

    Server(create_app(context, live), context.settings).run_until_stopped(listener, invite)
