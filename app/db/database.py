"""Connections to SQLite or Postgres, and the little that differs between them."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from sqlalchemy import URL, Connection, Double, Engine, Insert, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.pool import ConnectionPoolEntry
from sqlalchemy.sql.functions import FunctionElement

from app.errors import DatabaseAwayError
from app.settings import Settings
from simcore.spec.errors import InputError

SQLITE_FILE = "traincast.sqlite3"
_PATIENCE_S = 30
_TRUSTED_FOR_S = 0.1
# The server has become a standby, or gave up on a stalled transaction.
_PASSING_STATES = ("25006", "25P03")
_POSTGRES_OPTIONS = {
    "connect_timeout": 3,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 1000 * _PATIENCE_S,
}


class _Now(FunctionElement[float]):
    type = Double()
    inherit_cache = True


@compiles(_Now, "postgresql")
def _postgres_now(*_: object, **__: object) -> str:
    return "date_part('epoch', statement_timestamp())"


@compiles(_Now, "sqlite")
def _sqlite_now(*_: object, **__: object) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


NOW = _Now()
"""The database's clock, so that hosts need not agree on the time."""


class Database:
    def __init__(self, url: str | URL) -> None:
        self.url = make_url(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self._engine = _sqlite_engine(self.url) if self.is_sqlite else _postgres_engine(self.url)
        # SQLite has one writer, and its own way of waiting is to sleep: our threads queue here instead.
        self._writer: AbstractContextManager[object] = threading.Lock() if self.is_sqlite else nullcontext()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Each statement stands alone, and sees what was committed before it."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as fault:
            raise DatabaseAwayError(str(getattr(fault, "orig", fault)).strip().partition("\n")[0]) from fault
        except exc.DBAPIError as fault:
            damaged = self.is_sqlite and type(fault) is exc.DatabaseError
            if damaged or fault.connection_invalidated or getattr(fault.orig, "sqlstate", None) in _PASSING_STATES:
                raise DatabaseAwayError(str(fault.orig)) from fault
            raise

    def write(self) -> AbstractContextManager[Connection]:
        """A transaction, committed at the end of the block. SQLite fails a reader that turns writer, so lock first."""
        return self._transaction("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN", self._writer)

    def snapshot(self) -> AbstractContextManager[Connection]:
        """Every statement sees the same moment, and writers go on meanwhile."""
        begin = "BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        return self._transaction(begin, nullcontext())

    @contextmanager
    def _transaction(self, begin: str, lock: AbstractContextManager[object]) -> Iterator[Connection]:
        with lock, self.read() as connection:  # The pool rolls back whatever is left open.
            connection.exec_driver_sql(begin)
            yield connection
            connection.exec_driver_sql("COMMIT")

    def insert_if_new(self, table: Table) -> Insert:
        return (sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)).on_conflict_do_nothing()

    def close(self) -> None:
        self._engine.dispose()


def open_database(settings: Settings) -> Database:
    """Connects on first use. With no URL set, the database is a file in the data folder."""
    if settings.database_url is None:
        try:
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as fault:
            message = f"cannot use it as the data folder: {fault.strerror}"
            raise InputError("bad-setting", message, file=str(settings.data_dir)) from None
        return sqlite_database(settings.data_dir.resolve() / SQLITE_FILE)
    try:
        return Database(settings.database_url)
    except (exc.ArgumentError, ValueError):
        raise InputError("bad-setting", "expected a database URL", field="TRAINCAST_DATABASE_URL") from None


def sqlite_database(path: object) -> Database:
    return Database(URL.create("sqlite", database=str(path)))


def _postgres_engine(url: URL) -> Engine:
    options = {name: value for name, value in _POSTGRES_OPTIONS.items() if name not in url.query}
    engine = create_engine(
        url, connect_args=options, pool_size=10, max_overflow=10, pool_timeout=10, pool_use_lifo=True
    )

    @event.listens_for(engine, "checkin")
    def _note_use(_: object, record: ConnectionPoolEntry) -> None:
        record.info["used_at"] = time.monotonic()

    @event.listens_for(engine, "checkout")
    def _ping_if_rested(connection: Any, record: ConnectionPoolEntry, _: object) -> None:
        """Replaces a connection that died in the pool. Asking every time would double a busy service's round trips."""
        if time.monotonic() - record.info.get("used_at", math.inf) > _TRUSTED_FOR_S:
            try:
                connection.execute("")
            except engine.dialect.loaded_dbapi.Error as fault:
                raise exc.InvalidatePoolError from fault

    @event.listens_for(engine, "connect")
    def _configure(connection: Any, _: object) -> None:
        connection.autocommit = True
        # A client that freezes inside a transaction would otherwise hold its rows against the reaper for ever.
        connection.execute(f"SET idle_in_transaction_session_timeout = '{4 * _PATIENCE_S}s'")
        # One batch turns the statistics upside down, and a plan made before it would scan every row for each claim.
        connection.execute("SET enable_seqscan = off; SET jit = off")

    return engine


def _sqlite_engine(url: URL) -> Engine:
    engine = create_engine(url, connect_args={"timeout": _PATIENCE_S}, pool_size=8, max_overflow=-1, pool_use_lifo=True)

    @event.listens_for(engine, "connect")
    def _configure(connection: Any, _: object) -> None:
        connection.isolation_level = None
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", f"journal_size_limit={2**26}"):
            connection.execute(f"PRAGMA {pragma}")

    return engine
