import csv
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightmoves import Data
from nightmoves.core.errors import DatasetError
from nightmoves.datasets.lists import read_list

CLIPS = [("Jump/a 1.mp4", "Jump"), ("Jump/é.mp4", "Jump"), ("Sit down/b.mp4", "Sit down")]


def create_files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def read_list_text(root, text, **settings):
    (root / "list.txt").write_text(text, "utf-8", newline="")
    clips = Data(root / "list.txt", **settings).list_clips("test")
    return [(clip.path.relative_to(root).as_posix(), clip.label) for clip in clips]


@pytest.mark.parametrize(
    "text",
    [
        "0\t1\tJump/a 1.avi\n1\t1\tJump/é.avi\n2\t6\tSit down/b.avi\n",
        "0 1 Jump/a 1.mp4\n1 1 Jump/é.mp4\n2 6 Sit down/b.mp4",
        "VideoID,Video,ClassID\n0,Jump/a 1.mp4,1\n1,Jump/é.mp4,1.0\n2,Sit down/b.mp4,6\n",
        "Jump/a 1.mp4 Jump\nJump/e\u0301.mp4   jump\nSit down/b.mp4 Sit down\n",
        "\ufeffJump\\a 1.mp4;Jump \r\n\r\nJump\\é.mp4;Jump\r\n;\r\nSit down\\B.MP4;Sit down\r\n",
        'My clips, 2027\n\nLabel,File,Notes\nJump,"Jump/a 1.mp4","a, b"\nJump,Jump/é.mp4,\n'
        "Sit down,./Sit down/b.mp4,x\n",
        "sep=;\n;path;label\n;Jump/a 1.mp4;Jump\n;Jump/é.mp4;Jump\n;Sit down/b.mp4;Sit down\n# end",
    ],
)
def test_all_list_formats_give_the_same_clips(tmp_path, text):
    create_files(tmp_path, *dict(CLIPS))
    assert read_list_text(tmp_path, text) == CLIPS


@given(
    st.dictionaries(
        st.text("aé1 ,;", min_size=1).map(str.strip), st.sampled_from(["A", "b c"]), min_size=1
    ),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_csv_writes_is_read_back(labels, separator, quoting):
    rows = [(f"x{name}.mp4", label) for name, label in labels.items()]
    with tempfile.TemporaryDirectory() as directory:
        with Path(directory, "a.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=separator, quoting=quoting).writerows(rows)
        assert [(entry.name, entry.label) for entry in read_list(Path(directory, "a.csv"))] == rows


@pytest.mark.parametrize(
    "names",
    [
        "0\tJump\n1\tSit\n",
        "Jump\nSit\n",
        "Name\nJump\nSit\n",
        "name,id\nSit,1\nJump,0\n",
        "id,name,notes\n0,Jump,on the spot\n1,Sit,\n",
    ],
)
def test_class_numbers_are_named_by_a_file(tmp_path, names):
    (tmp_path / "names.txt").write_text(names)
    text = "a.mp4 1\nb.mp4 0\n"
    assert read_list_text(tmp_path, text, labels=tmp_path / "names.txt") == [
        ("a.mp4", "Sit"),
        ("b.mp4", "Jump"),
    ]
    with pytest.raises(DatasetError, match="pass --labels"):
        read_list_text(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,,3\n1,a.mp4,3\n", "line 1: column 2 should name a video"),
        ("a.mp4,A\n\nb.mp4,\n", "line 3: b.mp4 has no label"),
        ("a.mp4 A\na.mp4 B\n", "line 2: a.mp4 is already listed as A"),
        ("a.mp4 A\nb.mp4 2\n", "mixes class numbers with names"),
        ("VideoID,Video\n0,0.mp4\n", "has no labels"),
        ("a.mp4,x,y\n", "add a header"),
        ("nothing here", "lists no videos"),
    ],
)
def test_invalid_lists_report_the_cause(tmp_path, text, message):
    with pytest.raises(DatasetError, match=message):
        read_list_text(tmp_path, text)


def test_class_numbers_without_names_are_rejected(tmp_path):
    (tmp_path / "names.csv").write_text("id,name\n0,\n1,\n")
    with pytest.raises(DatasetError, match="line 2: expected a class name"):
        read_list_text(tmp_path, "a.mp4 1\nb.mp4 0\n", labels=tmp_path / "names.csv")


def test_other_encodings_get_a_message(tmp_path):
    (tmp_path / "a.txt").write_text("é.mp4 A", "utf-16")
    with pytest.raises(DatasetError, match="save it as UTF-8"):
        read_list(tmp_path / "a.txt")


def test_a_missing_clip_is_not_replaced_by_a_file_of_the_same_name(tmp_path):
    create_files(tmp_path, "train/A/1.mp4", "train/A/2.mp4", "test/A/3.mp4")
    assert read_list_text(tmp_path, "A/1.avi A\nA/2.avi A\nA/3.avi A")[2] == ("train/A/3.avi", "A")
    create_files(tmp_path, "test/A/1.mp4")
    with pytest.raises(DatasetError, match="pass --root"):
        read_list_text(tmp_path, "A/1.avi A\nA/2.avi A\nA/3.avi A")


def test_a_download_needs_its_split(tmp_path):
    create_files(
        tmp_path, "clips/Run/Run_1_1.mp4", "clips/Run/Run_2_1.mp4", "list_cvt/mapping_table.txt"
    )
    (tmp_path / "list_cvt/mapping_table.txt").write_text("5\tRun\n")
    for subset, group in (("train", 1), ("test", 2)):
        (tmp_path / f"list_cvt/ARID_split1_{subset}.txt").write_text(
            f"0\t5\tRun/Run_{group}_1.avi\n"
        )
    with pytest.raises(DatasetError, match="pass --split, one of 1"):
        Data(tmp_path).list_clips("train")
    (clip,) = Data(tmp_path, split=1).list_clips("test")
    assert (clip.path, clip.label, clip.group) == (
        tmp_path / "clips/Run/Run_2_1.mp4",
        "Run",
        "run_2",
    )


def test_hmdb51_flags_and_groups(tmp_path):
    names = [f"{film}_clap_u_cm_np1_fr_med_{n}.avi" for n, film in enumerate(["#20_(a)", "B", "B"])]
    create_files(tmp_path, *(f"videos/clap/{name}" for name in names))
    lines = [f"{name} {flag} \n" for name, flag in zip(names, "120", strict=True)]
    (tmp_path / "clap_test_split1.txt").write_text("".join(lines))
    train, test, other = (
        Data(tmp_path, 1).list_clips(subset) for subset in ("train", "test", "other")
    )
    assert [clip.path.name for clip in train + test + other] == names
    assert test[0].group == other[0].group != train[0].group


def test_class_directories(tmp_path):
    create_files(tmp_path, "train/Run/Run_3_1.mp4", "train/run/yard/a.mp4", "train/Sit/VID_1_2.mp4")
    clips = Data(tmp_path / "train").list_clips("train")
    assert [(clip.label, clip.group) for clip in clips] == [
        ("Run", "run_3"),
        ("Run", "yard"),
        ("Sit", None),
    ]
    with pytest.raises(DatasetError, match="one level down"):
        Data(tmp_path).list_clips("train")
    with pytest.raises(DatasetError, match="in no class directory"):
        Data(tmp_path / "train/Sit").list_clips("train")


def test_available_only_excludes_missing_clips_and_logs_the_counts(tmp_path, caplog):
    create_files(tmp_path, "A/1.mp4")
    text = "A/1.avi A\nA/2.avi A\nB/3.avi B"
    assert read_list_text(tmp_path, text, available_only=True) == [("A/1.mp4", "A")]
    assert "1 of the 3 listed clips" in caplog.text
