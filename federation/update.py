"""All that a voter ever hands over: tensors and three numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from alerts.errors import TriageError
from models.protocol import Tensors

Shapes = Mapping[str, tuple[int, ...]]

LARGEST_VALUE = 1e6
"""Far beyond any honest weight, yet small enough that no sum of squares overflows."""
MOST_LABELS = 10**12


class UnfitError(TriageError):
    """What the other side sent cannot be used."""


@dataclass(frozen=True)
class Update:
    """Before the first round its tensors are statistics; after that, changes to the weights.

    The numbers are claims: only the voter can know whether they are true.
    """

    labels: int
    """How many it learnt from. With none, the voter abstains."""
    tensors: Tensors = field(default_factory=dict)
    loss_before: float = 0.0
    """Of the weights that it was given, on its held-out labels."""
    alignment_loss: float = 0.0
    """Of the weights that it made, on the same labels."""


def shapes_of(tensors: Tensors) -> dict[str, tuple[int, ...]]:
    return {name: tensor.shape for name, tensor in tensors.items()}


def check(update: Update, shapes: Shapes, statistics: bool = False) -> None:
    if not 0 <= update.labels <= MOST_LABELS:
        raise UnfitError("its number of labels is out of range")
    if not all(0 <= loss < np.inf for loss in (update.loss_before, update.alignment_loss)):
        raise UnfitError("its loss is negative or not finite")
    check_tensors(update.tensors, shapes if update.labels else {}, statistics)


def check_tensors(tensors: Tensors, shapes: Shapes, statistics: bool = False) -> None:
    if tensors.keys() != shapes.keys():
        raise UnfitError("it holds other tensors than this model has")
    least, most = (0, 1) if statistics else (-LARGEST_VALUE, LARGEST_VALUE)
    for name, tensor in tensors.items():
        if tensor.shape != shapes[name] or tensor.dtype != np.float32:
            raise UnfitError(f"{name} is not float32 of shape {shapes[name]}")
        if not least <= tensor.min(initial=0) <= tensor.max(initial=0) <= most:
            raise UnfitError(f"{name} holds NaN or a value outside {least:g}..{most:g}")
