"""The datasets and losses that train the detector and the pose network."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nightmoves.tracking.pose import CROP_PIXELS, KEYPOINT_COUNT
from nightmoves.training.people import datasets, pose
from nightmoves.training.people.annotations import (
    ImageAnnotation,
    read_annotations,
    write_annotations,
)
from nightmoves.training.people.detector import compute_cell_centres
from nightmoves.training.people.detector_loss import assign_targets, compute_detection_loss


@pytest.fixture(scope="module")
def image_cache(tmp_path_factory):
    """One image, with a white bar annotated as a person and a black dot as the nose."""
    directory = tmp_path_factory.mktemp("pictures")
    image = np.full((240, 320), 128, np.uint8)
    image[60:180, 140:180] = 255
    cv2.circle(image, (160, 85), 7, 0, -1)
    (directory / "coco").mkdir()
    cv2.imwrite(str(directory / "coco/bar.png"), image)
    keypoints = np.zeros((1, KEYPOINT_COUNT, 3), np.float32)
    keypoints[0, 0] = 160.5, 85.5, 1
    annotation = ImageAnnotation("coco/bar.png", np.array([[140.0, 60, 180, 180]]), keypoints)
    write_annotations([annotation], directory / "list.json")
    return datasets.ImageCache(directory, read_annotations(directory / "list.json"))


@pytest.fixture(autouse=True)
def disable_degradation(monkeypatch):
    monkeypatch.setattr(datasets, "degrade_image", lambda image, rng: image)
    monkeypatch.setattr(datasets, "normalize_local_contrast", lambda image: image)


def test_mosaic_boxes_follow_warped_people(image_cache):
    mosaics = datasets.MosaicDataset(image_cache, seed=0)
    white_fractions = []
    for sample in map(mosaics.__getitem__, range(30)):
        white = sample["inputs"][0] > 240
        for left, top, right, bottom in (box for box in sample["people"].int().tolist() if box[2]):
            white_fractions.append(white[top:bottom, left:right].float().mean())
    assert len(white_fractions) > 20
    assert np.median(white_fractions) > 0.7


def test_crop_keypoints_follow_warped_joints(image_cache):
    crops = datasets.PoseCropDataset(image_cache, seed=0)
    levels = []
    for sample in map(crops.__getitem__, range(30)):
        x, y, _ = sample["keypoints"][0].tolist()
        if 0 <= x < CROP_PIXELS and 0 <= y < CROP_PIXELS:
            levels.append(float(sample["inputs"][0, int(y), int(x)]))
    assert len(levels) > 20
    assert np.median(levels) < -2


@given(st.floats(12, 116), st.floats(12, 116))
def test_target_heatmap_decodes_to_joint(x, y):
    logits = torch.zeros(1, 1, 32, 32, requires_grad=True)
    batch = {"inputs": logits, "keypoints": torch.tensor([[[x, y, 1.0]]])}
    (gradient,) = torch.autograd.grad(pose.compute_heatmap_loss(torch.nn.Identity(), batch), logits)
    keypoint = pose.decode_peaks((1 / 1025 - gradient).clamp(min=0))[0, 0]
    assert keypoint.tolist() == pytest.approx([x, y, 1], abs=0.4)


def test_only_person_cells_are_positive_and_ignored_cells_have_no_gradient():
    centres = compute_cell_centres(torch.zeros(1, 1, 8, 8), 8)
    xyxy = torch.cat([centres - 10, centres + 10], -1)[None]
    people = torch.tensor([[[0.0, 0, 24, 24]]])
    ignored = torch.tensor([[[40.0, 40, 64, 64]]])
    logits = torch.zeros(1, 64, requires_grad=True)
    _, quality = assign_targets(xyxy, logits.detach().sigmoid(), centres, people)
    assert (quality[0] > 0).tolist() == (centres < 24).all(1).tolist()
    compute_detection_loss(xyxy, logits, centres, people, ignored).backward()
    assert (logits.grad[0] == 0).tolist() == (centres > 40).all(1).tolist()
