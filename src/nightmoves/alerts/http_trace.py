"""Records the outcome of the HTTP requests that Apprise makes.

Apprise reports only success or failure. The status, `Retry-After` and the kind of timeout decide
when to retry, and `requests` has no process-wide hook for them, so this module wraps its adapter.
Requests made outside `trace_requests` pass through unrecorded.
"""

from collections.abc import Generator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, wraps
from http import HTTPStatus
from typing import Any

from requests import ReadTimeout, RequestException, Response
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

_OVERLOAD_STATUSES = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)


@dataclass
class HttpTrace:
    error_name: str | None = None
    """The class of the last transport error, such as `SSLError`. Its message may hold the URL."""
    has_read_timeout: bool = False
    is_overloaded: bool = False
    retry_after: float = 0.0
    """The longest `Retry-After` of a failed response, in seconds."""

    def record_error(self, error: RequestException) -> None:
        self.error_name = type(error).__name__
        self.has_read_timeout |= isinstance(error, ReadTimeout)

    def record_response(self, response: Response) -> None:
        self.is_overloaded |= response.status_code in _OVERLOAD_STATUSES
        if not response.ok and (header := response.headers.get("Retry-After")):
            with suppress(InvalidHeader, ValueError, OverflowError):
                self.retry_after = max(self.retry_after, Retry().parse_retry_after(header))


_active_trace = ContextVar[HttpTrace | None]("http_trace", default=None)


@contextmanager
def trace_requests() -> Generator[HttpTrace]:
    """Record the requests that this thread makes within the block."""
    _wrap_adapter()
    with _active_trace.set(trace := HttpTrace()):
        yield trace


@cache
def _wrap_adapter() -> None:
    original_send = HTTPAdapter.send

    @wraps(original_send)
    def send_request(*args: Any, **kwargs: Any) -> Response:
        trace = _active_trace.get() or HttpTrace()
        try:
            response = original_send(*args, **kwargs)
        except RequestException as error:
            trace.record_error(error)
            raise
        trace.record_response(response)
        return response

    HTTPAdapter.send = send_request  # type: ignore[method-assign]
