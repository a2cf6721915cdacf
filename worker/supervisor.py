"""Claims jobs for a worker's slots, and records how they end. Both drivers only ever call `work`."""

import logging
import threading
import time

from app.db.database import Database
from app.errors import DatabaseAwayError
from app.jobs import transitions
from app.jobs.transitions import Claim
from app.jobs.work import MEMBER, PREVIEW, SINGLE, Answer
from app.settings import Settings
from simcore.spec.errors import ErrorInfo
from worker.slot import Ending, Interruption, Slot

_ANY_RANK = 2**31 - 1

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings = settings
        self.database = database
        self.stopping = threading.Event()
        self.bell = threading.Semaphore(0)
        """Rung when there may be work for one more slot."""
        # With two slots or more, the first is kept for previews and single jobs.
        ranks = [SINGLE if number == 0 and settings.slots > 1 else _ANY_RANK for number in range(settings.slots)]
        self.slots = [Slot(settings, database, rank, self.stopping) for rank in ranks]
        self._idle = list(self.slots)
        self._calls = 0
        self._changed = threading.Condition()

    def work(self) -> None:
        """Take an idle slot, if there is one, and run jobs in it until none is left for it."""
        with self._changed:
            self._calls += 1
            if not self._idle or self.stopping.is_set():
                return
            self._idle.sort(key=lambda slot: slot.max_rank)  # The kept slot is the last to be taken.
            slot, calls = self._idle.pop(), self._calls
        try:
            self._drain(slot)
        except DatabaseAwayError:
            pass  # The reaper reports it, and the next poll tries again.
        except Exception:
            log.exception("slot fault")  # Its job's lease runs out, so the job is not lost.
            slot.close()
        finally:
            with self._changed:
                slot.held = None
                missed_a_call = not self._idle and self._calls != calls
                self._idle.append(slot)
                self._changed.notify_all()
            if missed_a_call:
                self.bell.release()

    def stop(self, patience_s: float) -> None:
        """Running jobs go back to the queue."""
        self.stopping.set()
        with self._changed:
            self._changed.wait_for(lambda: len(self._idle) == len(self.slots), patience_s)
        for slot in self.slots:
            slot.close()

    def _drain(self, slot: Slot) -> None:
        if not transitions.has_work(self.database, slot.max_rank):
            return
        first = True
        while not self.stopping.is_set():
            slot.held = claim = transitions.claim(self.database, slot.max_rank, self.settings.lease_s)
            if claim is None:
                break
            if first:
                self.bell.release()  # So that one hint is enough to set every slot going.
                first = False
            started = time.monotonic()
            ending = slot.run(claim)
            _log_ending(claim, ending, self._record(claim, ending), time.monotonic() - started)
        if not self.stopping.is_set():
            slot.keep_warm()

    def _record(self, claim: Claim, ending: Ending) -> bool:
        """Waits out a database that is away, since the outcome is held nowhere else."""
        while True:
            try:
                if isinstance(ending, Answer | ErrorInfo):
                    return transitions.finish(self.database, claim, ending)
                if ending is Interruption.STOPPING:
                    transitions.hand_back(self.database, claim)
                elif ending is Interruption.KILLED:
                    transitions.lose(self.database, claim, self.settings.max_attempts)
                return False
            except DatabaseAwayError:
                if self.stopping.wait(self.settings.heartbeat_s):
                    return False


def _log_ending(claim: Claim, ending: Ending, recorded: bool, elapsed_s: float) -> None:
    job = {"job_id": claim.id, "batch_id": claim.batch_id, "kind": claim.work.kind}
    facts = {**job, "attempt": claim.attempt, "elapsed_s": round(elapsed_s, 4)}
    level = logging.DEBUG if claim.rank == PREVIEW or claim.rank >= MEMBER else logging.INFO
    if not recorded:
        reason = ending if isinstance(ending, Interruption) else Interruption.VOID
        log.info("job interrupted", extra=facts | {"reason": reason.value})
    elif isinstance(ending, ErrorInfo):
        log.log(
            logging.DEBUG if claim.rank == PREVIEW else logging.INFO, "job failed", extra=facts | {"code": ending.code}
        )
    else:
        log.log(level, "job succeeded", extra=facts)
