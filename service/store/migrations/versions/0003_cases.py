"""Cases, decisions, rules and the console's sessions."""

from typing import Any

import sqlalchemy as sql
from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Text

from service.store.schema import Moment, Serial, entity_column

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _cases()
    _decisions()
    _rules()
    _sessions()


def _required(**types: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in types.items()]


def _optional(**types: Any) -> list[Column[Any]]:
    return [Column(name, kind) for name, kind in types.items()]


def _of_a_case() -> sql.ForeignKeyConstraint:
    return sql.ForeignKeyConstraint(
        ["case_id", "entity"], ["cases.id", "cases.entity"], ondelete="CASCADE"
    )


def _cases() -> None:
    op.create_table(
        "cases",
        Column("id", Text, primary_key=True),
        entity_column(primary_key=True),
        *_required(lane=Text, status=Text, rank=Double, count=BigInteger),
        *_required(first_seen=Double, last_seen=Double),
        *_optional(rule_id=Text, rule_name=Text),
        *_required(tags=Text, body=LargeBinary),
    )
    op.create_index(None, "cases", ["entity", "status", "lane"])
    op.create_table(
        "examples",
        Column("case_id", Text, primary_key=True),
        Column("entity", Text, primary_key=True),
        Column("slot", Integer, primary_key=True),
        *_required(alert=LargeBinary),
        _of_a_case(),
    )
    op.create_table(
        "intake",
        entity_column(primary_key=True),
        Column("span", Integer, primary_key=True),
        Column("start", BigInteger, primary_key=True),
        *_required(escalate=BigInteger, review=BigInteger, close=BigInteger, audit=BigInteger),
        *_required(overflow=BigInteger, dropped=BigInteger),
        *_optional(lag=Double),
    )


def _decisions() -> None:
    op.create_table(
        "decisions",
        Column("position", Serial, primary_key=True),
        *_required(id=Text, entity=Text, case_id=Text, at=Moment, actor=Text, outcome=Text),
        *_optional(family=Text),
        *_required(comment=Text, alerts=BigInteger, labels=Integer),
        *_optional(undone=Moment, undone_by=Text),
        *_required(reversal=LargeBinary),
        _of_a_case(),
    )
    op.create_index(None, "decisions", ["case_id", "entity"])
    op.create_index(None, "decisions", ["entity", "id"])


def _rules() -> None:
    op.create_table(
        "rules",
        Column("id", Text, primary_key=True),
        entity_column(index=True),
        *_required(effect=Text),
        *_optional(rule_id=Text, src_net=Text, dest_net=Text, sensor=Text, family=Text),
        *_optional(expires=Moment),
        *_required(owner=Text, comment=Text, created=Moment, hits=BigInteger),
        *_optional(last_hit=Moment),
    )


def _sessions() -> None:
    op.create_table(
        "sessions",
        Column("digest", Text, primary_key=True),
        Column("token", Text, sql.ForeignKey("tokens.id", ondelete="CASCADE"), nullable=False),
        *_required(expires=Moment),
    )
