"""What a skeleton says: the general readers read it once, with a stand-in time and payload."""

import re
from typing import NamedTuple

from msgspec import json
from msgspec.structs import replace

from alerts.alert import Alert
from alerts.assembly import ReadContext, computed_id, id_source
from alerts.formats import Shortcut
from alerts.times import exact
from encoders.eve.ids import pack
from encoders.eve.skimming import END_OF_ENVELOPE, WRAPPERS

STAND_IN_ENTITY = "whichever-entity-the-caller-or-the-record-names"

_STAMP = "2001-01-01T00:00:00.000000+0000"
_PAYLOAD = b"\0"
"""Whatever else a record has to score is added to its content, unless the payload holds it."""
_STAND_INS = json.encode({"timestamp": _STAMP, "payload": _PAYLOAD, "entity": STAND_IN_ENTITY})[1:]
_ENTITY_RESPELT = re.compile(rb'"(?!entity")[^"a-zA-Z]*+(?i:entity)[^"a-zA-Z]*+"\s*:').search
"""Between two such members their order decides, and a skeleton does not keep that."""
_NO_SERIAL = (None, None)
_NO_ADDRESSES = pack(None) * 4


class Template(NamedTuple):
    alert: Alert
    """It has no id, as `AlertColumns.templates` asks."""
    rule: bytes
    protocol: bytes
    """Both are parts of `id_source`: what follows the entity, and what follows the addresses."""


def template_of(skeleton: bytes, wrapper: int, named: bool, read: Shortcut) -> Template | None:
    """None unless it is one alert of Suricata's, whose payload is all that there is to score.

    `named` says that the caller names the entity.
    """
    # A frame's own payload may be the stand-in's one byte.
    if b'"frame"' in skeleton or _ENTITY_RESPELT(skeleton):
        return None
    alerts = read(_record(skeleton, wrapper), ReadContext(STAND_IN_ENTITY if named else None))
    if not alerts or len(alerts) > 1:
        return None
    alert = alerts[0]
    if alert.details.format != "suricata" or alert.content != _PAYLOAD or alert.partial:
        return None
    # A shipper's name stands in for the sensor's, but is no part of the id.
    for details in (alert.details, replace(alert.details, sensor=None)):
        source = id_source(alert.entity, None, details, exact(_STAMP), _NO_SERIAL)
        if computed_id(source, _PAYLOAD) == alert.id:
            protocol = pack(details.proto)
            tail = _NO_ADDRESSES + protocol + pack([None, exact(_STAMP), _NO_SERIAL])[1:]
            rule = source[len(pack([alert.entity])) :].removesuffix(tail)
            return Template(replace(alert, id=""), rule, protocol)
    return None


def _record(skeleton: bytes, wrapper: int) -> bytes:
    envelope, _, own = skeleton.rpartition(bytes([END_OF_ENVELOPE]))
    record = b"{" + own + _STAND_INS
    if wrapper < 0:
        return record
    inside = json.encode(record.decode(errors="replace")) if wrapper == 0 else record
    return b'{%s"%s":%s}' % (envelope, WRAPPERS[wrapper].encode(), inside)
