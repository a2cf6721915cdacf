"""The part of a result that a replayed trace adds."""

from simcore.spec.base import Document


class TraceReport(Document):
    format: str
