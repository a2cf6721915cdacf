from concurrent.futures import ThreadPoolExecutor

import pytest

from app.errors import ConflictError, ServiceError
from app.jobs import keeping, transitions
from app.jobs.batches import get_batch, member_ids
from app.jobs.intake import Idempotency, Intake
from app.jobs.reading import get_job, status_of
from app.jobs.work import FORECAST, SINGLE, Answer, Piece, Work, packed
from simcore.spec.errors import ErrorInfo

ANY = 10**6
EXPIRED = -1
ANSWER = Answer(packed("{}"), step_time_s=1.5, device_bytes=2.0**70, verdict="fits", gpus=8)
ERROR = ErrorInfo(code="time-limit", message="too long")
SWEEP = Work.of("sweep", {})


def work(number):
    return Work.of(FORECAST, {"number": number})


def pieces(*numbers):
    return [Piece(None, work(number)) for number in numbers]


@pytest.fixture
def intake(database):
    return Intake(database, max_queued=1000)


def claim(database, max_rank=ANY, lease_s=60):
    return transitions.claim(database, max_rank, lease_s)


def drain(database, outcome=ANSWER):
    order = []
    while held := claim(database):
        assert transitions.finish(database, held, outcome)
        order.append(held.id)
    return order


def test_a_job_is_claimed_once_and_recorded_once(database, intake):
    job_id = intake.job(work(1), "one")
    held = claim(database)
    assert (held.id, held.attempt, held.work) == (job_id, 1, work(1))
    assert claim(database) is None
    assert transitions.finish(database, held, ANSWER)
    assert not transitions.finish(database, held, ERROR)
    job = get_job(database, job_id)
    assert (job.head.status, job.head.device_bytes, job.head.error, job.body) == ("succeeded", 2**70, None, b"{}")
    assert job.head.created_at <= job.head.started_at <= job.head.finished_at


def test_racing_workers_share_the_queue_without_overlap(database, intake):
    batch_id = intake.batch(pieces(*range(60)), None)
    with ThreadPoolExecutor(4) as pool:
        taken = [job_id for order in pool.map(drain, [database] * 4) for job_id in order]
    assert sorted(taken) == sorted(member_ids(database, batch_id))


def test_a_reaped_attempt_cannot_write_over_its_successor(database, intake):
    job_id = intake.job(work(1), None)
    stale = claim(database, lease_s=EXPIRED)
    assert transitions.reap(database, max_attempts=3) == [(job_id, "queued")]
    fresh = claim(database)
    assert transitions.renew(database, [stale, fresh], 60) == {stale}
    assert not transitions.finish(database, stale, ERROR)
    transitions.hand_back(database, stale)
    assert transitions.finish(database, fresh, ANSWER)


def test_a_renewed_lease_is_not_reaped(database, intake):
    intake.job(work(1), None)
    assert transitions.renew(database, [claim(database, lease_s=EXPIRED)], 60) == set()
    assert transitions.reap(database, max_attempts=3) == []


def test_the_third_loss_fails_a_job_and_hand_backs_do_not_count(database, intake):
    job_id = intake.job(work(1), None)
    for _ in range(5):
        transitions.hand_back(database, claim(database))
    transitions.lose(database, claim(database), max_attempts=3)
    for status in ("queued", "failed"):
        claim(database, lease_s=EXPIRED)
        assert transitions.reap(database, max_attempts=3) == [(job_id, status)]
    assert get_job(database, job_id).head.error.code == "worker-lost"


def test_cancelling_voids_the_claim_even_after_a_retry(database, intake):
    job_id = intake.job(work(1), None)
    held = claim(database)
    transitions.cancel(database, job_id)
    assert status_of(database, job_id) == "cancelled"
    transitions.retry_job(database, job_id)
    assert transitions.renew(database, [held], 60) == {held}
    assert not transitions.finish(database, held, ERROR)
    drain(database)
    transitions.cancel(database, job_id)
    assert status_of(database, job_id) == "succeeded"
    with pytest.raises(ConflictError):
        transitions.retry_job(database, job_id)


def test_previews_then_single_jobs_then_studies_then_batches_in_turns(database, intake):
    long = member_ids(database, intake.batch(pieces(1, 2, 3), None))
    short = member_ids(database, intake.batch(pieces(4), None))
    search = intake.job(Work.of("search", {}), None)
    single = intake.job(work(5), None)
    check = intake.job(Work.of("check", {}), None)
    preview = intake.transient(work(6))
    assert drain(database) == [preview, single, check, search, long[0], short[0], long[1], long[2]]


def test_the_kept_slot_takes_no_batch_and_no_long_study(database, intake):
    intake.batch(pieces(1), None)
    intake.job(Work.of("search", {}), None)
    assert not transitions.has_work(database, SINGLE)
    assert claim(database, SINGLE) is None
    single = intake.job(work(2), None)
    assert claim(database, SINGLE).id == single


def test_identical_work_runs_once(database, intake):
    batch_id = intake.batch(pieces(*[1] * 250), None)
    held = claim(database)
    assert claim(database) is None, "its twins wait for it"
    transitions.finish(database, held, ANSWER)
    assert drain(database) == []
    assert get_batch(database, batch_id).progress.succeeded == 250
    again = get_job(database, intake.job(work(1), None)).head
    assert (again.status, again.attempts, again.step_time_s) == ("succeeded", 0, 1.5)


def test_another_engine_version_computes_afresh(database, intake, monkeypatch):
    intake.job(work(1), None)
    drain(database)
    monkeypatch.setattr(transitions, "ENGINE_VERSION", "next")
    second = intake.job(work(1), None)
    assert drain(database) == [second]
    assert get_job(database, second).head.engine_version == "next"


def test_a_failure_is_not_shared(database, intake):
    intake.job(work(1), None)
    drain(database, ERROR)
    assert status_of(database, intake.job(work(1), None)) == "queued"


def test_a_study_holds_no_slot_and_is_queued_when_its_last_member_ends(database, intake):
    study = intake.batch([*pieces(1, 2), Piece("bad", ERROR)], None, SWEEP)
    first, second = claim(database), claim(database)
    transitions.finish(database, first, ANSWER)
    assert (status_of(database, study), claim(database)) == ("running", None)
    assert transitions.reap(database, 3) == []
    transitions.finish(database, second, ERROR)
    assert drain(database) == [study]


def test_a_study_is_released_when_its_last_member_is_lost_or_cancelled(database, intake):
    lost = intake.batch(pieces(1), None, SWEEP)
    claim(database, lease_s=EXPIRED)
    transitions.reap(database, max_attempts=1)
    assert transitions.release_studies(database) == 1
    cancelled = intake.batch(pieces(2), None, SWEEP)
    transitions.cancel(database, member_ids(database, cancelled)[0])
    assert drain(database) == [lost, cancelled]


def test_a_study_of_only_invalid_members_still_reports(database, intake):
    study = intake.batch([Piece(None, ERROR)], None, SWEEP)
    assert drain(database) == [study]


def test_retrying_a_study_reruns_what_failed_and_fences_the_old_report(database, intake):
    study = intake.batch([*pieces(1, 2), Piece("bad", ERROR)], None, SWEEP)
    transitions.finish(database, claim(database), ANSWER)
    failed = claim(database)
    transitions.finish(database, failed, ERROR)
    reducing = claim(database)
    transitions.retry_batch(database, study)
    assert not transitions.finish(database, reducing, ANSWER)
    assert drain(database) == [failed.id, study]
    transitions.retry_batch(database, study)
    assert status_of(database, study) == "succeeded", "nothing was left to retry"


def test_racing_requests_with_one_key_make_one_job(database, intake):
    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(lambda _: intake.job(work(1), None, Idempotency("key", "same")), range(8)))
    assert drain(database) == list(ids)


def test_a_full_queue_refuses_a_batch_whole_and_still_takes_single_jobs(database):
    intake = Intake(database, max_queued=3)
    intake.batch(pieces(1, 2, 3), None)
    with pytest.raises(ServiceError, match="3 jobs queued and 1 more") as full:
        intake.batch(pieces(4), None, once=Idempotency("key", "same"))
    assert full.value.status == 429
    intake.job(work(5), None)
    assert len(drain(database)) == 4
    assert intake.earlier(Idempotency("key", "same")) is None


def test_retention_spares_what_is_open_and_takes_batches_whole(database, intake):
    done, done_study = intake.job(work(1), None), intake.batch(pieces(2, 3), None, SWEEP)
    drain(database)
    waiting, half_done = intake.job(Work.of("search", {}), None), intake.batch(pieces(1, 4), None)
    transitions.cancel(database, member_ids(database, half_done)[0])
    assert keeping.expire_jobs(database, age_s=3600) == 0
    assert keeping.expire_jobs(database, age_s=-1) == 2
    for gone in (done, done_study):
        with pytest.raises(ServiceError, match="found no job"):
            status_of(database, gone)
    assert (status_of(database, waiting), get_batch(database, half_done).progress.total) == ("queued", 2)


def test_only_results_that_no_job_has_are_swept(database, intake):
    kept, dropped = intake.job(work(1), None), intake.job(work(2), None)
    drain(database)
    keeping.remove(database, dropped)
    keeping.sweep_leftovers(database, unused_s=-1)
    assert get_job(database, kept).body == b"{}"
    assert status_of(database, intake.job(work(2), None)) == "queued"
