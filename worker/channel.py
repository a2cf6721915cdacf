"""The messages between a supervisor and its engine. Both ends are our own code, and they speak in turn."""

import pickle
import select
import socket
from dataclasses import dataclass
from typing import Any, Literal

READY = "ready"


@dataclass(frozen=True)
class Question:
    """Something stored that the engine needs, having no database of its own."""

    topic: Literal["upload", "calibration", "chunk", "outcomes"]
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Fault:
    """An exception that is no refusal. Its traceback is for the log."""

    traceback: str


class Channel:
    def __init__(self, end: socket.socket) -> None:
        self._socket = end
        self._reader = end.makefile("rb")
        self._poller = select.poll()
        self._poller.register(end, select.POLLIN)

    def send(self, message: object) -> None:
        self._socket.sendall(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def has_message(self, within_s: float) -> bool:
        """Also true once the other end has gone."""
        return bool(self._poller.poll(within_s * 1000))

    def receive(self) -> Any:
        """Raises EOFError or OSError if the other end has gone."""
        try:
            return pickle.load(self._reader)
        except pickle.UnpicklingError as cut_short:
            raise EOFError from cut_short

    def close(self) -> None:
        self._reader.close()
        self._socket.close()
