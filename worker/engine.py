"""An engine process: `python -m worker.engine SOCKET PARENT`. It has no database, and may be killed at any moment."""

import ctypes
import gc
import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from app.jobs.work import FORECAST, Answer, Work
from app.library.files import Stored, StoredFiles
from simcore.spec.errors import ErrorInfo, InputError
from worker.channel import READY, Channel, Fault, Question
from worker.tasks import StoredOutcome, perform

_PR_SET_PDEATHSIG = 1
# Loads what a training forecast needs, so that a user's first preview is as quick as the rest.
_WARM_UP = {
    "workload": {"kind": "training", "model": "llama3-8b", "seq_len": 1024, "global_batch": 16},
    "cluster": {"accelerator": "h100-sxm", "gpus": 16},
}


class _SupervisorShelf:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def upload(self, upload_id: str) -> Stored | None:
        return cast(Stored | None, self._ask(Question("upload", (upload_id,))))

    def calibration(self, name: str) -> Stored | None:
        return cast(Stored | None, self._ask(Question("calibration", (name,))))

    def chunk(self, content: str, number: int) -> bytes | None:
        return cast(bytes | None, self._ask(Question("chunk", (content, number))))

    def members(self) -> Iterator[StoredOutcome]:
        position = 0
        while part := self._ask(Question("outcomes", (position,))):
            yield from part
            position += len(part)

    def _ask(self, question: Question) -> Any:
        self._channel.send(question)
        return self._channel.receive()


def serve(channel: Channel) -> None:
    shelf = _SupervisorShelf(channel)
    _attempt(Work.of(FORECAST, _WARM_UP), shelf)
    gc.freeze()  # What is loaded by now stays, and need not be searched for garbage again.
    with suppress(EOFError, OSError):
        channel.send(READY)
        while True:
            channel.send(_attempt(channel.receive(), shelf))


def _attempt(work: Work, shelf: _SupervisorShelf) -> Answer | ErrorInfo | Fault:
    try:
        return perform(work, StoredFiles(shelf), shelf.members())
    except InputError as refusal:
        return refusal.info
    except MemoryError:
        return ErrorInfo(code="memory-limit", message="the job asked for more memory than this machine has")
    except Exception:
        return Fault(traceback.format_exc())


def _bind_to(parent: int) -> None:
    """Only the supervisor stops us, and we do not outlive it. Linux sees to that even inside native code."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("500")  # When memory runs out, lose a job before a server.

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    _bind_to(int(sys.argv[2]))
    serve(Channel(socket.socket(fileno=int(sys.argv[1]))))
