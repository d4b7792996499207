"""No input makes a reader raise anything but our own error, or give what cannot be written."""

import json
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alerts.assembly import ReadContext
from alerts.errors import RecordError, TriageError
from alerts.labels.reading import read_labels
from alerts.reading import Reader
from tests.alerts.full_records import EVE_DEFAULT, EVE_RESPONSE, FULL
from tests.alerts.records import (
    EVE,
    EVERY_FORMAT,
    FLOW,
    NATIVE,
    NOW,
    SNORT,
    altered,
    line,
    places,
    read_file,
)
from tests.alerts.test_envelopes import ENVELOPES
from tests.alerts.test_files import SHAPES, TABLE

seeded = settings(max_examples=300, derandomize=True, deadline=None, database=None)

AWKWARD = [
    *(None, True, 0, -1, 70_000, 2**70, 10**400, 1e308, float("nan"), 1.5, [], {}, [[]], [None]),
    *("", " ", "x", "6", "\0", "\ud800", "\udcff", "é" * 600, "QQ", "{", '{"', "9" * 19, "²"),
    *("0001-01-01T00:00:00+23:00", "9999-12-31 23:59:59 -2359", "02/29-00:00:00", {"a": {"b": 1}}),
]
FILES = [*map(line, (*EVERY_FORMAT, *SHAPES.values(), TABLE))]
FILES.append(f"{','.join(FLOW)},Label\n{','.join(map(str, FLOW.values()))},DDoS\n".encode())


def outcome(reader, data):
    try:
        alerts = reader.read(data, None, 1.8e9)
    except RecordError as error:
        alerts = str(error).encode()
    else:
        written = msgspec.json.encode([(a.id, a.time, a.details, a.extra) for a in alerts])
        assert b"\\u0000" not in written
        assert len(written) < 8000 * max(len(alerts), 1)
    return alerts


def test_any_field_may_hold_anything():
    wrapped = [wrap(EVE, json.dumps(EVE)) for wrap in ENVELOPES.values()]
    reader = Reader(passthrough=["host", "log.offset"])
    for record in (NATIVE, SNORT, *FULL.values(), *(r for r in wrapped[:7] if isinstance(r, dict))):
        for path in places(record):
            for value in AWKWARD:
                outcome(reader, line(altered(record, path, value)))
    for value in AWKWARD:
        outcome(reader, line(FLOW | {"idle_min": value, "Timestamp": value}))


def without_shortcuts(**options):
    reader = Reader(**options)
    reader._by_shortcut = lambda *_: None
    return reader


def test_the_shortcuts_agree_with_the_general_readers():
    http = {"url": "/a", "http_method": "POST"}
    full = EVE | {"id": None, "entity": "e", "host": "s", "tx_id": 0, "pcap_cnt": 4}
    fallback = full | {"payload": "", "payload_printable": "", "http": http}
    native = NATIVE | {"id": None, "entity": "e", "proto": "TCP", "severity": "low", "sensor": "s"}
    quick, general = Reader(), without_shortcuts()
    rule = {"action": "blocked", "metadata": {"mitre_technique_id": ["T1190"]}}
    rich = EVE_DEFAULT | {"alert": EVE["alert"] | rule, "verdict": {"action": "pass"}}
    rich |= {"payload": EVE["payload"], "payload_length": 1, "packet": "", "rule_id": None}
    rich["http"] = {"hostname": "shop.example", "url": "/item", "protocol": "HTTP/1.1", "xff": ""}
    named = native | {"host": "h", "user": "u", "src_ip": "[::1]"}
    for record in (full, fallback, named, rich, EVE_DEFAULT | {"dns": {"a": "b"}}, EVE_RESPONSE):
        for path in places(record):
            for value in AWKWARD:
                data = line(altered(record, path, value))
                assert outcome(quick, data) == outcome(general, data), data


SOME = AWKWARD[::3]
SHIPPED = ("filebeat", "filebeat, decoded", "filebeat, under json", "elastic agent", "logstash")
WITH_ENVELOPE_FIELDS = {"entity_field": "fields.tenant", "passthrough": ["log.offset", "proto"]}


@pytest.mark.parametrize("options", [{}, WITH_ENVELOPE_FIELDS])
@pytest.mark.parametrize("envelope", [*SHIPPED, None])
def test_the_shortcut_for_shippers_agrees_with_the_general_readers(envelope, options):
    quick, general = Reader(**options), without_shortcuts(**options)
    wrap = ENVELOPES.get(envelope, lambda record, _: record)
    added = {"fields": {"tenant": "acme"}}
    assert quick._by_shortcut(line(wrap(EVE, json.dumps(EVE)) | added), ReadContext(None))
    others = [{"Entity": "e"}, {"rule": {"id": "1"}}, {"_raw": json.dumps(SNORT)}, {"sid": 1}]
    for inner in (EVE, NATIVE, EVE | {"timestamp": "03/04-05:06:07", "entity": "inner"}):
        record = wrap(inner, json.dumps(inner)) | added
        changed = [altered(record, path, value) for path in places(record) for value in SOME]
        for data in map(line, [record, *changed, *(record | other for other in others)]):
            assert outcome(quick, data) == outcome(general, data), data


@st.composite
def damaged(draw):
    data = bytearray(draw(st.sampled_from(FILES)))
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(data)))
        noise = st.binary(max_size=4) | st.sampled_from([*map(line, '{}[]",:\\\n\r\t\0')])
        data[at : at + draw(st.integers(0, 9))] = draw(noise)
    return bytes(data)


@seeded
@given(damaged() | st.binary(), st.sampled_from([None, 7, 200]))
def test_any_bytes(data, size):
    outcome(Reader(), data)
    with suppress(TriageError):
        read_file(data, size)
    with suppress(TriageError):
        read_labels([data], None, NOW)


@pytest.mark.parametrize("field", ["tenant", "org.name", "sensor", "Source_IP", "rule.id", "sid"])
def test_a_native_record_with_an_entity_field_is_read_alike_by_its_shortcut(field):
    quick, general = Reader(entity_field=field), without_shortcuts(entity_field=field)
    name, _, within = field.partition(".")
    for entity in ("acme", "10.1.2.3"):
        data = line(NATIVE | {name: {within: entity} if within else entity})
        assert outcome(quick, data) == outcome(general, data)
        assert quick._by_shortcut(data, ReadContext(None)) or name not in ("tenant", "org")
