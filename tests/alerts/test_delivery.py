"""Delivery through Apprise to HTTP servers on the loopback address."""

import json
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from email.utils import formatdate

import pytest
from servers import get_free_port, run_http_server, wait_until

from nightmoves.alerts.apprise_target import create_apprise_targets
from nightmoves.alerts.config import AlertRule
from nightmoves.alerts.delivery import DeliveryConfig, DeliveryService
from nightmoves.core.retry import Backoff
from nightmoves.core.task_queue import TaskQueue
from nightmoves.store import Store
from nightmoves.store.outbox import Alert

FAST_CONFIG = DeliveryConfig(backoff=Backoff(0.01, 0.02), drain_timeout_seconds=60)
IMAGE = b"\xff\xd8 image"


@pytest.fixture
def store(tmp_path):
    with Store.open_or_create(tmp_path) as store:
        yield store


def create_target(url):
    return create_apprise_targets(None, [AlertRule("alerts[0]", (url,))])[url]


def make_alert(key="a", target_name=""):
    return Alert(key, target_name, "gate", time.time(), f"Fall {key}", "body")


@contextmanager
def run_delivery(store, url):
    """Yield a function that enqueues an alert."""
    target = create_target(url)
    with (
        TaskQueue("writes", 1000, drain_timeout=None) as write_queue,
        DeliveryService(store, write_queue, [target], lambda _: True, FAST_CONFIG) as delivery,
    ):
        yield lambda key, image=None: delivery.enqueue_alert(make_alert(key, target.name), image)


def read_body(request):
    return request.rfile.read(int(request.headers["Content-Length"]))


def wait_for_attempts(store, count=1):
    return wait_until(
        lambda: [alert for alert in store.outbox.list_alerts() if alert.attempts >= count]
    )[0]


def test_a_service_that_refuses_attachments_gets_the_text(store, caplog):
    def respond(request):
        if (body := read_body(request)) == IMAGE:
            request.begin(400)
            request.wfile.write(b'{"code": 40014, "error": "attachments not allowed"}')
        else:
            titles.append(json.loads(body)["title"])
            request.begin()

    titles = []
    with run_http_server(respond) as server:
        url = f"ntfy://ann:s3cret@{server.host}/s3cret-topic"
        with run_delivery(store, url) as enqueue_alert:
            enqueue_alert("a", IMAGE)
    assert titles == ["Fall a"]
    assert [(alert.due, alert.error) for alert in store.outbox.list_alerts()] == [(None, None)]
    assert "attachments not allowed" in caplog.text
    assert "s3cret" not in "".join(r.message for r in caplog.records if r.name == "nightmoves")


def test_only_the_failed_recipient_is_retried_even_after_a_restart(store):
    def respond(request):
        topic = json.loads(read_body(request))["topic"]
        is_accepted = topic not in failing_topics
        if is_accepted:
            accepted_topics.append(topic)
        request.begin(200 if is_accepted else 403)

    accepted_topics, failing_topics = [], {"s3cret"}
    with run_http_server(respond) as server:
        url = f"ntfy://{server.host}/ann/s3cret/zoe"
        with run_delivery(store, url) as enqueue_alert:
            enqueue_alert("a")
            error = wait_for_attempts(store, 3).error
        failing_topics.clear()
        with run_delivery(store, url) as enqueue_alert:
            wait_until(lambda: store.outbox.list_alerts()[0].due is None)
            assert sorted(accepted_topics) == ["ann", "s3cret", "zoe"]
            enqueue_alert("b")
    assert len(accepted_topics) == 6
    assert "403" in error
    assert "s3cret" not in error


def test_a_webhook_slower_than_the_default_timeout_of_apprise_gets_one_copy(monkeypatch):
    def respond(request):
        read_body(request)
        time.sleep(0.2)
        request.begin()

    monkeypatch.setattr("apprise.URLBase.socket_read_timeout", 0.01)
    with run_http_server(respond) as server:
        assert create_target(f"json://{server.host}/").send(make_alert(), IMAGE, set()) is None
        assert server.calls == 1


def test_an_unanswered_request_is_retried_rarely(store):
    release = threading.Event()
    with run_http_server(lambda request: release.wait(60)) as server:
        start = time.time()
        with run_delivery(store, f"json://{server.host}/?rto=0.05") as enqueue_alert:
            enqueue_alert("a", IMAGE)
        wait_until(lambda: server.calls)
        release.set()
    [alert] = store.outbox.list_alerts()
    assert (server.calls, alert.attempts) == (1, 1)
    assert alert.due >= start + 60
    assert "ReadTimeout" in alert.error


@pytest.mark.parametrize("is_date", [False, True])
def test_retry_after_pauses_the_whole_target(store, is_date):
    def respond(request):
        read_body(request)
        request.begin(429, Retry_After=formatdate(start + 900, usegmt=True) if is_date else 900)

    start = time.time()
    with run_http_server(respond) as server:
        url = f"json://{server.host}/"
        with run_delivery(store, url) as enqueue_alert:
            enqueue_alert("a", IMAGE)
            enqueue_alert("b")
    first_alert, second_alert = store.outbox.list_alerts()
    assert start + 898 < first_alert.due < time.time() + 902
    assert (server.calls, second_alert.attempts, second_alert.due) == (1, 0, 0)


def test_an_unreachable_target_is_retried_and_warns_once(store, caplog):
    with run_delivery(store, f"json://ann:s3cret@127.0.0.1:{get_free_port()}/") as enqueue_alert:
        enqueue_alert("a")
        wait_for_attempts(store, 3)
    [message] = [record.message for record in caplog.records if record.name == "nightmoves"]
    assert message.startswith('alerts[0].notify[0]: will retry the alert "Fall a"')
    assert "ConnectionError" in message


def test_an_expired_alert_and_one_for_a_removed_target_are_abandoned(store):
    url = f"json://127.0.0.1:{get_free_port()}/"
    expired_alert = replace(make_alert("a", create_target(url).name), at=1.0, attempts=9)
    for alert in (expired_alert, make_alert("b", "removed")):
        store.outbox.add_alert(alert)
    with run_delivery(store, url):
        pass
    alerts = store.outbox.list_alerts()
    assert [(alert.due, bool(alert.error)) for alert in alerts] == [(None, True)] * 2
