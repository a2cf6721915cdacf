from contextlib import closing

import pytest

from app.db.database import sqlite_database
from app.db.schema import upgrade
from tests.support.api import Api


@pytest.fixture(scope="session")
def started_api(migrated_database):
    with Api(migrated_database) as client:
        yield client


@pytest.fixture
def api(started_api, database):
    """On each database, empty."""
    started_api.worker.runs = 0
    return started_api


@pytest.fixture(scope="module")
def sqlite(tmp_path_factory):
    """For what no database bears on."""
    with closing(sqlite_database(tmp_path_factory.mktemp("api") / "store.sqlite3")) as opened:
        upgrade(opened)
        yield opened
