"""Processes that tests and benchmarks start, break and stop."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil

Value = TypeVar("Value")

# Generous, since only a test that is about to fail waits so long.
PATIENCE_S = 120


def eventually(probe: Callable[[], Value | None], what: str = "the condition", patience_s: float = PATIENCE_S) -> Value:
    """The probe's first true value."""
    deadline = time.monotonic() + patience_s
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {patience_s} s for {what}")
        time.sleep(0.05)
    return value


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def clean_environment() -> dict[str, str]:
    """So that a developer's own settings never point a test at a real service."""
    return {name: value for name, value in os.environ.items() if not name.startswith("TRAINCAST_")}


def is_gone(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Process:
    """A command that can be started again after it was stopped. Its output goes to `log`."""

    def __init__(
        self, command: Sequence[object], log: Path, env: Mapping[str, str] | None = None, **options: Any
    ) -> None:
        self.log = log
        self._command = [str(word) for word in command]
        self._options = {"env": clean_environment() | dict(env or {}), "cwd": log.parent, **options}
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as output:
            self.popen = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **self._options
            )
        self.handle = psutil.Process(self.popen.pid)

    def until(self, probe: Callable[[], Value | None], what: str) -> Value:
        """Like `eventually`, but gives up at once, showing the log, if the process ends."""

        def probe_while_alive() -> Value | None:
            if self.popen.poll() is not None:
                raise RuntimeError(
                    f"{self._command} ended with {self.popen.returncode}:\n{self.log.read_text()[-4000:]}"
                )
            return probe()

        return eventually(probe_while_alive, what)

    def family(self) -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):
            return [self.handle, *self.handle.children(recursive=True)]
        return []

    def signal_all(self, number: int) -> None:
        for member in self.family():
            with suppress(psutil.NoSuchProcess):
                member.send_signal(number)

    def stop(self, number: int = 15) -> int:
        """Signal it and wait, then kill whatever of its family is left. Returns its exit status."""
        family = self.family()
        self.popen.send_signal(number)
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(30)
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        return self.popen.wait()
