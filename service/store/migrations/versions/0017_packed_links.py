"""An incident's links to its cases, packed into one row."""

import struct
from collections import defaultdict

import sqlalchemy as sql
from alembic import op
from sqlalchemy import Boolean, Column, LargeBinary, Text

revision = "0017"
down_revision = "0016"

_LINK = struct.Struct("<Qqqd??B")
_OUTCOMES = (None, "attack", "false_positive", "authorised", "duplicate")
_OLD = """SELECT entity, incident, case_id, count, newest, urgency, signal, pending, outcome
    FROM incident_cases"""


def upgrade() -> None:
    table = op.create_table(
        "incident_links",
        *(Column(name, Text, primary_key=True) for name in ("entity", "incident")),
        Column("pending", Boolean, nullable=False),
        Column("links", LargeBinary, nullable=False),
        sql.ForeignKeyConstraint(
            ["incident", "entity"], ["incidents.id", "incidents.entity"], ondelete="CASCADE"
        ),
    )
    op.create_index(None, "incident_links", ["entity", "pending"])
    packed: dict[tuple[str, str], bytearray] = defaultdict(bytearray)
    waiting = set()
    for entity, incident, case, *figures, pending, outcome in op.get_bind().execute(sql.text(_OLD)):
        link = _LINK.pack(int(case, 16), *figures, pending, _OUTCOMES.index(outcome))
        packed[entity, incident] += link
        if pending:
            waiting.add((entity, incident))
    rows = [
        {"entity": key[0], "incident": key[1], "pending": key in waiting, "links": bytes(links)}
        for key, links in packed.items()
    ]
    op.bulk_insert(table, rows)
    op.drop_table("incident_cases")
