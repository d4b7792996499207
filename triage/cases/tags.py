"""The words under which cases are found. Each is stored on a line of its own.

An address is spelt in hex at its full width. Its spellings then meet, and a network is a prefix.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from alerts.errors import TriageError
from triage.cases.case import OTHERS

_LONGEST_NAME = 200
"""Tags are indexed, and PostgreSQL limits an index entry. Longer names meet by their start."""


@lru_cache(maxsize=1 << 14)
def of_address(text: str) -> str:
    """Of an address, or of a host's name."""
    try:
        return _spelt(ip_address(text.strip().strip("[]").partition("%")[0]))
    except ValueError:
        return f"h:{_plain(text)}"


def of_user(name: str) -> str:
    return f"u:{_plain(name)}"


def of_opinion(name: str) -> str:
    """Of a reason or a family."""
    return f"={_plain(name)}"


def of_parties(
    source: str | None, destination: str | None, host: str | None, user: str | None
) -> str:
    found = [of_address(name) for name in (source, destination, host) if name]
    return lines(found + ([of_user(user)] if user else []))


def lines(tags: Iterable[str]) -> str:
    joined = "\n\n".join(tags)
    return joined and line(joined)


def line(tag: str) -> str:
    return f"\n{tag}\n"


def sought(address: str) -> list[str]:
    """Texts of which stored tags hold one if they have this address or host, or this network's."""
    address = address.strip()
    start, slash, _ = address.partition("/")
    if not slash or of_address(start).startswith("h:"):
        return [line(of_address(address))]
    with suppress(ValueError):
        network = ip_network(address, strict=False)
        first = _spelt(network.network_address)
        # A network of IPv4-mapped addresses is spelt as IPv4, so count from the end.
        digits, bits = divmod(network.max_prefixlen - network.prefixlen, 4)
        stem = first[: len(first) - digits]
        if not bits:
            return [f"\n{stem}"]
        return [f"\n{stem[:-1]}{int(stem[-1], 16) + step:x}" for step in range(1 << bits)]
    raise TriageError(f"address: {address!r} is not a network; write one like 192.0.2.0/24")


UNLISTED_ADDRESS = line(f"h:{OTHERS}")
UNLISTED_USER = line(f"u:{OTHERS}")
"""A case with more of them than it lists may hold any one, and a search must not miss it."""


def _spelt(address: IPv4Address | IPv6Address) -> str:
    address = getattr(address, "ipv4_mapped", None) or address
    return f"{address.version}:{address.packed.hex()}"


def _plain(text: str) -> str:
    """With no line break, and nothing that a database refuses."""
    return text.strip().casefold().encode("unicode_escape").decode()[:_LONGEST_NAME]
