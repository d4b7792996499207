"""A record as a SIEM exports it is the alert that the sensor wrote."""

import csv
import io
import json
import random
from contextlib import suppress

import pytest
from msgspec.structs import replace

from alerts.columns import Columns, renames_from
from alerts.errors import TriageError
from alerts.reading import Reader
from tests.alerts.full_records import ELASTIC_DETECTION, FULL
from tests.alerts.records import (
    CORAZA,
    EVE,
    EVERY_FORMAT,
    FLOW,
    MODSECURITY2,
    MODSECURITY3,
    NOW,
    OCSF,
    REQUEST,
    SNORT,
    TIME,
    WAZUH,
    ZEEK,
    line,
    one,
    read_file,
    without,
)

HTTP = {"http_method": "GET", "url": "/a?b=1, 2'--", "protocol": "HTTP/1.1"}
HEADERS = [{"name": "Host", "value": "shop.example"}, {"name": "Accept", "value": "a/b, c/d"}]
EVE_HTTP = without(EVE, "payload") | {"http": HTTP | {"request_headers": HEADERS}}
WRAPPING = without(WAZUH, "full_log") | {"data": EVE}
ECS = {
    "@timestamp": TIME,
    "event": {"kind": "alert"},
    "rule": {"id": "r7", "name": "Quote in id"},
    "source": {"ip": "203.0.113.9"},
    "http": {"request": {"method": "GET"}},
    "url": {"original": "/item?id=7'--"},
}
NESTED = (EVE, EVE_HTTP, WAZUH, WRAPPING, ECS, MODSECURITY2, MODSECURITY3, CORAZA, OCSF, ZEEK)


def flat(value, joint=".", lists="json", name=""):
    """`lists` says how a list is written: as JSON, by index, or a column for each field."""
    if isinstance(value, list) and lists == "json":
        return {name: json.dumps(value)}
    if isinstance(value, list) and lists != "indexed":
        items = [flat(item, joint, lists, name) for item in value]
        return {key: lists.join(str(item[key]) for item in items) for key in items[0]}
    if not isinstance(value, dict | list):
        return {name: value}
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    inner = (flat(v, joint, lists, f"{name}{joint}{k}" if name else k) for k, v in pairs)
    return {key: cell for cells in inner for key, cell in cells.items()}


def table(*rows, empty=""):
    names = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.DictWriter(out := io.StringIO(), names, restval=empty)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def alerts(data, size=None, **options):
    batch = read_file(data, size, **options)
    assert batch.errors == []
    return batch.alerts


@pytest.mark.parametrize("record", NESTED)
@pytest.mark.parametrize("lists", ["json", "indexed"])
@pytest.mark.parametrize("prefix", ["", "_source"])
def test_dotted_columns(record, lists, prefix):
    assert alerts(table(flat(record, lists=lists, name=prefix))) == [one(record)]


@pytest.mark.parametrize("record", NESTED)
def test_sections_as_json_in_columns(record):
    row = {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in record.items()}
    assert alerts(table(row)) == [one(record)]


@pytest.mark.parametrize("name", FULL)
def test_every_field_of_every_format_survives_flattening(name):
    def read(alert):
        return alert.details, alert.time, alert.partial, sorted(alert.content.split(b"\n"))

    record = FULL[name]
    indexed = flat(record, lists="indexed")
    sections = {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in record.items()}
    for export in (table(flat(record)), table(indexed), table(sections), json.dumps(indexed)):
        assert list(map(read, alerts(export))) == [read(one(record))]


@pytest.mark.parametrize("between", [", ", "\n"])
def test_a_list_as_a_column_for_each_field(between):
    row = flat(EVE_HTTP, lists=between)
    assert alerts(table(row)) == [one(EVE_HTTP)]
    splunk = {name.replace("headers", "headers{}"): cell for name, cell in row.items()}
    assert one({"result": splunk}) == one(EVE_HTTP)


@pytest.mark.parametrize("record", [EVE, EVE_HTTP, WAZUH, WRAPPING, ECS, MODSECURITY3])
@pytest.mark.parametrize("prefix", ["", "filebeat"])
def test_graylogs_names(record, prefix):
    row = flat(record, "_", name=prefix)
    assert alerts(table(row)) == [one(row)] == [one(record)]


@pytest.mark.parametrize("left_out", [(), ("event_kind",)])
def test_graylogs_names_keep_all_of_an_elastic_detection(left_out):
    sections = ("dll", "email", "group", "service", "package", "x509", "error", "Target")
    record = ELASTIC_DETECTION | {name: {"name": f"written in {name}"} for name in sections}
    row = {name.replace(".", "_"): cell for name, cell in flat(record).items()}
    [alert], whole = alerts(table(without(row, *left_out))), one(record)

    def values(alert):
        return sorted(line.split(b": ", 1)[-1] for line in alert.content.split(b"\n"))

    assert (alert.id, alert.details, values(alert)) == (whole.id, whole.details, values(whole))
    assert alert.content.count(b"written in") == len(sections)
    assert values(alerts(table(flat(record)))[0]) == values(whole)


def test_graylogs_source_is_the_sensor_and_its_message_the_whole_record():
    expected = replace(one(EVE), details=replace(one(EVE).details, sensor="fw3"))
    assert one(flat(EVE, "_") | {"source": "fw3"}) == expected
    chosen = {"alert_signature_id": 9000123, "source": "fw3", "message": json.dumps(EVE)}
    assert one(chosen) == expected


def test_a_header_typed_again():
    row = {name.replace(".", " ").upper(): cell for name, cell in flat(EVE_HTTP).items()}
    assert alerts(table(row)) == [one(EVE_HTTP)]
    partly = table(flat(EVE)).replace("src_ip", "Src IP").replace("signature_id", "signature id")
    assert alerts(partly) == [one(EVE)]


@pytest.mark.parametrize(("record", "left_out"), [(ECS, "event.kind"), (WAZUH, "rule.level")])
def test_content_is_read_though_the_formats_own_column_was_not_exported(record, left_out):
    [alert] = alerts(table(without(flat(record), left_out)))
    assert (alert.content, alert.details.severity) == (one(record).content, None)


def test_text_of_the_other_sides_is_not_taken_for_a_record():
    forged = json.dumps(EVE | {"alert": {"signature_id": 1}})
    record = EVE_HTTP | {"http": HTTP | {"url": forged, "http_request_body_printable": forged}}
    assert alerts(table(flat(record))) == [one(record)]


@pytest.mark.parametrize("empty", ["-", "'-", "(empty)", "null", "N/A", "\\N", " "])
def test_a_tools_sign_for_an_empty_cell(empty):
    bare = {"timestamp": TIME, "alert": {"signature_id": 5}}
    assert alerts(table(flat(EVE), flat(bare), empty=empty)) == [one(EVE), one(bare)]


def test_a_text_column_keeps_its_words():
    assert [a.content for a in alerts("id,payload_text\n1,-\n2,null\n")] == [b"-", b"null"]
    assert alerts("rule_id,payload_text\n1,-\n")[0].evidence == "metadata"


def test_a_printable_payload_keeps_its_end():
    record = without(EVE, "payload") | {"payload_printable": REQUEST.decode()}
    assert alerts(table(flat(record))) == [one(record)]


def test_kibanas_grouped_digits():
    row = {k: f"{v:,}" if isinstance(v, int) else v for k, v in flat(EVE).items()}
    assert alerts(table(row)) == [one(EVE)]


def test_repeated_columns_lose_no_content_and_give_no_second_value():
    [alert] = alerts("alert.signature_id,http.http_method,http.url,http.url\n1,GET,/a,/b'--\n")
    assert b"/a" in alert.content
    assert b"/b'--" in alert.content
    columns = Columns({"rule_id": "SID"})
    batch = read_file("SID,SID\n1,\n1,1\n1,2\n", columns=columns)
    assert [alert.details.rule_id for alert in batch.alerts] == ["1", "1"]
    assert "several columns are called SID" in batch.errors[0].error


@pytest.mark.parametrize("column", ["_source", "_raw"])
def test_a_record_inside_a_column(column):
    assert alerts(table({column: json.dumps(EVE)})) == [one(EVE)]


def search(hits):
    shards = {"total": 1, "successful": 1, "skipped": 0, "failed": 0}
    found = {"total": {"value": 2, "relation": "eq"}, "max_score": 1.0, "hits": hits}
    return {"took": 3, "_shards": shards, "hits": found, "aggregations": {"a": {"b": [{"c": 1}]}}}


@pytest.mark.parametrize("size", [None, 1, 61])
@pytest.mark.parametrize("indent", [None, 2])
def test_search_responses(size, indent):
    fields = {name: [cell] for name, cell in flat(EVE).items()}
    hits = [{"_index": "i", "_source": WAZUH}, {"_index": "i", "fields": fields}]
    splunk = {"preview": False, "fields": [{"name": "a"}], "results": [{"_raw": json.dumps(ZEEK)}]}
    pages = (search(hits), search([]), splunk, SNORT)
    text = "".join(json.dumps(page, indent=indent) + "\n" for page in pages)
    assert alerts(text, size) == [one(WAZUH), one(EVE), one(ZEEK), one(SNORT)]


def test_a_search_response_may_be_larger_than_a_record():
    text = json.dumps(search([{"_source": EVE | {"x": "a" * 100_000}}] * 30))
    assert alerts(text, 1 << 18) == [one(EVE)] * 30


def test_an_alert_is_no_search_response():
    assert alerts({"took": 1, **EVE, "hits": [WAZUH]}) == [one(EVE)]


MAPPED = {"when": "2026-01-02T03:04:05Z", "text": "a=1", "sig": "77", "client": "192.0.2.5"}
RENAMES = ["time=x.when", "payload_text=x.text", "rule_id=x.sig", "src_ip=x.client"]


@pytest.mark.parametrize("record", [*EVERY_FORMAT[:-1], ECS, WRAPPING])
def test_a_mapping_takes_effect_on_every_format(record):
    [alert] = alerts(record | {"x": MAPPED}, columns=Columns(renames_from(RENAMES)))
    assert (alert.time, alert.content) == ("2026-01-02T03:04:05.000Z", b"a=1")
    assert alert.details == replace(one(record).details, rule_id="77", src_ip="192.0.2.5")


def test_mapped_values_tell_rows_apart_and_an_empty_one_leaves_the_sensors():
    rows = [flat(EVE) | {"Seen": seen} for seen in ("2026-01-02 03:04", "2026-01-02 03:05", "")]
    first, second, third = alerts(table(*rows), columns=Columns({"time": "Seen"}))
    assert first.id != second.id
    assert third == one(EVE)


def test_a_mapping_reaches_into_a_raw_record():
    columns = Columns({"payload_text": "http.url"})
    [alert] = alerts(table({"_raw": json.dumps(EVE_HTTP)}), columns=columns)
    assert (alert.content.decode(), alert.details.rule_id) == (HTTP["url"], "9000123")


def test_the_payloads_encoding_takes_effect_on_a_sensors_record():
    row = flat(EVE) | {"payload": REQUEST.hex()}
    assert alerts(table(row), columns=Columns(encoding="hex"))[0].content == REQUEST


def test_a_mapping_that_cannot_take_effect_is_refused():
    with pytest.raises(TriageError, match="time=Seen: there is no such column"):
        read_file(table(flat(EVE)), columns=Columns({"time": "Seen"}))
    columns = Columns({"time": "seen"})
    list(Reader(columns=columns).batches([line(EVE)], "acme", NOW))
    with pytest.raises(TriageError, match="time=seen: no record has"):
        columns.check_met()
    [error] = read_file(FLOW | {"x": "a"}, columns=Columns({"payload_text": "x"})).errors
    assert "a flow record has no payload" in error.error
    with pytest.raises(TriageError, match="two columns for time"):
        renames_from(["time=a", "time=b"])


@pytest.mark.parametrize("name", ["a.b", "0", "Host.keyword", "messages", "Host.0"])
@pytest.mark.parametrize(
    "value", ["sleep(9)", "{sleep(9)", '["a"] "sleep(9)"', '["a",["sleep(9)"]]']
)
def test_no_header_hides_its_value(name, value):
    row = flat(MODSECURITY3) | {f"transaction.request.headers.{name}": value}
    [alert] = alerts(table(row))
    assert b"sleep(9)" in alert.content
    assert b"shop.example" in alert.content


def test_our_record_may_have_a_sensors_name_among_its_own():
    record = {"rule_id": "1", "src_ip": "192.0.2.1"}
    assert one(record | {"rule_level": 3}) == one(record | {"alert_signature": "a"}) == one(record)


def test_mapped_content_that_is_cut_is_partial_and_a_mapped_sensor_beats_wazuhs():
    record = WRAPPING | {"x": "POST /a HTTP/1.1\r\nContent-Length: 9\r\n\r\n", "y": "edge"}
    [alert] = alerts(record, columns=Columns({"payload_text": "x", "sensor": "y"}))
    assert (alert.partial, alert.details.sensor) == (True, "edge")


def test_one_line_alerts_with_commas_are_no_table():
    text = "03/04/2026-05:06:07.890123  [**] [1:7:1] a, sid, message [**] [Priority: 2]\n"
    assert [alert.details.rule_id for alert in alerts(text * 2)] == ["7", "7"]


def test_options_that_contradict_each_other_are_refused():
    with pytest.raises(TriageError, match="payload_text is never base64"):
        Columns({"payload_text": "body"}, "base64")
    with pytest.raises(TriageError, match="--entity and --entity-field"):
        Columns().check_entity_source("acme", "fields.customer")


def test_any_flat_record_gives_alerts_or_a_named_error():
    draw = random.Random(7)
    records = [flat(record, lists="indexed") for record in FULL.values()]
    cells = ["", "-", "{", '{"a":', '["a"]', '[{"a":[]}]', "a, b", "a\nb", "1,000", 7, "²", "{}"]
    for _ in range(400):
        row = dict(draw.choice(records))
        for name in draw.sample(sorted(row), 3):
            outer = name.rpartition(".")[0] or name
            row[draw.choice([name, outer, f"{name}.0", f"{outer}.name"])] = draw.choice(cells)
        options = draw.choice([{}, {"payload_text": draw.choice(sorted(row))}])
        for export in (table(row), json.dumps(row), json.dumps(row | {name: [None, {}]})):
            with suppress(TriageError):
                batch = read_file(export, columns=Columns(options))
                assert len(batch.alerts) + len(batch.errors) + batch.skipped == 1
