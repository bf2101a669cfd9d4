import numpy as np
import pytest
from media import create_indexed_images, create_sliding_square_images, encode_video

from nightmoves.video import ring_buffer
from nightmoves.video.frames import ArrayFrame
from nightmoves.video.reader import VideoReader
from nightmoves.video.ring_buffer import FrameRingBuffer

# At 2 fps, these are 105 s.
IMAGES = create_sliding_square_images(1 + np.sin(np.arange(210) / 5))
X264_OPTIONS = {"g": "8", "sc_threshold": "0", "b_strategy": "0"}


def fill_buffer(buffer, path, offset_seconds=0):
    """Returns each frame's luma by its time."""
    with VideoReader(path, offset_seconds=offset_seconds) as reader:
        reader.on_packet = buffer.add_packet
        lumas = {}
        for frame in reader:
            buffer.add_frame(frame)
            lumas[frame.time] = frame.luma(frame.size)
    return lumas


def assert_buffered(buffer, lumas, times, tolerance=0):
    frames = list(buffer.read_between(times[0], times[-1]))
    assert [frame.time for frame in frames] == list(times)
    for frame in frames:
        assert np.abs(frame.luma(frame.size) - lumas[frame.time]).mean() <= tolerance


@pytest.mark.parametrize(
    ("name", "parameters", "keyframe_tolerance"),
    [
        ("a.mp4", "open-gop=0", 0),
        ("a.h264", "open-gop=0", 0),
        ("a.ts", "open-gop=1", 0),
        ("a.ts", "intra-refresh=1:bframes=0", 1.5),
    ],
)
def test_it_holds_every_recent_frame_and_older_keyframes(
    tmp_path, name, parameters, keyframe_tolerance
):
    options = X264_OPTIONS | {"x264-params": parameters}
    buffer = FrameRingBuffer()
    lumas = fill_buffer(buffer, encode_video(tmp_path / name, IMAGES, fps=2, options=options))
    for start in (60, 62.5, 63.5):
        assert_buffered(buffer, lumas, np.arange(start, 105, 0.5))
    assert_buffered(buffer, lumas, np.arange(4, 30, 4), keyframe_tolerance)


def test_a_new_connection_may_repeat_timestamps_and_change_codec(tmp_path):
    buffer, lumas = FrameRingBuffer(), {}
    for index, codec in enumerate(["libx264", "libx264", "mpeg4"]):
        images = IMAGES[10 * index :][:10]
        path = encode_video(tmp_path / f"{index}.mp4", images, fps=2, codec=codec)
        lumas |= fill_buffer(buffer, path, 5 * index)
    assert_buffered(buffer, lumas, np.arange(2, 14, 0.5))


def test_frames_of_another_codec_are_kept_as_jpeg(tmp_path):
    buffer = FrameRingBuffer()
    lumas = fill_buffer(buffer, encode_video(tmp_path / "a.mkv", IMAGES, fps=2, codec="ffv1"))
    assert_buffered(buffer, lumas, np.arange(60, 105, 0.5), tolerance=1.5)
    assert_buffered(buffer, lumas, np.arange(0, 30), tolerance=1.5)


def test_a_large_array_is_shrunk_and_expires():
    buffer = FrameRingBuffer()
    buffer.add_frame(ArrayFrame(0, np.full((720, 1280, 3), (200, 60, 10), np.uint8)))
    (frame,) = buffer.read_between(0, 0)
    assert frame.size == (768, 432)
    assert frame.rgb()[9, 9].tolist() == pytest.approx((200, 60, 10), abs=2)
    for time, image in enumerate(create_indexed_images(3), 700):
        buffer.add_frame(ArrayFrame(time, image))
    assert [frame.time for frame in buffer.read_between(0, 701)] == [700, 701]


def test_a_gop_over_the_byte_limit_is_dropped_and_later_frames_are_kept(tmp_path, monkeypatch):
    path = encode_video(
        tmp_path / "a.mp4", IMAGES, options={"g": "999", "sc_threshold": "0"}, fps=8
    )
    monkeypatch.setattr(ring_buffer, "MAX_BYTES", path.stat().st_size // 2)
    buffer = FrameRingBuffer()
    lumas = fill_buffer(buffer, path)
    assert not list(buffer.read_between(0.1, 10))
    assert_buffered(buffer, lumas, list(lumas)[-2:], tolerance=1.5)
