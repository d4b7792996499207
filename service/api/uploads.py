"""Whole files of alerts or labels, as the console uploads them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, get_args

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from alerts.columns import Columns, renames_from
from alerts.errors import LimitError, TriageError
from alerts.files.sources import decompressed, pieces
from alerts.labels.outcomes import Vocabulary
from alerts.limits import MIB
from alerts.reading import Batch, Reader
from service.api.auth import Admin, Analyst
from service.api.parts import Ctx, EntityName
from service.api.scoring import score_and_record
from service.config.values import zone_named
from service.entities import policy
from service.labels.uploads import ImportedFile, import_upload
from triage.verdict import Action

router = APIRouter(prefix="/v1/entities/{entity}/uploads", tags=["uploads"])

MAX_UNPACKED_BYTES = 256 * MIB
MAX_RECORDS = 200_000

_ERRORS_SHOWN = 5
_FILE = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class FileOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    map: list[str] = Field([], description="Like `rule_name=Signature`. Repeatable.")
    day_first: bool | None = None

    def columns(self) -> Columns:
        return Columns(renames_from(self.map), day_first=self.day_first)


class LabelFileOptions(FileOptions):
    attack: list[str] = Field([], description="A label of yours that means attack.")
    benign: list[str] = []
    authorised: list[str] = []
    skip: list[str] = []


@dataclass(frozen=True)
class UnreadableLine:
    line: int
    error: str


@dataclass
class ScoredFile:
    alerts: int = 0
    actions: dict[Action, int] = field(default_factory=dict)
    skipped: int = 0
    """Events that are not alerts."""
    unreadable: int = 0
    errors: list[UnreadableLine] = field(default_factory=list)
    """The first few."""


@router.post("/alerts", openapi_extra=_FILE)
async def upload_alerts(
    entity: EntityName,
    _: Analyst,
    options: Annotated[FileOptions, Query()],
    request: Request,
    context: Ctx,
) -> ScoredFile:
    """Score and record a file's alerts. The answer counts them, and holds no verdict."""
    settings, columns = context.settings, options.columns()
    columns.check_entity_source(entity, None)
    reader = Reader(zone_named(settings.sensor_zone), None, settings.passthrough, columns)

    def score(file: bytes) -> ScoredFile:
        policy.overview(context, entity)

        def batches() -> Iterator[Batch]:
            return reader.batches(_unpacked(file), entity, context.now())

        # Read twice, so that a file which fails halfway leaves no half in the queue.
        summary = _survey(batches())
        columns.check_met()
        actions = Counter(dict.fromkeys(get_args(Action), 0))
        for batch in batches():
            actions.update(score_and_record(request, batch.alerts).action.rows())
        summary.actions = dict(actions)
        return summary

    return await run_in_threadpool(score, await request.body())


@router.post("/labels", openapi_extra=_FILE)
async def upload_labels(
    entity: EntityName,
    token: Admin,
    options: Annotated[LabelFileOptions, Query()],
    request: Request,
    context: Ctx,
) -> ImportedFile:
    """Import a file of past decisions: all of them, or after an error none."""
    words = Vocabulary(
        tuple(options.attack), tuple(options.benign), tuple(options.skip), tuple(options.authorised)
    )

    def store(file: bytes) -> ImportedFile:
        policy.overview(context, entity)
        for _ in _unpacked(file):
            pass
        return import_upload(context, entity, file, options.columns(), words, token.actor)

    return await run_in_threadpool(store, await request.body())


def _unpacked(file: bytes) -> Iterator[bytes]:
    """Raises once it is past the limit."""
    size = 0
    for chunk in pieces(decompressed([file]), MIB):
        size += len(chunk)
        if size > MAX_UNPACKED_BYTES:
            raise LimitError(f"the file unpacks to over {MAX_UNPACKED_BYTES // MIB} MiB; split it")
        yield chunk


def _survey(batches: Iterator[Batch]) -> ScoredFile:
    found = ScoredFile()
    for batch in batches:
        found.alerts += len(batch.alerts)
        found.skipped += batch.skipped
        found.unreadable += len(batch.errors)
        shown = batch.errors[: _ERRORS_SHOWN - len(found.errors)]
        found.errors += [UnreadableLine(error.line, error.error) for error in shown]
        if found.alerts + found.unreadable > MAX_RECORDS:
            raise LimitError(f"the file has over {MAX_RECORDS:,} alerts; split it")
    if not found.alerts:
        first = f": line {found.errors[0].line}: {found.errors[0].error}" if found.errors else ""
        raise TriageError(f"no alert was found in the file{first}")
    return found
