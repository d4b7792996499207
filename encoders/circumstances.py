"""Features of who sent an alert, and where to. Only an entity's own profile sees them."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from alerts.alert import Alert, Severity
from encoders.alert_columns import AlertColumns
from encoders.columns import hashed, texts
from encoders.features import Windows
from encoders.fields.addresses import NO_ADDRESS, PUBLIC, network_of
from encoders.fields.split import Fields
from encoders.kernel import Bytes, Hashes, Ints, inlined, kernel
from encoders.key import Key
from encoders.siphash import combine
from encoders.vectors import Buckets

SLOTS = 1 << 13
"""They are hashed into this many buckets of their own."""

SEVERITIES: dict[Severity | None, int] = {
    severity: rank for rank, severity in enumerate((None, *get_args(Severity)))
}

_U = np.uint64
_OF_DETAILS = 9
_MOST_HOSTS = 4


def circumstances(
    key: Key, alerts: Sequence[Alert], rules: Hashes, fields: Fields, hosts: Hashes
) -> Windows:
    """A row for each alert. `rules` hashes each one's rule id; `hosts` is `Hashed.hosts`."""
    columns = AlertColumns.of(alerts)
    sources, targets = columns.src_ip, columns.dest_ip
    machines = hashed(key, columns.host) + hashed(key, targets)
    severities = columns.severity.each(SEVERITIES.__getitem__, np.int64)
    source_sides, target_sides = (_sides(*texts(own))[own.places] for own in (sources, targets))
    directions = 3 * source_sides + target_sides
    named = (fields.bounds, fields.names, fields.numbers, hosts)
    return Windows(*_hash(rules, hashed(key, sources), machines, severities, directions, *named))


@kernel
def _sides(text: Bytes, offsets: Ints) -> Ints:
    """0 for no address, 1 for one outside, and 2 for one inside."""
    sides = np.zeros(len(offsets) - 1, np.int64)
    for number in range(len(sides)):
        start, end = offsets[number], offsets[number + 1]
        if start < end:
            network = network_of(text, start, end, False)
            # IPv6's private and link-local addresses all begin with an `f`.
            inside = text[start] == ord("f") if network == NO_ADDRESS else network != PUBLIC
            sides[number] = 1 + inside
    return sides


@kernel
def _hash(
    rules: Hashes,
    sources: Hashes,
    machines: Hashes,
    severities: Ints,
    directions: Ints,
    field_bounds: Ints,
    names: Hashes,
    numbers: Ints,
    hosts: Hashes,
) -> tuple[Ints, Buckets]:
    bounds = np.zeros(len(rules) + 1, np.int64)
    out = np.empty(len(rules) * (_OF_DETAILS + 2 * _MOST_HOSTS), np.uint16)
    size = 0
    for alert, rule in enumerate(rules):
        source, machine, direction = sources[alert], machines[alert], _U(directions[alert])
        size = _put(out, size, rule, _U(1))
        size = _put(out, size, combine(rule, machine), _U(2))
        size = _put(out, size, machine, _U(3))
        if severities[alert]:
            size = _put(out, size, _U(severities[alert]), _U(4))
        if direction:
            size = _put(out, size, direction, _U(5))
            size = _put(out, size, combine(rule, direction), _U(6))
        if direction >= 3:
            size = _put(out, size, source, _U(7))
            size = _put(out, size, combine(rule, source), _U(8))
            size = _put(out, size, combine(combine(rule, source), machine), _U(9))
        most = size + 2 * _MOST_HOSTS
        for field in range(field_bounds[alert], field_bounds[alert + 1]):
            if hosts[numbers[field], 0] and size < most:
                size = _put(out, size, hosts[numbers[field], 0], names[field])
                size = _put(out, size, hosts[numbers[field], 1], ~names[field])
        bounds[alert + 1] = size
    return bounds, out[:size]


@inlined
def _put(out: Buckets, size: int, feature: np.uint64, tag: np.uint64) -> int:
    out[size] = combine(combine(feature, tag), tag) % _U(SLOTS)
    return size + 1
