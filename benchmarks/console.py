"""How long each console page's requests take, with 150,000 cases and 100 entities' 30 days."""

import argparse
import random
import statistics
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi.testclient import TestClient
from msgspec import UNSET
from msgspec.structs import replace

from service.access import tokens
from service.api.app import create_app
from service.demo.fleet import history, invent
from service.demo.traffic import MIX
from service.entities import policy
from service.labels.imports import import_labels
from service.models import profiles, train
from service.results.record import record
from service.results.summary import ScoredSummary
from service.runtime.context import Context, open_context
from service.runtime.live import Live
from service.store import case_statistics, coverage
from service.store.database import upsert
from triage.verdict import Verdict
from triage.verdicts import Verdicts

ENTITIES = [f"e{number:02}" for number in range(100)]
CASES = 150_000
CLOSED_EVERY = 3
ALERTS_PER_CASE = 3
LABELS = 2600
DAYS = 30
REPEATS = 7
LARGE_INCIDENT = "f" * 16

_BATCH = 1000


def learn(context: Context) -> None:
    """A model, and a profile for every entity. The first has the most labels and cases."""
    labels = history(context.now())[:LABELS]

    def give(entity: str, count: int) -> None:
        own = (replace(x, alert=replace(x.alert, entity=entity)) for x in labels[:count])
        import_labels(context, own, "benchmark")

    give(ENTITIES[0], LABELS)
    train.train_and_publish(context, "benchmark")
    for entity in ENTITIES[1:]:
        give(entity, LABELS // 10)
    profiles.refresh_stale(context)


def file_cases(context: Context, live: Live) -> None:
    """Real verdicts, given ids of their own so that each begins a case. A fifth go to e00.

    Every third case is made a closed one, whatever the model says of it.
    """
    draw, now = random.Random(0), context.now()
    for first in range(0, CASES, _BATCH):
        at = now - timedelta(DAYS * (1 - (first + _BATCH) / CASES))
        alerts = []
        for _ in range(_BATCH):
            entity = ENTITIES[0] if draw.random() < 0.2 else draw.choice(ENTITIES)
            sort = draw.choice(list(MIX))
            alerts += [invent(entity, sort, at, draw).alert for _ in range(ALERTS_PER_CASE)]
        # Nothing closes on policies that were last confirmed over a few seconds ago.
        live.sync()
        verdicts = live.score(alerts)
        for index, verdict in enumerate(verdicts):
            case = first + index // ALERTS_PER_CASE
            if case % CLOSED_EVERY == 0:
                verdict.verdict, verdict.action, verdict.reason = "benign", "close", "classified"
                verdict.audit, verdict.trigger = False, UNSET
            verdict.case, verdict.incident = _case_id(case), _incident_id(verdict, case)
        with context.database.write() as connection:
            record(context, connection, ScoredSummary.of(Verdicts.of(alerts, verdicts)), at)


def fill_coverage(context: Context) -> None:
    """A row for every minute, hour and day that retention keeps, as under constant traffic."""
    now = int(context.now().timestamp())
    with context.database.write() as connection:
        for table, counts in (
            (coverage.coverage, coverage.COUNTS),
            (case_statistics.intake, case_statistics.LANES),
        ):
            values = {column.name: 0 for column in table.c} | dict.fromkeys(counts, 100)
            for span in case_statistics.SPANS:
                kept = min(coverage.KEPT_FOR.get(span, DAYS * 86400), DAYS * 86400)
                starts = range(now - now % span, now - kept, -span)
                for entity in ENTITIES:
                    rows = [values | {"entity": entity, "span": span, "start": s} for s in starts]
                    connection.execute(upsert(connection, table).on_conflict_do_nothing(), rows)


def pages(client: TestClient) -> dict[str, list[str]]:
    own = f"/entities/{ENTITIES[0]}"

    def first(path: str, items: str) -> str:
        return str(client.get(f"/v1{path}").json()[items][0]["id"])

    case = first(f"{own}/cases?lane=escalate&limit=1", "cases")
    incident = first(f"{own}/incidents?offset=5&limit=1", "incidents")
    searches = ("lane=review", "order=count", "order=severity", "reason=novel", "rule=sql")
    tabs = ("labels", "rules", "filter", "misses", "patterns?limit=50", "assets", "destinations")
    return {
        "every page": ["/changes", "/closing", "/entities", "/queue?limit=1"],
        "overview": [
            *(f"/activity?period={period}" for period in ("hour", "day", "week", "month")),
            "/model",
        ],
        "queue": [
            *(f"/queue?{more}" for more in ("", "offset=20000", "severity=high", "assignee=Ana")),
            f"{own}/queue",
            *(f"/cases?status=open&{more}" for more in (*searches, "address=192.0.2.0/25")),
        ],
        "incidents": [
            f"/incidents?status=open&{more}"
            for more in ("", "order=severity", "address=192.0.2.77")
        ],
        "incident": [
            *(f"{own}/incidents/{name}" for name in (incident, LARGE_INCIDENT)),
            f"{own}/tickets?incident={LARGE_INCIDENT}",
        ],
        "closed": [
            f"{whose}/cases?lane=close&order=recent&clock=alert&{more}"
            for whose in ("", own)
            for more in ("", "address=192.0.2.77", "address=192.0.2.0/25")
        ],
        "case": [
            *(
                f"{own}/cases/{case}{part}"
                for part in ("", "?address=192.0.2.77", "/explanation", "/similar")
            ),
            f"{own}/tickets?case={case}",
        ],
        "entity": [
            own,
            *(f"{own}/{tab}" for tab in (*tabs, "activity?period=month", "trail?limit=51")),
            f"{own}/cases?status=open&reason=confusing_cluster&order=count&limit=3",
            f"{own}/report?month={datetime.now(UTC):%Y-%m}",
        ],
        "federation": [
            "/federation",
            f"/federation/runs/{first('/federation', 'runs')}",
            "/models",
        ],
        "admin": ["/tokens", "/trail?limit=51"],
    }


def measure(client: TestClient, path: str) -> tuple[float, float]:
    """The median of wall time and of this process's CPU time, in milliseconds."""
    samples = []
    for _ in range(REPEATS):
        wall, cpu = time.perf_counter(), time.process_time()
        client.get(f"/v1{path}").raise_for_status()
        samples.append((time.perf_counter() - wall, time.process_time() - cpu))
    wall, cpu = map(statistics.median, zip(*samples, strict=True))
    return wall * 1000, cpu * 1000


def run(home: Path) -> None:
    with open_context(home, {}) as context:
        live = Live(context)
        if not policy.overviews(context):
            learn(context)
            policy.update(context, None, policy.Change(closing=True, miss_budget=0.2), "benchmark")
            file_cases(context, live)
            fill_coverage(context)
        live.sync()
        headers = {"Authorization": f"Bearer {tokens.create(context, 'admin', 'benchmark')[1]}"}
        with TestClient(create_app(context, live), headers=headers) as client:
            totals = (
                client.get(f"/v1/cases?{q}").json()["total"]
                for q in ("status=open", "status=closed")
            )
            incidents = client.get("/v1/incidents").json()["total"]
            print("{:,} open cases, {:,} closed ones, {:,} incidents".format(*totals, incidents))
            print(f"{'page':12}{'wall ms':>8}{'CPU ms':>8}  request")
            for page, paths in pages(client).items():
                for path in paths:
                    wall, cpu = measure(client, path)
                    print(f"{page:12}{wall:8.0f}{cpu:8.0f}  {path}")


def _incident_id(verdict: Verdict, case: int) -> str | None:
    """Every escalation is in one. The first entity's latest has some thousand alerts."""
    if verdict.entity == ENTITIES[0] and case >= CASES - 3 * _BATCH:
        return LARGE_INCIDENT
    if verdict.action != "escalate":
        return None
    return random.Random(f"{verdict.entity} {case // 100}").randbytes(8).hex()


def _case_id(number: int) -> str:
    return random.Random(number).randbytes(8).hex()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", type=Path, help="Build the home here, or reuse the one there.")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        run(arguments.home or Path(scratch))


if __name__ == "__main__":
    main()
