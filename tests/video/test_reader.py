import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from media import (
    add_tone,
    create_indexed_images,
    create_sliding_square_images,
    create_texture,
    encode_video,
    gray_to_rgb,
    remux_video,
    truncate_file,
)

from nightmoves.core.errors import MediaError, UsageError
from nightmoves.core.geometry import Box
from nightmoves.models.appearance.config import ClipTransform
from nightmoves.models.appearance.frames import resample_images
from nightmoves.video import reader
from nightmoves.video.display import DisplayTransform
from nightmoves.video.reader import VideoReader, compute_fingerprint, read_frames
from nightmoves.video.source import VideoSource


def read_indices(path):
    return [round((frame.luma((4, 4)).mean() - 20) / 3) for frame in read_frames(path)]


def read_times(path):
    return [frame.time for frame in read_frames(path)]


@pytest.mark.parametrize("rotate", [0, 90, 180, -90])
@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_frames_are_turned_as_a_player_turns_them_and_then_by_rotate(
    tmp_path, quarter_turns, mirror, rotate
):
    image = create_texture(48, 64)
    path = encode_video(
        tmp_path / "a.mp4",
        [gray_to_rgb(image)] * 2,
        configure_stream=lambda stream: stream.set_display_rotation(
            90 * quarter_turns, hflip=mirror
        ),
    )
    displayed = np.rot90(image, quarter_turns)[:, :: -1 if mirror else 1].astype(float)
    displayed = np.rot90(displayed, -rotate // 90)
    frame = next(read_frames(VideoSource.from_address(path, rotate=rotate)))
    assert frame.size == displayed.shape[::-1]
    assert np.abs(frame.rgb()[..., 1] - displayed).mean() < 2
    assert np.abs(frame.luma(frame.size) - displayed).mean() < 2


@pytest.mark.parametrize("rotate", [35, -20, 125])
def test_any_angle_rotates_clockwise_and_keeps_the_corners(tmp_path, rotate):
    image = np.full((96, 128), 40, np.uint8)
    image[:12, -12:] = 240
    path = encode_video(tmp_path / "a.mp4", [gray_to_rgb(image)] * 2)
    frame = next(read_frames(VideoSource.from_address(path, rotate=rotate)))
    corner = complex(58, -42) * np.exp(1j * np.radians(rotate))  # from the centre, with y down
    expected = 0.5 + np.divide((corner.real, corner.imag), frame.size)
    for luma in (frame.rgb()[..., 1], frame.luma((90, 60)), frame.to_planes(frame.size).luma):
        position = (np.argwhere(luma > 140).mean(0) + 0.5) / luma.shape
        assert position[::-1] == pytest.approx(expected, abs=0.015)
    assert frame.luma(frame.size).sum() == pytest.approx(image.sum(), rel=0.03)
    assert frame.luma((2, 2), Box(0, 0, 4, 4)) == pytest.approx(0, abs=0.5)


def test_rotate_must_be_finite():
    with pytest.raises(UsageError, match="rotate must be a finite number"):
        VideoSource.from_address("a.mp4", rotate=float("nan"))


@pytest.mark.parametrize(
    ("pixels", "full_range", "codec"),
    [
        ("yuv420p", False, "libx264"),
        ("yuv420p", True, "libx264"),
        ("yuv420p10le", False, "libx264"),
        ("yuv420p10le", True, "libx264"),
        ("yuv422p", False, "ffv1"),
        ("yuvj420p", True, "mjpeg"),
        ("gray", True, "ffv1"),
        ("bgr0", True, "ffv1"),
    ],
)
def test_grey_10_reads_as_10(tmp_path, pixels, full_range, codec):
    grey = [np.full((48, 64, 3), 10, np.uint8)] * 2
    path = encode_video(
        tmp_path / "a.mkv", grey, pixel_format=pixels, full_range=full_range, codec=codec
    )
    frame = next(read_frames(path))
    assert frame.luma((8, 6)) == pytest.approx(10, abs=0.51)
    assert set(np.unique(frame.rgb()).tolist()) <= {10, 11}


def test_packed_webcam_frames(tmp_path):
    with av.open(str(tmp_path / "a.avi"), "w") as container:
        stream = container.add_stream("rawvideo", 30, width=64, height=48, pix_fmt="yuyv422")
        frame = av.VideoFrame.from_ndarray(np.full((48, 64, 2), (89, 128), np.uint8), "yuyv422")
        container.mux(stream.encode(frame))
    assert next(read_frames(tmp_path / "a.avi")).luma((8, 6)) == pytest.approx(85)


def test_ten_bits_reach_the_luma(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 30, width=64, height=48, pix_fmt="yuv420p10le")
        for level in range(100, 104):
            frame = av.VideoFrame(64, 48, "yuv420p10le")
            for plane, value in zip(frame.planes, (level, 512, 512), strict=True):
                plane.update(np.full(plane.buffer_size // 2, value, np.uint16))
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    levels = [frame.luma((4, 4)).mean() for frame in read_frames(tmp_path / "a.mkv")]
    assert np.diff(levels) == pytest.approx(255 / 876, rel=1e-3)


@pytest.mark.parametrize("colourspace", [1, 6])
def test_red_is_the_first_channel(tmp_path, colourspace):
    red = np.full((48, 64, 3), (220, 30, 10), np.uint8)
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 30, width=64, height=48)
        stream.cctx.colorspace = colourspace
        matrix = "ITU709" if colourspace == 1 else "ITU601"
        frame = av.VideoFrame.from_ndarray(red).reformat(format="yuv420p", dst_colorspace=matrix)
        container.mux(stream.encode(frame) + stream.encode(None))
    assert next(read_frames(tmp_path / "a.mp4")).rgb()[20, 20].tolist() == pytest.approx(
        (220, 30, 10), abs=3
    )


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".h264", ".flv"])
def test_every_container_gives_all_frames_from_time_zero(tmp_path, suffix):
    source = encode_video(tmp_path / "source.mp4", create_indexed_images())
    path = remux_video(
        source, tmp_path / f"a{suffix}", shift_seconds=5 * (suffix in (".ts", ".mkv"))
    )
    assert read_indices(path) == list(range(30))
    with VideoReader(path) as video:
        assert [frame.time for frame in video] == pytest.approx(np.arange(30) / 30, abs=2e-3)
    assert video.warning is None


def test_webm_without_a_duration(tmp_path):
    path = encode_video(
        tmp_path / "a.webm", create_indexed_images(), codec="libvpx", muxer_options={"live": "1"}
    )
    assert read_times(path) == pytest.approx(np.arange(30) / 30, abs=2e-3)


def test_variable_rate_keeps_its_times(tmp_path):
    timestamps = [n / 30 for n in range(60) if n < 30 or n % 5 == 0]
    with VideoReader(
        encode_video(tmp_path / "a.mp4", create_indexed_images(len(timestamps)), times=timestamps)
    ) as video:
        assert [frame.time for frame in video] == pytest.approx(timestamps)
    assert video.warning is None


def test_frames_cut_by_an_edit_list_are_not_shown(tmp_path):
    path = remux_video(
        encode_video(tmp_path / "a.mp4", create_indexed_images(60)),
        tmp_path / "b.mp4",
        shift_seconds=-0.5,
    )
    assert read_indices(path) == list(range(15, 60))
    with VideoReader(path) as video:
        assert next(iter(video)).time == 0


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("fps", [10, 25, 30, 60])
def test_skipping_unneeded_frames_changes_no_sampled_image(tmp_path, fps, threads):
    options = {"bf": "3", "b_strategy": "0", "b-pyramid": "none"}
    path = encode_video(
        tmp_path / "a.mp4",
        create_sliding_square_images(np.arange(60) / 60),
        fps=fps,
        options=options,
    )
    with VideoReader(path, threads=threads, needed_fps=15) as video:
        buffered = list(video)
    assert video.warning is None
    assert (len(buffered) < 60) == (fps > 15)
    sampled = [
        list(resample_images(frames, ClipTransform(fps=15)))
        for frames in (buffered, read_frames(path))
    ]
    assert np.array_equal(*sampled)


def test_xvid_with_b_frames_is_in_order(tmp_path):
    options = {"bf": "2", "qmin": "1", "qmax": "1"}
    path = encode_video(tmp_path / "a.avi", create_indexed_images(), codec="mpeg4", options=options)
    assert read_indices(path) == read_indices(path) == list(range(30))
    with VideoReader(path) as video:
        assert [frame.time for frame in video] == pytest.approx(np.arange(30) / 30)
    assert video.warning is None


@pytest.mark.parametrize(("size", "pixels"), [((426, 240), "yuv420p"), ((65, 49), "yuv444p")])
def test_unaligned_sizes_have_no_garbage(tmp_path, size, pixels):
    image = create_texture(size[1], size[0])
    frame = next(
        read_frames(encode_video(tmp_path / "a.mp4", [gray_to_rgb(image)], pixel_format=pixels))
    )
    assert np.abs(frame.luma(size) - image).max() < 8
    assert np.abs(frame.rgb() - gray_to_rgb(image).astype(int)).max() < 8


def test_a_buffered_4k_frame_is_smaller_and_shows_the_same(tmp_path):
    image = gray_to_rgb(cv2.resize(create_texture(90, 160), (3840, 2160)))
    frame = next(
        read_frames(encode_video(tmp_path / "a.mp4", [image], options={"preset": "ultrafast"}))
    )
    buffered, box = frame.copy_for_buffering(), Box(2000, 1000, 800, 600)
    assert (buffered.av_frame.width, buffered.size) == (1920, (3840, 2160))
    assert np.abs(buffered.luma((120, 90), box) - frame.luma((120, 90), box)).max() < 2


def test_wide_pixels_are_made_square(tmp_path):
    def set_wide_pixels(stream):
        stream.cctx.sample_aspect_ratio = Fraction(2)

    frame = next(
        read_frames(
            encode_video(
                tmp_path / "a.mp4", create_indexed_images(2), configure_stream=set_wide_pixels
            )
        )
    )
    assert frame.size == (128, 48)
    assert frame.rgb().shape == (48, 128, 3)


def test_joined_recordings_of_two_sizes_play_through(tmp_path):
    first = encode_video(tmp_path / "1.ts", create_indexed_images(20))
    second = encode_video(tmp_path / "2.ts", create_indexed_images(20, size=(96, 96)))
    joined = tmp_path / "joined.ts"
    joined.write_bytes(first.read_bytes() + second.read_bytes())
    displayed = [(frame.time, frame.rgb()) for frame in read_frames(joined)]
    assert [time for time, _ in displayed] == pytest.approx(np.arange(40) / 30, abs=1e-3)
    assert {image.shape for _, image in displayed} == {(48, 64, 3)}
    assert (displayed[-1][1][24, :, 0] > 0).sum() == 48  # the square stays square, between bars


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.mp4", {"muxer_options": {"movflags": "+faststart"}}),
        ("a.mkv", {}),
        ("a.avi", {"codec": "mpeg4"}),
    ],
)
def test_cut_off_recording_gives_its_start_and_a_warning(tmp_path, name, settings):
    noise = [gray_to_rgb(create_texture(120, 160, seed)) for seed in range(60)]
    with VideoReader(truncate_file(encode_video(tmp_path / name, noise, **settings), 0.6)) as video:
        read = [frame.time for frame in video]
    assert 10 < len(read) < 50
    assert f"ends at {read[-1] + 1 / 30:.2f} s" in video.warning


def test_files_without_images_name_their_cause(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("some words\n" * 300)
    truncate_file(
        encode_video(tmp_path / "no-index.mp4", create_sliding_square_images(np.arange(30) / 30)),
        0.5,
    )
    with av.open(str(tmp_path / "sound.mp4"), "w") as container:
        add_tone(container, container.add_stream("aac", 48000, layout="mono"), 1)
    for name, cause in {
        "empty.mp4": "empty",
        "notes.txt": "no video",
        "no-index.mp4": "cut off",
        "sound.mp4": "sound but no video",
        "absent.mp4": "no such file",
    }.items():
        with pytest.raises(MediaError, match=f"{name}: .*{cause}"):
            list(read_frames(tmp_path / name))


def test_frames_past_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_PIXELS", 1000)
    with pytest.raises(MediaError, match="64×48 frames exceed"):
        VideoReader(encode_video(tmp_path / "a.mp4", create_indexed_images(2)))


def test_leaving_a_threaded_reader_early_does_not_hang(tmp_path):
    path = truncate_file(
        encode_video(tmp_path / "a.ts", create_sliding_square_images(np.arange(60) / 30)), 0.3
    )
    script = f"""
import av, torchvision
from nightmoves.video.reader import VideoReader
av.logging.set_level(av.logging.DEBUG)
for _ in range(40):
    with VideoReader({str(path)!r}, threads=4) as video:
        for index, _ in enumerate(video):
            if index == 2:
                break
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0


def test_fingerprint_follows_the_images(tmp_path):
    path = encode_video(tmp_path / "a.mp4", create_indexed_images())
    assert compute_fingerprint(path) == compute_fingerprint(remux_video(path, tmp_path / "b.mkv"))
    assert compute_fingerprint(path) != compute_fingerprint(
        encode_video(tmp_path / "c.mp4", create_indexed_images(29))
    )


def test_threads_convert_a_shared_frame_one_at_a_time(tmp_path, monkeypatch):
    """Concurrent conversions, as for an alert and a thumbnail, can abort the process."""
    images, settings = (
        [gray_to_rgb(create_texture(64, 96))],
        {"codec": "mjpeg", "pixel_format": "yuvj420p"},
    )
    [frame] = read_frames(encode_video(tmp_path / "a.avi", images, full_range=True, **settings))
    steps = []

    def record_reformat(av_frame, **options):
        steps.append("begins")
        time.sleep(0.02)
        steps.append("ends")
        return av_frame.reformat(**options)

    monkeypatch.setattr(DisplayTransform, "reformatter", SimpleNamespace(reformat=record_reformat))
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda shared: shared.rgb(), [frame, frame, replace(frame, time=1)]))
    assert steps == ["begins", "ends"] * 3
