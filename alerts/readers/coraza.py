"""Coraza's audit log, with `SecAuditLogFormat JSON`."""

from typing import Any

from alerts import audit
from alerts.alert import Alert
from alerts.assembly import Context
from alerts.fields import Record, listed, pick, section, text


def recognises(record: Record) -> bool:
    return pick(record, "transaction.unix_timestamp") is not None


def read(record: Record, context: Context) -> Alert | None:
    transaction = section(record, "transaction")
    hit = audit.leading(map(_hit, listed(record.get("messages"))))
    stamp = text(transaction.get("unix_timestamp") or transaction.get("timestamp"))
    return audit.alert_of(transaction, hit, stamp, "coraza", context) if hit else None


def _hit(message: Any) -> audit.Hit:
    """`data` is there only with audit part K."""
    if data := section(message, "data"):
        return audit.hit(data.get("id"), data.get("msg"), data.get("severity"))
    return audit.hit_in(pick(message, "error_message", "message"))
