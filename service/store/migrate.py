"""Brings a database up to this release's schema, once, however many processes start together."""

from pathlib import Path

import sqlalchemy as sql
from sqlalchemy import Connection

from alerts.errors import TriageError
from service.store.database import Database, lock

SCRIPTS = Path(__file__).parent / "migrations"


def revisions() -> list[str]:
    """Oldest first. A migration's file name starts with its revision."""
    return sorted(path.name[:4] for path in (SCRIPTS / "versions").glob("[0-9]*.py"))


def migrate(database: Database, target: str | None = None) -> None:
    known = revisions()
    target = target or known[-1]
    with database.read() as connection:
        current = _current(connection)
    if current == target:
        return
    if current is not None and current not in known:
        raise TriageError(f"the database {database.name} is from a later release; upgrade this one")

    # Alembic is slow to import, and almost every start has returned by now.
    from alembic import command
    from alembic.config import Config

    with database.write() as connection:
        lock(connection, "migrate")
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
        command.upgrade(config, target)


def _current(connection: Connection) -> str | None:
    if not sql.inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(sql.text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]
