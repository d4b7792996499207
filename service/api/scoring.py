"""Alerts in, verdicts out, and the counts of what became of them."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import msgspec
from fastapi import APIRouter, Request, Response

from alerts.alert import Alert
from service.api import openapi
from service.api.auth import Scorer, Viewer
from service.api.parts import Ctx, EntityName
from service.results import coverage
from service.results.coverage import Coverage
from service.results.record import record_request
from service.results.summary import ScoredSummary
from triage.ocsf import finding
from triage.verdicts import Verdicts

router = APIRouter(prefix="/v1", tags=["scoring"])

_encode = msgspec.json.Encoder().encode


@dataclass(frozen=True)
class FleetCoverage(Coverage):
    entities: list[Coverage]


@router.post("/entities/{entity}/score", openapi_extra=openapi.SCORING, response_class=Response)
async def score(
    entity: EntityName,
    _: Scorer,
    request: Request,
    format: Literal["native", "ocsf"] = "native",  # noqa: A002
    zds_parts: bool = False,
) -> Response:
    """Score one record, an array of them or JSON Lines. The alerts count toward coverage."""
    body = await request.body()
    answer = await asyncio.to_thread(_score, request, entity, body, format == "ocsf", zds_parts)
    return Response(answer, media_type="application/json")


def score_and_record(
    request: Request, alerts: Sequence[Alert], zds_parts: bool = False
) -> Verdicts:
    shared = request.app.state
    verdicts: Verdicts = shared.live.score_stream(alerts, zds_parts)
    summary = ScoredSummary.of(verdicts)
    # Nothing is answered before it is stored: an alert closed without a trace could hide a miss.
    shared.live.publish()
    record_request(shared.context, summary)
    shared.metrics.observe(summary)
    return verdicts


def _score(request: Request, entity: str, body: bytes, as_ocsf: bool, zds_parts: bool) -> bytes:
    shared = request.app.state
    now = shared.context.now()
    batch = shared.reader.body(body, entity, now)
    verdicts = score_and_record(request, batch.alerts, zds_parts)
    shown = [finding(verdict, now) for verdict in verdicts] if as_ocsf else list(verdicts)
    return _encode({"verdicts": shown, "errors": batch.errors, "skipped": batch.skipped})


@router.get("/entities/{entity}/coverage")
def entity_coverage(
    entity: EntityName,
    _: Viewer,
    context: Ctx,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Coverage:
    """What became of the entity's alerts, by arrival time. By default, of the last 24 hours."""
    return coverage.measure(context, (entity,), since, until)[1][0]


@router.get("/coverage")
def fleet_coverage(
    token: Viewer, context: Ctx, since: datetime | None = None, until: datetime | None = None
) -> FleetCoverage:
    """The same for every entity that the token may see, and their sum."""
    total, each = coverage.measure(context, token.entities, since, until)
    return FleetCoverage(**vars(total), entities=each)
