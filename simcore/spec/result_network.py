"""The part of a result that tells how the network was used."""

from simcore.spec.base import Document


class NetworkReport(Document):
    """Use by tier, and the busiest links with who loads them."""
