"""Finds cases, and shows one in full."""

from dataclasses import dataclass, replace
from heapq import nlargest

from alerts.errors import TriageError
from service.cases import examples
from service.cases.team import MOST_COMMENTS
from service.cases.views import CaseView, ExampleView, case_view, example_view, preview
from service.runtime.context import Context
from service.store import (
    case_search,
    cases,
    comments,
    decisions,
    entities,
    links,
    occurrences,
)
from service.store.case_search import CaseSearch, Order
from service.store.comments import Comment
from service.store.decisions import Decision
from service.store.errors import ConflictError
from triage.cases import tags
from triage.cases.case import MOST_ADDRESSES, OTHERS, Case
from triage.engine import Engine
from triage.explain.explanation import similarities

MOST_SIMILAR = 10

_CANDIDATES = 100
_SOURCES_SOUGHT = 10
_HISTORY = 100


@dataclass(frozen=True)
class CasePage:
    total: int
    cases: list[CaseView]


@dataclass(frozen=True)
class CaseDetail(CaseView):
    examples: tuple[ExampleView, ...] = ()
    """The most urgent first."""
    decisions: tuple[Decision, ...] = ()
    comments: tuple[Comment, ...] = ()
    incidents: tuple[str, ...] = ()
    """The latest first."""


@dataclass(frozen=True)
class SimilarCase:
    case: CaseView
    similarity: float | None
    """The cosine between the two cases' nearest examples. Null without a model to compare by."""
    shared_sources: list[str]


def require_entity(context: Context, entity: str) -> None:
    with context.database.read() as connection:
        entities.get(connection, entity)


def find(context: Context, search: CaseSearch, order: Order, limit: int, offset: int) -> CasePage:
    """In a search by address, a case's preview is of that address's latest alert."""
    with context.database.read() as connection:
        found = case_search.find(connection, search, order, limit, offset)
        last_page = len(found) < limit and (found or not offset)
        total = offset + len(found) if last_page else case_search.count(connection, search)
        sought = [text for address in search.addresses for text in tags.sought(address)]
        own = occurrences.latest_alerts(connection, [c.id for c in found], sought) if sought else {}
    previews = {key: preview(alert.evidence, alert.content) for key, alert in own.items()}
    views = map(case_view, found)
    return CasePage(total, [replace(v, preview=previews.get(v.id, v.preview)) for v in views])


def detail(
    context: Context,
    entity: str,
    case_id: str,
    address: str | None = None,
    incident: str | None = None,
) -> CaseDetail:
    """With an address or an incident, the examples are that one's own alerts."""
    if address and incident:
        raise TriageError("give `address` or `incident`, not both")
    with context.database.read() as connection:
        case = cases.get(connection, entity, case_id)
        if address:
            shown = examples.of_address(connection, case, address)
        elif incident:
            shown = examples.of_incident(connection, case, incident)
        else:
            shown = examples.usual(connection, case)
        history = decisions.latest(connection, _HISTORY, entity=entity, case_id=case.id)
        written = comments.latest(connection, MOST_COMMENTS, entity=entity, case_id=case.id)
        linked = [] if case.blind else links.of_case(connection, case, _HISTORY)
    return CaseDetail(
        **vars(case_view(case, MOST_ADDRESSES)),
        examples=tuple(example_view(one, case.blind) for one in shown),
        decisions=tuple(part for part in history if not (case.blind and part.incident)),
        comments=tuple(written),
        incidents=tuple(link.incident for link in linked),
    )


def require_sighted(case: Case) -> None:
    if case.blind:
        raise ConflictError(
            "this is an audit draw: the model's opinion is shown once it is decided"
        )


def similar_closed(
    context: Context, engine: Engine, entity: str, case_id: str
) -> list[SimilarCase]:
    """Other closed cases of the same rule or from the same sources: where to look after a miss."""
    with context.database.read() as connection:
        case = cases.get(connection, entity, case_id)
        require_sighted(case)
        sources = nlargest(
            _SOURCES_SOUGHT, case.sources.keys() - {OTHERS}, case.sources.__getitem__
        )
        searches = [CaseSearch(entity, "closed", rule_id=case.rule_id)]
        exact = [source for source in sources if "/" not in source]
        searches += [CaseSearch(entity, "closed", addresses=exact)] if exact else []
        others = {
            other.id: other
            for search in searches
            for other in case_search.find(connection, search, "recent", _CANDIDATES)
            if other.id != case.id
        }
        alerts = cases.alerts_of(connection, entity, [case.id, *others])
    own = alerts.pop(case.id)[case.slots_by_urgency()[0]]
    alike = [(key, alert) for key in others for alert in alerts[key] if alert.kind == own.kind]
    nearest: dict[str, float] = {}
    if bundle := engine.bundles.get(own.kind):
        cosines = similarities(bundle, own, [alert for _, alert in alike]).tolist()
        for (key, _), cosine in zip(alike, cosines, strict=True):
            nearest[key] = max(round(cosine, 4), nearest.get(key, 0))
    found = [
        SimilarCase(case_view(other), nearest.get(key), [s for s in sources if s in other.sources])
        for key, other in others.items()
    ]
    return nlargest(MOST_SIMILAR, found, lambda s: (s.similarity or 0) + bool(s.shared_sources) / 2)
