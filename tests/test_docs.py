"""Runs the docs' Python examples in a directory that holds the files which they name."""

import re
import shutil
from functools import partial
from inspect import signature
from pathlib import Path
from statistics import mean

import pytest

import nightmoves

PROJECT_ROOT = Path(__file__).parents[1]


def run_example(page, keyword, namespace=None):
    """Execute the one Python block of `page` that contains `keyword`, and return its globals."""
    blocks = re.findall(r"```python\n(.*?)```", (PROJECT_ROOT / page).read_text("utf-8"), re.DOTALL)
    (code,) = (block for block in blocks if keyword in block)
    namespace = {"nightmoves": nightmoves, **(namespace or {})}
    exec(code, namespace)
    return namespace


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def single_epoch_training(monkeypatch, few_simulated_clips, skip_graph_export):
    monkeypatch.setattr(nightmoves, "train", partial(nightmoves.train, epochs=1))


def test_readme_example_names_the_action_and_brightens_the_video(clips_directory, capsys):
    shutil.copy(min(clips_directory.glob("Sit/*")), "night.mp4")
    run_example("README.md", "nightmoves.predict(")
    assert capsys.readouterr().out.split()[0] == "Sit"
    dark_video, bright_video = map(nightmoves.read_video, ("night.mp4", "bright.mp4"))
    assert bright_video.shape == dark_video.shape
    assert bright_video.mean() > 2 * dark_video.mean()


def test_api_example_predicts_and_evaluates_the_test_side_of_a_split(clips_directory, capsys):
    dataset = shutil.copytree(clips_directory, Path("downloads/ARID"))
    (dataset / "Jump").rename(dataset / "Drink")  # wrong labels, so that the accuracy is below 1
    test_clips = nightmoves.split_dataset(dataset, dataset / "lists")[0].test
    (walk,) = nightmoves.simulated_clips(1, classes="Walk", size=(160, 120), fps=25)
    namespace = run_example("docs/api.md", "nightmoves.evaluate(", {"frames": walk.video})
    assert namespace["answer"].label == "Walk"
    expected_accuracy = mean(
        nightmoves.predict(clip.path, model=namespace["model"]).label == clip.label
        for clip in test_clips
    )
    assert 0 < expected_accuracy < 1
    assert float(capsys.readouterr().out) == pytest.approx(expected_accuracy, abs=1e-3)


def test_api_example_fuses_models(appearance_model_directory, clips_directory):
    shutil.copytree(appearance_model_directory, "resnext")
    fusion = run_example("docs/api.md", "Fusion(", {"model": nightmoves.Model()})["both"]
    assert nightmoves.predict(min(clips_directory.glob("Sit/*")), model=fusion).label == "Sit"


def test_api_example_overrides_the_training_config(clips_directory, single_epoch_training):
    for label in ("Sit", "Walk"):
        Path("clips", label).mkdir(parents=True)
        shutil.copy(min(clips_directory.glob(f"{label}/*")), Path("clips", label))
    result = run_example("docs/api.md", "TrainConfig(")["trained"]
    assert result.folder.resolve() == Path("my-model").resolve()
    assert (result.clips, result.card.training["seed"]) == (2, 1)


def test_simulator_example_adds_an_action(monkeypatch, single_epoch_training):
    simulate = partial(nightmoves.simulate, size=(160, 120), fps=15, clips=1)
    monkeypatch.setattr(
        nightmoves, "simulate", lambda out, clips, **options: simulate(out, **options)
    )
    run_example("docs/simulator.md", "def bow")
    assert nightmoves.Model("model", device="cpu").labels == (*nightmoves.Model().labels, "Bow")


def test_simulator_example_yields_labelled_clips(capsys):
    run_example("docs/simulator.md", "simulated_clips")
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["Sit", "Walk"]


def test_research_examples_feed_clips_to_a_custom_network(clips_directory):
    shutil.copytree(clips_directory, "clips")
    network = run_example("docs/research.md", "def build")["build"](3)
    assert network(run_example("docs/research.md", "DataLoader")["clips"]).shape == (4, 3)


def test_research_example_reads_frames_with_their_times(clips_directory):
    shutil.copy(min(clips_directory.glob("Sit/*")), "night.mp4")
    namespace = run_example("docs/research.md", "VideoReader(")
    assert namespace["seconds"] == pytest.approx((len(namespace["frames"]) - 1) / 15)


DOCUMENTED_PARAMETERS = {
    "predict": "video model classes fps device",
    "predict_all": "videos model classes device ray progress",
    "scan": "sources model classes ignore start out export ray overwrite stop progress",
    "submit": "videos out track model",
    "evaluate": "data model classes out device overwrite progress",
    "explain": "videos out models enhancers device overwrite progress",
    "train": "data out unlabelled overwrite progress",
    "TrainConfig": "arch weights enhance preset only_my_labels epochs batch_size learning_rate "
    "size frames views flow seed device devices nodes",
    "export": "model",
    "benchmark": "data out test presets archs enhancers weights weights_for training progress",
    "enhance": "method",
    "darken": "mode",
    "enhance_files": "source out method",
    "darken_files": "source out mode",
    "compare_enhancers": "source out",
    "stats": "data",
    "train_kind": "pairs out",
    "import_kind": "checkpoints out",
    "check_dataset": "data",
    "split_dataset": "data out",
    "build_dataset": "table out",
    "simulate": "out clips classes actions seed size fps daylight overwrite progress",
    "demo": "",
    "Model": "model device",
    "Fusion": "models votes",
    "Data": "path split root labels",
    "Prediction": "video label score scores sure warning",
    "Evaluation": "clips top1 top5 interval per_class confusion seen failed left_out outcomes",
    "Failure": "video error",
}


@pytest.mark.parametrize("name", DOCUMENTED_PARAMETERS)
def test_the_names_and_keywords_of_the_first_release_remain(name):
    assert {*DOCUMENTED_PARAMETERS[name].split()} <= {
        *signature(getattr(nightmoves, name)).parameters
    }


def test_links_lead_to_pages_and_headings_that_exist():
    for page in (*PROJECT_ROOT.glob("*.md"), *PROJECT_ROOT.glob("docs/*.md")):
        for file, heading in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if heading:
                titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert heading in anchors, (page.name, file, heading)
