"""`dataset build`"""

import numpy as np
import pytest
from media import create_indexed_images, encode_video

import nightmoves
from nightmoves.datasets.temporal_annotations import parse_seconds, read_temporal_annotations
from nightmoves.video.reader import read_frames


def read_source_indices(path):
    """Return the index in `create_indexed_images` of each frame of a 320×240 clip."""
    return [round((int(frame.rgb()[120, 160, 0]) - 20) / 3) for frame in read_frames(path)]


def test_build_cuts_the_annotated_frames(run_command, tmp_path):
    encode_video(tmp_path / "raw/yard.mkv", create_indexed_images(60, size=(128, 48)), fps=10)
    (tmp_path / "times.csv").write_text(
        "Video;Start;End;Label;Group\nyard.mkv;1,0;0:02;Fall;Ann B\nyard.mkv;1,5;3;fall;Ann B\n"
        "yard.mkv;5;6,2;Sit;\nyard.mkv;8;9;Sit;\n"
    )
    result = run_command("dataset", "build", tmp_path / "times.csv", "--out", tmp_path / "set")
    assert result.status == 1
    assert "line 5 ends at 9 s, the video at 6.0 s" in result.err
    paths = [clip.path for clip in nightmoves.Data(tmp_path / "set").list_clips("train")]
    expected_names = ["Fall_ann-b_1.mp4", "Fall_ann-b_2.mp4", "Sit_yard_1.mp4"]
    assert [path.name for path in paths] == expected_names
    assert [frame.time for frame in read_frames(paths[0])] == pytest.approx(np.arange(30) / 30)
    assert read_source_indices(paths[0]) == [10 + index // 3 for index in range(30)]
    image = nightmoves.read_video(paths[0])[0]
    assert image.shape == (240, 320, 3)
    assert (image[:, 160, 0] > 10).sum() == 120  # letterboxing keeps the aspect ratio


@pytest.mark.parametrize(
    "stems",
    [
        "gate_20270102_235958 gate_20270102_235959 gate_20270103_000000 yard_20270103_000001",
        "2027-01-02/23/a/59.58 2027-01-02/23/a/59.59 2027-01-03/00/a/00.00 2027-01-03/00/b/00.01",
    ],
)
def test_a_row_continues_into_the_next_segments_of_its_camera(tmp_path, stems):
    names = [f"{stem}.mp4" for stem in stems.split()]
    for second, name in enumerate(names):
        encode_video(tmp_path / name, create_indexed_images(40)[10 * second :][:10], fps=10)
    table = tmp_path / "times.csv"
    table.write_text(f"video,start,end,label\n{names[0]},0.5,2.5,Fall\n{names[0]},2,3.9,Sit\n")
    clip_path, failure = nightmoves.build_dataset(table, tmp_path / "set")
    assert read_source_indices(clip_path) == [5 + index // 3 for index in range(60)]
    assert failure.error == "line 3 ends at 3.9 s, the video at 3.0 s"


def test_built_clips_keep_their_groups_across_classes(tmp_path):
    encode_video(tmp_path / "a.mp4", create_indexed_images(6))
    rows = [f"a.mp4,0,0.1,{label},{group}\n" for label in ("Fall", "Run") for group in ("Ann B", 1)]
    (tmp_path / "t.csv").write_text("video,start,end,label,group\n" + "".join(rows))
    nightmoves.build_dataset(tmp_path / "t.csv", tmp_path / "set")
    clips = nightmoves.Data(tmp_path / "set").list_clips("train")
    assert [clip.group for clip in clips] == ["ann-b", "group-1"] * 2


@pytest.mark.parametrize("row", ["a.mp4,2,1,A", "a.mp4,x,1,A", "a.mp4,0,1,../A", "a.mp4,0,999,A"])
def test_invalid_rows_are_rejected_before_writing(run_command, tmp_path, row):
    (tmp_path / "t.csv").write_text(f"video,start,end,label\n{row}\n")
    result = run_command("dataset", "build", tmp_path / "t.csv", "--out", tmp_path / "set")
    assert result.status == 2
    assert "t.csv, line 2" in result.err
    assert not (tmp_path / "set").exists()


@pytest.mark.parametrize("order", [1, -1])
def test_rows_of_replaced_footage_are_skipped(tmp_path, caplog, order):
    rows = ["night.mp4 (replaced),0.5,1.5,Fall", "night.mp4,2.5,3.5,Walk"][::order]
    (tmp_path / "events.csv").write_text("\n".join(["video,start,end,label", *rows]))
    (annotation,) = read_temporal_annotations(tmp_path / "events.csv", tmp_path)
    assert (annotation.video.name, annotation.label) == ("night.mp4", "Walk")
    assert "skipped 1 rows whose video has been replaced" in caplog.text


@pytest.mark.parametrize("cell", ["75.5", "75,5", "1:15.5", "00:01:15,500", "75.50 s"])
def test_time_formats(cell):
    assert parse_seconds(cell) == 75.5


@pytest.mark.parametrize("cell", ["1,234.25", "1.234,25", "1\xa0234,25"])
def test_times_with_a_thousands_separator(cell):
    assert parse_seconds(cell) == 1234.25


@pytest.mark.parametrize("cell", ["1,234", "1,234,567", "1.234.567", "-3", "", "nan", "1:2:3:4"])
def test_ambiguous_and_invalid_times_are_rejected(cell):
    with pytest.raises(ValueError, match="write"):
        parse_seconds(cell)
