"""The zero-day score: how much stranger an alert is than known traffic, as a percentile."""

from dataclasses import dataclass

import numpy as np

from encoders.kernel import Floats, Ints
from models.protocol import Readout, Tensors

FEWEST_KNOWN = 100
"""With fewer labels than this an entity borrows the bundle's reference."""

_LEVELS = np.linspace(0, 1, 201, dtype=np.float32)


@dataclass(frozen=True)
class Reference:
    """Known traffic, summed up so that an alert can be ranked against it."""

    tensors: Tensors

    @classmethod
    def fit(cls, known: Readout, rows: Ints) -> "Reference":
        hidden = known.hidden[rows].astype(np.float64)
        centred = hidden - hidden.mean(axis=0)
        spread, axes = np.linalg.eigh(centred.T @ centred / len(rows))
        whitening = axes / np.sqrt(np.maximum(spread, 0) + 1e-3 * spread.mean() + 1e-9)
        distances = np.linalg.norm(centred @ whitening, axis=1)
        tensors = {
            "centre": hidden.mean(axis=0),
            "whitening": whitening,
            "quantiles": np.quantile(distances, _LEVELS),
        }
        return cls({name: np.ascontiguousarray(t, np.float32) for name, t in tensors.items()})

    def zds(self, readout: Readout, rows: Ints) -> Floats:
        whitened = (readout.hidden[rows] - self.tensors["centre"]) @ self.tensors["whitening"]
        distances = np.linalg.norm(whitened, axis=1)
        below = np.searchsorted(self.tensors["quantiles"], distances * np.float32(0.999))
        return (below / len(_LEVELS)).astype(np.float32)
