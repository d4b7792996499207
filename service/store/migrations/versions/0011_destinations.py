"""Destinations with their outbox and tickets, and what monthly reports keep."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sql
from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text

from service.store.schema import Moment, Serial, entity_column

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    _destinations()
    _tickets()
    _reports()
    _carry_counts_over()


def _required(**types: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in types.items()]


def _optional(**types: Any) -> list[Column[Any]]:
    return [Column(name, kind) for name, kind in types.items()]


def _destination() -> Column[str]:
    reference = sql.ForeignKey("destinations.id", ondelete="CASCADE")
    return Column("destination", Text, reference, nullable=False)


def _destinations() -> None:
    op.create_table(
        "destinations",
        Column("id", Text, primary_key=True),
        entity_column(index=True),
        *_required(kind=Text, url=Text, secret=Text, options=JSON, public_only=Boolean),
        *_required(created=Moment, next_turn=Moment, polled=Moment),
        *_optional(delivered=Moment, failure=Text),
        *_required(failures=Integer),
    )
    op.create_table(
        "outbox",
        Column("position", Serial, primary_key=True),
        _destination(),
        *_required(at=Moment, topic=Text, subjects=JSON),
        sql.Index(None, "destination", "position"),
    )


def _tickets() -> None:
    op.create_table(
        "tickets",
        Column("id", Text, primary_key=True),
        _destination(),
        entity_column(index=True),
        *_required(event=Text, created=Moment, touched=Moment),
        *_optional(due=Moment, reason=Text, rule=Text, target=Text),
        *_required(risk=Double, notices=Integer, decisions=JSON),
        *_optional(draft=LargeBinary, sent=Moment, gist=Text, reference=Text, url=Text),
        *_optional(checked=Moment, ended=Moment, resolution=Text, outcome=Text),
        *(sql.Index(None, "destination", column) for column in ("due", "sent", "checked")),
    )
    op.create_table(
        "ticket_subjects",
        Column("ticket", Text, sql.ForeignKey("tickets.id", ondelete="CASCADE"), primary_key=True),
        Column("subject", Text, primary_key=True, index=True),
        *_required(is_incident=Boolean, alerts=BigInteger, signals=LargeBinary),
        *_optional(version=BigInteger),
    )


def _reports() -> None:
    counts = ("escalated", "reviewed", "by_model", "as_known", "by_rule", "shadow", "drawn")
    op.create_table(
        "rule_days",
        entity_column(primary_key=True),
        Column("day", BigInteger, primary_key=True),
        Column("rule", Text, primary_key=True),
        *_optional(name=Text, miss_budget=Double),
        *_required(**dict.fromkeys(counts, BigInteger)),
    )
    op.create_table(
        "past_decisions",
        Column("position", Serial, primary_key=True),
        entity_column(),
        *_required(decision=Text, at=Moment, outcome=Text, subject=Text),
        *_required(corrects=Boolean, would_close=Boolean),
        *_optional(lane=Text, rule=Text, waited=Double),
        sql.Index(None, "entity", "at"),
        sql.Index(None, "entity", "subject"),
    )
    op.create_table(
        "past_incidents",
        entity_column(primary_key=True),
        Column("id", Text, primary_key=True),
        *_required(opened=Double, alerts=BigInteger),
        *_optional(title=Text, family=Text, severity=Text),
    )


def _carry_counts_over() -> None:
    """Coverage has each day's totals, though not by sensor rule. Reports say what they lack."""
    op.execute(
        """INSERT INTO rule_days
            (entity, day, rule, escalated, reviewed, by_model, as_known, by_rule, shadow, drawn)
        SELECT entity, start, '*', escalate, review, close - closed_by_rule, 0, closed_by_rule,
            shadow, 0
        FROM coverage WHERE span = 86400"""
    )
    if op.get_bind().scalar(sql.text("SELECT count(*) FROM entities")):
        facts = sql.table("facts", sql.column("name", Text), sql.column("value", JSON))
        op.bulk_insert(facts, [{"name": "reports began", "value": datetime.now(UTC).isoformat()}])
