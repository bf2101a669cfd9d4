import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightmoves.core.geometry import Box
from nightmoves.events.labeling import Labeler, Segment
from nightmoves.events.segmentation import SegmentationConfig
from nightmoves.events.visit import Visit
from nightmoves.tracking.posture import PostureSpan
from nightmoves.tracking.tubelets import Tubelet

LABELS = ("Walk", "Run", "Pour", "Fall", "Idle")
BOXES = {
    "upright": Box(100, 20, 30, 100),
    "sitting": Box(90, 55, 50, 65),
    "lying": Box(70, 100, 100, 20),
}
# A letter for each second: the model's scores, and the posture from 0.6 s into that second.
TUBELETS = {
    "W": ({"Walk": 0.9}, "upright"),
    "r": ({"Run": 0.62, "Walk": 0.33}, "upright"),
    "R": ({"Run": 0.9}, "upright"),
    "I": ({"Idle": 0.9}, "upright"),
    "F": ({"Fall": 0.62, "Walk": 0.33}, "lying"),
    "d": ({"Fall": 0.2, "Idle": 0.75}, "lying"),
    "l": ({"Fall": 0.03, "Idle": 0.9}, "lying"),
    "f": ({"Fall": 0.95}, "lying"),
    "n": ({"Fall": 0.999}, "upright"),
    "u": ({"Fall": 0.95}, "upright"),
    "x": ({"Fall": 0.95}, "upright"),
    "c": ({"Fall": 0.7}, "upright"),
    "a": ({"Fall": 0.85}, "upright"),
    "z": ({"Fall": 0.6}, "lying"),
    "i": ({"Idle": 0.9}, "upright"),
    "t": ({"Fall": 0.99}, "lying"),
    "V": ({"Walk": 0.97}, "upright"),
    "w": ({"Fall": 0.58}, "upright"),
    "q": ({"Pour": 0.65}, "upright"),
    "P": ({"Pour": 0.9}, "upright"),
    "p": ({"Pour": 0.9}, "lying"),
    "_": (None, "lying"),
    "s": (None, "sitting"),
    ".": (None, "upright"),
    "?": (None, "upright"),
    "m": (None, None),  # not known to be a person
}
UNRECOGNIZED_CODES = "ux?"
UNOBSERVED_CODES = "x"
UNUSUAL_BOXES = {
    **dict.fromkeys("cu?i", BOXES["lying"]),
    "a": BOXES["upright"]._replace(y=90),
    "z": BOXES["upright"],
}


def create_segments(codes, *, start=0, postures=None, is_finished=True):
    postures = postures or (
        PostureSpan({"_": "lying", "s": "sitting"}.get(codes[0], "upright"), 0),
    )
    box = BOXES[postures[0].posture]
    for second, code in enumerate(codes, start):
        scores, posture = TUBELETS[code]
        previous_box, box = box, UNUSUAL_BOXES.get(code, BOXES[posture or "upright"])
        if posture and posture != postures[-1].posture:
            postures += (PostureSpan(posture, second + 0.6),)
        tubelet = Tubelet(
            track=1,
            kind="person" if posture else "motion",
            score=0.8,
            start=second,
            end=second + 1,
            box=box,
            crop=box,
            frames=[],
            boxes=[],
            is_moving=bool(scores),
            is_last=is_finished and second == start + len(codes) - 1,
            recent_path=[(second, previous_box), (second + 0.6, box)],
            postures=postures if posture else (),
            is_camera_upright=code != "t",
            is_observed=code not in UNOBSERVED_CODES,
            is_recognized=code not in UNRECOGNIZED_CODES,
        )
        probabilities = scores and np.array([scores.get(label, 0.01) for label in LABELS])
        yield Segment.from_tubelet(tubelet, probabilities)


def push_seconds(codes, classes=LABELS, *, is_finished=True):
    """Return the visit, and its complete events in order."""
    visit = Visit(Labeler(LABELS, classes), SegmentationConfig())
    segments = create_segments(codes, is_finished=is_finished)
    updates = [update for segment in segments for update in visit.push(segment)]
    if is_finished:
        updates += visit.close_fall()
    return visit, sorted((update.event for update in updates), key=lambda event: event.start)


def get_events(codes, classes=LABELS):
    return push_seconds(codes, classes)[1]


@pytest.mark.parametrize(
    ("codes", "labels"),
    [
        ("WWrWW", ["Walk"]),
        ("WWrrr", ["Walk", "Run"]),
        ("WWRWW", ["Walk", "Run", "Walk"]),
        ("II", ["Person"]),
        ("WW..II..WW", ["Walk", "Person", "Walk"]),
        ("mmm", ["Motion"]),
        ("WnnW", ["Walk", "Person", "Walk"]),
        ("qq", ["Person"]),
        ("qP", ["Person", "Pour"]),
        ("mmWW", ["Person", "Walk"]),
    ],
)
def test_labels_switch_with_hysteresis(codes, labels):
    assert [event.label for event in get_events(codes)] == labels


@pytest.mark.parametrize(
    ("codes", "is_fall"),
    [
        pytest.param("Wd__", True, id="lying supports a doubtful fall"),
        pytest.param("Wl__", False, id="lying down slowly"),
        pytest.param("Wn..", False, id="staying upright refutes a certain fall"),
        pytest.param("ssF_", True, id="from a chair"),
        pytest.param("ssd_", False, id="a doubtful one from sitting"),
        pytest.param("__f_", True, id="from a bed"),
        pytest.param("__F_", False, id="turning over in bed"),
        pytest.param("Wu??", True, id="no network recognises the fallen body"),
        pytest.param("Wc??", True, id="the box collapses, but the posture is wrong"),
        pytest.param("Wa", False, id="approaching a high camera"),
        pytest.param("Wz", False, id="the posture changes, but the box does not"),
        pytest.param("Wt_", False, id="the camera is on its side"),
        pytest.param("Wx", False, id="leaving the frame downwards"),
    ],
)
def test_posture_and_model_decide_a_fall_together(codes, is_fall):
    assert [event.label for event in get_events(codes)].count("Fall") == is_fall


@settings(max_examples=300)
@given(st.text("WrRIFfnpdux?_s.", min_size=1, max_size=30))
def test_a_visits_events_cover_it_without_gap_or_overlap(codes):
    events = get_events(codes)
    assert [e.start for e in events] + [len(codes)] == [0] + [e.end for e in events]


def test_ruling_labels_out_raises_no_score():
    assert [(e.label, e.sure) for e in get_events("WWW", ["Pour"])] == [("Person", False)]
    assert get_events("rrr", ["Run"])[0].score == get_events("rrr")[0].score == pytest.approx(0.62)


@pytest.mark.parametrize(
    ("codes", "down"),
    [
        ("WF", [0.4]),
        ("WF____", [4.4]),
        ("WFf_pf_I.W", [6.0]),
        ("WF__ss_I.", [6.0]),
        ("WF_I_p__", [6.4]),  # upright for too short a time
        ("WF__...._", [7.4]),  # upright without having moved
        ("WF_iii_", [5.4]),  # upright, but in the box in which they lay
        ("Wu???WW", [3.5]),
        ("WFWW", [1.0]),
        ("F_I.F___", [2.0, 3.4]),
        ("F" + "_" * 2000, [2000.4]),
    ],
)
def test_a_fall_is_one_event_that_says_how_long_they_stayed_down(codes, down):
    events = get_events(codes)
    assert [event.down for event in events if event.label == "Fall"] == down
    assert {event.down for event in events if event.label != "Fall"} <= {None}
    assert "Pour" not in [event.label for event in events]


def test_a_fall_is_known_at_once_and_its_time_down_grows():
    for codes, down in (("WF", 0.4), ("WF___", 3.4)):
        visit, complete = push_seconds(codes, is_finished=False)
        fall = next(visit.iter_open_events()).event
        assert [event.label for event in complete] == ["Walk"]
        assert (fall.label, fall.start, fall.down) == ("Fall", 1, down)


def test_a_fall_never_takes_the_score_of_another_label():
    assert [(e.label, e.sure) for e in get_events("Vwww", ["Fall"])] == [("Person", False)]


@given(st.text("WrRVwIFfnp_s.", min_size=1, max_size=12), st.sets(st.sampled_from(LABELS)))
def test_an_actions_score_is_a_probability_of_that_action(codes, classes):
    for event in get_events(codes, [*classes, "Fall"]):
        if event.label in LABELS and event.label != "Fall":
            scores = [TUBELETS[code][0] for code in codes[int(event.start) : int(event.end)]]
            assert event.score <= max(score.get(event.label, 0.01) for score in scores) + 1e-9


@pytest.mark.parametrize(("codes", "down", "has_risen"), [("__", 60.4, False), ("..", 2.4, True)])
def test_an_outage_counts_as_down_only_if_the_person_is_still_down_after_it(codes, down, has_risen):
    visit, _ = push_seconds("WF__", is_finished=False)
    visit.fall.recovery.is_interrupted = True
    segments = create_segments(codes, start=60, postures=(PostureSpan("lying", 1.6),))
    updates = [update for segment in segments for update in visit.push(segment)]
    (fall,) = [u for u in (*updates, *visit.close_fall()) if u.event.label == "Fall"]
    assert (fall.event.down, fall.has_risen) == (down, has_risen)
