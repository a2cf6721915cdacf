"""Writes a small data folder with this release, for later releases to open: `python -m scripts.make_data_fixture`.

Run it once for each release, and commit the file. tests/app/db/test_schema.py opens them all.
"""

import gzip
import sys
import tempfile
from contextlib import closing
from hashlib import sha256
from pathlib import Path

from app.db.database import NOW, SQLITE_FILE, sqlite_database
from app.db.schema import upgrade
from app.db.tables import tokens
from app.resources import VERSION
from tests.support.api import Api, all_reduce

TARGET = Path(__file__).parents[1] / "tests/app/db/releases" / f"{VERSION}.sqlite3.gz"
_TRAINING = {
    "workload": {"kind": "training", "model": "llama3-1b", "seq_len": 2048, "global_batch": 8, "parallel": {"pp": 2}},
    "cluster": {"accelerator": "h100-sxm", "gpus": 4},
}


def main() -> None:
    if TARGET.exists():
        sys.exit(f"{TARGET.name} exists, and what a release wrote is never rewritten")
    with tempfile.TemporaryDirectory() as folder:
        with closing(sqlite_database(Path(folder, SQLITE_FILE))) as database, Api(database) as api:
            upgrade(database)
            _fill(api)
        TARGET.parent.mkdir(exist_ok=True)
        TARGET.write_bytes(gzip.compress(Path(folder, SQLITE_FILE).read_bytes(), mtime=0))
    print(f"wrote {TARGET.name}, {TARGET.stat().st_size:,} bytes")


def _fill(api: Api) -> None:
    api.submit(api.simai_scenario() | {"name": "files"})
    axes = [{"field": "workload.bytes", "values": [1024, 2048, -1]}]
    api.created("/studies", study={"kind": "sweep", "name": "sweep", "base": all_reduce(), "axes": axes})
    api.submit(_TRAINING | {"name": "training", "faults": {"jitter": 0.02, "trials": 3}, "reliability": {}})
    for kind in ("search", "sensitivity"):
        api.created("/studies", study={"kind": kind, "name": kind, "scenario": _TRAINING})
    api.worker.drain()
    api.post(f"/jobs/{api.submit(all_reduce(1, name='cancelled'))}/cancel").raise_for_status()
    fit = {"accelerator": "h100-sxm", "generation": "hopper", "most_ranks": 8, "factors": {"scale_up_rate": 0.9}}
    api.post("/calibrations", json={"name": "kept", "calibration": {"collectives": fit}}).raise_for_status()
    api.submit(all_reduce(name="queued", options={"calibration": "kept"}))
    with api.database.write() as connection:
        known_secret = sha256(b"tc_fixture").hexdigest()
        connection.execute(tokens.insert().values(name="old", secret_hash=known_secret, read_only=True, created_at=NOW))


if __name__ == "__main__":
    main()
