"""CPU time and peak memory of large traces, each read and forecast by a fresh `traincast run`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.trace_files import Event, data_parallel, event, tar_gz, transformer

_NETWORK = "topology: [Switch, Switch]\nnpus_count: [8, 64]\nbandwidth: [300, 25]\nlatency: [700, 2500]\n"
_KERNEL_SETTINGS = {"registers per thread": 96, "shared memory": 41760, "grid": [8, 1, 1], "block": [640, 1, 1]}


def measure(title: str, scenario: dict[str, Any], folder: Path) -> None:
    (folder / "scenario.json").write_text(json.dumps(scenario))
    command = [str(Path(sys.executable).with_name("traincast")), "run", str(folder / "scenario.json"), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    trace = json.loads(output)["trace"]
    error = "" if trace.get("replay_error") is None else f", replay error {trace['replay_error']:+.3%}"
    cost = f"{usage.ru_utime + usage.ru_stime:.2f} CPU s, {usage.ru_maxrss / 1024:.0f} MiB"
    print(f"{title}: {trace['operations']:,} operations, {cost}{error}")


def chakra(folder: Path, ragged: bool) -> None:
    files, groups = transformer(tp=8, dp=16, pp=4, layers=8, micro_batches=4, ragged=ragged)
    size_mb = sum(map(len, files.values())) / 1e6
    (folder / "job.tar.gz").write_bytes(tar_gz({**files, "groups.json": json.dumps(groups).encode()}))
    files.clear()  # A child's peak memory starts from its parent's.
    (folder / "network.yml").write_text(_NETWORK)
    title = f"Chakra, 512 ranks, {size_mb:.0f} MB, {'no two ranks alike' if ragged else 'four stages'}"
    measure(title, {"workload": {"file": "job.tar.gz"}, "cluster": {"file": "network.yml"}}, folder)


def _with_company(own: Event, operators: int) -> list[Event]:
    """A real profile has several host operators and a launch arrow for each kernel."""
    if own["cat"] != "kernel":
        return [own]
    shapes = {"Input Dims": [[4096, 4096], [4096, 14336]], "Input type": ["c10::BFloat16"] * 2, "Sequence number": 7}
    arrow = {"ph": "f", "id": own["args"]["correlation"], "pid": 0, "tid": 7, "ts": own["ts"], "cat": "ac2g", "bp": "e"}
    kernel = {**own, "args": {**own["args"], **_KERNEL_SETTINGS}}
    return [kernel, arrow, arrow, *[event("cpu_op", "aten::linear", own["ts"], 9, **shapes)] * operators]  # type: ignore[arg-type]


def kineto(folder: Path, size_bytes: int, operators: int, scale: float | None) -> None:
    with (folder / "rank0.json").open("w") as file:
        written = file.write('{"schemaVersion": 1, "traceEvents": [{}')
        for own in data_parallel(0, 8, 10**6, 20_000, 40):
            written += sum(file.write(",\n" + json.dumps(each)) for each in _with_company(own, operators))
            if written >= size_bytes and own["cat"] == "user_annotation":
                break
        file.write('], "distributedInfo": {"rank": 0, "world_size": 8}}')
    scenario = {"workload": {"file": "rank0.json"}, "options": {"transfer_scale": scale}}
    measure(f"Kineto, {written / 1e6:,.0f} MB", scenario, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["chakra", "ragged", "kineto"], help="chakra, ragged or kineto")
    parser.add_argument("--kineto-mb", type=int, default=1000)
    parser.add_argument("--operators", type=int, default=6, help="host operators for each kernel")
    parser.add_argument("--transfer-scale", type=float, help="a change, which takes a second replay")
    arguments = parser.parse_args()
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            if part == "kineto":
                kineto(Path(folder), arguments.kineto_mb * 10**6, arguments.operators, arguments.transfer_scale)
            else:
                chakra(Path(folder), ragged=part == "ragged")


if __name__ == "__main__":
    main()
