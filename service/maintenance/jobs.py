"""What `serve` and `worker` do by themselves."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from service.cases import ranking
from service.destinations import delivery
from service.federation import pull
from service.maintenance import retention
from service.models import automatic, profiles
from service.patterns import learn
from service.runtime import scheduler, shared_context
from service.runtime.context import Context
from service.runtime.live import Live
from service.runtime.scheduler import Job


def jobs(context: Context, live: Live) -> list[Job]:
    return [
        _refreshing("refresh", large=False),
        _refreshing("refresh large", large=True),
        Job("republish", 2, profiles.republish, pending=profiles.unpublished),
        Job("pull", context.settings.model_pull_seconds, pull.poll, pending=pull.origin),
        Job(automatic.JOB, 4, automatic.run, pending=automatic.due),
        Job("destinations", 1, delivery.start_turns, pending=delivery.pending),
        Job("patterns", 2, learn.catch_up, pending=learn.pending),
        Job("context", 4, shared_context.compact, pending=shared_context.long_journals),
        Job("ranking", 4, partial(ranking.run, live=live), pending=ranking.due),
        Job("retention", 3600, retention.prune),
    ]


def _refreshing(name: str, large: bool) -> Job:
    run, pending = partial(profiles.refresh_stale, large=large), partial(profiles.due, large=large)
    # Each look for work is a query, and a large fit takes many seconds anyway.
    return Job(name, 4 if large else 0.5, run, pending)


@contextmanager
def background(context: Context, live: Live) -> Iterator[None]:
    with live.running(), scheduler.running(context, jobs(context, live)):
        yield
