"""How a bundle goes live: it is checked, profiles are fitted on it, and all switch at once."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from sqlalchemy import Connection

from alerts.alert import Kind
from alerts.errors import LimitError, TriageError
from models.bundle import Bundle, signer_of, unseal
from service.models import profiles, regression
from service.runtime import snapshot
from service.runtime.context import Context
from service.store import audit_log, bundles, entities, members, revisions, state
from service.store import profiles as stored_profiles
from service.store.bundles import BundleEntry, BundleStatus
from service.store.database import lock
from service.store.errors import ConflictError

MAX_BUNDLE_BYTES = 128 << 20
KEPT_PER_STATUS = 5
AUTOMATIC = "automatic"
"""The source of a bundle that a running service trained unasked."""

_RETIRING = "bundles to retire"
_LEFT = "an entity that helped train it has left"

ProgressTracker = Callable[[list[str]], Iterable[str]]
"""Wraps the entities whose profiles are about to be fitted, to show progress."""


class RefusedError(ConflictError):
    """The bundle is sound and is kept, but it may not go live."""


def admit(
    context: Context, blob: bytes, trusted: Collection[bytes], source: str, actor: str
) -> BundleEntry:
    """Take in a bundle from elsewhere, and make it live if it passes every check."""
    entry = keep(context, blob, trusted, source)
    if entry.status == "rolled back":
        raise RefusedError(f"the model {entry.id} was rolled back; `models promote` undoes that")
    with context.database.read() as connection:
        rolled_back = bundles.every(connection, kind=entry.kind, status="rolled back")
    if entry.status != "live" and rolled_back and entry.created <= rolled_back[0].created:
        raise _refusal(
            context, entry, f"it is older than {rolled_back[0].id}, which was rolled back"
        )
    return promote(context, entry.id, actor)


def keep(context: Context, blob: bytes, trusted: Collection[bytes], source: str) -> BundleEntry:
    """Store a bundle whose signature, encoder and key are right, without making it live."""
    if len(blob) > MAX_BUNDLE_BYTES:
        raise LimitError(f"the bundle is over the limit of {MAX_BUNDLE_BYTES >> 20} MiB")
    bundle = unseal(blob, context.keys.ring(), trusted)
    manifest = bundle.manifest
    entry = BundleEntry(
        id=bundle.id,
        kind=manifest.kind,
        created=manifest.created,
        source=source,
        key=manifest.key,
        signer=signer_of(blob).hex(),
        contributors=list(manifest.contributors),
        status="candidate",
        since=context.now(),
        encoder=manifest.encoder,
    )
    with context.database.write() as connection:
        lock(connection, "models")
        bundles.add(connection, entry, blob)
        # One of them may have left while this was being trained. A member may have its name.
        departed = entities.departed(connection)
        if source == "federation":
            departed -= {member.name for member in members.every(connection)}
        if departed & _own_contributors(context, entry):
            doom(context, connection, {entry.id})
        entry = bundles.get(connection, entry.id)
        _prune(connection, spare=entry.id)
    return entry


def promote(
    context: Context, bundle_id: str, actor: str, force: bool = False, track: ProgressTracker = iter
) -> BundleEntry:
    """With `force`, neither its age nor how it does on held-out labels can keep it back."""
    with context.database.read() as connection:
        entry = bundles.get(connection, bundle_id)
        live = bundles.live(connection).get(entry.kind)
        if entry.status == "live":
            return entry
        candidate = _usable(context, connection, entry)
        incumbent = None
        # A live model that can no longer be opened, as after a lost key, sets no bar.
        with suppress(TriageError):
            incumbent = snapshot.bundle(context, connection, live) if live and not force else None
    # A home that joins a federation may have just trained by itself. That model only stands in.
    preferred = live is not None and live.source == AUTOMATIC != entry.source
    if live and not force and not preferred and entry.created < live.created:
        raise _refusal(context, entry, f"it is older than the live model {live.id}")
    if incumbent and (objection := regression.objection(context, incumbent, candidate, preferred)):
        raise _refusal(context, entry, objection)
    return _switch(context, candidate, live, "previous", actor, track)


def rollback(context: Context, kind: Kind | None, actor: str) -> BundleEntry:
    """Go back to the model that was live before. Without a kind, undo the latest switch."""
    with context.database.read() as connection:
        current = [
            entry for entry in bundles.live(connection).values() if kind in (None, entry.kind)
        ]
        if not current:
            raise ConflictError("no model is live, so there is none to roll back")
        live = max(current, key=lambda entry: entry.since)
        earlier = bundles.every(connection, kind=live.kind, status="previous")
        if not earlier:
            raise ConflictError(f"there is no earlier {live.kind} model to go back to")
        bundle = _usable(context, connection, max(earlier, key=lambda entry: entry.since))
    return _switch(context, bundle, live, "rolled back", actor, iter)


def retire_when_replaced(
    context: Context, connection: Connection, entity: str
) -> list[BundleEntry]:
    """Doom the bundles that an entity helped train. Returns those that must stay for now."""
    lock(connection, "models")
    helped = [e for e in bundles.every(connection) if entity in _own_contributors(context, e)]
    waiting = doom(context, connection, {e.id for e in helped if e.status != "retired"})
    return [entry for entry in helped if entry.id in waiting]


def doomed(connection: Connection) -> set[str]:
    """The bundles that are erased as soon as a model without their leaver is live."""
    return set(state.get(connection, _RETIRING) or ())


def _own_contributors(context: Context, entry: BundleEntry) -> set[str]:
    """Another home's bundle names that home's entities, which only share a name with ours."""
    signed_here = bytes.fromhex(entry.signer) in context.keys.own_signers()
    foreign = entry.source == "pull" or (entry.source == "import" and not signed_here)
    return set() if foreign else set(entry.contributors)


def doom(context: Context, connection: Connection, ids: set[str]) -> set[str]:
    """Returns the doomed bundles that must stay for now."""
    lock(connection, "models")
    state.put(connection, _RETIRING, sorted(ids | doomed(connection)))
    return _retire(context, connection)


def _usable(context: Context, connection: Connection, entry: BundleEntry) -> Bundle:
    _require_unretired(connection, entry.id)
    return snapshot.bundle(context, connection, entry)


def _require_unretired(connection: Connection, bundle_id: str) -> None:
    entry = bundles.get(connection, bundle_id)
    if entry.status == "retired":
        raise RefusedError(f"the model {entry.id} is retired: {entry.note}")
    if entry.id in doomed(connection):
        raise RefusedError(f"the model {entry.id} may not go live: {_LEFT}; train again")


def _switch(
    context: Context,
    bundle: Bundle,
    old: BundleEntry | None,
    fate: BundleStatus,
    actor: str,
    track: ProgressTracker,
) -> BundleEntry:
    kind = bundle.manifest.kind
    with context.database.read() as connection:
        names = sorted(revision.entity for revision in revisions.every(connection, kind=kind))
    fits = [fitted for name in track(names) if (fitted := profiles.fit(context, bundle, name))]
    with context.database.write() as connection:
        lock(connection, "models")
        now, live = context.now(), bundles.live(connection).get(kind)
        if live and live.id == bundle.id:
            return live
        if live != old:
            raise ConflictError(f"another {kind} model went live meanwhile; try again")
        _require_unretired(connection, bundle.id)
        if old:
            bundles.mark(connection, old.id, fate, now)
        bundles.mark(connection, bundle.id, "live", now)
        # Labels that came during the fitting leave their profile stale, and so due for a refit.
        stored_profiles.delete(connection, kind=kind)
        revisions.unfit(connection, kind=kind)
        present = {revision.entity for revision in revisions.every(connection, kind=kind)}
        fits = [fitted for fitted in fits if fitted.revision.entity in present]
        for fitted in fits:
            profiles.keep(connection, fitted)
        action = "roll back" if fate == "rolled back" else "promote"
        audit_log.add(connection, now, actor, action, None, f"{kind} model {bundle.id}")
        _retire(context, connection)
        _prune(connection, spare=bundle.id)
        state.announce(connection)
        entry = bundles.get(connection, bundle.id)
    for fitted in fits:
        profiles.publish(context, fitted)
    return entry


def _refusal(context: Context, entry: BundleEntry, why: str) -> RefusedError:
    with context.database.write() as connection:
        lock(connection, "models")
        # One that has been live keeps its place in the history that a rollback follows.
        if bundles.get(connection, entry.id).status in ("candidate", "refused"):
            bundles.mark(connection, entry.id, "refused", context.now(), why)
    return RefusedError(f"the model {entry.id} was refused: {why}")


def _retire(context: Context, connection: Connection) -> set[str]:
    """Erase each doomed bundle of a kind whose live model is not. Returns the ids of the rest."""
    ids, live = doomed(connection), bundles.live(connection)
    waiting = set()
    for entry in bundles.every(connection):
        if entry.id not in ids:
            continue
        if entry.kind in live and live[entry.kind].id in ids:
            waiting.add(entry.id)
        else:
            bundles.mark(connection, entry.id, "retired", context.now(), _LEFT)
    state.put(connection, _RETIRING, sorted(waiting))
    return waiting


def _prune(connection: Connection, spare: str) -> None:
    seen: Counter[tuple[Kind, BundleStatus]] = Counter()
    for entry in bundles.every(connection):
        seen[entry.kind, entry.status] += 1
        if seen[entry.kind, entry.status] > KEPT_PER_STATUS and entry.id != spare:
            bundles.delete(connection, entry.id)
