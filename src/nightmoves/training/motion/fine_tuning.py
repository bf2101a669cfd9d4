"""Fine-tuning a motion model on labelled clips, and adapting it to unlabelled footage."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from nightmoves.core.errors import DatasetError, Failure, UsageError
from nightmoves.core.labels import find_canonical_label, merge_labels, normalize_label
from nightmoves.core.parallel import ProgressCallback
from nightmoves.core.storage import StrPath
from nightmoves.datasets.clips import (
    Clip,
    canonicalize_labels,
    list_labels,
    parse_group_from_filename,
)
from nightmoves.models.arch import MOTION_ARCHITECTURE
from nightmoves.models.card import Card
from nightmoves.models.directory import (
    WEIGHTS_FILE,
    read_card,
    resolve_model_directory,
)
from nightmoves.models.motion.config import MotionConfig
from nightmoves.models.motion.network import MotionNetwork
from nightmoves.models.weights import load_network
from nightmoves.nn.schedule import TrainingSchedule
from nightmoves.nn.trainer import Stage
from nightmoves.simulation.training_clips import list_varied_clips
from nightmoves.training.config import DEFAULT_EPOCHS, NO_WEIGHTS, TrainConfig
from nightmoves.training.loading import (
    UNLABELLED,
    LoadedClip,
    check_dropped_labels,
    extend_provenance,
    load_clips,
    require_two_labels,
)
from nightmoves.training.motion.adaptation import assign_pseudo_labels
from nightmoves.training.motion.config import (
    ADAPTATION_SCHEDULE,
    FINE_TUNING_SCHEDULE,
    FLOW_TEMPERATURE,
    FROM_SCRATCH_SCHEDULE,
    TWO_STREAM_TEMPERATURE,
    FineTuningConfig,
)
from nightmoves.training.motion.dataset import MotionDataset, count_real_per_batch
from nightmoves.training.motion.examples import Example, load_real_example, sample_moving_windows
from nightmoves.training.motion.losses import compute_joint_loss
from nightmoves.training.motion.pretraining import PRETRAINING_CONFIG, SIMULATED_LABELS
from nightmoves.training.motion.replay import read_replay, serialize_replay
from nightmoves.training.motion.simulated_examples import (
    load_simulated_examples,
    load_simulated_performances,
)
from nightmoves.training.plan import TrainingPlan

FINE_TUNING = FineTuningConfig()


def plan_fine_tuning(
    clips: list[Clip], unlabelled: list[Path], config: TrainConfig, progress: ProgressCallback
) -> TrainingPlan:
    """Plan a `training` stage if there are `clips`, and an `adapting` stage for `unlabelled`."""
    if not clips and (config.weights == NO_WEIGHTS or config.only_my_labels):
        option = "--only-my-labels" if config.only_my_labels else "--weights none"
        raise UsageError(f"{option} needs labelled clips")
    weights = config.weights or "sim"
    directory, initial_card = _read_initial_model(weights)
    preprocessing = initial_card.preprocessing
    clips = canonicalize_labels(clips, SIMULATED_LABELS + initial_card.labels)
    replayed = read_replay(directory, initial_card) if directory else []
    labels = _select_labels(initial_card.labels, list_labels(clips), replayed, config)
    enhancer = config.enhance or (initial_card.enhancer if replayed or not clips else None)
    network = _build_initial_network(directory, initial_card, labels)
    has_pose = preprocessing.pose is not None
    temperature = TWO_STREAM_TEMPERATURE if has_pose else FLOW_TEMPERATURE

    load = partial(load_real_example, config=preprocessing, enhancer=enhancer)
    loaded_clips, failed_clips = load_clips(clips, load, progress)
    real = replayed + [replace(loaded.value, label=loaded.clip.label) for loaded in loaded_clips]
    footage, failed_footage = _load_footage(unlabelled, config, preprocessing, enhancer, progress)
    windows = [window for loaded in footage for window in loaded.value]
    specs = list_varied_clips(labels, FINE_TUNING.simulated_clip_count)
    simulated = load_simulated_examples(specs, preprocessing.flow, progress)
    count = FINE_TUNING.simulated_clip_count * FINE_TUNING.performances_per_clip
    performances = load_simulated_performances(labels, count, progress) if has_pose else []

    stages = []
    if loaded_clips:
        base = FINE_TUNING_SCHEDULE if directory else FROM_SCRATCH_SCHEDULE
        real_per_batch = count_real_per_batch(config.batch_size or base.batch_size, real, simulated)
        schedule = _build_schedule(base, len(real) / real_per_batch, config)
        averaging = _compute_averaging(initial_card.labels, labels, schedule) if directory else 0
        dataset = partial(MotionDataset, labels, schedule, simulated, real, (), performances)
        stages.append(Stage("training", schedule, dataset, compute_joint_loss, averaging))
    if windows:
        base = ADAPTATION_SCHEDULE
        steps_per_epoch = len(windows) / (config.batch_size or base.batch_size)
        adaptation = _build_schedule(base, steps_per_epoch, config)

        def build_dataset() -> MotionDataset:
            pseudo_labelled = assign_pseudo_labels(network, labels, windows, temperature)
            return MotionDataset(labels, adaptation, simulated, real, pseudo_labelled, performances)

        stages.append(Stage("adapting", adaptation, build_dataset, compute_joint_loss))

    record = {**asdict(stages[0].schedule), "weight_averaging": stages[0].weight_averaging}
    card = Card(
        MOTION_ARCHITECTURE,
        labels,
        preprocessing,
        enhancer,
        initial_weights=Path(weights).name,
        training=record | ({"unlabelled_windows": len(windows)} if windows else {}),
        trained_on=extend_provenance(
            footage, extend_provenance(loaded_clips, initial_card.trained_on)
        ),
        temperature=temperature,
    )
    has_new_labels = any(example.label not in SIMULATED_LABELS for example in real)
    replay = serialize_replay(real, labels) if has_new_labels else None
    return TrainingPlan(network, stages, card, failed_clips + failed_footage, replay)


def _read_initial_model(weights: StrPath) -> tuple[Path | None, Card[MotionConfig]]:
    """Return the directory and card of `weights`. Random weights have no directory."""
    if weights == NO_WEIGHTS:
        return None, Card(MOTION_ARCHITECTURE, SIMULATED_LABELS, PRETRAINING_CONFIG)
    is_weights_file = Path(weights).name == WEIGHTS_FILE
    directory = resolve_model_directory(Path(weights).parent if is_weights_file else weights)
    card = read_card(directory)
    if not isinstance(card.preprocessing, MotionConfig):
        raise UsageError(f"{weights} is a {card.architecture} model, not a motion model")
    return directory, card


def _select_labels(
    initial_labels: tuple[str, ...],
    clip_labels: tuple[str, ...],
    replayed: list[Example],
    config: TrainConfig,
) -> tuple[str, ...]:
    if not clip_labels:  # adaptation only
        return initial_labels
    real_labels = {*clip_labels, *(example.label for example in replayed)}
    available_labels = {*real_labels, *SIMULATED_LABELS}
    check_dropped_labels(
        (label for label in initial_labels if label not in available_labels), config
    )
    if config.only_my_labels:
        return require_two_labels(tuple(sorted(real_labels, key=normalize_label)))
    return merge_labels(initial_labels, clip_labels)


def _build_initial_network(
    directory: Path | None, card: Card[MotionConfig], labels: Sequence[str]
) -> MotionNetwork:
    """Load the stored network with classifiers for `labels`. A new label gets the mean row."""
    network = MotionNetwork(len(labels), pose=card.preprocessing.pose is not None)
    if directory is None:
        return network
    state = load_network(directory, card).state_dict()
    heads = {key: head for key, head in network.state_dict().items() if "classifier." in key}
    for key, head in heads.items():
        for row, label in enumerate(labels):
            known = find_canonical_label(card.labels, label)
            head[row] = state[key][card.labels.index(known)] if known else state[key].mean(0)
    network.load_state_dict(state | heads)
    network.freeze_early_layers()
    return network


def _load_footage(
    paths: list[Path],
    config: TrainConfig,
    preprocessing: MotionConfig,
    enhancer: str | None,
    progress: ProgressCallback,
) -> tuple[list[LoadedClip[list[Example]]], list[Failure]]:
    """Sample windows evenly from the unlabelled videos at `paths`."""
    max_windows = FINE_TUNING.max_unlabelled_windows
    sampled_paths = paths[:: math.ceil(len(paths) / max_windows) or 1]
    # A name like `Walk_10_3` gives a video's group. It is never used as a label.
    groups = (
        parse_group_from_filename(path, path.stem.partition("_")[0]) for path in sampled_paths
    )
    clips = [
        Clip(path, UNLABELLED, group, config.fps)
        for path, group in zip(sampled_paths, groups, strict=True)
    ]
    max_count = max_windows // max(1, len(clips))
    load = partial(
        sample_moving_windows, config=preprocessing, enhancer=enhancer, max_count=max_count
    )
    footage, failed = load_clips(clips, load, progress)
    if paths and not any(loaded.value for loaded in footage):
        raise DatasetError("nothing moves in the unlabelled footage, so there is nothing to learn")
    return footage, failed


def _build_schedule(
    base: TrainingSchedule, steps_per_epoch: float, config: TrainConfig
) -> TrainingSchedule:
    steps = math.ceil((config.epochs or DEFAULT_EPOCHS) * steps_per_epoch)
    return TrainingSchedule(
        steps if config.epochs else max(steps, base.steps),
        config.batch_size or base.batch_size,
        config.learning_rate or base.learning_rate,
        config.seed,
    )


def _compute_averaging(
    initial_labels: Sequence[str], labels: Sequence[str], schedule: TrainingSchedule
) -> float:
    """The initial weights' fraction in the trained weights."""
    has_all_labels = all(find_canonical_label(initial_labels, label) for label in labels)
    averaging = FINE_TUNING.averaging if has_all_labels else FINE_TUNING.new_label_averaging
    return averaging * min(1, FINE_TUNING.full_averaging_steps / schedule.steps)
