"""Cases: alerts of one entity, action and rule with near-identical content, handled as one."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Literal
from zlib import crc32

from msgspec import Struct

from alerts.alert import Alert, Evidence, Severity
from triage.verdict import Action, Call, Reason, Verdict

Lane = Literal["escalate", "review", "close", "audit"]
Status = Literal["open", "closed", "decided"]
Outcome = Literal["attack", "false_positive", "authorised"]

MOST_EXAMPLES = 4
MOST_ADDRESSES = 1000
"""Of sources, and of destinations. Alerts from any more are counted under `OTHERS`."""
OTHERS = "*"
PREVIEW_BYTES = 200

_MOST_NAMES = 50
_SEARCHED_FOR_EXAMPLES = 32
_UNKNOWN_RISK = 0.5


class Opinion(Struct, frozen=True, gc=False, array_like=True):
    """What the engine said of one alert."""

    verdict: Call
    action: Action
    reason: Reason
    p_attack: float | None
    zds: float | None
    risk: float | None
    family: str | None


_opinion = attrgetter(*Opinion.__struct_fields__)


class Example(Struct, gc=False, array_like=True):
    number: int
    """Its place among the case's alerts, from 1. Whoever saw a lower count has not seen it."""
    checksum: int
    urgency: float
    opinion: Opinion


_urgency = attrgetter("urgency")


class Review(Struct, frozen=True, gc=False, array_like=True):
    """The latest decision: it covered the alerts numbered above `start`, up to `end`."""

    start: int = 0
    end: int = 0
    outcome: Outcome | None = None


class Case(Struct, gc=False, array_like=True):
    id: str
    entity: str
    lane: Lane
    rule_id: str | None
    rule_name: str | None
    severity: Severity | None
    evidence: Evidence
    first_seen: float
    last_seen: float
    """Both by arrival, in epoch seconds."""
    count: int = 0
    preview: bytes = b""
    review: Review = Review()
    examples: list[Example] = []
    """By slot. The alerts themselves are stored apart, since they are large and seldom change."""
    sources: dict[str, int] = {}
    destinations: dict[str, int] = {}
    sensors: dict[str, int] = {}
    families: dict[str, int] = {}
    reasons: dict[str, int] = {}

    @property
    def status(self) -> Status:
        """An alert that joins a decided case opens it again: nobody has seen that one."""
        if self.count == self.review.end:
            return "decided"
        return "closed" if self.lane == "close" else "open"

    @property
    def blind(self) -> bool:
        """An audit is worth nothing if the analyst knows what the model thinks."""
        return self.lane == "audit" and self.review.outcome is None

    @property
    def opinion(self) -> Opinion:
        """Of the most urgent alert that awaits a decision, or else that the last one covered."""
        start = self._start(self.count)
        return max([e for e in self.examples if e.number > start], key=_urgency).opinion

    @property
    def rank(self) -> float:
        """Its place in the queue, which must not give away the risk of an audit draw."""
        risk = None if self.blind else self.opinion.risk
        return _UNKNOWN_RISK if risk is None else risk

    def slots_by_urgency(self) -> list[int]:
        """Those that a decision would label come first."""
        start = self._start(self.count)
        keys = [(example.number <= start, -example.urgency) for example in self.examples]
        return sorted(range(len(keys)), key=keys.__getitem__)

    def decidable(self, seen: int) -> list[int]:
        """The slots that a decision labels, if it was made when the count stood at `seen`."""
        start = self._start(seen)
        return [slot for slot, e in enumerate(self.examples) if start < e.number <= seen]

    def decide(self, outcome: Outcome, seen: int) -> None:
        self.review = Review(self._start(seen), seen, outcome)

    def _start(self, seen: int) -> int:
        """With no example since the last decision, a new one takes that decision's place."""
        start, end = self.review.start, self.review.end
        return end if end and any(end < e.number <= seen for e in self.examples) else start


class Arrivals(Struct, gc=False):
    """One case's share of a batch."""

    alerts: list[Alert]
    verdicts: list[Verdict]

    @property
    def lane(self) -> Lane:
        first = self.verdicts[0]
        return "audit" if first.audit else first.action

    @property
    def urgencies(self) -> list[float]:
        """Risk, except that what would have closed comes after all that would not."""
        return [(verdict.risk or 0.0) - (verdict.reason == "shadow") for verdict in self.verdicts]


def group(alerts: Sequence[Alert], verdicts: Sequence[Verdict]) -> dict[str, Arrivals]:
    groups: dict[str, Arrivals] = {}
    for alert, verdict in zip(alerts, verdicts, strict=True):
        if own := groups.get(verdict.case):
            own.alerts.append(alert)
            own.verdicts.append(verdict)
        else:
            groups[verdict.case] = Arrivals([alert], [verdict])
    return groups


def begin(arrivals: Arrivals, now: float) -> Case:
    """An empty case for these alerts to join."""
    first, details = arrivals.verdicts[0], arrivals.verdicts[0].alert
    rule = (details.rule_id, details.rule_name, details.severity)
    return Case(first.case, first.entity, arrivals.lane, *rule, first.evidence, now, now)


def join(case: Case, arrivals: Arrivals, now: float) -> dict[int, Alert]:
    """Add alerts to a case. Returns those that became examples, by slot."""
    if case.lane == "audit" and case.count and _all_shown(case, arrivals.alerts):
        return {}
    kept = _choose_examples(case, arrivals)
    _tally(case, arrivals.verdicts)
    case.count += len(arrivals.alerts)
    case.last_seen = max(case.last_seen, now)
    return kept


def _all_shown(case: Case, alerts: list[Alert]) -> bool:
    """A replay draws the same alert again, and it is still one alert."""
    return set(map(_checksum, alerts)) <= {e.checksum for e in case.examples}


def _checksum(alert: Alert) -> int:
    """Without content, only the port tells one alert of a rule from another."""
    return crc32(alert.content) if alert.content else alert.details.dest_port or 0


def _choose_examples(case: Case, arrivals: Arrivals) -> dict[int, Alert]:
    """The first few distinct contents since the last decision, and always the most urgent."""
    alerts, urgencies = arrivals.alerts, arrivals.urgencies
    waiting = {e.checksum: e.urgency for e in case.examples if e.number > case.review.end}
    chosen: dict[int, int] = {}
    highest = max(urgencies)
    if not waiting or highest > max(waiting.values()):
        worst = urgencies.index(highest)
        chosen[_checksum(alerts[worst])] = worst
        case.preview = alerts[worst].content[:PREVIEW_BYTES]
    held = {*waiting, *chosen}
    for at, alert in enumerate(alerts[:_SEARCHED_FOR_EXAMPLES]):
        if len(held) >= MOST_EXAMPLES:
            break
        if (checksum := _checksum(alert)) not in held:
            held.add(checksum)
            chosen[checksum] = at
    kept = {}
    for checksum, at in chosen.items():
        opinion = Opinion(*_opinion(arrivals.verdicts[at]))
        example = Example(case.count + at + 1, checksum, urgencies[at], opinion)
        if not _stand_in(case, example):
            kept[_place(case, example)] = alerts[at]
    return kept


def _stand_in(case: Case, new: Example) -> bool:
    """An example of the same content stands for the newcomer, so a new label replaces its old."""
    for example in case.examples:
        if example.checksum == new.checksum:
            example.urgency, example.opinion = new.urgency, new.opinion
            if example.number <= case.review.end:
                example.number = new.number
            return True
    return False


def _place(case: Case, example: Example) -> int:
    """A free slot, else that of a decided example, else that of the least urgent."""
    examples, decided = case.examples, case.review.end
    if len(examples) < MOST_EXAMPLES:
        examples.append(example)
        return len(examples) - 1
    worth = [(held.number > decided, held.urgency) for held in examples]
    slot = worth.index(min(worth))
    examples[slot] = example
    return slot


def _tally(case: Case, verdicts: list[Verdict]) -> None:
    sources, destinations, sensors = case.sources, case.destinations, case.sensors
    families, reasons = case.families, case.reasons
    # This runs for every alert that a worker reads, so it is spelt out and calls nothing.
    for verdict in verdicts:
        details = verdict.alert
        reasons[verdict.reason] = reasons.get(verdict.reason, 0) + 1
        if name := details.src_ip:
            sources[name] = sources.get(name, 0) + 1
        if name := details.dest_ip:
            destinations[name] = destinations.get(name, 0) + 1
        if name := details.sensor:
            sensors[name] = sensors.get(name, 0) + 1
        if name := verdict.family:
            families[name] = families.get(name, 0) + 1
    _cut(sources, MOST_ADDRESSES)
    _cut(destinations, MOST_ADDRESSES)
    _cut(sensors, _MOST_NAMES)


def _cut(counts: dict[str, int], most: int) -> None:
    if len(counts) > most:
        others = counts.pop(OTHERS, 0)
        while len(counts) > most:
            others += counts.popitem()[1]
        counts[OTHERS] = others
