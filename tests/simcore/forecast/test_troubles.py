"""Inputs on which other simulators hang, crash or answer wrongly in silence."""

import pytest
from pytest import approx

from simcore import InputError, preflight
from tests.support.simai import BUS_100, GB, MS, codes, forecast, row, scenario_of, topology, workload

NODE = {"accelerator": "h100-sxm", "gpus": 8}
LINE_RATE = {"collectives": {"library": "plain", "step_latency_us": 0}}
COLUMNS = "forward", "backward", "weight"
REDUCE = workload(row(forward=f"0 ALLREDUCE {GB}"), tp=2, all_gpus=2)


def at_line_rate(table, cluster):
    return approx(forecast(table, cluster, options=LINE_RATE).step_time_s, rel=0.03)


@pytest.mark.parametrize("column", COLUMNS)
def test_a_zero_byte_collective_completes_in_any_column(column):
    result = forecast(workload(row(**{column: f"{MS} REDUCESCATTER 0"}), tp=4, all_gpus=8), NODE)
    assert result.step_time_s == approx(0.001)
    assert "zero-size-collective" in codes(result)


@pytest.mark.parametrize("column", COLUMNS)
def test_a_four_byte_collective_costs_its_latency_in_any_column(column):
    result = forecast(workload(row(**{column: "0 ALLREDUCE 4"}), tp=4, all_gpus=8), NODE)
    assert 1e-6 < result.step_time_s < 1e-4


def test_a_size_on_none_moves_nothing():
    assert forecast(workload(row(forward=f"{MS} NONE {GB}"), tp=8), NODE).breakdown_s == approx({"compute": 0.001})


def test_times_and_sizes_beyond_32_bits():
    result = forecast(workload(row(forward=f"{9000 * MS} ALLGATHER {64 * GB}"), tp=2, all_gpus=2))
    assert result.step_time_s == approx(9.32)


def test_a_job_larger_than_the_cluster_is_refused_before_it_runs():
    with pytest.raises(InputError, match="needs 96 GPUs, but the cluster has 8"):
        preflight(*scenario_of(workload(row(), tp=8, all_gpus=96), NODE))


def test_a_smaller_job_runs_on_the_first_gpus_and_strict_refuses_it():
    slow_nics = {"accelerator": "h100-sxm", "gpus": 64, "nic_gbps": 1}
    result = forecast(REDUCE, slow_nics)
    assert result.step_time_s == forecast(REDUCE, NODE).step_time_s
    assert "gpu-count-mismatch" in codes(result)
    with pytest.raises(InputError, match="2 of the cluster's 64 GPUs"):
        forecast(REDUCE, slow_nics, options={"strict": True})


def test_a_degree_that_does_not_divide_is_refused():
    with pytest.raises(InputError, match="line 1: found tp 3 x pp 1 = 3; expected it to divide the 8 GPUs"):
        forecast(workload(row(), tp=3, all_gpus=8), NODE)


def test_expert_traffic_survives_without_tensor_parallelism():
    result = forecast(workload(row(forward=f"0 ALLTOALL_EP {GB}"), tp=1, ep=4, all_gpus=8))
    assert result.breakdown_s == approx({"ep_comm": 0.0075})


def test_a_null_bandwidth_is_refused_only_if_needed():
    table = BUS_100.replace("allreduce,: 100", "allreduce,: null")
    assert forecast(REDUCE.replace("ALLREDUCE", "ALLGATHER"), table).step_time_s == approx(0.005)
    with pytest.raises(InputError, match=r"(?i)all_?reduce"):
        forecast(REDUCE, table)


def test_several_nvswitches_add_up():
    links = [(gpu, switch, 200) for gpu in (0, 1) for switch in (2, 3, 4, 5)]
    assert at_line_rate(REDUCE, topology(2, 2, 4, 0, links)) == GB / 100e9


def test_a_server_without_an_nvswitch_uses_its_nics():
    assert at_line_rate(REDUCE, topology(2, 2, 0, 1, [(0, 2, 200), (1, 2, 200)])) == GB / 25e9


def test_rails_with_no_spine_still_connect_every_pair():
    links = [(gpu, 4 + gpu // 2, 2400) for gpu in range(4)] + [(gpu, 6 + gpu % 2, 400) for gpu in range(4)]
    table = workload(row(forward=f"0 ALLTOALL {GB}"), tp=4, all_gpus=4)
    assert at_line_rate(table, topology(4, 2, 2, 2, links)) == GB / 2 / 50e9


def test_an_oversubscribed_spine_is_the_limit():
    links = [(gpu, 4 + gpu // 2, 400) for gpu in range(4)] + [(4, 6, 100), (5, 6, 100)]
    table = workload(row(weight=f"0 ALLREDUCE {GB}"), tp=2, all_gpus=4)
    assert at_line_rate(table, topology(4, 2, 0, 3, links)) == 2 * GB / 12.5e9


def test_a_lossy_link_slows_the_step_and_does_not_hang():
    lossy, clean = (forecast(REDUCE, topology(2, 1, 0, 1, [(0, 2, 200, loss), (1, 2, 200)])) for loss in (0.01, 0))
    assert lossy.step_time_s > clean.step_time_s


def test_a_gpu_with_no_links_is_named():
    with pytest.raises(InputError, match=r"(?i)gpu ?1"):
        forecast(REDUCE, topology(2, 2, 0, 1, [(0, 2, 200)]))


def test_more_links_than_declared_are_refused():
    with pytest.raises(InputError) as refusal:
        forecast(REDUCE, topology(2, 2, 0, 1, [(0, 2, 200), (1, 2, 200)], declared=1))
    assert refusal.value.info.line == 1
