"""`dataset skeletons`, against the format in PYSKL's tools/data/README.md."""

import pickle
import pickletools
import shutil

import numpy as np
import pytest
from media import create_indexed_images, encode_video

import nightmoves
from nightmoves.inference import skeletons
from nightmoves.video.source import VideoSource


class PortableUnpickler(pickle.Unpickler):
    """Allows only globals that every Python 3 and NumPy 1.x has."""

    def find_class(self, module, name):
        assert (module, name) in {("numpy", "ndarray"), ("builtins", "bytearray")}
        return super().find_class(module, name)


def load_annotations(path):
    assert max(opcode.proto for opcode, *_ in pickletools.genops(path.read_bytes())) <= 4
    with path.open("rb") as file:
        return PortableUnpickler(file).load()


@pytest.fixture(scope="module")
def person_clip(clips_directory):
    return sorted(clips_directory.glob("Sit/*"))[1]


def test_annotations_have_pyskls_format(run_command, person_clip, tmp_path):
    encode_video(tmp_path / "Walk/empty.mp4", create_indexed_images(1) * 5)
    (tmp_path / "Sit").mkdir()
    shutil.copy(person_clip, tmp_path / "Sit/person.mp4")
    (tmp_path / "split1_train.txt").write_text("Sit/person.avi Sit\nJump/absent.avi Jump\n")
    (tmp_path / "split1_test.txt").write_text("Walk/empty.avi Walk\n")
    arguments = ("dataset", "skeletons", tmp_path, "--out", tmp_path / "out.pkl")
    result = run_command(*arguments, "--available-only")
    assert result.status == 0
    assert "Wrote 2 of the 3 listed clips" in result.out
    assert "no person was found in 1 clips" in result.err
    assert (tmp_path / "out.labels.txt").read_text() == "Jump\nSit\nWalk\n"
    content = load_annotations(tmp_path / "out.pkl")
    assert content.keys() == {"split", "annotations"}
    assert content["split"] == {"train1": ["person"], "test1": ["empty"]}
    person, empty = content["annotations"]
    keypoints, scores = person.pop("keypoint"), person.pop("keypoint_score")
    frame_count = len(nightmoves.read_video(person_clip))
    assert person == {
        "frame_dir": "person",
        "label": 1,
        "img_shape": (120, 160),
        "original_shape": (120, 160),
        "total_frames": frame_count,
    }
    assert (keypoints.shape, scores.shape) == ((1, frame_count, 17, 2), (1, frame_count, 17))
    assert keypoints.flags.writeable  # PYSKL's transforms modify it in place
    assert scores[0].any(1).mean() > 0.9
    frame = [frame for frame in nightmoves.track(person_clip) if frame.people][2]
    index = round(frame.time * 15)
    expected = np.array(frame.people[0].keypoints)
    np.testing.assert_allclose(np.c_[keypoints[0, index], scores[0, index]], expected, atol=1e-4)
    assert (empty["label"], empty["keypoint"].shape) == (2, (1, 5, 17, 2))
    assert not empty["keypoint"].any()
    assert run_command(*arguments).status == 2  # the output exists


def test_clips_with_equal_names_stay_distinct_and_failures_are_in_no_split(tmp_path):
    for name in ("train/A/1.mp4", "train/B/1.mp4", "test/A/1.mp4", "test/b/2.mp4"):
        encode_video(tmp_path / name, create_indexed_images(1))
    (tmp_path / "train/A/2.mp4").touch()
    result = nightmoves.export_skeletons(
        tmp_path / "train", tmp_path / "out.pkl", test=tmp_path / "test"
    )
    assert [failure.video for failure in result.failed] == [str(tmp_path / "train/A/2.mp4")]
    content = load_annotations(tmp_path / "out.pkl")
    assert content["split"] == {
        "train": ["train/A/1", "train/B/1"],
        "test": ["test/A/1", "test/b/2"],
    }
    assert [annotation["label"] for annotation in content["annotations"]] == [0, 1, 0, 1]
    with pytest.raises(nightmoves.UsageError, match=r"must end in \.pkl"):
        nightmoves.export_skeletons(tmp_path / "train", tmp_path / "out.json")


def test_tracks_share_a_slot_unless_they_overlap():
    def create_track(frame_indices, value):
        return {index: np.full((17, 3), value) for index in frame_indices}

    tracks = [create_track([1, 2], 0.25), create_track([0, 1], 1), create_track([3], 0.75)]
    packed = skeletons.pack_tracks(tracks, 4)
    assert packed[..., 0, 0].tolist() == [[1, 1, 0, 0.75], [0, 0.25, 0.25, 0]]


def test_the_actor_search_finds_a_person_whom_the_tracker_misses(person_clip, monkeypatch):
    source = VideoSource.from_address(person_clip)
    tracked = skeletons.extract_skeletons(source).keypoints
    monkeypatch.setattr(
        skeletons, "iter_people", lambda frames, **_: ((frame, []) for frame in frames)
    )
    searched = skeletons.extract_skeletons(source).keypoints
    assert searched.shape == tracked.shape
    assert np.median(np.linalg.norm((searched - tracked)[..., :2], axis=-1)) < 3  # pixels
