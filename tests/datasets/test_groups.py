"""A user-defined group spans classes. ARID's group numbers are local to each class."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import nightmoves
from nightmoves.core.runtime import BUNDLED_DIRECTORY
from nightmoves.datasets.arid import load_development_clips
from nightmoves.datasets.clips import Clip, infer_group
from nightmoves.models.card import Provenance
from nightmoves.models.directory import read_card, write_card
from nightmoves.training.loading import LoadedClip, extend_provenance

STORED_DIRECTORY = Path(__file__).parents[1] / "stored/format1"


def list_seen_names(data, model):
    outcomes = nightmoves.evaluate(data, model=model).outcomes
    return [outcome.clip.path.name for outcome in outcomes if outcome.seen]


def copy_clips(clips_directory, directory, *names):
    for name, clip in zip(names, sorted(clips_directory.glob("*/*.mp4")), strict=False):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(clip, directory / name)
    return directory


@pytest.mark.parametrize(
    ("name", "spans_classes"),
    [
        ("{0}/Ann B/a.mp4", True),
        ("{0}/7/a.mp4", True),
        ("{0}/{0}_ann_1.mp4", True),
        ("{0}/{0}_7_1.mp4", False),
        ("{0}/{0}_sim0-7_1.mp4", False),
        ("{0}/Film_{0}_f_cm_np1_le_med_3.avi", False),
    ],
)
def test_which_groups_span_classes(name, spans_classes):
    fall, walk = (infer_group(Path(name.format(label)), label) for label in ("Fall", "Walk"))
    assert None not in (fall, walk)
    assert (fall == walk) == spans_classes


@pytest.mark.parametrize(("version", "group"), [(1, "jump_ann b"), (2, "ann-b")])
def test_a_person_from_training_is_seen_in_another_class(clips_directory, tmp_path, version, group):
    model = shutil.copytree(
        STORED_DIRECTORY / "model" if version == 1 else BUNDLED_DIRECTORY / "sim", tmp_path / "m"
    )
    card = json.loads((model / "model.json").read_bytes())
    (model / "model.json").write_text(json.dumps(card | {"trained_on": {"groups": [group]}}))
    assert list_seen_names(
        copy_clips(clips_directory, tmp_path / "data", "Sit/Ann B/a.mp4", "Sit/Bo/b.mp4"), model
    ) == ["a.mp4"]


def test_a_users_group_run_1_is_not_an_arid_group(clips_directory, tmp_path):
    data = copy_clips(clips_directory, tmp_path / "data", "Run/Run_1_1.mp4")
    result = nightmoves.evaluate(data)
    assert (result.clips, result.tuned_on) == (1, [])
    model = shutil.copytree(BUNDLED_DIRECTORY / "default", tmp_path / "model")
    card, user_clip = (
        read_card(model),
        LoadedClip(Clip(Path("Run_1_2.mp4"), "Run", "run_1"), "fingerprint", None),
    )
    write_card(replace(card, trained_on=extend_provenance([user_clip], card.trained_on)), model)
    assert list_seen_names(data, model) == ["Run_1_1.mp4"]


def test_within_arids_lists_a_group_counts_even_if_its_clips_were_converted(
    clips_directory, tmp_path
):
    copy_clips(clips_directory, tmp_path, "Run/Run_1_1.mp4", "Run/Run_2_1.mp4")
    (tmp_path / "list.txt").write_text("".join(f"Run/Run_{n}_1.avi Run\n" for n in range(1, 30)))
    assert list_seen_names(tmp_path / "list.txt", "default") == ["Run_1_1.mp4"]
    available = nightmoves.Data(tmp_path / "list.txt", available_only=True)
    assert nightmoves.evaluate(available, model="sim").tuned_on == [
        str(tmp_path / "Run/Run_1_1.mp4")
    ]


def test_a_card_marks_its_arid_groups():
    fingerprint = min(load_development_clips().fingerprints)
    provenance = extend_provenance(
        [LoadedClip(Clip(Path(), "Run", "run_1"), fingerprint, None)], Provenance()
    )
    assert provenance.groups == ("arid/run_1",)
