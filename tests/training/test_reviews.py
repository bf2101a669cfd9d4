"""`train` on the output directory of a scan or a watch."""

import shutil
from collections import Counter
from functools import partial

import pytest
from flashes import get_frame_label, write_test_video

import nightmoves
from nightmoves.core.geometry import Box
from nightmoves.core.parallel import ignore_progress
from nightmoves.core.runtime import BUNDLED_DIRECTORY
from nightmoves.models.directory import read_card
from nightmoves.store import Store
from nightmoves.store.events import Media
from nightmoves.store.settings import ScanSettings
from nightmoves.training.comparison import Comparison
from nightmoves.training.reviews import read_reviews
from nightmoves.video.reader import read_frames

BOX = Box(0, 0, 64, 48)


def add_camera(store, name, settings, clip_paths=()):
    """Add a source with one Jump event for each clip, corrected to Hop."""
    (store.directory / "media").mkdir(exist_ok=True)
    source = store.sources.add_stream(name, name, None, settings)
    for index, path in enumerate(clip_paths):
        media = Media(clip=f"media/{name}-{index}.mp4")
        shutil.copy(path, store.directory / media.clip)
        event = nightmoves.Event(None, 9 * index, 9 * index + 2, "Jump", 1, True, index, BOX)
        stored = store.events.upsert_event(source.id, event, media)
        store.events.review_event(stored.id, "corrected", label="Hop")


def test_each_verdict_gives_the_right_training_label(fake_event_finder, tmp_path):
    labels = ["Walk", "Walk", "Run", "Run", "Person", "Person", "Motion", "Fall", "Fall"]
    flashes = [(label, 2 * index, 2 * index + 1) for index, label in enumerate(labels)]
    video = write_test_video(tmp_path / "a.mp4", 20, *flashes)
    event_ids = [event.id for event in nightmoves.scan(video, out=tmp_path / "out")]
    with pytest.raises(nightmoves.UsageError, match="no reviewed actions"):
        read_reviews(tmp_path / "out", ignore_progress)
    with Store.open(tmp_path / "out") as store:
        verdicts = ["confirmed", None, "dismissed", "Motion", "Limp", "confirmed", "dismissed"]
        for event_id, verdict in zip(event_ids, [*verdicts, "removed"], strict=False):
            if verdict in ("Motion", "Limp"):
                store.events.review_event(event_id, "corrected", label=verdict)
            else:
                store.events.review_event(event_id, verdict)
        store.events.review_event(event_ids[8], "corrected", start=16.0, end=18.0)
    reviews = read_reviews(tmp_path / "out", ignore_progress)
    assert [clip.label for clip in reviews.training] == ["Walk", "Idle", "Idle", "Limp", "Fall"]
    frame_labels = Counter(map(get_frame_label, read_frames(reviews.training[-1].path)))
    assert frame_labels == {"Fall": 30, None: 30}
    assert reviews.model == "default"


@pytest.mark.parametrize(
    ("gained", "lost", "verdict"),
    [(0, 0, "unclear"), (4, 0, "unclear"), (5, 0, "better"), (6, 2, "unclear"), (1, 7, "worse")],
)
def test_a_verdict_needs_a_significant_difference(gained, lost, verdict):
    assert Comparison(20, 10, 10 + gained - lost, gained, lost).verdict == verdict


def test_train_starts_from_the_model_of_the_events_and_compares_on_held_out_visits(
    run_command, clips_directory, tmp_path, monkeypatch, few_simulated_clips, skip_graph_export
):
    monkeypatch.setattr("nightmoves.training.train.Model", partial(nightmoves.Model, device="cpu"))
    with Store.open_or_create(tmp_path / "out") as store:
        add_camera(store, "hall", ScanSettings("default"), clips_directory.glob("Jump/*"))
    (held_out_clip,) = read_reviews(tmp_path / "out", ignore_progress).held_out
    result = run_command("train", tmp_path / "out", "--out", tmp_path / "model", "--epochs", 1)
    assert result.status == 0, result.err
    assert "trained on 3 clips" in result.out
    assert "Of 1 held-out events, the old model gets 0 right" in result.out
    card = read_card(tmp_path / "model")
    assert (card.initial_weights, card.labels[-1]) == ("default", "Hop")
    assert held_out_clip.group not in card.trained_on.groups


def test_the_initial_model_is_that_of_the_latest_reviewed_source(clips_directory, tmp_path, caplog):
    def select_model():
        caplog.clear()
        return read_reviews(tmp_path / "out", ignore_progress).model

    clip_paths = [min(clips_directory.glob("Jump/*"))]
    directory = shutil.copytree(BUNDLED_DIRECTORY / "sim", tmp_path / "mine")
    with Store.open_or_create(tmp_path / "out") as store:
        add_camera(store, "unrecorded", None, clip_paths)
        assert (select_model(), "is not recorded" in caplog.text) == ("default", True)
        add_camera(store, "reviewed", ScanSettings("sim"), clip_paths)
        add_camera(store, "unreviewed", ScanSettings("default"))
        assert (select_model(), caplog.text) == ("sim", "")
        settings = ScanSettings.from_model(nightmoves.Model(directory), ["Jump"])
        add_camera(store, "latest", settings, clip_paths)
    assert (select_model(), caplog.text) == (str(directory), "")
    shutil.copytree(BUNDLED_DIRECTORY / "default", directory, dirs_exist_ok=True)
    assert (select_model(), "has been replaced" in caplog.text) == (str(directory), True)
    shutil.rmtree(directory)
    assert (select_model(), f"no longer at {directory}" in caplog.text) == ("default", True)
