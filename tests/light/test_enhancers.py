import cv2
import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from media import create_sliding_square_images, create_texture, gray_to_rgb
from skimage import data

import nightmoves
from nightmoves.core.errors import UsageError
from nightmoves.light.enhancers import ENHANCER_METHODS, create_frame_enhancer
from nightmoves.light.kind import enhancer as kind
from nightmoves.light.retinex import apply_camera_response
from nightmoves.video.frames import ArrayFrame

PHOTO = data.chelsea()[::3, ::3]
TEST_IMAGES = {
    "photograph": PHOTO,
    "dim": PHOTO // 4,
    "night": nightmoves.darken(PHOTO, "sensor"),
    "black": np.zeros((24, 32, 3), np.uint8),
    "white": np.full((24, 32, 3), 255, np.uint8),
    "one pixel": np.array([[[9, 5, 3]]], np.uint8),
    "one row": PHOTO[:1] // 8,
    "one column": PHOTO[:, :1] // 8,
    "one lamp": np.pad(
        np.full((2, 2, 3), 255, np.uint8), [(20, 21), (30, 31), (0, 0)], constant_values=2
    ),
}
tiny_images = array_shapes(min_dims=2, max_dims=2, max_side=9).flatmap(
    lambda s: arrays(np.uint8, (*s, 3))
)


def darken_with_noise(images, gain=0.08, noise_std=1.0):
    clean = np.array(images) * gain + 4
    noise = np.random.default_rng(0).normal(0, noise_std, clean.shape[:-1])[..., None]
    return np.rint(clean + noise).clip(0, 255).astype(np.uint8)


def test_gic_matches_published_values():
    levels = np.array([[0, 1, 10, 20, 128, 255]], np.uint8)
    assert nightmoves.enhance(levels, "gic").tolist() == [[0, 84, 133, 153, 222, 255]]
    assert np.array_equal(nightmoves.enhance(PHOTO, "gic", gamma=1), PHOTO)


def test_he_maps_luma_by_cumulative_histogram():
    levels = np.array([[3, 3, 4, 4, 5, 5, 5, 9]], np.uint8)
    assert nightmoves.enhance(levels, "he").tolist() == [[0, 0, 85, 85, 212, 212, 212, 255]]


def test_bimef_camera_response_matches_published_values():
    levels = np.array([0.1, 0.5])
    assert apply_camera_response(levels, 7) == pytest.approx(1.70343 * levels**0.52688, rel=1e-4)


@pytest.mark.parametrize("name", TEST_IMAGES)
@pytest.mark.parametrize("method", ["lime", "bimef"])
def test_iterative_solver_matches_direct_solver(method, name):
    image = TEST_IMAGES[name]
    assert (
        oracles.compute_psnr(
            nightmoves.enhance(image, method), getattr(oracles, f"enhance_{method}")(image)
        )
        >= 40
    )


@given(tiny_images, st.sampled_from(["lime", "bimef"]))
def test_iterative_solver_matches_direct_solver_on_tiny_images(image, method):
    assert (
        oracles.compute_psnr(
            nightmoves.enhance(image, method), getattr(oracles, f"enhance_{method}")(image)
        )
        >= 40
    )


@given(tiny_images, st.sampled_from(ENHANCER_METHODS))
def test_enhance_preserves_shape_and_input(image, method):
    before = image.copy()
    with np.errstate(all="raise", under="ignore"):
        result = nightmoves.enhance(np.stack([image] * 3), method)
    assert (result.shape, result.dtype) == ((3, *image.shape), np.uint8)
    assert np.array_equal(image, before)


@pytest.mark.parametrize("method", ENHANCER_METHODS)
def test_enhance_brightens_and_keeps_channel_order(method):
    dark = PHOTO // 8
    red, _, blue = nightmoves.enhance(dark, method).mean((0, 1))
    assert red > 2 * dark[..., 0].mean()
    assert red > blue
    assert nightmoves.enhance(dark[..., 0], method).shape == dark.shape[:2]


@pytest.mark.parametrize(
    "settings", [{"method": "magic"}, {"method": "he", "gamma": 2}, {"method": "gic", "gamma": 0}]
)
def test_invalid_settings_raise(settings):
    with pytest.raises(UsageError):
        nightmoves.enhance(PHOTO, **settings)


def test_auto_reduces_noise_in_static_video():
    result = nightmoves.enhance(
        darken_with_noise([gray_to_rgb(create_texture(120, 160))] * 40)
    ).astype(float)
    single = nightmoves.enhance(darken_with_noise([gray_to_rgb(create_texture(120, 160))] * 40)[-1])
    correlations = [
        cv2.matchTemplate(
            p[..., 1].astype("f"), create_texture(120, 160).astype("f"), cv2.TM_CCOEFF_NORMED
        )
        for p in (single, result[-1])
    ]
    assert 1 - correlations[1] < 0.6 * (1 - correlations[0])


def test_auto_has_no_ghosting_behind_moving_object():
    frames = np.full((20, 60, 160, 3), 60, np.uint8)
    for index, frame in enumerate(frames):
        frame[20:40, 6 * index : 6 * index + 20] = 220
    row = nightmoves.enhance(darken_with_noise(frames))[-1, 24:36, :, 1].mean(0)
    moving_object = row[117:131].mean()
    background = row[140:].mean()
    trail = row[100:111].mean()
    assert abs(trail - background) < 0.06 * (moving_object - background)


def test_auto_removes_flicker_and_resets_at_light_change():
    frames = (
        np.array(create_sliding_square_images(np.arange(60) / 60))
        * (0.1 + 0.015 * (np.arange(60) % 2))[:, None, None, None]
    )
    frames[40:] *= 5
    levels = nightmoves.enhance(np.rint(frames).astype(np.uint8)).mean((1, 2, 3))
    assert np.abs(np.diff(levels[5:40])).mean() < 1
    assert abs(levels[40] - levels[39]) < 30


def test_auto_barely_changes_daylight():
    assert oracles.compute_psnr(nightmoves.enhance(data.astronaut()), data.astronaut()) > 32


def test_kind_tiling_matches_untiled_output(monkeypatch):
    dark = data.coffee()[:192, :320] // 6
    untiled = nightmoves.enhance(dark, "kind")
    monkeypatch.setattr(kind, "_TILE_SIZE", 96)
    assert oracles.compute_psnr(nightmoves.enhance(dark, "kind"), untiled) > 42


@pytest.mark.parametrize("method", ENHANCER_METHODS)
def test_frame_enhancer_matches_enhance(method):
    video = darken_with_noise([PHOTO[:32, :48]] * 3)
    enhance_frame = create_frame_enhancer(method)
    frames = [enhance_frame(ArrayFrame(index / 10, image)) for index, image in enumerate(video)]
    assert [frame.time for frame in frames] == [0, 0.1, 0.2]
    assert np.array_equal([frame.rgb() for frame in frames], nightmoves.enhance(video, method))
