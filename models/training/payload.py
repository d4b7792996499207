"""How one owner of labels trains the payload model."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache
from itertools import compress

import numpy as np

from alerts.alert import Kind
from alerts.labels.label import Label
from encoders.features import BLANK, GRAMMAR_BUCKETS, RESERVED_BUCKETS
from encoders.kernel import Floats, Ints, kernel
from encoders.key import Key
from encoders.lanes import add_row
from encoders.payload import EncodedPayloads, encode
from encoders.text import numbered
from encoders.vectors import BUCKETS, Buckets, embed_row
from models import familiarity, values
from models.concepts.prototypes import DIMENSIONS, Prototypes
from models.oddity import usual_counts
from models.payload import SHAPES, WIDTH, padded, project
from models.protocol import Measures, Tensors
from models.rarity import among, common, episodes_of
from models.starter.samples import ATTACKS, Slot, as_labels, carriers_of, samples, slots_in
from models.starter.weights import starter_weights
from models.training.common_features import UNSHARED, CommonFeatures, batches
from models.training.examples import NO_TARGET, EncodedLabels, concepts_of

STARTER_SAMPLES = 8000
"""How many of the starter's values each owner puts into its own fields."""
STARTER_PER_ROUND = 4000
FEWEST_STEPS = 500
"""An owner with fewer labels goes through them several times in a round."""
ATTACK_SHARE, MOST_REPEATS = 0.2, 5
"""Where attacks are rarer than this, each is shown several times."""

# Labels should change what a site's own words and fields mean, more than what SQL looks like.
ODDITY_RATE, GRAMMAR_RATE, WORD_RATE = 3.0, 0.5, 6.0
PROJECTION_RATE = 0.3

_TURNS = 8
"""How often in a round the starter and the labels take turns, so that neither has the last word."""
_ALIGNMENT_IN_MEASURES = 0.1


@dataclass(frozen=True)
class PayloadExamples:
    own: EncodedLabels
    starter: Callable[[], tuple[EncodedLabels, Floats]]
    """With each bucket's rate. Made on first use, since labels that only measure never need it."""
    targets: Floats
    idf: Floats


class PayloadLearner:
    kind: Kind = "payload"
    loss_floor = 0.05
    moments = ()

    def __init__(self, key: Key, prototypes: Prototypes) -> None:
        self.concepts = prototypes.names
        self._key = key
        self._prototypes = prototypes
        self._index = {name: index for index, name in enumerate(prototypes.names)}
        self._common = CommonFeatures(key, [])

    def screened(self, labels: Sequence[Label]) -> "PayloadLearner":
        learner = copy(self)
        learner._common = CommonFeatures(self._key, labels)
        return learner

    def encode(self, labels: Sequence[Label]) -> EncodedPayloads:
        return self._common.encode(labels)

    def statistics(self, labels: Sequence[Label]) -> Tensors:
        counts = {name: np.zeros(BUCKETS) for name in ("frequency", "names", "usual")}
        kept = self._common.holds
        for span in batches(labels):
            encoded, benign = self.encode(labels[span]), [not x.attack for x in labels[span]]
            counts["frequency"] += np.bincount(encoded.whole().buckets, minlength=BUCKETS)
            counts["names"] += familiarity.holders(encoded, kept)
            counts["usual"] += usual_counts(encoded, np.array(benign), kept)
        counts["frequency"][BLANK] = 0
        concepts = concepts_of(labels, self._index)
        named = np.bincount(concepts[concepts >= 0], minlength=len(self.concepts) + 1)[:-1]
        return {
            name: np.minimum(1, each / max(1, len(labels))).astype(np.float32)
            for name, each in (*counts.items(), ("families", named))
        }

    def constants(self, statistics: Tensors, count: int) -> Tensors:
        return {
            "idf": 1 + np.log((1 + count) / (1 + count * statistics["frequency"])),
            "labelled": (statistics["names"] > 0).astype(np.float32),
            "usual": count * statistics["usual"],
            "family_labels": count * statistics["families"],
            "family_samples": np.array([ATTACKS.get(n, 0) for n in self.concepts], np.float32),
            "prototypes": self._prototypes.vectors,
            "disagreement": self._prototypes.disagreement,
        }

    def initial(self, constants: Tensors, seed: int) -> Tensors:
        # The projection starts at zero, so a bucket that nobody has seen says nothing.
        return {
            "attack.weight": starter_weights(self._key).copy(),
            "projection.weight": np.zeros(SHAPES["projection.weight"], np.float32),
        }

    def prepare(self, labels: Sequence[Label], constants: Tensors, seed: int) -> PayloadExamples:
        own = EncodedLabels.of(self.encode, labels, self._index, constants["usual"])

        @cache
        def starter() -> tuple[EncodedLabels, Floats]:
            planted = as_labels(samples()[:STARTER_SAMPLES], self._slots(labels), seed)
            encoded = EncodedLabels.of(
                self._encode_whole, planted, self._index, np.zeros(BUCKETS, "f")
            )
            rates = values.rates_of(own.windows, encoded.windows)
            rates[BLANK] = 0
            return encoded, rates

        # Benign alerts are drawn to the origin, so a short projection means no family.
        targets = np.pad(constants["prototypes"], ((0, 1), (0, WIDTH - DIMENSIONS)))
        return PayloadExamples(own, starter, targets, constants["idf"])

    def train(self, weights: Tensors, examples: PayloadExamples, seed: int) -> Tensors:
        random, own, (starter, rates) = (
            np.random.default_rng(seed),
            examples.own,
            examples.starter(),
        )
        attacks = max(1, int(own.attack.sum()))
        repeats = min(MOST_REPEATS, max(1, round(ATTACK_SHARE * len(own.attack) / attacks)))
        every = np.repeat(np.arange(len(own.attack)), np.where(own.attack, repeats, 1))
        every = np.tile(every, -(-FEWEST_STEPS // len(every)))
        sources = (
            (starter, random.permutation(len(starter.attack))[:STARTER_PER_ROUND]),
            (own, random.permutation(every)),
        )
        attack, attack_rates = weights["attack.weight"].copy(), rates * _rate_by_range()
        for turn in range(_TURNS):
            for source, order in sources:
                some = order[turn::_TURNS].copy()
                values.descend(
                    source.windows, source.bags, source.attack, some, attack_rates, attack
                )
        table = padded(weights["projection.weight"])
        rates = rates * np.float32(PROJECTION_RATE / rates.max())
        for source, order in sources:
            named = order[source.concept[order] != NO_TARGET]
            _, vectors = source.worst(attack, named, examples.idf)
            _align(*vectors, examples.targets, source.concept[named], rates, table)
        return {"attack.weight": attack, "projection.weight": table[:, :DIMENSIONS].copy()}

    def measure(self, weights: Tensors, examples: PayloadExamples) -> Measures:
        own, every = examples.own, np.arange(len(examples.own.attack))
        logits, vectors = own.worst(weights["attack.weight"], every, examples.idf)
        projection = project(vectors, padded(weights["projection.weight"]))
        misses = np.square(projection - examples.targets[own.concept, :DIMENSIONS]).sum(axis=1)
        alignment_loss = float(np.mean(misses * (own.concept != NO_TARGET)))
        # Cross-entropy would rise on a few sure mistakes while the model still gains on the rest.
        brier = np.square(0.5 + 0.5 * np.tanh(logits / 2) - own.attack).mean()
        return Measures(
            loss=float(brier + _ALIGNMENT_IN_MEASURES * alignment_loss),
            accuracy=float(np.mean((logits > 0) == own.attack)),
            reconstruction=alignment_loss,
        )

    def _encode_whole(self, labels: Sequence[Label]) -> EncodedPayloads:
        """For the starter, which is public."""
        return encode(self._key, [label.alert for label in labels])

    def _slots(self, labels: Sequence[Label]) -> list[Slot]:
        """The starter is put into these fields by name, so only common names will do."""
        carriers = carriers_of(labels)
        fields = self.encode(carriers).fields
        shared = fields.values.names[fields.numbers] != UNSHARED
        slots, holders = [], []
        for number, episode in enumerate(episodes_of(carriers)):
            for slot in slots_in(fields, number, shared):
                slots.append(slot)
                holders.append(episode)
        keys = numbered(slots)[1]
        return list(compress(slots, among(keys, common(keys, np.array(holders, np.int64)))))


def _rate_by_range() -> Floats:
    sizes = np.diff([0, RESERVED_BUCKETS, GRAMMAR_BUCKETS, BUCKETS])
    return np.repeat(np.array([ODDITY_RATE, GRAMMAR_RATE, WORD_RATE], np.float32), sizes)


@kernel
def _align(
    bounds: Ints,
    buckets: Buckets,
    values: Floats,
    targets: Floats,
    concepts: Ints,
    rates: Floats,
    table: Floats,
) -> None:
    """Tri-LLM's alignment: one step for each row, which draws its projection to its prototype."""
    miss = np.empty(WIDTH, np.float32)
    for row, concept in enumerate(concepts):
        for column in range(WIDTH):
            miss[column] = -targets[concept, column]
        embed_row(bounds, buckets, values, row, table, miss, WIDTH)
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            add_row(table, buckets[at], miss, 0, -rates[buckets[at]] * values[at], WIDTH)
