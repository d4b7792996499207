"""Which format a flat record's names belong to, and where each lies in the nested record."""

import math
import re
from collections.abc import Collection, Iterable, KeysView
from functools import lru_cache
from typing import NamedTuple

from alerts.fields import plain
from alerts.limits import MAX_DEPTH
from alerts.readers.suricata_content import SECTIONS

Path = tuple[str, ...]


class Schema(NamedTuple):
    name: str
    markers: tuple[str, ...]
    """Any one of these fields tells the format."""
    sections: frozenset[str]
    """The fields that hold objects. Without them, `http_http_method` could not be split."""
    splits: int = MAX_DEPTH // 4
    """Below that many levels, a dot is a part of the name."""


class Layout(NamedTuple):
    schema: Schema
    paths: list[tuple[str, Path]]
    """For each name of the flat record. A path comes before those that go through it."""
    underscored: bool = False
    """Its names are Graylog's."""


def _sections(names: str, *inner: tuple[str, Iterable[str]]) -> frozenset[str]:
    within = (f"{outer}.{name}" for outer, sections in inner for name in sections)
    return frozenset([*names.split(), *within])


_EVE = _sections(
    "alert alert.metadata alert.source alert.target http http.request_headers "
    "http.response_headers dns.query dns.queries dns.answers tls.ja3 metadata.flowvars flow "
    "verdict"
) | set(SECTIONS)
_WAF = _sections(
    "transaction transaction.request transaction.request.headers transaction.response "
    "transaction.messages transaction.messages.details messages messages.data request "
    "request.headers response audit_data uploads"
)
_WAZUH = _sections(
    "rule rule.mitre agent manager decoder predecoder syscheck syscheck.audit "
    "syscheck.audit.process syscheck.audit.user data data.aws data.win data.win.system "
    "data.win.eventdata data.audit data.audit.execve",
    ("data", _EVE | _WAF),
)
_ECS = _sections(
    "event rule source destination client server network observer host agent user user_agent url "
    "http http.request http.request.body http.response process process.parent dns dns.question "
    "tls tls.client file threat threat.technique suricata suricata.eve wazuh wazuh.rule "
    "winlog winlog.event_data powershell powershell.file registry registry.data "
    "aws aws.waf aws.waf.request aws.waf.request.headers cloudflare http.request.headers "
    "kibana kibana.alert kibana.alert.rule signal signal.rule dll email group service package "
    "x509 error Target winlog.user_data threat.indicator threat.enrichments source.user "
    "destination.user data_stream wazuh.agent",
    ("suricata.eve", _EVE),
)
_OCSF = _sections(
    "finding_info finding_info.analytic metadata metadata.product evidences device actor unmapped "
    "http_request http_request.url http_response src_endpoint dst_endpoint"
)

SURICATA = Schema("suricata", ("alert.signature_id", "alert.signature"), _EVE)
WAZUH = Schema("wazuh", ("rule.level",), _WAZUH)
ECS = Schema(
    "ecs",
    (
        *("event.kind", "suricata.eve.event_type", "suricata.eve.alert.signature_id"),
        *("wazuh.rule.id", "kibana.alert.rule.name"),
    ),
    _ECS,
)
SCHEMAS = (
    SURICATA,
    WAZUH,
    ECS,
    Schema(
        "waf",
        (
            *("transaction.client_ip", "transaction.remote_address", "transaction.time_stamp"),
            *("transaction.transaction_id", "transaction.unix_timestamp"),
        ),
        _WAF,
    ),
    Schema("chainsaw", ("document.kind",), _sections("document")),
)
# These formats have their marker at the top level, so it is the same when they are flattened.
_PLAINLY_MARKED = (
    Schema("ocsf", ("class_uid",), _OCSF),
    Schema("aws-waf", ("webaclId", "terminatingRuleId"), _sections("httpRequest")),
    Schema("hayabusa", ("RuleTitle",), _sections("Details ExtraFieldInfo AllFieldInfo"), 1),
    Schema("cloudflare", ("ClientIP",), _sections("RequestHeaders Cookies Metadata"), 1),
)
# An export holds only the columns that were chosen. Beside a rule, these also tell the format.
_BY_CONTENT = (
    (WAZUH, ("full_log", "data.", "syscheck.")),
    (ECS, ("url.", "http.request.", "process.", "dns.question.", "event.original")),
)
_FLAT_MARKERS = frozenset(
    spelling
    for marker in ("rule.id", *(marker for schema in SCHEMAS for marker in schema.markers))
    for spelling in (marker, marker.replace(".", "_"), f"filebeat_{marker.replace('.', '_')}")
) - {"rule_id"}
_NATIVE = ("payload_text", "payload_hex")
# Graylog's Beats input, Elasticsearch's second copy of a text, and Splunk's sign for a list.
_ADDED = re.compile(r"^filebeat_|\.keyword$|\{\}")
_OF_WAZUH = ("agent_", "manager_", "data_", "full_log", "syscheck_")
_HEADER = re.compile(r"((?:\w+\.){0,3}re(?:quest|sponse)\.headers)\.(.+?)(?:\.([0-9]{1,4}))?")
_INDEX = re.compile(r"\[([0-9]+)\]")


def may_be_flat(names: KeysView[str]) -> bool:
    """A quick test for JSON records, nearly all of which are not."""
    if not names.isdisjoint(_FLAT_MARKERS):
        return True
    schema = _plainly_marked(names)
    return schema is not None and any(name.startswith(_starts(schema)) for name in names)


@lru_cache(maxsize=16)
def layout_of(names: tuple[str, ...]) -> Layout | None:
    """None if the names are no sensor's flattened fields."""
    bare = [_INDEX.sub(r".\1", _ADDED.sub("", name)) for name in names]
    if schema := _marked(set(bare), "."):
        return layout(schema, names, map(_as_logged, bare))
    if schema := _plainly_marked(set(bare)):
        return layout(schema, names, (_dotted(name, schema) for name in bare))
    if schema := _by_content(bare):
        return layout(schema, names, map(_as_logged, bare))
    plains = [name if name.startswith(("_", "@")) else plain(name) for name in bare]
    for spelt in (bare, plains):  # The second is for a header that was typed again.
        if (schema := _marked(set(spelt), "_")) and not _is_native(set(plains), schema):
            dotted = [_dotted(name, schema) for name in spelt]
            return layout(schema, names, dotted)._replace(underscored=True)
    return None


def layout(schema: Schema, names: Iterable[str], dotted: Iterable[str]) -> Layout:
    pairs = list(zip(names, (_path(name, schema.splits) for name in dotted), strict=True))
    outer = {path[:end] for _, path in pairs for end in range(1, len(path))}

    def place(pair: tuple[str, Path]) -> tuple[float, bool]:
        # Of `filebeat_timestamp` and `timestamp`, the first is the sensor's.
        name, path = pair
        return len(path) if path in outer else math.inf, not name.startswith("filebeat_")

    return Layout(schema, sorted(pairs, key=place))


def _as_logged(name: str) -> str:
    """`Src IP` among dotted names was typed again: no sensor's name has a space or starts so."""
    if name.partition(".")[0] == "Target":  # But for this section of Elastic Defend's.
        return name
    retyped = name[:1].isupper() or (" " in name and not _HEADER.fullmatch(name))
    return ".".join(map(plain, name.split("."))) if retyped else name


def _path(dotted: str, splits: int) -> Path:
    """A header's name is the client's, dots included."""
    if header := _HEADER.fullmatch(dotted):
        return (*header[1].split("."), *filter(None, header.groups()[1:]))
    return tuple(dotted.split(".", splits))


def _is_native(names: set[str], schema: Schema) -> bool:
    """Our own record may have a column such as `rule_level` beside its fields."""
    if not names.isdisjoint(_NATIVE):
        return True
    if schema is SURICATA:
        return "rule_id" in names and "alert_signature_id" not in names
    if schema is WAZUH and not any(name.startswith(_OF_WAZUH) for name in names):
        return True
    return "payload" in names


def _marked(names: Collection[str], joint: str) -> Schema | None:
    marked = (s for s in SCHEMAS for marker in s.markers if marker.replace(".", joint) in names)
    return next(marked, None)


def _plainly_marked(names: Collection[str]) -> Schema | None:
    return next((s for s in _PLAINLY_MARKED for marker in s.markers if marker in names), None)


def _by_content(names: list[str]) -> Schema | None:
    if "rule.id" not in names or not {*_NATIVE, "payload"}.isdisjoint(names):
        return None
    fitting = (s for s, starts in _BY_CONTENT if any(name.startswith(starts) for name in names))
    return next(fitting, None)


def _dotted(name: str, schema: Schema) -> str:
    """Graylog joins the parts of a path with `_`, which most fields also have within."""
    if name.endswith("flow_id"):
        return name.replace("data_flow_id", "data.flow_id").replace("_eve_flow_id", ".eve.flow_id")
    for start, section in _longest_first(schema):
        if name.startswith(start):
            return f"{section}.{name.removeprefix(start)}"
    return name


@lru_cache
def _starts(schema: Schema) -> tuple[str, ...]:
    return tuple(section + joint for section in schema.sections for joint in "._")


@lru_cache
def _longest_first(schema: Schema) -> list[tuple[str, str]]:
    sections = sorted(schema.sections, key=len, reverse=True)
    return [(f"{section.replace('.', '_')}_", section) for section in sections]
