"""What is scored of an EVE alert: its payload, and what Suricata decoded beside it."""

from typing import Any

from alerts.alert import Direction, Evidence
from alerts.content import Content
from alerts.fields import Record, from_base64, integer, listed, pick, raw, truth
from alerts.http import request
from alerts.http.framing import START, is_cut

SECTIONS = (
    *("dns", "tls", "files", "fileinfo", "metadata", "email", "smtp", "ssh", "smb", "ftp"),
    *("ftp_data", "http2", "quic", "krb5", "dcerpc", "rdp", "rfb", "sip", "snmp", "nfs", "rpc"),
    *("tftp", "dhcp", "ike", "ikev2", "mqtt", "modbus", "dnp3", "enip", "ldap", "pgsql", "pop3"),
    *("websocket", "mdns", "bittorrent_dht", "frame"),
)
"""The parts of an alert, other than `http`, that hold decoded traffic."""

_SURICATAS_WORDS = frozenset({"state", "flowbits", "flowints", "dns.query.type", "dns.type"})
_OF_THE_RESPONSE = frozenset(
    {"status", "length", "http_content_type", "redirect", "content_range", "response_headers"}
    | {"http_response_body", "http_response_body_printable", "response"}
)
_REQUEST_BODIES = ("http_request_body", "http_request_body_printable")
_RESPONSE_BODIES = ("http_response_body", "http_response_body_printable")
_NOT_TEXT = frozenset({"protocol", "version", "http_port", *_REQUEST_BODIES, *_RESPONSE_BODIES})
_NOT_THE_CLIENTS = _OF_THE_RESPONSE | _NOT_TEXT
_HEADERS = (
    ("Host", "hostname"),
    ("User-Agent", "http_user_agent"),
    ("Referer", "http_refer"),
    ("X-Forwarded-For", "xff"),
    ("Cookie", "cookie"),
)
_REBUILT = frozenset({"http_method", "url", "request_headers", *(name for _, name in _HEADERS)})
_USUAL_SCHEMES = ((":scheme", "http"), (":scheme", "https"))
_GAP = b" bytes missing]"


def payload_is_cut(payload: bytes, stream: bool) -> bool:
    """Suricata does not say that it cut a stream, but then it fills its buffer of whole KiB."""
    if stream and payload and ((len(payload) + 1) % 1024 < 2 or payload.find(_GAP) >= 0):
        return True
    return is_cut(payload)


def content_of(
    payload: bytes, stream: bool, way: Direction | None, http: Record, sections: Record
) -> tuple[Evidence, Content]:
    cut = payload_is_cut(payload, stream)
    if http:
        content = _with_http(payload, way, http, sections)
        content.partial |= cut
    else:
        content = Content(payload, cut, excerpt=not payload)
    for name, fields in sections.items():
        _add_section(content, name, fields)
    return "payload" if payload else "rebuilt", content


def _with_http(payload: bytes, way: Direction | None, http: Record, sections: Record) -> Content:
    on_response = way == "to_client" or payload.startswith(b"HTTP/")
    # An alert on a request is not about the page that the server then sent.
    unread = http.keys() - (_NOT_TEXT if on_response else _NOT_THE_CLIENTS)
    shown = bool(payload) and not _is_http2(http) and raw(http.get("url")) in payload
    if shown or not http.get("url"):
        content = Content(payload, excerpt=not payload)
        content.add("http.request_body", _body(http, _REQUEST_BODIES, content))
        for name, value in _headers(http.get("request_headers")):
            content.add("http.header", [name, value])
        unread.discard("request_headers")
    else:
        content = _rebuilt(http, sections)
        unread -= _REBUILT if content.excerpt else {"request_headers"}
        if _is_http2(http):  # The frames' headers are compressed, so the request comes first.
            content.message += payload
        elif payload:
            content.message = b"%s\r\n%s" % (payload, content.message)
            content.partial |= not START.match(payload)
            content.excerpt &= not on_response
    if unread:
        content.add("http", {name: http[name] for name in sorted(unread)})
    if way != "to_server" and not http.keys().isdisjoint(_RESPONSE_BODIES):
        content.add("http.response_body", _body(http, _RESPONSE_BODIES, content))
    return content


def _is_http2(http: Record) -> bool:
    return "http2" in http or http.get("version") in ("2", 2) or http.get("protocol") == "HTTP/2"


def _rebuilt(http: Record, sections: Record) -> Content:
    version = http.get("protocol") or http.get("version")
    line = request.request_line(http.get("http_method"), http.get("url"), version)
    logged = _headers(http["request_headers"]) if "request_headers" in http else []
    content = Content(excerpt=not logged)
    body = _body(http, _REQUEST_BODIES, content)
    headers = logged or [(header, http.get(name)) for header, name in _HEADERS]
    content.message, partial = request.rebuild(line, headers, body)
    # Suricata gives port 0 in place of the host until it has seen the end of the headers.
    in_headers = "http_port" in http and "hostname" not in http and "status" not in http
    in_body = bool(body) and any(map(_unfinished, listed(sections.get("files"))))
    content.partial |= partial or in_headers or in_body
    return content


def _headers(logged: Any) -> list[request.Header]:
    """Of HTTP/2's pseudo-headers, all but the host are in the request line."""
    return [
        ("Host" if name == ":authority" else name, value)
        for name, value in request.headers_in(logged)
        if name not in (":method", ":path") and (name, value) not in _USUAL_SCHEMES
    ]


def _unfinished(file: Any) -> bool:
    return truth(pick(file, "gaps")) or pick(file, "state") not in (None, "CLOSED")


def _body(http: Record, names: tuple[str, str], content: Content) -> bytes:
    encoded, printable = http.get(names[0]), http.get(names[1])
    body = from_base64(encoded) if encoded else b""
    content.partial |= body is None
    return body or (raw(printable) if printable else b"")


def _add_section(content: Content, name: str, fields: Any) -> None:
    if name == "frame" and isinstance(fields, dict):
        fields = from_base64(fields.get("payload")) or fields.get("payload_printable")
    content.add(name, fields, _SURICATAS_WORDS)


def is_shortened(payload: bytes, stated_length: Any) -> bool:
    """Suricata 8 may log the length that the payload had."""
    return stated_length is not None and (integer(stated_length) or 0) > len(payload)
