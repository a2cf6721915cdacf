"""The parts of a result that a single collective or transfer adds."""

from simcore.spec.base import Document


class CollectiveReport(Document):
    algorithm: str
    strategy: str | None = None
    working_bytes: int
    scratch_bytes: int
    read_transactions: int | None = None


class TransferReport(Document):
    feasible: bool
    pages: int
    page_bytes: int
    commands: int | None = None
