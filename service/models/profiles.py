"""Fits entities' profiles to their labels, and puts them where workers load them from."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import msgspec
import structlog
from sqlalchemy import Connection

from alerts.alert import Kind
from alerts.errors import TriageError
from models.bundle import Bundle
from service.models import sample
from service.runtime import snapshot
from service.runtime.context import Context
from service.store import bundles, entities, labels, profiles, revisions, state
from service.store.database import lock
from service.store.errors import ConflictError, UnavailableError
from service.store.revisions import Revision
from triage.fitting import fit_profile

RETRY_AFTER = timedelta(minutes=5)
LARGE = 10_000
"""Entities with more labels than this queue apart, so that their long fits delay no other."""

log = structlog.get_logger()


@dataclass(frozen=True)
class Packed:
    entry: profiles.ProfileEntry
    summary: dict[str, Any]
    certificate: bytes
    blob: bytes


@dataclass(frozen=True)
class Fit:
    revision: Revision
    profile: Packed | None
    """None when the entity has no labels left."""


@dataclass(frozen=True)
class ProfileView:
    """An entity's live profile for one kind of alert."""

    kind: Kind
    profile: str | None
    model: str | None
    fitted: datetime | None
    stale: bool
    """Labels have changed since it was fitted."""
    failure: str | None
    """Why the last refresh failed. The profile before it is still live."""
    summary: dict[str, Any]


def show(context: Context, entity: str) -> list[ProfileView]:
    with context.database.read() as connection:
        entities.get(connection, entity)
        entries = {entry.kind: entry for entry in profiles.every(connection, entity=entity)}
        found = [
            _filter(connection, revision, entries.get(revision.kind))
            for revision in revisions.every(connection, entity=entity)
        ]
    return sorted(found, key=lambda shown: shown.kind, reverse=True)


def refresh(context: Context, names: Sequence[str]) -> None:
    """Refit these entities' profiles now, stale or not. One that fails does not stop the rest."""
    with context.database.read() as connection:
        for name in names:
            entities.get(connection, name)
        live = bundles.live(connection)
        own = [r for r in revisions.every(connection) if r.entity in names and r.kind in live]
    if not live:
        raise ConflictError("there is no model to fit a profile on yet; run `soc-triage train`")
    if failures := _refresh_each(context, own):
        raise ConflictError("; ".join(failures))


def due(context: Context, large: bool | None = None) -> list[Revision]:
    """The profiles that lag behind their labels. One that failed waits for news, or a while."""
    with context.database.read() as connection:
        stale = revisions.stale(connection)
        if large is not None:
            stale = [
                r for r in stale if labels.more_than(connection, r.entity, r.kind, LARGE) == large
            ]
        live = bundles.live(connection).keys() - snapshot.outdated(connection) if stale else set()
    retry = context.now() - RETRY_AFTER
    return [
        revision
        for revision in stale
        if revision.kind in live
        and (revision.failed is None or revision.failed < max(revision.changed, retry))
    ]


def refresh_stale(context: Context, large: bool | None = None) -> None:
    """A profile that fails is logged and left as it was. The others go on."""
    for failure in _refresh_each(context, due(context, large)):
        log.error("a refresh failed; the last profile stays", cause=failure)


def unpublished(context: Context) -> bool:
    if not context.cache.configured:
        return False
    with context.database.read() as connection:
        entries = profiles.every(connection)
    return bool(context.cache.missing(entries))


def republish(context: Context) -> None:
    """Put back in Redis whatever it has lost."""
    with context.database.read() as connection:
        for entry in context.cache.missing(profiles.every(connection)):
            context.cache.publish(entry, profiles.blob(connection, entry))


def fit(context: Context, bundle: Bundle, entity: str) -> Fit | None:
    """None if the entity has left meanwhile."""
    kind = bundle.manifest.kind
    with context.database.read() as connection:
        found = revisions.every(connection, entity=entity, kind=kind)
        own, rest = sample.of_entity(connection, entity, kind)
    if not own:
        return Fit(found[0], None) if found else None
    try:
        profile = fit_profile(bundle, own, sample.stream(context.database, rest))
        blob = profile.to_bytes()
    except UnavailableError:
        raise
    except Exception as error:
        raise ConflictError(f"the profile of {entity} could not be fitted: {error!r}") from error
    entry = profiles.ProfileEntry(
        entity, kind, profile.id, bundle.id, profiles.digest(blob), context.now()
    )
    summary = msgspec.to_builtins(profile.summary)
    return Fit(found[0], Packed(entry, summary, profile.certificate.to_bytes(), blob))


def keep(connection: Connection, fitted: Fit) -> None:
    """The caller holds the lock on models, and announces the change."""
    revision, packed = fitted.revision, fitted.profile
    profiles.delete(connection, entity=revision.entity, kind=revision.kind)
    if packed:
        profiles.add(connection, packed.entry, packed.summary, packed.certificate, packed.blob)
    revisions.mark_fitted(connection, revision)


def publish(context: Context, fitted: Fit) -> None:
    if fitted.profile:
        context.cache.publish(fitted.profile.entry, fitted.profile.blob)
    else:
        context.cache.forget(fitted.revision.entity, [fitted.revision.kind])


def _filter(
    connection: Connection, revision: Revision, entry: profiles.ProfileEntry | None
) -> ProfileView:
    kind, stale, failure = revision.kind, revision.stale, revision.failure
    if entry is None:
        return ProfileView(kind, None, None, None, stale, failure, {})
    summary = profiles.summary(connection, entry)
    return ProfileView(kind, entry.id, entry.model, entry.fitted, stale, failure, summary)


def _refresh_each(context: Context, chosen: Sequence[Revision]) -> list[str]:
    """Returns why each one that failed did."""
    failures = []
    for revision in chosen:
        began = context.now()
        try:
            while not _try_refresh(context, revision.entity, revision.kind):
                pass
        except UnavailableError:
            raise
        except TriageError as error:
            failures.append(str(error))
            with context.database.write() as connection:
                revisions.mark_failed(connection, revision, str(error), began)
    return failures


def _try_refresh(context: Context, entity: str, kind: Kind) -> bool:
    """False if another model went live during the fit, so that it must be done again."""
    with context.database.read() as connection:
        bundle = snapshot.bundle(context, connection, bundles.live(connection)[kind])
    fitted = fit(context, bundle, entity)
    if fitted is None:
        return True
    with context.database.write() as connection:
        lock(connection, "models")
        if bundles.live(connection)[kind].id != bundle.id:
            return False
        stored = revisions.every(connection, entity=entity, kind=kind)
        if not stored or stored[0].fitted > fitted.revision.latest:
            return True
        keep(connection, fitted)
        state.announce(connection)
    publish(context, fitted)
    return True
