"""A block on its own, for bounds that need no run."""

from simcore.engine.facts import FactSheet
from simcore.engine.program import Block
from simcore.engine.walker import Walker


def block_seconds(block: Block) -> float:
    """How long it holds the main stream when every stream starts free."""
    return float(Walker(FactSheet()).timing(block).seconds)


def block_peak_bytes(block: Block) -> float:
    return FactSheet()[block].peak_bytes
