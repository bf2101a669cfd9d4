import av
import numpy as np
import pytest
from media import create_indexed_images, encode_video, remux_video

from nightmoves.video.reader import VideoReader, read_frames
from nightmoves.video.writer import WRITABLE_SUFFIXES, write_video


def copy_video(source, target):
    with VideoReader(source) as video:
        write_video(target, ((f.time, f.rgb()) for f in video), video.fps, source=video)
    return target


@pytest.mark.parametrize("suffix", WRITABLE_SUFFIXES)
@pytest.mark.parametrize(("container", "audio_codec"), [(".mp4", "aac"), (".mkv", "pcm_s16le")])
def test_images_times_and_audio_survive(tmp_path, suffix, container, audio_codec):
    source = encode_video(
        tmp_path / f"in{container}", create_indexed_images(), audio_codec=audio_codec
    )
    out = copy_video(source, tmp_path / f"out{suffix}")
    with VideoReader(out) as video:
        read = [(frame.time, frame.rgb().mean()) for frame in video]
    assert video.warning is None
    assert [time for time, _ in read] == pytest.approx(np.arange(30) / 30, abs=2e-3)
    assert [level for _, level in read] == pytest.approx(20 + 3 * np.arange(30), abs=2.5)
    with av.open(str(out)) as written:
        wave = np.hstack([frame.to_ndarray()[0] for frame in written.decode(audio=0)])
    assert len(wave) / 48000 == pytest.approx(1, abs=0.08)
    assert np.abs(np.fft.rfft(wave)).argmax() * 48000 / len(wave) == pytest.approx(440, abs=3)


def test_variable_times_and_a_late_start(tmp_path):
    timestamps = [0, 1 / 30, 2 / 30, 0.5, 0.6, 1.5]
    source = remux_video(
        encode_video(tmp_path / "a.mp4", create_indexed_images(6), times=timestamps),
        tmp_path / "b.mkv",
        7,
    )
    out = copy_video(source, tmp_path / "out.mp4")
    assert [frame.time for frame in read_frames(out)] == pytest.approx(timestamps, abs=2e-3)


@pytest.mark.parametrize("size", [(65, 49), (1280, 720)])
def test_size_and_colour_survive(tmp_path, size):
    image = np.full((size[1], size[0], 3), (200, 60, 20), np.uint8)
    write_video(tmp_path / "a.mp4", [(0, image)], 30)
    assert np.abs(next(read_frames(tmp_path / "a.mp4")).rgb() - image.astype(int)).max() <= 3


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    def generate_images():
        yield from ((index / 30, image) for index, image in enumerate(create_indexed_images()))
        raise KeyboardInterrupt

    (tmp_path / "a.mp4").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_video(tmp_path / "a.mp4", generate_images(), 30)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
