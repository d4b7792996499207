"""Alerts in, verdicts out. Kafka, REST, files and evaluation all use it, so all four agree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np
from msgspec import UNSET

from alerts.alert import KINDS, Alert, Kind
from encoders.encoded import Encoded
from encoders.kernel import Bools, Hashes, Ints
from encoders.key import Key
from encoders.siphash import hash_strings
from filters.budget import Bound
from filters.rules import Rule, first_match, in_force
from models.bundle import Bundle
from models.concepts.automaton import Hits
from models.concepts.concept import Concept
from models.concepts.indicators import compiled
from models.family import families_without_model
from models.kinds import METHODS
from triage import names
from triage.assessment import Scores, assess
from triage.decide import Decision, Facts, decide
from triage.policy import Policy
from triage.profile import Profile
from triage.verdict import Verdict

# The table has few distinct inputs, and a look-up is quicker than walking it for every alert.
_decide = cache(lambda *facts: decide(Facts(*facts)))
_ACTION_HASHES = {"escalate": 1, "review": 2, "close": 3}


@dataclass(frozen=True)
class Standing:
    """All that the engine knows of one entity."""

    policy: Policy = field(default_factory=Policy)
    profiles: Mapping[Kind, Profile] = field(default_factory=dict)
    bounds: Mapping[Kind, Bound] = field(default_factory=dict)


_STRANGER = Standing()


@dataclass(frozen=True)
class _Batch:
    """Alerts of one kind. `owner` indexes the lists that have an item for each entity."""

    alerts: Sequence[Alert]
    encoded: Encoded
    hits: Hits
    bundle: Bundle | None
    owner: Ints
    entities: list[str]
    policies: list[Policy]
    profiles: list[Profile | None]
    thresholds: list[float]

    def spread(self, by_entity: Sequence[Any]) -> np.ndarray:
        return np.array(by_entity)[self.owner]


class Engine:
    """An unchanging snapshot. A new model, profile or policy makes a new engine."""

    def __init__(
        self,
        key: Key,
        bundles: Mapping[Kind, Bundle],
        standings: Mapping[str, Standing],
        concepts: Sequence[Concept],
    ) -> None:
        self.key = key
        self.bundles = bundles
        self.standings = standings
        self.indicators = compiled(tuple(concepts))

    def score(
        self, alerts: Sequence[Alert], now: datetime, may_close: bool, zds_parts: bool = False
    ) -> list[Verdict]:
        """One verdict for each alert, in order. Without `may_close`, none says `close`."""
        kinds = [alert.kind for alert in alerts]
        verdicts = {
            kind: iter(self._verdicts(self._batch(kind, own), now, may_close, zds_parts))
            for kind in KINDS
            if (own := [alert for alert, its in zip(alerts, kinds, strict=True) if its == kind])
        }
        return [next(verdicts[kind]) for kind in kinds]

    def assess(self, alerts: Sequence[Alert]) -> Scores | None:
        """The scores behind the verdicts of some alerts of one kind; None if it has no model."""
        return self._assess(self._batch(alerts[0].kind, alerts))

    def profile(self, entity: str, kind: Kind) -> Profile | None:
        """The entity's profile, unless it was fitted on another model than the one in use."""
        profile = self.standings.get(entity, _STRANGER).profiles.get(kind)
        bundle = self.bundles.get(kind)
        return profile if profile and bundle and profile.model == bundle.id else None

    def _batch(self, kind: Kind, alerts: Sequence[Alert]) -> _Batch:
        bundle = self.bundles.get(kind)
        numbers: dict[str, int] = {}
        owner = np.array([numbers.setdefault(alert.entity, len(numbers)) for alert in alerts])
        standings = [self.standings.get(entity, _STRANGER) for entity in numbers]
        encoded = METHODS[kind].encode(bundle.key if bundle else self.key, alerts)
        return _Batch(
            alerts,
            encoded,
            self.indicators.find(encoded.text, alerts),
            bundle,
            owner,
            list(numbers),
            [standing.policy for standing in standings],
            [self.profile(entity, kind) for entity in numbers],
            [s.bounds[kind].threshold if kind in s.bounds else -np.inf for s in standings],
        )

    def _assess(self, batch: _Batch) -> Scores | None:
        if batch.bundle is None:
            return None
        return assess(
            batch.bundle, batch.encoded, self.indicators, batch.hits, batch.owner, batch.profiles
        )

    def _verdicts(
        self, batch: _Batch, now: datetime, may_close: bool, zds_parts: bool
    ) -> list[Verdict]:
        alerts, bundle, scores = batch.alerts, batch.bundle, self._assess(batch)
        families = (
            scores.families if scores else families_without_model(self.indicators, batch.hits)
        )
        scopes = hash_strings(self.key, batch.entities)[batch.owner]
        identities = names.scoped(self.key, scopes, [alert.id for alert in alerts])
        audit = names.audit_draw(identities, batch.spread([p.audit_rate for p in batch.policies]))
        rules = _matching_rules(batch, families, now)
        decisions = _decisions(batch, scores, audit, rules, may_close)
        cases = self._cases(batch, scopes, decisions, audit, identities)
        profile_ids = batch.spread([profile and profile.id for profile in batch.profiles]).tolist()
        model_id = bundle.id if bundle else None
        verdicts = [
            Verdict(
                alert.id,
                alert.entity,
                alert.time,
                *decision,
                drawn,
                *figures,
                family,
                alert.evidence,
                alert.details,
                case,
                model_id,
                profile_id,
                rule.id if rule else UNSET,
                alert.extra or UNSET,
            )
            for alert, decision, drawn, figures, family, case, profile_id, rule in zip(
                alerts,
                decisions,
                audit.tolist(),
                _figures(batch, scores),
                families,
                cases,
                profile_ids,
                rules,
                strict=True,
            )
        ]
        if zds_parts and scores:
            for row, verdict in enumerate(verdicts):
                verdict.zds_parts = {n: round(float(v[row]), 6) for n, v in scores.parts.items()}
        return verdicts

    def _cases(
        self, batch: _Batch, scopes: Hashes, decisions: list[Decision], audit: Bools, alone: Hashes
    ) -> list[str]:
        """Alerts share a case by entity, rule, action and content. An audit draw stands alone."""
        by_rule = names.scoped(self.key, scopes, [a.details.rule_id or "" for a in batch.alerts])
        actions = np.array([_ACTION_HASHES[decision.action] for decision in decisions], np.uint64)
        grouped = names.paired(names.paired(by_rule, actions), batch.encoded.groups)
        return names.spelt(np.where(audit, alone, grouped))


def _matching_rules(batch: _Batch, families: list[str | None], now: datetime) -> list[Rule | None]:
    current = [policy.rules and in_force(policy.rules, now) for policy in batch.policies]
    return [
        first_match(current[owner], alert.details, family) if current[owner] else None
        for alert, family, owner in zip(batch.alerts, families, batch.owner.tolist(), strict=True)
    ]


def _decisions(
    batch: _Batch, scores: Scores | None, audit: Bools, rules: list[Rule | None], may_close: bool
) -> list[Decision]:
    confusing = attack = novel = proven = np.zeros(len(batch.alerts), np.bool_)
    if scores:
        limits = batch.spread([policy.novelty_limit for policy in batch.policies])
        confusing, attack = scores.confusing, scores.logit >= 0
        novel = ((scores.zds > limits) & ~scores.cleared) | _of_unlabelled_rules(batch)
        proven = scores.closing_score < batch.spread(batch.thresholds)
    return list(
        map(
            _decide,
            repeat(scores is not None),
            confusing.tolist(),
            attack.tolist(),
            [alert.partial for alert in batch.alerts],
            novel.tolist(),
            proven.tolist(),
            audit.tolist(),
            batch.spread([may_close and policy.closes for policy in batch.policies]).tolist(),
            [rule and rule.effect for rule in rules],
            [rule is not None and rule.narrow for rule in rules],
        )
    )


def _of_unlabelled_rules(batch: _Batch) -> Bools:
    labelled = [profile.rule_ids if profile else frozenset() for profile in batch.profiles]
    return np.array(
        [
            (rule_id := alert.details.rule_id) is not None and rule_id not in labelled[owner]
            for alert, owner in zip(batch.alerts, batch.owner.tolist(), strict=True)
        ]
    )


def _figures(batch: _Batch, scores: Scores | None) -> list[tuple[float | None, ...]]:
    """Each alert's `p_attack`, `zds` and `risk`."""
    if scores is None or batch.bundle is None:
        return [(None, None, None)] * len(batch.alerts)
    weight, p_attack = batch.bundle.model.risk_weight, scores.p_attack
    columns = np.array([p_attack, scores.zds, weight * p_attack + (1 - weight) * scores.zds], float)
    return list(zip(*columns.round(6).tolist(), strict=True))
