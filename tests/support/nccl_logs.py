"""Logs in the layouts of nccl-tests, for chosen times."""

import json

from simcore.spec.errors import InputError
from simcore.spec.files import Source
from simcore.spec.groups import bus_factor

SHARDED = ("all_gather", "reduce_scatter", "all_to_all", "scatter")
POINTS = tuple((2**power, 20e-6 + 2**power / 100e9) for power in range(16, 31))


def figures(op, ranks, size, time_s):
    """Count, redop, root, algbw and busbw of a row."""
    count = size // 4 // (ranks if op in SHARDED else 1)
    redop = "sum" if op in ("all_reduce", "reduce_scatter", "reduce", "send_recv") else "none"
    root = 0 if op in ("broadcast", "reduce", "scatter") else -1
    algbw = size / time_s / 1e9
    return count, redop, root, algbw, algbw * bus_factor(op, ranks)


def text_log(op="all_reduce", ranks=16, per_host=8, points=POINTS, gpu="NVIDIA H100 80GB HBM3", test=None, check=True):
    lines = [f"# Collective test starting: {test}"] if test else []
    lines += ["# nThread 1 nGpus 1 minBytes 8 maxBytes 1073741824 step: 2(factor)", "# Using devices"]
    lines += [
        f"#  Rank {rank:2} Group  0 Pid {100 + rank} on n{rank // per_host} device {rank % per_host} [0x10] {gpu}"
        for rank in range(ranks)
    ]
    lines += ["#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong"]
    lines += ["#   (B)  (elements)  (us)  (GB/s)  (GB/s)  (us)  (GB/s)  (GB/s)"]
    wrong = "0" if check else "N/A"
    wrong_in_place = "N/A" if op in ("all_to_all", "send_recv") else wrong
    for size, time_s in points:
        count, redop, root, algbw, busbw = figures(op, ranks, size, time_s)
        timed = f"{time_s * 1e6:10.2f} {algbw:7.2f} {busbw:7.2f}"
        lines.append(f"{size:12} {count:12}  float  {redop}  {root} {timed}  {wrong} {timed}  {wrong_in_place}")
    return "\n".join([*lines, "# Out of bounds values : 0 OK", ""])


def json_log(op="all_reduce", ranks=16, points=POINTS, env=("TOKEN=hunter2",)):
    results = []
    for size, time_s in points:
        count, redop, root, algbw, busbw = figures(op, ranks, size, time_s)
        timed = {"time": time_s * 1e6, "alg_bw": algbw, "bus_bw": busbw, "nwrong": 0}
        row = {"size": size, "count": count, "type": "float", "redop": redop, "root": f"{root:6}"}
        results.append(row | {"out_of_place": timed, "in_place": timed})
    devices = [{"rank": rank, "hostname": f"n{rank // 8}", "device_info": "NVIDIA B200"} for rank in range(ranks)]
    document = {"version": 3, "args": ["./test"], "env": list(env), "config": {"devices": devices}, "results": results}
    return json.dumps(document, indent=1)


class Held:
    """Files held in memory, by name."""

    def __init__(self, **texts):
        self.texts = texts

    def source(self, ref):
        return self.calibration(ref.upload)

    def calibration(self, name):
        if name not in self.texts:
            raise InputError("not-found", f"found no file {name}")
        return Source.of_bytes(name, self.texts[name].encode())
