"""The review server's HTTP API and command, over loopback."""

import shutil
import signal
import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_store import run_review_server

from nightmoves.reviewing.tokens import create_grant, verify_grant
from nightmoves.store import Store

TRIANGLE = [[0, 0], [1, 0], [1, 1]]


@pytest.fixture(scope="module")
def store_directory(sample_store_template, tmp_path_factory):
    return shutil.copytree(sample_store_template, tmp_path_factory.mktemp("served") / "report")


@pytest.fixture(scope="module")
def url(store_directory):
    with run_review_server(store_directory, allow_hosts=["Nas.example"]) as url:
        yield url


@pytest.fixture
def anonymous_client(url):
    with httpx.Client(base_url=url.partition("?")[0], trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture
def client(anonymous_client, url):
    anonymous_client.headers["Authorization"] = "Bearer " + url.partition("token=")[2]
    return anonymous_client


@pytest.fixture
def event(store_directory):
    with Store.open(store_directory) as store:
        stored = store.events.list_events()[0]
        yield stored.event
        store.events.review_event(stored.id, None)


def test_nothing_is_served_without_the_token(anonymous_client, url, event):
    assert urlsplit(url).hostname == "127.0.0.1"
    paths = ["", "?token=wrong", "?token=é", "api/page", "web/main.js", event.excerpt]
    assert {anonymous_client.get(path).status_code for path in paths} == {401}
    assert anonymous_client.patch(f"api/events/{event.id}", json={"kept": True}).status_code == 401
    response = anonymous_client.get(url)
    assert (response.status_code, response.headers["location"]) == (303, "./")
    assert "HttpOnly" in response.headers["set-cookie"]
    assert anonymous_client.get(event.excerpt).status_code == 200


def test_a_link_opens_its_own_event_and_nothing_else(anonymous_client, client, url, event):
    events, token = client.get("api/page").json()["events"], url.partition("token=")[2]
    del anonymous_client.headers["Authorization"]
    link = f"shared/{create_grant(token, event.id, round(time.time()) + 600)}/"
    for path in ("", "web/main.js", event.excerpt):
        assert anonymous_client.get(link + path).status_code == 200
    response = anonymous_client.get(f"{link}api/page")
    assert [shared["id"] for shared in response.json()["events"]] == [event.id]
    assert not any(text in response.text for text in ("yard", "rtsp", events[1]["id"]))
    for path in (
        events[1]["excerpt"],
        "api/status",
        "api/view?camera=gate",
        "%2E%2E/%2E%2E/api/page",
    ):
        assert anonymous_client.get(link + path).status_code == 404
    assert anonymous_client.patch(f"{link}api/events/{event.id}", json={}).status_code == 401
    assert not anonymous_client.cookies
    expired_link = f"shared/{create_grant(token, event.id, round(time.time()) - 1)}/"
    for invalid_link in (expired_link, link.replace(event.id, events[1]["id"])):
        for path in ("", "api/page", "web/main.js", event.excerpt):
            assert anonymous_client.get(invalid_link + path).status_code == 403


@given(st.integers(0, 55), st.characters())
def test_a_grant_with_any_character_changed_is_invalid(index, character):
    grant = create_grant("token", "v0123456789a", 9_000_000_000)
    changed_grant = grant[:index] + character + grant[index + 1 :]
    assert verify_grant("token", changed_grant) == (
        "v0123456789a" if changed_grant == grant else None
    )
    assert verify_grant("another token", grant) is None


def test_other_hosts_and_origins_are_refused_even_with_the_token(client, event):
    for host, expected_status in [
        ("other.example", 400),
        ("127.0.0.1.other.example", 400),
        ("[", 400),
        ("nas.example:1", 200),
    ]:
        assert client.get("", headers={"Host": host}).status_code == expected_status, host
    for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
        response = client.patch(
            f"api/events/{event.id}", json={"verdict": "dismissed"}, headers={"Origin": origin}
        )
        assert response.status_code == 403
    assert "verdict" not in client.get("api/page").json()["events"][0]


def test_only_event_media_is_served(client, store_directory, event):
    (store_directory / "media/notes.txt").write_text("private")
    (store_directory / "media/v0123456789a.mp4").symlink_to(store_directory / "events.db")
    paths = ["events.db", "media/notes.txt", "media/v0123456789a.mp4", "media/..%2Fevents.db"]
    paths += ["media/", "web/..%2F__init__.py", "docs", "openapi.json"]
    assert {client.get(path).status_code for path in paths} == {404}
    response = client.get(event.excerpt, headers={"Range": "bytes=4-7"})
    assert (response.status_code, response.content) == (206, b"ftyp")


def test_a_verdict_is_stored_and_only_changes_are_sent(client, event):
    revision = client.get("api/page").json()["revision"]
    assert client.get(f"api/page?after={revision}").status_code == 204
    updated_event = client.patch(f"api/events/{event.id}", json={"label": " run "}).json()
    expected_fields = {"label": "Run", "predictedLabel": "Walk", "verdict": "corrected"}
    assert updated_event.items() >= expected_fields.items()
    assert client.get(f"api/page?after={revision}").json()["events"] == [updated_event]
    assert client.patch(f"api/events/{event.id}", json={"verdict": None}).json()["label"] == "Walk"


def test_a_retried_zone_patch_is_idempotent(client):
    zone = {"name": "door", "points": TRIANGLE, "kind": "watch"}
    for operation, expected_zones in (("added", [zone]), ("removed", [])):
        for _ in range(2):
            client.patch("api/zones", json={"camera": "gate", operation: [zone]}).raise_for_status()
            assert client.get("api/page").json()["zones"].get("gate", []) == expected_zones


def test_invalid_requests_change_nothing(client, event):
    expected_data = client.get("api/page").json()
    label_bodies = [{"label": label} for label in ("../x", "", "x" * 81)]
    for body in (*label_bodies, {"verdict": "x"}, [], {"a": 1}):
        assert client.patch(f"api/events/{event.id}", json=body).status_code == 422
    assert client.patch("api/events/none", json={"kept": True}).status_code == 404
    for zones in (
        [{"name": "a", "points": TRIANGLE[:2]}],
        [{"name": "a", "points": [[0, 0], [1, 1], [2, 0]]}],
        [{"name": "a", "points": "x"}],
        [{"name": str(index), "points": TRIANGLE} for index in range(101)],
    ):
        assert client.patch("api/zones", json={"camera": "gate", "added": zones}).status_code == 422
    assert client.patch("api/zones", json={"camera": "attic"}).status_code == 404
    assert client.get("api/page").json() == expected_data


def test_the_command_reports_an_invalid_directory_port_or_token(
    run_command, store_directory, tmp_path, monkeypatch
):
    assert "is not the output" in run_command("review", tmp_path).err
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert "cannot listen" in run_command("review", store_directory, "--port", port).err
    assert "65535" in run_command("review", store_directory, "--port", 65536).err
    monkeypatch.setenv("NIGHTMOVES_TOKEN", "short")
    assert "at least 16" in run_command("review", store_directory).err


def test_the_command_prints_its_url_and_updates_the_table_on_exit(sample_store):
    command = [sys.executable, "-m", "nightmoves", "review", sample_store.directory, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with httpx.Client(trust_env=False, follow_redirects=True, timeout=60) as client:
                page_url = client.get(server.stdout.readline().strip()).url
                event_id = client.get(f"{page_url}api/page").json()["events"][0]["id"]
                client.patch(f"{page_url}api/events/{event_id}", json={"label": "Limp"})
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0
    assert ",Limp," in (sample_store.directory / "events.csv").read_text()
