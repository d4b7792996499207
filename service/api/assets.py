"""An entity's inside networks and assets."""

from dataclasses import dataclass

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from filters.assets import Asset, Importance, Inventory
from service.api.auth import Admin, Viewer
from service.api.parts import Ctx, EntityName
from service.entities import assets

router = APIRouter(prefix="/v1/entities/{entity}/assets", tags=["entities"])

_TABLE = {
    "requestBody": {"required": True, "content": {"text/csv": {"schema": {"type": "string"}}}}
}


class AssetForm(BaseModel):
    model_config = ConfigDict(extra="forbid", from_attributes=True)

    address: str | None = Field(None, max_length=100, description="An address or a network.")
    name: str | None = Field(None, max_length=512, description="It matches an alert's `host`.")
    importance: Importance = Field("normal", description="A critical asset's alerts never close.")


class InventoryChange(BaseModel):
    """A list that is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    networks: list[str] | None = None
    assets: list[AssetForm] | None = None


class InventoryEdit(BaseModel):
    """An asset is known by its address and name. Adding it again changes its importance."""

    model_config = ConfigDict(extra="forbid")

    add: InventoryChange = InventoryChange()
    remove: InventoryChange = InventoryChange()


@dataclass(frozen=True)
class InventoryView:
    networks: list[str]
    assets: list[AssetForm]


def _view(inventory: Inventory) -> InventoryView:
    return InventoryView([*inventory.networks], [*map(AssetForm.model_validate, inventory.assets)])


def _inventory(given: InventoryChange) -> Inventory:
    listed = tuple(Asset(**dict(one)) for one in given.assets or ())
    return Inventory(networks=tuple(given.networks or ()), assets=listed)


@router.get("")
def show_assets(entity: EntityName, _: Viewer, context: Ctx) -> InventoryView:
    return _view(assets.get(context, entity))


@router.put("")
def set_assets(
    entity: EntityName, token: Admin, change: InventoryChange, context: Ctx
) -> InventoryView:
    """Replace either list, or both, whole."""
    listed = None if change.assets is None else _inventory(change).assets
    return _view(assets.update(context, entity, token.actor, change.networks, listed))


@router.patch("")
def edit_assets(
    entity: EntityName, token: Admin, edit: InventoryEdit, context: Ctx
) -> InventoryView:
    """Add and remove single assets and networks. The others stay, whoever added them."""
    add, remove = _inventory(edit.add), _inventory(edit.remove)
    return _view(assets.edit(context, entity, token.actor, add, remove))


@router.post("", openapi_extra=_TABLE)
async def import_assets(
    entity: EntityName, token: Admin, request: Request, context: Ctx
) -> InventoryView:
    """Replace the assets with those of a table that has address, name and importance."""

    def replace(table: bytes) -> InventoryView:
        return _view(assets.update(context, entity, token.actor, None, assets.read_table([table])))

    return await run_in_threadpool(replace, await request.body())
