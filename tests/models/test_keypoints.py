import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from media import create_texture

from nightmoves.inference import actor_search
from nightmoves.inference.windows import extract_motion_windows
from nightmoves.models.motion import keypoints
from nightmoves.models.motion.keypoints import POINT_COUNT, mirror_keypoints
from nightmoves.models.motion.pose_stream import PoseStream
from nightmoves.simulation.performances import generate_performances
from nightmoves.simulation.skeleton import JOINTS
from nightmoves.training.motion import keypoint_noise
from nightmoves.training.motion.augmentation import augment_keypoints
from nightmoves.training.motion.pretraining import PRETRAINING_CONFIG, SIMULATED_LABELS
from nightmoves.video.frames import iter_array_frames

seeds = st.integers(0, 2**32 - 1)


def simulate_views(labels, count, seed=0):
    return keypoint_noise.simulate_keypoints(
        generate_performances(labels, count, seed), np.random.default_rng(seed)
    )


def test_a_mirror_swaps_the_sides_and_keeps_the_box_in_order():
    points = np.zeros((POINT_COUNT, 3), np.float32)
    points[JOINTS.index("left_wrist")], points[-2:] = (3, 1, 0.9), [(1, 0, 1), (4, 2, 1)]
    flipped = mirror_keypoints(points)
    assert flipped[JOINTS.index("right_wrist")] == pytest.approx((-3, 1, 0.9))
    assert flipped[-2:].tolist() == [[-4, 0, 1], [-1, 2, 1]]
    assert np.array_equal(mirror_keypoints(flipped), points)


@given(seeds)
def test_simulated_and_augmented_keypoints_are_well_formed(seed):
    views, _ = simulate_views(SIMULATED_LABELS, 1, seed)
    rng, flow = np.random.default_rng(seed), np.zeros((2 * keypoint_noise.POSE_STEPS, 2, 8, 8))
    for batch in (views, np.stack([augment_keypoints(flow, view, rng) for view in views])):
        assert np.isfinite(batch).all()
        assert 0 <= batch[..., 2].min() <= batch[..., 2].max() <= 1
        assert (batch[:, :, -1, :2] >= batch[:, :, -2, :2]).all()
        assert not batch[batch[:, :, -1, 2] < 0.5][..., 2].any()


def test_a_hand_action_is_usable_only_with_a_visible_wrist():
    views, usable = simulate_views(["Wave"], 200)
    unseen = views[:, :, keypoints.WRISTS, 2].max((1, 2)) < 0.08
    assert unseen.any()
    assert not usable[unseen].any()
    assert usable.mean() > 0.6


def test_the_pose_stream_ignores_position_size_and_padding_and_is_zero_without_a_person():
    torch.manual_seed(0)
    stream, views = PoseStream(5).eval(), torch.from_numpy(simulate_views(["Walk"], 4)[0])
    moved = views * torch.tensor([3, 3, 1]) + torch.tensor([2, -1, 0]) * views[:, :, -1:, 2:]
    with torch.no_grad():
        expected = stream(views).numpy()
        assert np.ptp(expected, axis=0).max() > 1e-3
        assert stream(moved).numpy() == pytest.approx(expected, abs=1e-3)
        assert stream(torch.cat([views, 0 * views], 1)).numpy() == pytest.approx(expected, abs=1e-5)
        assert not stream(0 * views).any()


@pytest.mark.parametrize("fps", [5, 15, 30])
def test_the_actor_is_the_one_who_moves_in_every_window(monkeypatch, fps):
    """The bystander on the right is detected more clearly, and the actor is sometimes missed."""
    calls = iter(range(1000))

    def detect_people(luma):
        boxes = np.array([[0.7, 0.2, 0.9, 0.9], [0.1, 0.2, 0.4, 0.9]]) * np.tile(
            luma.shape[::-1], 2
        )
        count = 1 if next(calls) % 7 == 3 else 2
        return boxes[:count], np.array([0.8, 0.5])[:count]

    monkeypatch.setattr(actor_search, "PersonDetector", lambda provider: detect_people)
    images = np.stack([create_texture(120, 160)] * 11 * fps)
    for index, image in enumerate(images):
        image[30:100, 18:62] = np.roll(create_texture(70, 44, 1), round(15 * index / fps), 0)
    windows = list(extract_motion_windows(iter_array_frames(images, fps), PRETRAINING_CONFIG))
    assert len(windows) == 7
    for window in windows:
        assert len(window.keypoints[0]) == (len(window.times) + 1) // 2
        assert np.abs(window.keypoints[0, :, -2] - (16 / 120, 0.2, 1)).max() < 0.01
