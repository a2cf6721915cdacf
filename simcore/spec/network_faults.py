"""Faults of links and switches."""

from simcore.spec.base import Input


class NetworkFaults(Input):
    """The network's share of a scenario's `faults`."""
