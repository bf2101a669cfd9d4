"""Signal handling for commands that run until they are stopped."""

import signal
import threading
from collections.abc import Generator
from contextlib import contextmanager


@contextmanager
def handle_stop_signals(*, graceful: bool = True) -> Generator[threading.Event]:
    """SIGINT and SIGTERM set the event or, if not `graceful`, raise `KeyboardInterrupt`."""
    stop = threading.Event()
    handler = (lambda *_: stop.set()) if graceful else signal.default_int_handler
    previous_handlers = {
        signal_number: signal.signal(signal_number, handler)
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield stop
    finally:
        for signal_number, previous_handler in previous_handlers.items():
            signal.signal(signal_number, previous_handler)
