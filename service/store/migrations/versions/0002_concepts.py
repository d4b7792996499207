"""The concepts that users add."""

from alembic import op
from sqlalchemy import Column, LargeBinary, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "concepts",
        Column("name", Text, primary_key=True),
        Column("concept", LargeBinary, nullable=False),
    )
