"""Starts workers, as processes: the app never imports them."""

import logging
import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import NoReturn

from app.settings import Settings

# -P keeps a folder named `app` or `worker` in the current directory from shadowing ours.
_COMMAND = [sys.executable, "-P", "-m", "worker"]
_RESTART_PAUSE_S = 1
_STOP_PATIENCE_S = 15

log = logging.getLogger(__name__)


def exec_worker(settings: Settings) -> NoReturn:
    """Become a worker, so that signals reach it directly."""
    os.execve(sys.executable, _COMMAND, os.environ | settings.as_environment())


class EmbeddedWorker:
    """The worker of a service with no broker, restarted if it dies. Its input carries hints, and ends when we do."""

    def __init__(self, settings: Settings) -> None:
        self._environment = os.environ | settings.as_environment()
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._process = self._start()
        threading.Thread(target=self._keep_alive, name="embedded-worker", daemon=True).start()

    def hint(self, jobs: int = 1) -> None:
        with self._lock, suppress(OSError, ValueError):
            assert self._process.stdin is not None
            self._process.stdin.write(b".")

    def close(self) -> None:
        with self._lock:
            self._closing.set()
            assert self._process.stdin is not None
            self._process.stdin.close()
        try:
            self._process.wait(_STOP_PATIENCE_S)
        except subprocess.TimeoutExpired:
            self._process.kill()

    def _start(self) -> "subprocess.Popen[bytes]":
        command = [*_COMMAND, "--embedded"]
        # A group of its own, so that Ctrl-C reaches only us and we stop it in order.
        process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, env=self._environment, process_group=0)
        assert process.stdin is not None
        os.set_blocking(process.stdin.fileno(), False)
        return process

    def _keep_alive(self) -> None:
        while True:
            status = self._process.wait()
            self._closing.wait(_RESTART_PAUSE_S)
            with self._lock:
                if self._closing.is_set():
                    return
                log.error("worker ended; starting another", extra={"exit_status": status})
                assert self._process.stdin is not None
                self._process.stdin.close()
                self._process = self._start()
