"""Adds alerts to a case: which of them it shows, and whether they bring it back to the queue."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from alerts.alert import Alert
from encoders.kernel import Bools, Ints
from triage.cases import tags
from triage.cases.case import (
    DISMISSALS,
    MOST_ADDRESSES,
    OTHERS,
    PREVIEW_BYTES,
    WOULD_CLOSE,
    Case,
    Example,
)
from triage.cases.incident import higher_severity
from triage.cases.sampling import DISTINCT_CONTENTS, MOST_PATTERNS, NOT_KEPT
from triage.cases.update import Candidate, CaseUpdate, KeptAlert, Occurrences

MOST_EXAMPLES = 8
MOST_BARE_EXAMPLES = 16
"""Of alerts without content, each of which is one line to read."""
MOST_UNVOUCHED = 50
"""A dismissed case comes back after this many repeats that are not known noise. They would
otherwise pile up unseen, and a second dismissal is what makes a young pattern known."""

_MOST_SENSORS = 50
_MOST_OFFERED = 4 * MOST_BARE_EXAMPLES
_NO_PLACES = np.zeros(0, np.int64)
_RISKIER = 0.2
"""An alert whose risk is this far above all that people dismissed is something new."""
_DISMISSAL_SECONDS = 6 * 3600
"""For so long a dismissal covers alerts that are neither known noise nor the very same content.
If it lasted, it would mute a rare rule, and the next alert of that may be the attack."""
_PAUSE_SECONDS = 86_400
"""An attack that goes on after so long a silence is something new."""


class Joined(NamedTuple):
    """What an update changed, beside the case itself."""

    examples: dict[int, Alert]
    """The alerts that became examples, by slot."""
    tags: list[str]
    news: Ints
    """The places, among the update's occurrences, of those that brought something new."""


def seconds(time: str | None, now: float) -> float:
    """An alert's own time. One that has none goes by its arrival."""
    return datetime.fromisoformat(time).timestamp() if time else now


def begin(update: CaseUpdate, now: float) -> Case:
    """An empty case for these alerts to join."""
    alert = update.worst.kept.alert
    kind = (update.case, update.entity, update.lane, update.suspicious)
    rule = (alert.details.rule_id, alert.details.rule_name, alert.details.severity)
    time = seconds(alert.time, now)
    return Case(*kind, *rule, alert.evidence, now, now, time, time)


def join(case: Case, update: CaseUpdate, batch: Occurrences, entering: Bools, now: float) -> Joined:
    """`entering` flags the batch's occurrences whose incident has no alert of their case yet."""
    if case.lane == "audit" and case.count:
        return Joined({}, [], _NO_PLACES)
    strangers = _strangers(case, update, batch, entering[update.rows])
    departures = list(_departures(case, update)) if case.count else []
    dismissed = case.outcome in DISMISSALS
    unknown = [c for c in _variety(update) if c.reason not in WOULD_CLOSE] if dismissed else []
    if dismissed and case.status == "decided":
        departures += _overdue(case, update, unknown)
    is_news = strangers & ~batch.would_close[update.rows]
    for new in departures:
        is_news[new.occurrence] |= new.reason not in WOULD_CLOSE
    [news] = is_news.nonzero()
    was_decided = case.count > 0 and case.status == "decided"
    waits = not was_decided or len(news) > 0 or case.lane == "close"

    if case.covered:
        offered = departures + _worst_of(strangers, update, batch) + unknown * waits
        case.outside += 0 in batch.rows["incident"][update.rows][news]
    else:
        offered = list(_variety(update))
        case.outside += update.outside
    examples = _choose_examples(case, None if was_decided else update.worst, offered)
    new_tags = _tally(case, update)
    case.count += update.count
    if not waits:
        case.covered = case.count
    elif case.waiting_since is None:
        case.waiting_since = now
    if len(news):
        case.newest = case.count
    case.version += bool(examples) or (was_decided and waits)
    case.last_seen = max(case.last_seen, now)
    case.first_alert = min(case.first_alert, update.first)
    case.last_alert = max(case.last_alert, update.last)
    return Joined(examples, new_tags, news)


def show(case: Case, number: int, kept: KeptAlert) -> int:
    """Make an alert an example that waits for a decision. Returns its slot."""
    alert = kept.alert
    example = Example(number, _checksum(alert), kept.pattern, kept.opinion)
    examples, waiting = case.examples, case.waiting()
    if not waiting or example.urgency > max(held.urgency for held in waiting):
        case.preview = alert.content[:PREVIEW_BYTES]
    case.severity = higher_severity(case.severity, alert.details.severity)
    twins = [slot for slot, held in enumerate(examples) if _is_twin(held, example)]
    if not twins and len(examples) < _room(case):
        examples.append(example)
        return len(examples) - 1
    # The example that was decided longest ago makes way, or else the least urgent.
    worth = [(not held.decided_in, held.decided_in, held.urgency) for held in examples]
    slot = twins[0] if twins else worth.index(min(worth))
    examples[slot] = example
    return slot


def _room(case: Case) -> int:
    return MOST_BARE_EXAMPLES if case.evidence == "metadata" else MOST_EXAMPLES


def _is_twin(held: Example, new: Example) -> bool:
    """A decided example is no twin: its label is about its own alert, and must stay."""
    same = (held.checksum, held.pattern) == (new.checksum, new.pattern)
    return held.number == new.number or (same and not held.decided_in)


def _checksum(alert: Alert) -> int:
    """Without content, only the port tells one alert of a rule from another."""
    if not alert.content:
        return alert.details.dest_port or 0
    return int.from_bytes(blake2b(alert.content, digest_size=8).digest())


def _strangers(case: Case, update: CaseUpdate, batch: Occurrences, entering: Bools) -> Bools:
    """Which of the update's occurrences have a party or an incident that the case has not had."""
    if not case.count:
        return np.ones(len(entering), np.bool_)
    had = (case.sources, case.destinations, case.hosts, case.users)
    for role, (known, named) in enumerate(zip(had, update.tallies, strict=False)):
        if named and (new := named.keys() - known):
            names = batch.parties[update.rows, role].tolist()
            entering = entering | np.frombuffer(bytes(map(new.__contains__, names)), np.bool_)
    return entering


def _worst_of(chosen: Bools, update: CaseUpdate, batch: Occurrences) -> list[Candidate]:
    """The update's own most urgent alert stands in for an occurrence that has kept none."""
    numbers = batch.rows["worst"][update.rows][chosen].tolist()
    return [update.worst if at == NOT_KEPT else batch.candidates[at] for at in numbers]


def _departures(case: Case, update: CaseUpdate) -> Iterator[Candidate]:
    """The alerts that a decision on the case cannot be taken to cover, whoever sent them."""
    outcomes = {case.outcome, *(example.outcome for example in case.examples)}
    if outcomes.isdisjoint(DISMISSALS):
        if case.outcome and update.first > case.last_alert + _PAUSE_SECONDS:
            yield update.worst
        return
    if update.worst.urgency > max(example.urgency for example in case.examples) + _RISKIER:
        yield update.worst
    labelled = {example.checksum for example in case.examples if example.outcome}
    yield from (c for c in update.unusual if _checksum(c.kept.alert) not in labelled)
    known = {None, *case.patterns}
    yield from (c or update.worst for name, c in update.patterns.items() if name not in known)


def _overdue(case: Case, update: CaseUpdate, unknown: list[Candidate]) -> list[Candidate]:
    """Counts the repeats that are not known noise. Returns some once a dismissal has run out."""
    reasons = update.tallies.reasons
    more = sum(count for reason, count in reasons.items() if reason not in WOULD_CLOSE)
    case.unvouched += more
    found = (unknown or [update.worst]) if more else []
    if case.unvouched >= MOST_UNVOUCHED:
        return found
    if update.last < case.decided_at + _DISMISSAL_SECONDS:
        return []
    labelled = {example.checksum for example in case.examples if example.outcome}
    alerts = ((candidate, candidate.kept.alert) for candidate in found)
    return [c for c, alert in alerts if not alert.content or _checksum(alert) not in labelled]


def _variety(update: CaseUpdate) -> Iterator[Candidate]:
    yield from filter(None, update.patterns.values())
    yield from update.contents


def _choose_examples(
    case: Case, worst: Candidate | None, offered: list[Candidate]
) -> dict[int, Alert]:
    """One alert of each pattern, a few of different content, and always the most urgent."""
    chosen = {}
    worst = max([*filter(None, [worst]), *offered], key=lambda c: c.urgency, default=None)
    if worst and all(worst.urgency > example.urgency for example in case.uncovered()):
        kept = worst.kept
        chosen[show(case, case.count + worst.number, kept)] = kept.alert
    shown, room = case.uncovered(), _room(case)
    if len(shown) >= room:
        return chosen
    patterns = {example.pattern for example in shown}
    for candidate in sorted(offered, key=lambda c: c.reason in WOULD_CLOSE)[:_MOST_OFFERED]:
        if candidate.pattern not in patterns or (
            len(shown) < DISTINCT_CONTENTS and _differs(candidate, shown)
        ):
            kept = candidate.kept
            chosen[show(case, case.count + candidate.number, kept)] = kept.alert
            if len(shown := case.uncovered()) >= room:
                break
            patterns = {example.pattern for example in shown}
    return chosen


def _differs(candidate: Candidate, shown: list[Example]) -> bool:
    """Whether no example of its pattern has its content."""
    own = (candidate.pattern, _checksum(candidate.kept.alert))
    return own not in [(example.pattern, example.checksum) for example in shown]


def _tally(case: Case, update: CaseUpdate) -> list[str]:
    """Add the update's counts to the case's. Returns the tags of the names that are new."""
    known, more = set(case.patterns), update.tallies
    patterns = [name for name in update.patterns if name and name not in known]
    case.patterns = (case.patterns + patterns)[-MOST_PATTERNS:]
    _add(case.sensors, more.sensors, _MOST_SENSORS)
    return [
        *map(tags.of_address, _add(case.sources, more.sources)),
        *map(tags.of_address, _add(case.destinations, more.destinations)),
        *map(tags.of_address, _add(case.hosts, more.hosts)),
        *map(tags.of_user, _add(case.users, more.users)),
        *map(tags.of_opinion, _add(case.families, more.families)),
        *map(tags.of_opinion, _add(case.reasons, more.reasons)),
    ]


def _add(counts: dict[str, int], more: Mapping[str, int], most: int = MOST_ADDRESSES) -> list[str]:
    """Returns the names that `counts` did not have."""
    if not counts and len(more) <= most:
        counts.update(more)
        return list(more)
    new = []
    for name, count in more.items():
        if name in counts:
            counts[name] += count
        elif (listed := name if len(counts) < most else OTHERS) in counts:
            counts[listed] += count
        else:
            counts[listed] = count
            new.append(listed)
    return new
