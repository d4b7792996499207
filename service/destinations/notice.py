"""What a destination is told. Nothing here comes from an alert's content or names its user."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from hashlib import blake2b
from typing import Literal

from msgspec import Struct

from alerts.alert import Severity
from service.destinations.matters import CasePart, ListedCase, Matter
from service.store.tickets import Ticket, TicketEvent
from triage.cases.case import Outcome

MOST_CASES = 20
MOST_ADDRESSES = 5
MOST_CHARACTERS = 160


class CaseSummary(Struct, frozen=True):
    id: str
    rule_id: str | None
    rule_name: str | None
    severity: Severity | None
    family: str | None
    risk: float | None
    alerts: int
    sources: list[str]
    destinations: list[str]
    """Both the busiest."""
    outcome: Outcome | None
    """None while it waits for a decision."""
    link: str


class Notice(Struct, frozen=True):
    """A webhook gets this as it is."""

    id: str
    event: TicketEvent | Literal["update", "test"]
    entity: str
    time: datetime
    summary: str
    link: str
    ticket: str
    incident: str | None = None
    alerts: int = 0
    case_count: int = 0
    cases: list[CaseSummary] = []


def compose(
    ticket: Ticket,
    matters: Sequence[Matter],
    parts: Sequence[CasePart],
    spelt_out: Sequence[ListedCase],
    console: str,
    now: datetime,
) -> Notice:
    """The ticket's next notice, which spells out the `most_telling` of its parts.

    `console` is the URL at which people open the console.
    """
    page, alerts = _entity_page(console, ticket.entity), sum(part.alerts for part in parts)
    listed = [_summary(each, page) for each in spelt_out]
    link, incident = page, None
    if matters and ticket.event != "digest":
        first = matters[0]
        link = f"{page}/{'incidents' if first.is_incident else 'cases'}/{first.id}"
        incident = first.id if first.is_incident else None
    return Notice(
        id=f"{ticket.id}-{ticket.notices}",
        event="update" if ticket.sent else ticket.event,
        entity=ticket.entity,
        time=now,
        summary=f"{ticket.entity}: {_headline(ticket, listed, len(parts), alerts)}",
        link=link,
        ticket=ticket.id,
        incident=incident,
        alerts=alerts,
        case_count=len(parts),
        cases=listed,
    )


def trial(notice_id: str, entity: str, console: str, now: datetime) -> Notice:
    summary = f"{entity}: a test notice from soc-triage. Nothing needs doing."
    return Notice(notice_id, "test", entity, now, summary, _entity_page(console, entity), notice_id)


def most_telling(parts: Sequence[CasePart]) -> list[CasePart]:
    """The riskiest case of each rule comes first, so that a flood of one rule hides no other."""
    earlier: Counter[str | None] = Counter()
    places: dict[str, tuple[int, int]] = {}
    for part in sorted(parts, key=_weight, reverse=True):
        rule = part.head.rule_id or part.head.rule_name
        places[part.head.id] = (earlier[rule], len(places))
        earlier[rule] += 1
    return sorted(parts, key=lambda part: places[part.head.id])[:MOST_CASES]


def gist(matters: Iterable[Matter]) -> str:
    """Changes when an update is worth sending: not with each alert, but when they have doubled."""
    return _digest(map(_state, matters))


def gist_of_rules(parts: Iterable[CasePart]) -> str:
    """Changes only when another rule has fired."""
    return _digest({repr(part.head.rule_id or part.head.rule_name) for part in parts})


def lines(notice: Notice, most: int = MOST_CASES) -> list[str]:
    """The notice's cases as plain text. Each line starts with words of ours."""
    found = []
    for case in notice.cases[:most]:
        facts = {
            "Rule": " ".join(filter(None, (case.rule_id, case.rule_name))) or "unnamed",
            "Family": case.family,
            "From": ", ".join(case.sources),
            "To": ", ".join(case.destinations),
            "Alerts": f"{case.alerts:,} in case {case.id}",
            "Risk": None if case.risk is None else f"{case.risk:.2f}",
            "Decided": case.outcome and case.outcome.replace("_", " "),
        }
        found += [*(f"{name}: {value}" for name, value in facts.items() if value), ""]
    if (unlisted := notice.case_count - len(notice.cases[:most])) > 0:
        found += [f"And {_counted(unlisted, 'more case')}.", ""]
    return found[:-1]


def one_line(text: str, most: int = MOST_CHARACTERS) -> str:
    """Without line breaks, or the characters that hide or reorder text."""
    if not (visible := text[: most + 1]).isprintable():
        visible = "".join(c if c.isprintable() else " " for c in visible)
    visible = visible.strip()
    return visible[: most - 1] + "…" if len(text) > most else visible


def _entity_page(console: str, entity: str) -> str:
    return f"{console.rstrip('/')}/#/entities/{entity}"


def _state(matter: Matter) -> str:
    news = blake2b(matter.signals).hexdigest()
    state = (matter.open, matter.outcome, matter.alerts.bit_length())
    return repr((matter.id, news if matter.is_incident else matter.version, state))


def _digest(facts: Iterable[str]) -> str:
    return blake2b("".join(sorted(facts)).encode(errors="replace"), digest_size=8).hexdigest()


def _weight(part: CasePart) -> tuple[float, int, int, str]:
    """Without a model there is no risk, and the sensor's severity must do."""
    risk = 0 if part.head.blind else round(part.risk, 3)
    return risk, part.head.severity, part.alerts, part.head.id


def _summary(listed: ListedCase, page: str) -> CaseSummary:
    part, case, sources, destinations = listed
    # Every alert has a best-fitting family, which says nothing of one that looks harmless.
    family = case.opinion.family if case.suspicious and not case.blind else None
    return CaseSummary(
        id=case.id,
        rule_id=case.rule_id and one_line(case.rule_id),
        rule_name=case.rule_name and one_line(case.rule_name),
        severity=case.severity,
        family=family and one_line(family),
        risk=None if case.blind or case.opinion.risk is None else round(part.risk, 3),
        alerts=part.alerts,
        sources=_busiest(sources),
        destinations=_busiest(destinations),
        outcome=next(iter(part.outcomes)) if len(part.outcomes) == 1 else None,
        link=f"{page}/cases/{case.id}",
    )


def _busiest(counts: Counter[str]) -> list[str]:
    return [one_line(name, 64) for name, _ in counts.most_common(MOST_ADDRESSES)]


def _headline(ticket: Ticket, listed: list[CaseSummary], cases: int, alerts: int) -> str:
    if ticket.event == "suspension":
        return f"closing is suspended: {one_line(ticket.reason or '', 400)}"
    size = f"{_counted(alerts, 'alert')} in {_counted(cases, 'case')}"
    if ticket.event == "digest":
        return f"too many escalations for a notice each: {size}"
    if not listed:
        return f"{ticket.event}, whose cases are no longer kept"
    first = listed[0]
    source = f" from {first.sources[0]}" if first.sources else ""
    return f"{first.rule_name or first.family or first.rule_id or ticket.event}{source} ({size})"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
