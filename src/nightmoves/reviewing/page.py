"""Renders the page from `report.html` and the scripts and styles in `web/`."""

import base64
import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files

from nightmoves.report.pages import render_page
from nightmoves.reviewing.page_data import Json, PageSnapshot, build_page_data
from nightmoves.reviewing.window import MAX_WINDOW_EVENT_COUNT, TimeWindow
from nightmoves.store import Store
from nightmoves.store.events import StoredEvent


@cache
def load_web_assets() -> dict[str, str]:
    """Return the text of each script and style sheet, by file name."""
    return {
        file.name: file.read_text("utf-8")
        for file in files(__package__).joinpath("web").iterdir()
        if re.fullmatch(r"\w+\.(js|css)", file.name)
    }


def render_offline_page(store: Store, is_listed: Callable[[StoredEvent], bool]) -> str:
    """Render a self-contained page of the latest events for which `is_listed` is true.

    Browsers refuse to load modules from `file:` URLs, so the scripts are embedded as `data:` URLs.
    """
    script_urls = {
        name: "data:text/javascript;base64," + base64.b64encode(text.encode()).decode()
        for name, text in load_web_assets().items()
        if name.endswith(".js")
    }
    window = TimeWindow.from_latest_events(store, MAX_WINDOW_EVENT_COUNT)
    snapshot = PageSnapshot.from_store(store, window)
    data = build_page_data(snapshot, filter(is_listed, snapshot.events))
    data["onlyLabels"] = store.database.get_setting("only") or None
    return _render_template(script_urls, data, nonce="")


def render_served_page(nonce: str, *, is_shared: bool) -> str:
    """Render a page that polls the server. `nonce` is that of the response's CSP.

    With `is_shared`, it is only the player of the one event that its address grants.
    """
    script_urls = {name: f"./web/{name}" for name in load_web_assets() if name.endswith(".js")}
    return _render_template(script_urls, None, nonce, is_shared=is_shared)


def _render_template(
    script_urls: dict[str, str], data: Json | None, nonce: str, *, is_shared: bool = False
) -> str:
    style = load_web_assets()["page.css"]
    return render_page(
        "reviewing", scripts=script_urls, style=style, data=data, nonce=nonce, is_shared=is_shared
    )
