"""MQTT against a Mosquitto broker on the loopback address."""

import getpass
import json
import os
import re
import signal
import subprocess
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
import trustme
from paho.mqtt.client import CallbackAPIVersion, Client
from servers import get_free_port, run_server_process, wait_until

from nightmoves.alerts.config import MqttConfig
from nightmoves.alerts.mqtt import MqttPublisher
from nightmoves.core.geometry import Box
from nightmoves.events.event import Event
from nightmoves.store.outbox import Alert

EVENT = Event(None, 0, 2, "Fall", 0.8, True, 1, Box(0, 0, 9, 9))
ALERT = Alert("key", "mqtt", "gate", 1.0, "Fall at gate", "body")
STATUS_TOPIC = "nightmoves/status"


class Subscriber:
    def __init__(self, client):
        self.client = client
        self.messages = []

    @property
    def latest(self):
        return dict(list(self.messages))

    def list_payloads(self, topic):
        return [payload for name, payload in list(self.messages) if name == topic]

    def flush(self):
        """Wait for every message that the broker has already accepted."""
        topic = f"flush/{uuid.uuid4()}"
        self.client.publish(topic, "flush", qos=1)
        wait_until(lambda: topic in self.latest)


class Broker:
    def __init__(self, directory):
        self.directory = directory
        self.port = get_free_port()

    def run(self, settings="allow_anonymous true"):
        text = f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\n{settings}\n"
        (self.directory / "broker.conf").write_text(text)
        arguments = ("mosquitto", "-c", "broker.conf")
        return run_server_process(*arguments, port=self.port, cwd=self.directory)

    def create_publisher(self, cameras=("gate",), output_name="out", **settings):
        config = MqttConfig("127.0.0.1", self.port, **settings)
        return MqttPublisher(config, cameras, self.directory / output_name)

    @contextmanager
    def subscribe(self):
        subscriber = Subscriber(client := Client(CallbackAPIVersion.VERSION2))
        client.on_message = lambda _, __, message: subscriber.messages.append(
            (message.topic, message.payload)
        )
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", 1)
        client.loop_start()
        try:
            subscriber.flush()
            yield subscriber
        finally:
            client.disconnect()

    def read_retained(self):
        with self.subscribe() as subscriber:
            return subscriber.latest


@pytest.fixture
def broker(tmp_path):
    return Broker(tmp_path)


def get_entity(messages, camera, path="binary_sensor/nightmoves_{}/fall"):
    return json.loads(messages.get(f"homeassistant/{path.format(camera)}/config") or "{}")


def get_availability(messages, camera):
    return messages.get(get_entity(messages, camera).get("availability_topic"))


def wait_until_online(subscriber, camera="gate"):
    wait_until(lambda: get_availability(subscriber.latest, camera) == b"online")
    wait_until(lambda: subscriber.latest.get(STATUS_TOPIC) == b"online")


def test_every_entity_has_a_retained_value_and_no_event_or_alert_is_retained(broker):
    with broker.run(), broker.subscribe() as subscriber:
        with broker.create_publisher() as publisher:
            wait_until_online(subscriber)
            publisher.publish_event("gate", EVENT, ended=False)
            publisher.publish_health("gate", "offline", "the image is black")
            for sensor in ("person", "fall", "lying"):
                publisher.publish_state("gate", sensor, True)
            assert publisher.send_alert(ALERT, b"jpeg", set()) is None
            retained = broker.read_retained()
        wait_until(lambda: subscriber.latest[STATUS_TOPIC] == b"offline")
        wait_until(lambda: get_availability(subscriber.latest, "gate") == b"offline")
    entities = [json.loads(retained[topic]) for topic in retained if topic.endswith("/config")]
    assert len({entity["unique_id"] for entity in entities}) == 6
    topics = {entity[key] for entity in entities for key in entity if key.endswith("topic")}
    assert topics <= retained.keys()
    assert json.loads(retained["nightmoves/gate/action"])["label"] == "Fall"
    assert retained["nightmoves/gate/picture"] == b"jpeg"
    transient_topics = {"nightmoves/gate/event", "nightmoves/gate/alert"}
    assert transient_topics <= subscriber.latest.keys() - retained.keys()


def test_a_picture_that_an_earlier_run_retained_is_deleted(broker):
    topic = "nightmoves/gate/picture"
    with broker.run(), broker.subscribe() as subscriber:
        subscriber.client.publish(topic, b"camera image", 1, retain=True)
        subscriber.flush()
        assert topic in broker.read_retained()
        with broker.create_publisher():
            wait_until_online(subscriber)
            assert topic not in broker.read_retained()


def test_after_an_outage_states_are_restored_and_no_event_is_replayed(broker, monkeypatch):
    def connect_when_allowed(client, *arguments):
        if not is_reachable and client.will_topic:
            raise ConnectionRefusedError
        return original_connect(client, *arguments)

    is_reachable, original_connect = True, Client.connect
    monkeypatch.setattr(Client, "connect", connect_when_allowed)
    with broker.create_publisher() as publisher:
        with broker.run(), broker.subscribe() as subscriber:
            wait_until_online(subscriber)
            is_reachable = False
        wait_until(lambda: publisher.send_alert(ALERT, None, set()))
        for start in range(1100):
            publisher.publish_event("gate", replace(EVENT, start=start), ended=True)
        publisher.publish_state("gate", "person", True)
        with broker.run(), broker.subscribe() as subscriber:
            is_reachable = True
            wait_until_online(subscriber)
            assert publisher.send_alert(replace(ALERT, attempts=1), None, set()) is None
            subscriber.flush()
    assert subscriber.latest["nightmoves/gate/person"] == b"ON"
    assert subscriber.latest.keys().isdisjoint({"nightmoves/gate/event", "nightmoves/gate/action"})
    [payload] = subscriber.list_payloads("nightmoves/gate/alert")
    assert json.loads(payload)["delayed"]


def test_a_stalled_broker_gets_one_copy(broker):
    with (
        broker.run() as process,
        broker.subscribe() as subscriber,
        broker.create_publisher() as publisher,
        ThreadPoolExecutor() as executor,
    ):
        wait_until_online(subscriber)
        process.send_signal(signal.SIGSTOP)
        result = executor.submit(publisher.send_alert, ALERT, b"jpeg", set())
        time.sleep(0.5)
        was_waiting = not result.done()
        process.send_signal(signal.SIGCONT)
        assert (was_waiting, result.result()) == (True, None)
        subscriber.flush()
    assert len(subscriber.list_payloads("nightmoves/gate/alert")) == 1


def test_two_watches_have_their_own_availability(broker):
    with broker.run(), broker.subscribe() as subscriber, broker.create_publisher():
        wait_until_online(subscriber)
        with broker.create_publisher(["hall"], "other"):
            wait_until_online(subscriber, "hall")
            wait_until(lambda: len(subscriber.list_payloads(STATUS_TOPIC)) == 2)
        wait_until(lambda: subscriber.list_payloads(STATUS_TOPIC)[-2:] == [b"offline", b"online"])
        wait_until(lambda: get_availability(subscriber.latest, "hall") == b"offline")
        assert get_availability(broker.read_retained(), "gate") == b"online"


def test_a_removed_camera_is_deleted_and_other_devices_are_not(broker):
    with broker.run(), broker.subscribe() as subscriber:
        subscriber.client.publish("homeassistant/light/a/b/config", b"\xff[", 1, retain=True)
        for cameras, output_name in ((["gate", "shed"], "out"), (["hall"], "other")):
            with broker.create_publisher(cameras, output_name):
                wait_until_online(subscriber, cameras[0])
        with broker.create_publisher():
            wait_until(lambda: not any("shed" in topic for topic in broker.read_retained()))
            retained = broker.read_retained()
    assert get_availability(retained, "gate") == b"online"
    assert get_availability(retained, "hall") == b"offline"
    assert "homeassistant/light/a/b/config" in retained


@pytest.fixture
def tls_settings(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    return "cafile ca.pem\ncertfile server.pem\nkeyfile server.pem\nallow_anonymous true\n"


@pytest.mark.parametrize(
    ("broker_settings", "client_settings", "cause"),
    [
        ("{tls}", {"tls": True}, "certificate is not trusted"),
        ("{tls}", {}, "uses TLS, set mqtt.tls"),
        ("{tls}require_certificate true", {"ca_file": "ca.pem"}, "TLS"),
        ("allow_anonymous true", {"tls": True}, "TLS handshake failed"),
        ("allow_anonymous false", {}, "refuses the connection: Not authorized"),
        ("{tls}", {"ca_file": "mount/ca.pem"}, "cannot read mqtt.ca_file"),
    ],
)
def test_a_failed_connection_names_its_cause(
    broker, tls_settings, caplog, monkeypatch, broker_settings, client_settings, cause
):
    monkeypatch.chdir(broker.directory)
    settings = broker_settings.format(tls=tls_settings)
    with broker.run(settings), broker.create_publisher(**client_settings):
        assert cause in wait_until(lambda: caplog.messages)[0]


def test_an_alert_is_delivered_over_tls(broker, tls_settings):
    ca_file = str(broker.directory / "ca.pem")
    with broker.run(tls_settings), broker.create_publisher(ca_file=ca_file) as publisher:
        wait_until(lambda: publisher.send_alert(ALERT, None, set()) is None)


@pytest.fixture
def home_assistant(broker, tmp_path):
    """Yields the latest state and attributes of each entity, and fails on a logged MQTT error."""
    if not (python := os.environ.get("NIGHTMOVES_TEST_HOME_ASSISTANT")):
        pytest.skip("NIGHTMOVES_TEST_HOME_ASSISTANT must name a Python that has Home Assistant")
    script, log_path = Path(__file__).with_name("home_assistant_instance.py"), tmp_path / "ha.log"
    command, entities = [python, "-I", script, tmp_path, str(broker.port)], {}
    with (
        broker.run(),
        log_path.open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        threading.Thread(
            target=lambda: [entities.update(json.loads(s)) for s in process.stdout]
        ).start()
        try:
            yield entities
        finally:
            process.kill()
            print(log_path.read_text(), entities)  # pytest shows them if the test fails
    assert not re.search(
        r"(?m)^(ERROR|WARNING):homeassistant.*(mqtt|template)", log_path.read_text()
    )


@pytest.mark.slow
def test_home_assistant_discovers_follows_and_removes_a_camera(broker, home_assistant):
    def wait_for_state(entity_id, expected_state):
        wait_until(lambda: (home_assistant.get(entity_id) or {}).get("state") == expected_state)
        return home_assistant[entity_id]

    with broker.create_publisher(["Back door"]) as publisher:
        assert wait_for_state("binary_sensor.back_door_online", "off")["device"] == "Back door"
        for sensor in ("person", "fall", "lying"):
            publisher.publish_state("Back door", sensor, True)
            wait_for_state(f"binary_sensor.back_door_{sensor}", "on")
        publisher.publish_health("Back door", "offline", "the image is black")
        wait_until(lambda: home_assistant["binary_sensor.back_door_online"].get("cause"))
        publisher.publish_health("Back door", "online", None)
        wait_for_state("binary_sensor.back_door_online", "on")
        publisher.publish_event("Back door", replace(EVENT, id="v1"), ended=False)
        wait_for_state("sensor.back_door_action", "Fall")
        wait_until(lambda: home_assistant["sensor.back_door_action"].get("event_id") == "v1")
        wait_for_state("image.back_door_picture", "unknown")
        publisher.send_alert(replace(ALERT, camera="Back door"), b"jpeg", set())
        wait_until(lambda: home_assistant["image.back_door_picture"]["state"].startswith("20"))
    wait_for_state("binary_sensor.back_door_fall", "unavailable")
    with broker.create_publisher(["gate"]):
        wait_for_state("binary_sensor.gate_online", "off")
        wait_until(lambda: not any(v for k, v in [*home_assistant.items()] if "back_door" in k))
