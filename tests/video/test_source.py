"""A source never discloses its password."""

import traceback

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nightmoves
from nightmoves.video.source import VideoSource


@given(
    st.sampled_from(["rtsp://", "RTMP://", "srt://", "https://", "rtsp:/"]),
    st.text("@/:?#[ab ", max_size=4),
    st.sampled_from(["u:X{}X@cam/a", "cam/user=u_pw=X{}X", "cam?X{}X", "cam:1935/live/X{}X"]),
)
def test_no_part_of_a_password_is_shown(scheme, password, form):
    source = VideoSource(scheme + form.format(password))
    assert "X" not in f"{source} {source!r} {nightmoves.MediaError(source.address, 'gone')!r}"


def test_a_file_keeps_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("camera:1.mp4", "ann@home?.mp4"):
        (tmp_path / name).touch()
        assert (VideoSource(name).is_stream, VideoSource(name).name) == (False, name)


@pytest.mark.parametrize("scheme", ["rtsp", "rtmp", "https"])
@pytest.mark.parametrize(
    "line",
    [
        "predict URL --json",
        "predict --list list.txt --json",
        "enhance URL out.mp4",
        "enhance URL out.png --compare",
        "darken URL .",
        "explain URL --out out.png",
        "stats URL",
        "evaluate URL",
        "dataset check URL",
        "predict --list URL",
        "enhance a b URL",
        "review URL",
        "dataset build URL --out out",
        "dataset build table.csv --out out",
    ],
)
def test_no_command_for_files_shows_a_password(run_command, tmp_path, monkeypatch, scheme, line):
    monkeypatch.chdir(tmp_path)
    url = f"{scheme}://ann:s3cret@127.0.0.1:9/a.mp4?key=s3cret.mp4"
    (tmp_path / "list.txt").write_text(url)
    (tmp_path / "table.csv").write_text(f"video,start,end,label\n{url},0,1,Walk\n")
    typed = url.replace(":s3cret", ":a s3cret")
    result = run_command(*(typed if word == "URL" else word for word in line.split()))
    assert result.status
    assert "s3cret" not in result.out + result.err
    written = (path for path in tmp_path.glob("out/**/*") if path.is_file())
    assert not any(b"s3cret" in path.read_bytes() + bytes(path) for path in written)


def test_a_traceback_shows_no_password():
    url = "rtsp://ann:s3 cret@127.0.0.1:9/a"
    with pytest.raises(nightmoves.MediaError, match="only scan and watch") as raised:
        nightmoves.predict(url)
    assert "cret" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("command", ["scan", "track"])
def test_an_address_without_a_scheme_is_redacted_and_explained(run_command, command):
    result = run_command(command, "ann:s3cret@127.0.0.1:9/a", "--json")
    assert result.status == 1
    assert "needs a scheme, such as rtsp://" in result.err
    assert "s3cret" not in result.out + result.err
