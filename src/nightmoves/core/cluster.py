"""Runs jobs on a Ray cluster whose nodes see the same files at the same paths."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from nightmoves.core.errors import NightmovesError, UsageError
from nightmoves.core.extras import require_extra
from nightmoves.core.log import collect_warnings, log_warning

_MAX_RETRIES = 5
"""How often Ray resubmits a job whose worker died."""
_PENDING_JOBS_PER_CORE = 4
"""Keeps every core busy while the results are consumed in order."""


def map_on_cluster[Item, Result](
    job: Callable[[Item], Result], items: Iterable[Item], address: str
) -> Iterator[Result]:
    """Like `map`. A job whose worker dies runs again elsewhere, and still gives one result."""
    require_extra("cluster", ("ray", "grpc") if address.startswith("ray://") else ("ray",), "--ray")
    import ray

    was_connected = ray.is_initialized()
    if not was_connected:
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise UsageError(f"there is no Ray cluster at {address}: {error}") from error
    pending: deque[Any] = deque()
    try:
        task = ray.remote(max_retries=_MAX_RETRIES)(_run_job)
        working_directory = Path.cwd()
        for item in items:
            pending.append(task.remote(job, item, working_directory))
            if len(pending) > _PENDING_JOBS_PER_CORE * ray.cluster_resources().get("CPU", 1):
                yield _replay_warnings(*ray.get(pending.popleft()))
        while pending:
            yield _replay_warnings(*ray.get(pending.popleft()))
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", error)
        raise NightmovesError(f"a job on the cluster failed: {cause}") from error
    finally:
        for reference in pending:
            ray.cancel(reference)
        if not was_connected:
            ray.shutdown()


def _run_job[Item, Result](
    job: Callable[[Item], Result], item: Item, working_directory: Path
) -> tuple[Result, dict[str, str]]:
    if working_directory.is_dir():  # Resolve relative paths as the caller does.
        os.chdir(working_directory)
    with collect_warnings() as warnings:
        return job(item), warnings


def _replay_warnings[Result](result: Result, warnings: dict[str, str]) -> Result:
    for subject, message in warnings.items():
        log_warning(subject, message)
    return result
