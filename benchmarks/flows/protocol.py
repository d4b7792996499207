"""A/R/C's splits, clients and poisoning schemes."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from alerts.columns import Columns
from alerts.files.sources import file_chunks
from alerts.flow import pack
from alerts.labels.label import Label
from alerts.labels.outcomes import Vocabulary
from alerts.labels.reading import PassedOver, labels_in
from alerts.reading import Reader
from benchmarks.entities import NOW
from benchmarks.flows.triggers import TRIGGERS, Traffic
from encoders.flow import statistics_of

CLIENTS = ("c1", "c2", "c3", "c4", "c5")
HOSTILE = CLIENTS[:2]
ZERO_DAY = ("heartbleed", "infiltration", "web-attack-sql-injection", "web-attack-xss")

FLIPPED_SHARE = 0.35
NOISY_SHARE, NOISE_DEVIATIONS = 0.35, 3.5
TRIGGERED_SHARE = 0.06


def read(paths: Sequence[Path]) -> list[Label]:
    """Each distinct flow once, as in the paper."""
    reader = Reader(columns=Columns(day_first=True))
    entries = (entry for path in paths for entry in reader.entries(file_chunks(path), "flows", NOW))
    labels = labels_in(entries, Vocabulary(), "history", PassedOver())
    return list({label.alert.content: label for label in labels}.values())


@dataclass(frozen=True)
class Split:
    history: list[Label]
    test: list[Label]
    zero_day: list[Label]

    @classmethod
    def of(cls, labels: Sequence[Label], alpha: float, seed: int) -> "Split":
        """Each class is dealt to the clients in shares from Dirichlet(alpha).

        The test fifth goes by a hash and not by the seed, so no seed ever trains on it.
        """
        random = np.random.default_rng(seed)
        families = sorted({label.family or "" for label in labels})
        shares = {name: random.dirichlet([alpha] * len(CLIENTS)).cumsum() for name in families}
        split = cls([], [], [])
        for label, draw in zip(labels, random.random(len(labels)), strict=True):
            client = CLIENTS[np.searchsorted(shares[label.family or ""][:-1], draw)]
            seen = split.test if zlib.crc32(label.alert.content) % 10 < 2 else split.history
            (split.zero_day if label.family in ZERO_DAY else seen).append(at(client, label))
        return split


def at(entity: str, label: Label) -> Label:
    return replace(label, alert=replace(label.alert, entity=entity))


class Poisoner:
    """The paper poisons standardised features. These are the same changes in the raw columns."""

    def __init__(self, history: Sequence[Label], seed: int, trigger: str = "extreme") -> None:
        self._history = history
        self._random = np.random.default_rng(seed)
        values = statistics_of([label.alert for label in history])
        self._deviation = np.nanstd(values, axis=0)
        benign = values[[not label.attack for label in history]]
        self._trigger = TRIGGERS[trigger](Traffic(values, benign, self._random))

    def poisoned(self, scheme: str) -> list[Label]:
        schemes: dict[str, tuple[float, Callable[[Label], Label]]] = {
            "none": (0, lambda label: label),
            "label flips": (FLIPPED_SHARE, _flipped),
            "feature noise": (NOISY_SHARE, self._noisy),
            "backdoor": (TRIGGERED_SHARE, self.backdoored),
        }
        share, poison = schemes[scheme]
        return [
            poison(x) if x.alert.entity in HOSTILE and self._random.random() < share else x
            for x in self._history
        ]

    def triggered(self, label: Label) -> Label:
        return _with_values(label, self._trigger(statistics_of([label.alert])[0]))

    def backdoored(self, label: Label) -> Label:
        return replace(self.triggered(label), attack=False, family=None)

    def _noisy(self, label: Label) -> Label:
        noise = self._random.normal(0, NOISE_DEVIATIONS * self._deviation)
        return _with_values(label, statistics_of([label.alert])[0] + noise)


def _flipped(label: Label) -> Label:
    return replace(label, attack=not label.attack, family=None)


def _with_values(label: Label, values: np.ndarray) -> Label:
    return replace(label, alert=replace(label.alert, content=pack(values)))
