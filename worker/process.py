"""An engine process, as its supervisor holds it."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from worker.channel import Channel

_SILENCE_IN_A_MESSAGE_S = 30
_SECRETS = ("TRAINCAST_DATABASE_URL", "TRAINCAST_BROKER_URL", "TRAINCAST_TOKEN", "PGPASSWORD", "POSTGRES_PASSWORD")
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# Linux kills an engine when the thread that started it ends, so one lasting thread starts them all.
_starter = ThreadPoolExecutor(1, "engine-starter")


class EngineProcess:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        command = [sys.executable, "-P", "-m", "worker.engine", str(theirs.fileno()), str(os.getpid())]
        environment = {name: value for name, value in os.environ.items() if name not in _SECRETS} | _ONE_THREAD
        with theirs:
            self._process = _starter.submit(
                lambda: subprocess.Popen(command, stdin=subprocess.DEVNULL, env=environment, pass_fds=[theirs.fileno()])
            ).result()
        ours.settimeout(_SILENCE_IN_A_MESSAGE_S)
        self.channel = Channel(ours)
        self.is_ready = False
        self._watched = psutil.Process(self._process.pid)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def resident_bytes(self) -> int:
        """Not its address space, of which Numba alone reserves hundreds of megabytes."""
        try:
            return self._watched.memory_info().rss
        except psutil.Error:
            return 0

    def end(self, patience_s: float = 0) -> int:
        """Kill it unless it dies by itself in time. Returns its exit status; minus the signal, if one ended it."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(patience_s)
        self._process.kill()
        self.channel.close()
        return self._process.wait()
