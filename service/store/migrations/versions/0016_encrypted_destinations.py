"""A column for a destination's encrypted URL and secret. Opening the home fills it."""

import sqlalchemy as sql
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("destinations", sql.Column("encrypted", sql.Text))
