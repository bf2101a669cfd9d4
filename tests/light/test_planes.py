"""Enhancing YCbCr planes, as for large video, must match enhancing the same frames as RGB."""

import av
import cv2
import numpy as np
import oracles
import pytest
from av.video.reformatter import ColorRange
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from media import encode_video
from skimage import data

import nightmoves
from nightmoves.light import enhancers, retinex
from nightmoves.light.bicubic import resize_bicubic
from nightmoves.light.colour import to_planes, to_rgb
from nightmoves.light.enhancers import ENHANCER_METHODS, Enhancer
from nightmoves.light.kind import enhancer as kind
from nightmoves.video.display import ACCURATE_INTERPOLATION, DecodedFrame, DisplayTransform
from nightmoves.video.frames import resize_image
from nightmoves.video.planes import BT601, BT709, Planes
from nightmoves.video.reader import read_frames
from nightmoves.video.writer import write_video

DIM_IMAGE = data.chelsea()[:240:2, :320:2] // 4
parametrize_colour_spaces = pytest.mark.parametrize(
    ("matrix", "full_range"), [(BT601, False), (BT601, True), (BT709, False), (BT709, True)]
)


def convert_with_ffmpeg(rgb, matrix=BT709, full_range=False):
    frame = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(
        format="yuv420p",
        dst_colorspace="ITU709" if matrix == BT709 else "ITU601",
        dst_color_range=ColorRange.JPEG if full_range else ColorRange.MPEG,
        interpolation=ACCURATE_INTERPOLATION,
    )
    return Planes(frame.to_ndarray(), matrix, full_range)


def decode_with_ffmpeg(planes):
    return DecodedFrame(
        0, planes.to_av_frame(), DisplayTransform(planes.size, 1, False, False, False)
    ).rgb()


def compute_max_difference(first, second):
    return np.abs(first - second.astype(int)).max()


@parametrize_colour_spaces
@given(arrays(np.uint8, 3))
def test_colour_conversion_matches_ffmpeg(matrix, full_range, colour):
    rgb = np.full((4, 6, 3), colour)
    planes = convert_with_ffmpeg(rgb, matrix, full_range)
    assert compute_max_difference(to_rgb(planes), decode_with_ffmpeg(planes)) <= 1
    assert (
        compute_max_difference(to_planes(rgb, planes).data, convert_with_ffmpeg(rgb, matrix).data)
        <= 1
    )


def test_gic_on_planes_matches_rgb_formula():
    video = [
        convert_with_ffmpeg(DIM_IMAGE),
        convert_with_ffmpeg(data.coffee()),
        convert_with_ffmpeg(DIM_IMAGE, BT601),
        convert_with_ffmpeg(DIM_IMAGE, BT601, True),
    ]
    for planes, result in zip(video, Enhancer("gic").enhance_images(video), strict=True):
        expected = to_planes(np.floor(255 * (to_rgb(planes) / 255) ** 0.2).astype("u1"), planes)
        assert np.array_equal(result.luma, expected.luma)
        assert compute_max_difference(result.chroma, expected.chroma) <= 1


@parametrize_colour_spaces
@pytest.mark.parametrize("method", ENHANCER_METHODS)
def test_planes_output_matches_rgb_output(method, matrix, full_range):
    # BT.709 has other luma weights, so its luma histogram differs from that of the RGB path.
    planes = convert_with_ffmpeg(DIM_IMAGE, BT601 if method == "he" else matrix, full_range)
    (result,) = Enhancer(method).enhance_images([planes])
    expected = to_planes(nightmoves.enhance(to_rgb(planes), method), planes)
    assert oracles.compute_psnr(result.data, expected.data) > 40


def test_auto_on_planes_matches_rgb_over_sequence():
    rng, video = np.random.default_rng(0), []
    for step in range(30):
        scene = cv2.rectangle(DIM_IMAGE.copy(), (4 * step, 30, 24, 60), (50, 20, 10), -1)
        light = (1 + step % 2 / 10) * (3 if step >= 22 else 1)
        noisy = (scene + 6) * light + rng.normal(0, 2, (*DIM_IMAGE.shape[:2], 1))
        video.append(
            convert_with_ffmpeg(noisy.clip(0, 255).astype(np.uint8), BT601, full_range=True)
        )
    expected = Enhancer().enhance_images(map(to_rgb, video))
    for result, rgb in zip(Enhancer().enhance_images(video), expected, strict=True):
        assert oracles.compute_psnr(result.data, to_planes(rgb, result).data) > 44


@given(st.sampled_from(ENHANCER_METHODS), st.booleans(), st.data())
def test_methods_accept_planes_of_changing_size(method, full_range, strategy_data):
    sides = st.integers(1, 4)
    shapes = st.tuples(sides.map(lambda n: 3 * n), sides.map(lambda n: 2 * n))
    first, second = (strategy_data.draw(arrays(np.uint8, shapes)) for _ in range(2))
    video = [Planes(item.copy(), BT709, full_range) for item in (first, first, second)]
    with np.errstate(all="raise", under="ignore"):
        assert [item.size for item in Enhancer(method).enhance_images(video)] == [
            p.size for p in video
        ]
    assert np.array_equal(video[0].data, first)


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv422p", "yuv444p"])
@pytest.mark.parametrize(("rotation", "size"), [(0, (66, 46)), (0, (34, 24)), (90, (46, 66))])
def test_frame_planes_match_frame_rgb(tmp_path, pixels, rotation, size):
    image = cv2.GaussianBlur(resize_image(data.coffee(), (66, 46)), (0, 0), 2)
    path = encode_video(
        tmp_path / "a.mp4",
        [image],
        pixel_format=pixels,
        configure_stream=lambda stream: stream.set_display_rotation(rotation),
    )
    frame = next(read_frames(path))
    assert (
        oracles.compute_psnr(
            decode_with_ffmpeg(frame.to_planes(size)), resize_image(frame.rgb(), size)
        )
        > 35
    )
    assert frame.to_planes((size[0] - 1, size[1])) is None


@parametrize_colour_spaces
def test_writer_preserves_colours_of_mixed_colour_spaces(tmp_path, matrix, full_range):
    image = np.full((48, 64, 3), (230, 60, 20), np.uint8)
    video = [convert_with_ffmpeg(image, matrix, full_range), convert_with_ffmpeg(image), image]
    write_video(tmp_path / "a.mp4", enumerate(video), 1, crf=1)
    frames = list(read_frames(tmp_path / "a.mp4"))
    assert [compute_max_difference(frame.rgb(), image) <= 3 for frame in frames] == [True] * 3


def test_large_video_is_enhanced_as_planes(tmp_path, monkeypatch):
    source = encode_video(tmp_path / "a.mp4", [resize_image(DIM_IMAGE, (800, 600))] * 2)
    expected = nightmoves.enhance(nightmoves.read_video(source))
    monkeypatch.delattr(enhancers.AutoEnhancer, "__call__")
    nightmoves.enhance_files(source, tmp_path / "b.mp4")
    assert oracles.compute_psnr(nightmoves.read_video(tmp_path / "b.mp4"), expected) > 33


@pytest.mark.parametrize("method", ["lime", "bimef"])
def test_large_image_tolerance_matches_direct_solver(method, monkeypatch):
    monkeypatch.setattr(retinex, "MAX_RGB_PIXELS", 0)
    dark = nightmoves.darken(data.chelsea()[::2, ::2], "sensor")
    assert (
        oracles.compute_psnr(
            nightmoves.enhance(dark, method), getattr(oracles, f"enhance_{method}")(dark)
        )
        >= 40
    )


def test_kind_at_half_size_restores_detail(monkeypatch):
    dark = data.astronaut()[:192, 128:320] // 5
    network = kind.KindEnhancer()
    monkeypatch.setattr(kind, "_MAX_FULL_SIZE_PIXELS", 0)
    full_size_output = network(dark)
    half_size_output = network.enhance_video_frame(dark)
    upsampled_output = cv2.resize(
        network(resize_image(dark, (96, 96))), (192, 192), interpolation=cv2.INTER_CUBIC
    )
    assert oracles.compute_psnr(half_size_output, full_size_output) > max(
        28, oracles.compute_psnr(upsampled_output, full_size_output)
    )


@given(
    arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=40)),
    st.tuples(st.integers(1, 60), st.integers(1, 60)),
)
def test_bicubic_matches_pillow(plane, size):
    expected = oracles.resize_bicubic(plane, size)
    assert resize_bicubic(plane.astype(np.float32), size) == pytest.approx(expected, abs=1e-3)
