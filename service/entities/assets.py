"""Sets an entity's inside networks and its assets, from a request or from a table."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from ipaddress import IPv6Network, ip_network
from itertools import product

from msgspec.structs import replace

from alerts.errors import LimitError, TriageError
from alerts.fields import Record, by_plain_name, plain, text
from alerts.files.listings import at_line, read_rows
from alerts.files.sources import decompressed, limited
from alerts.limits import MAX_REQUEST_BYTES
from alerts.spellings import address_key
from filters.assets import IMPORTANCES, Asset, Importance, Inventory
from service.runtime.context import Context
from service.store import assets, audit_log, entities
from service.store.database import lock

MOST_ASSETS = 20_000
MOST_NETWORKS = 1000

_COLUMNS = {
    "address": ("address", "ip_address", "ip", "network"),
    "name": ("name", "hostname", "host_name", "host", "asset_name"),
    "importance": ("importance", "criticality", "priority"),
}
_SEPARATOR = re.compile(r"[,;|\n]")
_WORDS: dict[str, Importance] = {word: word for word in IMPORTANCES} | {"medium": "normal"}


def get(context: Context, entity: str) -> Inventory:
    with context.database.read() as connection:
        return assets.get(connection, entities.get(connection, entity).name)


def update(
    context: Context,
    entity: str,
    actor: str,
    networks: Sequence[str] | None = None,
    listed_assets: Sequence[Asset] | None = None,
) -> Inventory:
    """Replace whichever of the two lists is given."""
    changes: dict[str, object] = {}
    if networks is not None:
        changes["networks"] = _checked_networks(networks)
    if listed_assets is not None:
        changes["assets"] = _checked_assets(listed_assets)
    return _change(context, entity, actor, lambda old: replace(old, **changes))


def edit(context: Context, entity: str, actor: str, add: Inventory, remove: Inventory) -> Inventory:
    """Change only the entries named, so that a colleague's edit meanwhile stands.

    An asset is known by its address and name: adding it again gives it the new importance.
    """
    new_networks, gone_networks = (_checked_networks(of.networks) for of in (add, remove))
    new_assets, gone_assets = (_checked_assets(of.assets) for of in (add, remove))
    replaced = {(asset.address, asset.name) for asset in (*new_assets, *gone_assets)}

    def edited(old: Inventory) -> Inventory:
        kept_networks = (network for network in old.networks if network not in gone_networks)
        kept_assets = (asset for asset in old.assets if (asset.address, asset.name) not in replaced)
        networks = tuple(dict.fromkeys((*kept_networks, *new_networks)))
        new = Inventory(networks=networks, assets=(*kept_assets, *new_assets))
        _check_size(len(new.networks), MOST_NETWORKS, "inside networks")
        _check_size(len(new.assets), MOST_ASSETS, "assets")
        return new

    return _change(context, entity, actor, edited)


def _change(
    context: Context, entity: str, actor: str, changed: Callable[[Inventory], Inventory]
) -> Inventory:
    with context.database.write() as connection:
        entities.get(connection, entity)
        lock(connection, f"assets of {entity}")
        inventory = changed(assets.get(connection, entity))
        assets.put(connection, entity, inventory)
        audit_log.add(connection, context.now(), actor, "set assets", entity, described(inventory))
    return inventory


def read_table(chunks: Iterable[bytes]) -> list[Asset]:
    """Of a file with the columns address, name and importance. One bad row refuses it all."""
    found: list[Asset] = []
    text_chunks = limited(decompressed(chunks), MAX_REQUEST_BYTES)
    for line, row in read_rows(text_chunks, _is_header, "importance, and address or name"):
        with at_line(line):
            found += _assets(by_plain_name(row))
        _check_size(len(found), MOST_ASSETS, "assets")
    if not found:
        raise TriageError("the file lists no asset")
    return found


def described(inventory: Inventory) -> str:
    critical = sum(asset.importance == "critical" for asset in inventory.assets)
    sizes = f"assets: {len(inventory.assets):,}, of which critical: {critical:,}"
    return f"{sizes}; inside networks: {', '.join(inventory.networks) or 'none'}"


def _is_header(names: Sequence[str]) -> bool:
    """Without `importance`, a misnamed column would silently leave every critical host closing."""
    has = {key for key, known in _COLUMNS.items() if set(known) & set(map(plain, names))}
    return "importance" in has and len(has) > 1


def _assets(row: Record) -> Iterator[Asset]:
    """A cell may list a host's addresses or, in a row with no address, several hosts."""
    address, name, word = (
        next(filter(None, (text(row.get(column)) for column in known)), "").strip()
        for known in _COLUMNS.values()
    )
    if (importance := _WORDS.get(word.casefold() or "normal")) is None:
        raise TriageError(f"the importance {word!r} is none of {', '.join(IMPORTANCES)}")
    addresses = _SEPARATOR.sub(" ", address).split()
    names = [name] if addresses else [each for each in _SEPARATOR.split(name) if each.strip()]
    for one, called in product(addresses or [""], names or [""]):
        yield _checked(Asset(one, called, importance))


def _checked_networks(given: Sequence[str]) -> tuple[str, ...]:
    _check_size(len(given), MOST_NETWORKS, "inside networks")
    return tuple(dict.fromkeys(map(_network, given)))


def _checked_assets(given: Sequence[Asset]) -> tuple[Asset, ...]:
    _check_size(len(given), MOST_ASSETS, "assets")
    return tuple(dict.fromkeys(map(_checked, given)))


def _checked(asset: Asset) -> Asset:
    address, name = (asset.address or "").strip(), (text(asset.name) or "").strip()
    if not address and not name:
        raise TriageError("an asset needs an address or a name")
    # A name is compared whole, and with hosts' names only. These would guard nothing, unnoticed.
    if not address and address_key(name.partition("/")[0]):
        address, name = name, ""
    if not address and (_SEPARATOR.search(name) or "*" in name):
        raise TriageError(f"{name!r:.200} is not one host's name; list each, or their network")
    return Asset(_network(address) if address else None, name or None, asset.importance)


def _network(given: str) -> str:
    try:
        network = ip_network(given.strip().strip("[]").partition("%")[0])
    except ValueError as error:
        raise TriageError(f"{str(error)[:200]}; write 192.0.2.7 or 192.0.2.0/24") from None
    if isinstance(network, IPv6Network) and (mapped := network.network_address.ipv4_mapped):
        network = ip_network((mapped, network.prefixlen - 96))
    return str(network.network_address if network.num_addresses == 1 else network)


def _check_size(size: int, most: int, what: str) -> None:
    if size > most:
        raise LimitError(f"an entity has at most {most:,} {what}; list networks in place of hosts")
