"""The engine that this process scores with, kept in step with the database."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import structlog

from alerts.alert import Alert, Kind
from alerts.errors import TriageError
from encoders.alert_columns import AlertColumns
from models.bundle import Bundle
from service.runtime.context import Context
from service.runtime.shared_context import SharedContext
from service.runtime.snapshot import (
    LoadedModels,
    Policies,
    engine_of,
    load_models,
    load_policies,
    outdated_notice,
)
from service.store import revisions, state
from service.store.errors import UnavailableError
from triage.context.findings import AlertContext
from triage.engine import Engine
from triage.policy import Policy
from triage.verdict import Verdict
from triage.verdicts import Verdicts

POLL_SECONDS = 0.4
CONFIRMED_SECONDS = 5

log = structlog.get_logger()


class Live:
    """Follows `state.announce`: at once in this process, and by polling in the others.

    Policies and models are polled by a thread each, so a slow load never delays "stop closing".
    Whatever fails, the last good engine keeps scoring, and closes nothing.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._policies, self._models = Policies(), LoadedModels()
        self._confirming, self._loading, self._building = (threading.Lock() for _ in range(3))
        self._confirmed_at = -math.inf
        self._key = context.keys.current()
        self._failure: str | None = None
        self._shared = SharedContext(context)
        self.engine = Engine(self._key, {}, {}, (), context.keys.lasting)
        context.database.listen(self._follow)

    def score(
        self, alerts: Sequence[Alert], zds_parts: bool = False, context: AlertContext | None = None
    ) -> list[Verdict]:
        """Apart from the entities' streams: other processes never learn of these alerts."""
        may_close = self._may_close()
        return self.engine.score(alerts, self._context.now(), may_close, zds_parts, context)

    def score_columns(
        self, alerts: Sequence[Alert], zds_parts: bool = False, context: AlertContext | None = None
    ) -> Verdicts:
        may_close = self._may_close()
        return self.engine.score_columns(alerts, self._context.now(), may_close, zds_parts, context)

    def score_stream(self, alerts: Sequence[Alert], zds_parts: bool = False) -> Verdicts:
        """In the context that all processes share. Call `publish` before the verdicts count."""
        columns = AlertColumns.of(alerts)
        current = self.confirmed and self._shared.catch_up(columns.entity.values)
        may_close, now = current and self._may_close(), self._context.now()
        return self.engine.score_columns(columns, now, may_close, zds_parts, self._shared)

    def publish(self) -> None:
        """Store the context of all that `score_stream` has scored, or raise."""
        self._shared.publish()

    def _may_close(self) -> bool:
        """Ask before reading `engine`: one is in place before its policies count as confirmed."""
        return self.confirmed and not self._policies.stopped and self.problem is None

    @property
    def confirmed(self) -> bool:
        """The policies in use were the database's a moment ago."""
        return time.monotonic() - self._confirmed_at < CONFIRMED_SECONDS

    @property
    def problem(self) -> str | None:
        """Why a live model is not in use. Nothing closes meanwhile."""
        return self._failure or outdated_notice(self._models.outdated)

    @property
    def bundles(self) -> Mapping[Kind, Bundle]:
        return self._models.bundles

    @property
    def entities(self) -> Mapping[str, Policy]:
        return self._policies.by_entity

    @property
    def departed(self) -> frozenset[str]:
        return self._policies.departed

    def sync(self) -> None:
        """Catch up with the database now, or raise."""
        self._load_policies()
        self._load_models()
        # Loading may have taken longer than a confirmation lasts.
        self._load_policies()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep catching up until the block ends. The first catch-up must succeed."""
        self.sync()
        done = threading.Event()
        threads = [
            threading.Thread(target=_repeat, args=(step, done), name="live", daemon=True)
            for step in (self._load_policies, self._load_models, self._share)
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            done.set()
            for thread in threads:
                thread.join(timeout=2)

    def _follow(self) -> None:
        """The change is stored by now, so failing to follow it must not fail whoever made it."""
        try:
            self.sync()
        except Exception as error:
            self._confirmed_at = -math.inf
            log.error("scoring with what was loaded before", cause=str(error))

    def _share(self) -> None:
        """A worker with a backlog commits seldom, and the others must not wait for that."""
        self._shared.forget(self.departed)
        self._shared.publish()

    def _load_policies(self) -> None:
        with self._confirming:
            began, policies = time.monotonic(), None
            with self._context.database.read() as connection:
                # The day counts because labels age out of the bound.
                version = (state.announcements(connection), self._context.now().date())
                if version != self._policies.version:
                    policies = load_policies(connection, version)
            if policies:
                self._build(policies=policies)
            self._confirmed_at = began

    def _load_models(self) -> None:
        with self._loading:
            try:
                with self._context.database.read() as connection:
                    version = state.announcements(connection)
                    if version == self._models.version:
                        return
                    models = load_models(self._context, connection, version, self._models)
                self._report(models)
                self._build(models=models)
            except UnavailableError:
                raise
            except Exception as error:
                self._failure = f"the live model cannot be loaded: {error}"
                raise TriageError(self._failure) from error
            self._failure = None

    def _report(self, models: LoadedModels) -> None:
        """Say once what cannot be used, and have each damaged profile fitted again."""
        if models.outdated - self._models.outdated:
            log.warning(outdated_notice(models.outdated))
        for entry in models.damaged - self._models.damaged:
            log.error("a profile is damaged; nothing closes until its refit", entity=entry.entity)
            with self._context.database.write() as connection:
                revisions.unfit(connection, entity=entry.entity, kind=entry.kind)

    def _build(self, policies: Policies | None = None, models: LoadedModels | None = None) -> None:
        with self._building:
            policies, models = policies or self._policies, models or self._models
            keys = self._key, self._context.keys.lasting
            self.engine = engine_of(policies, models, *keys, self._context.now().date())
            self._policies, self._models = policies, models


def _repeat(step: Callable[[], None], done: threading.Event) -> None:
    failure = None
    while not done.wait(POLL_SECONDS):
        try:
            step()
        except Exception as error:
            if str(error) != failure:
                log.error("scoring with what was loaded before", cause=str(error))
            failure = str(error)
        else:
            failure = None
