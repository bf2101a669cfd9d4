"""The state rules, on scripted observations."""

from datetime import UTC, datetime, time

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightmoves.alerts.config import AlertRule
from nightmoves.alerts.state_alerts import create_state_alert
from nightmoves.alerts.states import Observation, RuleState, StateTracker
from nightmoves.core.geometry import Box

START = datetime(2027, 1, 2, 23, tzinfo=UTC).timestamp()
LYING_RULE = AlertRule("a", lying_for=30, exclude_zones=("bed",), timezone=UTC)
PRESENT_RULE = AlertRule("a", present_for=30, zones=("door",), timezone=UTC)
ABSENT_RULE = AlertRule("a", absent_for=30, zones=("bed",), timezone=UTC)
POSITIONS = {"bed": 0, "bedside": 110, "floor": 400, "door": 800}
OUTAGE = None


def make_person(posture="upright", position="floor", track_id=1):
    box = Box(POSITIONS[position], 0, 100, 100)
    return Observation(track_id, box, posture, frozenset([position]))


def run_script(rule, *steps, restart_seconds=()):
    """Each step is its seconds and its people, or OUTAGE. Return the alerts by their second."""
    tracker, alerts = StateTracker(rule, "room", RuleState()), {}
    script = [people for seconds, people in steps for _ in range(seconds)]
    for second, people in enumerate(script):
        if second in restart_seconds:
            state = msgspec.json.decode(msgspec.json.encode(tracker.state), type=RuleState)
            tracker = StateTracker(rule, "room", state)
        if people is OUTAGE:
            changes = tracker.advance_outage(START + second)
        else:
            changes = tracker.observe_people(START + second, people)
        for change in changes:
            if change.transition != "departed":
                assert second not in alerts
                alerts[second] = create_state_alert(rule, "a", "room", change, START + second)
    return alerts


def list_kinds(*arguments, **options):
    return [alert.kind for alert in run_script(*arguments, **options).values()]


LYING, UPRIGHT, SITTING = ([make_person(p)] for p in ("lying", "upright", "sitting"))
IN_BED, AT_DOOR = [make_person("lying", "bed")], [make_person(position="door")]


def test_lying_alerts_on_time_and_says_when_it_ends():
    alerts = run_script(LYING_RULE, (5, UPRIGHT), (200, LYING), (10, UPRIGHT))
    assert {second: alert.title for second, alert in alerts.items()} == {
        35: "Someone has been lying at room for 30 s",
        207: "The person at room is up again",
    }
    assert alerts[35].body.endswith("since 23:00:05 on 2027-01-02.")


@pytest.mark.parametrize(
    ("steps", "expected_kinds"),
    [
        ([(5, UPRIGHT), (300, IN_BED)], []),
        ([(20, LYING), (5, UPRIGHT), (20, LYING)], []),
        ([(20, LYING), (15, SITTING), (20, LYING)], []),
        ([(20, LYING), (100, [])], []),
        ([(20, LYING), (2, UPRIGHT), (10, LYING)], ["lying"]),
        ([(20, LYING), (20, []), (1, [make_person("lying", track_id=2)])], ["lying"]),
        ([(40, [*LYING, make_person("lying", track_id=2)])], ["lying"]),
        ([(40, LYING), (100, SITTING), (40, LYING)], ["lying"]),
        ([(10, LYING), (30, OUTAGE)], ["lying"]),
        ([(40, LYING), (9000, OUTAGE), (40, LYING)], ["lying"]),
        ([(40, LYING), (5, UPRIGHT), (40, LYING)], ["lying", "lying_ended", "lying"]),
        ([(10, LYING), (40, [*LYING, make_person("lying", "door", 2)])], ["lying", "lying"]),
    ],
)
def test_lying_for(steps, expected_kinds):
    assert list_kinds(LYING_RULE, *steps) == expected_kinds


def test_a_lost_track_is_not_called_up_again_because_a_helper_stands_there():
    helper = make_person(track_id=2)
    alerts = run_script(LYING_RULE, (40, [*LYING, helper]), (70, [helper]))
    assert [*alerts.values()][-1].title == "The person who was lying at room is no longer seen"


@pytest.mark.parametrize(
    ("steps", "expected_kinds"),
    [
        ([(100, UPRIGHT)], []),
        ([(20, AT_DOOR), (15, []), (20, AT_DOOR)], []),
        ([(5, AT_DOOR), (100, OUTAGE), (20, [])], []),
        ([(5, AT_DOOR), (1000, OUTAGE), (20, AT_DOOR)], []),
        ([(5, AT_DOOR), (60, OUTAGE), (1, AT_DOOR)], ["present"]),
        ([(20, AT_DOOR), (5, []), (10, [make_person(position="door", track_id=2)])], ["present"]),
        ([(100, [*AT_DOOR, make_person(position="door", track_id=2)])], ["present"]),
        (
            [(40, AT_DOOR), (1000, OUTAGE), (40, AT_DOOR), (15, UPRIGHT)],
            ["present", "present_ended"],
        ),
    ],
)
def test_present_for(steps, expected_kinds):
    assert list_kinds(PRESENT_RULE, *steps) == expected_kinds


CARER_AT_BED, CARER_AT_DOOR = ([make_person("upright", p, 2)] for p in ("bed", "door"))


@pytest.mark.parametrize(
    ("steps", "expected_kinds"),
    [
        ([(100, [])], []),
        ([(1, UPRIGHT), (2, [make_person(position="bed")]), (100, [])], []),
        ([(100, []), (1, [make_person("sitting", "bed")]), (2, UPRIGHT), (40, [])], ["absent"]),
        ([(1, UPRIGHT), (1, IN_BED), (100, LYING)], []),  # a fall that passes through the zone
        ([(10, IN_BED), (20, UPRIGHT), (100, IN_BED)], []),
        ([(10, IN_BED), (100, OUTAGE), (100, IN_BED)], []),
        ([(10, IN_BED), (500, [])], []),  # under the blanket
        (
            [
                (10, IN_BED),
                (9, []),
                (2, CARER_AT_DOOR),
                (9, CARER_AT_BED),
                (2, CARER_AT_DOOR),
                (99, []),
            ],
            [],
        ),
        (
            [(10, IN_BED), (500, []), (2, [make_person("upright", "bedside", 2)]), (40, [])],
            ["absent"],
        ),
        ([(10, IN_BED), (100, OUTAGE), (40, [])], ["absent"]),
        ([(10, IN_BED), (5, UPRIGHT), (40, OUTAGE)], ["absent"]),
        ([(10, IN_BED), (2, UPRIGHT), (500, []), (5, IN_BED)], ["absent", "absent_ended"]),
    ],
)
def test_absent_for(steps, expected_kinds):
    assert list_kinds(ABSENT_RULE, *steps) == expected_kinds


def test_hours_apply_to_lying_as_it_goes_on_and_to_absence_as_it_begins():
    hours = ((time(23, 5), time(6)),)
    lying_rule = AlertRule("a", lying_for=30, hours=hours, timezone=UTC)
    absent_rule = AlertRule("a", absent_for=30, zones=("bed",), hours=hours, timezone=UTC)
    assert [*run_script(lying_rule, (400, LYING))] == [300]
    assert list_kinds(absent_rule, (10, IN_BED), (400, UPRIGHT)) == []


PEOPLE = st.lists(
    st.builds(
        make_person,
        st.sampled_from(["upright", "sitting", "lying"]),
        st.sampled_from(sorted(POSITIONS)),
        st.integers(1, 3),
    ),
    max_size=2,
    unique_by=lambda person: person.track_id,
)


@pytest.mark.parametrize("rule", [LYING_RULE, PRESENT_RULE, ABSENT_RULE])
@given(
    st.lists(st.tuples(st.integers(1, 45), PEOPLE | st.just(OUTAGE)), max_size=6),
    st.sets(st.integers(0, 250), max_size=4),
)
def test_a_restart_changes_no_alert_and_no_key_repeats(rule, steps, restart_seconds):
    steps = [(10, IN_BED), (25, [*LYING, make_person(position="door", track_id=2)]), *steps]
    alerts = run_script(rule, *steps)
    assert run_script(rule, *steps, restart_seconds=restart_seconds) == alerts
    assert len({alert.key for alert in alerts.values()}) == len(alerts)
