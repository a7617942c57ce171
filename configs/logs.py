"""Each record is one line of named fields, among them the id of the job that it concerns."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

LogFormat = Literal["auto", "json", "text"]

_OUR_PACKAGES = ("rhapsode", "service", "tasks", "books", "models", "store")
_NOT_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}

_job: ContextVar[str | None] = ContextVar("job", default=None)


def start_logging(log_format: LogFormat, file: Path | None = None) -> None:
    """Our own news and libraries' warnings, to the file or else to standard error."""
    if log_format == "auto":
        log_format = "text" if file is None and sys.stderr.isatty() else "json"
    handler = logging.StreamHandler() if file is None else logging.FileHandler(file)
    handler.setFormatter(_Json() if log_format == "json" else _Text())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in _OUR_PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)


@contextmanager
def about_job(job_id: str) -> Iterator[None]:
    """Whatever is logged inside, by us or by a library, names this job."""
    token = _job.set(job_id)
    try:
        yield
    finally:
        _job.reset(token)


def _fields(record: logging.LogRecord) -> dict[str, object]:
    extra = {name: value for name, value in vars(record).items() if name not in _NOT_FIELDS}
    return {
        name: value for name, value in {"job": _job.get(), **extra}.items() if value is not None
    }


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
            **_fields(record),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {name}={value}" for name, value in _fields(record).items())
        line = f"{self.formatTime(record)} {record.levelname} [{record.process}] {record.message}"
        # Users' text must not start a line of its own, or steer the terminal.
        return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line + fields)
