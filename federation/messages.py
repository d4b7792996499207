"""The two messages of a round, as safetensors: the coordinator's brief and a member's ballot."""

import math
from dataclasses import dataclass, field
from typing import Annotated, TypeVar

from msgspec import Meta, Struct

from alerts.alert import Kind
from federation.update import Shapes, UnfitError, Update, check, check_tensors
from models.concepts.prototypes import DIMENSIONS, Prototypes
from models.packing import Arrays, pack, unpack
from models.protocol import Tensors

_MOST_HEADER_BYTES = 1 << 16

_Note = TypeVar("_Note")
_Natural = Annotated[int, Meta(ge=0, le=2**53)]


class Turn(Struct, frozen=True, forbid_unknown_fields=True):
    """Which round a message belongs to. Round 0 gathers the statistics."""

    run: _Natural
    round: _Natural
    kind: Kind
    key: Annotated[str, Meta(pattern=r"^[0-9a-f]{16}\Z")]
    """The hashing key's fingerprint."""


class _BriefNote(Struct):
    turn: Turn
    seed: _Natural
    concepts: tuple[str, ...]
    credited: _Natural


class _BallotNote(Struct, forbid_unknown_fields=True):
    turn: Turn
    labels: int
    loss_before: float
    alignment_loss: float


@dataclass(frozen=True)
class Brief:
    turn: Turn
    seed: int
    prototypes: Prototypes
    statistics: Update = field(default_factory=lambda: Update(0))
    """All voters' joined, from round 1 on."""
    weights: Tensors = field(default_factory=dict)

    def to_bytes(self) -> bytes:
        concepts = self.prototypes
        return pack(
            _BriefNote(self.turn, self.seed, concepts.names, self.statistics.labels),
            concepts={"vectors": concepts.vectors, "disagreement": concepts.disagreement},
            statistics=self.statistics.tensors,
            weights=self.weights,
        )

    @classmethod
    def from_bytes(cls, blob: bytes) -> "Brief":
        note, groups = _unpacked(blob, _BriefNote)
        concepts, count = groups.get("concepts", {}), len(note.concepts)
        check_tensors(concepts, {"vectors": (count, DIMENSIONS), "disagreement": (count,)})
        return cls(
            note.turn,
            note.seed,
            Prototypes(note.concepts, concepts["vectors"], concepts["disagreement"]),
            Update(note.credited, groups.get("statistics", {})),
            groups.get("weights", {}),
        )


def ballot(turn: Turn, update: Update) -> bytes:
    note = _BallotNote(turn, update.labels, update.loss_before, update.alignment_loss)
    return pack(note, update=update.tensors)


def open_ballot(blob: bytes, turn: Turn, shapes: Shapes) -> Update:
    """The update in it, if it is one for this very turn. Raises UnfitError, saying why not."""
    if len(blob) > 4 * sum(map(math.prod, shapes.values())) + _MOST_HEADER_BYTES:
        raise UnfitError(f"at {len(blob):,} bytes it is larger than this round's tensors")
    note, groups = _unpacked(blob, _BallotNote)
    meant = note.turn
    if meant.key != turn.key:
        raise UnfitError(f"it was made under the hashing key {meant.key}, not {turn.key}")
    if meant != turn:
        raise UnfitError(
            f"it is for round {meant.round} of {meant.kind} run {meant.run}, "
            f"but round {turn.round} of {turn.kind} run {turn.run} is open"
        )
    update = Update(note.labels, groups.get("update", {}), note.loss_before, note.alignment_loss)
    check(update, shapes, statistics=turn.round == 0)
    return update


def _unpacked(blob: bytes, note_type: type[_Note]) -> tuple[_Note, dict[str, Arrays]]:
    try:
        return unpack(blob, note_type)
    except (ValueError, TypeError, RecursionError) as error:
        raise UnfitError(f"it is malformed: {str(error)[:200]}") from None
