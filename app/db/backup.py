"""Backups. Each is an SQLite database, whichever database it came from, and restores into either."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import func, select, text

from app.db.database import Database, sqlite_database
from app.db.schema import revision_of, upgrade
from app.db.tables import chunks, metadata, results, sessions, workers
from app.errors import ConflictError, DatabaseAwayError
from simcore.spec.errors import InputError

_KEPT = [table for table in metadata.sorted_tables if table not in (sessions, workers)]
_ROWS_AT_ONCE = {chunks.name: 8, results.name: 100}


def write_backup(database: Database, path: Path) -> dict[str, int]:
    """A snapshot, taken while the service runs. The file appears only once it is whole."""
    if path.exists():
        raise InputError("file-exists", "found a file already there; expected a new name", file=str(path))
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            partial = Path(folder, "backup")
            with closing(sqlite_database(partial)) as target:
                upgrade(target)
                counts = _copy(database, target)
            with closing(sqlite3.connect(partial)) as connection:
                connection.execute("PRAGMA journal_mode=DELETE")  # One file, with no log beside it.
            partial.chmod(0o600)
            partial.replace(path)
    except OSError as fault:
        raise InputError("unwritable-file", f"cannot write the file: {fault.strerror}", file=str(path)) from None
    return counts


def restore_backup(database: Database, path: Path) -> dict[str, int]:
    """Into an empty database, all or nothing. A backup from an earlier release is migrated on the way."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            copy = shutil.copyfile(path, Path(folder, "backup"))
        except OSError as fault:
            raise InputError("unreadable-file", f"cannot read the file: {fault.strerror}", file=str(path)) from None
        with closing(sqlite_database(copy)) as source:
            if not _is_whole(source):
                raise InputError("bad-file", "found no whole Traincast backup in this file", file=str(path))
            upgrade(source)
            return _copy(source, database)


def _is_whole(source: Database) -> bool:
    try:
        with source.read() as connection:
            return connection.scalar(text("PRAGMA quick_check")) == "ok" and revision_of(source) is not None
    except DatabaseAwayError:
        return False


def _copy(source: Database, target: Database) -> dict[str, int]:
    counts = dict.fromkeys((table.name for table in _KEPT), 0)
    with source.snapshot() as reading, target.write() as writing:
        for table in _KEPT:
            if writing.scalar(select(func.count()).select_from(table)):
                raise ConflictError("not-empty", f"found {table.name} in the database; expected an empty one")
        if not source.is_sqlite:
            # Only for this transaction: one side idles while the other works through a large table.
            reading.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
        for table in _KEPT:
            rows = reading.execute(select(table), execution_options={"yield_per": _ROWS_AT_ONCE.get(table.name, 1000)})
            for part in rows.mappings().partitions(_ROWS_AT_ONCE.get(table.name, 1000)):
                writing.execute(table.insert(), [dict(row) for row in part])
                counts[table.name] += len(part)
            if "seq" in table.c and not target.is_sqlite:
                sequence = func.pg_get_serial_sequence(table.name, "seq")
                writing.execute(select(func.setval(sequence, func.max(table.c.seq))))
    return counts
