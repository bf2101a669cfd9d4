"""`dataset split`"""

import shutil
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from media import create_indexed_images, encode_video

import nightmoves
from nightmoves.datasets.clips import Clip
from nightmoves.datasets.splitting import split_by_group

STORED_LISTS = Path(__file__).parents[1] / "stored/format1/benchmark/lists"


@settings(max_examples=15)
@given(st.lists(st.integers(5, 30), min_size=10, max_size=18), st.integers(0, 99))
def test_splits_are_balanced_and_keep_groups_whole(group_sizes, seed):
    clips = [
        Clip(Path(f"{group}_{index}"), "A", str(group))
        for group, size in enumerate(group_sizes)
        for index in range(size)
    ]
    test_counts = Counter({clip.group: 0 for clip in clips})
    for split in split_by_group(clips, seed):
        assert len(split.train) + len(split.test) == len(clips)
        assert not {clip.group for clip in split.train} & {clip.group for clip in split.test}
        assert len(split.test) / len(clips) == pytest.approx(0.3, abs=0.05)
        test_counts.update({clip.group for clip in split.test})
    assert max(test_counts.values()) - min(test_counts.values()) <= 1


@given(st.lists(st.tuples(st.sampled_from("ABC"), st.integers(0, 7))), st.integers(0, 99))
def test_no_split_divides_a_group_or_leaves_a_class_untrained(extra_pairs, seed):
    pairs = [(label, group) for label in "ABC" for group in (0, 1)] + extra_pairs
    clips = [
        Clip(Path(str(index)), label, str(group)) for index, (label, group) in enumerate(pairs)
    ]
    for split in split_by_group(clips, seed):
        assert Counter(split.train + split.test) == Counter(clips)
        assert not {clip.group for clip in split.train} & {clip.group for clip in split.test}
        assert {clip.label for clip in split.train} == set("ABC")
        assert split.test


def test_ten_people_are_split_seven_to_three_in_every_class():
    clips = [
        Clip(Path(label, str(index)), label, str(index % 10))
        for label in "ABC"
        for index in range(20)
    ]
    for split in split_by_group(clips, 0):
        assert Counter(clip.label for clip in split.test) == dict.fromkeys("ABC", 6)


def test_groups_within_classes_are_split_as_in_the_first_release(clips_directory, tmp_path):
    nightmoves.split_dataset(clips_directory, tmp_path)
    for stored_path in STORED_LISTS.iterdir():
        assert (tmp_path / stored_path.name).read_text() == stored_path.read_text()


def test_written_splits_read_back(run_command, clips_directory, tmp_path):
    data = shutil.copytree(clips_directory, tmp_path / "data")
    splits = nightmoves.split_dataset(data, data / "lists")
    assert nightmoves.Data(data, split=2).list_clips("test") == splits[1].test
    assert run_command("dataset", "split", data, "--out", data / "lists", "--overwrite").status == 0


def test_a_group_column_reaches_the_splits_and_the_audit(tmp_path):
    lines = ["video,label,group\n"]
    for label in ("Fall", "Walk"):
        for group in (1, 2, 3):
            encode_video(tmp_path / f"{label}{group}.mp4", create_indexed_images(len(lines)))
            lines.append(f"{label}{group}.mp4,{label},{group}\n")
    (tmp_path / "all.csv").write_text("".join(lines))
    splits = nightmoves.split_dataset(tmp_path / "all.csv", tmp_path / "lists")
    assert nightmoves.Data(tmp_path, 1).list_clips("test") == splits[0].test
    assert len({clip.group for clip in splits[0].test}) == 1
    assert nightmoves.check_dataset(tmp_path).ok
    for subset, line_index in (("train", 1), ("test", 4)):
        (tmp_path / f"lists/split1_{subset}.txt").write_text(lines[0] + lines[line_index])
    assert nightmoves.check_dataset(tmp_path).splits[1].shared_groups == ["group-1"]
