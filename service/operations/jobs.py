"""What `serve` and `worker` do by themselves."""

from collections.abc import Iterator
from contextlib import contextmanager

from service.operations import pulling, refresh, retention, schedule
from service.operations.context import Context
from service.operations.live import Live
from service.operations.schedule import Job


def jobs(context: Context) -> list[Job]:
    return [
        Job("refresh", 0.5, refresh.refresh_stale, pending=refresh.due),
        Job("republish", 2, refresh.republish, pending=refresh.unpublished),
        Job("pull", context.settings.model_pull_seconds, pulling.poll, pending=pulling.origin),
        Job("retention", 3600, retention.prune),
    ]


@contextmanager
def background(context: Context, live: Live) -> Iterator[None]:
    with live.running(), schedule.running(context, jobs(context)):
        yield
