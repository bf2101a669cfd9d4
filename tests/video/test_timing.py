"""Frames keep their true times, whatever a recorder did to the timestamps."""

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import create_indexed_images, create_texture, encode_video, gray_to_rgb, remux_video

import nightmoves
from nightmoves.core.parallel import ignore_progress
from nightmoves.training.loading import load_clips, read_cached
from nightmoves.video.reader import VideoReader, read_frames
from nightmoves.video.source import VideoSource
from nightmoves.video.timing import LiveClock, TimestampNormalizer, repair_outlier_timestamps


def read_times(path):
    with VideoReader(path) as video:
        return [frame.time for frame in video], video.warning


def shift_packets(source, target, get_shifts):
    """Every stream, with each packet presented and dts_shift `get_shifts(index)` seconds later."""
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        streams = [new.add_stream_from_template(stream) for stream in old.streams]
        for index, packet in enumerate(packet for packet in old.demux() if packet.size):
            pts_shift, dts_shift = (round(shift / packet.time_base) for shift in get_shifts(index))
            packet.pts, packet.dts = packet.pts + pts_shift, packet.dts + dts_shift
            packet.stream = streams[packet.stream_index]
            new.mux(packet)
    return target


def concatenate_clips(tmp_path, first_at, second_at, **settings):
    clip = encode_video(tmp_path / "clip.mp4", create_indexed_images(20), fps=10, **settings)
    parts = [
        shift_packets(clip, tmp_path / "part.ts", lambda _, at=at: (at, at)).read_bytes()
        for at in (first_at, second_at)
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    return tmp_path / "joined.ts"


def test_a_gap_in_a_transport_stream_stays(tmp_path):
    times, warning = read_times(concatenate_clips(tmp_path, 1, 303))
    assert times == pytest.approx([*np.arange(20) / 10, *(302 + np.arange(20) / 10)])
    assert warning is None


def test_a_clock_that_restarts_is_not_taken_for_one_that_wraps(tmp_path):
    assert read_times(concatenate_clips(tmp_path, 5000, 1)) == (
        pytest.approx(np.arange(40) / 10),
        None,
    )


@pytest.mark.parametrize(("first_at", "second_at", "end"), [(1, 303, 304), (5000, 1, 4)])
def test_audio_stays_in_sync(tmp_path, first_at, second_at, end):
    nightmoves.enhance_files(
        concatenate_clips(tmp_path, first_at, second_at, audio_codec="aac"),
        tmp_path / "out.mkv",
        "gic",
    )
    with av.open(str(tmp_path / "out.mkv")) as out:
        last = {p.stream.type: float(p.pts * p.time_base) for p in out.demux() if p.size}
    assert last == pytest.approx({"video": end, "audio": end}, abs=0.15)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
@pytest.mark.parametrize("outlier_index", [3, 15])
def test_one_outlier_timestamp_moves_no_frame(tmp_path, suffix, outlier_index):
    clip = encode_video(tmp_path / "clip.mp4", create_indexed_images(), fps=10)
    path = shift_packets(
        clip, tmp_path / f"a{suffix}", lambda index: (9800 * (index == outlier_index), 0)
    )
    assert read_times(path) == (pytest.approx(np.arange(30) / 10), None)


def test_the_33_bit_clock_wraps_unnoticed(tmp_path):
    clip = encode_video(tmp_path / "clip.mp4", create_indexed_images(60), fps=10)
    path = remux_video(clip, tmp_path / "a.ts", shift_seconds=2**33 / 90_000 - 3)
    assert read_times(path) == (pytest.approx(np.arange(60) / 10), None)


def test_bytes_lost_from_a_transport_stream_are_still_reported(tmp_path):
    path = encode_video(
        tmp_path / "a.ts", [gray_to_rgb(create_texture(120, 160, seed)) for seed in range(20)]
    )
    data = path.read_bytes()
    path.write_bytes(data[: 188 * 200] + data[188 * 204 :])
    assert "damaged" in read_times(path)[1]


@given(st.lists(st.none() | st.floats(-1e5, 1e5), max_size=30), st.booleans())
def test_times_rise_and_no_frame_is_lost(timestamps, wraps):
    clock = TimestampNormalizer(0.04, wraps=wraps)
    repaired = list(repair_outlier_timestamps(zip(timestamps, range(30), strict=False), 0.04))
    assert [index for _, index in repaired] == list(range(len(timestamps)))
    assert (np.diff([clock.normalize_timestamp(timestamp) for timestamp, _ in repaired]) > 0).all()


def test_a_live_clock_follows_the_arrival_times_through_drift_and_jumps():
    clock, arrivals = LiveClock(0.0), np.arange(0, 86_400, 2.0)
    timestamps = arrivals * 1.0001 + 3600 * (arrivals > 1000) - np.clip(arrivals - 5000, 0, 12)
    times = np.array(list(map(clock.normalize_timestamp, timestamps, arrivals, strict=True)))
    assert np.abs(times - arrivals)[(arrivals < 5000) | (arrivals > 5020)].max() < 0.01


JPEG = {
    "codec": "mjpeg",
    "pixel_format": "yuvj420p",
    "full_range": True,
    "options": {"qmin": "1", "qmax": "1"},
}


def encode_raw(path, images):
    if path.suffix == ".mjpg":
        return encode_video(path, images, **JPEG)
    options = {"x265-params": "vui-timing-info=0:log-level=0:pools=1", "crf": "8"}
    return encode_video(path, images, codec="libx265", options=options)


@pytest.mark.parametrize("name", ["a.mjpg", "a.265"])
def test_a_raw_stream_takes_the_rate_that_is_given(tmp_path, name):
    path = encode_raw(tmp_path / name, create_indexed_images())
    assert read_times(VideoSource.from_address(path, 7.5)) == (
        pytest.approx(np.arange(30) / 7.5),
        None,
    )
    assert "frame rate is unknown" in read_times(path)[1]


def test_the_given_rate_does_not_overrule_timestamps(tmp_path):
    path = encode_video(tmp_path / "a.mp4", create_indexed_images())
    assert read_times(VideoSource.from_address(path, 5))[0] == pytest.approx(np.arange(30) / 30)


@pytest.fixture(scope="module")
def raw_clip(clips_directory, tmp_path_factory):
    """Raw MJPEG of 15 fps in a class directory. With timestamps, the model is sure of it."""
    directory = tmp_path_factory.mktemp("raw")
    for clip in sorted(clips_directory.glob("*/*.mp4")):
        images = [frame.rgb() for frame in read_frames(clip)]
        timed = encode_video(tmp_path_factory.mktemp("timed") / "a.mkv", images, fps=15, **JPEG)
        if nightmoves.predict(timed).sure:
            return encode_raw(directory / clip.parent.name / "a.mjpg", images)
    pytest.fail("the model is sure of no clip")


def test_no_answer_is_sure_until_the_rate_is_known(run_command, raw_clip):
    guessed, given = (
        run_command("predict", raw_clip, "--json", *more) for more in ([], ["--fps", 15])
    )
    assert (guessed.json[0]["sure"], given.json[0]["sure"]) == (False, True)
    assert ("--fps" in guessed.err, given.err) == (True, "")
    assert run_command("predict", raw_clip, "--fps", 0).status == 2


def test_every_command_takes_the_rate(run_command, raw_clip, tmp_path):
    (tmp_path / "table.csv").write_text(f"video,start,end,label\n{raw_clip},0,1,Walk\n")
    for arguments in (
        ["evaluate", raw_clip.parents[1]],
        ["dataset", "check", raw_clip.parents[1]],
        ["dataset", "build", tmp_path / "table.csv", "--out", tmp_path / "built"],
        ["explain", raw_clip, "--out", tmp_path / "cam.mp4"],
        ["enhance", raw_clip, tmp_path / "bright.mp4"],
        ["darken", raw_clip, tmp_path / "dark.mp4"],
        ["stats", raw_clip],
    ):
        assert "frame rate is unknown" in run_command(*arguments).err, arguments
        result = run_command(*arguments, "--fps", 15, "--overwrite")
        assert (result.status, result.err.count("warning")) == (0, 0), arguments
    for name in ("cam.mp4", "bright.mp4", "dark.mp4"):
        assert read_times(tmp_path / name)[0][15] == pytest.approx(1)


def test_training_reads_a_raw_clip_at_the_given_rate(raw_clip):
    def read_rate(source):
        return read_cached(source, lambda video: float(video.fps), "rate", None)

    for fps in (15, 5):
        clips = nightmoves.Data(raw_clip.parents[1], fps=fps).list_clips("train")
        assert [clip.value for clip in load_clips(clips, read_rate, ignore_progress)[0]] == [fps]
