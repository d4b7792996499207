"""One invented record of each format, and short ways to read them."""

import copy
import json
from base64 import b64encode
from datetime import UTC, datetime

from alerts import flow
from alerts.reading import Batch, Reader

NOW = datetime(2026, 3, 4, 12, tzinfo=UTC)
TIME = "2026-03-04T05:06:07.890Z"
REQUEST = b"GET /item?id=7%27-- HTTP/1.1\r\nHost: shop.example\r\n\r\n"
PAYLOAD = b64encode(REQUEST).decode()

EVE = {
    "timestamp": "2026-03-04T06:06:07.890123+0100",
    "flow_id": 1039376568223671,
    "event_type": "alert",
    "src_ip": "203.0.113.9",
    "src_port": 51000,
    "dest_ip": "198.51.100.7",
    "dest_port": 8080,
    "proto": "TCP",
    "alert": {"gid": 1, "signature_id": 9000123, "signature": "Quote in id", "severity": 2},
    "payload": PAYLOAD,
    "stream": 0,
}
NATIVE = {"id": "n1", "time": TIME, "payload": PAYLOAD, "rule_id": "77", "dest_port": 8080}
SNORT = {
    "seconds": 1772600767,
    "timestamp": "03/04-06:06:07.890123",
    "rule": "1:9000123:2",
    "msg": "Quote in id",
    "priority": 2,
    "proto": "TCP",
    "src_ap": "203.0.113.9:51000",
    "dst_ap": "198.51.100.7:8080",
    "b64_data": PAYLOAD,
}
ZEEK = {
    "ts": 1772600767.89,
    "uid": "Cx1",
    "id.orig_h": "203.0.113.9",
    "id.orig_p": 51000,
    "id.resp_h": "198.51.100.7",
    "id.resp_p": 8080,
    "proto": "tcp",
    "note": "HTTP::SQL_Injection_Attacker",
    "msg": "An attacker was found",
}
WAZUH = {
    "timestamp": "2026-03-04T05:06:07.890+0000",
    "id": "1772600767.4200",
    "rule": {"level": 12, "id": "31103", "description": "SQL injection attempt."},
    "agent": {"id": "004", "name": "web4"},
    "manager": {"name": "hub"},
    "full_log": '203.0.113.9 - - "GET /item?id=7%27-- HTTP/1.1" 200',
    "data": {"protocol": "GET", "srcip": "203.0.113.9", "srcport": "51000", "dstport": "8080"},
}
MODSECURITY2 = {
    "transaction": {
        "time": "04/Mar/2026:00:06:07.890123 --0500",
        "transaction_id": "Zx2",
        "remote_address": "203.0.113.9",
        "remote_port": 51000,
        "local_address": "198.51.100.7",
        "local_port": 8080,
    },
    "request": {
        "request_line": "GET /item?id=7%27-- HTTP/1.1",
        "headers": {"Host": "shop.example"},
    },
    "audit_data": {
        "messages": [
            'Warning. [id "920350"] [msg "Numeric host"] [severity "WARNING"]',
            'Denied. [id "949110"] [msg "Score exceeded"] [severity "CRITICAL"]',
            'Warning. [id "942100"] [msg "Quote in id"] [data "secret"] [severity "CRITICAL"]',
        ]
    },
}
_TRANSACTION = {
    "client_ip": "203.0.113.9",
    "client_port": 51000,
    "host_ip": "198.51.100.7",
    "host_port": 8080,
}
_REQUEST = {"method": "GET", "uri": "/item?id=7%27--"}
MODSECURITY3 = {
    "transaction": {
        **_TRANSACTION,
        "time_stamp": "Wed Mar  4 05:06:07 2026",
        "unique_id": "177260076712.500",
        "request": {**_REQUEST, "http_version": 1.1, "headers": {"Host": "shop.example"}},
        "messages": [{"message": "Quote in id", "details": {"ruleId": "942100", "severity": "2"}}],
    }
}
CORAZA = {
    "transaction": {
        **_TRANSACTION,
        "unix_timestamp": 1772600767890123456,
        "id": "cz1",
        "request": {**_REQUEST, "protocol": "HTTP/1.1", "headers": {"Host": ["shop.example"]}},
    },
    "messages": [{"data": {"id": 942100, "msg": "Quote in id", "severity": 2}}],
}
OCSF = {
    "class_uid": 2004,
    "time": 1772600767890,
    "severity_id": 4,
    "metadata": {"product": {"name": "Probe", "version": None}},
    "finding_info": {"uid": "f1", "title": "Quote in id", "analytic": {"uid": "R9"}},
    "evidences": [
        {"src_endpoint": {"ip": "203.0.113.9", "port": 51000}, "dst_endpoint": None},
        {
            "dst_endpoint": {"ip": "198.51.100.7", "port": 8080},
            "http_request": {
                "http_method": "GET",
                "version": "HTTP/1.1",
                "url": {"hostname": "shop.example", "path": "/item", "query_string": "id=7%27--"},
            },
        },
    ],
}
FLOW = {column: float(at) for at, column in enumerate(flow.COLUMNS)}
EVERY_FORMAT = (EVE, NATIVE, SNORT, ZEEK, WAZUH, MODSECURITY2, MODSECURITY3, CORAZA, OCSF, FLOW)


def line(record):
    if isinstance(record, bytes):
        return record
    return (record if isinstance(record, str) else json.dumps(record)).encode()


def without(record, *names):
    return {name: value for name, value in record.items() if name not in names}


def one(record, received=None, **options):
    [alert] = Reader(**options).read(line(record), "acme", received)
    return alert


def read_file(data, size=None, entity="acme", **options):
    """All its batches as one. `size` cuts it into chunks, as a pipe would."""
    data = line(data)
    chunks = [data[at : at + size] for at in range(0, len(data), size)] if size else [data]
    whole = Batch([])
    for batch in Reader(**options).batches(chunks, entity, NOW):
        whole.alerts += batch.alerts
        whole.skipped += batch.skipped
        whole.errors += batch.errors
    return whole


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, inner in items:
        yield (*path, key)
        if isinstance(inner, dict | list):
            yield from places(inner, (*path, key))


def altered(record, path, value):
    record = inner = copy.deepcopy(record)
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    return record
