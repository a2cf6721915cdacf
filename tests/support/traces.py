"""Forecasts of made-up traces, with every file held in memory."""

import json

import pytest

from benchmarks.trace_files import chakra_file, profile, tar_gz
from simcore import InputError, Source, simulate

GIB = 2**30
MS = 1e-3


class HeldFiles:
    def __init__(self, **files):
        self.files = files

    def source(self, ref):
        data = self.files[ref.file]
        return Source.of_bytes(ref.file, data.encode() if isinstance(data, str) else data)


def network(*dimensions):
    """Each dimension is (topology, GPUs, GiB/s, ns a hop)."""
    keys = "topology", "npus_count", "bandwidth", "latency"
    return json.dumps({key: list(column) for key, column in zip(keys, zip(*dimensions, strict=True), strict=True)})


def chakra_job(ranks, cluster=None, system=None, groups=None, **scenario):
    """`ranks` holds each rank's nodes. By default every GPU has a link of 1 GiB/s to a switch, without delays."""
    files = {
        "trace": tar_gz({f"job.{rank}.et": chakra_file(nodes) for rank, nodes in enumerate(ranks)}),
        "network": cluster or network(("Switch", len(ranks), 1, 0)),
        "system": json.dumps(system),
        "groups": json.dumps(groups),
    }
    workload = {"file": "trace", **({"groups": {"file": "groups"}} if groups else {})}
    described = {"file": "network", **({"system": {"file": "system"}} if system else {})}
    described = cluster if isinstance(cluster, dict) else described
    return {"workload": workload, "cluster": described, **scenario}, HeldFiles(**files)


def kineto_job(ranks, world_size=None, workload=None, **scenario):
    """`ranks` holds each rank's events."""
    files = {f"{rank}.json": profile(events, rank, world_size or len(ranks)) for rank, events in enumerate(ranks)}
    return {"workload": {"file": "trace", **(workload or {})}, **scenario}, HeldFiles(trace=tar_gz(files))


def chakra(*arguments, **keywords):
    return simulate(*chakra_job(*arguments, **keywords))


def kineto(*arguments, **keywords):
    return simulate(*kineto_job(*arguments, **keywords))


def codes(result):
    return {finding.code for finding in result.findings}


def refusal(function, *arguments, **keywords):
    with pytest.raises(InputError) as raised:
        function(*arguments, **keywords)
    return raised.value.info
