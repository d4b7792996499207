"""ModSecurity 3's audit log, with `SecAuditLogFormat JSON`."""

from typing import Any

from alerts import audit
from alerts.alert import Alert
from alerts.assembly import Context
from alerts.fields import Record, listed, pick, section, text


def recognises(record: Record) -> bool:
    return pick(record, "transaction.time_stamp", "transaction.messages") is not None


def read(record: Record, context: Context) -> Alert | None:
    transaction = section(record, "transaction")
    hit = audit.leading(map(_hit, listed(transaction.get("messages"))))
    stamp = text(transaction.get("time_stamp"))
    return audit.alert_of(transaction, hit, stamp, "modsecurity", context) if hit else None


def _hit(message: Any) -> audit.Hit:
    severity = pick(message, "details.severity")
    # It writes "0" for a rule that sets no severity, far more often than for an emergency.
    stated = None if text(severity) == "0" else severity
    return audit.hit(pick(message, "details.ruleId"), pick(message, "message"), stated)
