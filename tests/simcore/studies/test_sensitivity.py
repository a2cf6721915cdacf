from pathlib import Path

from pytest import approx

from simcore import run_study, simulate
from simcore.spec.edits import with_edits
from tests.support.studies import collective, job

FILES = Path(__file__).parents[3] / "examples" / "files"


def gains(scenario, **fields):
    report = run_study({"kind": "sensitivity", "scenario": scenario, **fields})
    return {gain.resource: gain for gain in report.resources}


def test_gains_are_ranked_and_each_can_be_rerun():
    found = gains(job({"workload.parallel.tp": 2}))
    changes = [gain.time_change for gain in found.values()]
    assert found["nic"].step_time_s == approx(
        simulate(job({"workload.parallel.tp": 2, "cluster.nic_gbps": 800})).step_time_s
    )
    assert changes == sorted(changes)
    assert all(-0.5 <= change <= 0 for change in changes)
    for gain in found.values():
        assert simulate(with_edits(job({"workload.parallel.tp": 2}), gain.set)).step_time_s == gain.step_time_s


def test_a_collective_bound_by_its_nics_halves_with_them():
    found = gains(collective({"cluster.nic_gbps": 10, "options.collectives.library": "plain"}))
    assert found["nic"].time_change == approx(-0.5, abs=0.01)
    assert found["spine"].time_change == 0
    assert found["spine"].note
    assert found["compute"].time_change is None


def test_a_layer_table_on_a_topology_file():
    scenario = {
        "workload": {"file": str(FILES / "simai-workload.txt")},
        "cluster": {"file": str(FILES / "simai-topology.txt")},
    }
    found = gains(scenario, factor=0.5)
    assert found["compute"].time_change > 0
    assert found["nic"].time_change > 0
    assert found["memory_bandwidth"].note == "part of the recorded compute times"
