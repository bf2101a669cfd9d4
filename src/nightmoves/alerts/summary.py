"""The daily summary that a rule with `summary_at` sends."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from functools import partial

from nightmoves.alerts.config import AlertRule
from nightmoves.alerts.rules import assign_rule_names, format_duration, get_event_kind
from nightmoves.store import Store
from nightmoves.store.events import StoredEvent
from nightmoves.store.outbox import Alert
from nightmoves.store.output import TaskRunner

_SETTING_NAME = "summaries"
"""Holds, by rule name, the Unix time up to which no summary is owed."""
_MAX_LISTED_COUNT = 5
"""Of one camera's falls, and of its outages. Messages of many services are limited to 4 kB."""
_STATE_ALERT_NAMES = {"lying": "lying", "present": "presence", "absent": "absence"}

type _Span = tuple[float, float]


class SummaryScheduler:
    """A summary that became due while `watch` was stopped is sent when it starts."""

    def __init__(
        self,
        rules: Sequence[AlertRule],
        cameras: Sequence[str],
        store: Store,
        writes: TaskRunner,
        now: float,
    ) -> None:
        self._rules = {name: rule for rule, name in assign_rule_names(rules) if rule.summary_at}
        self._cameras, self._store, self._writes = cameras, store, writes
        stored_times = store.database.get_setting(_SETTING_NAME, {})
        self._settled_times = {name: stored_times.get(name, now) for name in self._rules}
        # The outbox rejects the key of a summary that was sent, so only new rules need storing.
        if self._settled_times != stored_times:
            save = partial(store.database.set_setting, _SETTING_NAME, {**self._settled_times})
            writes.submit(save)

    def iter_due_summaries(self, now: float) -> Iterator[tuple[AlertRule, Alert]]:
        for name, rule in self._rules.items():
            assert rule.summary_at is not None
            end = _find_latest_moment(rule, rule.summary_at, now)
            if end > self._settled_times[name]:
                yield rule, self._create_summary(rule, name, end)
                self._settled_times[name] = end

    def _create_summary(self, rule: AlertRule, rule_name: str, end: float) -> Alert:
        assert rule.summary_at is not None
        start_times = [start for start, _ in rule.hours] or [rule.summary_at]
        start = min(_find_latest_moment(rule, moment, end - 1) for moment in start_times)
        cameras = [camera for camera in self._cameras if rule.includes_camera(camera)]
        title, body = summarize_period(self._store, rule, cameras, (start, end))
        return Alert(f"{rule_name}:summary:{end:.0f}", "", "", end, title, body, kind="summary")


def summarize_period(
    store: Store, rule: AlertRule, cameras: Sequence[str], period: _Span
) -> tuple[str, str]:
    """Return the title and the body. `period` is in Unix seconds."""
    start, end = period
    events = [
        stored for stored in store.events.list_events_between(start, end) if stored.is_visible
    ]
    state_alerts = {
        (alert.camera, alert.kind, alert.event_id or alert.key)
        for alert in store.outbox.list_alerts(since=start)
        if alert.at < end and alert.kind in _STATE_ALERT_NAMES
    }
    lines = [f"From {rule.format_timestamp(start)} to {rule.format_timestamp(end)}."]
    totals = Counter[str]()
    for camera in cameras:
        camera_events = [stored for stored in events if stored.event.camera == camera]
        falls = [stored for stored in camera_events if get_event_kind(stored.event.label) == "fall"]
        visit_ids = {e.visit_id for e in camera_events if get_event_kind(e.event.label) != "motion"}
        gaps = _list_gaps(store, camera, period)
        counts = Counter({"visit": len(visit_ids), "fall": len(falls)})
        counts.update(f"{_STATE_ALERT_NAMES[k]} alert" for c, k, _ in state_alerts if c == camera)
        counts["outage"] = len(gaps)
        totals.update(counts)
        lines.append(f"{camera}: {_format_counts(counts)}.")
        lines += _limit_lines([_format_fall(rule, stored) for stored in falls])
        lines += _limit_lines([_format_gap(rule, span, cause) for span, cause in gaps])
    return f"Summary: {_format_counts(totals)}", "\n".join(lines)


def _find_latest_moment(rule: AlertRule, time_of_day: time, limit: float) -> float:
    """Return the latest Unix time, up to `limit`, at which the rule's clock shows `time_of_day`."""
    today = datetime.fromtimestamp(limit, rule.timezone).date()
    days = (today - timedelta(days=offset) for offset in range(3))
    moments = (datetime.combine(day, time_of_day, rule.timezone).timestamp() for day in days)
    return next(moment for moment in moments if moment <= limit)


def _list_gaps(store: Store, camera: str, period: _Span) -> list[tuple[_Span, str]]:
    """Return each outage with its cause, and the time before the camera was first watched."""
    start, end = period
    outages = [outage for outage in store.outages.list_outages() if outage.camera == camera]
    first_times = [store.sources.find_first_timestamp(camera), *(o.since for o in outages), end]
    gaps = [((start, min(filter(None, first_times))), "watch had not started")]
    gaps += [
        ((max(outage.since, start), min(outage.until or end, end)), outage.cause)
        for outage in outages
        if outage.kind == "offline"
    ]
    return [((since, until), cause) for (since, until), cause in gaps if until > since]


def _format_counts(counts: Counter[str]) -> str:
    return ", ".join(
        f"{count or 'no'} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items()
    )


def _format_time(rule: AlertRule, timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, rule.timezone):%H:%M}"


def _format_fall(rule: AlertRule, stored: StoredEvent) -> str:
    down_text = f", down for {format_duration(stored.event.down)}" if stored.event.down else ""
    return f"- {_format_time(rule, stored.timestamp or 0)} fall{down_text}"


def _format_gap(rule: AlertRule, span: _Span, cause: str) -> str:
    duration = format_duration(span[1] - span[0])
    return f"- {_format_time(rule, span[0])} not watched for {duration}: {cause}"


def _limit_lines(lines: list[str]) -> list[str]:
    omitted_count = len(lines) - _MAX_LISTED_COUNT
    return lines[:_MAX_LISTED_COUNT] + [f"- and {omitted_count} more"] * (omitted_count > 0)
