"""Forecasts of single collectives beside the published measurements."""

from simcore.collectives.measured import Sweep
from simcore.spec.files import Files
from simcore.spec.findings import Notes
from simcore.studies.bench import Bench, open_bench


def bench_of(sweep: Sweep, files: Files) -> Bench:
    rest = {"cluster": sweep.cluster, "options": {"collectives": sweep.collectives}}
    return open_bench(sweep.op, sweep.ranks, sweep.ranks_per_node, rest, files, Notes())
