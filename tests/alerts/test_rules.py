from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightmoves.alerts.apprise_target import create_apprise_targets
from nightmoves.alerts.config import AlertRule
from nightmoves.alerts.rules import AlertCandidate, RuleEngine, resolve_rule_labels
from nightmoves.core.geometry import Box
from nightmoves.events.event import Event
from nightmoves.store.cameras import Fault
from nightmoves.watching.config import read_config

NIGHT = datetime(2027, 1, 2, 23, 15).timestamp()
EVENT = Event(None, 0, 2, "Fall", 0.8, True, 1, Box(0, 0, 9, 9))
WEBHOOK_URL = "json://bob:pw@127.0.0.1:9/hook"


@pytest.fixture
def read_rules(tmp_path):
    def parse_rules(keys="", root_keys="", urls=(WEBHOOK_URL,)):
        camera = '[cameras.gate]\nsource = "rtsp://127.0.0.1:9/"'
        text = f'out = "out"\n{root_keys}\n{camera}\n[[alerts]]\nnotify = {list(urls)}\n{keys}'
        (tmp_path / "w.toml").write_text(text)
        config = read_config(tmp_path / "w.toml")
        return resolve_rule_labels(config.path, config.rules, ["Fall", "Run"])

    return parse_rules


def make_candidate(id="a", timestamp=NIGHT, camera="gate", zones=(), visit_id=None, **changes):
    event = replace(EVENT, id=id, **changes)
    return AlertCandidate(event, camera, timestamp, visit_id or id, frozenset(zones))


def collect_alerts(engine, *candidates):
    return [alert for candidate in candidates for _, alert in engine.evaluate_candidate(candidate)]


@pytest.mark.parametrize(
    ("keys", "matching", "other"),
    [
        ("", {"label": "Run"}, {"label": "Motion"}),
        ('labels = "fall"', {}, {"label": "Run"}),
        ('labels = "Motion"', {"label": "Motion"}, {"label": "Person"}),
        ('cameras = "gate"', {}, {"camera": "yard"}),
        ('zones = "door"', {"zones": ["door", "path"]}, {"zones": ["path"]}),
        ("score = 0.7", {}, {"score": 0.6}),
        ('hours = "22:00-6"', {"timestamp": NIGHT + 6 * 3600}, {"timestamp": NIGHT + 7 * 3600}),
        ('hours = ["8-9", "23:15-24:00"]', {}, {"timestamp": NIGHT - 60}),
        ("down_for = 30", {"down": 31}, {"down": 29}),
        ('down_for = 30\nhours = "23:20-6"', {"down": 300}, {"down": 200}),
    ],
)
def test_a_rule_alerts_once_on_a_match(read_rules, keys, matching, other):
    engine = RuleEngine(read_rules(keys))
    candidates = [make_candidate(**changes) for changes in (other, matching, matching)]
    assert [len(collect_alerts(engine, candidate)) for candidate in candidates] == [0, 1, 0]


def test_a_fall_is_alerted_although_its_visit_was(read_rules):
    alerts = collect_alerts(
        RuleEngine(read_rules()),
        make_candidate("a", label="Run", visit_id="v"),
        make_candidate("b", NIGHT + 5, visit_id="v"),
        make_candidate("c", NIGHT + 500, label="Person", visit_id="v"),
    )
    assert [alert.title for alert in alerts] == ["Person at gate", "Fall at gate"]


@pytest.mark.parametrize("keys", ['labels = "Fall"', "down_for = 30", 'labels = "Person"'])
def test_no_cooldown_suppresses_a_second_fall(read_rules, keys):
    first_fall = make_candidate("a", down=40)
    arrival = make_candidate("b", NIGHT + 5, label="Run", visit_id="v")
    second_fall = make_candidate("c", NIGHT + 9, down=40, visit_id="v")
    engine = RuleEngine(read_rules(keys))
    alerts = collect_alerts(engine, first_fall, arrival, second_fall, first_fall, second_fall)
    assert [alert.at for alert in alerts] == [NIGHT, NIGHT + 9]


@given(st.lists(st.integers(1, 100), min_size=1, max_size=12), st.integers(0, 12))
def test_the_cooldown_holds_across_a_restart(intervals, restart_index):
    rules, sent_alerts, timestamp = [AlertRule("a", labels=("Run",), cooldown=60)], [], NIGHT
    engine = RuleEngine(rules)
    for index, interval in enumerate(intervals):
        if index == restart_index:
            engine = RuleEngine(rules, sent_alerts)
        timestamp += interval
        alerts = collect_alerts(engine, make_candidate(str(index), timestamp, label="Run"))
        assert bool(alerts) == (not sent_alerts or timestamp - sent_alerts[-1].at >= 60)
        sent_alerts += alerts


@pytest.mark.parametrize("restart_index", range(5))
def test_an_outage_is_alerted_once_and_so_is_its_end_whenever_watch_restarts(restart_index):
    rules, fault, alerts, counts = (
        [AlertRule("a", offline_for=60)],
        Fault(NIGHT, "no route"),
        [],
        [],
    )
    engine = RuleEngine(rules)
    steps = [(fault, 59), (fault, 60), (fault, 500), (None, 502), (None, 504)]
    for index, (current_fault, seconds) in enumerate(steps):
        engine = RuleEngine(rules, alerts) if index == restart_index else engine
        alerts += [a for _, a in engine.evaluate_health("gate", current_fault, NIGHT + seconds)]
        counts.append(len(alerts))
    assert counts == [0, 1, 1, 2, 2]
    assert [alert.kind for alert in alerts] == ["offline", "online"]
    assert alerts[0].body == "gate is offline since 23:15:00 on 2027-01-02: no route."


@pytest.mark.parametrize(
    ("down", "ending", "expected_titles"),
    [
        (20, "risen", []),
        (200, "risen", ["The person who fell at gate is up again"]),
        (200, "lost", ["The person who fell at gate is no longer seen"]),
    ],
)
def test_down_for_reports_how_an_alerted_fall_ended(read_rules, down, ending, expected_titles):
    rules, candidate = read_rules("down_for = 30"), make_candidate(down=down)
    earlier_alerts = collect_alerts(RuleEngine(rules), candidate)
    ended = replace(candidate, ending=ending)
    alerts = collect_alerts(RuleEngine(rules, earlier_alerts), candidate, ended, ended)
    assert [alert.title for alert in alerts] == expected_titles
    assert all((alert.kind, alert.event_id) == ("down_ended", "a") for alert in alerts)


def test_exclude_zones_looks_at_where_the_person_is_now(read_rules):
    engine = RuleEngine(read_rules('labels = "Fall"\nexclude_zones = "bed"'))
    in_bed = replace(make_candidate(zones=["bed"]), current_zones=frozenset(["bed"]))
    assert collect_alerts(engine, in_bed) == []
    assert len(collect_alerts(engine, replace(in_bed, current_zones=frozenset()))) == 1


def test_hours_and_texts_use_the_configured_timezone(read_rules):
    timestamp = datetime(2027, 1, 2, 14, 15, tzinfo=UTC).timestamp()
    candidate = replace(make_candidate(timestamp=timestamp), last_seen_timestamp=timestamp + 5)
    tokyo_alerts, paris_alerts = (
        collect_alerts(RuleEngine(read_rules('hours = "23-24"', f'timezone = "{name}"')), candidate)
        for name in ("Asia/Tokyo", "Europe/Paris")
    )
    assert paris_alerts == []
    assert tokyo_alerts[0].body == (
        "Fall at gate. Fall 80%, at 23:15:00 on 2027-01-02. "
        "The camera has been silent since 23:15:05 on 2027-01-02."
    )


@pytest.mark.parametrize(
    ("keys", "expected_key"),
    [
        ('labels = ["Run", "Fall"]\nhours = "22:00-06:00"\nscore = 0.5', "1e4e5953-1:da4e68:a"),
        ("down_for = 30\ncooldown = 5", "d29ab476-1:da4e68:a"),
        ("", "97ec501a-1:da4e68:a"),
        ('snapshot = "image"', "97ec501a-1:da4e68:a"),
    ],
)
def test_alert_keys_equal_those_that_version_0_2_stored(read_rules, keys, expected_key):
    timestamp = datetime(2027, 1, 2, 23, tzinfo=UTC).timestamp()
    engine = RuleEngine(read_rules(keys, 'timezone = "UTC"'))
    [alert] = collect_alerts(engine, make_candidate(timestamp=timestamp, down=40))
    assert alert.key == expected_key


def test_target_names_equal_those_that_version_0_2_stored(read_rules, tmp_path):
    rules = read_rules(urls=[WEBHOOK_URL, "ntfy://127.0.0.1:9/a/b"])
    targets = create_apprise_targets(tmp_path, rules).values()
    assert [target.name for target in targets] == ["json-667448", "ntfy-013c19"]
