"""The zero-day score: how much stranger an alert is than known traffic, as a percentile."""

from collections.abc import Mapping, Sequence

import numpy as np

from alerts.labels.label import Label
from encoders.encoded import Encoded
from encoders.kernel import Bools, Floats, Ints
from models import surprise
from models.classes import classes_of
from models.concepts.automaton import Hits
from models.concepts.catalogue import catalogue
from models.concepts.indicators import Indicators, compiled
from models.concepts.sightings import Sightings, Weights
from models.envelope import FlowEnvelope
from models.protocol import Model, Readout, Tensors
from models.rarity import among, common, episodes_of
from models.templates import Templates

FEWEST_KNOWN = 100
"""With fewer labels than this an entity borrows the bundle's reference."""

_CROSS_CHECKS = 5
_UNRANKED = 0.5

Parts = dict[str, Floats]


class Observed:
    """A batch as the model and the indicators see it. `attack` is each alert's verdict."""

    def __init__(
        self, model: Model, readout: Readout, indicators: Indicators, hits: Hits, attack: Bools
    ) -> None:
        self.model, self.readout, self.attack = model, readout, attack
        self.indicators, self.hits = indicators, hits
        self.weights = np.array(list(model.novelty_weights.values()), np.float32)
        self.values = np.zeros((len(self.weights), len(attack)), np.float32)
        self.parts: Parts = dict(zip(model.novelty_weights, self.values, strict=True))
        """The rows of `values` by name: the model's signals, and what references write here."""
        for name, signal in readout.signals.items():
            self.parts[name][:] = signal


class Reference:
    """Known traffic, summed up so that an alert can be ranked against it. It may be empty.

    Raises KeyError, TypeError or ValueError if the tensors are amiss.
    """

    def __init__(self, tensors: Tensors) -> None:
        # The templates are large, and are kept only in the form that kernels read.
        self._others = {n: own for n, own in tensors.items() if not n.startswith("templates.")}
        sightings, templates = _group(tensors, "sightings"), _group(tensors, "templates")
        self._sightings = Sightings(**sightings) if sightings else None
        self._templates = Templates.from_tensors(**templates) if templates else None
        self._envelope = FlowEnvelope(**own) if (own := _group(tensors, "envelope")) else None
        self._weights: tuple[Indicators, Weights] | None = None
        self._scales = tensors.get("scales", np.empty((0, *surprise.SCALE_SHAPE), np.float32))
        """One for each of the model's parts, in order, and last one for their fusion."""

    def __bool__(self) -> bool:
        return bool(self._others or self._templates)

    @property
    def tensors(self) -> Tensors:
        templates = self._templates.to_tensors() if self._templates else {}
        return self._others | _prefixed("templates", templates)

    def check(self, model: Model) -> None:
        """The kernels do not check their indices."""
        if self and self._scales.shape != (len(model.novelty_weights) + 1, *surprise.SCALE_SHAPE):
            raise ValueError("the zero-day reference does not fit the model")

    @classmethod
    def fit(
        cls, model: Model, encoded: Encoded, labels: Sequence[Label], shared: bool = False
    ) -> "Reference":
        """`encoded` is of the labels' alerts. A `shared` one knows of no rare indicator.

        A label looks familiar beside itself, so the scales are made of labels that are each
        measured against the other episodes only, as a new alert will be.
        """
        indicators = compiled(catalogue())
        hits = indicators.find(encoded.text, [label.alert for label in labels])
        episodes = episodes_of(labels)
        hits = _common_hits(hits, episodes) if shared else hits
        attack = np.array([label.attack for label in labels], np.bool_)
        seen = Observed(model, model.read(encoded), indicators, hits, attack)
        _, classes = classes_of(labels)

        def summary(chosen: Bools) -> Tensors:
            sightings = Sightings.count(indicators, hits, labels, chosen)
            tensors = _prefixed("sightings", vars(sightings))
            if "atypical" in seen.parts:
                templates = Templates.fit(seen.readout, classes, attack, chosen)
                tensors |= _prefixed("templates", templates.to_tensors())
            if (statistics := seen.readout.statistics) is not None:
                envelope = FlowEnvelope.fit(statistics[chosen], attack[chosen])
                tensors |= _prefixed("envelope", envelope.tensors)
            return tensors

        checks = episodes % _CROSS_CHECKS
        for check in np.unique(checks):
            cls(summary(checks != check))._measure(seen, np.flatnonzero(checks == check))
        scales = np.array([surprise.scale_of(values, attack) for values in seen.values])
        fused = surprise.fuse(scales, seen.weights, seen.values, attack, np.arange(len(labels)))
        scales = np.array([*scales, surprise.scale_of(fused, attack)])
        return cls(summary(np.ones_like(attack)) | {"scales": scales})

    def zds(self, seen: Observed, rows: Ints) -> Floats:
        """Of some rows. It also fills in their `seen.parts`."""
        self._measure(seen, rows)
        if not self:
            return np.full(len(rows), _UNRANKED, np.float32)
        fused = surprise.fuse(self._scales, seen.weights, seen.values, seen.attack, rows)
        return surprise.percentiles(self._scales[-1], fused, seen.attack[rows])

    def percentiles(self, parts: Parts, attack: Bools) -> Parts:
        """Each part alone, as the share of known traffic that is lower."""
        return {
            name: surprise.percentiles(scale, values, attack)
            for (name, values), scale in zip(parts.items(), self._scales, strict=False)
        }

    def unfamiliarity(self, seen: Observed, rows: Ints) -> Floats | float:
        """The share of known traffic that has fewer features which its class lacks."""
        if not self._templates or "unfamiliar" not in seen.parts:
            return 0.0
        scale = self._scales[list(seen.parts).index("unfamiliar")]
        return surprise.percentiles(scale, seen.parts["unfamiliar"][rows], seen.attack[rows])

    def weights(self, indicators: Indicators) -> Weights:
        cached = self._weights
        if cached is None or cached[0] is not indicators:
            known = self._sightings
            weights = known.weights(indicators) if known else Weights.plain(indicators)
            cached = self._weights = indicators, weights
        return cached[1]

    def _measure(self, seen: Observed, rows: Ints) -> None:
        parts, indicators = seen.parts, seen.indicators
        if "indicators" in parts:
            weights = self.weights(indicators).novelty
            indicators.strengths(seen.hits, rows, weights, seen.attack, parts["indicators"])
        if self._templates and "atypical" in parts:
            self._templates.compare(
                seen.readout, seen.attack, rows, parts["atypical"], parts["unfamiliar"]
            )
        if self._envelope and (statistics := seen.readout.statistics) is not None:
            parts["outlying"][rows] = self._envelope.distances(statistics[rows], seen.attack[rows])


def _common_hits(hits: Hits, episodes: Ints) -> Hits:
    kept = among(hits.found, common(hits.found, np.repeat(episodes, np.diff(hits.bounds))))
    return Hits(np.append(0, np.cumsum(kept))[hits.bounds], hits.found[kept])


def _prefixed(prefix: str, tensors: Mapping[str, Floats]) -> Tensors:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def _group(tensors: Tensors, prefix: str) -> Tensors:
    start = f"{prefix}."
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}
