import re
from dataclasses import replace

import numpy as np
import pytest
from media import create_texture, encode_video
from PIL import Image

import nightmoves
from nightmoves.core.geometry import Region
from nightmoves.inference.cam import compute_activations
from nightmoves.inference.model import Model
from nightmoves.inference.panels import Panel, render_frames_at
from nightmoves.inference.stream_attribution import compute_stream_attribution
from nightmoves.models.windows import Window
from nightmoves.simulation import LEFT, RIGHT, Actor
from nightmoves.simulation.skeleton import JOINTS, Skeleton
from nightmoves.video.reader import read_frames


@pytest.mark.parametrize("left", [0, 80])
def test_the_heatmap_lies_on_the_actor(clips_directory, tmp_path, left):
    images = []
    for frame in read_frames(sorted(clips_directory.glob("Sit/*"))[1]):
        images.append(np.dstack([create_texture(120, 240) // 16] * 3))
        images[-1][:, left : left + 160] = frame.rgb()
    activations = compute_activations(Model(), encode_video(tmp_path / "a.mp4", images, fps=15))
    columns = sum(
        activations.interpolate_heatmap(time, (240, 120)) for time in activations.times
    ).sum(0)
    assert columns[left : left + 160].sum() > 0.85 * columns.sum()


@pytest.mark.parametrize(("repeat_count", "is_decoded_twice"), [(1, False), (3, True)])
def test_the_maps_match_predict_and_cover_the_whole_clip(
    clips_directory, tmp_path, repeat_count, is_decoded_twice
):
    images = [
        frame.rgb() for frame in read_frames(min(clips_directory.glob("Sit/*")))
    ] * repeat_count
    video = encode_video(tmp_path / "a.mp4", images, fps=15)
    activations = compute_activations(nightmoves.Model(), video)
    assert (len(activations.streams) >= 3) == is_decoded_twice
    assert activations.prediction == nightmoves.predict(video)
    assert activations.span == pytest.approx((0, len(images) / 15), abs=0.1)


def test_a_strip_has_a_row_per_clip_and_model(run_command, clips_directory, tmp_path):
    (tmp_path / "bad.mp4").touch()
    videos = [*sorted(clips_directory.glob("Sit/*"))[:2], tmp_path / "bad.mp4"]
    result = run_command(
        "explain", *videos, "--out", tmp_path / "a.png", "--model", "sim", "--model", "default"
    )
    assert result.status == 1
    assert Image.open(tmp_path / "a.png").size == (6 * 320, 4 * 262)


def test_a_video_shows_enhancers_side_by_side(run_command, clips_directory, tmp_path):
    clip = min(clips_directory.glob("Sit/*"))
    assert (
        run_command("explain", clip, "--out", tmp_path / "a.mp4", "--enhance", "none,he").status
        == 0
    )
    frames = list(read_frames(tmp_path / "a.mp4"))
    assert [frame.time for frame in frames] == pytest.approx(
        [frame.time for frame in read_frames(clip)], abs=1e-3
    )
    assert frames[0].size == (640, 262)


def test_maps_for_a_requested_label(run_command, clips_directory, tmp_path):
    clip, model = min(clips_directory.glob("Jump/*")), nightmoves.Model()
    predicted, requested = (
        compute_activations(model, clip, label=label) for label in (None, "Sit")
    )
    assert (predicted.label, requested.label, requested.prediction) == (
        "Jump",
        "Sit",
        predicted.prediction,
    )
    assert not np.allclose(predicted.maps[1].values, requested.maps[1].values, atol=0.01)
    result = run_command("explain", clip, "--label", "sit", "--out", tmp_path / "a.png")
    assert f"Sit {predicted.prediction.scores['Sit']:.0%} (answer: Jump)" in result.out
    assert run_command("explain", clip, "--label", "Fly", "--out", tmp_path / "b.png").status == 2


@pytest.mark.parametrize("side", [LEFT, RIGHT])
def test_the_pose_stream_shows_the_arm_that_waves(side):
    actor = Actor(np.arange(20) / 7.5, np.random.default_rng(0))
    actor.facing = -np.pi / 2
    actor.arms[side] = (0.15, 0, 0.35)
    actor.arms[side, :, 1] = (1 - 2 * side) * (0.25 + 0.15 * np.sin(9 * actor.t))
    points = Skeleton.from_actor(actor).joints[..., ::2] * (1, -1)
    points = np.hstack([points, np.stack([points.min(1) - 0.1, points.max(1) + 0.1], 1)])
    keypoints = np.dstack([points, np.ones((20, 19))]).astype(np.float32)[None]
    flow = np.zeros((1, 40, 2, 30, 40), np.float32)
    window, model = Window(flow, np.arange(40) / 15, True, True, Region(), keypoints), Model()
    streams = compute_stream_attribution(model, window, "Wave")
    assert model.labels[streams.flow_probabilities.argmax()] == "Idle"
    assert model.labels[streams.pose_probabilities.argmax()] == "Wave"
    assert streams.keypoint_importance.argmax() == JOINTS.index("left_elbow") + side


def test_a_panel_draws_the_skeleton_and_names_the_stream_labels(clips_directory):
    activations = compute_activations(Model(), clip := sorted(clips_directory.glob("Sit/*"))[1])
    assert activations.stream_labels == {"flow": "Sit", "pose": "Sit"}
    (with_skeleton,) = render_frames_at(Panel(clip, activations), [1])
    (without_skeleton,) = render_frames_at(Panel(clip, replace(activations, streams=())), [1])
    assert (with_skeleton != without_skeleton).any()


def test_a_pdf_has_vector_captions_and_frames_at_full_resolution(clips_directory, tmp_path):
    nightmoves.explain(min(clips_directory.glob("Sit/*")), tmp_path / "a.pdf")
    content = (tmp_path / "a.pdf").read_bytes()
    assert content.startswith(b"%PDF")
    assert b"/FontFile2" in content
    assert re.search(rb"/Width\s+1920\s+/Height\s+240", content)
