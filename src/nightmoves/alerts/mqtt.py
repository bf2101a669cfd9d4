"""Publishes events, states and alerts over MQTT, with Home Assistant's discovery format."""

import json
import re
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Self

import msgspec

from nightmoves.alerts.config import MqttConfig
from nightmoves.alerts.mqtt_connection import MqttConnection
from nightmoves.alerts.rules import get_event_kind
from nightmoves.alerts.target import LinkFactory, SendFailure, create_no_link
from nightmoves.core.storage import compute_digest
from nightmoves.events.event import Event
from nightmoves.store.outbox import Alert

_DEVICE_CLASSES = {
    "online": "connectivity",
    "person": "occupancy",
    "fall": "safety",
    "lying": "occupancy",
}
"""Home Assistant's class for each binary sensor."""
_DELAYED_SECONDS = 60.0
"""A retried alert that is older than this is marked as `delayed`."""


class _DiscoveredEntity(msgspec.Struct):
    availability_topic: str = ""
    state_topic: str = ""
    image_topic: str = ""
    json_attributes_topic: str = ""


class MqttPublisher:
    """Connects in the background. Thread-safe; only `send_alert` blocks.

    A connection has one last will, and there are two status topics, so there are two connections.
    `TOPIC/status` is shared by every watch with that prefix. `TOPIC/watches/ID/status` belongs to
    this watch alone, and decides whether its cameras are available in Home Assistant.
    """

    def __init__(
        self,
        config: MqttConfig,
        cameras: Sequence[str],
        output_directory: Path,
        create_link: LinkFactory = create_no_link,
    ) -> None:
        self._config, self._create_link = config, create_link
        watch_id = compute_digest((socket.gethostname(), str(output_directory)))[:8]
        self._status_topic = f"{config.topic}/watches/{watch_id}/status"
        self._discovery_payloads = {
            topic: payload for camera in cameras for topic, payload in self._build_discovery(camera)
        }
        subscriptions = {f"{config.discovery}/+/+/+/config": self._remove_stale_entity}
        self._connection = MqttConnection(
            config, self._status_topic, subscriptions, log_failures=True
        )
        self._shared_connection = MqttConnection(
            config, f"{config.topic}/status", {}, log_failures=False
        )
        self._exit_stack = ExitStack()
        for topic, payload in self._discovery_payloads.items():
            self._connection.set_retained(topic, payload)
        for camera in cameras:
            # The other states wait for the checkpoint, or a restart would report a fall as over.
            self.publish_state(camera, "online", False)
            # An earlier run may have retained a camera image, which no rule need allow now.
            self._connection.set_retained(self._get_topic(camera, "picture"), b"")

    def __enter__(self) -> Self:
        self._exit_stack.enter_context(self._connection)
        self._exit_stack.enter_context(self._shared_connection)
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    @property
    def failure_cause(self) -> str:
        """Empty while the broker is connected."""
        return self._connection.failure_cause

    def publish_health(self, camera: str, state: str, cause: str | None) -> None:
        self.publish_state(camera, "online", state == "online")
        payload = json.dumps({"state": state, "cause": cause})
        self._connection.set_retained(self._get_topic(camera, "health"), payload)

    def publish_state(self, camera: str, sensor: str, on: bool) -> None:
        self._connection.set_retained(self._get_topic(camera, sensor), "ON" if on else "OFF")

    def publish_event(self, camera: str, event: Event, *, ended: bool) -> None:
        """An update during a broker outage is dropped, because it would later look current."""
        if not self._connection.is_connected:
            return
        fields = {name: value for name, value in asdict(event).items() if value is not None}
        references = self._build_references(get_event_kind(event.label), event.id)
        payload = json.dumps(fields | references | {"ended": ended})
        self._connection.publish_message(self._get_topic(camera, "event"), payload)
        self._connection.set_retained(self._get_topic(camera, "action"), payload)

    def send_alert(self, alert: Alert, image: bytes | None, _: set[str]) -> SendFailure | None:
        """A `SendFunction`. The image is published first, so that it is there for the alert."""
        if image and self._connection.is_connected:
            self._connection.set_retained(self._get_topic(alert.camera, "picture"), image)
        payload = {
            "key": alert.key,
            "camera": alert.camera,
            "label": alert.label,
            "at": alert.at,
            "title": alert.title,
            "body": alert.body,
            "delayed": alert.attempts > 0 and time.time() - alert.at > _DELAYED_SECONDS,
            **self._build_references(alert.kind, alert.event_id),
        }
        topic = f"{self._config.topic}/{alert.kind}"
        if alert.camera:
            topic = self._get_topic(alert.camera, "alert")
        if self._connection.publish_confirmed(topic, json.dumps(payload)):
            return None
        return SendFailure(self._connection.failure_cause or "the connection was lost")

    def _build_references(self, kind: str | None, event_id: str | None) -> dict[str, str | None]:
        return {"kind": kind, "event_id": event_id, "link": self._create_link(event_id)}

    def _get_topic(self, camera: str, suffix: str) -> str:
        return f"{self._config.topic}/{_slugify_name(camera)}/{suffix}"

    def _build_discovery(self, camera: str) -> Iterator[tuple[str, str]]:
        """Yield the topic and the payload of each of the camera's entities."""
        node_id = f"{_slugify_name(self._config.topic)}_{_slugify_name(camera)}"
        action_topic = self._get_topic(camera, "action")
        entities = {
            ("binary_sensor", sensor): {
                "state_topic": self._get_topic(camera, sensor),
                "device_class": device_class,
            }
            for sensor, device_class in _DEVICE_CLASSES.items()
        }
        health_topic = self._get_topic(camera, "health")
        entities["binary_sensor", "online"]["json_attributes_topic"] = health_topic
        entities["sensor", "action"] = {
            "state_topic": action_topic,
            "value_template": "{{ value_json.label }}",
            "json_attributes_topic": action_topic,
        }
        entities["image", "picture"] = {"image_topic": self._get_topic(camera, "picture")}
        device = {
            "identifiers": [node_id],
            "name": camera,
            "manufacturer": "Nightmoves",
            "sw_version": version("nightmoves"),
        }
        for (component, name), entity_fields in entities.items():
            common_fields = {
                "name": name.capitalize(),
                "unique_id": f"{node_id}_{name}",
                "availability_topic": self._status_topic,
                "device": device,
            }
            topic = f"{self._config.discovery}/{component}/{node_id}/{name}/config"
            yield topic, json.dumps(common_fields | entity_fields)

    def _remove_stale_entity(self, topic: str, payload: bytes) -> None:
        """Delete an entity that this watch announced for a camera that it no longer has."""
        if topic in self._discovery_payloads:
            return
        with suppress(ValueError, RecursionError):  # Other devices' payloads can be anything.
            entity = msgspec.json.decode(payload, type=_DiscoveredEntity)
            if entity.availability_topic == self._status_topic:
                value_topics = entity.state_topic, entity.image_topic, entity.json_attributes_topic
                for stale_topic in filter(None, (topic, *value_topics)):
                    self._connection.publish_message(stale_topic, b"", retain=True)


def _slugify_name(name: str) -> str:
    """Return a valid topic level and entity ID. Different names give different slugs."""
    slug = re.sub(r"[^A-Za-z0-9_-]+", "_", name)
    return slug if slug == name else f"{slug}_{compute_digest(name)[:4]}"
