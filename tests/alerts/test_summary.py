from datetime import UTC, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from sample_store import START_TIME, add_camera, create_event
from stores import open_test_store

from nightmoves.alerts.config import AlertRule
from nightmoves.alerts.summary import SummaryScheduler
from nightmoves.store.outbox import Alert
from nightmoves.store.output import INLINE_RUNNER

START = START_TIME.timestamp()
HOUR = 3600
NIGHT_RULE = AlertRule("a", summary_at=time(7), hours=((time(23), time(7)),), timezone=UTC)


@pytest.fixture
def store(tmp_path):
    with open_test_store(tmp_path) as store:
        yield store


def list_summaries(store, rule, start, *timestamps):
    scheduler = SummaryScheduler([rule], ["gate"], store, INLINE_RUNNER, start)
    return [alert for now in timestamps for _, alert in scheduler.iter_due_summaries(now)]


def test_a_summary_lists_the_nights_events_and_outages(store):
    source_id = add_camera(store, "gate")
    for seconds, label, track in (
        (60, "Walk", 1),
        (65, "Fall", 1),
        (99, "Motion", 2),
        (9 * HOUR, "Run", 3),
    ):
        store.events.upsert_event(source_id, create_event(seconds, label, track=track))
    store.outages.add_outage(
        "gate", "offline", START + HOUR, START + 2 * HOUR, "the image is black"
    )
    store.outages.add_outage("gate", "offline", START - 900, START - 800, "before the night")
    for target in "ab":
        store.outbox.add_alert(Alert("k", target, "gate", START + 99, "", "", kind="lying"))
    [alert] = list_summaries(store, NIGHT_RULE, START, START + 8 * HOUR)
    assert alert.title == "Summary: 1 visit, 1 fall, 1 lying alert, 1 outage"
    assert alert.body.splitlines() == [
        "From 23:00:00 on 2027-01-02 to 07:00:00 on 2027-01-03.",
        "gate: 1 visit, 1 fall, 1 lying alert, 1 outage.",
        "- 23:01 fall",
        "- 00:00 not watched for 1 h 0 min: the image is black",
    ]


def test_a_quiet_night_has_a_summary_and_unwatched_time_is_not_called_quiet(store):
    [unwatched] = list_summaries(store, NIGHT_RULE, START, START + 8 * HOUR)
    add_camera(store, "gate")
    [quiet] = list_summaries(store, NIGHT_RULE, START, START + 8 * HOUR)
    assert "not watched for 8 h 0 min: watch had not started" in unwatched.body
    assert quiet.title == "Summary: no visits, no falls, no outages"


def test_a_summary_that_was_due_during_a_restart_is_sent_late_under_the_same_key(store):
    assert list_summaries(store, NIGHT_RULE, START, START, START + 8 * HOUR - 1) == []
    first, second = (
        list_summaries(store, NIGHT_RULE, START + h * HOUR, START + h * HOUR) for h in (9, 10)
    )
    assert [alert.at for alert in first] == [START + 8 * HOUR]
    assert first[0].key == second[0].key


@pytest.mark.parametrize("days", [83, 300])  # the two changes of daylight saving
def test_there_is_one_summary_a_day_at_a_time_that_is_skipped_or_repeated(store, days):
    rule = AlertRule("a", summary_at=time(2, 30), timezone=ZoneInfo("Europe/Paris"))
    start = (START_TIME + timedelta(days=days, hours=-12)).timestamp()
    assert len(list_summaries(store, rule, start, *(start + 900 * i for i in range(3 * 96)))) == 3
