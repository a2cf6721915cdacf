import pytest
from pytest import approx

from simcore import InputError, run_study, simulate
from simcore.spec.edits import with_edits
from tests.support.studies import collective, job

SCENARIO = job(
    {"workload.parallel.tp": 2, "workload.global_batch": 16, "cluster.wiring": "tor", "cluster.gpus_per_leaf": 8}
)
ROWS = {"field": "cluster.nic_gbps", "values": [50, 400]}
COLUMNS = {"field": "cluster.oversubscription", "values": [1, 4]}


def purchase(scenario=SCENARIO, **fields):
    return run_study(
        {"kind": "purchase", "scenario": scenario, "rows": ROWS, "columns": COLUMNS, "search": False, **fields}
    )


def test_each_cell_has_the_present_plan_and_one_at_least_as_good():
    report = purchase(search=True)
    assert report.baseline == (1, 0)  # The accelerator's usual NIC, and a full spine.
    for cell in report.cells:
        assert cell.best.figures.step_time_s <= cell.present.figures.step_time_s
        assert simulate(with_edits(SCENARIO, cell.best.set)).step_time_s == cell.best.figures.step_time_s
    worst = report.cells[1]
    assert worst.best.time_change < worst.present.time_change
    assert "leaf-spine" in worst.present.limiting_link
    assert "mostly dp" in worst.present.limiting_link


def test_cost_per_token_by_hand():
    rows, columns = {**ROWS, "prices": [8766, 17532]}, {**COLUMNS, "prices": [8766, 0]}
    cell = purchase(rows=rows, columns=columns, gpu_hour_price=2, lifetime_years=2).cells[2]
    # 26,298 over two years is 1.5 an hour.
    assert cell.price == 26298
    assert cell.present.cost_per_million_tokens == approx(
        16 * 3.5 / 3600 * cell.present.figures.step_time_s / (16 * 2048) * 1e6
    )


def test_at_the_break_even_price_a_token_costs_the_same():
    fields = {"baseline": [0, 0], "gpu_hour_price": 2}
    premium = purchase(cell_prices=[[500, 0], [0, 0]], **fields).cells[2].present.break_even_price
    cells = purchase(cell_prices=[[500, 0], [500 + premium, 0]], **fields).cells
    assert premium > 0
    assert cells[2].present.cost_per_million_tokens == approx(cells[0].present.cost_per_million_tokens)


def test_a_bad_cell_does_not_sink_the_grid_and_a_workload_without_a_plan_is_not_searched():
    report = purchase(collective(), rows={"field": "cluster.nic_gbps", "values": [400, -1]}, search=True)
    assert [cell.error is None for cell in report.cells] == [True, True, False, False]
    assert report.cells[0].best is None


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"rows": {**ROWS, "prices": [1]}}, "found 1 prices"),
        ({"rows": {**ROWS, "prices": [1, 2]}}, "none for the GPUs"),
        ({"baseline": [2, 0]}, "a cell of the 2 x 2 grid"),
        ({"columns": ROWS}, "on both axes"),
        ({"rows": {"field": "cluster.nic_gpbs", "values": [1]}}, "did you mean 'nic_gbps'"),
    ],
)
def test_a_bad_grid_is_refused(fields, words):
    with pytest.raises(InputError, match=words):
        purchase(**fields)
