"""The motion and framing of `EVERYDAY_VARIANTS`."""

import numpy as np
import pytest

from nightmoves.simulation import Actor
from nightmoves.simulation.actions import (
    EVERYDAY_VARIANTS,
    drinks,
    gait,
    jumps,
    low_seats,
    picks,
    pushes,
    waves,
)
from nightmoves.simulation.body import build_figure
from nightmoves.simulation.clips import ClipSpec
from nightmoves.simulation.framing import draw_hands_camera, draw_panning_camera
from nightmoves.simulation.geometry import Z

NOSE = 0
SHOULDERS = slice(5, 7)
WRISTS = slice(9, 11)
ANKLES = slice(15, 17)
TIMES = np.arange(45) / 15
IMAGE_SIZE = (160, 120)


def iter_figures(perform, count=20):
    for seed in range(count):
        actor = Actor(TIMES, np.random.default_rng(seed))
        perform(actor)
        yield build_figure(actor, stature=1)


def compute_visibility(camera, points):
    """Return whether each of the (frames, 3) `points` is inside its frame's image."""
    pixels = np.concatenate(
        [
            camera.project_points(points[[index]], index, IMAGE_SIZE)[0]
            for index in range(len(TIMES))
        ]
    )
    return ((pixels > 0) & (pixels < IMAGE_SIZE)).all(1)


@pytest.mark.parametrize("variant", EVERYDAY_VARIANTS, ids=lambda variant: variant.name)
def test_actor_is_visible(variant):
    spec = ClipSpec(variant.action, 1, 0, mounted=callable(variant.camera))
    assert {item.kind for frame in spec.frames((64, 48), 3) for item in frame.objects} == {"person"}


def test_two_handed_wave_raises_both_wrists_above_the_shoulders():
    for figure in iter_figures(waves.wave_with_both_hands):
        heights = figure.joints[:, WRISTS, Z] - figure.joints[:, SHOULDERS, Z]
        assert (heights > 0).all(1).mean() > 0.4


@pytest.mark.parametrize("perform", [jumps.hop, jumps.do_star_jumps])
def test_repeated_jumps_leave_the_floor_at_least_twice(perform):
    for figure in iter_figures(perform):
        is_airborne = figure.joints[:, ANKLES, Z].min(1) > 0.085
        assert (is_airborne[1:] & ~is_airborne[:-1]).sum() >= 2


def test_jump_down_starts_on_the_platform_and_ends_on_the_floor():
    for figure in iter_figures(jumps.jump_down):
        platform_height = 2 * figure.props[-1].radii[Z]
        ankle_heights = figure.joints[[0, -1], ANKLES, Z].min(1)
        assert ankle_heights == pytest.approx([platform_height + 0.06, 0.06], abs=0.03)


@pytest.mark.parametrize(
    ("perform", "seated_index"),
    [(low_seats.sit_on_low_seat, -1), (low_seats.stand_from_low_seat, 0)],
)
def test_hips_move_between_standing_height_and_a_low_seat(perform, seated_index):
    for figure in iter_figures(perform):
        assert figure.hips[seated_index, Z] < 0.46
        assert figure.hips[-1 - seated_index, Z] > 0.8


def test_pick_from_bag_lifts_the_item_without_stooping():
    for figure in iter_figures(picks.pick_from_bag):
        assert np.ptp(figure.head[:, Z]) < 0.1
        assert np.ptp(figure.props[-1].centre[:, Z]) > 0.1


def test_door_opens_when_pushed():
    for figure in iter_figures(pushes.push_door):
        first_rotation, last_rotation = figure.props[0].rotation[[0, -1]]
        assert first_rotation[:, 0] @ last_rotation[:, 0] < np.cos(0.7)


def test_bottle_reaches_the_face_when_drinking():
    for figure in iter_figures(drinks.drink_from_bottle):
        distances = np.linalg.norm(figure.props[-1].centre - figure.joints[:, NOSE], axis=1)
        assert (distances < 0.12).mean() > 0.2


@pytest.mark.parametrize("perform", [gait.walk, gait.run, pushes.push_on_wheels])
def test_panning_camera_keeps_the_actor_in_view(perform):
    rng = np.random.default_rng(0)
    for figure in iter_figures(perform):
        camera = draw_panning_camera(rng, TIMES, figure, (2.0, 3.0), 4 / 3)
        assert compute_visibility(camera, figure.hips).all()


def test_pour_close_up_shows_the_bottle_but_not_the_feet():
    rng = np.random.default_rng(0)
    for figure in iter_figures(drinks.pour_into_cup):
        camera = draw_hands_camera(rng, TIMES, figure, (0.5, 0.7), 4 / 3)
        assert compute_visibility(camera, figure.props[-2].centre).mean() > 0.7
        assert not compute_visibility(camera, figure.joints[:, ANKLES].mean(1)).any()
