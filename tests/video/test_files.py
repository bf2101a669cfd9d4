import os
from pathlib import Path

import pytest
from media import create_indexed_images, encode_video

from nightmoves.video.files import find_videos, list_directory
from nightmoves.video.reader import read_frames


def test_odd_names_are_found_and_system_files_are_not(tmp_path, monkeypatch):
    source = encode_video(tmp_path / "source.mp4", create_indexed_images(3)).read_bytes()
    expected = ["a 2.MP4", "a 10.mp4", "cam:1.mp4", "夜/é %d.mp4"]
    for name in [*expected, "._a.mp4", ".DS_Store", "Thumbs.db", "__MACOSX/a.mp4"]:
        (tmp_path / "in" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "in" / name).write_bytes(source)
    (tmp_path / "in" / "夜" / "loop").symlink_to(tmp_path / "in")
    monkeypatch.chdir(tmp_path / "in")
    assert [str(path) for path in find_videos(".")] == expected
    assert all(len(list(read_frames(name))) == 3 for name in expected)


def test_rare_suffixes_are_found_and_other_large_files_counted(tmp_path, caplog):
    names = [f"a.{suffix}" for suffix in ("3g2", "f4v", "ifv", "m2t", "mjpg", "mod", "ps")]
    for name in [*names, "notes.txt"]:
        (tmp_path / name).touch()
    for name in ("b.nvr", "c.nvr", "d.jpg"):
        (tmp_path / name).write_bytes(bytes(1_000_000))
    assert [path.name for path in find_videos(tmp_path)] == names
    assert "skipped 2 large files" in caplog.text


def test_an_unreadable_subdirectory_is_skipped_with_a_warning(tmp_path, monkeypatch, caplog):
    for name in ("deleted", "lost+found", "yard"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.mp4").touch()
    scandir = os.scandir

    def scan_as_another_user(path):  # permissions do not stop root
        if Path(path).name == "lost+found":
            raise PermissionError(13, "Permission denied")
        return scandir(tmp_path / "absent" if Path(path).name == "deleted" else path)

    monkeypatch.setattr(os, "scandir", scan_as_another_user)
    assert find_videos(tmp_path) == [tmp_path / "yard/a.mp4"]
    (message,) = caplog.messages
    assert message.endswith("lost+found: skipped, because it cannot be read: Permission denied")
    with pytest.raises(PermissionError):
        find_videos(tmp_path / "lost+found")


def test_fragments_with_a_separate_header_are_named_as_not_read(tmp_path, caplog):
    for name in ("init.mp4", "1.m4s", "2.m4s"):
        (tmp_path / name).touch()
    (tmp_path / "yard").mkdir()
    find_videos(tmp_path)
    assert caplog.text.count(".m4s fragments are not read") == 1
    reported = set()
    for _ in range(3):
        assert list_directory(tmp_path, reported) == ([tmp_path / "init.mp4"], [tmp_path / "yard"])
    assert caplog.text.count(".m4s fragments are not read") == 2
