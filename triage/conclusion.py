"""The last step of scoring: the decision on each alert, and its verdict record."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from encoders.columns import Column, hashed
from encoders.kernel import Floats, Ints
from encoders.key import Key
from encoders.siphash import hash_text
from triage import names
from triage.assessment import Scores
from triage.batch import EncodedBatch
from triage.context.findings import ContextFindings
from triage.decide import decide_all
from triage.draft import Findings
from triage.patterns.audits import YOUNG_AUDIT_RATE
from triage.risk import labelled_risk, starter_chance, unlabelled_risk
from triage.verdicts import DECIMALS, Figures, Verdicts, parts_by_row


def verdicts_of(
    draft: Findings, found: ContextFindings, key: Key, may_close: bool, zds_parts: bool
) -> Verdicts:
    batch, scores, alerts = draft.batch, draft.scores, draft.batch.alerts
    identities = names.paired(hashed(key, alerts.entity), hash_text(key, alerts.ids))
    audit = names.audit_draw(identities, _audit_rates(draft))
    closing = batch.spread([may_close and policy.closes for policy in batch.policies])
    judgement = decide_all(
        draft.facts | {"audit": audit, "closing": closing & ~found.lost, "hold": found.hold}
    )
    chance = scores.p_attack if scores else starter_chance(key, batch.encoded)
    p_attack, zds, risk = _figures(batch, scores, chance, found.rule_alerts)
    verdicts = Verdicts(
        alerts,
        judgement,
        audit,
        p_attack,
        zds,
        draft.assets.raised(risk).round(DECIMALS),
        draft.families,
        case=np.zeros(len(alerts), np.uint64),
        model=Column([batch.bundle.id if batch.bundle else None], np.zeros(len(alerts), np.int64)),
        profile=alerts.entity.derived([own.id if own else None for own in batch.profiles]),
        pattern=draft.patterns.matches["id"].copy(),
        incident=found.incident,
        trigger=found.trigger,
        rule=draft.rules.derived([rule.id if rule else None for rule in draft.rules.values]),
        zds_parts=parts_by_row(scores.parts if zds_parts and scores else {}, len(alerts)),
    )
    indicated = (batch.indicators.best(batch.hits) >= 0) | (chance >= 0.5)
    return names.with_cases(key, verdicts, indicated)


def _audit_rates(draft: Findings) -> NDArray[Any]:
    """Known noise is drawn more often while its pattern is young."""
    rates = draft.batch.spread([policy.audit_rate for policy in draft.batch.policies], float)
    raised = np.minimum(rates * draft.patterns.matches["audit_factor"], YOUNG_AUDIT_RATE)
    return np.where(draft.facts["known_noise"], np.maximum(rates, raised), rates)


def _figures(
    batch: EncodedBatch, scores: Scores | None, chance: Floats, rule_alerts: Ints
) -> Figures:
    """A row each for `p_attack`, `zds` and `risk`."""

    def unlabelled() -> Floats:
        return unlabelled_risk(batch.alerts, chance, batch.indicators, batch.hits, rule_alerts)

    if scores is None or batch.bundle is None:
        nothing = np.full(len(batch.alerts), np.nan)
        return np.array([nothing, nothing, unlabelled()]).round(DECIMALS)
    risk = labelled_risk(chance, scores.zds, batch.bundle.model.risk_weight)
    if scores.unfamiliar.any():
        risk = np.where(scores.unfamiliar, unlabelled(), risk)
    return np.array([chance, scores.zds, risk], float).round(DECIMALS)
