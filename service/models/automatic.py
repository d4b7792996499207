"""Training in a running service: when it is due, or when someone asks over REST."""

import multiprocessing
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import structlog
from sqlalchemy import Connection

from alerts.alert import KINDS, Kind
from alerts.errors import TriageError
from service.config.home import Home
from service.config.logs import configure_logs
from service.config.settings import Settings
from service.models import attempts, publish, train
from service.models.schedule import Attempt, LabelCount, LiveStatus, waiting_for
from service.runtime import snapshot
from service.runtime.context import Context, context_of
from service.store import audit_log, bundles, leases, state
from service.store.errors import ConflictError

JOB = "train"

_ACTOR = "schedule"
_REQUESTED = "training requested by"

log = structlog.get_logger()


@dataclass(frozen=True)
class Training:
    automatic: bool
    state: Literal["idle", "requested", "running"]
    next: str
    """When the next training begins, in plain words."""
    last: list[Attempt]


def status(context: Context) -> Training:
    with context.database.read() as connection:
        last, waits = attempts.latest(connection), _waits(context, connection)
        requested = state.get(connection, _REQUESTED)
        leased = not leases.free(connection, JOB, context.now())
    running = leased and any(attempt.outcome == "running" for attempt in last.values())
    told = " ".join(
        f"The next {kind} model waits for {wait}." if wait else f"A {kind} model is due."
        for kind, wait in waits.items()
        if kind in last or kind == "payload"
    )
    if not context.settings.auto_train:
        told = "It trains only when someone asks."
    return Training(
        context.settings.auto_train,
        "running" if running else "requested" if requested else "idle",
        "It is training now." if running else told,
        list(last.values()),
    )


def request(context: Context, actor: str) -> None:
    """Whichever process of this home takes the next turn at the job does it."""
    if not train.trainable(context):
        raise ConflictError("there are too few shared labels to train on; import some first")
    context.keys.signing()
    with context.database.write() as connection:
        state.put(connection, _REQUESTED, actor)
        audit_log.add(connection, context.now(), actor, "request training", None, "")


def due(context: Context) -> list[Kind]:
    """None on a host that only scores: it could not sign the model."""
    kinds: list[Kind] = []
    with context.database.read() as connection:
        if state.get(connection, _REQUESTED):
            kinds = list(KINDS)
        elif context.settings.auto_train:
            kinds = [kind for kind, wait in _waits(context, connection).items() if wait is None]
    if not kinds or not context.keys.own_signers():
        return []
    return [kind for kind in train.trainable(context) if kind in kinds]


def run(context: Context) -> None:
    """In a child process: scoring never loads torch, and the memory goes back when it ends."""
    begun = [attempts.new(context, kind) for kind in due(context)]
    for attempt in begun:
        attempts.record(context, attempt, "running")
    with context.database.write() as connection:
        asker = state.get(connection, _REQUESTED)
        state.put(connection, _REQUESTED, "")
    for attempt in begun:
        log.info("training", kind=attempt.kind, labels=attempt.labels, asked_by=asker or _ACTOR)
        child = multiprocessing.get_context("spawn").Process(
            target=_in_child, args=(context.home, context.settings, attempt, asker), daemon=True
        )
        child.start()
        child.join()
        if child.exitcode:
            why = f"training ended with status {child.exitcode}; the log may say why"
            log.error(why, kind=attempt.kind)
            attempts.record(context, attempt, "failed", detail=why)


def train_and_check(context: Context, attempt: Attempt, asker: str | None = None) -> None:
    """Nobody is watching, so the model must pass the same check as one that is pulled."""
    kind = attempt.kind
    try:
        entry = train.train(context, kind, source="train" if asker else publish.AUTOMATIC)
        with context.database.read() as connection:
            live = _live_status(connection, bundles.live(connection).get(kind))
        if live == "foreign" and not asker:
            raise publish.RefusedError("a model from elsewhere went live meanwhile")
        publish.promote(context, entry.id, asker or _ACTOR, force=live == "unusable")
    except TriageError as error:
        log.warning("no new model went live", kind=kind, cause=str(error))
        refused = isinstance(error, publish.RefusedError)
        attempts.record(context, attempt, "refused" if refused else "failed", detail=str(error))
    else:
        log.info("a new model is live", kind=kind, model=entry.id)
        attempts.record(context, attempt, "live", entry.id)


def _in_child(home: Home, settings: Settings, attempt: Attempt, asker: str | None) -> None:
    # Scoring comes first: for the cores, and when the kernel must kill something for memory.
    os.nice(10)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    configure_logs(settings)
    with context_of(home, settings) as context:
        train_and_check(context, attempt, asker)


def _waits(context: Context, connection: Connection) -> dict[Kind, str | None]:
    latest, entries, waits = attempts.latest(connection), bundles.live(connection), {}
    for kind in KINDS:
        live, last = _live_status(connection, entries.get(kind)), latest.get(kind)
        # Under a model from elsewhere new labels pile up, and their count decides nothing.
        new = LabelCount() if live == "foreign" else attempts.labels_since(connection, kind, last)
        waits[kind] = waiting_for(live, last, new, context.now())
    return waits


def _live_status(connection: Connection, entry: bundles.BundleEntry | None) -> LiveStatus:
    if entry is None:
        return "none"
    ours = entry.source in ("train", publish.AUTOMATIC)
    if snapshot.is_outdated(entry) or (ours and entry.id in publish.doomed(connection)):
        return "unusable"
    return "ours" if ours else "foreign"
