"""Members, training runs, their rounds and votes."""

from typing import Any

from alembic import op
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    Text,
)

from service.store.schema import Moment, Serial, entity_column

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "members",
        Column("name", Text, primary_key=True),
        Column("digest", Text, nullable=False, unique=True),
        *_columns(False, invited_until=Moment),
        *_columns(True, joined=Moment, revoked=Moment, seen=Moment, missed=Moment),
    )
    op.create_table(
        "refusals",
        Column("position", Serial, primary_key=True),
        Column("member", Text, nullable=False, index=True),
        *_columns(False, at=Moment, why=Text),
        *_columns(True, run=BigInteger, round=BigInteger),
    )
    op.create_table(
        "runs",
        Column("id", Serial, primary_key=True),
        *_columns(False, kind=Text, scope=Text, rule=Text, seed=BigInteger, status=Text),
        *_columns(False, started=Moment, round=Integer, extensions=Integer),
        *_columns(True, key=Text, round_seconds=Double, deadline=Moment, model=Text, note=Text),
    )
    op.create_table(
        "checkpoints",
        _run(),
        *_columns(False, shapes=JSON, brief=LargeBinary),
        *_columns(True, state=LargeBinary),
    )
    op.create_table(
        "ballots",
        _run(),
        Column("voter", Text, primary_key=True),
        *_columns(False, abstains=Boolean, blob=LargeBinary),
    )
    op.create_table(
        "rounds",
        _run(),
        Column("round", Integer, primary_key=True),
        *_columns(False, loss=Double, defended=Boolean, entropy=Double, settled=Boolean),
        *_columns(False, at=Moment, absent=JSON),
        *_columns(True, alignment=Double),
    )
    op.create_table(
        "votes",
        _run(),
        Column("round", Integer, primary_key=True),
        Column("voter", Text, primary_key=True),
        entity_column(nullable=True, index=True),
        *_columns(False, labels=BigInteger, distance=Double, agreement=Double),
        *_columns(False, trust=Double, weight=Double),
        *_columns(True, accuracy=Double, reconstruction=Double),
    )


def _columns(nullable: bool, /, **types: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=nullable) for name, kind in types.items()]


def _run() -> Column[int]:
    return Column("run", BigInteger, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
