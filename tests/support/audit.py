"""The database's own record of each time that a job ends, which no code of the service can skip."""

from collections import Counter

from app.db.database import Database

_ENDS = "NEW.status IN ('succeeded', 'failed', 'cancelled')"
_RECORD = "INSERT INTO endings VALUES (NEW.id)"
_SQLITE = (
    f"CREATE TRIGGER ended AFTER UPDATE OF status ON jobs WHEN {_ENDS} BEGIN {_RECORD}; END",
    f"CREATE TRIGGER born_ended AFTER INSERT ON jobs WHEN {_ENDS} BEGIN {_RECORD}; END",
)
_POSTGRES = (
    f"CREATE FUNCTION record_ending() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {_RECORD}; RETURN NEW; END $$",
    f"CREATE TRIGGER ended AFTER INSERT OR UPDATE OF status ON jobs FOR EACH ROW WHEN ({_ENDS}) "
    "EXECUTE FUNCTION record_ending()",
)


def record_endings(database: Database) -> None:
    with database.write() as connection:
        for statement in ("CREATE TABLE endings (id TEXT)", *(_SQLITE if database.is_sqlite else _POSTGRES)):
            connection.exec_driver_sql(statement)


def endings(database: Database) -> Counter[str]:
    """How often each job has ended."""
    with database.read() as connection:
        return Counter(connection.exec_driver_sql("SELECT id FROM endings").scalars())
