"""What FastAPI cannot work out by itself: bodies that we read raw, and our errors."""

from typing import Any

import msgspec
from fastapi import FastAPI
from msgspec import Struct

from alerts.reading import Unreadable
from service.api.problems import MEDIA_TYPE, Problem
from triage.verdict import Verdict

_REFERENCE = "#/components/schemas/{name}"


class Scored(Struct):
    verdicts: list[Verdict]
    errors: list[Unreadable]
    skipped: int


def _records(example: dict[str, Any]) -> dict[str, Any]:
    record = {"type": "object", "description": "A native record, or any sensor's."}
    either = {"anyOf": [record, {"type": "array", "items": record}]}
    content = {
        "application/json": {"schema": either, "example": example},
        "application/x-ndjson": {"schema": {"type": "string"}},
    }
    return {"requestBody": {"required": True, "content": content}}


def _answer(description: str, media_type: str, name: str) -> dict[str, Any]:
    schema = {"$ref": _REFERENCE.format(name=name)}
    return {"description": description, "content": {media_type: {"schema": schema}}}


_ALERT = {"payload_text": "GET /item?id=1' OR '1'='1 HTTP/1.1", "rule_id": "2006446"}
LABELLING = _records(_ALERT | {"label": "attack", "family": "sql-injection"})
SCORING = _records(_ALERT) | {
    "responses": {"200": _answer("Verdicts, in input order.", "application/json", "Scored")}
}


def complete(app: FastAPI) -> None:
    """FastAPI makes the document on first use. Amend it then, and not at every start."""
    draft = app.openapi

    def amended() -> dict[str, Any]:
        document = draft()
        schemas = document["components"]["schemas"]
        schemas |= msgspec.json.schema_components([Scored, Problem], ref_template=_REFERENCE)[1]
        for unused in ("HTTPValidationError", "ValidationError"):
            schemas.pop(unused, None)
        for path in document["paths"].values():
            for operation in path.values():
                operation["responses"].pop("422", None)
                operation["responses"]["default"] = _answer("An error.", MEDIA_TYPE, "Problem")
        return document

    app.openapi = amended  # type: ignore[method-assign]
