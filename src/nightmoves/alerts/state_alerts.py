"""The alert for each change of a state."""

from nightmoves.alerts.config import AlertRule
from nightmoves.alerts.rules import format_duration, format_silence_note
from nightmoves.alerts.states import StateChange
from nightmoves.core.labels import PERSON
from nightmoves.store.outbox import Alert

_TITLES = {
    ("lying", "due"): "Someone has been lying {location} for {duration}",
    ("lying", "ended"): "The person {location} is up again",
    ("lying", "lost"): "The person who was lying {location} is no longer seen",
    ("present", "due"): "Someone has been {location} for {duration}",
    ("present", "ended"): "Nobody is {location} any more",
    ("absent", "due"): "Nobody has been {location} for {duration}",
    ("absent", "ended"): "Someone is back {location}",
}


def create_state_alert(
    rule: AlertRule,
    rule_name: str,
    camera: str,
    change: StateChange,
    timestamp: float,
    last_seen_timestamp: float | None = None,
) -> Alert:
    """`last_seen_timestamp` is that of the camera's last frame, if the camera is silent now."""
    episode = change.episode
    state = "lying" if rule.lying_for else "present" if rule.present_for else "absent"
    kind = state if change.transition == "due" else f"{state}_ended"
    location = f"in {' or '.join(rule.zones)} at {camera}" if rule.zones else f"at {camera}"
    duration = format_duration(timestamp - episode.start)
    title = _TITLES[state, change.transition].format(location=location, duration=duration)
    start_text = rule.format_timestamp(episode.start)
    body = f"{title}, since {start_text}."
    if change.transition != "due":
        body = f"{title}, {duration} after {start_text}."
    return Alert(
        f"{rule_name}:{kind}:{episode.id}",
        "",
        camera,
        timestamp,
        title,
        body + format_silence_note(rule, last_seen_timestamp),
        label=PERSON,
        event_id=episode.event_id,
        kind=kind,
    )
