"""The HTTP routes of the review server."""

import json
import math
import secrets
from dataclasses import asdict
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import (
    FileResponse,
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
)
from pydantic import BaseModel, Field
from starlette.middleware.base import BaseHTTPMiddleware

from nightmoves.core.errors import NightmovesError, UsageError
from nightmoves.core.labels import GENERIC_LABELS, find_canonical_label, validate_label
from nightmoves.events.zones import Zone
from nightmoves.reviewing.auth import HEALTH_PATH, AuthMiddleware
from nightmoves.reviewing.page import load_web_assets, render_served_page
from nightmoves.reviewing.page_data import (
    PageSnapshot,
    build_page_data,
    build_shared_data,
    serialize_event,
)
from nightmoves.reviewing.tokens import SHARED_PATH, verify_grant
from nightmoves.reviewing.window import (
    DEFAULT_WINDOW_EVENT_COUNT,
    MAX_WINDOW_EVENT_COUNT,
    TimeWindow,
)
from nightmoves.store import MEDIA_NAME_PATTERN, Store
from nightmoves.store.events import MEDIA_DIRECTORY
from nightmoves.store.status import StatusSource

_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; "
    "img-src 'self' data: blob:; media-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'"
)
_INVALID_LINK_TEXT = "this link has expired or is incomplete"
_MAX_ZONE_COUNT = 100
"""For one camera. Every zone is tested against every box of each event."""


class PageQuery(BaseModel, allow_inf_nan=False):
    """Without `after`, it selects the last `count` events before `end`, or those up to `event`.

    With `after`, it selects the events from `start` to `end` that changed since that revision.
    """

    after: Annotated[int, Field(ge=-1, lt=2**63)] | None = None
    start: float | None = None
    end: float | None = None
    count: Annotated[int, Field(ge=1, le=MAX_WINDOW_EVENT_COUNT)] = DEFAULT_WINDOW_EVENT_COUNT
    event: str | None = None


class EventPatch(BaseModel, extra="forbid"):
    """An omitted field is left unchanged; `verdict: null` clears the verdict and corrections."""

    verdict: Literal["confirmed", "corrected", "dismissed", "removed"] | None = None
    label: str | None = None
    kept: bool | None = None


class ZonesPatch(BaseModel, extra="forbid"):
    """A difference rather than a list, so that concurrent editors keep each other's zones.

    An edited zone is in both lists: its old value in `removed`, and its new value in `added`.
    """

    camera: str
    added: tuple[Zone, ...] = ()
    removed: tuple[Zone, ...] = ()


def create_app(
    store: Store, auth_middleware: AuthMiddleware, status_source: StatusSource
) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.add_middleware(BaseHTTPMiddleware, dispatch=auth_middleware)

    @app.exception_handler(NightmovesError)
    def handle_error(_: Request, error: NightmovesError) -> Response:
        return JSONResponse({"detail": str(error)}, 422 if isinstance(error, UsageError) else 503)

    _add_status_routes(app, status_source)
    _add_shared_routes(app, store, auth_middleware.token)
    app.get("/")(lambda: _render_page(is_shared=False))
    app.get("/web/{name}.js")(_get_script)

    @app.get(f"/{MEDIA_DIRECTORY}/{{name}}")
    def get_media(name: str) -> Response:
        return _get_media(store, name)

    @app.get("/api/page")
    def get_page_data(query: Annotated[PageQuery, Query()]) -> Response:
        """Return 204 if the revision `after` is still current."""
        if store.database.revision == query.after:
            return Response(status_code=204)
        snapshot = PageSnapshot.from_store(
            store, _select_window(store, query), changed_after=query.after
        )
        return _make_json_response(build_page_data(snapshot, snapshot.events))

    @app.patch("/api/events/{event_id}")
    def patch_event(event_id: str, patch: EventPatch) -> Response:
        with store.database.begin_transaction():
            if store.events.find_event(event_id) is None:
                raise HTTPException(404, "the event has been deleted")
            if patch.label is not None:
                label = _canonicalize_label(store, patch.label)
                store.events.review_event(event_id, patch.verdict or "corrected", label=label)
            elif "verdict" in patch.model_fields_set:
                store.events.review_event(event_id, patch.verdict)
            if patch.kept is not None:
                store.events.set_kept(event_id, kept=patch.kept)
            snapshot = PageSnapshot.from_event(store, event_id)
            return _make_json_response(serialize_event(snapshot, snapshot.events[0]))

    @app.patch("/api/zones", status_code=204)
    def patch_zones(patch: ZonesPatch) -> None:
        with store.database.begin_transaction():
            if not store.sources.has_camera(patch.camera):
                raise HTTPException(404, f"there is no camera {patch.camera!r}")
            stored_zones = store.zones.get_zones_by_camera().get(patch.camera, [])
            retained_zones = [zone for zone in stored_zones if zone not in patch.removed]
            zones = list(dict.fromkeys([*retained_zones, *patch.added]))
            if len(zones) > _MAX_ZONE_COUNT:
                raise UsageError(
                    f"{patch.camera} would have {len(zones)} zones; the limit is {_MAX_ZONE_COUNT}"
                )
            store.zones.set_zones(patch.camera, zones)

    return app


def _add_status_routes(app: FastAPI, status_source: StatusSource) -> None:
    @app.api_route(HEALTH_PATH, methods=["GET", "HEAD"])
    def get_health() -> Response:
        """It needs no token, so it names no camera and no cause."""
        status = status_source.get_status()
        is_healthy = status is None or status.is_healthy
        return PlainTextResponse("ok" if is_healthy else "unhealthy", 200 if is_healthy else 503)

    @app.get("/api/status")
    def get_status() -> Response:
        status = status_source.get_status()
        return _make_json_response(asdict(status)) if status else Response(status_code=204)

    @app.get("/api/view")
    def get_view(camera: str) -> Response:
        image = status_source.get_view(camera)
        return Response(image, media_type="image/jpeg") if image else Response(status_code=204)


def _add_shared_routes(app: FastAPI, store: Store, token: str) -> None:
    """The page's read-only routes once more, limited to the event that a grant names."""

    def resolve_event_id(grant: str) -> str:
        if event_id := verify_grant(token, grant):
            return event_id
        raise HTTPException(403, _INVALID_LINK_TEXT)

    prefix, granted_event_id = f"{SHARED_PATH}/{{grant}}", Depends(resolve_event_id)
    app.get(f"{prefix}/web/{{name}}.js", dependencies=[granted_event_id])(_get_script)

    @app.get(f"{prefix}/")
    def get_page(grant: str) -> Response:
        if not verify_grant(token, grant):
            return PlainTextResponse(f"{_INVALID_LINK_TEXT.capitalize()}.", 403)
        return _render_page(is_shared=True)

    @app.get(prefix)
    def redirect_to_page(grant: str) -> Response:
        """Some messengers drop a link's final slash."""
        return RedirectResponse(f"./{quote(grant, safe='')}/")

    @app.get(f"{prefix}/api/page")
    def get_page_data(event_id: str = granted_event_id) -> Response:
        return _make_json_response(build_shared_data(PageSnapshot.from_event(store, event_id)))

    @app.get(f"{prefix}/{MEDIA_DIRECTORY}/{{name}}")
    def get_media(name: str, event_id: str = granted_event_id) -> Response:
        stored = store.events.find_event(event_id)
        if not stored or f"{MEDIA_DIRECTORY}/{name}" not in stored.media.files:
            raise HTTPException(404)
        return _get_media(store, name)


def _select_window(store: Store, query: PageQuery) -> TimeWindow:
    end = math.inf if query.end is None else query.end
    if query.after is not None or query.start is not None:
        return TimeWindow(-math.inf if query.start is None else query.start, end)
    if (
        stored := store.events.find_event(query.event or "")
    ) and stored.detected_timestamp is not None:
        end = stored.detected_timestamp + 1
    return TimeWindow.from_latest_events(store, query.count, end)


def _render_page(*, is_shared: bool) -> Response:
    nonce = secrets.token_urlsafe()
    return HTMLResponse(
        render_served_page(nonce, is_shared=is_shared),
        headers={"Content-Security-Policy": _CONTENT_SECURITY_POLICY.format(nonce)},
    )


def _get_script(name: str) -> Response:
    if (text := load_web_assets().get(f"{name}.js")) is None:
        raise HTTPException(404)
    return Response(text, media_type="text/javascript")


def _get_media(store: Store, name: str) -> Response:
    file = store.directory.resolve() / MEDIA_DIRECTORY / name
    if not MEDIA_NAME_PATTERN.fullmatch(name) or file.is_symlink() or not file.is_file():
        raise HTTPException(404)
    return FileResponse(file, headers={"Cache-Control": "private, no-cache"})


def _canonicalize_label(store: Store, text: str) -> str:
    """Validate a typed label, and reuse the capitalization of a known one that matches it."""
    known_labels = [
        *store.database.get_setting("labels", []),
        *GENERIC_LABELS,
        *store.events.list_reviewed_labels(),
    ]
    label = validate_label(" ".join(text.split()))
    return find_canonical_label(known_labels, label) or label


def _make_json_response(value: object) -> Response:
    return Response(json.dumps(value, separators=(",", ":")), media_type="application/json")
