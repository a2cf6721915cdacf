from tests.support.studies import traincast  # noqa: F401
