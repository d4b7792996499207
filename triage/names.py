"""Keyed hashes that every worker computes alike with no shared state: audit draws and case ids."""

from dataclasses import replace

import numpy as np

from alerts.identity import identity
from encoders.columns import hashed
from encoders.kernel import Bools, Floats, Hashes, kernel
from encoders.key import Key
from encoders.siphash import combine, hash_text
from encoders.text import Text
from triage.verdicts import Verdicts


def audit_draw(alerts: Hashes, rates: Floats) -> Bools:
    """Nobody without the key can tell which alerts will be audited."""
    drawn: Bools = (alerts >> np.uint64(11)) < rates * 2.0**53
    return drawn


def with_cases(key: Key, verdicts: Verdicts, indicated: Bools) -> Verdicts:
    """Give each verdict its `case`. `indicated` says which alerts hold an attack's indicators.

    Content parts the alerts of a rule only by whether it looks like an attack, and like which.
    So a scan of many paths and hosts is one case, and no flood can make more than a few.
    Alerts that name no rule have only their pattern to go by, and an audit draw is alone.
    """
    alerts, attacks, action = verdicts.alerts, verdicts.looks_like_attack, verdicts.action
    rules = np.where(alerts.rule.each(bool), hashed(key, alerts.rule), verdicts.pattern)
    # The family of any other alert is only the nearest name, and would part cases by chance.
    named = attacks & (indicated | action.each("escalate".__eq__))
    looks = np.where(attacks, 2 + verdicts.burst, indicated).astype(np.uint64)
    families = hashed(key, verdicts.family) * (named & verdicts.family.each(bool))
    cases = hashed(key, alerts.entity)
    for trait in (hashed(key, action), rules, hashed(key, alerts.evidence), looks, families):
        cases = paired(cases, trait)
    drawn = np.flatnonzero(verdicts.audit)
    cases[drawn] = hash_text(key, Text.of([identity(alerts[row]) for row in drawn.tolist()]))
    return replace(verdicts, case=cases)


@kernel
def paired(firsts: Hashes, seconds: Hashes) -> Hashes:
    out = np.empty_like(firsts)
    for i in range(len(out)):
        out[i] = combine(firsts[i], seconds[i])
    return out
