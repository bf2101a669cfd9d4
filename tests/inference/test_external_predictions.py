"""`evaluate --predictions`"""

import json

import pytest

import nightmoves

GROUP_COUNT = 8
CLIPS_PER_GROUP = 10


@pytest.fixture
def list_path(tmp_path):
    """A list of three clips, none of which exists."""
    (tmp_path / "list.csv").write_text("video,label\nRun/a.mp4,Run\nSit/a.mp4,Sit\nSit/b.mp4,Sit\n")
    return tmp_path / "list.csv"


@pytest.fixture
def evaluate_text(list_path, tmp_path):
    def evaluate_text(text, filename="predictions.csv", **options):
        (tmp_path / filename).write_text(text)
        return nightmoves.evaluate(list_path, predictions=tmp_path / filename, **options)

    return evaluate_text


def write_grouped_labels(path, correct_groups=range(GROUP_COUNT), group_count=GROUP_COUNT):
    """Label the clips of `correct_groups` Run, which is the truth, and all others Sit."""
    rows = [
        f"Run/Run_{group}_{index}.mp4,{'Run' if group in correct_groups else 'Sit'}"
        for group in range(group_count)
        for index in range(CLIPS_PER_GROUP)
    ]
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(["video,label", *rows]))
    return path


@pytest.mark.parametrize(
    "text",
    [
        "video,label\nRun/a.mp4,Run\nSit/a.mp4,Run\nb.mp4,Sit\nother.mp4,Sit",
        "path,label,prediction\nC:\\d\\run\\A.avi,Run,run\nC:\\d\\sit\\A.avi,Sit,run\nb,Sit,sit",
        "video;Run;Sit\nRun/a.mp4;0,9;0,1\nSit/a.mp4;60%;40%\nb.mp4;1E-03;0,999",
        ",video,logit_Sit,logit_Run\n0,Run/a,\N{MINUS SIGN}3,-1\n1,Sit/a,2,5\n2,Sit/b,0,-1",
        "video label score\nRun/a.mp4 Run 0.9\nSit/a.mp4 Run 0.5\nb.mp4 Sit 0.8",
    ],
)
def test_table_layouts_of_other_tools(evaluate_text, text):
    expected = {"Run": {"Run": 1, "Sit": 0}, "Sit": {"Run": 1, "Sit": 1}}
    assert evaluate_text(text).confusion == expected


def test_a_class_that_the_data_lacks_still_competes(evaluate_text):
    text = "video,Run,Sit,Wave\nRun/a,0.3,0.1,0.6\nSit/a,0,1,0\nb,0,1,0"
    assert (evaluate_text(text).top1, evaluate_text(text, classes="Run,Sit").top1) == (2 / 3, 1)


def test_a_clip_without_a_prediction_is_a_failure(evaluate_text):
    evaluation = evaluate_text('[{"video": "b.mp4", "label": "Sit"}]', "a.json")
    assert (evaluation.clips, evaluation.top1, len(evaluation.failed)) == (1, 1, 2)
    assert (evaluation.top5, evaluation.sure_clips) == (None, None)


@pytest.mark.parametrize(
    ("text", "sure_count"),
    [
        ("video,label\nRun/a,Run\nSit/a,Run\nb,Sit", None),
        ("video,label,score\nRun/a,Run,7.5\nSit/a,Run,0.8\nb,Sit,-2", None),
        ("video,label,score\nRun/a,Run,0.9\nSit/a,Run,0.5\nb,Sit,0.8", 2),
    ],
)
def test_only_probabilities_make_a_prediction_sure(
    run_command, list_path, tmp_path, text, sure_count
):
    (tmp_path / "a.csv").write_text(text)
    arguments = ("evaluate", list_path, "--predictions")
    result = run_command(*arguments, tmp_path / "a.csv", "--out", tmp_path / "out")
    assert ("Sure of" in result.out) == (sure_count is not None)
    (metrics,) = run_command(*arguments, tmp_path / "out/predictions.csv", "--json").json
    assert metrics == json.loads((tmp_path / "out/evaluation.json").read_text())
    assert (metrics["sure_clips"], metrics["top5"]) == (sure_count, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("video,label\na.mp4,Run", "could be .*Run.a.mp4 or .*Sit.a.mp4"),
        ("video,label\nb.mp4,Run\nb.mp4,Sit", "different predictions"),
        ("video,label\nb.mp4,1", "write the names of the classes"),
        ("video,label\nc.mp4,Run", "names none of the clips"),
        ("video,Run,Sit\nb.mp4,1,0\nRun/a.mp4,nan,0", "line 3"),
        ("video,label,score\nb.mp4,Sit,1\nRun/a.mp4,Run,", "line 3"),
        ("video,Run,Sit\nb.mp4,1,\nRun/a.mp4,0.5,", "line 2"),
        ("b.mp4,Run", "needs a header"),
        ("", "needs a header"),
    ],
)
def test_ambiguous_files_are_rejected(evaluate_text, text, message):
    with pytest.raises(nightmoves.UsageError, match=message):
        evaluate_text(text)


def test_json_scores_may_be_quoted_but_must_be_finite(evaluate_text):
    text = '{"video": "b.mp4", "scores": {"Run": "0.25", "Sit": "0.75"}}'
    assert evaluate_text(text, "a.jsonl").outcomes[0].prediction.score == 0.75
    with pytest.raises(nightmoves.UsageError, match="not a finite number"):
        evaluate_text(text.replace("0.25", "nan"), "a.jsonl")


def test_an_unknown_label_is_reported(evaluate_text, caplog):
    assert evaluate_text("video,label\nb.mp4,Sit\nRun/a.mp4,Running").top1 == 0.5
    assert "has no Running" in caplog.text


def test_the_input_is_never_overwritten(evaluate_text, tmp_path):
    with pytest.raises(nightmoves.UsageError, match="also an input"):
        evaluate_text("video,label\nb.mp4,Sit", out=tmp_path, overwrite=True)


def test_available_only_does_not_give_a_clip_the_prediction_of_an_absent_one(list_path, tmp_path):
    (tmp_path / "Run").mkdir()
    (tmp_path / "Run/a.mp4").touch()
    (tmp_path / "a.csv").write_text("video,label\nSit/a.mp4,Sit")
    data = nightmoves.Data(list_path, available_only=True)
    evaluation = nightmoves.evaluate(data, predictions=tmp_path / "a.csv")
    assert (evaluation.listed_clips, evaluation.used_clips, len(evaluation.failed)) == (3, 0, 1)


def test_the_interval_resamples_groups(tmp_path):
    data = write_grouped_labels(tmp_path / "list.csv")
    predictions = write_grouped_labels(tmp_path / "a.csv", correct_groups=range(4))
    evaluation = nightmoves.evaluate(data, predictions=predictions)
    assert (evaluation.clips, evaluation.groups, evaluation.top1) == (80, 8, 0.5)
    # The quantiles of Binomial(8, 0.5) / 8. Independent clips would give (0.39, 0.61).
    assert evaluation.interval == pytest.approx((1 / 8, 7 / 8))


def test_each_file_is_scored_and_tested_against_the_first(run_command, tmp_path):
    paths = [
        write_grouped_labels(tmp_path / "a/run.csv", correct_groups=range(2)),
        write_grouped_labels(tmp_path / "b/run.csv"),
        write_grouped_labels(tmp_path / "partial.csv", group_count=4),
    ]
    arguments = ["evaluate", write_grouped_labels(tmp_path / "list.csv")]
    arguments += [f"--predictions={path}" for path in paths]
    result = run_command(*arguments, "--json", "--out", tmp_path / "out")
    assert result.status == 1  # partial.csv lacks 40 clips
    assert [record["predictions"] for record in result.json] == list(map(str, paths))
    assert [record["top1"] for record in result.json] == [0.25, 1, 1]
    baseline, complete, partial = (record["paired_test"] for record in result.json)
    assert baseline is None
    assert (complete["clips"], complete["change"], complete["p_value"]) == (80, 0.75, 2 / 2**6)
    assert (partial["clips"], partial["change"], partial["p_value"]) == (40, 0.5, 2 / 2**2)
    assert json.loads((tmp_path / "out/comparison.json").read_text()) == result.json
    assert json.loads((tmp_path / "out/2-run/evaluation.json").read_text())["top1"] == 1
    assert (tmp_path / "out/comparison.pdf").exists()
    text = run_command(*arguments).out
    assert all(part in text for part in ("Top-1 25.0%", "Top-1 100.0%", "+75.0%", "0.031"))
