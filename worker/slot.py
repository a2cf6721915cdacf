"""One slot: runs a claimed job in its engine, and watches it."""

import logging
import signal
import threading
import time
from collections.abc import Callable
from enum import Enum
from typing import Any

from app.db.database import Database
from app.errors import DatabaseAwayError
from app.jobs.batches import outcomes_from
from app.jobs.transitions import Claim
from app.jobs.work import Answer
from app.library.uploads import DatabaseShelf
from app.settings import Settings
from simcore.spec.errors import ErrorInfo
from simcore.spec.units import size
from worker.channel import Fault, Question
from worker.process import EngineProcess

_WATCH_EVERY_S = 0.05
_START_PATIENCE_S = 120
# What an operator, a service manager or the kernel sends: the job is not to blame, so it is tried again.
_OUTSIDE_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

log = logging.getLogger(__name__)


class Interruption(Enum):
    VOID = "cancelled, deleted or given to another worker"
    STOPPING = "handed back"
    KILLED = "engine killed"


Ending = Answer | ErrorInfo | Interruption


class _OverError(Exception):
    """The attempt is over, and the engine must go."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class Slot:
    def __init__(self, settings: Settings, database: Database, max_rank: int, stopping: threading.Event) -> None:
        self.max_rank = max_rank
        self.held: Claim | None = None
        """The claim whose lease the heartbeat is to renew."""
        self.void: Claim | None = None
        """The last claim that the heartbeat could not renew."""
        self._settings = settings
        self._database = database
        self._stopping = stopping
        self._engine = EngineProcess()

    def run(self, claim: Claim) -> Ending:
        self.keep_warm()
        try:
            return self._converse(claim)
        except _OverError as over:
            self._engine.end()
            return over.ending
        except (EOFError, OSError):
            return _death(self._engine.end(patience_s=1))

    def keep_warm(self) -> None:
        """Replace an engine that has died, or that holds so much that the next job would be blamed for it."""
        if not self._engine.is_alive or self._engine.resident_bytes > self._settings.max_job_memory_bytes / 2:
            self._engine.end()
            self._engine = EngineProcess()

    def close(self) -> None:
        self._engine.end()

    def _converse(self, claim: Claim) -> Answer | ErrorInfo:
        if not self._engine.is_ready:
            self._listen(self._watcher(claim, _START_PATIENCE_S))
            self._engine.is_ready = True
        watch = self._watcher(claim, self._settings.max_job_time_s)
        self._engine.channel.send(claim.work)
        while isinstance(message := self._listen(watch), Question):
            self._engine.channel.send(self._look_up(claim, message, watch))
        if isinstance(message, Fault):
            log.error("engine fault", extra={"job_id": claim.id, "traceback": message.traceback})
            fault = f"the engine met a fault of its own; the worker's log has it under job {claim.id}"
            return ErrorInfo(code="internal-error", message=fault)
        assert isinstance(message, Answer | ErrorInfo)
        return message

    def _listen(self, watch: Callable[[], None]) -> Any:
        while not self._engine.channel.has_message(_WATCH_EVERY_S):
            watch()
        return self._engine.channel.receive()

    def _watcher(self, claim: Claim, limit_s: float) -> Callable[[], None]:
        deadline = time.monotonic() + limit_s
        most_bytes = self._settings.max_job_memory_bytes

        def watch() -> None:
            if self._stopping.is_set():
                raise _OverError(Interruption.STOPPING)
            if self.void is claim:
                raise _OverError(Interruption.VOID)
            if (held_bytes := self._engine.resident_bytes) > most_bytes:
                message = (
                    f"the job took {size(held_bytes)}; the limit is {size(most_bytes)} (TRAINCAST_MAX_JOB_MEMORY_BYTES)"
                )
                raise _OverError(ErrorInfo(code="memory-limit", message=message))
            if time.monotonic() > deadline:
                message = f"the job had not ended after {limit_s:g} s, which is the limit (TRAINCAST_MAX_JOB_TIME_S)"
                raise _OverError(ErrorInfo(code="time-limit", message=message))

        return watch

    def _look_up(self, claim: Claim, question: Question, watch: Callable[[], None]) -> Any:
        while True:
            watch()
            try:
                if question.topic == "outcomes":
                    part = outcomes_from(self._database, claim.id, *question.arguments)
                    return [(outcome.member.kind, outcome.answer) for outcome in part]
                return getattr(DatabaseShelf(self._database), question.topic)(*question.arguments)
            except DatabaseAwayError:
                self._stopping.wait(self._settings.heartbeat_s)


def _death(status: int) -> Ending:
    if -status in _OUTSIDE_SIGNALS:
        return Interruption.KILLED
    cause = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exit status {status}"
    return ErrorInfo(code="engine-crashed", message=f"the engine's process ended with {cause} while it ran this job")
