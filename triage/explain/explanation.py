"""Why an alert got its verdict, in the terms that an analyst can check."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from alerts.alert import Alert
from alerts.labels.label import Label
from encoders.kernel import Floats
from encoders.vectors import BUCKETS
from filters.clustering import Cluster
from models.bundle import Bundle
from triage.assessment import NEW_IN_FIELD, Scores
from triage.engine import Engine
from triage.explain.fields import influence_of, judged_fields
from triage.explain.flow import of_flow
from triage.explain.influence import Mark, Statistic

NEIGHBOURS = 5

_BATCH = 2000


@dataclass(frozen=True)
class Part:
    """One sign of novelty."""

    name: str
    value: float
    percentile: float | None
    """The share of the known traffic that has less of it."""
    weight: float
    """In `zds`. At 0 it is only reported."""


@dataclass(frozen=True)
class Explanation:
    marks: list[Mark]
    statistics: list[Statistic]
    p_attack_without: float
    """The score that the alert really gets without its marks, or with usual statistics."""
    neighbours: list[tuple[float, Label]]
    """With their cosine similarity, nearest first."""
    cluster: Cluster | None
    """The confusing cluster that made the model abstain."""
    disputed: bool
    """It abstained because the labels of this very content conflict."""
    parts: list[Part]


def explain(engine: Engine, alert: Alert, labels: Iterable[Label]) -> Explanation | None:
    """`labels` are the entity's own, of the alert's kind. None if that kind has no model."""
    bundle = engine.bundles.get(alert.kind)
    if bundle is None:
        return None

    def assess(alerts: Sequence[Alert]) -> Scores:
        scores = engine.assess(alerts)
        assert scores is not None
        return scores

    scores, profile = assess([alert]), engine.profile(alert.entity, alert.kind)
    novel = bool(scores.novel(engine.policy(alert.entity).novelty_limit)[0])
    if alert.kind == "flow":
        # Of a novel alert, the analyst wants to see what is suspect, and not what is ordinary.
        suspect = novel or scores.logit[0] >= 0
        found = of_flow(bundle, alert, lambda each: assess(each).logit, 1 if suspect else -1)
    else:
        found = influence_of(engine, alert, judged_fields(engine, alert), novel)
    confusing, cluster = bool(scores.confusing[0]), int(scores.cluster[0])
    reference = (profile and profile.reference) or bundle.reference
    weights = dict(bundle.model.novelty_weights)
    ranks = reference.percentiles({name: scores.parts[name] for name in weights}, scores.logit >= 0)
    if NEW_IN_FIELD in scores.parts:
        weights[NEW_IN_FIELD], ranks[NEW_IN_FIELD] = 1, -np.expm1(-scores.parts[NEW_IN_FIELD])
    return Explanation(
        found.marks,
        found.statistics,
        round(float(assess([found.without]).p_attack[0]), 6),
        heapq.nlargest(NEIGHBOURS, _alike(bundle, alert, labels), key=lambda pair: pair[0]),
        profile.summary.clusters[cluster] if profile and confusing and cluster >= 0 else None,
        disputed=confusing and cluster < 0,
        parts=[
            Part(
                name,
                float(scores.parts[name][0]),
                float(ranks[name][0]) if name in ranks else None,
                weight,
            )
            for name, weight in weights.items()
        ],
    )


def similarities(bundle: Bundle, alert: Alert, others: Sequence[Alert]) -> Floats:
    """The cosine between the alert's vector and each other's."""
    vectors = bundle.read([alert, *others]).vectors.whole()
    buckets, values = vectors.row(0)
    dense = np.zeros(BUCKETS, np.float32)
    dense[buckets] = values
    sums = np.append(0, np.cumsum(dense[vectors.buckets] * vectors.values, dtype=np.float64))
    return np.diff(sums[vectors.bounds[1 : len(others) + 2]]).clip(0, 1).astype(np.float32)


def _alike(bundle: Bundle, alert: Alert, labels: Iterable[Label]) -> Iterator[tuple[float, Label]]:
    """A batch at a time, so that memory does not grow with the labels."""
    rest = iter(labels)
    while batch := list(islice(rest, _BATCH)):
        cosines = similarities(bundle, alert, [label.alert for label in batch])
        yield from zip(cosines.tolist(), batch, strict=True)
