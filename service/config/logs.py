"""One line on stderr for each event, ours and our libraries' alike."""

import logging
import sys
from typing import Annotated, Any, Literal

import structlog
from pydantic import BaseModel, BeforeValidator


class LogSettings(BaseModel):
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(lambda v: str(v).lower())
    ] = "info"
    log_format: Literal["json", "text"] | None = None
    """Unless said otherwise, text on a terminal and JSON anywhere else."""


class _Repeats(logging.Filter):
    """Lets each line of a library speak once in 10 s: in an outage, some never stop."""

    def __init__(self) -> None:
        super().__init__()
        self._last: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        line = (record.pathname, record.lineno)
        if record.created - self._last.get(line, 0) < 10 and not record.exc_info:
            return False
        self._last[line] = record.created
        return True


def configure_logs(settings: LogSettings) -> None:
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    terminal = sys.stderr.isatty()
    render: Any = structlog.processors.JSONRenderer()
    if (settings.log_format or ("text" if terminal else "json")) == "text":
        render = structlog.dev.ConsoleRenderer(
            colors=terminal, repr_native_str=True, exception_formatter=structlog.dev.plain_traceback
        )
    stamp: list[Any] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso", key="timestamp"),
        # As plain text: a richer traceback would show local variables, and so payloads.
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*stamp, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
    handler = logging.StreamHandler()
    handler.addFilter(_Repeats())
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=render, foreign_pre_chain=[*stamp, structlog.stdlib.add_logger_name]
        )
    )
    # Below warnings, aiokafka logs whole records and httpx whole URLs, whatever level we are at.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.captureWarnings(True)
