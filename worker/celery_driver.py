"""The deployed driver. Its one task means "run the best queued jobs", so a message lost or repeated does no harm."""

import logging
import threading
from typing import Any

from app.dispatch import WORK_TASK, celery_app
from worker.supervisor import Supervisor

log = logging.getLogger(__name__)


def start_celery(supervisor: Supervisor, broker_url: str) -> None:
    """The pool is of threads, since they only supervise. Signals and shutdown stay ours."""
    app = celery_app(broker_url)

    @app.task(name=WORK_TASK)
    def work() -> None:
        supervisor.work()

    def consume() -> None:
        options: dict[str, Any] = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
        while not supervisor.stopping.is_set():
            try:
                app.WorkController(pool_cls="threads", concurrency=len(supervisor.slots), **options).start()
            except Exception:
                log.exception("Celery stopped; starting it again")
            supervisor.stopping.wait(supervisor.settings.poll_s)

    threading.Thread(target=consume, name="celery", daemon=True).start()
