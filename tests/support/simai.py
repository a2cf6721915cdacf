"""SimAI files for tests, and forecasts of them without a disk."""

from simcore import Source, simulate

TRANSFORMER = "HYBRID_TRANSFORMER_FWD_IN_BCKWD"
MS, GB = 10**6, 10**9
"""In the units of a row: nanoseconds and bytes."""

_RATES = "".join(f"{op},: 100\n" for op in ("allreduce", "allgather", "reducescatter", "alltoall"))
BUS_100 = f"lab\nTP:\n{_RATES}DP:\n{_RATES}EP:\n{_RATES}PP:\nbusbw: 100\n"
"""100 GB/s for everything: a gather of 1 GB between two ranks takes 5 ms, and an all-reduce 10."""


def row(name="layer", forward="0 NONE 0", backward="0 NONE 0", weight="0 NONE 0", delay_ns=0):
    return f"{name}\t-1\t{forward}\t{backward}\t{weight}\t{delay_ns}"


def workload(*rows, policy=TRANSFORMER, tp=None, extra="", **keys):
    keys = {"model_parallel_NPU_group": tp, **keys}
    header = " ".join([policy, *(f"{key}: {value}" for key, value in keys.items() if value is not None), extra])
    return "\n".join([header, str(len(rows)), *rows]) + "\n"


def topology(gpus, per_server, nvswitches, switches, links, declared=None):
    """`links` are (a, b, Gbps), with an optional loss rate."""
    nodes = gpus + nvswitches + switches
    lines = [f"{a} {b} {gbps}Gbps 0ms {loss[0] if loss else 0}" for a, b, gbps, *loss in links]
    header = f"{nodes} {per_server} {nvswitches} {switches} {declared or len(links)} H100"
    return "\n".join([header, " ".join(map(str, range(gpus, nodes))), *lines]) + "\n"


class Texts:
    def __init__(self, **texts):
        self._texts = texts

    def source(self, ref):
        text = self._texts[ref.file]
        return Source.of_bytes(ref.file, text if isinstance(text, bytes) else text.encode())


def scenario_of(table, cluster=BUS_100, beside=None, **more):
    """A scenario and its files. `cluster` is a file's text or the short form; `beside` stands beside the table."""
    place = cluster if isinstance(cluster, dict) else {"file": "cluster"}
    return {"workload": {"file": "table", **(beside or {})}, "cluster": place, **more}, Texts(
        table=table, cluster=cluster
    )


def forecast(*arguments, **more):
    return simulate(*scenario_of(*arguments, **more))


def codes(result):
    return {finding.code for finding in result.findings}
