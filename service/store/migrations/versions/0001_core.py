"""Entities, labels, bundles, profiles, coverage, tokens and the audit trail."""

from typing import Any

import sqlalchemy as sql
from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text

from service.store.schema import Moment, Serial, entity_column

revision = "0001"
down_revision = None


def upgrade() -> None:
    _installation()
    _entities()
    _labels()
    _models()
    _traffic()
    _access()


def _required(**types: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in types.items()]


def _optional(**types: Any) -> list[Column[Any]]:
    return [Column(name, kind) for name, kind in types.items()]


def _installation() -> None:
    op.create_table("facts", Column("name", Text, primary_key=True), *_required(value=JSON))
    op.bulk_insert(op.create_table("changes", *_required(count=BigInteger)), [{"count": 0}])
    op.create_table(
        "leases", Column("name", Text, primary_key=True), *_required(holder=Text, until=Moment)
    )


def _entities() -> None:
    op.create_table(
        "entities",
        Column("name", Text, primary_key=True),
        *_required(created=Moment, miss_budget=Double, audit_rate=Double, novelty_limit=Double),
        *_required(closing=Boolean, share=Boolean),
        *_optional(pool=Text, suspended=Text, retention_days=Integer, label_retention_days=Integer),
    )
    op.create_table("departures", Column("name", Text, primary_key=True), *_required(at=Moment))


def _labels() -> None:
    op.create_table(
        "labels",
        Column("position", Serial, primary_key=True),
        entity_column(),
        Column("identity", LargeBinary, nullable=False, unique=True),
        *_required(checksum=LargeBinary, kind=Text, attack=Boolean, origin=Text),
        *_required(authorised=Boolean, day=sql.Date, episode=BigInteger, fold=Text),
        *_optional(family=Text, ticket=Text),
        *_required(alert=LargeBinary),
        sql.Index(None, "entity", "kind", "position"),
    )
    op.create_table(
        "label_revisions",
        entity_column(primary_key=True),
        Column("kind", Text, primary_key=True),
        *_required(latest=BigInteger, fitted=BigInteger, changed=Moment),
        *_optional(failure=Text, failed=Moment),
    )


def _models() -> None:
    op.create_table(
        "bundles",
        Column("id", Text, primary_key=True),
        *_required(kind=Text, created=Moment, source=Text, key=Text, signer=Text),
        *_required(contributors=JSON, status=Text, since=Moment),
        *_optional(note=Text, blob=LargeBinary),
    )
    op.create_table(
        "profiles",
        entity_column(primary_key=True),
        Column("kind", Text, primary_key=True),
        *_required(id=Text, model=Text, digest=Text, fitted=Moment, summary=JSON),
        *_required(certificate=LargeBinary, blob=LargeBinary),
    )


def _traffic() -> None:
    counts = (
        *("attack", "benign", "abstain", "escalate", "review", "close"),
        *("no_model", "confusing_cluster", "classified", "partial_content", "novel", "unproven"),
        *("rule", "audit", "shadow", "closed_by_rule"),
    )
    op.create_table(
        "coverage",
        entity_column(primary_key=True),
        Column("span", Integer, primary_key=True),
        Column("start", BigInteger, primary_key=True),
        *_required(**dict.fromkeys(counts, BigInteger)),
    )
    op.create_table(
        "closures",
        Column("position", Serial, primary_key=True),
        entity_column(index=True),
        *_required(audited=Boolean, at=Moment, marks=LargeBinary),
    )
    op.create_table(
        "marks",
        Column("topic_id", sql.String(32), primary_key=True),
        Column("partition", Integer, primary_key=True),
        *_required(topic=sql.String(249), next_offset=BigInteger, updated=Moment),
    )


def _access() -> None:
    op.create_table(
        "tokens",
        Column("id", Text, primary_key=True),
        Column("digest", Text, nullable=False, unique=True),
        entity_column(nullable=True),
        *_required(role=Text, created=Moment),
        *_optional(name=Text, expires=Moment, revoked=Moment),
    )
    op.create_table(
        "trail",
        Column("position", Serial, primary_key=True),
        entity_column(nullable=True),
        *_required(at=Moment, actor=Text, action=Text, detail=Text),
        sql.Index(None, "entity", "position"),
    )
