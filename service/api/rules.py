"""Rules. An analyst may make closing rarer; only an admin may make it more frequent."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path

from service.api.auth import Analyst, Viewer
from service.api.parts import Ctx, EntityName
from service.cases.preview import Preview, preview
from service.entities import rules
from service.entities.rules import RuleDraft
from service.store.rules import StoredRule

router = APIRouter(prefix="/v1/entities/{entity}/rules", tags=["rules"])


@router.get("")
def list_rules(entity: EntityName, _: Viewer, context: Ctx) -> list[StoredRule]:
    return rules.every(context, entity)


@router.post("", status_code=201)
def add_rule(entity: EntityName, token: Analyst, draft: RuleDraft, context: Ctx) -> StoredRule:
    """A `close` rule takes an admin."""
    if draft.effect == "close" and token.role != "admin":
        raise HTTPException(403, "adding a close rule takes the role admin")
    return rules.add(context, entity, draft, token.actor)


@router.post("/preview")
def preview_rule(entity: EntityName, _: Analyst, draft: RuleDraft, context: Ctx) -> Preview:
    """Which recent cases it would match. Nothing is stored."""
    return preview(context, entity, draft)


@router.delete("/{rule}", status_code=204)
def remove_rule(
    entity: EntityName,
    rule: Annotated[str, Path(pattern=r"^[0-9a-f]{8}$")],
    token: Analyst,
    context: Ctx,
) -> None:
    """Any but a `close` rule takes an admin."""
    found = rules.get(context, rule, entity)
    if found.effect != "close" and token.role != "admin":
        raise HTTPException(403, "removing a rule that keeps alerts open takes the role admin")
    rules.remove(context, found, token.actor)
