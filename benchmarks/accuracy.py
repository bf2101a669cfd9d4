"""The motion model's accuracy on held-out groups: accuracy.py DATA [EXPERIMENT...]

DATA contains `arid6/train`, `arid-other`, `hmdb` and `home`. ARID's groups and HMDB51's films are
divided for two-fold cross-validation. Darkened and degraded clips are cached in build/accuracy.
"""

import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from degrade import DEGRADATIONS
from measure import print_row

import nightmoves
from nightmoves.core.labels import FALL, IDLE, OTHER
from nightmoves.core.parallel import ignore_progress
from nightmoves.datasets.clips import Clip, list_labels
from nightmoves.inference.prediction import Prediction
from nightmoves.light.darkening import DARKENING_MODES
from nightmoves.training.config import TrainConfig
from nightmoves.training.default_model import darken_film_clips, get_darkening_mode
from nightmoves.training.people.footage import is_training_film, parse_film_name
from nightmoves.training.train import train_clips

CACHE_DIRECTORY = Path("build/accuracy")
FEW_SHOT_COUNT = 5  # training clips per class
NEW_LABEL = "pullup"  # an action that the simulator does not have

type Trial = tuple[str, nightmoves.Model, list[Clip]]
"""A row title, a model, and its test clips."""
type Fold = tuple[list[Clip], list[Clip]]
"""Training clips and test clips."""


class Datasets:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.arid_clips = self.list_clips("arid6/train")

    def list_clips(self, name: str) -> list[Clip]:
        return nightmoves.Data(self.directory / name).list_clips("train")

    @cached_property
    def film_clips(self) -> list[Clip]:
        return darken_film_clips(self.list_clips("hmdb"), CACHE_DIRECTORY / "hmdb")

    def get_arid_folds(self) -> list[Fold]:
        groups = list(dict.fromkeys(clip.group for clip in self.arid_clips))
        return split_into_folds(self.arid_clips, lambda clip: groups.index(clip.group) % 2)

    def get_film_folds(self) -> list[Fold]:
        return split_into_folds(
            [clip for clip in self.film_clips if is_training_film(clip.path)],
            lambda clip: zlib.crc32(parse_film_name(clip.path).encode()) // 2 % 2,
        )

    def degrade_clips(self, name: str, clips: list[Clip]) -> list[Clip]:
        directory = CACHE_DIRECTORY / name
        if not directory.exists():
            DEGRADATIONS[name].write_dataset(self.directory / "arid6/train", directory)
        degraded_clips = nightmoves.Data(directory).list_clips("train")
        paths = {clip.path.stem: clip.path for clip in degraded_clips}
        return [replace(clip, path=paths[clip.path.stem]) for clip in clips]


def split_into_folds(clips: list[Clip], get_fold_index: Callable[[Clip], int]) -> list[Fold]:
    first, second = ([clip for clip in clips if get_fold_index(clip) == index] for index in (0, 1))
    return [(first, second), (second, first)]


def filter_labels(clips: list[Clip], *labels: str) -> list[Clip]:
    return [clip for clip in clips if clip.label in labels]


def shuffle_clips(clips: list[Clip], seed: int = 0) -> list[Clip]:
    return [clips[index] for index in np.random.default_rng(seed).permutation(len(clips))]


def train_model(clips: list[Clip], unlabelled_clips: Sequence[Clip] = ()) -> nightmoves.Model:
    directory = CACHE_DIRECTORY / "model"
    unlabelled_paths = [clip.path for clip in unlabelled_clips]
    train_clips(clips, unlabelled_paths, directory, TrainConfig(), ignore_progress)
    return nightmoves.Model(directory)


def iter_film_trials(name: str, model: nightmoves.Model, clips: list[Clip]) -> Iterator[Trial]:
    gait_clips = filter_labels(clips, "Walk", "Run")
    for mode in DARKENING_MODES:
        mode_clips = [clip for clip in gait_clips if get_darkening_mode(clip) == mode]
        yield f"{name}; walks and runs in films, {mode} darkening", model, mode_clips
    yield f"{name}; falls in films", model, filter_labels(clips, FALL)


def iter_unseen_trials(datasets: Datasets, name: str = "default") -> Iterator[Trial]:
    """Test the bundled model `name` on clips that neither bundled model was trained on."""
    model = nightmoves.Model(name)
    yield f"{name}; ARID's hand actions", model, datasets.list_clips("arid-other")
    other_clips = [
        replace(clip, label=OTHER)
        for clip in datasets.film_clips
        if not is_training_film(clip.path)
    ]
    pull_ups = [clip for clip in other_clips if clip.path.parent.name == NEW_LABEL]
    yield f"{name}; pull-ups", model, pull_ups
    yield f"{name}; hits and shots", model, [clip for clip in other_clips if clip not in pull_ups]
    home_directory = CACHE_DIRECTORY / "home"
    nightmoves.darken_files(datasets.directory / "home", home_directory, "sensor")
    home_clips = [
        Clip(path, FALL if "fall" in path.name else OTHER)
        for path in sorted(home_directory.glob("*.mp4"))
    ]
    yield f"{name}; falls at home", model, filter_labels(home_clips, FALL)
    yield f"{name}; other videos at home", model, filter_labels(home_clips, OTHER)


def iter_sim_trials(datasets: Datasets) -> Iterator[Trial]:
    model = nightmoves.Model("sim")
    yield "sim; ARID", model, datasets.arid_clips
    yield from iter_film_trials("sim", model, datasets.film_clips)
    yield from iter_unseen_trials(datasets, "sim")


def iter_fold_trials(datasets: Datasets) -> Iterator[Trial]:
    """Train with the recipe of `default` on half of its clips, and test on the other half."""
    folds = zip(datasets.get_arid_folds(), datasets.get_film_folds(), strict=True)
    for (arid_train, arid_test), (film_train, film_test) in folds:
        model = train_model(arid_train + film_train)
        yield "fine-tuned; ARID", model, arid_test
        for name in DEGRADATIONS:
            yield f"fine-tuned; ARID, {name}", model, datasets.degrade_clips(name, arid_test)
        yield from iter_film_trials("fine-tuned", model, film_test)


def iter_few_shot_trials(datasets: Datasets) -> Iterator[Trial]:
    for train, test in datasets.get_arid_folds():
        clips = [
            clip
            for label in list_labels(train)
            for clip in filter_labels(shuffle_clips(train), label)[:FEW_SHOT_COUNT]
        ]
        yield f"{FEW_SHOT_COUNT} clips a class; ARID", train_model(clips), test


def iter_unlabelled_trials(datasets: Datasets) -> Iterator[Trial]:
    for train, test in datasets.get_arid_folds():
        yield "no labels; ARID", train_model([], train), test


def iter_new_action_trials(datasets: Datasets) -> Iterator[Trial]:
    """Train on a few clips of `NEW_LABEL`, twice with different clips."""
    clips = filter_labels(datasets.film_clips, NEW_LABEL)
    for seed in (0, 1):
        train = shuffle_clips(clips, seed)[:FEW_SHOT_COUNT]
        model = train_model(train)
        train_groups = {clip.group for clip in train}
        test = [clip for clip in clips if clip.group not in train_groups]
        yield f"trained on {FEW_SHOT_COUNT} pull-ups; those of other films", model, test
        yield f"trained on {FEW_SHOT_COUNT} pull-ups; ARID", model, datasets.arid_clips


EXPERIMENTS: dict[str, Callable[[Datasets], Iterator[Trial]]] = {
    "sim": iter_sim_trials,
    "default": iter_unseen_trials,
    "folds": iter_fold_trials,
    "few_clips": iter_few_shot_trials,
    "unlabelled": iter_unlabelled_trials,
    "new_action": iter_new_action_trials,
}


def compute_cells(results: list[tuple[str, Prediction]]) -> list[object]:
    """`results` has one (true label, prediction) pair per clip."""
    errors = Counter(prediction.label for label, prediction in results if label != prediction.label)
    correct_count = len(results) - errors.total()
    sure_hits = [
        label == prediction.label
        for label, prediction in results
        if prediction.sure and prediction.label != IDLE
    ]
    accuracy = f"{correct_count / len(results):.1%}"
    error_summary = ", ".join(f"{count} {label}" for label, count in errors.most_common())
    return [len(results), correct_count, accuracy, len(sure_hits), sum(sure_hits), error_summary]


def main(directory: str, *names: str) -> None:
    print_row(
        "Model; clips", "Clips", "Right", "Top-1", "Sure actions", "Of those right", "Mistaken for"
    )
    datasets = Datasets(Path(directory))
    for name in names or EXPERIMENTS:
        results_by_title = defaultdict(list)
        for title, model, clips in EXPERIMENTS[name](datasets):
            predictions = nightmoves.predict_all([clip.path for clip in clips], model=model)
            results_by_title[title] += zip((clip.label for clip in clips), predictions, strict=True)
        for title, results in results_by_title.items():
            print_row(title, *compute_cells(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
