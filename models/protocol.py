"""What a model of any kind offers. Nothing past this seam asks which kind it has."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

from alerts.alert import Kind
from alerts.labels.label import Label
from encoders.encoded import Encoded
from encoders.features import Windows
from encoders.kernel import Floats, Ints
from encoders.payload import Bags
from encoders.split_vectors import SplitVectors
from models.familiarity import Labelled
from models.plausibility import Plausibility

DELTA = 1e-6
"""Of differential privacy."""

Tensors = dict[str, Floats]


class WindowScores(NamedTuple):
    """The windows of a batch's values, for a model that judges each by itself."""

    windows: Windows
    bags: Bags
    logits: Floats
    circumstances: Windows
    """A row for each alert."""
    odd_fields: Ints
    """The last windows are those of `models.oddity`. This has the field that each is about."""


@dataclass(frozen=True)
class Readout:
    """What a model sees in a batch. The arrays have a row for each alert."""

    vectors: SplitVectors
    logits: Floats
    hidden: Floats
    """Where each alert lies in the model's own space."""
    signals: Mapping[str, Floats]
    """Named signs of novelty, each higher for a stranger alert."""
    families: Ints
    """An index into the model's `concepts`, or -1."""
    traits: Floats
    """A few numbers near -1..1 that say what sort of attack it is. With them a correction learns
    "we allow scans" from everyone's labelled scans, not only from the entity's own."""
    statistics: Floats | None = None
    """Of a flow, as logarithms."""
    windows: WindowScores | None = None
    labelled: Labelled | None = None
    """What the model's labels held. None if it takes every alert for familiar."""
    plausibility: Plausibility | None = None
    """Of flows."""


class Model(Protocol):
    """Built from its tensors and concept names; raises KeyError or ValueError if they are amiss."""

    @property
    def concepts(self) -> Sequence[str]: ...

    @property
    def risk_weight(self) -> float:
        """The share of `p_attack` in `risk`. The rest is `zds`."""

    @property
    def novelty_weights(self) -> Mapping[str, float]:
        """The parts of `zds`: its own signals, and those that `models.novelty` measures."""

    def read(self, encoded: Any) -> Readout:
        """Run on what this kind's encoder made of a batch."""


@dataclass(frozen=True)
class Measures:
    """How some weights do on some labels."""

    loss: float
    accuracy: float
    reconstruction: float
    """The autoencoder's error for flows, the alignment loss for payloads."""


class Learner(Protocol):
    """The steps of training, cut so that only tensors and counts pass between their owners."""

    @property
    def kind(self) -> Kind: ...

    @property
    def concepts(self) -> Sequence[str]: ...

    @property
    def loss_floor(self) -> float:
        """Added to losses before they are compared, so that one held-out label ends no run."""

    @property
    def moments(self) -> Collection[str]:
        """The statistics that are matrices of second moments, which a minority must not widen."""

    def screened(self, labels: Sequence[Label]) -> "Learner":
        """One that sees what enough of these labels' episodes hold. A new learner is blind."""

    def encode(self, labels: Sequence[Label]) -> Encoded:
        """As this learner sees them."""

    def statistics(self, labels: Sequence[Label]) -> Tensors:
        """Shares in 0..1, so that owners' statistics can be averaged. Zeros for no labels."""

    def constants(self, statistics: Tensors, count: int) -> Tensors:
        """The tensors that training leaves alone, from the statistics of `count` labels."""

    def initial(self, constants: Tensors, seed: int) -> Tensors:
        """The weights that training starts from."""

    def prepare(self, labels: Sequence[Label], constants: Tensors, seed: int) -> Any:
        """Labels in the form that `train` and `measure` take."""

    def train(self, weights: Tensors, examples: Any, seed: int) -> Tensors:
        """The weights after one round's work on one owner's examples."""

    def measure(self, weights: Tensors, examples: Any) -> Measures: ...


class PrivateTrainer(Protocol):
    """Holds one home's labels. All that it returns is differentially private."""

    def statistics(self) -> tuple[int, Tensors]:
        """About how many episodes it has, and tensors like those of `Learner.statistics`."""

    def train(self, weights: Tensors, constants: Tensors, seed: int) -> Tensors:
        """The weights after one round."""


class Spending(Struct, frozen=True):
    """How often a `PrivateTrainer` has given statistics and weights, at one noise multiplier."""

    noise: float
    statistics: int
    rounds: int
