"""The bundled models on real clips. None of these tests reads a test set."""

import json

import nightmoves

SIX_LABELS = "Jump,Run,Sit,Stand,Turn,Walk"


def test_sim_keeps_its_accuracy_on_the_development_clips(real_data_directory):
    """These clips tuned the simulator, so this detects a regression but not generalisation."""
    result = nightmoves.evaluate(
        real_data_directory / "arid6/train", model="sim", classes=SIX_LABELS
    )
    assert result.clips == 150
    assert result.top1 >= 0.85


def test_default_excludes_its_training_clips_from_the_official_test_list(real_data_directory):
    data = nightmoves.Data(
        real_data_directory / "lists/arid-v1/ARID_split1_test.txt",
        root=real_data_directory / "arid6/train",
    )
    result = nightmoves.evaluate(data)
    assert (result.clips, result.top1, result.seen.clips, len(result.failed)) == (0, None, 47, 776)


def test_default_does_not_pull_real_clips_into_its_six_real_labels(real_data_directory):
    def compute_mean_probability(model):
        predictions = list(nightmoves.predict_all(real_data_directory / "arid-other", model=model))
        return sum(p.scores[label] for p in predictions for label in SIX_LABELS.split(",")) / len(
            predictions
        )

    assert compute_mean_probability("default") < min(compute_mean_probability("sim") + 0.05, 0.5)


def test_evaluate_names_the_test_clips_that_tuned_the_simulator(
    run_command, real_data_directory, tmp_path
):
    listed = real_data_directory / "lists/arid-v1/ARID_split1_test.txt"
    result = run_command(
        "evaluate",
        listed,
        "--root",
        real_data_directory / "arid6/train",
        "--model",
        "sim",
        "--out",
        tmp_path,
    )
    assert "47 of the 47 clips tuned the simulator" in result.out
    assert len(json.loads((tmp_path / "evaluation.json").read_bytes())["tuned_on"]) == 47
