"""Segments that are one recording."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from media import create_indexed_images, encode_video

from nightmoves.video.recordings import group_recordings


def write_segments(directory, *names):
    return [
        encode_video(directory / f"{name}.mp4", create_indexed_images(), fps=10) for name in names
    ]


def test_consecutive_segments_are_one_recording(tmp_path):
    paths = write_segments(tmp_path, "20270102/a_235957", "20270103/a_000000", "20270103/a_000003")
    [recording] = group_recordings(paths[::-1])
    assert [segment.path for segment in recording.segments] == paths
    assert [segment.offset for segment in recording.segments] == pytest.approx([0, 3, 6])
    assert (recording.camera, recording.start) == ("a", datetime(2027, 1, 2, 23, 59, 57))


def test_segments_are_joined_across_daylight_saving_in_the_given_zone(tmp_path):
    paths = write_segments(tmp_path, "a_20270314_015958", "a_20270314_030001")
    [recording] = group_recordings(paths, timezone=ZoneInfo("America/New_York"))
    assert recording.segments[1].start.isoformat() == "2027-03-14T03:00:01-04:00"


def test_numbered_files_belong_to_the_camera_of_their_directory(tmp_path):
    recordings = group_recordings(write_segments(tmp_path, "front/00001", "front/00002"))
    assert [(r.camera, r.start) for r in recordings] == [("front", None)] * 2


@pytest.mark.parametrize(
    "names",
    [
        ("clip_1", "clip_2"),
        ("a_20270102_231500", "b_20270102_231503"),
        ("a_20270102_231500", "a_20270102_231600"),
        ("20270102_231500_ch1", "20270102_231503_ch2"),
        ("gate/a_20270102_231500", "yard/a_20270102_231503"),
    ],
)
def test_files_with_nothing_to_link_them_stay_apart(tmp_path, names):
    assert [
        len(recording.segments) for recording in group_recordings(write_segments(tmp_path, *names))
    ] == [1, 1]


def test_two_cameras_with_the_same_file_names_are_distinguished(tmp_path):
    paths = write_segments(tmp_path, "gate/ch1_20270102_231500", "yard/ch1_20270102_231501")
    assert [recording.camera for recording in group_recordings(paths)] == ["gate/ch1", "yard/ch1"]


def test_an_unreadable_segment_is_a_recording_of_its_own(tmp_path):
    paths = write_segments(tmp_path, *(f"a_20270102_23150{second}" for second in (0, 3, 6)))
    paths[1].write_bytes(b"")
    assert [r.segments[0].path for r in group_recordings(paths)] == paths
