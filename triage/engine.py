"""Alerts in, verdicts out. Kafka, REST, files and evaluation all use it, so all four agree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from alerts.alert import Alert, Kind, kind_of
from encoders.alert_columns import AlertColumns
from encoders.columns import Column
from encoders.key import Key
from filters.budget import Bound
from models.bundle import Bundle
from models.concepts.concept import Concept
from models.concepts.indicators import compiled
from models.kinds import METHODS
from triage.assessment import Scores, rows_by_owner
from triage.batch import EncodedBatch
from triage.conclusion import verdicts_of
from triage.context.findings import AlertContext, ContextFindings, findings_of
from triage.context.rows import EVENT, USUAL
from triage.context.table import Rows
from triage.draft import draft_of
from triage.patterns.known import NO_PATTERNS, KnownPatterns
from triage.policy import Policy
from triage.profile import Profile
from triage.verdict import Verdict
from triage.verdicts import Verdicts


@dataclass(frozen=True)
class EntityState:
    """All that the engine knows of one entity."""

    policy: Policy = field(default_factory=Policy)
    profiles: Mapping[Kind, Profile] = field(default_factory=dict)
    bounds: Mapping[Kind, Bound] = field(default_factory=dict)
    patterns: KnownPatterns = NO_PATTERNS
    released: frozenset[str] = frozenset()
    """The incidents that people have called harmless, which keep nothing open any more."""


_STRANGER = EntityState()


class Engine:
    """An unchanging snapshot. A new model, profile or policy makes a new engine."""

    def __init__(
        self,
        key: Key,
        bundles: Mapping[Kind, Bundle],
        states: Mapping[str, EntityState],
        concepts: Sequence[Concept],
        lasting_key: Key | None = None,
    ) -> None:
        """`lasting_key` names patterns and incidents, which must outlive a change of `key`."""
        self.key, self.lasting_key = key, lasting_key or key
        self.bundles = bundles
        self.states = states
        self.indicators = compiled(tuple(concepts))

    def score(
        self,
        alerts: Sequence[Alert],
        now: datetime,
        may_close: bool,
        zds_parts: bool = False,
        context: AlertContext | None = None,
    ) -> list[Verdict]:
        """`score_columns`, for those who read every verdict by itself."""
        return list(self.score_columns(alerts, now, may_close, zds_parts, context))

    def score_columns(
        self,
        alerts: Sequence[Alert],
        now: datetime,
        may_close: bool,
        zds_parts: bool = False,
        context: AlertContext | None = None,
    ) -> Verdicts:
        """One verdict for each alert, in order. Without `may_close`, none says `close`.

        `context` takes the alerts in. Without one, each is judged as if it were the only one.
        """
        alerts = AlertColumns.of(alerts)
        if not alerts:
            return Verdicts.of(alerts, [])
        if len(kinds := set(map(kind_of, alerts.evidence.values))) == 1:
            draft = draft_of(self._batch(kinds.pop(), alerts), self.lasting_key, now)
            events, usual, _ = draft.patterns
            found = self._in_context(context, alerts.entity, events, usual)
            return verdicts_of(draft, found, self.key, may_close, zds_parts)
        # Context goes by the order of all the alerts, whatever their kind.
        rows = {kind: np.flatnonzero(alerts.evidence.each(kind_of) == kind) for kind in kinds}
        events, usual = np.zeros(len(alerts), EVENT), np.zeros(len(alerts), USUAL)
        drafts = {}
        for kind, own in rows.items():
            drafts[kind] = draft_of(self._batch(kind, alerts.take(own)), self.lasting_key, now)
            events[own], usual[own], _ = drafts[kind].patterns
        found = self._in_context(context, alerts.entity, events, usual)
        parts = [
            (verdicts_of(drafts[kind], found.at(own), self.key, may_close, zds_parts), own)
            for kind, own in rows.items()
        ]
        return next(Verdicts.merged([alerts], parts))

    def assess(self, alerts: Sequence[Alert]) -> Scores | None:
        """The scores behind the verdicts of some alerts of one kind; None if it has no model."""
        return self._batch(alerts[0].kind, alerts).scores()

    def policy(self, entity: str) -> Policy:
        return self.states.get(entity, _STRANGER).policy

    def profile(self, entity: str, kind: Kind) -> Profile | None:
        """The entity's profile, unless it was fitted on another model than the one in use."""
        profile = self.states.get(entity, _STRANGER).profiles.get(kind)
        bundle = self.bundles.get(kind)
        return profile if profile and bundle and profile.model == bundle.id else None

    def _batch(self, kind: Kind, alerts: Sequence[Alert]) -> EncodedBatch:
        bundle, alerts = self.bundles.get(kind), AlertColumns.of(alerts)
        entities = alerts.entity.values
        states = [self.states.get(entity, _STRANGER) for entity in entities]
        encoded = METHODS[kind].encode(bundle.key if bundle else self.key, alerts)
        return EncodedBatch(
            alerts,
            encoded,
            self.indicators,
            self.indicators.find(encoded.text, alerts),
            bundle,
            [state.policy for state in states],
            [self.profile(entity, kind) for entity in entities],
            [state.bounds.get(kind) for state in states],
            [state.patterns for state in states],
        )

    def _in_context(
        self, context: AlertContext | None, entities: Column[str], events: Rows, usual: Rows
    ) -> ContextFindings:
        released = [self.states.get(entity, _STRANGER).released for entity in entities.values]
        groups = zip(entities.values, rows_by_owner(entities.places), released, strict=True)
        return findings_of(context, events, usual, list(groups))
