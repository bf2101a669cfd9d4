"""Results go to standard output; messages and progress go to standard error."""

import json
import logging
import sys
import time
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager

import typer

from nightmoves.core.errors import Failure
from nightmoves.core.parallel import ProgressCallback
from nightmoves.core.redaction import redact_text

_PROGRESS_LOG_INTERVAL_SECONDS = 15
_MAX_FAILURES_PER_CAUSE = 10


def escape_control_characters(text: object) -> str:
    """Escape non-printable characters, so that a file name cannot inject ANSI sequences."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def print_result(text: object = "") -> None:
    print(escape_control_characters(text), flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, default=str), flush=True)


def print_message(text: str, *, multiline: bool = False) -> None:
    for line in text.split("\n") if multiline else [text]:
        print(escape_control_characters(redact_text(line)), file=sys.stderr, flush=True)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], text_column_count: int = 1
) -> None:
    """Left-align the first `text_column_count` columns, and right-align the others."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        table.add_column(
            escape_control_characters(name),
            justify="left" if index < text_column_count else "right",
            no_wrap=True,
        )
    for row in rows:
        table.add_row(*map(escape_control_characters, row))
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(table)


def format_percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.1%}"


def exit_on_failures(results: Iterable[object]) -> None:
    """Print the first `Failure`s in `results` for each cause, and exit with 1 if there is any."""
    failures = [result for result in results if isinstance(result, Failure)]
    cause_counts = Counter[str]()
    for failure in failures:
        cause_counts[failure.error] += 1
        if cause_counts[failure.error] <= _MAX_FAILURES_PER_CAUSE:
            print_message(f"error: {failure.video}: {failure.error}")
    for cause, count in cause_counts.items():
        if count > _MAX_FAILURES_PER_CAUSE:
            print_message(f"error: and {count - _MAX_FAILURES_PER_CAUSE} more: {cause}")
    if failures:
        raise typer.Exit(1)


class WarningHandler(logging.Handler):
    """Prints warnings to standard error, without consecutive duplicates."""

    _last_message = ""

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) != self._last_message:
            self._last_message = message
            print_message(f"warning: {message}")


@contextmanager
def show_progress() -> Generator[ProgressCallback]:
    """Yield a callback that draws a bar on a terminal, and otherwise prints periodic lines."""
    if not sys.stderr.isatty():
        yield _ProgressLogger().log_progress
        return

    from rich import progress as rich_progress
    from rich.console import Console

    with rich_progress.Progress(
        rich_progress.TextColumn("{task.description}", markup=False),
        rich_progress.BarColumn(),
        rich_progress.MofNCompleteColumn(),
        rich_progress.TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True, emoji=False),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task_id = bar.add_task("Starting", total=None)

        def update_bar(stage: str, done: int, total: int) -> None:
            description = escape_control_characters(stage)
            if description != bar.tasks[0].description:
                bar.reset(task_id, description=description, total=total or None)
            bar.update(task_id, completed=done)

        yield update_bar


class _ProgressLogger:
    def __init__(self) -> None:
        self._last_log_time = time.monotonic()

    def log_progress(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() - self._last_log_time > _PROGRESS_LOG_INTERVAL_SECONDS:
            self._last_log_time = time.monotonic()
            print_message(f"{stage}: {done} of {total}" if total else f"{stage}: {done}")
