"""The lists that ARID, HMDB51 and the UG2+ challenge publish."""

import pytest

import nightmoves
from nightmoves.benchmarking.paper import recognise_dataset
from nightmoves.core.errors import DatasetError
from nightmoves.datasets.lists import read_list


def test_arid_v1_lists(real_data_directory):
    audit = nightmoves.check_dataset(real_data_directory / "lists/arid-v1")
    assert (audit.clips, audit.groups, recognise_dataset(audit.per_class)) == (3784, 155, "ARID")
    subset_sizes = [
        (sum(split.train.values()), sum(split.test.values())) for split in audit.splits.values()
    ]
    assert subset_sizes == [(2288, 823), (2252, 859), (2259, 852)]
    assert not any(split.shared_groups for split in audit.splits.values())


def test_arid_v1_5_and_hmdb51_lists(real_data_directory):
    v15 = nightmoves.check_dataset(real_data_directory / "lists/arid-v1.5").splits
    assert {number: sum(split.test.values()) for number, split in v15.items()} == {0: 2011, 1: 1768}
    hmdb = nightmoves.check_dataset(real_data_directory / "lists/hmdb51")
    assert (hmdb.clips, recognise_dataset(hmdb.per_class)) == (6766, "HMDB51")
    for split in hmdb.splits.values():
        assert (set(split.train.values()), set(split.test.values())) == ({70}, {30})


def test_ug2_and_course_lists(real_data_directory):
    assert (
        len(
            nightmoves.Data(real_data_directory / "lists/ug2/ARID1.1_t1_train_pub.csv").list_clips(
                "train"
            )
        )
        == 1837
    )
    assert len(read_list(real_data_directory / "lists/ug2/ug2_2022_train_dark.csv")) == 3088
    with pytest.raises(DatasetError, match="line 772: column 2 should name a video") as error:
        read_list(real_data_directory / "lists/ug2/ug2_2022_train_labeled.csv")
    assert len(str(error.value).splitlines()) == 15
    listed_clips = nightmoves.Data(
        real_data_directory / "lists/course/train.txt", root=real_data_directory / "arid6"
    ).list_clips("train")
    assert set(listed_clips) == set(
        nightmoves.Data(real_data_directory / "arid6/train").list_clips("train")
    )
