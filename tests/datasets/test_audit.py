"""`dataset check`"""

import shutil

import pytest
from media import create_indexed_images, encode_video

import nightmoves


def test_check_finds_every_kind_of_fault(run_command, tmp_path):
    encode_video(tmp_path / "A/A_1_1.mp4", create_indexed_images(30))
    encode_video(tmp_path / "A/A_1_2.mp4", create_indexed_images(15))
    shutil.copy(tmp_path / "A/A_1_1.mp4", tmp_path / "A/A_2_1.mp4")
    (tmp_path / "A/A_3_1.mp4").touch()
    (tmp_path / "split1_train.txt").write_text("A/A_1_1.mp4 A\nA/A_3_1.mp4 A\nA/A_4_1.mp4 A\n")
    (tmp_path / "split1_test.txt").write_text("A/A_1_2.mp4 A\nA/A_2_1.mp4 A\n")
    result = run_command("dataset", "check", tmp_path, "--json")
    (audit,) = result.json
    assert (result.status, audit["clips"], audit["formats"]) == (1, 5, {"h264 64×48 30 fps": 3})
    assert audit["seconds"]["total"] == pytest.approx(2.5)
    assert audit["missing"] == [str(tmp_path / "A/A_4_1.mp4")]
    assert [failure["video"] for failure in audit["broken"]] == [str(tmp_path / "A/A_3_1.mp4")]
    assert audit["duplicates"] == [[str(tmp_path / f"A/A_{group}_1.mp4") for group in (1, 2)]]
    assert audit["splits"]["1"]["shared_groups"] == ["a_1"]
    assert audit["splits"]["1"]["shared_clips"] == [str(tmp_path / "A/A_2_1.mp4")]
    assert "Groups on both sides of split 1: 1" in run_command("dataset", "check", tmp_path).out


def test_a_partial_download_counts_each_listed_clip_once(tmp_path):
    """Split 1 tests only a missing clip, which split 2 lists beside one that is on disk."""
    encode_video(tmp_path / "clips/A/1.mp4", create_indexed_images(2))
    encode_video(tmp_path / "clips/A/2.mp4", create_indexed_images(3))
    lists = {"1_train": (1, 2), "1_test": (3,), "2_train": (1, 3), "2_test": (2,)}
    for name, numbers in lists.items():
        rows = [f"A/{number}.avi A" for number in numbers]
        (tmp_path / f"split{name}.txt").write_text("\n".join(rows))
    audit = nightmoves.check_dataset(nightmoves.Data(tmp_path, available_only=True))
    assert (audit.clips, audit.missing) == (3, [str(tmp_path / "clips/A/3.avi")])


def test_figures_are_written_as_png_and_pdf(run_command, tmp_path):
    encode_video(tmp_path / "data/A/1.mp4", create_indexed_images(2))
    assert run_command("dataset", "check", tmp_path / "data", "--out", tmp_path / "out").status == 0
    stems = ("figure1-samples", "figure2-classes")
    expected_names = {f"{stem}.{suffix}" for stem in stems for suffix in ("png", "pdf")}
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"check.json", *expected_names}
