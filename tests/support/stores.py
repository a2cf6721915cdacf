"""Fixtures for the store, on both databases. A conftest imports the ones that its tests use."""

from collections.abc import Iterator
from contextlib import closing

import pytest

from app.db.database import Database, sqlite_database
from app.db.schema import upgrade
from app.db.tables import metadata
from tests.support.backends import Postgres


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def migrated_database(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Database]:
    if request.param == "sqlite":
        opened = sqlite_database(tmp_path_factory.mktemp("store") / "store.sqlite3")
    else:
        opened = Database(request.getfixturevalue("postgres").new_database())
    with closing(opened):
        upgrade(opened)
        yield opened


@pytest.fixture
def database(migrated_database: Database) -> Database:
    """Empty."""
    with migrated_database.write() as connection:
        for table in reversed(metadata.sorted_tables):
            connection.execute(table.delete())
    return migrated_database
