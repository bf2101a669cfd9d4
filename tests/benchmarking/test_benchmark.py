import csv
import re
import shutil
from dataclasses import asdict, replace
from itertools import product
from statistics import fmean, stdev
from types import SimpleNamespace

import pytest
from torch import nn

import nightmoves
from nightmoves.benchmarking import paper, publish
from nightmoves.benchmarking.grid import Row, build_rows
from nightmoves.benchmarking.results import get_run_directory, read_runs
from nightmoves.benchmarking.runner import GridRunner
from nightmoves.benchmarking.summary import summarize_runs
from nightmoves.core.errors import DatasetError, UsageError
from nightmoves.core.labels import ARID_LABELS
from nightmoves.core.runtime import BUNDLED_DIRECTORY
from nightmoves.models.directory import read_card, write_card
from nightmoves.training.motion import fine_tuning as motion_training

OPTIONS = {"weights": "none", "size": 32, "epochs": 1, "views": 1}
FLAGS = [f"--{name}={value}" for name, value in OPTIONS.items()]
NETWORK_SOURCE = """
from torch import nn

def build(label_count):
    network = nn.Sequential(nn.Conv3d(3, 2, 8, 8), nn.Flatten(), nn.Linear(64, label_count))
    network.cam_layer = "0"
    return network
"""


@pytest.fixture(scope="module", autouse=True)
def skip_custom_export():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nightmoves.models.custom.family.CustomFamily.write_graph", lambda *_: None)
        yield


@pytest.fixture
def skip_figures(monkeypatch):
    """Matplotlib takes most of a small benchmark's time. The `result` fixture draws everything."""
    monkeypatch.setattr(publish, "save_figure", lambda _, path: path.touch())
    monkeypatch.setattr(publish, "plot_confusion_matrix", lambda *_: None)
    monkeypatch.setattr(publish, "plot_accuracies", lambda *_: None)
    monkeypatch.setattr("nightmoves.benchmarking.activation_maps.write_strips", lambda *_: None)


@pytest.fixture(scope="module")
def data(clips_directory, tmp_path_factory):
    directory = shutil.copytree(clips_directory, tmp_path_factory.mktemp("benchmark") / "data")
    (directory / "Walk").rename(directory / "<b>x")
    nightmoves.split_dataset(directory, directory / "lists")
    return directory


@pytest.fixture(scope="module")
def arch(data):
    (data.parent / "tiny.py").write_text(NETWORK_SOURCE)
    return f"{data.parent / 'tiny.py'}:build"


@pytest.fixture(scope="module")
def result(data, arch):
    out = data.parent / "out"
    return nightmoves.benchmark(data, out, archs={"Our net": arch}, enhancers=["gic"], **OPTIONS)


@pytest.fixture
def out(result, tmp_path, skip_figures):
    """A copy of the finished benchmark."""
    return shutil.copytree(result.report.parent, tmp_path / "out")


@pytest.fixture
def resume_benchmark(run_command, data, arch, out):
    return lambda *arguments: run_command(
        "benchmark", data, "--out", out, "--arch", f"Our net={arch}", *FLAGS, *arguments
    )


def write_predictions(path, clips, get_label):
    rows = (f"{clip.path},{get_label(clip)}\n" for clip in clips)
    path.write_text("".join(["video,label\n", *rows]))


def list_test_clips(data, split):
    return nightmoves.Data(data, split).list_clips("test")


def test_presets_are_the_papers_tables():
    row_counts = [len(build_rows([name], [], [])) for name in ("table1", "table2", "table3")]
    assert row_counts == [14, 12, 24]
    assert len(build_rows(["table1", "table3"], [], [])) == 34


def test_the_report_has_each_split_their_mean_and_the_change(result):
    raw, gic = result.lines
    assert [run.split for run in raw.runs] == [1, 2, 3]
    with (result.report.parent / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert float(rows[3]["top1"]) == pytest.approx(fmean(float(row["top1"]) for row in rows[:3]))
    assert float(rows[7]["change"]) == pytest.approx(gic.top1 - raw.top1)
    page = result.report.read_text()
    assert re.findall(r"<h2>(Table \d)", page) == ["Table 1", "Table 3"]
    sources = re.findall(r'(?:src|href)="([^"]*)', page)
    assert [source[:11] for source in sources] == ["data:image/"] * 8
    assert "&lt;b&gt;x" in page
    assert "<b>x" not in page
    assert "Paper's" not in page


def test_every_figure_is_a_pdf_without_type_3_fonts(result):
    out = result.report.parent
    figures = {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*.pdf")}
    assert figures.keys() == {
        "table1.pdf",
        "table3.pdf",
        "runs/Our-net/activation-maps.pdf",
        "runs/Our-net/raw/confusion.pdf",
        "runs/Our-net/gic/confusion.pdf",
    }
    assert all(pdf.startswith(b"%PDF") and b"/Type3" not in pdf for pdf in figures.values())


def test_a_second_call_runs_only_what_is_missing(result, resume_benchmark, out, monkeypatch):
    row = Row("Our net", "gic")
    (get_run_directory(out, row, 2) / "result.json").unlink()
    executed_runs, execute_run = [], GridRunner.execute_run

    def record_run(runner, *run):
        executed_runs.append(run)
        execute_run(runner, *run)

    monkeypatch.setattr(GridRunner, "execute_run", record_run)
    assert resume_benchmark("--enhance", "gic").status == 0
    assert executed_runs == [(row, 2, 0)]
    assert summarize_runs(read_runs(out), None)[1].confusion == result.lines[1].confusion
    assert "seed was the default, and is now 1" in resume_benchmark("--seed", 1).err


def test_more_seeds_are_added_and_give_a_deviation(result, resume_benchmark, out):
    command = resume_benchmark("--enhance", "none,gic", "--seeds", 2)
    raw, gic = summarize_runs(read_runs(out), None)
    assert [(run.split, run.settings["seed"]) for run in gic.runs] == [*product((1, 2, 3), (0, 1))]
    assert [run.seconds for run in raw.runs[::2]] == [run.seconds for run in result.lines[0].runs]
    weights = {path.read_bytes() for path in out.glob("runs/*/raw/split1*/model/weights.*")}
    assert len(weights) == 2
    means = [fmean(run.top1 for run in gic.runs[seed::2]) for seed in (0, 1)]
    assert (gic.top1, gic.deviation) == pytest.approx((fmean(means), stdev(means)))
    assert gic.interval[0] < gic.top1 < gic.interval[1]
    assert raw.p_value is None
    assert 0 < gic.p_value <= 1
    assert f"{100 * gic.top1:.1f} ± " in command.out
    latex = (out / "table3.tex").read_text()
    assert f"Our net & gic & 3+3+3 & {100 * gic.top1:.1f} $\\pm$" in latex


def test_a_module_is_added_as_a_row_with_its_name_escaped(data, out):
    module = nn.Sequential(nn.AdaptiveAvgPool3d(2), nn.Flatten(), nn.Linear(24, 3))
    archs = {"Linear_net": module}
    lines = nightmoves.benchmark(nightmoves.Data(data, 1), out, archs=archs, **OPTIONS).lines
    assert [summary.title for summary in lines] == ["Linear_net", "Our net", "Our net"]
    assert "Linear\\_net & raw" in (out / "table1.tex").read_text()
    with pytest.raises(UsageError, match="two rows are called Sequential"):
        nightmoves.benchmark(data, out, archs=[module, nn.Sequential()])


def test_a_row_whose_code_was_edited_is_not_resumed(data, out, tmp_path):
    (tmp_path / "tiny.py").write_text(NETWORK_SOURCE.replace("Conv3d(3, 2", "Conv3d(3, 4"))
    with pytest.raises(UsageError, match="before its code changed"):
        nightmoves.benchmark(data, out, archs={"Our net": f"{tmp_path}/tiny.py:build"}, **OPTIONS)


def test_external_predictions_are_a_row_with_a_paired_test(
    result, resume_benchmark, data, out, tmp_path
):
    for split in (1, 2, 3):
        clips = list_test_clips(data, split)
        write_predictions(tmp_path / f"{split}.csv", clips, lambda clip: clip.label)
    command = resume_benchmark("--predictions", f"Oracle={tmp_path}/{{split}}.csv")
    assert "the change is against Our net" in command.err
    raw, _, oracle = summarize_runs(read_runs(out), None)
    assert (oracle.top1, oracle.top5, oracle.baseline) == (1, None, raw.row)
    assert oracle.change == pytest.approx(1 - raw.top1)
    # Each clip is its own group, and an exact sign test has p = 2 / 2^n for n discordant clips.
    errors = {name for run in raw.runs for name, (correct, _) in run.groups.items() if not correct}
    assert oracle.p_value == pytest.approx(2 / 2 ** len(errors))
    assert re.search(r"Oracle & raw & 3\+3\+3 & 100.0 .* \+", (out / "table1.tex").read_text())
    assert "Oracle was not trained here" in (out / "report.html").read_text()

    assert resume_benchmark("--baseline", "Oracle").status == 0
    assert f"& {-100 * oracle.change:.1f} &" in (out / "table1.tex").read_text()
    assert f"& {-100 * oracle.change:.1f} &" not in (out / "table3.tex").read_text().split("gic")[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--predictions", "1.csv"], "each of the 3 splits needs its own file"),
        (["--split=1", "--predictions", "partial.csv"], "no prediction for 1 of the 3 test clips"),
        (["--split=1", "--predictions", "our NET=1.csv"], "two rows are called"),
        (["--predictions", "a/1.csv", "--predictions", "b/1.csv"], "give each its own name"),
        (["--baseline", "i3d"], "'i3d' is not a row; choose from Our net"),
        (["--arch", "Our net=c3d"], "two rows are called Our net"),
        (["--cam-clip", "absent.mp4"], "is not a test clip"),
    ],
)
def test_invalid_rows_and_clips_are_refused(
    resume_benchmark, data, out, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    write_predictions(tmp_path / "1.csv", list_test_clips(data, 1), lambda _: "Sit")
    write_predictions(tmp_path / "partial.csv", list_test_clips(data, 1)[1:], lambda _: "Sit")
    command = resume_benchmark(*arguments)
    assert (command.status, len(read_runs(out))) == (2, 6)
    assert message in " ".join(command.err.split())


def test_two_models_are_compared_on_the_groups_that_both_scored(result):
    run = result.lines[0].runs[0]
    runs = [
        replace(run, arch="a", top1=0.25, groups={"g": (0, 2), "h": (1, 2)}),
        replace(run, arch="b", top1=0.4, groups={"g": (2, 2), "h": (2, 2), "i": (0, 6)}),
    ]
    assert [summary.change for summary in summarize_runs(runs, None, "a")] == [None, 0.75]


def test_the_clips_of_the_activation_maps_are_selectable_without_training(
    resume_benchmark, data, out, monkeypatch
):
    monkeypatch.delattr(GridRunner, "execute_run")
    *_, clip = list_test_clips(data, 1)
    assert resume_benchmark("--cam-clip", f"{clip.label}/{clip.path.stem}").status == 0
    headings = re.findall(r"<h3>A clip of (.*)</h3>", (out / "report.html").read_text())
    assert headings == [f"{clip.label} ({clip.path.name})"]
    assert [len(run.cams) for run in read_runs(out) if run.split == 1] == [1, 1]


def test_a_partial_download_skips_empty_splits_and_states_its_counts(
    run_command, data, arch, tmp_path, skip_figures
):
    partial = shutil.copytree(data, tmp_path / "data")
    for clip in [*list_test_clips(partial, 2), *list_test_clips(partial, 1)[:1]]:
        clip.path.unlink()
    out = tmp_path / "out"
    command = run_command(
        "benchmark", partial, "--available-only", "--arch", arch, *FLAGS, "--out", out
    )
    assert command.status == 0
    assert "skipped split 2" in command.err
    runs = read_runs(out)
    assert [(run.split, run.train_clips, run.test_clips) for run in runs] == [(1, 6, 2), (3, 5, 3)]
    assert "2+3 of 3+3" in (out / "table1.tex").read_text()
    assert "Only the listed clips that were on disk" in (out / "report.html").read_text()


def test_the_papers_figures_are_shown_for_arid_only(result, tmp_path, skip_figures):
    for condition in ("raw", "lime"):
        replace(result.lines[0].runs[0], arch="c3d", condition=condition, cams={}).write(tmp_path)
    dataset = paper.recognise_dataset([label.lower() for label in ARID_LABELS])
    summaries = summarize_runs(read_runs(tmp_path), dataset)
    page = publish.write_report(summaries, "ARID", dataset, tmp_path).read_text()
    assert re.findall(r'class="paper">([\d.]+)<', page) == ["40.3", "94.2", "40.3", "94.2", "39.6"]
    assert "823 test clips" in page
    assert paper.recognise_dataset(ARID_LABELS[:6]) is None


def test_table_2_trains_on_darkened_clips(data, tmp_path, skip_figures):
    options = OPTIONS | {"archs": ["squeezenet3d"], "presets": ["table2"], "training": "default"}
    dark, dark_gic, raw = nightmoves.benchmark(nightmoves.Data(data, 1), tmp_path, **options).lines
    assert [line.row.condition for line in (dark, dark_gic, raw)] == ["dark", "dark-gic", "raw"]
    assert dark.runs[0].settings["mean"] < raw.runs[0].settings["mean"]
    assert dark.runs[0].groups.keys() == raw.runs[0].groups.keys()
    models = [line.runs[0].get_directory(tmp_path) / "model" for line in (dark, raw)]
    panels = nightmoves.explain(next(data.glob("Sit/*")), tmp_path / "a.png", models=models)
    assert len({panel.title.split(" | ")[0] for panel in panels}) == 2
    with pytest.raises(UsageError, match="was run with --arch squeezenet3d"):
        nightmoves.benchmark(data, tmp_path, **options | {"archs": {"squeezenet3d": "c3d"}})


def test_the_default_row_is_the_motion_model(clips_directory, tmp_path, monkeypatch, skip_figures):
    def copy_initial_model(clips, unlabelled, directory, config, progress):
        assert (config.arch, config.weights, config.size) == ("motion", "sim", None)
        shutil.copytree(BUNDLED_DIRECTORY / config.weights, directory)
        schedule = asdict(motion_training.FINE_TUNING_SCHEDULE)
        write_card(replace(read_card(directory), training=schedule), directory)
        return SimpleNamespace(clips=len(clips), failed=[])

    monkeypatch.setattr("nightmoves.benchmarking.runner.train_clips", copy_initial_model)
    shutil.copy(min(clips_directory.glob("Sit/*")), tmp_path / "ungrouped.mp4")
    (tmp_path / "test.txt").write_text("ungrouped.mp4 Sit")
    result = nightmoves.benchmark(
        clips_directory, tmp_path / "out", test=tmp_path / "test.txt", **OPTIONS
    )
    assert [(run.arch, run.test_clips, len(run.cams)) for run in result.lines[0].runs] == [
        ("motion", 1, 1)
    ]
    assert "motion fields" in result.report.read_text()


@pytest.mark.slow
def test_the_motion_row_is_trained_from_sim(data, tmp_path, monkeypatch, skip_figures):
    config = replace(motion_training.FINE_TUNING, simulated_clip_count=1)
    schedule = replace(motion_training.FINE_TUNING_SCHEDULE, steps=2)
    monkeypatch.setattr(motion_training, "FINE_TUNING_SCHEDULE", schedule)
    monkeypatch.setattr(motion_training, "FINE_TUNING", config)
    (summary,) = nightmoves.benchmark(nightmoves.Data(data, 1), tmp_path, **OPTIONS).lines
    assert (summary.runs[0].initial_weights, len(summary.confusion["Sit"])) == ("sim", 3)


def test_all_weights_are_checked_before_anything_starts(data, tmp_path):
    archs = ["motion", "shufflenet3d", "squeezenet3d"]
    with pytest.raises(UsageError, match=r"(?s)shufflenet3d has no.*squeezenet3d has no"):
        nightmoves.benchmark(data, tmp_path / "out", archs=archs)
    assert not (tmp_path / "out").exists()


def test_a_layer_that_one_model_lacks_is_refused_before_anything_starts(data, arch, tmp_path):
    with pytest.raises(UsageError, match="has no layer 'layer3'; choose from 0, 1, 2"):
        nightmoves.benchmark(data, tmp_path / "out", archs=[arch], size=32, freeze="layer3")
    assert not (tmp_path / "out").exists()


def test_data_without_splits_is_refused(clips_directory, tmp_path):
    with pytest.raises(DatasetError, match="dataset split"):
        nightmoves.benchmark(clips_directory, tmp_path)


def test_weights_that_the_motion_row_would_ignore_are_refused(data, tmp_path):
    with pytest.raises(UsageError, match="motion always starts from sim"):
        nightmoves.benchmark(data, tmp_path, weights_for={"motion": "default"})
