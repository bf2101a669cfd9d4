import json

import numpy as np
import pytest
from PIL import Image

import nightmoves
from nightmoves.simulation import Action

SMALL_CLIP_OPTIONS = {"classes": "Sit,Walk", "size": (96, 72), "fps": 5, "seed": 3}


def test_exported_files_match_simulated_clips(run_command, tmp_path):
    arguments = [
        "--classes",
        "Sit,Walk",
        "--size",
        "96x72",
        "--fps",
        5,
        "--seed",
        3,
        "--ground-truth",
    ]
    assert run_command("simulate", "--out", tmp_path, "--clips", 1, *arguments).status == 0
    truth_directory = tmp_path / "ground-truth"
    coco = json.loads((truth_directory / "annotations.json").read_text())
    assert [clip.label for clip in nightmoves.Data(tmp_path).list_clips("train")] == ["Sit", "Walk"]
    assert len((tmp_path / "actions.csv").read_text().splitlines()) == 3
    for clip, video in zip(
        nightmoves.simulated_clips(1, **SMALL_CLIP_OPTIONS), coco["videos"], strict=True
    ):
        images = [image for image in coco["images"] if image["video_id"] == video["id"]]
        assert (
            len(images)
            == len(clip.video)
            == len(nightmoves.read_video(tmp_path / video["file_name"]))
        )
        assert (video["start"], video["end"]) == pytest.approx(clip.action_times)
        dark, daylight, depth = (
            np.array(Image.open(truth_directory / images[2][f"{kind}file_name"]))
            for kind in ("", "daylight_", "depth_")
        )
        assert np.array_equal(dark, clip.video[2])
        assert np.array_equal(daylight, clip.daylight[2])
        assert daylight.mean() > 2 * dark.mean()
        person = next(
            annotation
            for annotation in coco["annotations"]
            if annotation["image_id"] == images[2]["id"]
        )
        counts = person["segmentation"]["counts"]
        mask = np.repeat(np.arange(len(counts)) % 2, counts).reshape(96, 72).T > 0
        assert np.array_equal(mask, clip.masks[2] == person["track_id"])
        assert depth[mask] / 1000 == pytest.approx(clip.depth[2][mask], abs=1e-3)
        rows, columns = np.nonzero(mask)
        assert person["bbox"] == [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
        joints = np.reshape(person["keypoints"], (17, 3))
        in_image = joints[:, 2] > 0
        assert joints[in_image] == pytest.approx(clip.objects[2][0].joints[in_image], abs=0.01)
        assert (person["num_keypoints"], person["category_id"]) == (in_image.sum(), 1)


def test_daylight_property_matches_daylight_export(tmp_path):
    (clip, _) = nightmoves.simulated_clips(1, **SMALL_CLIP_OPTIONS)
    (path, _) = nightmoves.simulate(tmp_path, clips=1, daylight=True, **SMALL_CLIP_OPTIONS)
    assert np.abs(nightmoves.read_video(path).astype(int) - clip.daylight).mean() < 5


def test_action_times_bracket_motion():
    def bow(actor):
        actor.lean += actor.ease(1.5, 1.0)

    actions = [Action("Bow", bow, seconds=(4, 4))]
    for clip in nightmoves.simulated_clips(3, actions=actions, size=(32, 24), fps=15):
        assert clip.action_times == pytest.approx((1.5, 2.5), abs=0.25)
