"""Cases: alerts of one entity, action and rule with near-identical content, handled as one."""

from collections.abc import Sequence
from typing import Literal, NamedTuple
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


class Example(Struct, gc=False, array_like=True):
    number: int
    """Its place among the case's alerts, from 1. Whoever saw a lower count has not seen it."""
    checksum: int
    urgency: float
    opinion: Opinion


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
        return self.examples[self.slots_by_urgency()[0]].opinion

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
        """With no alert since the last decision, a new one corrects it."""
        return self.review.end if seen > self.review.end else self.review.start


class Arrivals(NamedTuple):
    """One case's share of a batch."""

    alerts: list[Alert]
    verdicts: list[Verdict]

    @property
    def lane(self) -> Lane:
        first = self.verdicts[0]
        return "audit" if first.audit else first.action

    @property
    def urgency(self) -> float:
        return max(map(_urgency, self.verdicts))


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


def _urgency(verdict: Verdict) -> float:
    # What would have closed is the least of an analyst's worries, whatever its risk.
    return (verdict.risk or 0) - (verdict.reason == "shadow")


def _choose_examples(case: Case, arrivals: Arrivals) -> dict[int, Alert]:
    """The first few distinct contents since the last decision, and always the most urgent."""
    kept: dict[int, Alert] = {}
    urgencies = list(map(_urgency, arrivals.verdicts))
    worst = urgencies.index(max(urgencies))
    decided = case.review.end
    waiting = [example for example in case.examples if example.number > decided]
    room = MOST_EXAMPLES - len(waiting)
    # Past the first few dozen, a flood that has shown nothing new is not searched further.
    for at in (worst, *range(min(len(urgencies), 10 * MOST_EXAMPLES))):
        if room <= 0 and (at != worst or urgencies[at] <= max(e.urgency for e in waiting)):
            break
        alert, v = arrivals.alerts[at], arrivals.verdicts[at]
        checksum = _checksum(alert)
        twin = next((e for e in case.examples if e.checksum == checksum), None)
        if twin and twin.number > decided and twin.urgency >= urgencies[at]:
            continue
        opinion = Opinion(v.verdict, v.action, v.reason, v.p_attack, v.zds, v.risk, v.family)
        example = Example(case.count + at + 1, checksum, urgencies[at], opinion)
        if twin is None:
            kept[_place(case, example)] = alert
            waiting.append(example)
        elif twin.number <= decided:
            # It stands for the newcomer too, so a new decision replaces its label.
            twin.number, twin.urgency, twin.opinion = example.number, example.urgency, opinion
            waiting.append(twin)
        else:
            twin.urgency, twin.opinion = example.urgency, opinion
        if at == worst and example.urgency >= max(e.urgency for e in waiting):
            case.preview = alert.content[:PREVIEW_BYTES]
        room = MOST_EXAMPLES - len(waiting)
    return kept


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
