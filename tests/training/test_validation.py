import csv
import math

import pytest

import nightmoves


def read_curve(model):
    with (model / "logs/curves.csv").open() as file:
        return [row for row in csv.DictReader(file) if row["validation_top1"]]


def test_the_curve_ends_at_what_evaluate_reports_and_changes_no_weight(
    clips_directory, tmp_path, few_simulated_clips, skip_graph_export, monkeypatch
):
    monkeypatch.setattr("nightmoves.nn.trainer.VALIDATIONS_PER_STAGE", 3)
    trained = nightmoves.train(
        clips_directory, tmp_path / "a", hold_out=0.25, epochs=1, batch_size=8
    )
    evaluation = nightmoves.evaluate(
        clips_directory, model=nightmoves.Model(tmp_path / "a", device="auto")
    )
    assert (trained.clips, trained.held_out, evaluation.seen.clips, evaluation.clips) == (
        9,
        3,
        9,
        3,
    )
    points, unseen = (
        read_curve(tmp_path / "a"),
        [outcome for outcome in evaluation.outcomes if not outcome.seen],
    )
    assert [int(row["step"]) for row in points][2:] == [trained.card.training["steps"]]
    assert float(points[-1]["validation_top1"]) == evaluation.top1
    likelihood = math.prod(outcome.prediction.scores[outcome.clip.label] for outcome in unseen)
    assert float(points[-1]["validation_loss"]) == pytest.approx(-math.log(likelihood) / 3)
    assert (tmp_path / "a/logs/curves.pdf").read_bytes().startswith(b"%PDF")

    monkeypatch.setattr("nightmoves.nn.trainer.VALIDATIONS_PER_STAGE", 1)
    nightmoves.train(clips_directory, tmp_path / "b", hold_out=0.25, epochs=1, batch_size=8)
    first, second = ((tmp_path / name / "weights.safetensors").read_bytes() for name in "ab")
    assert first == second


@pytest.mark.parametrize("fraction", [0, 1, 20])
def test_the_hold_out_fraction_lies_between_0_and_1(
    run_command, clips_directory, tmp_path, fraction
):
    result = run_command("train", clips_directory, "--hold-out", fraction, "--out", tmp_path)
    assert (result.status, "--hold-out" in result.err) == (2, True)
