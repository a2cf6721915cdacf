import json
import subprocess
import sys
from pathlib import Path

import pytest

import simcore
from simcore import simulate
from tests.support.studies import SCRIPT, collective, job

EXAMPLES = Path(__file__).parents[3] / "examples"
WORKLOAD, TOPOLOGY = EXAMPLES / "files" / "simai-workload.txt", EXAMPLES / "files" / "simai-topology.txt"


def test_json_is_the_librarys_result_with_the_edits_applied(traincast):
    ended = traincast(
        "run",
        job({"options.seed": 3}),
        "--json",
        "--set",
        "workload.parallel={tp: 2}",
        "--set",
        "cluster.nic_gbps=1e2",
        "--set",
        "options=null",
        "--set",
        "name=007",
    )
    expected = simulate(job({"workload.parallel.tp": 2, "cluster.nic_gbps": 100, "name": "007"}))
    assert (ended.status, ended.json, ended.err) == (0, expected.model_dump(mode="json"), "")


def test_files_stand_in_for_a_scenario_and_exports_are_written(traincast, tmp_path):
    ended = traincast(
        "run", "-w", WORKLOAD, "-n", TOPOLOGY, "--json", "--timeline", "out/step.json", "--end-to-end", "e.csv"
    )
    assert ended.json == simulate({"workload": {"file": str(WORKLOAD)}, "cluster": {"file": str(TOPOLOGY)}}).model_dump(
        mode="json"
    )
    assert json.loads((tmp_path / "out" / "step.json").read_text())["traceEvents"]
    assert "total time" in (tmp_path / "e.csv").read_text().lower()


def test_paths_start_from_the_scenarios_own_folder(traincast, tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "train.sh").write_text(SCRIPT)
    (tmp_path / "deep" / "s.yaml").write_text("workload: {file: train.sh}\ncluster: {accelerator: h100-sxm}\n")
    (tmp_path / "cluster.yaml").write_text("accelerator: h100-sxm\n")
    by_scenario = traincast("run", "deep/s.yaml", "--json")
    assert by_scenario.json["gpus"] == 16
    assert traincast("run", "deep/train.sh", "--cluster", "cluster.yaml", "--json").json == by_scenario.json


def test_flags(traincast):
    assert "--tensor-model-parallel-size 4" in traincast("run", job({"workload.parallel.tp": 4}), "--flags").out


def test_a_refusal_names_file_line_and_field(traincast, tmp_path):
    (tmp_path / "s.yaml").write_text(
        "workload: {kind: collective, op: all_reduce, bytes: 8}\ncluster:\n  accelerator: h100-sxm\n  gpsu: 8\n"
    )
    ended = traincast("run", "s.yaml", "--json")
    error = ended.json["error"]
    assert (ended.status, error["file"], error["line"], error["field"]) == (2, "s.yaml", 4, "cluster.gpsu")
    assert "did you mean 'gpus'?" in ended.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run"], "nothing to run"),
        (["run", "missing.yaml"], "no such file"),
        (["run", collective(), "--set", "gpus"], "expected a path and a value"),
        (["run", collective(), "--set", "cluster.gpus=[1"], "not valid YAML"),
        (["run", collective(), "--timeline", "1.json/x"], "cannot write"),
        (["run", {"kind": "search", "scenario": job()}], "found a study"),
        (["run", collective(), "--server", "localhost:8000"], "expected a URL"),
        (["run", "--no-such-flag"], "No such option"),
        (["rnu"], "run"),
    ],
)
def test_bad_input_exits_2(traincast, arguments, words):
    ended = traincast(*arguments)
    assert (ended.status, ended.out) == (2, "")
    assert words in ended.err


def test_a_bad_line_does_not_stop_a_batch(traincast, tmp_path):
    lines = [
        json.dumps(collective()),
        "{broken",
        "",
        "[1]",
        json.dumps(collective({"cluster.gpus": 0})),
        "{\0}",
        json.dumps(job()),
    ]
    (tmp_path / "b.jsonl").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    ended = traincast("batch", "b.jsonl", "--jsonl", "--csv", "b.csv")
    assert ended.status == 1
    assert [line.get("error", {}).get("line") for line in ended.lines] == [None, 2, 4, 5, 6, None]
    assert ended.lines[-1] == simulate(job()).model_dump(mode="json")
    assert len((tmp_path / "b.csv").read_text().splitlines()) == 7
    assert "line 5" in traincast("batch", "b.jsonl").out


def test_a_json_array_is_a_batch_too(traincast, tmp_path):
    (tmp_path / "b.json").write_text(json.dumps([collective({"name": name}) for name in "ab"], indent=2))
    assert [line["name"] for line in traincast("batch", "b.json", "--jsonl").lines] == ["a", "b"]


def test_an_internal_fault_ends_one_line_of_a_batch_and_a_run_with_3(traincast, tmp_path, monkeypatch):
    def faulty(scenario, files):
        return 1 / 0 if scenario.get("name") == "cursed" else simulate(scenario, files)

    monkeypatch.setattr(simcore, "simulate", faulty, raising=False)
    (tmp_path / "b.jsonl").write_text(
        "".join(json.dumps(collective({"name": name})) + "\n" for name in ("cursed", "fine"))
    )
    first, second = traincast("batch", "b.jsonl", "--jsonl").lines
    assert (first["error"]["code"], second["name"]) == ("internal-error", "fine")
    ended = traincast("run", collective({"name": "cursed"}))
    assert ended.status == 3
    assert "Traceback" not in ended.err


def test_a_local_batch_loads_neither_the_service_nor_the_terminal_libraries():
    call = "app.cli.main(['batch', '-', '--jsonl', '--server', ''])"
    code = f"import sys, app.cli; status = {call}; print(status, *sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", code], input=json.dumps(collective()), capture_output=True, text=True, check=True
    )
    status, *modules = done.stderr.split()
    assert (status, json.loads(done.stdout)["gpus"]) == ("0", 16)
    assert not {"rich", "httpx2", "fastapi", "sqlalchemy", "numba", "scipy"} & set(modules)
