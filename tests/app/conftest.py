import pytest

from tests.support.stores import database, migrated_database, postgres

__all__ = ["database", "migrated_database", "postgres"]

pytest.register_assert_rewrite("tests.support.api")
