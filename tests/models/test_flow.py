import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import create_sliding_square_images, create_texture

from nightmoves.core.geometry import Box
from nightmoves.models.motion.flow import FlowConfig, compute_flow_steps, stack_flow_steps
from nightmoves.training.motion.augmentation import augment_flow
from nightmoves.video.frames import ArrayFrame, iter_array_frames

UNDAMPED = FlowConfig(texture_threshold=0)


def compute_fields(images, fps, crop=None, config=UNDAMPED):
    return stack_flow_steps(
        compute_flow_steps(iter_array_frames(images, fps), config, crop), config
    )


def get_object_velocity(values):
    """The median vector of the cells that the sliding square never leaves."""
    return np.median(values[:, :, 12:18, 15:17], axis=(0, 2, 3))


@pytest.mark.parametrize("fps", [7.5, 10, 15, 25, 30, 60])
def test_speed_is_true_at_any_frame_rate(fps):
    values = compute_fields(create_sliding_square_images(np.arange(round(fps) + 1) / fps), fps)
    assert len(values) in (15, 16)
    assert get_object_velocity(values) == pytest.approx(
        [0.5, 0], abs=0.1
    )  # 30 px/s, 4 px a cell, 15 steps


def test_speed_is_true_at_a_variable_rate():
    timestamps = [n / 30 for n in range(31) if n < 10 or n % 5 == 0]
    frames = map(ArrayFrame, timestamps, create_sliding_square_images(timestamps), strict=True)
    values = stack_flow_steps(compute_flow_steps(frames, UNDAMPED), UNDAMPED)
    assert len(values) == 15
    assert get_object_velocity(values[6:]) == pytest.approx([0.5, 0], abs=0.1)


def test_ten_grey_levels_are_enough():
    dark = [
        np.rint(image / 25).astype(np.uint8)
        for image in create_sliding_square_images(np.arange(16) / 15)
    ]
    assert get_object_velocity(compute_fields(dark, 15)) == pytest.approx([0.5, 0], abs=0.1)


def test_a_pan_is_removed_from_the_frame_and_from_a_crop():
    wide = create_texture(120, 220)
    pan = [wide[:, 2 * step : 2 * step + 160] for step in range(10)]
    assert np.abs(compute_fields(pan, 15)).mean() < 0.02
    assert np.abs(compute_fields(pan, 15, Box(40, 30, 80, 60))).mean() < 0.05


def test_flow_is_damped_on_a_textureless_area_but_not_on_a_moving_object():
    images = np.random.default_rng(0).normal(40, 1, (8, 120, 160)) / 255
    for step, image in enumerate(images):
        image[36:84, 40 + 2 * step : 88 + 2 * step] = create_texture(48, 48) / 512
    damped, undamped = compute_fields(images, 15, config=FlowConfig()), compute_fields(images, 15)
    assert np.abs(damped[..., 30:]).mean() < 0.2 * np.abs(undamped[..., 30:]).mean()
    assert get_object_velocity(damped) == pytest.approx([0.5, 0], abs=0.15)


def test_a_crop_magnifies_the_motion():
    values = compute_fields(
        create_sliding_square_images(np.arange(4) / 15), 15, Box(10, 25, 100, 75)
    )
    assert np.median(values[:, 0, 10:18, 14:20]) == pytest.approx(0.8, abs=0.1)


@given(st.integers(1, 700), st.integers(1, 700), st.sampled_from([0, 128, 255]))
def test_flat_frames_of_any_size_are_still(width, height, level):
    values = compute_fields(np.full((3, height, width, 3), level, np.uint8), 15, None, FlowConfig())
    assert values.shape[:2] == (2, 2)
    assert not values.any()


@given(st.integers(0, 2**32 - 1))
def test_augmented_vectors_match_the_augmented_movement(seed):
    values = np.zeros((24, 2, 30, 40), np.float16)
    for step in range(24):
        values[step, 0, 12:18, 13 + step // 2 : 17 + step // 2] = 0.5
    view = augment_flow(values, np.random.default_rng(seed)).numpy()[:, 0]
    centres = (view.sum(1) * np.arange(40)).sum(1) / view.sum((1, 2))
    drift = np.polyfit(np.arange(len(view)), centres, 1)[0]
    assert view.flat[np.abs(view).argmax()] == pytest.approx(drift, rel=0.1)
