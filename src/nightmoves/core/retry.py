"""Retry loops with exponential backoff that end on a stop event."""

import operator
import threading
from collections.abc import Callable
from dataclasses import dataclass

from tenacity import Retrying, retry_if_result, sleep_using_event, stop_when_event_set

_MAX_EXPONENT = 64
"""Keeps the power finite after days of failures."""


@dataclass(frozen=True)
class Backoff:
    """A delay that is multiplied by `factor` after each consecutive failure."""

    initial_seconds: float
    max_seconds: float
    factor: float = 2.0

    def compute_delay(self, failure_count: int) -> float:
        """Return the seconds to wait after `failure_count` (1 or more) consecutive failures."""
        exponent = min(failure_count - 1, _MAX_EXPONENT)
        return min(self.initial_seconds * self.factor**exponent, self.max_seconds)


RECONNECT_BACKOFF = Backoff(initial_seconds=0.25, max_seconds=8.0)


def retry_with_backoff(
    attempt: Callable[[], bool], stop: threading.Event, backoff: Backoff
) -> bool:
    """Call `attempt` until it returns True or fails with `stop` set, and return its last result.

    Setting `stop` interrupts the delay and allows one final attempt. Exceptions propagate.
    """
    return Retrying(
        retry=retry_if_result(operator.not_),
        wait=lambda state: backoff.compute_delay(state.attempt_number),
        sleep=sleep_using_event(stop),
        stop=stop_when_event_set(stop),
        retry_error_callback=lambda _: False,
    )(attempt)


def reconnect_until_stopped(
    run_connection: Callable[[], bool], stop: threading.Event, backoff: Backoff = RECONNECT_BACKOFF
) -> None:
    """Call `run_connection` repeatedly until `stop` is set.

    `run_connection` returns whether it made progress, which resets the backoff.
    """
    while not stop.is_set():
        retry_with_backoff(lambda: stop.is_set() or run_connection(), stop, backoff)
        stop.wait(backoff.initial_seconds)
