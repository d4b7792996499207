"""The stored forms of a case, and of what undoes a decision.

They are apart from the live classes, which may change freely. Every field is stored under its
name, and every value carries its form's number. To change a form, add one with the next number,
and either read both or write a migration.
"""

from operator import attrgetter

from msgspec import Struct, convert, msgpack

from alerts.labels.label import Label
from triage.cases.case import Case, Example, Opinion, Outcome, Progress


class _OpinionV1(Struct, gc=False):
    verdict: str
    action: str
    reason: str
    p_attack: float | None
    zds: float | None
    risk: float | None
    family: str | None


class _ExampleV1(Struct, gc=False):
    number: int
    checksum: int
    pattern: str | None
    opinion: _OpinionV1
    outcome: str | None
    decided_in: int


class _CaseV1(Struct, tag_field="form", tag=1, gc=False):
    id: str
    entity: str
    lane: str
    suspicious: bool
    rule_id: str | None
    rule_name: str | None
    severity: str | None
    evidence: str
    first_seen: float
    last_seen: float
    first_alert: float
    last_alert: float
    count: int
    version: int
    covered: int
    newest: int
    outcome: str | None
    unvouched: int
    decided_at: float
    waiting_since: float | None
    incident: str | None
    open_incidents: int
    outside: int
    assignee: str | None
    investigating: bool
    preview: bytes
    examples: list[_ExampleV1]
    patterns: list[str]
    sources: dict[str, int]
    destinations: dict[str, int]
    hosts: dict[str, int]
    users: dict[str, int]
    sensors: dict[str, int]
    families: dict[str, int]
    reasons: dict[str, int]


class _ProgressV1(Struct):
    covered: int
    outcome: str | None
    outside: int
    waiting_since: float | None
    examples: dict[int, tuple[str | None, int]]


class _ReversalV1(Struct, tag_field="form", tag=1):
    progress: _ProgressV1
    links: dict[str, tuple[bool, str | None]]
    made: list[Label]
    replaced: list[Label]


class Reversal(Struct):
    """What it takes to undo one decision's part in one case."""

    progress: Progress
    links: dict[str, tuple[bool, Outcome | None]]
    """The `pending` and `outcome` that the case's links had, by incident."""
    made: list[Label]
    replaced: list[Label]


_encode = msgpack.Encoder().encode
_decode_case = msgpack.Decoder(_CaseV1).decode
_stored_fields = attrgetter(*_CaseV1.__struct_fields__)
_live_fields = attrgetter(*Case.__struct_fields__)
_opinion = attrgetter(*_OpinionV1.__struct_fields__)


def pack_case(case: Case) -> bytes:
    stored = _CaseV1(*_stored_fields(case))
    stored.examples = [
        _ExampleV1(
            e.number,
            e.checksum,
            e.pattern,
            _OpinionV1(*_opinion(e.opinion)),
            e.outcome,
            e.decided_in,
        )
        for e in case.examples
    ]
    return _encode(stored)


def unpack_case(packed: bytes) -> Case:
    # `convert` would copy and check every address again, which takes as long as decoding.
    case = Case(*_live_fields(_decode_case(packed)))
    case.examples = [
        Example(
            e.number, e.checksum, e.pattern, Opinion(*_opinion(e.opinion)), e.outcome, e.decided_in
        )
        for e in case.examples
    ]
    return case


def pack_reversal(reversal: Reversal) -> bytes:
    progress = convert(reversal.progress, _ProgressV1, from_attributes=True)
    return _encode(_ReversalV1(progress, dict(reversal.links), reversal.made, reversal.replaced))


def unpack_reversal(packed: bytes) -> Reversal:
    return convert(msgpack.decode(packed, type=_ReversalV1), Reversal, from_attributes=True)
