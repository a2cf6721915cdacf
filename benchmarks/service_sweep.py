"""How fast a sweep is accepted and run, and how long single jobs and previews take before and during it."""

import itertools
import time
from typing import Any

import httpx2

from benchmarks.service_common import measured_service, parser_of, spread, training

_STEPS = itertools.count(1)
_RATES = 100
_LARGE: dict[str, Any] = {
    "workload": {
        "kind": "training",
        "model": "llama3-70b",
        "seq_len": 8192,
        "global_batch": 1024,
        "parallel": {"tp": 8, "pp": 4, "vpp": 5, "zero": 1, "sequence_parallel": True},
    },
    "cluster": {"accelerator": "h100-sxm", "gpus": 512},
}


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--members", type=int, default=10_000, help=f"a multiple of {_RATES}")
    arguments = parser.parse_args()
    axes = [
        {"field": "workload.seq_len", "values": [1024 + 4 * step for step in range(arguments.members // _RATES)]},
        {"field": "cluster.nic_gbps", "values": [100 + 7 * step for step in range(_RATES)]},
    ]
    with measured_service(arguments.driver) as deployed:
        http = deployed.service.http
        _single_job_s(http)
        print(f"idle: preview {spread([_preview_s(http) for _ in range(20)])}")

        started = time.monotonic()
        accepted = http.post("/studies", json={"study": {"kind": "sweep", "base": training(), "axes": axes}})
        url = f"/jobs/{accepted.raise_for_status().json()['id']}"
        print(f"{arguments.members:,} members accepted in {time.monotonic() - started:.2f} s")

        singles_s, previews_s = [], []
        while (job := http.get(url, params={"wait": 5}).json())["status"] in ("queued", "running"):
            singles_s.append(_single_job_s(http))
            previews_s.append(_preview_s(http))
        elapsed_s = time.monotonic() - started
        assert job["report"]["succeeded"] == arguments.members, job["progress"]
        print(f"reported after {elapsed_s:.1f} s: {arguments.members / elapsed_s:.0f} members a second")
        if singles_s:
            print(f"meanwhile: single job {spread(singles_s)}; preview {spread(previews_s)}")

        started = time.monotonic()
        lines = http.get(f"/batches/{job['id']}/export").text.count("\n")
        print(f"CSV of {lines:,} lines in {time.monotonic() - started:.1f} s")


def _fresh() -> dict[str, object]:
    """Llama 3 70B on 512 GPUs, with a rate that no stored answer and no cache of the engine has seen."""
    return {**_LARGE, "cluster": {**_LARGE["cluster"], "nic_gbps": 400 + next(_STEPS)}}


def _single_job_s(http: httpx2.Client) -> float:
    started = time.monotonic()
    job_id = http.post("/jobs", json={"scenario": _fresh()}).raise_for_status().json()["id"]
    assert http.get(f"/jobs/{job_id}", params={"wait": 60}).json()["status"] == "succeeded"
    return time.monotonic() - started


def _preview_s(http: httpx2.Client) -> float:
    return http.post("/previews", json={"scenario": _fresh()}).raise_for_status().elapsed.total_seconds()


if __name__ == "__main__":
    main()
