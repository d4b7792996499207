"""When two records are the same alert. Labels, examples, closed alerts and joins all ask here.

An id alone does not say: exports number their rows from 1. Content alone does not either: two
sources can send the same bytes. So the same alert has the same entity, id, time, rule, addresses
and content. Stored labels are keyed by this, so a change to it needs a migration.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from hashlib import blake2b
from zlib import crc32

import numpy as np
from msgspec import msgpack
from numpy.typing import NDArray

from alerts.alert import Alert

TRACE_BYTES = 24

_UNIQUE_ID_LENGTH = 32
"""An id this long is a hash or a UUID, which no other alert has."""

CHECK_BITS = 12
CHECK_MASK = (1 << CHECK_BITS) - 1
_pack = msgpack.Encoder().encode


def identity(alert: Alert) -> bytes:
    """16 bytes that two records share only if they are the same alert."""
    details = alert.details
    parts: list[object] = [alert.entity, alert.id, alert.time]
    parts += [details.rule_id, details.src_ip, details.dest_ip]
    if alert.time is None:
        # Without a time, these are all that can tell one export's first row from another's.
        parts += [details.src_port, details.dest_port, details.sensor, details.host, details.user]
    return blake2b(_pack([*parts, alert.content]), digest_size=16).digest()


def trace(alert: Alert) -> bytes:
    """What is kept of a closed alert, in 24 bytes that hold no content. See `Sought`."""
    details, content = alert.details, crc32(alert.content)
    event = f"{alert.time} {details.rule_id} {details.src_ip} {details.dest_ip} {content}"
    checks = _check(content) if alert.content else 0
    for stated in (alert.time, details.rule_id, details.src_ip, details.host):
        checks <<= CHECK_BITS
        if stated:
            checks |= _check(crc32(stated.encode(errors="replace")))
    by_id = _hash(alert.id)
    by_event = _hash(event) if alert.time or alert.content else by_id
    return by_id + by_event + checks.to_bytes(8, "little")


class Sought:
    """Alerts of one entity, to be looked for among traces.

    A ticket system may lose an alert's id, or all but its id. So here two records are the same
    alert if they share the id or all of the rest, and nothing that both state disagrees.
    """

    def __init__(self) -> None:
        self._by_hash: dict[int, list[tuple[str, int]]] = defaultdict(list)
        self._hashes: NDArray[np.uint64] | None = None

    def add(self, alert: Alert) -> None:
        by_id, by_event, checks = struct.unpack("<3Q", trace(alert))
        unique = len(alert.id) >= _UNIQUE_ID_LENGTH
        self._by_hash[by_id].append((alert.id, 0 if unique else checks))
        if by_event != by_id:
            self._by_hash[by_event].append((alert.id, checks))
        self._hashes = None

    def among(self, traces: bytes) -> Iterator[tuple[str, int]]:
        """The id of each sought alert that is found, and the number of its trace."""
        if self._hashes is None:
            self._hashes = np.sort(np.fromiter(self._by_hash, np.uint64))
        held = np.frombuffer(traces, "<u8").reshape(-1, 3)
        hashes, wanted = held[:, :2], self._hashes
        hits = wanted.take(wanted.searchsorted(hashes), mode="clip") == hashes
        for row, column in np.argwhere(hits).tolist():
            for name, checks in self._by_hash[int(held[row, column])]:
                if _agree(checks, int(held[row, 2])):
                    yield name, row


def _agree(first: int, second: int) -> bool:
    """A check of 0 says that the record did not state that field."""
    while first and second:
        one, other = first & CHECK_MASK, second & CHECK_MASK
        if one and other and one != other:
            return False
        first, second = first >> CHECK_BITS, second >> CHECK_BITS
    return True


def _check(checksum: int) -> int:
    return checksum % CHECK_MASK + 1


def _hash(text: str) -> bytes:
    return blake2b(text.encode(errors="replace"), digest_size=8).digest()
