import csv

import pytest
from media import create_texture

import nightmoves
from nightmoves.benchmarking import event_evaluation
from nightmoves.core.geometry import Box
from nightmoves.video.writer import write_video

FIRST_SEGMENT = "cam_20270102_230000.mp4"
SECOND_SEGMENT = "cam_20270102_230030.mp4"
EVENTS = [  # video, start, end, label, score, track
    (FIRST_SEGMENT, 2, 4, "Fall", 0.95, 1),
    (FIRST_SEGMENT, 4, 5, "Fall", 0.55, 1),
    (FIRST_SEGMENT, 5, 9, "Person", 0.8, 1),
    (FIRST_SEGMENT, 14, 15, "Fall", 0.65, 2),
    (FIRST_SEGMENT, 28, 34, "Walk", 0.9, 3),
    ("quiet.mp4", 2, 4, "Run", 0.7, 1),
    ("quiet.mp4", 8, 9, "Motion", 0.7, 2),
]
TABLE = f"""video,start,end,label
{FIRST_SEGMENT},2.5,8,Fall
{FIRST_SEGMENT},20,22,fall
{FIRST_SEGMENT},1,9,Person
{SECOND_SEGMENT},2,200,Walk
quiet.mp4,0,30,Idle
"""


@pytest.fixture
def table(tmp_path, monkeypatch):
    image = create_texture(48, 64).astype("uint8")[..., None].repeat(3, 2)
    for name in (FIRST_SEGMENT, SECOND_SEGMENT, "quiet.mp4"):
        write_video(tmp_path / name, ((time, image) for time in range(30)), 1)
    events = [
        nightmoves.Event(str(tmp_path / video), *fields, False, track, Box(0, 0, 9, 9))
        for video, *fields, track in EVENTS
    ]
    monkeypatch.setattr(event_evaluation, "scan", lambda *_, **__: events)
    (tmp_path / "truth.csv").write_text(TABLE)
    return tmp_path / "truth.csv"


def test_misses_and_false_alarms_are_counted_per_label_and_threshold(table):
    result = nightmoves.evaluate_events(table)
    assert (result.videos, result.hours) == (3, pytest.approx(90 / 3600))
    scores = {(score.label, score.threshold): score for score in result.scores}
    fall = scores["Fall", 0]
    assert (fall.labelled, fall.found, fall.events, fall.false_alarms) == (2, 1, 3, 1)
    assert (fall.recall, fall.precision) == pytest.approx((1 / 2, 2 / 3))
    assert fall.false_alarms_per_hour == pytest.approx(40)
    assert (scores["Fall", 0.7].recall, scores["Fall", 0.7].precision) == (0.5, 1)
    assert scores["Walk", 0].recall == 1  # the event began in the segment before
    assert (scores["Person", 0].found, scores["Person", 0].events) == (1, 4)
    assert (result.unlabelled, scores["Run", 0].false_alarms) == (["Run"], 1)


def test_the_command_prints_and_writes_the_scores(run_command, table, tmp_path):
    result = run_command("evaluate", table, "--events", "--out", tmp_path / "out")
    assert result.status == 0
    assert "3 videos, 1.5 minutes" in result.out
    first_row = next(
        csv.DictReader((tmp_path / "out/scores.csv").read_text("utf-8-sig").splitlines())
    )
    assert (first_row["label"], first_row["recall"]) == ("Fall", "0.5")
    assert run_command("evaluate", table, "--events", "--json").json[0]["scores"][0]["found"] == 1


def test_a_video_that_cannot_be_read_is_named_and_in_no_figure(table, monkeypatch):
    monkeypatch.undo()
    table.with_name(FIRST_SEGMENT).write_text("no video")
    result = nightmoves.evaluate_events(table)
    assert [failure.video for failure in result.failed] == [str(table.with_name(FIRST_SEGMENT))]
    assert (result.videos, {score.label for score in result.scores}) == (2, {"Walk"})
