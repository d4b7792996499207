"""An incident's status follows its links: it is open while the alerts of any of them wait."""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import Connection

from service.store import incidents, links, state
from triage.cases.case import DISMISSALS, Outcome
from triage.cases.incident import Incident

_STRONGEST_FIRST: tuple[Outcome, ...] = ("attack", "duplicate", "authorised", "false_positive")
"""Only an incident of which every part was dismissed releases its hosts."""


def restate(
    connection: Connection, entity: str, ids: Collection[str]
) -> list[tuple[Incident, bool]]:
    """Call it after saving links. Returns each that changed state, and whether it was open."""
    keys = {(entity, name) for name in ids}
    linked = defaultdict(list)
    for link in links.of_incidents(connection, entity, ids):
        linked[link.incident].append(link)
    found, changed = incidents.load(connection, keys), []
    for incident in found:
        before, was_released = (incident.status, incident.outcome), _is_released(incident)
        own = linked[incident.id]
        incident.version += 1
        incident.status = "open" if any(link.pending for link in own) else "decided"
        outcomes = {link.outcome for link in own}
        incident.outcome = next((o for o in _STRONGEST_FIRST if o in outcomes), None)
        incident.investigating &= incident.status == "open"
        if _is_released(incident) != was_released:
            state.announce(connection)
        if before != (incident.status, incident.outcome) and "decided" in (
            before[0],
            incident.status,
        ):
            changed.append((incident, before[0] == "open"))
    incidents.save(connection, found)
    return changed


def _is_released(incident: Incident) -> bool:
    return incident.status == "decided" and incident.outcome in DISMISSALS
