"""Transactions that mean the same on SQLite and on PostgreSQL."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from weakref import WeakMethod
from zlib import crc32

import sqlalchemy as sql
from sqlalchemy import URL, Connection, Table
from sqlalchemy.dialects import postgresql, sqlite

from alerts.errors import TriageError
from service.store.errors import DatabaseDownError

BUSY_SECONDS = 60

_LAST, _NOTIFY = "statements before commit", "notify after commit"
_SQLITE_PRAGMAS = (
    "foreign_keys = ON",
    "secure_delete = ON",
    # Below FULL, a power cut can undo a commit that somebody was told of.
    "synchronous = FULL",
    # A checkpoint waits for the disk inside someone's commit, so have few of them.
    "wal_autocheckpoint = 16000",
    "journal_size_limit = 67108864",
)
# Without these, a server that vanishes holds its clients for hours.
_POSTGRES_DEFAULTS = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "20000"}


class Database:
    def __init__(self, url: str | URL) -> None:
        try:
            parsed = sql.make_url(url)
        except (sql.exc.ArgumentError, ValueError):
            raise TriageError("TRIAGE_DATABASE_URL is not a database URL") from None
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        self._engine = _sqlite_engine(parsed) if self.is_sqlite else _postgres_engine(parsed)
        self._writer = threading.Lock()
        self._listeners: list[WeakMethod[Callable[[], None]]] = []
        self.name = parsed.set(query={}).render_as_string(hide_password=True)

    def read(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one moment throughout, and blocks no writer."""
        snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        return self._transaction("BEGIN" if self.is_sqlite else snapshot)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that commits unless its block raises. Never nest two."""
        # SQLite cannot wait for the write lock once a transaction has read, so take it first.
        begin = "BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN"
        with self._turn(), self._transaction(begin) as connection:
            last: set[sql.Executable] = set()
            connection.info.update({_LAST: last, _NOTIFY: False})
            yield connection
            if not connection.in_transaction():
                return
            for statement in last:
                connection.execute(statement)
            notify = connection.info[_NOTIFY]
        for listener in self._listeners if notify else ():
            if method := listener():
                method()

    def listen(self, method: Callable[[], None]) -> None:
        """Call a method after each commit that asks for it, for as long as its object lives."""
        self._listeners = [*(alive for alive in self._listeners if alive()), WeakMethod(method)]

    def flush(self) -> None:
        """Empty SQLite's journal into its file, so that what was deleted is in neither."""
        if self.is_sqlite:
            with self._transaction("PRAGMA wal_checkpoint(TRUNCATE)"):
                pass

    def copy_to(self, path: Path) -> None:
        """Write one moment of a SQLite database to a new file, without stopping its writers."""
        path.touch(mode=0o600)
        with self._transaction("SELECT 1") as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(path),))

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Queue this process's writers: SQLite would have them sleep and try again."""
        if not self.is_sqlite:
            yield
        elif self._writer.acquire(timeout=BUSY_SECONDS):
            try:
                yield
            finally:
                self._writer.release()
        else:
            raise DatabaseDownError(f"the database {self.name} is locked")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin).close()
                yield connection
        except sql.exc.TimeoutError:
            raise DatabaseDownError(f"the database {self.name} has no free connection") from None
        except sql.exc.DBAPIError as error:
            if isinstance(error, sql.exc.IntegrityError | sql.exc.DataError):
                raise
            cause = str(error.orig).partition("\n")[0]
            raise DatabaseDownError(f"the database {self.name} failed: {cause}") from error


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return insert_for(connection.dialect.name, table)


def insert_for(dialect: str, table: Table) -> sqlite.Insert | postgresql.Insert:
    """The same by the dialect's name, for a hot statement that is built once and cached."""
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


def before_commit(connection: Connection, statement: sql.Executable) -> None:
    """Run a statement once, last, so that a row which everyone writes is locked only briefly."""
    connection.info[_LAST].add(statement)


def notify_after_commit(connection: Connection) -> None:
    """Have this process's listeners called before `write` returns."""
    connection.info[_NOTIFY] = True


def lock(connection: Connection, name: str) -> None:
    """Keep out other writers that name this lock, until the transaction ends."""
    # SQLite has one writer at a time anyway.
    if connection.dialect.name != "sqlite":
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(crc32(name.encode()))))


def _sqlite_engine(url: URL) -> sql.Engine:
    if url.database in (None, "", ":memory:"):
        raise TriageError("TRIAGE_DATABASE_URL must name a file, like sqlite:////data/triage.db")
    path = Path(str(url.database))
    if not path.exists():
        # It will hold payloads. SQLite gives its side files the same mode.
        path.touch(mode=0o600)
    engine = sql.create_engine(
        url,
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
        max_overflow=-1,
        # The connection that was used last has the pages that are wanted next.
        pool_use_lifo=True,
        hide_parameters=True,
    )
    sql.event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
    try:
        connection.execute("PRAGMA journal_mode = WAL")
    except sqlite3.OperationalError as error:
        # Of two processes that open a new file, one is refused at once. The other's switch lasts.
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise


def _postgres_engine(url: URL) -> sql.Engine:
    url = url.set(drivername="postgresql+psycopg", query={**_POSTGRES_DEFAULTS, **url.query})
    try:
        return sql.create_engine(
            url,
            connect_args={"autocommit": True},
            max_overflow=15,
            pool_pre_ping=True,
            hide_parameters=True,
        )
    except ImportError:
        raise TriageError("PostgreSQL needs the extra: install soc-triage[postgres]") from None
