import threading

import pytest

from nightmoves.core.retry import Backoff, reconnect_until_stopped


class RecordingEvent(threading.Event):
    """Records each timeout instead of waiting."""

    def __init__(self):
        super().__init__()
        self.timeouts = []

    def wait(self, timeout):
        if not self.is_set():
            self.timeouts.append(timeout)


def test_the_delay_grows_to_its_limit_and_resets_after_progress():
    def run_connection():
        if not results:
            stop.set()
        return bool(results) and results.pop(0)

    stop, results = RecordingEvent(), [False, False, False, False, True, False]
    reconnect_until_stopped(run_connection, stop, Backoff(1, 5))
    assert stop.timeouts == [1, 2, 4, 5, 1, 1]


def test_stopping_during_the_delay_starts_no_further_connection():
    calls, stop = [], threading.Event()
    stop.wait = lambda timeout: stop.set()
    reconnect_until_stopped(lambda: bool(calls.append(1)), stop)
    assert calls == [1]


def test_an_exception_propagates():
    with pytest.raises(ZeroDivisionError):
        reconnect_until_stopped(lambda: 1 / 0, threading.Event())


def test_the_delay_does_not_overflow():
    assert Backoff(1, 120).compute_delay(10**6) == 120
