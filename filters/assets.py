"""An entity's inside networks and its assets. They raise an alert's risk, and may keep it open."""

from collections.abc import Iterable
from functools import cached_property
from ipaddress import IPv4Address, IPv6Address, ip_network
from typing import Literal, get_args

from msgspec import Struct

from alerts.spellings import address_key, name_key

Importance = Literal["low", "normal", "high", "critical"]

IMPORTANCES: tuple[Importance, ...] = get_args(Importance)


class Asset(Struct, frozen=True):
    address: str | None
    """An address or a network."""
    name: str | None
    """An alert's `host` matches it too."""
    importance: Importance = "normal"


class _Networks:
    """Finds the value of the narrowest network that holds an address."""

    def __init__(self, values: Iterable[tuple[str, int]]) -> None:
        self._values: dict[tuple[int, int, int], int] = {}
        for text, value in values:
            network = ip_network(text)
            free = network.max_prefixlen - network.prefixlen
            key = (network.version, free, int(network.network_address) >> free)
            self._values[key] = max(value, self._values.get(key, value))
        self._sizes = sorted({key[:2] for key in self._values})

    def find(self, address: IPv4Address | IPv6Address) -> int | None:
        for version, free in self._sizes:
            key = (version, free, int(address) >> free)
            if version == address.version and key in self._values:
                return self._values[key]
        return None


class Inventory(Struct, frozen=True, dict=True):
    networks: tuple[str, ...] = ()
    """The entity's own."""
    assets: tuple[Asset, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.networks or self.assets)

    def is_inside(self, address: str | None) -> bool:
        parsed = address_key(address) if address else None
        return parsed is not None and self._inside.find(parsed) is not None

    def level(self, party: str | None) -> int:
        """The place in `IMPORTANCES` of an address or a host's name; 0 if it is no asset."""
        if not party:
            return 0
        if parsed := address_key(party):
            return self._by_address.find(parsed) or 0
        name = name_key(party)
        # Sensors give a host's name with its domain or without.
        return self._by_name.get(name, self._by_name.get(name.partition(".")[0], 0))

    @cached_property
    def _inside(self) -> _Networks:
        return _Networks((network, 1) for network in self.networks)

    @cached_property
    def _by_address(self) -> _Networks:
        addressed = ((asset.address, asset.importance) for asset in self.assets)
        return _Networks((text, IMPORTANCES.index(word)) for text, word in addressed if text)

    @cached_property
    def _by_name(self) -> dict[str, int]:
        named = [(IMPORTANCES.index(a.importance), name_key(a.name)) for a in self.assets if a.name]
        short = {name.partition(".")[0]: level for level, name in sorted(named)}
        return short | {name: level for level, name in sorted(named)}
