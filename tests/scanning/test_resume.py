"""Whatever happens between two scans, each event is listed once and no work is lost."""

import csv
import json
import re
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from flashes import get_frame_label, write_test_video
from media import create_texture, encode_video, gray_to_rgb
from servers import run_http_server

import nightmoves
from nightmoves.core import parallel
from nightmoves.datasets.source import Data
from nightmoves.events.analyzer import Analyzer
from nightmoves.scanning import file_source, files
from nightmoves.store import Store
from nightmoves.video.reader import read_frames


@pytest.fixture
def night_directory(fake_event_finder):
    write_test_video(Path("night/a.mp4"), 6, ("Walk", 1, 2), ("Motion", 3, 4))
    write_test_video(Path("night/b.mp4"), 4, ("Run", 1.2, 3))
    return Path("night")


def run_scan(*sources, **options):
    return list(nightmoves.scan(sources, **options))


def read_rows(out="out"):
    with Path(out, "events.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def read_page_data(out="out"):
    return json.loads(
        re.search('id="data">(.*?)</script>', Path(out, "report.html").read_text())[1]
    )


def list_exported_labels(directory="clips"):
    return sorted(path.parent.name for path in Path(directory).glob("*/*.mp4"))


def test_renamed_footage_is_not_read_or_counted_again(
    night_directory, fake_event_finder, tmp_path, monkeypatch
):
    ids = [event.id for event in run_scan(night_directory, out="out")]
    night_directory.rename("tuesday")
    monkeypatch.chdir("tuesday")
    Path("b.mp4").rename("c.mp4")
    assert [event.id for event in run_scan(".", out="../out")] == ids
    assert len(fake_event_finder.frame_times_by_call) == 2
    assert [Path(row["video"]) for row in read_rows("../out")] == [
        tmp_path / "tuesday" / name for name in ("a.mp4", "a.mp4", "c.mp4")
    ]
    assert sorted(path.name for path in Path("../out/subtitles").iterdir()) == ["a.vtt", "c.vtt"]
    assert [event.id for event in run_scan(".")] == ids


def test_a_later_scan_from_elsewhere_keeps_paths_and_failures(night_directory, monkeypatch):
    Path("night/bad.mp4").write_text("no video")
    run_scan(night_directory, out="out")
    monkeypatch.chdir(write_test_video(Path("other/z.mp4"), 2, ("Fall", 0.5, 1.5)).parent)
    shutil.copy("../night/bad.mp4", "worse.mp4")
    run_scan(".", out="../out")
    assert [Path(row["video"]).is_file() for row in read_rows("../out")] == [True] * 4
    assert [problem["name"] for problem in read_page_data("../out")["problems"]] == [
        "night/bad.mp4",
        "worse.mp4",
    ]
    write_test_video(Path("../night/bad.mp4"), 1)
    run_scan("../night", out="../out")
    assert [problem["name"] for problem in read_page_data("../out")["problems"]] == ["worse.mp4"]


def test_the_output_of_other_scans_is_not_footage(night_directory):
    run_scan(".", out="rep1", export="clips")
    assert len(run_scan(".", out="rep2")) == 3
    assert len(run_scan("clips")) == 3


def test_every_source_has_its_own_subtitles(fake_event_finder):
    names = ["cam.mp4", "cam.mkv", "cam-2.mp4", "a/x.mp4", "b/x.mp4"]
    for index, name in enumerate(names):
        write_test_video(Path("in", name), 7, ("Walk", index + 1, index + 2))
    run_scan("in", out="out")
    cues = {path.name: path.read_text()[8:16] for path in Path("out/subtitles").iterdir()}
    assert sorted(cues.values()) == [f"00:00:0{second}" for second in range(1, 6)]
    assert [cues[f"{name}.vtt"][-1] for name in ("cam.mp4", "cam.mkv", "cam-2")] == [*"123"]


def test_overwrite_clears_only_its_own_files_and_keeps_corrections(night_directory):
    walk, *_ = run_scan(night_directory, out="out")
    user_files = [
        Path("out", name) for name in ("records/x.jsonl", "media/x.mp4", "subtitles/x.vtt")
    ]
    for path in user_files:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    Path("out/events.csv").write_text(Path("out/events.csv").read_text().replace("Walk", "Limp"))
    again = run_scan("night/a.mp4", out="out", classes="Run", overwrite=True)
    assert [(event.label, event.id == walk.id) for event in again] == [("Limp", 1), ("Motion", 0)]
    assert [path.read_text() for path in user_files] == ["mine"] * 3
    assert not [*Path("out/media").glob("b_*"), *Path("out/subtitles").glob("b.*")]


def test_ctrl_c_leaves_a_page_that_says_what_was_not_read(
    night_directory, fake_event_finder, monkeypatch
):
    monkeypatch.setattr(parallel, "get_core_count", lambda: 1)
    fake_event_finder.interrupt_after = 25
    with pytest.raises(KeyboardInterrupt):
        run_scan(night_directory, out="out")
    assert read_page_data()["fileCounts"] == {"reading": 1, "waiting": 1}
    (first,) = read_rows()
    assert [event.label for event in run_scan(night_directory, out="out")] == [
        "Walk",
        "Motion",
        "Run",
    ]
    assert (len(read_rows()), read_rows()[0]["id"], read_page_data()["fileCounts"]) == (
        3,
        first["id"],
        {"finished": 2},
    )


@pytest.mark.parametrize("out", ["out", None])
def test_an_export_keeps_what_the_user_moved_and_deleted(night_directory, out):
    run_scan(night_directory, out=out, export="clips")
    assert list_exported_labels() == ["Motion", "Run", "Walk"]
    Path("clips/Walk").rename("clips/Limp")
    shutil.rmtree("clips/Run")
    run_scan(night_directory.rename("renamed"), out=out, export="clips")
    assert list_exported_labels() == ["Limp", "Motion"]
    assert [clip.label for clip in Data("clips").list_clips("train")] == ["Limp"]
    run_scan("renamed", out=out, export="clips", overwrite=True)
    assert list_exported_labels() == ["Limp", "Motion", "Run"]
    assert not list(Path("clips").glob(".nightmoves-draft*"))


def test_a_new_export_of_a_finished_scan_has_the_corrected_labels(
    night_directory, fake_event_finder
):
    walk, motion, _ = run_scan(night_directory, out="out")
    with Store.open("out") as store:
        store.events.review_event(walk.id, "corrected", label="Limp")
        store.events.review_event(motion.id, "dismissed")
    run_scan(night_directory, out="out", export="clips")
    assert (list_exported_labels(), len(fake_event_finder.frame_times_by_call)) == (
        ["Limp", "Run"],
        2,
    )


def test_only_chooses_what_is_listed_and_loses_nothing(
    run_command, night_directory, fake_event_finder
):
    result = run_command("scan", night_directory, "--out", "out", "--only", "run,motion")
    assert re.findall(r"\.\d (.*), for", result.out) == ["Motion 40%", "Run 40% (not sure)"]
    assert [row["label"] for row in read_rows()] == ["Motion", "Run"]
    Path("out/events.csv").write_text(Path("out/events.csv").read_text().replace("Run", "Jog"))
    lines = run_command("scan", night_directory, "--out", "out", "--json").json
    assert [(line["label"], line["camera"]) for line in lines] == [
        ("Walk", "a"),
        ("Motion", "a"),
        ("Jog", "b"),
    ]
    assert len(fake_event_finder.frame_times_by_call) == 2
    assert run_command("scan", night_directory, "--only", "Swim").status == 2


def write_segment(second, *flashes):
    return write_test_video(
        Path(f"night/gate_20270102_2315{second:02}.mp4"), 5, *flashes, background_level=10 + second
    )


def test_an_event_across_two_segments_is_one_event(fake_event_finder):
    (
        write_segment(0),
        write_segment(5, ("Walk", 4, 5)),
        write_segment(10, ("Walk", 0, 1.5), ("Run", 3, 4)),
    )
    events = run_scan("night", out="out")
    assert [(Path(e.video).stem[-2:], e.start, e.end, e.clock[-2:]) for e in events] == [
        ("05", 4, 6.5, "09"),
        ("10", 3, 4, "13"),
    ]
    assert {event.camera for event in events} == {"gate"}
    (row,) = read_page_data()["rows"]
    assert [round(end - start) for start, end in row["spans"]] == [15]
    labels = [
        get_frame_label(frame)
        for frame in read_frames(Path("out", read_page_data()["events"][0]["original"]))
    ]
    assert labels[:64] == [None] * 30 + ["Walk"] * 25 + [None] * 9


def test_a_new_segment_completes_the_event_that_the_last_one_cut_short(fake_event_finder):
    write_segment(0, ("Fall", 1, 2)), write_segment(5, ("Walk", 4, 5))
    before = run_scan("night", out="out")
    write_segment(10, ("Walk", 0, 3))
    after = run_scan("night", out="out")
    assert [(e.id, e.end) for e in after] == [(before[0].id, 2), (before[1].id, 8)]
    assert (len(read_rows()), fake_event_finder.frame_times_by_call[1][0]) == (2, 5)


def test_a_long_recording_resumes_near_where_it_stopped(fake_event_finder, monkeypatch):
    monkeypatch.setattr(files, "MAX_EVENT_DELAY_SECONDS", 4)
    (
        write_segment(0),
        write_segment(5, ("Walk", 4, 5)),
        write_segment(10, ("Walk", 0, 3)),
        write_segment(15),
        write_segment(20),
    )
    fake_event_finder.interrupt_after = 170
    with pytest.raises(KeyboardInterrupt):
        run_scan("night", out="out")
    assert [(event.start, event.end) for event in run_scan("night", out="out")] == [(4, 8)]
    assert (len(read_rows()), fake_event_finder.frame_times_by_call[1][0]) == (1, 10)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts", "large.ts"])
def test_an_excerpt_shows_the_whole_event_from_three_seconds_before(
    fake_event_finder, name, monkeypatch
):
    monkeypatch.setattr(file_source, "_MAX_REREAD_BYTES", 0 if name == "large.ts" else 1e9)
    run_scan(write_test_video(Path(name), 20, ("Run", 11.3, 17)), out="out")
    (event,) = read_page_data()["events"]
    frames = list(read_frames(Path("out", event["original"])))
    during = [event["excerptStart"] + frame.time for frame in frames if get_frame_label(frame)]
    assert (event["excerptStart"], during[0], during[-1]) == pytest.approx(
        (8.3, 11.3, 16.9), abs=0.11
    )
    assert (
        next(read_frames(Path("out", event["excerpt"]))).rgb().mean() > 4 * frames[0].rgb().mean()
    )


def test_a_file_behind_a_url_is_scanned_once_and_counted_once(fake_event_finder, tmp_path):
    write_test_video(Path("site/a.ts"), 4, ("Walk", 1, 2))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        runs = [
            run_scan(f"http://127.0.0.1:{server.server_port}/a.ts", out="out") for _ in range(2)
        ]
        server.shutdown()
    assert runs[0] == runs[1]
    assert [(row["start"], row["clock"]) for row in read_rows()] == [("1.0", "")]


def test_a_raw_stream_is_sure_only_with_its_rate(fake_event_finder):
    path = Path("raw.mjpeg")
    images = [
        frame.rgb() for frame in read_frames(write_test_video(Path("a.mp4"), 3, ("Walk", 1, 2)))
    ]
    encode_video(path, images, codec="mjpeg", pixel_format="yuvj420p", full_range=True)
    assert [(e.start, e.sure) for fps in (None, 10) for e in run_scan(path, fps=fps)] == [
        (0.4, False),
        (1, True),
    ]


def test_a_fall_is_stored_while_the_person_is_down_and_listed_once(fake_event_finder):
    snapshots, down_seconds = [], iter([0.5, 2, 30, 41])

    def set_down(event):
        with Store.open("out") as store:
            snapshots.append(
                [(s.event.down, bool(s.media.excerpt)) for s in store.events.list_events()]
            )
        return replace(event, end=2, down=next(down_seconds))

    fake_event_finder.edit_event = set_down
    (event,) = run_scan(write_test_video(Path("a.mp4"), 4, ("Fall", 1, 2)), out="out")
    assert snapshots == [[], [], [(2, True)], [(30, True)]]
    assert [(row["id"], row["down"]) for row in read_rows()] == [(event.id, "41")]
    assert Path("out", event.excerpt).is_file()


def test_a_url_that_serves_new_footage_keeps_the_earlier_events(fake_event_finder):
    def respond(request):
        data = Path("night.ts").read_bytes()
        request.begin(Content_Length=len(data))
        request.wfile.write(data)

    with run_http_server(respond) as server:
        for label, level in (("Walk", 10), ("Run", 20)):
            write_test_video(Path("night.ts"), 3, (label, 1, 2), background_level=level)
            run_scan(f"http://{server.host}/night.ts", out="out")
    assert [row["label"] for row in read_rows()] == ["Walk", "Run"]


def test_a_failed_cluster_job_is_reported_and_stored(night_directory, monkeypatch):
    def map_jobs(job, batches, *_):
        return iter([nightmoves.Failure("night/a.mp4", "the share is gone"), job(batches[1])])

    monkeypatch.setattr(files, "map_files", map_jobs)
    failure, event = run_scan(night_directory, out="out", ray="cluster")
    assert (failure.error, event.label) == ("the share is gone", "Run")
    assert Path("out", event.excerpt).is_file()
    assert read_page_data()["fileCounts"] == {"failed": 1, "finished": 1}


def test_the_timezone_option_applies_to_the_times_in_file_names(fake_event_finder, run_command):
    write_segment(0, ("Walk", 1, 2))
    (line,) = run_command("scan", "night", "--json", "--timezone", "Asia/Tokyo").json
    assert line["clock"] == "2027-01-02T23:15:01+09:00"
    assert "IANA" in run_command("scan", "night", "--timezone", "Tokyo").err


def test_an_interrupted_scan_with_skipping_resumes_to_the_same_events(tmp_path, monkeypatch):
    """With the real analyzer. A block crosses in one group of pictures of each of two files."""
    rng, fps = np.random.default_rng(0), 10
    background = 30 + create_texture(180, 320) // 12
    noise = rng.normal(0, 2, (7, 180, 320))
    for index, crossing_start in enumerate((142, 122)):
        images = []
        for frame_index in range(20 * fps):
            image = background + noise[rng.integers(len(noise))]
            if 0 <= (step := frame_index - crossing_start) < 16:
                image[60:130, 60 + 10 * step :][:, :25] += 25
            images.append(gray_to_rgb(image.astype(np.uint8)))
        options = {"crf": "23", "g": "20", "sc_threshold": "0", "b_strategy": "0"}
        path = tmp_path / f"night/gate_20270102_2315{20 * index:02}.mp4"
        encode_video(path, images, fps=fps, options=options)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(files, "MAX_EVENT_DELAY_SECONDS", 0)

    def push_until_interrupted(analyzer, frame):
        if frame.time > 39:
            raise KeyboardInterrupt
        return push(analyzer, frame)

    push, steps = Analyzer.push, []
    events = run_scan("night", progress=lambda *step: steps.append(step))
    expected = [(event.video, round(event.start), event.label) for event in events]
    assert [start for _, start, _ in expected] == [14, 12]
    assert len(steps) < 0.75 * 40 * fps
    with monkeypatch.context() as patch:
        patch.setattr(Analyzer, "push", push_until_interrupted)
        with pytest.raises(KeyboardInterrupt):
            run_scan("night", out="out")
    assert read_page_data()["fileCounts"] == {"finished": 1, "reading": 1}
    assert [(e.video, round(e.start), e.label) for e in run_scan("night", out="out")] == expected
    assert len(read_rows()) == 2
