"""Runs schemathesis against a live service's own OpenAPI document."""

import subprocess
import sys
from pathlib import Path

from tests.support.api import TOPOLOGY, WORKLOAD, all_reduce
from tests.support.servers import LiveService

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def run_schemathesis(service: LiveService, *options: str) -> int:
    """Returns its exit status. Half of the requests name things that exist, so that not all end in 404."""
    http = service.http
    ids = [http.post("/uploads", files={"file": content}).json()["id"] for content in (WORKLOAD, TOPOLOGY)]
    sweep = {"kind": "sweep", "base": all_reduce(), "axes": [{"field": "workload.bytes", "values": [1, -1]}]}
    scenario = {"workload": {"upload": ids[0]}, "cluster": {"upload": ids[1]}}
    for path, body in (("/jobs", {"scenario": scenario}), ("/studies", {"study": sweep})):
        ids.append(http.post(path, json=body).json()["id"])
        http.get(f"/jobs/{ids[-1]}", params={"wait": 60})
    folder = service.data_dir.parent
    (folder / "schemathesis.toml").write_text(
        f"[dictionaries.ids]\nvalues = {ids}\n"
        '[parameters]\n"path.id" = { dictionary = "ids", probability = 0.5 }\n"query.wait" = 0\n'
    )
    command = [str(Path(sys.executable).with_name("schemathesis")), "run", f"{service.url}/api/v1/openapi.json"]
    command += ["--checks", CHECKS, "--no-color", "--suppress-health-check", "all", "--generation-database", "none"]
    command += ["--request-timeout", "120"]
    return subprocess.run([*command, *options], cwd=folder).returncode
