"""What every kind of alert is encoded to, before any model is involved."""

from dataclasses import dataclass
from typing import get_args
from zlib import crc32

from alerts.alert import EvidenceKind
from encoders.fields.split import Fields
from encoders.kernel import Hashes, Ints
from encoders.text import Text

EVIDENCE_CODES: dict[EvidenceKind, int] = {
    kind: crc32(kind.encode()) for kind in get_args(EvidenceKind)
}
"""They are stored, so they come from the names and not from their order."""


@dataclass(frozen=True)
class Encoded:
    """Each kind's encoder adds the features that its model takes."""

    text: Text
    """Normalised content, in which indicators are sought. Empty where there is none."""
    fingerprints: Hashes
    """Equal for alerts that the model cannot tell apart."""
    rules: Hashes
    """Of each alert's rule id; 0 if it has none."""
    evidence: Ints
    """Each alert's kind of evidence, as in `EVIDENCE_CODES`."""
    fields: Fields | None
    """None for a kind of alert that has no text."""
