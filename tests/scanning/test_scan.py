import csv
import shutil
from datetime import datetime

import cv2
import numpy as np
import pytest
from media import encode_video

import nightmoves
from nightmoves.core.labels import is_generic_label
from nightmoves.events.analyzer import Analyzer
from nightmoves.video.reader import read_frames


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return nightmoves.demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="module")
def yard(demo):
    return next(demo.report.parents[1].glob("footage/yard*"))


def test_the_demo_finds_what_was_acted(demo):
    actions = [
        event
        for event in demo.events
        if event.camera == "yard" and not is_generic_label(event.label)
    ]
    assert [event.label for event in actions] == [label for label, *_ in demo.acted[:5]]
    for event, (_, start, end) in zip(actions, demo.acted, strict=False):
        assert (event.start, event.end) == pytest.approx((start, end), abs=0.6)
    _, start, end = demo.acted[-1]
    (fall,) = [event for event in demo.events if event.label == "Fall"]
    assert (fall.camera, fall.sure) == ("kitchen", True)
    assert fall.start < end
    assert start < fall.end
    assert fall.down > 4


def test_predict_crops_a_large_frame_as_scan_does(yard):
    sitting = [frame.rgb() for frame in read_frames(yard) if 5 < frame.time < 9.5]
    assert nightmoves.predict(sitting, fps=15).label == "Sit"


def test_events_arrive_before_the_video_is_over(yard):
    steps = []
    scan = nightmoves.scan(
        yard, start=datetime(2027, 1, 2, 23, 59, 59), progress=lambda *step: steps.append(step)
    )
    assert next(scan).clock == "2027-01-02T23:59:59"
    assert len(steps) < 15 * 6


def test_a_sideways_camera_gives_the_upright_events_with_rotate(run_command, yard, tmp_path):
    images = [frame.rgb() for frame in read_frames(yard) if frame.time < 5]
    upright = encode_video(tmp_path / "upright.mp4", images, fps=15)
    sideways = encode_video(
        tmp_path / "sideways.mp4", [*np.rot90(images, 1, (1, 2)).copy()], fps=15
    )
    expected = run_command("scan", upright, "--json").json[0]
    actual = run_command("scan", sideways, "--json", "--rotate", "90", "--out", tmp_path / "out")
    assert actual.json[0]["label"] == expected["label"] == "Walk"
    assert actual.json[0]["box"] == pytest.approx(expected["box"], abs=12)
    thumbnail = cv2.imread(tmp_path / "out" / actual.json[0]["thumbnail"])
    assert thumbnail.shape[1] > thumbnail.shape[0]


def test_a_directory_resumes_and_goes_on_past_a_bad_file(
    run_command, clips_directory, tmp_path, monkeypatch
):
    directory = shutil.copytree(clips_directory / "Jump", tmp_path / "in")
    next(directory.iterdir()).rename(directory / "gate_20270102_231500.mp4")
    (directory / "bad.mp4").touch()
    arguments = ("scan", directory, "--json", "--out", directory / "report")
    first = run_command(*arguments)
    assert first.status == 1
    assert set(first.json[0]) == {"video", "error"}
    assert first.json[1]["clock"].startswith("2027-01-02T23:15:0")
    assert {"video", "start", "end", "label", "score", "sure", "track", "box"} <= set(first.json[1])
    monkeypatch.delattr(Analyzer, "push")
    assert run_command(*arguments).json == first.json
    assert len((directory / "report/events.jsonl").read_text().splitlines()) == len(first.json) - 1


def test_exported_clips_and_a_corrected_table_feed_training(yard, tmp_path):
    list(nightmoves.scan(yard, out=tmp_path / "out", export=tmp_path / "clips"))
    assert nightmoves.evaluate(tmp_path / "clips").top1 >= 0.8
    with (tmp_path / "out/events.csv").open() as file:
        rows = [[cell.replace("Sit", "Slump") for cell in row] for row in csv.reader(file)]
    with (tmp_path / "fixed.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    assert len(nightmoves.build_dataset(tmp_path / "fixed.csv", tmp_path / "built")) == 5
    assert nightmoves.predict(next(tmp_path.glob("built/Slump/*"))).label == "Sit"
