"""Where each concept lies in the space that the model projects alerts into."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import msgspec
import numpy as np

from encoders.kernel import Floats
from models.concepts.catalogue import DATA

DIMENSIONS = 24


class _Stored(msgspec.Struct):
    encoders: tuple[str, ...]
    names: tuple[str, ...]
    disagreement: list[float]
    vectors: list[list[float]]


@dataclass(frozen=True, eq=False)
class Prototypes:
    names: tuple[str, ...]
    vectors: Floats
    """One row of unit length for each name."""
    disagreement: Floats
    """Tri-LLM's `D`: the mean distance between a concept's three embeddings."""
    encoders: tuple[str, ...] = ()

    def covering(self, families: Iterable[str]) -> "Prototypes":
        """These, and a direction for each family that nobody has described.

        The direction follows from the name alone, so that members agree on it without talking.
        """
        new = sorted(set(families) - set(self.names))
        return Prototypes(
            (*self.names, *new),
            np.vstack([self.vectors, *map(_direction, new)]),
            np.pad(self.disagreement, (0, len(new)), "maximum"),
            self.encoders,
        )

    def to_bytes(self) -> bytes:
        disagreement, vectors = (
            array.astype(float).round(5).tolist() for array in (self.disagreement, self.vectors)
        )
        return msgspec.json.encode(_Stored(self.encoders, self.names, disagreement, vectors))

    @classmethod
    def from_bytes(cls, blob: bytes) -> "Prototypes":
        stored = msgspec.json.decode(blob, type=_Stored)
        vectors = np.array(stored.vectors, np.float32)
        return cls(
            stored.names, vectors, np.array(stored.disagreement, np.float32), stored.encoders
        )


@cache
def shipped() -> Prototypes:
    """The catalogue's prototypes, as `concepts build` makes them with the default encoders."""
    return Prototypes.from_bytes((DATA / "prototypes.json").read_bytes())


def _direction(name: str) -> Floats:
    digest = hashlib.shake_128(name.encode(errors="replace")).digest(DIMENSIONS)
    vector = np.frombuffer(digest, np.int8).astype(np.float32)
    vector /= np.linalg.norm(vector)
    return vector
