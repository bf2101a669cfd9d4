import errno
import os
import shutil

import pytest

from nightmoves.core.storage import write_atomically


def test_a_directory_is_replaced_atomically(tmp_path):
    for name in ("old", "new"):
        with write_atomically(tmp_path / "directory") as temporary_path:
            temporary_path.mkdir()
            (temporary_path / name).touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["directory", "new"]


@pytest.fixture(scope="module")
def dataset_directory(clips_directory, tmp_path_factory):
    """One clip each of two classes."""
    directory = tmp_path_factory.mktemp("dataset")
    for label in ("Sit", "Walk"):
        (directory / label).mkdir()
        shutil.copy(min((clips_directory / label).iterdir()), directory / label)
    return directory


@pytest.mark.parametrize("command_line", ["evaluate", "stats", "dataset check"])
def test_a_run_that_fills_the_disk_leaves_no_partial_output(
    run_command, dataset_directory, tmp_path, command_line
):
    def raise_disk_full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("matplotlib.figure.Figure.savefig", raise_disk_full)
        result = run_command(*command_line.split(), dataset_directory, "--out", tmp_path)
    assert (result.status, result.err) == (1, f"error: {tmp_path}: No space left on device\n")
    assert not any(tmp_path.iterdir())
    assert run_command(*command_line.split(), dataset_directory, "--out", tmp_path).status == 0
    assert any(tmp_path.glob("*.png"))


def test_no_directory_is_created_with_the_mode_that_windows_makes_owner_only(tmp_path, monkeypatch):
    def record_mkdir(path, mode=0o777):
        modes.append(mode)
        original_mkdir(path, mode)

    modes, original_mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", record_mkdir)
    with write_atomically(tmp_path / "a") as temporary_path:
        temporary_path.touch()
    assert set(modes) == {0o777}
