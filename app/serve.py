"""`traincast serve`: the API and the dashboard, with a worker of its own unless a broker is set."""

import gc
import logging
import signal
import socket
import sys
from contextlib import closing, suppress

import uvicorn

from app.access import list_tokens
from app.admin import migrated
from app.api.application import create_app
from app.api.service import Service
from app.dispatch import BrokerDispatcher, Dispatcher
from app.errors import ServiceError
from app.launch import EmbeddedWorker
from app.logs import configure_logs
from app.settings import Settings

_GRACE_S = 3

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    """Runs until SIGINT or SIGTERM."""
    configure_logs(settings)
    # Uvicorn raises the signal again once it has stopped. Turning it into an exit lets the worker stop in order.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with (
        suppress(KeyboardInterrupt),
        _listen(settings.host, settings.port) as listener,
        migrated(settings) as database,
        closing(_dispatcher(settings)) as dispatcher,
    ):
        config = uvicorn.Config(
            create_app(Service(settings, database, dispatcher)),
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            forwarded_allow_ips=settings.trusted_proxies,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_GRACE_S,
        )
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        facts = {"database": str(database.url.set(query={})), "access": "tokens" if settings.needs_tokens else "open"}
        log.info(f"Traincast is at http://{host}:{listener.getsockname()[1]}", extra=facts)
        if settings.needs_tokens and not list_tokens(database):
            log.warning("no token exists yet, so every request is refused; run `traincast token create NAME`")
        gc.freeze()  # What is loaded by now stays, and need not be searched for garbage during requests.
        uvicorn.Server(config).run([listener])


def _dispatcher(settings: Settings) -> Dispatcher:
    return BrokerDispatcher(settings.broker_url) if settings.broker_url else EmbeddedWorker(settings)


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as fault:
        reason = str(fault.strerror).partition(" (")[0].lower()
        raise ServiceError(503, "cannot-listen", f"cannot listen on {host}:{port}: {reason}") from None
