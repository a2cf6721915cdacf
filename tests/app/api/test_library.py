import gzip
import io
import random
import zipfile

import pytest
from sqlalchemy import func, select

from app.db.tables import chunks, uploads
from app.library.files import CHUNK_BYTES, source_of
from app.library.uploads import DatabaseShelf, store_upload
from app.library.weight import LIGHT_BYTES
from simcore import Source
from tests.support.api import EXAMPLES, TOPOLOGY, WORKLOAD, Api, all_reduce, refused
from tests.support.nccl_logs import json_log, text_log


def rows(api, table):
    with api.database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def test_an_upload_says_what_was_understood(api):
    response = api.upload(WORKLOAD, "C:\\runs\\größe.txt", "/workloads")
    upload = response.json()
    assert (response.status_code, upload["name"], upload["format"]) == (201, "größe.txt", "simai-workload")
    assert upload["summary"]["rows"] == len(WORKLOAD.splitlines()) - 2
    assert api.get(f"/uploads/{upload['id']}").json() == upload
    download = api.get(f"/uploads/{upload['id']}/download")
    assert (download.content, download.headers["content-disposition"][:11]) == (WORKLOAD, "attachment;")


def test_the_role_is_told_from_the_content(api):
    assert api.upload(gzip.compress(TOPOLOGY), "workload.txt").json()["role"] == "cluster"
    assert api.upload(WORKLOAD).json()["role"] == "workload"
    assert refused(api.upload(WORKLOAD, path="/topologies")) == (422, "unknown-format")
    assert [each["role"] for each in api.get("/uploads", params={"role": "cluster"}).json()["items"]] == ["cluster"]


def test_equal_content_is_stored_once(api):
    first = api.upload(WORKLOAD, "a.txt").json()["id"]
    assert api.upload(WORKLOAD, "b.txt").json()["id"] == first
    renamed = api.upload(WORKLOAD, "b.txt", keep_name=True).json()
    assert (renamed["name"], rows(api, uploads), rows(api, chunks)) == ("b.txt", 2, 1)
    api.delete(f"/uploads/{first}")
    assert api.get(f"/uploads/{renamed['id']}/download").content == WORKLOAD
    api.delete(f"/uploads/{renamed['id']}")
    assert rows(api, chunks) == 0


def test_a_bad_file_is_refused_by_line_and_not_kept(api):
    lines = WORKLOAD.splitlines()
    problem = api.upload(b"\n".join([*lines[:4], b"short row", *lines[5:]]), "cut.txt", "/workloads").json()
    assert (problem["status"], problem["file"], problem["line"]) == (422, "cut.txt", 5)
    for content in (b"", b"\x1f\x8bnot gzip", bytes(range(256))):
        assert refused(api.upload(content))[0] == 422
    assert refused(api.post("/workloads", data={"other": "field"}))[0] == 422
    assert rows(api, uploads) == rows(api, chunks) == 0


def test_a_large_file_is_read_by_a_worker_and_never_by_the_api(api):
    padded = WORKLOAD + (b" " * 1023 + b"\n") * (LIGHT_BYTES // 1024)
    upload = api.upload(padded, path="/workloads").json()
    assert (upload["size_bytes"], api.worker.runs) == (len(padded), 1)
    too_small = {"workload": {"upload": upload["id"]}, "cluster": {"accelerator": "h100-sxm", "gpus": 8}}
    assert api.ended(api.submit(too_small))["status"] == "failed"


def test_an_archive_that_a_worker_refuses_is_not_kept(api):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("notes.txt", "no trace here")
    assert refused(api.upload(content.getvalue(), "traces.zip", "/workloads"))[0] == 422
    assert (api.worker.runs, rows(api, uploads), rows(api, chunks)) == (1, 0, 0)


def test_a_stored_file_reads_and_seeks_across_chunks(database):
    content = random.Random(0).randbytes(2 * CHUNK_BYTES + 5)
    shelf = DatabaseShelf(database)
    stored = shelf.upload(store_upload(database, Source.of_bytes("big", content), heavy=True))
    with source_of(shelf, stored).open() as stream:
        assert stream.read() == content
        stream.seek(CHUNK_BYTES - 3)
        assert stream.read(6) == content[CHUNK_BYTES - 3 : CHUNK_BYTES + 3]
        stream.seek(-7, io.SEEK_END)
        assert stream.read(100) == content[-7:]


def test_a_queued_job_whose_upload_was_deleted_says_so(api):
    scenario = api.simai_scenario()
    job_id = api.submit(scenario)
    api.delete(f"/uploads/{scenario['cluster']['upload']}")
    assert api.ended(job_id)["error"]["code"] == "unknown-upload"


@pytest.mark.parametrize("role", [{}, {"role": "log"}])
def test_a_log_s_environment_is_never_stored(api, role):
    log = json_log(env=("TOKEN=hunter2",))
    upload = api.upload(gzip.compress(log.encode() if isinstance(log, str) else log), **role).json()
    stored = api.get(f"/uploads/{upload['id']}/download").text
    assert "results" in stored and "hunter2" not in stored


def test_a_calibration_s_name_never_stands_for_another(api):
    log = api.upload(text_log().encode(), role="log").json()["id"]
    job = api.ended(api.created("/studies", study={"kind": "calibrate_collectives", "logs": [{"upload": log}]}))
    fitted = job["report"]["calibration"]
    other = fitted | {"collectives": fitted["collectives"] | {"most_ranks": 999}}
    plain = all_reduce(2**26, cluster={"accelerator": "h100-sxm", "gpus": 16})
    cited = plain | {"options": {"calibration": "prod@1"}}
    assert refused(api.post("/jobs", json={"scenario": cited})) == (422, "unknown-calibration")

    def name(document):
        return api.post("/calibrations", json={"name": "prod@1", "calibration": document})

    named = name(fitted).json()
    assert name(fitted).json() == named == api.get("/calibrations/prod@1").json()
    assert api.get("/calibrations", params={"q": "PROD"}).json()["items"] == [named]
    assert api.ended(api.submit(cited))["step_time_s"] != api.ended(api.submit(plain))["step_time_s"]
    assert refused(api.delete(f"/uploads/{named['upload']}")) == (409, "in-use")
    assert api.delete("/calibrations/prod@1").status_code == 204
    assert api.get("/calibrations").json()["items"] == []
    assert refused(name(other)) == (409, "name-taken")
    assert name(fitted).status_code == 201
    assert refused(name({"nonsense": 1}))[0] == 422


def test_every_example_is_offered_and_accepted_as_it_is(sqlite):
    with Api(sqlite) as api:
        examples = api.get("/examples").json()
        assert len(examples) == len([*EXAMPLES.glob("*.yaml"), *EXAMPLES.glob("studies/*.yaml")])
        for example in examples:
            assert example["description"], example["id"]
            path, key = ("/jobs", "scenario") if example["kind"] == "forecast" else ("/studies", "study")
            api.created(path, **{key: example[key]})
        assert api.get("/uploads").json()["items"] == [], "their files do not clutter the library"
        assert api.get("/examples").json() == examples


def test_presets_and_accuracy(sqlite):
    with Api(sqlite) as api:
        presets = api.get("/presets").json()
        assert "h100-sxm" in {each["name"] for each in presets["accelerators"]}
        assert {each["name"]: each["parameters"] for each in presets["models"]}["llama3-8b"] == 8_030_261_248
        assert api.get("/accuracy").json()["tables"]
