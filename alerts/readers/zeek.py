"""Zeek's `notice.log` and `signatures.log`. Its other logs hold no alerts."""

from typing import Any

from alerts.alert import Alert, Details
from alerts.assembly import Context, assemble
from alerts.fields import Record, pick, port, protocol, raw, text

_SIGNATURE = "Signatures::Sensitive_Signature"
_MATCH_BYTES = 140
# These report on the sensor, not on the traffic.
_HEALTH = ("CaptureLoss::", "PacketFilter::")


def recognises(record: Record) -> bool:
    # Only a note has a namespace; and Fluent Bit takes `ts` away.
    note = text(record.get("note"))
    return note is not None and ("::" in note or ("ts" in record and "msg" in record))


def read(record: Record, context: Context) -> Alert | None:
    note = text(record["note"]) or ""
    if note.startswith(_HEALTH):
        return None
    signature = text(record.get("sig_id"))
    details = Details(
        format="zeek",
        rule_id=signature or note,
        # `msg` and `sub` quote the traffic, which a verdict must not.
        rule_name=note,
        sensor=text(pick(record, "peer_descr", "_system_name")),
        src_ip=text(_connection(record, "orig_h", "src", "src_addr")),
        src_port=port(_connection(record, "orig_p", "src_port")),
        dest_ip=text(_connection(record, "resp_h", "dst", "dst_addr")),
        dest_port=port(_connection(record, "resp_p", "p", "dst_port")),
        proto=protocol(text(record.get("proto"))),
        flow_id=text(record.get("uid")),
    )
    message, sub = raw(pick(record, "msg", "event_msg")), raw(pick(record, "sub", "sub_msg"))
    stamp, own_id = text(record.get("ts")), text(record.get("id"), None)
    if note == _SIGNATURE and sub:
        cut = len(sub) > _MATCH_BYTES and sub.endswith(b"...")
        return assemble(context, details, "payload", sub, stamp, own_id, message, cut)
    line = b"\n".join(part for part in (message, sub) if part)
    return assemble(context, details, "rebuilt", line, stamp, own_id)


def _connection(record: Record, field: str, *others: str) -> Any:
    return pick(record, f"id.{field}", f"id_{field}", *others)
