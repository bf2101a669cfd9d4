"""Decides which events and outages cause an alert, and formats its text."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from nightmoves.alerts.config import AlertRule
from nightmoves.core.errors import ConfigError, attribute_errors
from nightmoves.core.labels import (
    FALL,
    GENERIC_LABELS,
    MOTION,
    PERSON,
    find_canonical_label,
    normalize_label,
    select_labels,
)
from nightmoves.core.storage import compute_digest
from nightmoves.events.event import Event
from nightmoves.store.cameras import Fault
from nightmoves.store.outbox import Alert

DEDUPLICATION_SECONDS = 2 * 86_400
"""How long an alert's key is remembered, so that one event or visit is not alerted twice."""
_OFFLINE_KIND = "offline"
_ONLINE_KIND = "back"
_MAX_SECONDS_SHOWN = 120
"""A longer duration is written in minutes."""

type _CooldownKey = tuple[str, str, str]
"""The rule's name, the alert's kind (a label's digest, or `offline`) and the camera."""


@dataclass(frozen=True)
class AlertCandidate:
    """The current state of an event, which may still be open."""

    event: Event
    camera: str
    timestamp: float
    """The event's start, in Unix seconds."""
    visit_id: str
    zones: frozenset[str] = frozenset()
    last_seen_timestamp: float | None = None
    """The Unix time of the camera's last frame, if the camera is silent now."""
    current_zones: frozenset[str] = frozenset()
    """Where the person is now, whereas `zones` are all that they were in during the event."""
    ending: Literal["risen", "lost"] | None = None
    """For a fall that has just ended, whether the person was seen to get up."""


def get_event_kind(label: str) -> str:
    """Return `person`, `motion`, `fall` or `action`."""
    key = normalize_label(label)
    return key if key in map(normalize_label, (*GENERIC_LABELS, FALL)) else "action"


def resolve_rule_labels(
    config_path: Path, rules: Iterable[AlertRule], labels: Sequence[str]
) -> list[AlertRule]:
    """Return `rules` with default labels filled in, in the spelling of the model's `labels`."""
    known_labels = [*labels, *GENERIC_LABELS]
    fall_label = find_canonical_label(known_labels, FALL)
    resolved_rules = []
    for rule in rules:
        default_labels = [PERSON, FALL] if fall_label else [PERSON]
        if rule.down_for is not None:
            default_labels = [FALL]
        with attribute_errors(config_path, f"{rule.key}.labels"):
            requested = rule.labels or default_labels
            selected = select_labels(known_labels, requested) if rule.is_event_rule else ()
        if rule.down_for is not None and selected != (fall_label,):
            raise ConfigError(config_path, f"{rule.key}.down_for", 'it needs labels = ["Fall"]')
        resolved_rules.append(replace(rule, labels=selected))
    return resolved_rules


class RuleEngine:
    """Yields each alert once, with an empty `target`. Not thread-safe.

    An alert's key is `rule name:kind:event or visit ID`. Keys are stored in the outbox, and
    `earlier_alerts` restores the deduplication and the cooldowns from them after a restart.
    """

    def __init__(self, rules: Sequence[AlertRule], earlier_alerts: Iterable[Alert] = ()) -> None:
        self._named_rules = list(assign_rule_names(rules))
        self._handled_keys: dict[str, float] = {}
        self._cooldown_starts: dict[_CooldownKey, float] = {}
        self._offline_cameras: set[_CooldownKey] = set()
        for alert in earlier_alerts:
            rule_name, _, remainder = alert.key.partition(":")
            kind = remainder.partition(":")[0]
            self._handled_keys[alert.key] = alert.at
            self._cooldown_starts[rule_name, kind, alert.camera] = alert.at
            if kind == _OFFLINE_KIND:
                self._offline_cameras.add((rule_name, kind, alert.camera))
            elif kind == _ONLINE_KIND:
                self._offline_cameras.discard((rule_name, _OFFLINE_KIND, alert.camera))

    def evaluate_candidate(self, candidate: AlertCandidate) -> Iterator[tuple[AlertRule, Alert]]:
        """Yield the alerts that `candidate` causes. No cooldown suppresses a fall."""
        for rule, rule_name in self._named_rules:
            if alert := self._evaluate_rule(rule, rule_name, candidate):
                yield rule, alert
            if alert := self._evaluate_fall_ending(rule, rule_name, candidate):
                yield rule, alert

    def evaluate_health(
        self, camera: str, fault: Fault | None, now: float
    ) -> Iterator[tuple[AlertRule, Alert]]:
        """Yield offline and back-online alerts. Without a `fault`, the camera is online."""
        for rule, rule_name in self._named_rules:
            cooldown_key = (rule_name, _OFFLINE_KIND, camera)
            if not rule.offline_for or bool(fault) == (cooldown_key in self._offline_cameras):
                continue
            if not fault:
                self._offline_cameras.remove(cooldown_key)
                key_kind, kind, title = _ONLINE_KIND, "online", f"{camera} is back online"
                body = f"{title} since {rule.format_timestamp(now)}."
            elif (
                now - fault.since >= rule.offline_for
                and rule.is_active(camera, now)
                and not self._is_in_cooldown(rule, cooldown_key, now)
            ):
                self._offline_cameras.add(cooldown_key)
                self._cooldown_starts[cooldown_key] = now
                key_kind, kind, title = _OFFLINE_KIND, "offline", f"{camera} is offline"
                body = f"{title} since {rule.format_timestamp(fault.since)}: {fault.cause}."
            else:
                continue
            key = f"{rule_name}:{key_kind}:{compute_digest((camera, now))}"
            yield rule, Alert(key, "", camera, now, title, body, kind=kind)

    def _evaluate_rule(
        self, rule: AlertRule, rule_name: str, candidate: AlertCandidate
    ) -> Alert | None:
        event, timestamp = candidate.event, candidate.timestamp
        if not (label := _match_label(rule, candidate)):
            return None
        # Person and Motion alert once for each visit, and an action once for each event.
        subject_id = candidate.visit_id if label in GENERIC_LABELS else event.id
        label_digest = _compute_label_digest(label)
        key = f"{rule_name}:{label_digest}:{subject_id}"
        if key in self._handled_keys:
            return None
        cooldown_key = rule_name, label_digest, candidate.camera
        suppressed_key = f"{key}:suppressed"
        if get_event_kind(event.label) != "fall" and (
            suppressed_key in self._handled_keys
            or self._is_in_cooldown(rule, cooldown_key, timestamp)
        ):
            self._mark_handled(suppressed_key, timestamp)
            return None
        self._mark_handled(key, timestamp)
        self._cooldown_starts[cooldown_key] = timestamp
        kind = get_event_kind(label) if rule.down_for is None else "down"
        return _create_alert(key, kind, candidate, *_format_alert(rule, candidate, label))

    def _evaluate_fall_ending(
        self, rule: AlertRule, rule_name: str, candidate: AlertCandidate
    ) -> Alert | None:
        """Return the end of a `down_for` alert that was sent."""
        if rule.down_for is None or not candidate.ending:
            return None
        event = candidate.event
        down_key = f"{rule_name}:{_compute_label_digest(event.label)}:{event.id}"
        key = f"{rule_name}:ended:{event.id}"
        if down_key not in self._handled_keys or key in self._handled_keys:
            return None
        self._mark_handled(key, candidate.timestamp)
        outcome = "is up again" if candidate.ending == "risen" else "is no longer seen"
        title = f"The person who fell at {candidate.camera} {outcome}"
        body = f"{title}, after {format_duration(event.down or 0)} on the floor."
        return _create_alert(key, "down_ended", candidate, title, body)

    def _mark_handled(self, key: str, timestamp: float) -> None:
        """Remember `key`, and forget the keys older than `DEDUPLICATION_SECONDS`."""
        handled_keys = self._handled_keys
        handled_keys[key] = timestamp
        while timestamp - handled_keys[oldest := next(iter(handled_keys))] > DEDUPLICATION_SECONDS:
            del handled_keys[oldest]

    def _is_in_cooldown(self, rule: AlertRule, key: _CooldownKey, timestamp: float) -> bool:
        start = self._cooldown_starts.get(key)
        return start is not None and abs(timestamp - start) < rule.cooldown


def find_alert_rule(rules: Sequence[AlertRule], alert: Alert) -> AlertRule | None:
    """Return the rule that caused a stored `alert`, unless its conditions have changed since."""
    named_rules = assign_rule_names(rules)
    return next((rule for rule, name in named_rules if alert.key.startswith(f"{name}:")), None)


def assign_rule_names(rules: Sequence[AlertRule]) -> Iterator[tuple[AlertRule, str]]:
    """Name each rule by a digest of its conditions, which edits to other rules do not change."""
    digest_counts = Counter[str]()
    for rule in rules:
        # Stored alert keys contain this digest. Append a new condition only when it is set.
        conditions = (
            "", (), rule.labels, rule.cameras, rule.zones, rule.score, rule.hours, rule.cooldown,
            rule.down_for, rule.offline_for,
        )  # fmt: skip
        new_conditions = (
            rule.exclude_zones, rule.lying_for, rule.present_for, rule.absent_for, rule.summary_at,
        )  # fmt: skip
        digest = compute_digest(conditions + (new_conditions if any(new_conditions) else ()))[:8]
        digest_counts[digest] += 1
        yield rule, f"{digest}-{digest_counts[digest]}"


def format_duration(seconds: float) -> str:
    if seconds < _MAX_SECONDS_SHOWN:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def format_silence_note(rule: AlertRule, last_seen_timestamp: float | None) -> str:
    """Return a sentence to append to an alert's body, or nothing while the camera works."""
    if last_seen_timestamp is None:
        return ""
    return f" The camera has been silent since {rule.format_timestamp(last_seen_timestamp)}."


def _compute_label_digest(label: str) -> str:
    return compute_digest(label)[:6]


def _create_alert(key: str, kind: str, candidate: AlertCandidate, title: str, body: str) -> Alert:
    return Alert(
        key,
        "",
        candidate.camera,
        candidate.timestamp,
        title,
        body,
        candidate.visit_id,
        candidate.event.label,
        event_id=candidate.event.id,
        kind=kind,
    )


def _match_label(rule: AlertRule, candidate: AlertCandidate) -> str | None:
    """Return the label of `rule` that `candidate` matches, if it meets every condition."""
    event = candidate.event
    label = event.label if event.label in (*rule.labels, MOTION) else PERSON
    duration = event.end - event.start
    offsets = (0, duration, duration + (event.down or 0))
    is_match = (
        label in rule.labels
        and event.score >= rule.score
        and any(rule.is_active(candidate.camera, candidate.timestamp + dt) for dt in offsets)
        and (not rule.zones or not candidate.zones.isdisjoint(rule.zones))
        and candidate.current_zones.isdisjoint(rule.exclude_zones)
        and (rule.down_for is None or (event.down or 0) >= rule.down_for)
    )
    return label if is_match else None


def _format_alert(rule: AlertRule, candidate: AlertCandidate, label: str) -> tuple[str, str]:
    """Return the alert's title and body."""
    event = candidate.event
    title = f"{label} at {candidate.camera}"
    if rule.down_for:
        title += f", still down after {event.down:.0f} s"
    zone_text = f" in {', '.join(sorted(candidate.zones))}" if candidate.zones else ""
    start_text = rule.format_timestamp(candidate.timestamp)
    body = f"{title}. {event.label} {event.score:.0%}{zone_text}, at {start_text}."
    return title, body + format_silence_note(rule, candidate.last_seen_timestamp)
