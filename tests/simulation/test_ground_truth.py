import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightmoves.simulation.scenes import (
    JOINTS,
    YARD,
    Furniture,
    Person,
    Scene,
    Viewpoint,
    WalkTo,
    draw_scene,
    render_scene,
)

SIZE = (256, 144)
CLOSE_VIEWPOINT = Viewpoint((0, -3, 1.2))
seeds = st.integers(0, 2**32 - 1)


def render_frame(scene, time=0.0, size=SIZE, **options):
    return next(render_scene(scene, size, times=[time], **options))


@given(seeds, st.floats(0, 2))
def test_boxes_and_visible_joints_match_masks(seed, time):
    frame = render_frame(draw_scene(seed, seconds=2), time, colour=False)
    assert {annotation.id for annotation in frame.objects} == set(np.unique(frame.mask)) - {0}
    for annotation in frame.objects:
        object_mask = frame.mask == annotation.id
        rows, columns = np.nonzero(object_mask)
        assert annotation.box == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
        assert 0 < annotation.visible <= 1
        assert (annotation.joints is not None) == (annotation.kind == "person")
        for x, y, visibility in [] if annotation.joints is None else annotation.joints:
            assert (visibility > 0) == (0 <= x < SIZE[0] and 0 <= y < SIZE[1])
            if visibility == 2:  # A distant forearm can be thinner than a pixel.
                assert np.hypot(columns + 0.5 - x, rows + 0.5 - y).min() < 4


@given(seeds)
def test_joint_sides_and_face_visibility_follow_facing(seed):
    front, back = (
        render_frame(Scene([Person((0, 0), facing=facing)], 1, camera=CLOSE_VIEWPOINT, seed=seed))
        .objects[0]
        .joints
        for facing in (-np.pi / 2, np.pi / 2)
    )
    for name in ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"):
        left = JOINTS.index(f"left_{name}")
        right = JOINTS.index(f"right_{name}")
        assert front[left, 0] > front[right, 0]
        assert back[left, 0] < back[right, 0]
    assert (front[:3, 2] == 2).all()
    assert (back[:3, 2] == 1).all()


def test_joints_are_in_coco_order():
    joints = render_frame(Scene([Person((0, 0))], 1, camera=CLOSE_VIEWPOINT)).objects[0].joints
    eye, nose, shoulder, elbow, wrist, hip, knee, ankle = joints[[1, 0, 5, 7, 9, 11, 13, 15], 1]
    assert eye < nose < shoulder < elbow < min(wrist, hip) <= max(wrist, hip) < knee < ankle


def test_pillar_occludes_person():
    pillar = Furniture("pillar", (0, -1))
    scene = Scene([Person((-2, 0), [WalkTo((2, 0))])], 4.5, scenery=[*YARD, pillar])
    frames = list(render_scene(scene, SIZE, 10, colour=False))
    visible = [sum(annotation.visible for annotation in frame.objects) for frame in frames]
    assert min(visible[0], visible[-1]) > 0.95
    assert min(visible) < 0.05
    most_occluded = min(
        (annotation for frame in frames for annotation in frame.objects),
        key=lambda annotation: annotation.visible,
    )
    assert (most_occluded.joints[:, 2] == 1).sum() >= 12


def test_visible_fraction_accounts_for_image_bounds():
    scene = Scene([Person((1.1, 0))], 1, camera=CLOSE_VIEWPOINT)
    uncropped = render_frame(scene)
    cropped = render_frame(scene, size=(136, SIZE[1]))
    expected = np.count_nonzero(cropped.mask) / np.count_nonzero(uncropped.mask)
    assert 0.2 < expected < 0.8
    assert cropped.objects[0].visible == pytest.approx(expected, abs=0.01)


def test_depth_is_in_metres():
    frame = render_frame(Scene([Person((0, 0))], 1, camera=Viewpoint((0, -3, 0.9))))
    assert np.median(frame.depth[frame.mask == 1]) == pytest.approx(2.93, abs=0.1)
    assert frame.depth[0, 0] == pytest.approx(7.8)  # the wall of the house


@given(seeds)
def test_daylight_changes_only_exposure(seed):
    scene = draw_scene(seed, seconds=1)
    night, day = (
        render_frame(scene, size=(64, 36), daylight=daylight) for daylight in (False, True)
    )
    assert np.array_equal(night.depth, day.depth)
    assert night.picture.mean() < day.picture.mean()
