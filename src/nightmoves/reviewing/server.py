"""The page's server, which both `review` and a `watch` with `[server]` run."""

import socket
import threading
import time
from collections.abc import Callable, Collection, Generator
from contextlib import contextmanager
from typing import Annotated, Self
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from nightmoves.core.errors import UsageError
from nightmoves.core.extras import require_extra
from nightmoves.core.storage import StrPath
from nightmoves.reviewing.schedule import publish_in_background
from nightmoves.reviewing.tokens import SHARED_PATH, create_grant, load_token
from nightmoves.store import Store
from nightmoves.store.status import StatusReader, StatusSource

DEFAULT_PORT = 8765
_SHUTDOWN_TIMEOUT_SECONDS = 2
_LIVENESS_POLL_SECONDS = 0.2
"""How soon `review` returns if the server thread has died."""
_SECONDS_PER_HOUR = 3600

_NonEmptyText = Annotated[str, Meta(min_length=1)]


class ServerConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[server]` table of a watch config."""

    host: _NonEmptyText = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = DEFAULT_PORT
    allow_hosts: tuple[_NonEmptyText, ...] = ()
    public_url: _NonEmptyText | None = None
    link_hours: Annotated[float, Meta(gt=0, le=8760)] = 24


class PageServer:
    """The constructor binds the port, and raises `OSError` if it cannot."""

    def __init__(self, store: Store, config: ServerConfig) -> None:
        self._store, self._config = store, config
        self._token = load_token(store.directory)
        self._listener = create_listener(config)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.close()

    @property
    def url(self) -> str:
        """Contains the token. A wildcard host is replaced by one that a browser can open."""
        hostname = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self._config.host, self._config.host)
        hostname = f"[{hostname}]" if ":" in hostname else hostname
        return f"http://{hostname}:{self._listener.getsockname()[1]}/?token={self._token}"

    def create_link(self, event_id: str | None) -> str | None:
        """Return a URL that opens this one event for `link_hours`, if there is a `public_url`."""
        if not (event_id and self._config.public_url):
            return None
        expiry = round(time.time() + self._config.link_hours * _SECONDS_PER_HOUR)
        grant = create_grant(self._token, event_id, expiry)
        return f"{self._config.public_url}{SHARED_PATH}/{grant}/"

    @contextmanager
    def serve(self, status_source: StatusSource) -> Generator[threading.Thread]:
        """Answer requests on the thread that is yielded."""
        import uvicorn

        from nightmoves.reviewing.app import create_app
        from nightmoves.reviewing.auth import AuthMiddleware

        config = self._config
        public_url = urlsplit(config.public_url or "")
        auth_middleware = AuthMiddleware(
            self._token,
            [config.host, *config.allow_hosts, *filter(None, [public_url.hostname])],
            f"{public_url.scheme}://{public_url.netloc}".lower() if config.public_url else None,
        )
        server = uvicorn.Server(
            uvicorn.Config(
                create_app(self._store, auth_middleware, status_source),
                log_config=None,
                access_log=False,
                server_header=False,
                ws="none",
                timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
            )
        )
        thread = threading.Thread(target=server.run, args=([self._listener.dup()],), daemon=True)
        thread.start()
        try:
            yield thread
        finally:
            server.should_exit = True
            thread.join()


def review(
    folder: StrPath,
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    allow_hosts: Collection[str] = (),
    ready: Callable[[str], object] = print,
    stop: threading.Event | None = None,
) -> None:
    """Serve the output directory `folder` until `stop` is set.

    `ready` is called with the page's URL, which contains the token. The default `port` is 8765, or
    any free port if that is in use. The token is `NIGHTMOVES_TOKEN`, or else is kept in `folder`.
    """
    require_extra("watch", ("fastapi", "uvicorn"), "review")
    stop = stop or threading.Event()
    with (
        Store.open(folder) as store,
        _create_review_server(store, host, port, allow_hosts) as server,
        publish_in_background(store),
        server.serve(StatusReader(store)) as thread,
    ):
        ready(server.url)
        while thread.is_alive() and not stop.wait(_LIVENESS_POLL_SECONDS):
            pass


def create_listener(config: ServerConfig) -> socket.socket:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        return socket.create_server((config.host, config.port), family=family)
    except (OSError, OverflowError, TypeError) as error:  # TypeError: the name cannot be encoded
        raise OSError(f"cannot listen on {config.host}, port {config.port}: {error}") from error


def _create_review_server(
    store: Store, host: str, port: int | None, allow_hosts: Collection[str]
) -> PageServer:
    config = ServerConfig(host, DEFAULT_PORT if port is None else port, tuple(allow_hosts))
    try:
        return PageServer(store, config)
    except OSError as error:
        if port is None:
            return _create_review_server(store, host, 0, allow_hosts)
        raise UsageError(str(error)) from error
