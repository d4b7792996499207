"""An entity's own view: logistic regression on what the shared model gets wrong for it.

An alert's corrected logit is the sum of two terms. One is of the whole alert, and learns the
entity's policy. The other is of its worst window, and learns what the entity's own fields hold.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from encoders.circumstances import SLOTS
from encoders.features import Windows
from encoders.kernel import Bools, Floats, Ints, bare, inlined, kernel
from encoders.lanes import add_pair, new_sum
from encoders.payload import Bags
from encoders.split_vectors import SplitVectors
from encoders.vectors import BUCKETS, Buckets
from models.protocol import Readout, WindowScores
from models.values import scales_of

SHARED_WEIGHT = 0.7
SHARED_LIMIT = 8.0
"""A flow's shared logit is shrunk and capped: it is too sure of the labels that it learnt from."""
STRENGTH = 20.0
"""The inverse of the L2 penalty."""

_PASSES = 12
_DENSE_SCALE = 0.3
_CIRCUMSTANCE_SCALE = np.float32(0.15)
_WINDOW_SCALE = np.float32(0.4)
_KNEE, _SLOPE_PAST_KNEE = 3.0, 0.1

_Steps = NDArray[np.int16]


class Pair(NamedTuple):
    """Two corrections side by side, for the cache misses of one.

    They are most of a profile, so they are held in 16 bits. That moves a logit by about 0.0002.
    """

    steps: _Steps
    step: np.float32
    """A power of two, so that rounding a second time changes nothing."""

    @classmethod
    def of(cls, columns: Floats) -> "Pair":
        if not np.isfinite(largest := np.abs(columns).max(initial=1)):
            raise ValueError("a correction is not a number")
        step = np.float32(2 ** np.ceil(np.log2(largest / np.float64(np.iinfo(np.int16).max))))
        return cls(np.rint(columns / step).astype(np.int16, order="C"), step)

    @property
    def columns(self) -> Floats:
        return np.asarray(self.steps * self.step, np.float32)


class Inputs(NamedTuple):
    """What a correction sees of a batch. Coefficients come in the order of these parts."""

    vectors: SplitVectors
    dense: Floats
    """The model's traits, and a constant for the bias."""
    circumstance_bounds: Ints
    circumstances: Buckets
    window_bounds: Ints
    window_buckets: Buckets
    window_scales: Floats
    priors: Floats
    """Of each window."""
    bag_bounds: Ints
    members: Ints

    @classmethod
    def of(cls, readout: Readout) -> "Inputs":
        alerts, traits = readout.traits.shape
        dense = np.full((alerts, traits + 1), _DENSE_SCALE, np.float32)
        dense[:, :traits] *= readout.traits
        scores = readout.windows or _one_empty_window_each(readout.logits)
        scales = scales_of(scores.windows) * _WINDOW_SCALE
        return cls(
            readout.vectors,
            dense,
            *scores.circumstances,
            *scores.windows,
            scales,
            _priors(readout),
            *scores.bags,
        )


class WindowExamples(NamedTuple):
    """Each is an alert with one window, which stands for its worst."""

    alerts: Ints
    windows: Ints
    attack: Bools
    weights: Floats
    teach_window: Bools
    """False where it is only a guess that this window is the one that attacks."""


def size_of(readout: Readout) -> int:
    """How many coefficients a correction has."""
    of_values = SLOTS + BUCKETS if readout.windows else 0
    return BUCKETS + int(readout.traits.shape[1]) + 1 + of_values


def fit(inputs: Inputs, examples: WindowExamples, size: int) -> Floats:
    """WindowExamples of weight 0 take no part."""
    random = np.random.default_rng(0)
    coefficients, duals = np.zeros(size, np.float32), np.zeros(len(examples.attack), np.float32)
    for _ in range(_PASSES):
        order = random.permutation(np.flatnonzero(examples.weights))
        _ascend_once(inputs, examples, order, duals, coefficients)
    return coefficients


def apply(coefficients: Floats, inputs: Inputs, rows: Ints) -> Floats:
    """The corrected logits of the alerts `rows`."""
    logits, terms = np.empty((len(inputs.dense), 2), np.float32), scratch_for(inputs)
    apply_pair(Pair.of(np.column_stack([coefficients] * 2)), inputs, rows, 0, terms, logits)
    return np.asarray(logits[rows, 0])


def scratch_for(inputs: Inputs) -> Floats:
    return np.full((len(inputs.priors), 3), -1, np.float32)


def apply_pair(
    pair: Pair, inputs: Inputs, rows: Ints, owner: int, terms: Floats, out: Floats
) -> None:
    """Write the alerts' logits under both corrections.

    `terms` keeps each window's two terms and whose they are, since most windows repeat.
    """
    _write_other_terms(pair, inputs, rows, owner, terms, out)
    _add_vector_terms(pair, inputs.vectors, rows[inputs.vectors.turns(rows)], out)


@bare
def _write_other_terms(
    pair: Pair, inputs: Inputs, rows: Ints, owner: int, terms: Floats, out: Floats
) -> None:
    """Of each alert's worst window, its circumstances and its traits."""
    (steps, step), traits = pair, inputs.dense.shape[1]
    of_circumstances, of_windows = steps[BUCKETS + traits :], steps[BUCKETS + traits + SLOTS :]
    for row in rows:
        one = other = np.float32(-np.inf)
        for window in inputs.members[inputs.bag_bounds[row] : inputs.bag_bounds[row + 1]]:
            if terms[window, 2] != owner:
                own = _sums(of_windows, inputs.window_bounds, inputs.window_buckets, window)
                prior, scale = inputs.priors[window], inputs.window_scales[window] * step
                terms[window, 0], terms[window, 1] = prior + own[0] * scale, prior + own[1] * scale
                terms[window, 2] = owner
            one, other = max(one, terms[window, 0]), max(other, terms[window, 1])
        own = _sums(of_circumstances, inputs.circumstance_bounds, inputs.circumstances, row)
        scale = _CIRCUMSTANCE_SCALE * step
        one, other = one + own[0] * scale, other + own[1] * scale
        for column in range(traits):
            scale = inputs.dense[row, column] * step
            one += steps[BUCKETS + column, 0] * scale
            other += steps[BUCKETS + column, 1] * scale
        out[row, 0], out[row, 1] = one, other


@bare
def _add_vector_terms(pair: Pair, vectors: SplitVectors, rows: Ints, out: Floats) -> None:
    bounds, buckets, values, shared, owns, scales = vectors
    part, common = -1, (np.float32(0), np.float32(0))
    for row in rows:
        if shared[row] != part:
            part = shared[row]
            common = _products(pair.steps, bounds, buckets, values, part)
        own = _products(pair.steps, bounds, buckets, values, owns[row])
        out[row, 0] += (common[0] + own[0]) * scales[row] * pair.step
        out[row, 1] += (common[1] + own[1]) * scales[row] * pair.step


def _priors(readout: Readout) -> Floats:
    """Of values, only high logits are shrunk. How plain an attack is says nothing of whether the
    entity allows it, while the order among low ones decides what closes."""
    if readout.windows is None:
        capped = readout.logits.clip(-SHARED_LIMIT, SHARED_LIMIT)
        return np.asarray(capped * np.float32(SHARED_WEIGHT))
    logits = np.maximum(readout.windows.logits, -SHARED_LIMIT)
    return np.asarray(np.minimum(logits, _KNEE + _SLOPE_PAST_KNEE * (logits - _KNEE)), np.float32)


def _one_empty_window_each(logits: Floats) -> WindowScores:
    empty = Windows(np.zeros(len(logits) + 1, np.int64), np.empty(0, np.uint16))
    return WindowScores(
        empty, Bags(np.arange(len(logits) + 1), np.arange(len(logits))), logits, empty, np.arange(0)
    )


@inlined
def _sums(pair: _Steps, bounds: Ints, buckets: Buckets, row: int) -> tuple[np.float32, np.float32]:
    return _products(pair, bounds, buckets, None, row)


@inlined
def _products(
    pair: _Steps, bounds: Ints, buckets: Buckets, values: Floats | None, row: int
) -> tuple[np.float32, np.float32]:
    """A sparse row times both columns. Four sums grow side by side, so that none waits."""
    sums, at, end = new_sum(), np.uint64(bounds[row]), np.uint64(bounds[row + 1])
    while at + np.uint64(4) <= end:
        for lane in range(4):
            scale = np.float32(1) if values is None else values[at + np.uint64(lane)]
            add_pair(sums, lane, pair, buckets[at + np.uint64(lane)], scale)
        at += np.uint64(4)
    for rest in range(at, end):
        add_pair(sums, 0, pair, buckets[rest], np.float32(1) if values is None else values[rest])
    return sums[0] + sums[2] + sums[4] + sums[6], sums[1] + sums[3] + sums[5] + sums[7]


@kernel
def _ascend_once(
    inputs: Inputs, examples: WindowExamples, order: Ints, duals: Floats, coefficients: Floats
) -> None:
    """One pass of dual coordinate ascent, which needs no step size and few passes."""
    (bounds, buckets, values, shared, owns, scales), dense = inputs.vectors, inputs.dense
    of_traits = coefficients[BUCKETS : BUCKETS + dense.shape[1]]
    of_circumstances = coefficients[BUCKETS + dense.shape[1] :]
    of_windows = of_circumstances[SLOTS:]
    for example in order:
        row, window = examples.alerts[example], examples.windows[example]
        circumstances = inputs.circumstances[
            inputs.circumstance_bounds[row] : inputs.circumstance_bounds[row + 1]
        ]
        held = inputs.window_buckets[
            inputs.window_bounds[window] : inputs.window_bounds[window + 1]
        ]
        scale = inputs.window_scales[window] * np.float32(examples.teach_window[example])
        logit = inputs.priors[window] + _sum(of_windows, held) * scale
        logit += _sum(of_circumstances, circumstances) * _CIRCUMSTANCE_SCALE
        for part in (shared[row], owns[row]):
            for at in range(np.uint64(bounds[part]), np.uint64(bounds[part + 1])):
                logit += coefficients[buckets[at]] * values[at] * scales[row]
        squared_length = 1.0 + len(held) * scale**2 + len(circumstances) * _CIRCUMSTANCE_SCALE**2
        for column, value in enumerate(dense[row]):
            logit, squared_length = (
                logit + of_traits[column] * value,
                squared_length + value * value,
            )

        sign, cost = 1 if examples.attack[example] else -1, STRENGTH * examples.weights[example]
        dual = _best_dual(sign * logit, duals[example], cost * squared_length)
        step = np.float32(sign * cost * (dual - duals[example]))
        duals[example] = dual
        for part in (shared[row], owns[row]):
            for at in range(np.uint64(bounds[part]), np.uint64(bounds[part + 1])):
                coefficients[buckets[at]] += step * scales[row] * values[at]
        for column, value in enumerate(dense[row]):
            of_traits[column] += step * value
        for bucket in circumstances:
            of_circumstances[bucket] += step * _CIRCUMSTANCE_SCALE
        for bucket in held:
            of_windows[bucket] += step * scale


@inlined
def _sum(coefficients: Floats, buckets: Buckets) -> np.float32:
    total = np.float32(0)
    for at in range(len(buckets)):
        total += coefficients[buckets[at]]
    return total


@kernel
def _best_dual(margin: float, dual: float, leverage: float) -> float:
    """Solve `d = sigmoid(-(margin + leverage * (d - dual)))` by bisection."""
    low, high = 0.0, 1.0
    for _ in range(18):
        middle = (low + high) / 2
        if middle * (1 + np.exp(margin + leverage * (middle - dual))) > 1:
            high = middle
        else:
            low = middle
    return low
