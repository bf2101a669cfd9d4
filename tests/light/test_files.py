import json
import resource
import subprocess
import sys

import av
import cv2
import numpy as np
import pytest
from media import create_indexed_images, create_texture, encode_video, gray_to_rgb
from PIL import Image

import nightmoves
from nightmoves.light.darkening import Darkening
from nightmoves.video.reader import read_frames


@pytest.fixture
def input_tree(tmp_path):
    encode_video(tmp_path / "in/a/one.MP4", create_indexed_images(5))
    encode_video(tmp_path / "in/b/two.flv", create_indexed_images(5))
    Image.fromarray(gray_to_rgb(create_texture(20, 30) // 8)).save(tmp_path / "in/b/ß.png")
    (tmp_path / "in/b/._junk.mp4").touch()
    return tmp_path / "in"


def list_visible_files(directory):
    names = (p.relative_to(directory).as_posix() for p in directory.rglob("[!.]*") if p.is_file())
    return sorted(name for name in names if not name.startswith("."))


def test_video_keeps_timestamps_orientation_and_audio(run_command, tmp_path):
    timestamps = [0, 0.1, 0.2, 0.7, 0.8]
    source = encode_video(
        tmp_path / "a.mp4",
        create_indexed_images(5),
        times=timestamps,
        audio_codec="aac",
        configure_stream=lambda s: s.set_display_rotation(90),
    )
    assert run_command("enhance", source, tmp_path / "b.mp4", "--method", "lime").status == 0
    frames = list(read_frames(tmp_path / "b.mp4"))
    assert [frame.time for frame in frames] == pytest.approx(timestamps)
    assert frames[0].size == (48, 64)
    assert frames[0].rgb().mean() == pytest.approx(255 * (20 / 255) ** 0.2, abs=4)
    with (
        av.open(str(source)) as input_container,
        av.open(str(tmp_path / "b.mp4")) as output_container,
    ):
        assert list(map(bytes, input_container.demux(audio=0))) == list(
            map(bytes, output_container.demux(audio=0))
        )


def test_images_keep_orientation_and_transparency(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(gray_to_rgb(create_texture(20, 30))).save(tmp_path / "a.jpg", exif=exif)
    Image.fromarray(
        np.dstack([gray_to_rgb(create_texture(20, 30)), create_texture(20, 30, 1)])
    ).save(tmp_path / "a.png")
    for name in ("a.jpg", "a.png"):
        nightmoves.enhance_files(tmp_path / name, tmp_path / f"out-{name}", "gic")
    assert Image.open(tmp_path / "out-a.jpg").size == (20, 30)
    assert np.array_equal(
        np.array(Image.open(tmp_path / "out-a.png"))[..., 3], create_texture(20, 30, 1)
    )


def test_directory_keeps_structure_and_resumes(run_command, input_tree):
    out = input_tree / "bright"
    (input_tree / "a/bad.mp4").touch()
    assert run_command("enhance", input_tree, out).status == 1
    assert list_visible_files(out) == ["a/one.MP4", "b/two.mp4", "b/ß.png"]
    (out / "a/one.MP4").unlink()
    conversions = [
        result
        for result in nightmoves.enhance_files(input_tree, out)
        if not isinstance(result, nightmoves.Failure)
    ]
    assert [(result.name, result.skipped) for result in conversions] == [
        ("a/one.MP4", False),
        ("b/two.flv", True),
        ("b/ß.png", True),
    ]
    assert "another job" in run_command("enhance", input_tree, out, "--method", "he").err


def test_inputs_and_existing_outputs_are_not_overwritten(run_command, input_tree, tmp_path):
    clip = input_tree / "a/one.MP4"
    before = (input_tree / "a/one.MP4").read_bytes()
    (tmp_path / "link.mp4").symlink_to(clip)
    for source, out in (
        (clip, clip),
        (clip, tmp_path / "link.mp4"),
        (input_tree, input_tree),
        (input_tree, input_tree / "a"),
        (clip, input_tree / "a"),
    ):
        assert run_command("enhance", source, out, "--overwrite").status == 2
    assert run_command("enhance", input_tree / "b/two.flv", clip).status == 2
    assert clip.read_bytes() == before


def test_full_disk_leaves_no_partial_file(tmp_path):
    source = encode_video(
        tmp_path / "in/a.mp4", [gray_to_rgb(create_texture(120, 160, seed)) for seed in range(60)]
    )
    process = subprocess.run(
        [sys.executable, "-m", "nightmoves", "enhance", source, tmp_path / "b.mp4"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        text=True,
    )
    assert (process.returncode, process.stderr.count("\n")) == (1, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_darken_follows_equation_1_and_records_its_gammas(input_tree, tmp_path):
    for name in ("x", "y"):
        nightmoves.darken_files(input_tree, tmp_path / name, seed=5)
    record = json.loads((tmp_path / "x/darkening.json").read_text())
    assert record == json.loads((tmp_path / "y/darkening.json").read_text())
    assert len({values["gamma"] for values in record["files"].values()}) == 3
    Image.fromarray(gray_to_rgb(create_texture(20, 30))).save(tmp_path / "lit.png")
    nightmoves.darken_files(tmp_path / "lit.png", tmp_path / "dark.png")
    gamma = json.loads((tmp_path / "dark.png.darkening.json").read_text())["files"]["lit.png"][
        "gamma"
    ]
    expected = 255 * (gray_to_rgb(create_texture(20, 30)) / 255) ** (1 / gamma)
    assert np.abs(np.array(Image.open(tmp_path / "dark.png")) - expected).max() < 1


def test_gammas_follow_published_distribution():
    gammas = np.array([Darkening().get_parameters(f"{n}.mp4")["gamma"] for n in range(3000)])
    assert gammas.min() == 0.1
    assert np.quantile(gammas, [0.5, 0.8413]) == pytest.approx([0.2, 0.27], abs=0.006)


def test_only_sensor_mode_dims_highlights_and_adds_noise():
    static_video = np.stack([gray_to_rgb(create_texture(60, 80))] * 4)
    gamma_output = nightmoves.darken(static_video)
    sensor_output = nightmoves.darken(static_video, "sensor")
    assert gamma_output.max() >= 250
    assert not gamma_output.std(0).any()
    assert sensor_output.max() < 140
    assert sensor_output.std(0).mean() > 0.05


def test_stats_match_numpy(run_command, tmp_path):
    images = np.random.default_rng(0).integers(0, (60, 120, 240), (3, 20, 30, 3), np.uint8)
    (tmp_path / "set").mkdir()
    for index, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / f"set/{index}.png")
    plain, bright = run_command("stats", tmp_path / "set", "--enhance", "gic", "--json").json
    for row, values in (
        (plain, images / 255),
        (bright, nightmoves.enhance(images, "gic") / 255),
    ):
        luma = values @ [0.299, 0.587, 0.114]
        assert list(row["mean"].values()) == pytest.approx(
            [*values.mean((0, 1, 2)), luma.mean()], abs=1e-4
        )
        assert list(row["deviation"].values()) == pytest.approx(
            [*values.std((0, 1, 2)), luma.std()], abs=1e-4
        )
        assert row["contrast"] == pytest.approx(luma.std((1, 2)).mean(), abs=1e-4)
        assert sum(row["histogram"]["Y"]) == luma.size


def test_stats_draws_figures_3_to_8(clips_directory, input_tree, tmp_path):
    result = nightmoves.stats(
        input_tree,
        beside=[clips_directory / "Sit"],
        darken=["gamma"],
        enhance=["gic"],
        out=tmp_path / "out",
    )
    assert [row.name for row in result.rows] == [
        "Sit",
        "Sit, gic",
        "in",
        "in, gic",
        "in, dark (gamma)",
        "in, dark (gamma), gic",
    ]
    *figure_names, last_name = list_visible_files(tmp_path / "out")
    assert last_name == "stats.json"
    assert [(name[:7], name[-3:]) for name in figure_names] == [
        (f"figure{number}", suffix) for number in range(3, 9) for suffix in ("pdf", "png")
    ]


@pytest.mark.parametrize("lamp", [False, True])
@pytest.mark.parametrize("method", ["auto", "gic", "he", "lime"])
def test_dark_16_bit_image_keeps_shadow_levels(tmp_path, method, lamp):
    ramp = np.tile(np.arange(220, dtype=np.uint16), (64, 1))
    ramp[:8, :40] = 65535 * lamp
    cv2.imwrite(str(tmp_path / "in.png"), ramp)
    nightmoves.enhance_files(tmp_path / "in.png", tmp_path / "out.png", method)
    from_file = cv2.imread(str(tmp_path / "out.png"), cv2.IMREAD_GRAYSCALE)
    assert np.array_equal(from_file, nightmoves.enhance(ramp, method))
    assert len(np.unique(from_file[40])) > 40
    assert from_file[40, -1] > 75


def test_image_widened_to_16_bits_matches_8_bit_output():
    image = gray_to_rgb(create_texture(48, 64) // 8)
    for method in ("auto", "gic", "lime"):
        widened_output = nightmoves.enhance(image.astype(np.uint16) * 257, method)
        assert np.array_equal(widened_output, nightmoves.enhance(image, method))


def test_16_bit_video_keeps_shadow_levels(tmp_path):
    ramp = np.tile(np.arange(220, dtype=np.uint16), (64, 1))
    with av.open(str(tmp_path / "in.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 10, width=220, height=64, pix_fmt="gray16le")
        container.mux(stream.encode(av.VideoFrame.from_ndarray(ramp, "gray16le")))
        container.mux(stream.encode(None))
    nightmoves.enhance_files(tmp_path / "in.mkv", tmp_path / "out.mp4")
    assert len(np.unique(next(read_frames(tmp_path / "out.mp4")).rgb()[40])) > 100
