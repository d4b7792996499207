"""The zero-day score: how much stranger an alert is than known traffic, as a percentile."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from alerts.label import Label
from encoders.encoded import Encoded
from encoders.kernel import Bools, Floats, Ints
from models.concepts.automaton import Hits
from models.concepts.catalogue import catalogue
from models.concepts.indicators import Indicators, compiled
from models.concepts.sightings import Sightings, Weights
from models.protocol import Model, Readout, Tensors
from models.surprise import KNOTS, scale_of, surprises
from models.templates import Classes, Templates, classes_of

FEWEST_KNOWN = 100
"""With fewer labels than this an entity borrows the bundle's reference."""

_FEWEST_OF_A_VERDICT = 30
_CROSS_CHECKS = 5
_UNRANKED = 0.5
_FUSED = "fused"

Parts = dict[str, Floats]


class Observed(NamedTuple):
    """A batch as the model and the indicators see it."""

    model: Model
    readout: Readout
    indicators: Indicators
    hits: Hits
    attack: Bools
    """Each alert's verdict. An alert is ranked among the labels that share it."""


class Reference:
    """Known traffic, summed up so that an alert can be ranked against it. It may be empty.

    Raises KeyError or ValueError if the tensors are amiss.
    """

    def __init__(self, tensors: Tensors) -> None:
        self.tensors = tensors
        self._scales = _group(tensors, "scale")
        self._classes = Classes(**_group(tensors, "classes")) if tensors else None
        self._sightings = Sightings(**_group(tensors, "sightings")) if tensors else None
        stored = _group(tensors, "templates")
        self._templates = Templates.from_tensors(**stored) if stored else None
        self._weights: tuple[Indicators, Weights] | None = None
        # The kernels do not check their indices.
        if any(scale.shape != (2, KNOTS + 1) for scale in self._scales.values()):
            raise ValueError("a scale of the zero-day reference has the wrong shape")
        if stored and len(stored["sizes"]) != len(tensors["classes.means"]):
            raise ValueError("the zero-day reference's classes and templates differ in number")

    def __bool__(self) -> bool:
        return bool(self.tensors)

    @classmethod
    def fit(cls, model: Model, encoded: Encoded, labels: Sequence[Label]) -> "Reference":
        """`encoded` is of the labels' alerts.

        A label looks familiar beside itself, so the scales are made of labels that are each
        measured against the other episodes only, as a new alert will be.
        """
        indicators = compiled(catalogue())
        hits = indicators.find(encoded.text, [label.alert for label in labels])
        attack = np.array([label.attack for label in labels], np.bool_)
        seen = Observed(model, model.read(encoded), indicators, hits, attack)
        classes = classes_of(labels)
        space = _prefixed("classes", vars(Classes.fit(seen.readout.hidden, classes, attack)))

        def summary(chosen: Bools) -> Tensors:
            sightings = Sightings.count(indicators, hits, labels, chosen)
            tensors = space | _prefixed("sightings", vars(sightings))
            if "atypical" in model.novelty_weights:
                templates = Templates.fit(seen.readout.vectors, classes, chosen)
                tensors |= _prefixed("templates", templates.to_tensors())
            return tensors

        parts = {name: np.empty(len(labels), np.float32) for name in model.novelty_weights}
        checks = np.array([(label.episode >> 32) % _CROSS_CHECKS for label in labels])
        for check in np.unique(checks):
            rows = np.flatnonzero(checks == check)
            for name, values in cls(summary(checks != check)).parts(seen, rows).items():
                parts[name][rows] = values
        scales = {name: _scales(values, attack) for name, values in parts.items()}
        scales[_FUSED] = _scales(_fuse(model, scales, parts, attack), attack)
        return cls(summary(np.ones_like(attack)) | _prefixed("scale", scales))

    def parts(self, seen: Observed, rows: Ints) -> Parts:
        """The model's signs of novelty for some rows, each in its own unit."""
        model, readout, attack = seen.model, seen.readout, seen.attack[rows]
        parts = {name: values[rows] for name, values in readout.signals.items()}
        weights = self.weights(seen.indicators)
        _, in_benign = seen.indicators.best(seen.hits, rows, weights.in_benign)
        _, in_attack = seen.indicators.best(seen.hits, rows, weights.in_attack)
        parts["indicators"] = np.where(attack, in_attack, in_benign)
        if self._classes:
            hidden = readout.hidden[rows]
            nearest = self._classes.nearest(hidden, attack)
            if "distance" in model.novelty_weights:
                parts["distance"] = self._classes.distance(hidden, nearest)
            if self._templates:
                compared = self._templates.compare(readout.vectors, rows, nearest)
                parts["atypical"], parts["unfamiliar"] = compared
        return {name: parts[name] for name in model.novelty_weights if name in parts}

    def zds(self, model: Model, parts: Parts, attack: Bools) -> Floats:
        if not self._scales:
            return np.full(len(attack), _UNRANKED, np.float32)
        fused = _fuse(model, self._scales, parts, attack)
        return self.percentiles({_FUSED: fused}, attack)[_FUSED]

    def percentiles(self, parts: Parts, attack: Bools) -> Parts:
        """Each part alone, as the share of known traffic that is lower."""
        return {
            name: -np.expm1(-surprises(self._scales[name], attack.astype(np.int64), values))
            for name, values in parts.items()
            if name in self._scales
        }

    def weights(self, indicators: Indicators) -> Weights:
        cached = self._weights
        if cached is None or cached[0] is not indicators:
            weights = (
                self._sightings.weights(indicators)
                if self._sightings
                else Weights.plain(indicators)
            )
            cached = self._weights = indicators, weights
        return cached[1]


def zero_day_scores(
    seen: Observed, references: Sequence[tuple[Reference, Ints]]
) -> tuple[Floats, Parts]:
    """Each alert's `zds` and its parts. Each reference comes with the rows that it serves."""
    zds = np.empty(len(seen.attack), np.float32)
    parts = {name: np.zeros_like(zds) for name in seen.model.novelty_weights}
    for reference, rows in references:
        own = reference.parts(seen, rows)
        zds[rows] = reference.zds(seen.model, own, seen.attack[rows])
        for name, values in own.items():
            parts[name][rows] = values
    return zds, parts


def _fuse(model: Model, scales: Tensors, parts: Parts, attack: Bools) -> Floats:
    verdicts = attack.astype(np.int64)
    fused = np.zeros(len(attack), np.float32)
    for name, weight in model.novelty_weights.items():
        if weight:
            fused += weight * surprises(scales[name], verdicts, parts[name])
    return fused


def _scales(values: Floats, attack: Bools) -> Floats:
    """One for benign alerts and one for attacks. A verdict with too few labels uses them all."""
    groups = (values[~attack], values[attack])
    return np.array(
        [scale_of(own if len(own) >= _FEWEST_OF_A_VERDICT else values) for own in groups]
    )


def _prefixed(prefix: str, tensors: Mapping[str, Floats]) -> Tensors:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def _group(tensors: Tensors, prefix: str) -> Tensors:
    start = f"{prefix}."
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}
