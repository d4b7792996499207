"""What is found of each alert by itself, before its context has a say."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from encoders.columns import Column, distinct_rows
from encoders.kernel import Bools
from encoders.key import Key
from filters.asset_findings import AssetFindings, find_assets
from filters.rules import REACHES, Rule, first_match, in_force
from models.family import families_without_model
from triage.assessment import Scores, rows_by_owner
from triage.batch import EncodedBatch
from triage.decide import EFFECTS, HOLDS, decide_all
from triage.patterns.matching import PatternFindings, match_patterns


@dataclass(frozen=True)
class Findings:
    """All that is found of a batch's alerts, each by itself."""

    batch: EncodedBatch
    scores: Scores | None
    families: Column[str | None]
    rules: Column[Rule | None]
    assets: AssetFindings
    patterns: PatternFindings
    facts: dict[str, Any]
    """Columns for `decide_all`, but for `audit`, `closing` and `hold`."""


def draft_of(batch: EncodedBatch, lasting_key: Key, now: datetime) -> Findings:
    scores = batch.scores()
    families = scores.families if scores else families_without_model(batch.indicators, batch.hits)
    assets = find_assets([own.inventory for own in batch.policies], batch.alerts)
    rules = assets.over(_matching_rules(batch, families, now))
    patterns = match_patterns(
        lasting_key,
        batch.alerts,
        batch.encoded,
        batch.indicators,
        batch.hits,
        list(zip(batch.patterns, rows_by_owner(batch.owner), strict=True)),
        now,
    )
    facts = _facts(batch, scores, rules, patterns.matches["known"])
    # Only a rule closes what context holds. Such an alert is expected, so it opens no incident.
    held = decide_all(facts | {"audit": 0, "closing": 1, "hold": HOLDS.index("burst")})
    patterns.usual["escalated"] = held.each(lambda each: each.action == "escalate")
    patterns.usual["ignored"] |= held.each(lambda each: each.action == "close")
    return Findings(batch, scores, families, rules, assets, patterns, facts)


def _matching_rules(
    batch: EncodedBatch, families: Column[str | None], now: datetime
) -> Column[Rule | None]:
    alerts = batch.alerts
    current = [policy.rules and in_force(policy.rules, now) for policy in batch.policies]
    if not any(current):
        return Column([None], np.zeros(len(alerts), np.int64))
    tested = (alerts.rule_id, alerts.sensor, alerts.severity, alerts.src_ip, alerts.dest_ip)
    firsts, places = distinct_rows(*(each.places for each in (alerts.entity, families, *tested)))
    matched = [
        first_match(current[owner], alerts.details_at(row), families.at(row))
        if current[owner]
        else None
        for row, owner in zip(firsts.tolist(), batch.owner[firsts].tolist(), strict=True)
    ]
    return Column(matched, places)


def _facts(
    batch: EncodedBatch, scores: Scores | None, rules: Column[Rule | None], known: Bools
) -> dict[str, Any]:
    count = len(batch.alerts)
    confusing = unfamiliar = attack = novel = proven = np.zeros(count, np.bool_)
    if scores:
        limits = batch.spread([policy.novelty_limit for policy in batch.policies])
        confusing, attack = scores.confusing, scores.logit >= 0
        unfamiliar = scores.unfamiliar | scores.implausible
        novel = scores.novel(limits) | (_of_unlabelled_rules(batch) & ~attack & ~known)
        proven = scores.closing_score < _thresholds(batch)
    partial = batch.alerts.partial
    if batch.encoded.fields:
        partial = partial | batch.encoded.fields.partial
    return {
        "modelled": int(scores is not None),
        "confusing": confusing,
        "unfamiliar": unfamiliar,
        "attack": attack,
        "partial": partial,
        "novel": novel,
        "proven": proven,
        "rule": rules.each(lambda rule: EFFECTS.index(rule.effect) if rule else 0),
        "reach": rules.each(lambda rule: REACHES.index(rule.reach) if rule else 0),
        "known": known,
        "known_noise": batch.spread([policy.known_noise for policy in batch.policies]),
    }


def _thresholds(batch: EncodedBatch) -> NDArray[Any]:
    """Each alert's closing threshold: its entity's, for its kind of evidence."""
    owner, evidence = batch.owner, batch.encoded.evidence
    firsts, places = distinct_rows(owner, evidence)
    thresholds = [
        bound.thresholds.get(code, -np.inf) if (bound := batch.bounds[own]) else -np.inf
        for own, code in zip(owner[firsts].tolist(), evidence[firsts].tolist(), strict=True)
    ]
    return np.array(thresholds).take(places)


def _of_unlabelled_rules(batch: EncodedBatch) -> Bools:
    labelled = [profile.rule_ids if profile else frozenset() for profile in batch.profiles]
    ids, id_of = batch.alerts.rule_id
    firsts, places = distinct_rows(batch.owner, id_of)
    pairs = zip(batch.owner[firsts].tolist(), id_of[firsts].tolist(), strict=True)
    unlabelled = [ids[at] is not None and ids[at] not in labelled[owner] for owner, at in pairs]
    return np.array(unlabelled, np.bool_).take(places)
