"""`watch`: follow cameras and send alerts."""

import threading
from collections.abc import Callable, Iterator

from nightmoves.core.extras import require_extra
from nightmoves.core.storage import StrPath
from nightmoves.events.event import Event
from nightmoves.watching.check_result import CheckResult
from nightmoves.watching.config import read_config

_REQUIRED_MODULES = ("apprise", "paho", "fastapi", "uvicorn")


def watch(
    config: StrPath,
    *,
    stop: threading.Event | None = None,
    ready: Callable[[str], object] = lambda _: None,
) -> Iterator[Event]:
    """Follow the cameras of a TOML file, and yield each event once it has ended and is stored.

    It runs until `stop` is set or the iterator is closed. Alerts do not wait for the caller.
    If the config has `[server]`, `ready` is called with the page's URL, which contains the token.
    """
    watch_config = read_config(config)
    require_extra("watch", _REQUIRED_MODULES, "watch")
    from nightmoves.watching.service import start_service

    return start_service(watch_config, stop or threading.Event(), ready)


def check_watch(config: StrPath) -> Iterator[CheckResult]:
    """Try each camera, alert address and broker of a TOML file, and measure this machine.

    Every address gets a test alert. Nothing is stored, so it may run beside `watch`.
    """
    watch_config = read_config(config)
    require_extra("watch", _REQUIRED_MODULES, "watch")
    from nightmoves.watching.check import run_checks

    return run_checks(watch_config)
