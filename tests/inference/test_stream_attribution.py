"""Stream attribution from rendered video, through the real detector and pose network."""

from dataclasses import replace

import numpy as np
import pytest

import nightmoves
from nightmoves.inference.cam import compute_activations
from nightmoves.inference.panels import Panel, render_frames_at
from nightmoves.simulation import Action
from nightmoves.simulation.actions import hands
from nightmoves.simulation.skeleton import JOINTS


def wave_at_camera(actor):
    hands.wave(actor)
    actor.facing = -np.pi / 2


@pytest.fixture(scope="module")
def panels(tmp_path_factory):
    action = Action("Wave", wave_at_camera, (2.5, 3), (1.6, 2))
    directory = tmp_path_factory.mktemp("waves")
    paths = nightmoves.simulate(directory, actions=[action], clips=3, fps=15, daylight=True)
    model = nightmoves.Model()
    return [Panel(path, compute_activations(model, path)) for path in paths]


def test_the_model_and_its_flow_stream_recognise_rendered_waves(panels):
    labels = [(panel.heat.prediction.label, panel.heat.stream_labels["flow"]) for panel in panels]
    assert labels == [("Wave", "Wave")] * 3


@pytest.mark.xfail(
    reason="the pose stream of `default` recognises 1 of these 3 waves; see docs/method.md",
    raises=AssertionError,
    strict=True,
)
def test_the_pose_stream_recognises_most_rendered_waves(panels):
    assert sum(panel.heat.stream_labels["pose"] == "Wave" for panel in panels) >= 2


def test_the_pose_stream_attributes_a_recognised_wave_to_an_arm(panels):
    recognised = [panel for panel in panels if panel.heat.stream_labels["pose"] == "Wave"]
    assert recognised
    for panel in recognised:
        importance = panel.heat.streams[0].keypoint_importance
        assert JOINTS[importance.argmax()] in ("left_elbow", "right_elbow")
        without_skeleton = replace(panel, heat=replace(panel.heat, streams=()))
        assert (render_frames_at(panel, [1])[0] != render_frames_at(without_skeleton, [1])[0]).any()
