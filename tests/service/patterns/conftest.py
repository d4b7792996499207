import pytest

from alerts.labels.label import Label
from service.entities import policy
from service.labels.imports import import_labels
from service.results.record import record_request
from service.results.summary import ScoredSummary
from tests.service.homes import opened, synced


class Soc:
    """One process of a home that has no model, in which `acme` closes known noise."""

    def __init__(self, context):
        self.context, self.live = context, synced(context)
        if "acme" not in self.live.entities:
            switches = policy.Change.of(closing=True, known_noise=True, audit_rate=0.0)
            policy.add(context, "acme", switches, "admin")

    def score(self, alerts):
        self.live.sync()
        verdicts = self.live.score_stream(alerts)
        self.live.publish()
        record_request(self.context, ScoredSummary.of(verdicts))
        return list(verdicts)

    def closes(self, *alerts):
        return [verdict.action == "close" for verdict in self.score(alerts)]

    def label(self, labels: list[Label], actor="ann"):
        return import_labels(self.context, labels, actor)


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def soc(context):
    return Soc(context)


@pytest.fixture
def context(home):
    with opened(home) as context:
        yield context
