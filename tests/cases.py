"""Alerts with verdicts that a test dictates, so that it depends on no model."""

from datetime import UTC, datetime, timedelta
from itertools import count

import numpy as np
from fastapi.testclient import TestClient

from alerts.alert import Alert, Details
from service.api.app import create_app
from service.results.record import record_request
from service.results.summary import ScoredSummary
from tests.fleet import KEY
from tests.service.homes import bearer, synced
from triage.names import with_cases
from triage.verdict import Verdict
from triage.verdicts import Verdicts

START = datetime(2026, 3, 2, 9, tzinfo=UTC)

_ids = count()


def judged(content=b"GET / HTTP/1.1", rule="1", minute=0, entity="e", **more):
    """An alert and its verdict. `more` are fields of either."""
    said = {name: more.pop(name) for name in [*more] if name in Details.__struct_fields__}
    details = Details("native", rule, **{"src_ip": "192.0.2.1"} | said)
    time = (START + timedelta(minutes=minute)).strftime("%Y-%m-%dT%H:%M:%S.000Z")
    evidence = "payload" if content else "metadata"
    alert = Alert(str(next(_ids)), entity, details, evidence, content, time)
    attack = more.get("action") == "escalate"
    usual = {
        "verdict": "attack" if attack else "benign",
        "action": "review",
        "audit": False,
        "reason": "classified" if attack else "unproven",
        "family": None,
        "p_attack": 0.9 if attack else 0.1,
        "zds": 0.1,
        "risk": 0.9 if attack else 0.1,
        "case": "0",
        "model": None,
        "profile": None,
        "pattern": "000000000000000a",
    }
    known = {"id": alert.id, "entity": entity, "time": time, "evidence": evidence}
    verdict = Verdict(**known, alert=details, **usual | more)
    drawn = with_cases(KEY, Verdicts.of([alert], [verdict]), np.zeros(1, np.bool_))
    verdict.case = drawn[0].case
    return alert, verdict


def by_column(*pairs):
    return Verdicts.of(*zip(*pairs, strict=True))


def file(context, *pairs):
    """Record them as one batch. Returns the first one's case."""
    record_request(context, ScoredSummary.of(by_column(*pairs)))
    return pairs[0][1].case


def signed_in(context, role="admin", *entities):
    headers = bearer(context, role, *entities)
    return TestClient(create_app(context, synced(context)), "http://test/v1", headers=headers)
