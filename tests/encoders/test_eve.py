"""Reading EVE into columns gives just what the general reader does."""

import json
import random
from base64 import b64encode
from functools import partial

import numpy as np
import pytest

from alerts.reading import Reader
from encoders.columns import Column
from encoders.eve.reading import ColumnReader
from encoders.text import Text
from tests.alerts.full_records import EVE_RESPONSE, FULL
from tests.alerts.records import EVE, EVERY_FORMAT, NOW, altered, line, places
from tests.alerts.test_envelopes import ENVELOPES
from tests.alerts.test_properties import AWKWARD, SHIPPED, without_shortcuts
from tests.reference import reference

REQUEST = b"POST /item?a=1 HTTP/1.1\r\nHost: shop.example\r\nContent-Length: 3\r\n\r\nb=2"
USUAL = {
    "timestamp": "2026-03-01T00:15:07.250001+0130",
    "flow_id": 2**53 + 1,
    "pcap_cnt": 7,
    "in_iface": "eth0",
    "event_type": "alert",
    "src_ip": "192.0.2.1",
    "src_port": 40_000,
    "dest_ip": "2001:db8::1",
    "dest_port": 200,
    "proto": "TCP",
    "community_id": "1:abc/=",
    "metadata": {"flowbits": ["seen"]},
    "tx_id": 0,
    "alert": EVE["alert"] | {"action": "allowed", "metadata": {"mitre_technique_id": ["T1190"]}},
    "http": {"hostname": "shop.example", "url": "/item?a=1", "protocol": "HTTP/1.1", "status": 200},
    "direction": "to_server",
    "flow": {"bytes_toserver": 4, "start": "2026", "ratio": -0.5, "flags": [True, None, [], {}]},
    "payload": b64encode(REQUEST).decode(),
    "payload_printable": REQUEST.decode(),
    "payload_length": len(REQUEST),
    "stream": 1,
    "host": "ids-1",
    "entity": "acme",
}
WITHOUT_HTTP = {name: value for name, value in USUAL.items() if name != "http"}
VALUES = [
    *AWKWARD,
    *(127, 128, 255, 256, 65_535, 65_536, 10**19, "to_client", "HTTP/2", "a\\b", 'a"b', "<&>"),
    *("2026-02-29T00:00:00.000000+0000", "2028-02-29T23:59:59.000000-2359", "acme ", "QUJD"),
    *("2026-01-01T24:00:00.000000+0000", "2026-01-01T00:00:60.000000+0000", "QQ==", "Q===", "=QQ="),
    *("2026-13-01T00:00:00.000000+0000", "2026-01-01T00:00:00.000000+0060", "QUJD\n"),
]


def skimmed(reader, records, entity=None):
    """By record. Each is given twice, since a skeleton that is seen once is not read."""
    text = Text.of([*records, *records, *[b"{}"] * 16])
    entities = Column([entity], np.zeros(len(text.offsets) - 1, np.int64))
    alerts, taken = reader.skim(text.data, text.offsets[:-1], text.offsets[1:], entities)
    assert alerts.evidence_kind.rows() == [alert.evidence_kind for alert in alerts]
    return {at: alerts[row] for row, at in enumerate(taken.tolist()) if at < len(records)}


def agreeing(records, entity=None, **options):
    """How many of the records are skimmed."""
    general, found = without_shortcuts(**options), skimmed(ColumnReader(**options), records, entity)
    for at, alert in found.items():
        assert [alert] == general.read(records[at], entity), records[at]
    return len(found)


def changed(record, values=VALUES):
    lacking = [{k: v for k, v in record.items() if k != name} for name in record]
    others = [altered(record, path, value) for path in places(record) for value in values]
    return list(map(line, [*lacking, *others]))


def test_what_suricata_usually_writes_is_skimmed():
    compact = json.dumps(USUAL, separators=(",", ":")).encode()
    response = WITHOUT_HTTP | {"direction": "to_client", "payload": EVE_RESPONSE["payload"]}
    records = [compact, compact.replace(b"/", b"\\/"), line(USUAL | {"id": "7"}), line(response)]
    assert agreeing(records) == agreeing(records, "given") == len(records)


@pytest.mark.parametrize("record", [USUAL, WITHOUT_HTTP | {"id": "a1"}])
def test_any_member_may_hold_anything(record):
    assert agreeing(changed(record)) > 300


def test_an_alert_with_more_to_score_than_its_payload_is_not_skimmed():
    more = [
        {"files": [{"filename": "../x"}]},
        {"http": {"url": "/other"}},
        {"http": {"http_request_body_printable": "x=<b>"}},
        {"frame": {"payload": "AA=="}},
        {"direction": "to_client"},
    ]
    assert skimmed(ColumnReader(), [line(USUAL | each) for each in more]) == {}


@pytest.mark.parametrize(
    "options",
    [{}, {"entity_field": "fields.tenant", "passthrough": ["proto"]}, {"entity_field": "entity"}],
)
@pytest.mark.parametrize("envelope", [*SHIPPED, None])
def test_shippers_envelopes_are_taken_off(envelope, options):
    wrap = ENVELOPES.get(envelope, lambda record, _: record)
    inner = {k: v for k, v in USUAL.items() if k not in ("host", "flow", "metadata")}
    record = wrap(inner, json.dumps(inner)) | {"fields": {"tenant": "north"}}
    assert agreeing([line(record)], **options) or options.get("entity_field") == "entity"
    record |= {"entity": "outer"}
    others = [{"Entity": "e"}, {"rule": {"id": "1"}}, {"log": {"alert": {}}}, {"id": "x"}]
    agreeing(changed(record, VALUES[::5]) + [line(record | each) for each in others], **options)


def test_a_field_that_is_passed_through_is_each_records_own():
    records = [line(USUAL | {"community_id": name}) for name in "ab"] * 16
    [batch] = ColumnReader(passthrough=["community_id"]).batches(records_in(records), None, NOW)
    assert [alert.extra["community_id"] for alert in batch.alerts] == [*"ab"] * 16


def test_damaged_json_is_never_skimmed_as_something_else():
    draw, whole = random.Random(0), json.dumps(USUAL, separators=(",", ":")).encode()
    scraps = [b"", *(bytes([byte]) for byte in b'{}[]",:\\ 0-.e\0\x7f\xff'), b"\\u12", b'"id":1,']
    records = []
    for _ in range(12_000):
        at = draw.randrange(len(whole))
        records.append(whole[:at] + draw.choice(scraps) + whole[at + draw.randrange(3) :])
    assert agreeing([*records, *(whole[:cut] for cut in range(len(whole)))]) > 500


def test_a_payload_is_cut_just_when_the_general_reader_says_so():
    draw = random.Random(0)
    starts = [
        b"GET / HTTP/1.1\r\n",
        b"POST http://a/-len HTTP/1.1\r\n",
        b"HTTP/1.1 200 OK\r\n",
        b"",
    ]
    parts = [
        b"Content-Length: 4\r\n",
        b"content-length: 4\r\n",
        b"Content-Length: 04 \r\n",
        b"\r\n",
    ]
    parts += [b"Transfer-Encoding: chunked\r\n", b"Accept-Encoding: a\r\n", b"\r\n", b"\r\n", b"\n"]
    parts += [b"ab", b" 12", b"0\r\n", b"[1 bytes missing]", b"GET /b", b"-", b"x" * 1003]
    payloads = [draw.choice(starts) + b"".join(draw.choices(parts, k=n % 7)) for n in range(12_000)]
    records = [
        line(
            WITHOUT_HTTP
            | {"payload": b64encode(each).decode(), "stream": n % 2, "payload_length": 0}
        )
        for n, each in enumerate(filter(None, payloads))
    ]
    assert agreeing(records) == len(records)


def records_in(records):
    return [b"".join(record.rstrip() + b"\n" for record in records)]


def test_a_file_of_mixed_records_keeps_its_order_and_its_errors():
    draw = random.Random(0)
    others = [*EVERY_FORMAT, *FULL.values(), {"event_type": "dns", "flow_id": 1}, {"a": 1}]
    records = [
        line(draw.choice([USUAL | {"flow_id": n, "src_ip": f"10.0.0.{n % 9}"}] * 30 + others))
        for n in range(500)
    ]
    chunks = records_in([record for record in records if record.startswith(b"{")])
    read = partial(Reader.batches, chunks=chunks, entity=None, now=NOW)
    [ours], [general] = read(ColumnReader()), read(Reader())
    assert (list(ours.alerts), ours.errors, ours.skipped) == (
        general.alerts,
        general.errors,
        general.skipped,
    )
    assert general.errors
    assert len(ours.alerts.templates.values) < len(ours.alerts) - 100


@pytest.mark.parametrize("name", ["docs", "body", "six", "default"])
def test_what_a_real_suricata_wrote_is_read_alike(name):
    chunks = [reference(f"faults/sensors/suricata-{name}.jsonl").read_bytes() * 2]
    [ours], [general] = (reader.batches(chunks, "e", NOW) for reader in (ColumnReader(), Reader()))
    assert list(ours.alerts) == general.alerts
