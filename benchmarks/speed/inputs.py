"""The alerts and homes that speed is measured on."""

import json
import random
import re
import shutil
import tempfile
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import chain, cycle, islice, zip_longest
from pathlib import Path
from uuid import UUID
from zlib import crc32

import numpy as np
from sqlalchemy import Connection

from benchmarks.commands import Record, run
from filters.clusters import CENTROID_WEIGHTS, MOST_CENTROIDS, ClusterFilter
from models.bundle import Bundle
from service.runtime import snapshot
from service.runtime.context import open_context
from service.store import bundles, entities, labels, profiles
from triage.profile import Profile

Alerts = Mapping[str, Sequence[bytes]]
"""Records by entity."""

RULES = 150
"""As many rule ids as the CPTC capture has."""

_BEGAN = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=2)
_BETWEEN_ALERTS = timedelta(milliseconds=100)
_ATTACKS = 0.02
_AS_WHITE_SPACE = bytes.maketrans(b"01", b"\r\n")
_TARGET = re.compile(rb"[^?\n]*").match


def as_eve(natives: Sequence[Record], copies: int, names: Sequence[str] = ()) -> Alerts:
    """Suricata alerts. A suffix makes each copy's content distinct.

    With `names`, they are dealt to those entities in turn.
    """
    alerts = defaultdict(list)
    for number, native in enumerate([*natives] * copies):
        entity = names[number % len(names)] if names else native["entity"]
        event = _event(native, entity, number, _BEGAN, b" %d" % number)
        alerts[entity].append(_line(event))
    return alerts


def as_noise(natives: Sequence[Record], count: int) -> Alerts:
    """About `count` alerts, of which 2% are attacks, from sources of their own.

    `as_eve`'s suffix makes most benign requests look like attacks. This one is white space.
    """
    benign = sum(native["label"] == "benign" for native in natives)
    share, draw = benign / (len(natives) - benign) * _ATTACKS / (1 - _ATTACKS), random.Random(0)
    alerts = defaultdict(list)
    for number, native in enumerate([*natives] * round(count * (1 - _ATTACKS) / benign)):
        if (is_benign := native["label"] == "benign") or draw.random() < share:
            suffix = f"{number // len(natives):b}".encode().translate(_AS_WHITE_SPACE)
            event = _event(native, native["entity"], number, _BEGAN, suffix)
            own = {} if is_benign else {"src_ip": f"203.0.113.{number % 251}"}
            alerts[native["entity"]].append(_line(event | own))
    return alerts


def as_labels(natives: Sequence[Record]) -> list[Record]:
    """The day before `as_eve`, under the same rules, so that its alerts repeat known patterns."""
    return [
        _event(native, native["entity"], number, _BEGAN - timedelta(days=1))
        | {name: native[name] for name in ("label", "family") if name in native}
        for number, native in enumerate(natives)
    ]


def in_runs(alerts: Alerts) -> list[bytes]:
    """One entity after another, as a worker gets them when it is behind."""
    return [*chain(*alerts.values())]


def in_turn(alerts: Alerts) -> list[bytes]:
    """No two neighbours are of one entity, which is hardest on the cache."""
    return [record for row in zip_longest(*alerts.values()) for record in row if record]


def in_filebeat(record: bytes) -> bytes:
    """As Filebeat's `filestream` input ships a line that it does not parse."""
    agent = {"name": "ids-1", "type": "filebeat", "version": "8.15.0"}
    ids = {"id": str(UUID(int=1)), "ephemeral_id": str(UUID(int=2))}
    event = json.loads(record)
    return _line(
        {
            "@timestamp": f"{event['timestamp'][:23]}Z",
            "@metadata": {"beat": "filebeat", "type": "_doc", "version": "8.15.0"},
            "log": {"offset": event["flow_id"], "file": {"path": "/var/log/suricata/eve.json"}},
            "message": record.decode(),
            "input": {"type": "filestream"},
            "ecs": {"version": "8.0.0"},
            "host": {"name": "ids-1"},
            "agent": agent | ids,
        }
    )


def with_tenant(record: bytes) -> bytes:
    """The entity is in a field that a shipper added, for `--entity-field tenant.name`."""
    event = json.loads(record)
    entity = event.pop("entity")
    return _line(event | {"tenant": {"name": entity}})


def _event(
    native: Record, entity: str, number: int, began: datetime, suffix: bytes = b""
) -> Record:
    payload = b64decode(native["payload"])
    # A record with no rule of its own gets one by its family and its request's path.
    kind = f"{native.get('family')} ".encode() + _TARGET(payload)[0]
    rule = int(native.get("rule_id") or 2_000_000 + crc32(kind) % RULES)
    return {
        "timestamp": f"{began + number * _BETWEEN_ALERTS:%Y-%m-%dT%H:%M:%S.%f%z}",
        "flow_id": 10**15 + number,
        "event_type": "alert",
        "entity": entity,
        "src_ip": f"192.0.2.{number % 251}",
        "src_port": 32768 + number % 20000,
        "dest_ip": "198.51.100.2",
        "dest_port": 80,
        "proto": "TCP",
        "alert": {"signature_id": rule, "signature": f"Rule {rule}", "severity": 2},
        "payload": b64encode(payload + suffix).decode(),
    }


def _line(record: Record) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode()


def grown(natives: Sequence[Record], count: int) -> Iterator[Record]:
    """`count` labels from these. A made-up header makes each repeat an episode of its own."""
    draw = random.Random(0)
    for number, native in zip(range(count), cycle(natives)):
        word = bytes(draw.choices(b"ghijklmnopqrstuvwxyz", k=8))
        payload = b64decode(native["payload"]).replace(b"\n", b"\nX-Trace: %s\r\n" % word, 1)
        yield native | {"id": f"g{number}", "payload": b64encode(payload).decode()}


@contextmanager
def copy_of(home: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield shutil.copytree(home, Path(folder) / "home")


@contextmanager
def crowded(home: Path, count: int) -> Iterator[tuple[Path, list[str]]]:
    """A copy of the home with `count` entities, each with a real profile and a full filter."""
    with copy_of(home) as copy:
        with open_context(copy, {}) as context, context.database.write() as connection:
            bundle = snapshot.bundle(context, connection, bundles.live(connection)["payload"])
            real = profiles.every(connection, kind="payload")
            filled = [(entry, *_filled(connection, bundle, entry)) for entry in real]
            names = [entry.entity for entry in real]
            names += [f"copy{number}" for number in range(count - len(real))]
            entities.admit(connection, names, context.now(), 2 * count)
            profiles.delete(connection, kind="payload")
            for name, (entry, summary, profile) in zip(names, cycle(filled)):
                blob = profile.to_bytes()
                digest = profiles.digest(blob)
                own = profiles.ProfileEntry(
                    name, "payload", profile.id, entry.model, digest, entry.fitted
                )
                profiles.add(connection, own, summary, profile.certificate.to_bytes(), blob)
        run(copy, "entities", "set", "--all", "--known-noise", "on")
        yield copy, names


def _filled(
    connection: Connection, bundle: Bundle, entry: profiles.ProfileEntry
) -> tuple[dict, Profile]:
    """Real filters have few centroids, so put one on each of many of the entity's own labels."""
    own = [label.alert for label in labels.read(connection, entry.entity, "payload")]
    vectors = bundle.read(
        list(islice(cycle(random.Random(0).sample(own, len(own))), MOST_CENTROIDS))
    ).vectors.whole()
    centroids = []
    for buckets, values in map(vectors.row, range(MOST_CENTROIDS)):
        largest = np.argsort(-values)[:CENTROID_WEIGHTS]
        centroids.append((buckets[largest], values[largest] / (0.8 * sum(values[largest] ** 2))))
    profile = Profile.from_bytes(profiles.blob(connection, entry))
    return profiles.summary(connection, entry), replace(
        profile, filter=ClusterFilter.of(centroids, [])
    )
