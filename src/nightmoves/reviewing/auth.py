"""Access control for the review server, which serves footage of people's homes."""

import ipaddress
import secrets
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from nightmoves.core.storage import compute_digest
from nightmoves.reviewing.tokens import SHARED_PATH

HEALTH_PATH = "/healthz"
_COOKIE_SECONDS = 400 * 86_400  # the longest that browsers allow
_MAX_BODY_BYTES = 1_000_000
_SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; media-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True, repr=False)
class AuthMiddleware:
    """Rejects a request unless it has the token, an allowed `Host` and no foreign `Origin`.

    `HEALTH_PATH` is public. The routes below `SHARED_PATH` verify a grant instead of the token.
    """

    token: str
    allowed_hosts: Collection[str] = ()
    """Host names that are accepted in addition to `localhost` and IP literals."""
    public_origin: str | None = None
    """Accepted as `Origin` even if a proxy has replaced `Host`."""

    async def __call__(
        self, request: Request, call_next: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = self._intercept_request(request) or await call_next(request)
        for name, value in _SECURITY_HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    def _intercept_request(self, request: Request) -> Response | None:
        """Return a rejection or the login redirect, or None if the request may proceed."""
        host = request.headers.get("host", "").lower()
        origin = request.headers.get("origin")
        path, is_reading = request.scope["path"], request.method in ("GET", "HEAD")
        if is_reading and path == HEALTH_PATH:
            return None
        if not self._is_allowed_host(host):
            return PlainTextResponse(
                "Unknown host name; add it with --allow-host, or to server.allow_hosts.", 400
            )
        own_origins = f"http://{host}", f"https://{host}", self.public_origin
        if origin is not None and origin.lower() not in own_origins:
            return PlainTextResponse("Requests from other sites are refused.", 403)
        if is_reading and path.startswith(f"{SHARED_PATH}/"):
            return None
        cookie_name = f"nightmoves-{compute_digest(host)[:8]}"  # cookies are shared across ports
        query_token = request.query_params.get("token", "")
        if is_reading and path == "/" and self._is_valid_token(query_token):
            response = RedirectResponse("./", 303)  # removes the token from the address bar
            secure = request.url.scheme == "https"
            response.set_cookie(
                cookie_name,
                query_token,
                _COOKIE_SECONDS,
                httponly=True,
                samesite="lax",
                secure=secure,
            )
            return response
        bearer_token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if not any(map(self._is_valid_token, (request.cookies.get(cookie_name, ""), bearer_token))):
            return PlainTextResponse(
                "Open the whole address that `nightmoves review` or `watch` printed.", 401
            )
        content_length = request.headers.get("content-length", "0")
        if "transfer-encoding" in request.headers or int(content_length) > _MAX_BODY_BYTES:
            return PlainTextResponse(f"Content-Length is required, at most {_MAX_BODY_BYTES}.", 413)
        return None

    def _is_valid_token(self, token: str) -> bool:
        return secrets.compare_digest(token.encode(), self.token.encode())

    def _is_allowed_host(self, host: str) -> bool:
        """Accept only IP literals and `allowed_hosts`, to prevent DNS rebinding."""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return name in {"localhost", *map(str.lower, self.allowed_hosts)} or bool(
                ipaddress.ip_address(name)
            )
        return False
