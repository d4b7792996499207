"""Reads what scoring needs from the store, in the form that the engine takes."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

import structlog
from msgspec import DecodeError
from msgspec.structs import replace
from sqlalchemy import Connection

from alerts.alert import Kind
from alerts.errors import TriageError
from encoders.key import Key
from filters.budget import Bound, Certificate, bound
from models.bundle import Bundle, unseal
from models.concepts.catalogue import catalogue
from models.concepts.concept import Concept
from models.kinds import METHODS
from service.runtime.context import Context
from service.store import assets, bundles, entities, incidents, patterns, profiles, rules, state
from service.store.concepts import added
from service.store.profiles import ProfileEntry
from triage.engine import Engine, EntityState
from triage.patterns.known import NO_PATTERNS, KnownPatterns
from triage.policy import Policy
from triage.profile import Profile

log = structlog.get_logger()


@dataclass(frozen=True)
class Policies:
    """What people have set. It is small, so reading it is quick."""

    version: tuple[int, date] | None = None
    by_entity: Mapping[str, Policy] = field(default_factory=dict)
    concepts: Sequence[Concept] = ()
    departed: frozenset[str] = frozenset()
    stopped: bool = True
    released: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Each entity's incidents that people have called harmless."""


@dataclass(frozen=True)
class LoadedModels:
    """The live bundles and their profiles, all as of one moment, so that no pair is mixed."""

    version: int | None = None
    bundles: Mapping[Kind, Bundle] = field(default_factory=dict)
    profiles: Mapping[ProfileEntry, Profile] = field(default_factory=dict)
    damaged: frozenset[ProfileEntry] = frozenset()
    outdated: frozenset[Kind] = frozenset()
    """Kinds whose live bundle needs the encoder of an earlier release."""
    patterns: Mapping[str, tuple[str, KnownPatterns]] = field(default_factory=dict)
    """By entity, with their version."""


def load_policies(connection: Connection, version: tuple[int, date]) -> Policies:
    return Policies(
        version,
        policies(connection),
        concepts(connection),
        frozenset(entities.departed(connection)),
        bool(state.get(connection, state.STOPPED)),
        incidents.released(connection),
    )


def load_models(
    context: Context, connection: Connection, version: int, before: LoadedModels
) -> LoadedModels:
    """Whatever `before` holds is not read again."""
    held = {each.id: each for each in before.bundles.values()}
    unusable = outdated(connection)
    live = {
        kind: held.get(entry.id) or bundle(context, connection, entry)
        for kind, entry in bundles.live(connection).items()
        if kind not in unusable
    }
    fitted = {
        each: before.profiles.get(each) or _profile(context, connection, each)
        for each in profiles.every(connection)
        if each.kind in live
    }
    sound = {each: profile for each, profile in fitted.items() if profile}
    known = {
        entity: (own, _patterns(connection, entity, own, before))
        for entity, own in patterns.versions(connection).items()
    }
    return LoadedModels(version, live, sound, frozenset(fitted.keys() - sound), unusable, known)


def engine_of(
    policies: Policies, models: LoadedModels, key: Key, lasting_key: Key, today: date
) -> Engine:
    """`key` serves only while no model is live."""
    own: dict[str, dict[Kind, Profile]] = {entity: {} for entity in policies.by_entity}
    certificates = {}
    for entry, profile in models.profiles.items():
        own.get(entry.entity, {})[entry.kind] = profile
        certificates[entry.entity, entry.kind] = profile.certificate
    proven = bounds(policies.by_entity, certificates, today)
    # Without its profile, what an entity has called an attack is unknown. So not even rules close.
    blind = {entry.entity for entry in models.damaged}
    states = {
        name: EntityState(
            replace(policy, closing=False) if name in blind else policy,
            own[name],
            proven[name],
            models.patterns[name][1] if name in models.patterns else NO_PATTERNS,
            policies.released.get(name, frozenset()),
        )
        for name, policy in policies.by_entity.items()
    }
    # Every host holds the live model's key, also in the middle of a key change.
    key = models.bundles[max(models.bundles)].key if models.bundles else key
    return Engine(key, models.bundles, states, policies.concepts, lasting_key)


def outdated(connection: Connection) -> frozenset[Kind]:
    return frozenset(kind for kind, entry in bundles.live(connection).items() if is_outdated(entry))


def is_outdated(entry: bundles.BundleEntry) -> bool:
    return entry.encoder < METHODS[entry.kind].encoder_version


def outdated_notice(kinds: Collection[Kind]) -> str | None:
    if not kinds:
        return None
    return (
        f"the {' and '.join(sorted(kinds))} model is from an earlier release, and nothing closes "
        "until a new one is live; a running service trains it by itself, and so does `train`"
    )


def policies(connection: Connection) -> dict[str, Policy]:
    own, inventories = rules.by_entity(connection), assets.by_entity(connection)
    return {
        entity.name: replace(
            entity.policy,
            rules=own.get(entity.name, ()),
            inventory=inventories.get(entity.name, entity.policy.inventory),
        )
        for entity in entities.every(connection)
    }


def concepts(connection: Connection) -> tuple[Concept, ...]:
    return (*catalogue(), *added(connection))


def bundle(context: Context, connection: Connection, entry: bundles.BundleEntry) -> Bundle:
    blob = bundles.blob(connection, entry.id)
    return unseal(blob, context.keys.ring(), [bytes.fromhex(entry.signer)])


def stored_certificates(
    connection: Connection, names: Collection[str]
) -> dict[tuple[str, Kind], Certificate]:
    """Without loading the profiles. One that is damaged or outdated vouches for nothing."""
    found, unusable = {}, outdated(connection)
    for (entity, kind), blob in profiles.certificates(connection).items():
        if entity in names and kind not in unusable:
            with suppress(KeyError, TypeError, ValueError):
                found[entity, kind] = Certificate.from_bytes(blob)
    return found


def bounds(
    by_entity: Mapping[str, Policy],
    certificates: Mapping[tuple[str, Kind], Certificate],
    today: date,
) -> dict[str, dict[Kind, Bound]]:
    """Each profile's bound, from its own certificate or from all of its pool's."""

    def vouchers(entity: str, kind: Kind) -> tuple[str, str, Kind]:
        pool = by_entity[entity].pool
        return ("pool", pool, kind) if pool else ("entity", entity, kind)

    held = {key: certificate for key, certificate in certificates.items() if key[0] in by_entity}
    groups = defaultdict(list)
    for (entity, kind), certificate in held.items():
        groups[vouchers(entity, kind)].append(certificate)
    shared: dict[object, Bound] = {}
    found: dict[str, dict[Kind, Bound]] = {entity: {} for entity in by_entity}
    for entity, kind in held:
        group, budget = vouchers(entity, kind), by_entity[entity].miss_budget
        if (group, budget) not in shared:
            shared[group, budget] = bound(groups[group], budget, today)
        found[entity][kind] = shared[group, budget]
    return found


def _patterns(
    connection: Connection, entity: str, version: str, before: LoadedModels
) -> KnownPatterns:
    held_version, held = before.patterns.get(entity, (None, NO_PATTERNS))
    if held_version == version:
        return held
    try:
        return KnownPatterns.of([each.pattern for each in patterns.in_use(connection, entity)])
    except DecodeError:
        log.error("a pattern is damaged; the entity has no known noise", entity=entity)
        return NO_PATTERNS


def _profile(context: Context, connection: Connection, entry: ProfileEntry) -> Profile | None:
    """None if it is damaged."""
    blob = context.cache.fetch(entry) or profiles.blob(connection, entry)
    try:
        return Profile.from_bytes(blob) if profiles.digest(blob) == entry.digest else None
    except TriageError:
        return None
