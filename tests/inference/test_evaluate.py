import csv
import shutil
from dataclasses import replace

import pytest
from media import remux_video

import nightmoves
from nightmoves.core.runtime import BUNDLED_DIRECTORY
from nightmoves.models.card import Provenance
from nightmoves.models.directory import read_card, write_card
from nightmoves.video.reader import compute_fingerprint


def copy_sim_model(directory, **card_fields):
    shutil.copytree(BUNDLED_DIRECTORY / "sim", directory)
    write_card(replace(read_card(directory), **card_fields), directory)
    return directory


@pytest.fixture
def partial_list(clips_directory, tmp_path):
    """The arguments for a list of 301 clips, of which one is on disk."""
    rows = [f"Sit/{min(clips_directory.glob('Sit/*')).name},Sit"]
    rows += [f"Sit/absent{index}.mp4,Sit" for index in range(300)]
    (tmp_path / "list.csv").write_text("\n".join(rows))
    return tmp_path / "list.csv", "--root", clips_directory


def test_metrics_follow_from_the_predictions(run_command, clips_directory, tmp_path):
    predicted = run_command("predict", clips_directory, "--json")
    pairs = [(record["video"].split("/")[-2], record) for record in predicted.json]
    (metrics,) = run_command("evaluate", clips_directory, "--json", "--out", tmp_path / "out").json
    assert (metrics["clips"], metrics["used_clips"], metrics["listed_clips"]) == (12, 12, 12)
    assert metrics["top1"] == sum(truth == record["label"] for truth, record in pairs) / 12
    top5_count = sum(truth in list(record["scores"])[:5] for truth, record in pairs)
    assert metrics["top5"] == top5_count / 12
    sit_count = sum(truth == record["label"] == "Sit" for truth, record in pairs)
    assert metrics["confusion"]["Sit"]["Sit"] == sit_count
    assert metrics["per_class"]["Sit"] == {"clips": 4, "top1": sit_count / 4}
    assert (tmp_path / "out/confusion.png").stat().st_size > 5000
    assert run_command("evaluate", clips_directory, "--out", tmp_path / "out").status == 2

    # Both kinds of saved predictions reproduce the model's metrics, also among fewer classes.
    (tmp_path / "a.jsonl").write_text(predicted.out)
    classes = ("--classes", "Sit,Walk")
    (restricted_metrics,) = run_command("evaluate", clips_directory, "--json", *classes).json
    for path in (tmp_path / "out/predictions.csv", tmp_path / "a.jsonl"):
        arguments = ("evaluate", clips_directory, "--predictions", path)
        assert run_command(*arguments, "--json").json == [metrics]
        assert run_command(*arguments, "--json", *classes).json == [restricted_metrics]
    assert "on 12 clips (95% interval" in run_command(*arguments).out


def test_training_clips_and_groups_are_scored_separately(clips_directory, tmp_path):
    first, second, third, _ = sorted(clips_directory.glob("Sit/*"))
    provenance = Provenance({"Sit": 1}, ("sit_7",), (compute_fingerprint(first),))
    model = copy_sim_model(tmp_path / "model", trained_on=provenance)
    (tmp_path / "data/sit").mkdir(parents=True)
    remux_video(first, tmp_path / "data/sit/renamed.mkv")
    shutil.copy(second, tmp_path / "data/sit/Sit_7_99.mp4")
    shutil.copy(third, tmp_path / "data/sit/Sit_77_1.mp4")
    evaluation = nightmoves.evaluate(tmp_path / "data", model=model)
    assert (evaluation.clips, evaluation.seen.clips, evaluation.used_clips) == (1, 2, 3)
    unseen_names = [outcome.clip.path.name for outcome in evaluation.outcomes if not outcome.seen]
    assert unseen_names == ["Sit_77_1.mp4"]


def test_missing_clips_are_failures_reported_in_a_few_lines(run_command, partial_list):
    result = run_command("evaluate", *partial_list, "--json")
    (metrics,) = result.json
    assert (result.status, metrics["clips"], len(metrics["failed"])) == (1, 1, 300)
    assert metrics["failed"][0]["video"].endswith("absent0.mp4")
    assert len(result.err.splitlines()) == 12
    assert "and 290 more" in result.err


def test_available_only_scores_the_clips_on_disk_and_states_the_counts(run_command, partial_list):
    with partial_list[0].open("a") as file:
        file.write("\nClimb/absent.mp4,Climb")  # a class that neither the disk nor the model has
    result = run_command("evaluate", *partial_list, "--available-only")
    assert (result.status, result.err) == (0, "")
    assert "Used 1 of the 302 listed clips" in result.out
    (metrics,) = run_command("evaluate", *partial_list, "--available-only", "--json").json
    assert (metrics["listed_clips"], metrics["used_clips"], metrics["failed"]) == (302, 1, [])
    without_root = run_command("evaluate", partial_list[0], "--available-only")
    assert without_root.status == 2
    assert "none of the 302 listed clips" in without_root.err


def test_classes_that_the_model_lacks_must_be_excluded_explicitly(
    run_command, clips_directory, tmp_path
):
    (tmp_path / "Sit").mkdir()
    shutil.copy(min(clips_directory.glob("Sit/*")), tmp_path / "Sit")
    shutil.copytree(clips_directory / "Jump", tmp_path / "Climb")
    assert "the data has Climb" in run_command("evaluate", tmp_path).err
    assert nightmoves.evaluate(tmp_path, classes="Sit,Stand").left_out == 4


def test_class_names_with_markup_stay_text(run_command, clips_directory, tmp_path):
    names = ("=1+1", "[red]", "$\\frac$")
    labels = names + read_card(BUNDLED_DIRECTORY / "sim").labels[3:]
    model = copy_sim_model(tmp_path / "model", labels=labels)
    for name in names:
        (tmp_path / "data" / name).mkdir(parents=True)
        shutil.copy(min(clips_directory.glob("Sit/*")), tmp_path / "data" / name)
    result = run_command("evaluate", tmp_path / "data", "--model", model, "--out", tmp_path / "out")
    assert result.status == 0
    assert all(name in result.out for name in names)
    with (tmp_path / "out/predictions.csv").open() as file:
        assert {row["truth"] for row in csv.DictReader(file)} == {"'=1+1", "[red]", "$\\frac$"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate data --classes Sit --classes Walk", "--classes takes one value"),
        ("evaluate data --split 1 --split=2", "--split takes one value"),
        ("explain a.mp4 --out a.png --label Sit --class Walk", "--label takes one value"),
        ("predict a.mp4 --root a --root b", "--root takes one value"),
        ("dataset check data --split 1 --split 2", "--split takes one value"),
        ("evaluate data --events --predictions a.csv", "cannot be combined with --predictions"),
        ("evaluate data --events --split 0", "cannot be combined with --split"),
        ("evaluate data --predictions a.csv --model sim", "cannot be combined with --model"),
    ],
)
def test_no_option_value_is_silently_ignored(run_command, command, message):
    result = run_command(*command.split())
    assert result.status == 2
    assert message in result.err


def test_predict_reads_every_list(run_command, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text(f"{name}.mp4")
    lists = ("--list", tmp_path / "a.txt", "--list", tmp_path / "b.txt")
    records = run_command("predict", *lists, "--json").json
    assert [record["video"] for record in records] == [str(tmp_path / f"{n}.mp4") for n in "ab"]
