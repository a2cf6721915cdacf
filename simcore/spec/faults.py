"""Faults as small edits to a scenario, and the failures of a whole run."""

from typing import Annotated

from pydantic import Field

from simcore.spec.base import NOT_A_FLAG, Bytes, Count, Index, Input, NonNegative, Positive, Share
from simcore.spec.network_faults import NetworkFaults

Factor = Annotated[float, Field(ge=1, le=1000), NOT_A_FLAG]


class SlowGpu(Input):
    rank: Index
    """Counted from 0."""
    factor: Factor
    """Multiplies the rank's compute time."""


class SlowNode(Input):
    node: Index
    """Counted from 0 among the job's nodes."""
    factor: Factor
    """Multiplies the compute time of every rank on the node."""


class Faults(NetworkFaults):
    slow_gpus: tuple[SlowGpu, ...] = ()
    """GPUs that compute slowly."""
    slow_nodes: tuple[SlowNode, ...] = ()
    """Nodes whose GPUs all do."""
    jitter: Share = 0.0
    """Relative standard deviation of each rank's compute time for one micro-batch."""
    trials: Count = 1
    """Steps to draw, for the distribution of step time."""


class Reliability(Input):
    """Failures and checkpoints over a whole run."""

    failures_per_1000_node_days: Positive | None = None
    """Per server of eight GPUs; 3.8 by default."""
    interruptions_per_week: Positive | None = None
    """Of the whole job; stands in for the rate per node."""
    checkpoint_bytes: Bytes | None = None
    """By default the weights and optimizer state of a training plan, or else 13 for each parameter."""
    storage_gbps: Positive | None = None
    """What the checkpoint store takes from the whole job."""
    save_s: NonNegative | None = None
    """Time to write one checkpoint, if measured; stands in for its size and the store's rate."""
    asynchronous: bool = False
    """Training stops only for the copy to host memory."""
    restart_s: NonNegative | None = None
    """From a failure until training runs again."""
    interval_s: Positive | None = None
    """Training time between checkpoints; by default the best."""
