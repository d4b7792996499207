"""One kind of attack, as a person describes it."""

import re
import tomllib
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from alerts.errors import TriageError
from models.concepts.spelling import spell

MAX_FILE_BYTES = 128 * 1024
SHORTEST_INDICATOR = 3

_NAME = re.compile(r"\w([\w .-]{0,62}\w)?")
_Description = Annotated[str, Meta(max_length=2000)]
_Strings = Annotated[tuple[Annotated[str, Meta(max_length=256)], ...], Meta(max_length=1000)]


class Concept(Struct, frozen=True, forbid_unknown_fields=True, cache_hash=True):
    name: str
    """What verdicts carry as `family`."""
    goal: _Description
    symptoms: _Description
    evasion: _Description
    indicators: _Strings
    """Any one of these strings names the concept."""
    hints: _Strings = ()
    """Strings that also occur in ordinary traffic, and so count only together."""
    references: _Strings = ()
    """MITRE ATT&CK and CAPEC ids."""
    added: bool = False
    """A user added it, so its indicators outrank the catalogue and the model."""

    @property
    def descriptions(self) -> tuple[str, str, str]:
        return self.goal, self.symptoms, self.evasion


def parse_concept(document: bytes) -> Concept:
    """Read a concept from TOML. Raises `TriageError`, naming the field at fault."""
    if len(document) > MAX_FILE_BYTES:
        raise TriageError(f"a concept may take at most {MAX_FILE_BYTES // 1024} KiB")
    try:
        concept = msgspec.convert(tomllib.loads(document.decode("utf-8-sig")), Concept)
    except msgspec.ValidationError as error:
        raise TriageError(f"not a concept: {error}") from None
    except (ValueError, RecursionError) as error:
        raise TriageError(f"not valid TOML: {error}") from None
    _check(concept)
    return concept


def _check(concept: Concept) -> None:
    if not _NAME.fullmatch(concept.name):
        raise TriageError("a name is up to 64 letters and digits, with spaces or . _ - between")
    for field in ("goal", "symptoms", "evasion"):
        if not getattr(concept, field).strip():
            raise TriageError(f"{field} is empty")
    if not concept.indicators:
        raise TriageError("a concept needs at least one indicator")
    for strings, shortest in ((concept.indicators, SHORTEST_INDICATOR), (concept.hints, 1)):
        for string in strings:
            if len(spell(string).symbols) < shortest:
                raise TriageError(f"{string!r} is so short that it would match ordinary traffic")
