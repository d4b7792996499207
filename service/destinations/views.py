"""Tickets as REST shows them."""

from dataclasses import dataclass
from datetime import datetime

from service.runtime.context import Context
from service.store import cases, destinations, entities, links, tickets
from service.store.destinations import DestinationKind
from service.store.tickets import TicketEvent


@dataclass(frozen=True)
class TicketView:
    id: str
    destination: str
    kind: DestinationKind
    event: TicketEvent
    sent: datetime | None
    """Null while its first notice waits."""
    closed: datetime | None
    resolution: str | None
    reference: str | None
    url: str | None


def latest(
    context: Context, entity: str, limit: int, case: str | None, incident: str | None
) -> list[TicketView]:
    with context.database.read() as connection:
        entities.get(connection, entity)
        kinds = {each.id: each.kind for each in destinations.every(connection, entity=entity)}
        about = [incident] if incident else None
        if case and not incident:
            linked = links.of_case(connection, cases.get(connection, entity, case), limit)
            about = [case, *(link.incident for link in linked)]
        found = tickets.latest(connection, entity, limit, about)
    return [
        TicketView(
            *(t.id, t.destination, kinds[t.destination], t.event, t.sent),
            *(None if t.resolution is None else t.ended, t.resolution),
            *(t.reference, t.url),
        )
        for t in found
    ]
