"""What `serve` and `worker` do by themselves."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from service.operations import pulling, refresh, retention, schedule
from service.operations.context import Context
from service.operations.live import Live
from service.operations.schedule import Job


def jobs(context: Context) -> list[Job]:
    return [
        _refreshing("refresh", large=False),
        _refreshing("refresh large", large=True),
        Job("republish", 2, refresh.republish, pending=refresh.unpublished),
        Job("pull", context.settings.model_pull_seconds, pulling.poll, pending=pulling.origin),
        Job("retention", 3600, retention.prune),
    ]


def _refreshing(name: str, large: bool) -> Job:
    run, pending = partial(refresh.refresh_stale, large=large), partial(refresh.due, large=large)
    return Job(name, 0.5, run, pending)


@contextmanager
def background(context: Context, live: Live) -> Iterator[None]:
    with live.running(), schedule.running(context, jobs(context)):
        yield
