"""Warnings, on the `nightmoves` logger.

It has no `NullHandler`, so a program that does not configure logging still sees on standard error
that a camera is dead or an alert is undelivered.
"""

import logging
from collections.abc import Generator
from contextlib import contextmanager

from nightmoves.core.redaction import redact_subject, redact_text

logger = logging.getLogger("nightmoves")


def log_warning(subject: object, message: str) -> None:
    """Log `message` about `subject`, such as a file or a camera, with secrets redacted."""
    fields = redact_subject(subject), redact_text(message)
    logger.warning("%s: %s", *fields, extra={"warning_fields": fields})


@contextmanager
def collect_warnings() -> Generator[dict[str, str]]:
    """Yield a dict that receives the last warning for each subject, from any thread."""
    collector = _WarningCollector()
    logger.addHandler(collector)
    try:
        yield collector.warnings
    finally:
        logger.removeHandler(collector)


class _WarningCollector(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.warnings: dict[str, str] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if fields := getattr(record, "warning_fields", None):
            subject, message = fields
            self.warnings[subject] = message
