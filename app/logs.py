"""Logs as one event a line on standard error: JSON for machines, text at a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime

from app.settings import Settings

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC)
        fields = {name: value for name, value in vars(record).items() if name not in _STANDARD and value is not None}
        trace = self.formatException(record.exc_info) if record.exc_info else None
        if self._as_json:
            head = {"time": moment.isoformat(timespec="milliseconds"), "level": record.levelname.lower()}
            event = {**head, "logger": record.name, "event": record.getMessage(), **fields}
            return json.dumps(event | ({"traceback": trace} if trace else {}), default=str)
        details = "".join(f" {name}={json.dumps(value, default=str)}" for name, value in fields.items())
        line = f"{moment.astimezone():%H:%M:%S} {record.levelname.lower():7} {record.getMessage()}{details}"
        return f"{line}\n{trace}" if trace else line


def configure_logs(settings: Settings) -> None:
    as_json = settings.log_format == "json" or (settings.log_format == "auto" and not sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for ours in ("app", "worker"):
        logging.getLogger(ours).setLevel(settings.log_level.upper())
