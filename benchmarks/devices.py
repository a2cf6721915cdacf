"""CPU time to forecast tensors of a billion pages: `python -m benchmarks.devices`."""

import sys
import time
from typing import Any

from simcore import simulate

_LIMIT_S = 1.0


def _scatter(rows: int, columns: int, ranks: int, shard_columns: int, **tuning: int) -> dict[str, Any]:
    """Sizes are in tiles."""
    tensor = {"shape": [32 * rows, 32 * columns], "placement": "block", "shard_shape": [256, 32 * shard_columns]}
    return {
        "workload": {"kind": "collective", "op": "reduce_scatter", "tensor": tensor, **tuning},
        "cluster": {"accelerator": "wormhole", "gpus": ranks},
    }


SCENARIOS = {
    "transfer": {
        "workload": {"kind": "transfer", "direction": "to_device", "tensor": {"shape": [2**20, 2**20]}},
        "cluster": {"accelerator": "wormhole", "gpus": 1},
    },
    "reduce-scatter, square": _scatter(2**15, 2**15, 8, 32),
    "reduce-scatter, one row": _scatter(1, 2**30, 32, 7),
    "reduce-scatter, narrow": _scatter(2**24, 64, 8, 3),
    "reduce-scatter, coprime periods": _scatter(31_607, 32 * 991, 32, 37, worker_slice_pages=331, chunk_pages=2),
    "reduce-scatter, most work": _scatter(100_003, 32 * 317, 32, 3, worker_slice_pages=313, chunk_pages=2),
}


def main() -> int:
    simulate(_scatter(8, 64, 8, 8))  # Imports are not what is measured.
    slowest_s = 0.0
    for name, scenario in SCENARIOS.items():
        start_s = time.process_time()
        simulate(scenario)
        spent_s = time.process_time() - start_s
        slowest_s = max(slowest_s, spent_s)
        print(f"{name:32} {spent_s * 1e3:7.1f} ms")
    return int(slowest_s > _LIMIT_S)


if __name__ == "__main__":
    sys.exit(main())
