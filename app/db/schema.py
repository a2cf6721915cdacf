"""Brings a database to this release's schema."""

from pathlib import Path

from sqlalchemy import inspect, text

from app.db.database import Database
from app.errors import ServiceError
from app.resources import bundled

HEAD = "0001"
"""The newest migration. Knowing it spares an up-to-date service the cost of importing Alembic."""

_MIGRATION_LOCK = 0x7472_6169_6E63


def revision_of(database: Database) -> str | None:
    with database.read() as connection:
        if not inspect(connection).has_table("alembic_version"):
            return None
        return connection.scalar(text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]


def upgrade(database: Database) -> str:
    """Safe to call from several processes at once. Returns the revision reached."""
    found = revision_of(database)
    require_not_newer(found)
    if found != HEAD:
        _run_migrations(database, bundled("migrations"))
    return HEAD


def require_not_newer(revision: str | None) -> None:
    if revision is not None and revision > HEAD:
        message = f"found schema {revision}, from a later release; this one knows up to {HEAD}. Upgrade Traincast"
        raise ServiceError(503, "schema-too-new", message)


def _run_migrations(database: Database, folder: Path) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    with database.write() as connection:
        if not database.is_sqlite:
            connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
