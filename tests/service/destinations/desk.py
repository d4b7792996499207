"""A home with a clock that tests move, and the steps that its tests share."""

from dataclasses import replace
from datetime import timedelta

from msgspec import structs

from service.destinations import delivery, manage
from service.incidents import decisions
from service.results.record import record
from service.results.summary import ScoredSummary
from service.store import cases, incidents
from tests.service.homes import alerts, synced
from triage.verdicts import Verdicts

INCIDENT = "00000000000000a1"


class Desk:
    def __init__(self, context, now=None):
        self.now = now or context.now()
        self.context = replace(context, now=lambda: self.now)
        self.live = synced(context)
        self._seed = 0

    def add(self, stand_in, entity="bank", **more):
        form = manage.DestinationForm.of(**stand_in.form | more)
        return manage.add(self.context, entity, form, "test", public_only=False)

    def score(self, count=1, traffic="traversal", entity="bank", **details):
        """Alerts with their verdicts, which a test may change before it has them recorded."""
        self._seed += 1
        details = {"src_ip": "192.0.2.7", "rule_id": "930100"} | details
        batch = [
            structs.replace(alert, details=structs.replace(alert.details, **details))
            for alert in alerts(entity, traffic, count, self._seed)
        ]
        return batch, self.live.score(batch)

    def record(self, batch, verdicts, **said):
        for verdict in verdicts:
            for name, value in said.items():
                setattr(verdict, name, value)
        with self.context.database.write() as connection:
            record(
                self.context, connection, ScoredSummary.of(Verdicts.of(batch, verdicts)), self.now
            )
        return verdicts

    def attack(self, count=1, incident=INCIDENT, risk=0.9, **details):
        """Escalations in one case for each rule, whatever the model makes of them."""
        batch, verdicts = self.score(count, **details)
        case = f"{batch[0].entity}{batch[0].details.rule_id}".encode().hex()[-16:].zfill(16)
        said = {"verdict": "attack", "action": "escalate", "reason": "classified", "risk": risk}
        opens = {"trigger": "escalation"} if incident else {}
        self.record(batch, verdicts, case=case, incident=incident, **said, **opens)
        return case

    def wait(self, seconds=60):
        """Give every destination its turns, now and after that long."""
        for step in (0, seconds):
            self.now += timedelta(seconds=step)
            for destination in delivery.pending(self.context):
                delivery.Turn(self.context, destination).take()

    def incident(self, name=INCIDENT):
        with self.context.database.read() as connection:
            return incidents.get(connection, "bank", name)

    def case(self, name):
        with self.context.database.read() as connection:
            return cases.get(connection, "bank", name)

    def decide(self, outcome, name=INCIDENT):
        request = decisions.IncidentDecisionRequest(outcome=outcome)
        return decisions.decide_incident(self.context, "bank", name, request, "an analyst")

    def listed(self):
        return manage.every(self.context, "bank")
