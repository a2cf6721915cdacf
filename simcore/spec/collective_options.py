"""How collectives are run."""

from typing import Literal

from simcore.spec.base import Input, NonNegative
from simcore.spec.operations import Strategy

Algorithm = Literal["auto", "ring", "tree", "nvls", "nvls_tree", "pat", "halving_doubling", "direct", "hierarchical"]


class CollectiveOptions(Input):
    library: Literal["nccl", "rccl", "tenstorrent", "plain"] | None = None
    algorithm: Algorithm = "auto"
    nvls: bool | None = None
    sharp: bool | None = None
    step_latency_us: NonNegative | None = None
    strategy: Strategy | None = None
    """How a training workload's all-reduces are done."""
