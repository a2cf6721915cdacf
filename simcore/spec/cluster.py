"""The cluster: a file, or the short form."""

from typing import Literal

from simcore.spec.base import Count, Index, Label, NonNegative, Positive
from simcore.spec.files import FileRef, MaybeFile


class ClusterSpec(MaybeFile):
    system: FileRef | None = None
    accelerator: Label | None = None
    gpus: Count | None = None
    gpus_per_node: Count | None = None
    nics_per_node: Index | None = None
    nic_gbps: NonNegative | None = None
    fabric: Label | None = None
    wiring: Literal["rail", "tor", "ring", "line", "mesh", "torus"] | None = None
    gpus_per_leaf: Count | None = None
    oversubscription: Positive | None = None
    links: Count | None = None
    link_gbps: Positive | None = None
