import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nightmoves
from nightmoves.core.runtime import BUNDLED_DIRECTORY
from nightmoves.inference.prediction import Scores
from nightmoves.models.card import Provenance
from nightmoves.models.directory import read_card, write_card
from nightmoves.video.reader import compute_fingerprint, read_frames


def write_modified_sim(directory, **changes):
    shutil.copytree(BUNDLED_DIRECTORY / "sim", directory)
    write_card(replace(read_card(directory), **changes), directory)
    return directory


class FakeModel(nightmoves.Model):
    """Returns `probabilities` for any clip, and loads nothing."""

    def __init__(self, probabilities):
        self.labels = tuple(probabilities)
        self.trained_on = Provenance()
        self.uses_simulator = False
        self._scores = Scores(np.array(list(probabilities.values())), True, True)

    def score_frames(self, frames):
        return self._scores


def fuse_scores(*distributions, votes=None):
    fusion = nightmoves.Fusion([*map(FakeModel, distributions)], votes=votes)
    return fusion.recognise_frames([], fusion.labels).scores


@given(st.floats(0, 1), st.floats(0, 1), st.floats(0.01, 100))
def test_the_same_labels_give_the_weighted_mean(first, second, vote):
    scores = fuse_scores(
        {"A": first, "B": 1 - first}, {"b": 1 - second, "a": second}, votes=[vote, 1]
    )
    assert scores["A"] == pytest.approx((vote * first + second) / (vote + 1), abs=1e-9)


def test_a_model_does_not_affect_a_label_that_it_lacks():
    scores = fuse_scores({"Idle": 0.9, "Run": 0.05, "Walk": 0.05}, {"Run": 1.0, "Walk": 0.0})
    assert scores == pytest.approx({"Idle": 0.9, "Run": 0.075, "Walk": 0.025})


def test_motion_and_appearance_models_are_fused(
    run_command, clips_directory, appearance_model_directory
):
    appearance = appearance_model_directory
    clip, classes = min(clips_directory.glob("Sit/*")), "Jump,Sit,Walk"
    alone = nightmoves.predict(clip, model=appearance).scores
    models = "--model", "sim", "--model", appearance
    (both,) = run_command("predict", clip, *models, "--classes", classes, "--json").json
    (weighted,) = run_command("predict", clip, *models, "--vote", 9, "--vote", 1, "--json").json
    assert both["label"] == weighted["label"] == "Sit"
    assert alone["Sit"] < both["score"] < nightmoves.predict(clip, classes=classes).score
    assert weighted["scores"]["Walk"] < both["scores"]["Walk"]
    frames = [frame.rgb() for frame in read_frames(clip)]
    from_memory = nightmoves.predict(frames, model=["sim", appearance], classes=classes, fps=15)
    assert from_memory.score == pytest.approx(both["score"], abs=0.1)


def test_a_clip_that_any_model_was_trained_on_is_scored_separately(clips_directory, tmp_path):
    provenance = Provenance(
        {"Sit": 1}, (), (compute_fingerprint(min(clips_directory.glob("Sit/*"))),)
    )
    result = nightmoves.evaluate(
        clips_directory, model=["sim", write_modified_sim(tmp_path / "m", trained_on=provenance)]
    )
    assert (result.clips, result.seen.clips) == (11, 1)


@pytest.mark.parametrize("votes", [[1], [1, 0], [1, -1], [1, "nan"], [1, 1, 1]])
def test_bad_votes_are_refused(run_command, clips_directory, votes):
    arguments = [argument for vote in votes for argument in ("--vote", vote)]
    result = run_command(
        "predict", clips_directory, "--model", "sim", "--model", "default", *arguments
    )
    assert (result.status, result.out) == (2, "")
    assert "one positive vote for each" in result.err


def test_the_cards_temperature_softens_the_scores(clips_directory, tmp_path):
    clip = min(clips_directory.glob("Jump/*"))
    cool, warm = (
        nightmoves.predict(clip, model=write_modified_sim(tmp_path / str(t), temperature=t))
        for t in (1, 9)
    )
    assert (cool.label, cool.sure) == ("Jump", True)
    assert (warm.label, warm.sure) == ("Jump", False)
