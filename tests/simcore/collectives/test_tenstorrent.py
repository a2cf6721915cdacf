import pytest

from simcore import simulate
from tests.support.devices import chips, codes

MIB = 2**20
GALAXY = {"accelerator": "galaxy", "gpus": 32}


def run(op, cluster, size, algorithm="auto", **workload):
    workload = {"kind": "collective", "op": op, "bytes": size, **workload}
    return simulate({"workload": workload, "cluster": cluster, "options": {"collectives": {"algorithm": algorithm}}})


@pytest.mark.parametrize("op", ["all_gather", "reduce_scatter", "all_to_all"])
def test_axis_by_axis_is_a_pass_along_the_rows_and_one_along_the_columns(op):
    size = 256 * MIB
    part = size if op == "all_to_all" else size // 4
    passes = sum(run(op, chips(4), each).step_time_s for each in (size, part))
    assert run(op, chips(16, "torus"), size, "hierarchical").step_time_s == pytest.approx(passes, rel=1e-3)


@pytest.mark.parametrize(
    ("cluster", "size", "chosen"),
    [(GALAXY, 16384, "hierarchical"), ({"accelerator": "t3000", "gpus": 8}, 256 * MIB, "ring")],
)
def test_auto_takes_the_faster_of_one_ring_and_two_axes(cluster, size, chosen):
    auto, *forced = (run("all_gather", cluster, size, name) for name in ("auto", "ring", "hierarchical"))
    assert auto.collective.algorithm == chosen
    assert auto.step_time_s == min(result.step_time_s for result in forced)


@pytest.mark.parametrize(
    ("cluster", "algorithm", "ranks"),
    [(chips(8), "tree", 8), (chips(8), "nvls", 8), (chips(8), "hierarchical", 8), (GALAXY, "hierarchical", 12)],
)
def test_an_algorithm_that_cannot_serve_is_left_to_the_library(cluster, algorithm, ranks):
    forced, auto = (run("all_reduce", cluster, MIB, name, ranks=ranks) for name in (algorithm, "auto"))
    assert forced.step_time_s == auto.step_time_s
    assert "algorithm-unavailable" in codes(forced)


@pytest.mark.parametrize(
    ("cluster", "ranks", "chosen"),
    [(GALAXY, 2, "gather_reduce"), (chips(8, "mesh", shape=[1, 8]), 8, "scatter_gather")],
)
def test_2d_routing_rules_out_scattering_only_where_the_mesh_has_two_sides(cluster, ranks, chosen):
    assert run("all_reduce", cluster, MIB, ranks=ranks, fabric_routing="2d").collective.strategy == chosen
