"""Fitting an entity's profile to its labels."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from alerts.labels.label import Label
from encoders.encoded import Encoded
from encoders.kernel import Ints
from encoders.vectors import BUCKETS
from encoders.views import cells_in_views
from filters.budget import certify
from filters.clustering import Trial, find_clusters
from filters.precedents import DISPUTED, Precedents, opinions_of
from models.bundle import Bundle
from models.correction import Pair
from models.familiarity import Labelled, holders
from models.guard import Habits
from models.lessons import Lessons
from models.naming import Naming
from models.novelty import FEWEST_KNOWN, Reference
from models.plausibility import UsualFlows, moments_of
from models.usual import UsualFields
from triage.profile import Profile, Summary

_CROSS_CHECKS = 4
_BATCH = 2048


def fit_profile(bundle: Bundle, labels: Sequence[Label], rest: Iterable[Label] = ()) -> Profile:
    """`labels` are one entity's, of the bundle's kind and placed in folds. There may be none.

    If they are only a sample, `rest` has the others. Those are read a batch at a time, and only
    for what must be complete: precedents, and which rules and fields are labelled.
    """
    # One order, whatever the store's, gives one profile. Decisions lead: they seed clusters first.
    labels = sorted(labels, key=lambda x: (x.origin == "history", x.episode, x.alert.id, x.attack))
    inventory = _Inventory(bundle, labels, rest)
    reference = _reference(bundle, [label for label in labels if label.fold != "certify"])
    lessons = Lessons(bundle, labels)
    episodes = np.array([label.episode for label in labels], np.int64)

    certifying = np.flatnonzero([label.fold == "certify" for label in labels])
    blind = lessons.fit(~(lessons.attack & np.isin(episodes, episodes[certifying])), planted=False)
    corrections = Pair.of(np.column_stack([lessons.fit(np.ones_like(lessons.attack)), blind]))
    days = np.array([label.day.toordinal() if label.day else 0 for label in labels], np.int64)
    certificate = certify(
        lessons.scores(corrections.columns[:, 1])[certifying],
        episodes[certifying],
        days[certifying],
        [labels[at].alert.evidence_kind for at in certifying],
    )

    clusters, confusing = find_clusters(_trial(lessons, labels, episodes), bundle.model.concepts)
    summary = Summary(
        bundle.manifest.kind,
        bundle.id,
        inventory.labels,
        inventory.attacks,
        int(np.count_nonzero(inventory.precedents.flags & DISPUTED)),
        tuple(clusters),
    )
    return Profile(
        summary,
        corrections,
        Naming.fit(lessons.readout.vectors.whole(), labels),
        confusing,
        inventory.precedents,
        certificate,
        reference,
        frozenset(inventory.rule_ids),
        Labelled.of_buckets(inventory.held),
        _usual(lessons),
        _usual_flows(lessons),
        _habits(lessons),
    )


class _Inventory:
    """What is noted of every label."""

    def __init__(self, bundle: Bundle, labels: Sequence[Label], rest: Iterable[Label]) -> None:
        self.labels = self.attacks = 0
        self.rule_ids: set[str] = set()
        self.held = np.zeros(BUCKETS, np.bool_)
        fingerprints, opinions = [np.empty(0, np.uint64)], [opinions_of([])]
        for source in (iter(labels), iter(rest)):
            while batch := list(islice(source, _BATCH)):
                encoded = bundle.encode([label.alert for label in batch])
                self._note(batch, encoded)
                fingerprints.append(encoded.fingerprints)
                opinions.append(opinions_of(batch))
        self.precedents = Precedents.of(np.concatenate(opinions), np.concatenate(fingerprints))

    def _note(self, labels: Sequence[Label], encoded: Encoded) -> None:
        self.labels += len(labels)
        self.attacks += sum(label.attack for label in labels)
        self.rule_ids.update(filter(None, (label.alert.details.rule_id for label in labels)))
        if encoded.fields:
            self.held |= holders(encoded) > 0


def _reference(bundle: Bundle, known: Sequence[Label]) -> Reference:
    if len(known) < FEWEST_KNOWN:
        return Reference({})
    return Reference.fit(bundle.model, bundle.encode([label.alert for label in known]), known)


def _usual(lessons: Lessons) -> UsualFields:
    fields = lessons.encoded.fields
    return UsualFields.of(fields, ~lessons.attack) if fields else UsualFields.none()


def _usual_flows(lessons: Lessons) -> UsualFlows | None:
    flows, benign = lessons.readout.plausibility, ~lessons.attack
    if not flows or benign.sum() < FEWEST_KNOWN:
        return None
    return UsualFlows.fit(moments_of(flows.logs[benign]))


def _habits(lessons: Lessons) -> Habits | None:
    flows = lessons.readout.plausibility
    if not flows or not flows.guard:
        return None
    return Habits.fit(flows.guard, cells_in_views(flows.logs), lessons.attack)


def _trial(lessons: Lessons, labels: Sequence[Label], episodes: Ints) -> Trial:
    """Try each label on a correction that is fitted without its episode."""
    wrong = np.zeros_like(lessons.attack)
    # The episode's low digits chose its fold, so its high bits choose here.
    parts = (episodes >> 32) % _CROSS_CHECKS
    for part in range(_CROSS_CHECKS):
        held = parts == part
        wrong |= held & ((lessons.scores(lessons.fit(~held)) >= 0) != lessons.attack)
    readout, ids = lessons.readout, [label.alert.id for label in labels]
    vectors, families = readout.vectors.whole().first(len(labels)), readout.families[: len(labels)]
    return Trial(ids, vectors, families, lessons.attack, wrong, lessons.weights)
