"""Workloads of one operation: a collective, or a transfer between host and device."""

from typing import Literal

from simcore.spec.base import Bytes, Count, Input
from simcore.spec.groups import CollectiveOp

Strategy = Literal["gather_reduce", "scatter_gather", "native", "auto", "best_fit"]


class CollectiveWorkload(Input):
    kind: Literal["collective"]
    op: CollectiveOp
    bytes: Bytes | None = None
    ranks: Count | None = None
    ranks_per_node: Count | None = None
    strategy: Strategy | None = None


class TransferWorkload(Input):
    kind: Literal["transfer"]
    direction: Literal["to_device", "to_host"]
