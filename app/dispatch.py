"""Tells workers that the queue has changed. A hint that is lost costs at most one poll of the table."""

import logging
import queue
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from celery import Celery

WORK_TASK = "traincast.work"
QUEUE = "traincast"
_HINT_LIFE_S = 60
_HINTS_PENDING = 64

log = logging.getLogger(__name__)


class Dispatcher(Protocol):
    def hint(self, jobs: int = 1) -> None:
        """Call after the commit. Never blocks and never raises."""

    def close(self) -> None: ...


def celery_app(broker_url: str) -> "Celery":
    """One configuration for publisher and workers. Messages carry nothing, so Redis needs no persistence."""
    from celery import Celery

    app = Celery("traincast", broker=broker_url, set_as_current=False)
    app.conf.update(
        task_default_queue=QUEUE,
        task_ignore_result=True,
        task_acks_late=True,
        accept_content=["json"],
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={"socket_timeout": 3, "socket_connect_timeout": 2, "socket_keepalive": True},
    )
    return app


class BrokerDispatcher:
    """Publishes from a thread of its own, so that a dead or frozen broker delays no request."""

    def __init__(self, broker_url: str) -> None:
        self._app = celery_app(broker_url)
        self._pending: queue.Queue[bool] = queue.Queue(_HINTS_PENDING)
        threading.Thread(target=self._publish, name="dispatch", daemon=True).start()

    def hint(self, jobs: int = 1) -> None:
        with suppress(queue.Full):
            for _ in range(min(jobs, _HINTS_PENDING)):
                self._pending.put_nowait(True)

    def close(self) -> None:
        with suppress(queue.Full):
            self._pending.put_nowait(False)

    def _publish(self) -> None:
        reachable = True
        while self._pending.get():
            try:
                self._app.send_task(WORK_TASK, retry=False, expires=_HINT_LIFE_S, ignore_result=True)
            except Exception as fault:  # Kombu, redis-py and the socket each have their own.
                if reachable:
                    log.warning("broker unreachable; workers will poll", extra={"reason": type(fault).__name__})
                reachable = False
            else:
                reachable = True
