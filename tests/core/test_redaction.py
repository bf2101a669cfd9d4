"""A URL whose scheme was forgotten keeps its password too."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightmoves import Failure, MediaError, UsageError


@given(
    st.sampled_from(["", "//", "clips/"]),
    st.text("@/:?#'[ab", max_size=4),
    st.sampled_from(["ann:X{}X@cam", "ann@home:X{}X@cam:554/a.mp4", "ann:X@cam/a?key=X{}X"]),
)
def test_no_error_shows_any_part_of_the_password(directory, password, form):
    name = directory + form.format(password)
    errors = MediaError(name, "gone"), Failure(name, "gone"), UsageError(f"{name!r} is missing")
    assert "X" not in repr(errors)


@pytest.mark.parametrize(
    "line", ["scan", "scan --json", "predict --json", "track", "evaluate", "watch", "dataset check"]
)
def test_a_command_names_only_the_host(run_command, line):
    result = run_command(*line.split(), "ann:s3cret@camera/stream")
    assert result.status
    assert "error: ***@camera" in result.err
    assert "s3cret" not in result.out + result.err


def test_files_keep_their_names(tmp_path):
    (file := tmp_path / "23:15@gate.mp4").touch()
    for name in (str(file), "ann@home.mp4", r"C:\Users\ann@home\a.mp4"):
        assert Failure(name, "empty").video == name
        assert str(UsageError(f"{name}: empty")) == f"{name}: empty"


def test_a_scan_stores_no_password_of_a_url_without_a_scheme(run_command, tmp_path):
    assert run_command("scan", "ann:s3cret@host/path", "--out", tmp_path).status
    assert not [path for path in tmp_path.rglob("*.*") if b"s3cret" in path.read_bytes()]


@pytest.mark.parametrize(
    "line",
    ["{}", "watch a.toml {}", "predict a.mp4 --model {}", "scan a.mp4 --fps {}", "scan a --x={}"],
)
@pytest.mark.parametrize("address", ["ann:s3cret@host", "rtsp://ann:s3cret@host"])
def test_a_usage_error_shows_no_password(run_command, line, address):
    result = run_command(*line.format(address).split())
    assert result.status == 2
    assert "s3cret" not in repr(result)
