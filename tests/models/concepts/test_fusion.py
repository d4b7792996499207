import re
from dataclasses import dataclass
from zlib import crc32

import numpy as np
import pytest
from msgspec.structs import replace

from alerts.errors import TriageError
from models.concepts.catalogue import catalogue
from models.concepts.fusion import fuse
from models.concepts.prototypes import DIMENSIONS, Prototypes, shipped


@dataclass
class WordCounts:
    """Each size has a space of its own, as real encoders do."""

    size: int
    name: str = "words"

    def embed(self, texts):
        rows = np.full((len(texts), self.size), 1e-3)
        for row, text in zip(rows, texts, strict=True):
            row[[crc32(word.encode()) % self.size for word in re.findall(r"\w{5,}", text)]] = 1
        return rows


ENCODERS = [WordCounts(1009), WordCounts(2003), WordCounts(3001)]


def test_unlike_encoders_agree_on_like_descriptions_only():
    xss, miner, flood = (c for c in catalogue() if c.name in ("xss", "cryptominer", "flood"))
    plain = replace(xss, name="plain", goal=xss.symptoms, evasion=xss.symptoms)
    muddled = replace(xss, name="muddled", goal=miner.goal, evasion=flood.evasion)
    built = fuse([*catalogue(), plain, muddled], ENCODERS)

    assert built.vectors.shape == (len(catalogue()) + 2, DIMENSIONS)
    assert np.allclose(np.linalg.norm(built.vectors, axis=1), 1)
    assert built.disagreement[-2] < built.disagreement[-1] / 2
    assert built.names[(built.vectors[:-2] @ built.vectors[-2]).argmax()] == xss.name


def test_an_encoder_that_tells_nothing_apart_is_refused():
    with pytest.raises(TriageError, match="flat gives the same embedding"):
        fuse(catalogue(), [*ENCODERS[:2], WordCounts(1, "flat")])


def test_a_family_without_a_description_gets_the_same_direction_everywhere():
    here, there = shipped().covering(["xss", "odd", "rare"]), shipped().covering(["rare"])
    assert here.names == (*shipped().names, "odd", "rare")
    assert np.array_equal(here.vectors[-1], there.vectors[-1])
    assert abs(here.vectors[-1] @ here.vectors[-2]) < 0.7
    assert np.allclose(Prototypes.from_bytes(here.to_bytes()).vectors, here.vectors, atol=1e-5)
