"""Training an appearance network on labelled clips."""

import math
from dataclasses import asdict, replace
from functools import partial
from typing import cast

import torch

from nightmoves.core.errors import UsageError
from nightmoves.core.labels import find_canonical_label
from nightmoves.core.parallel import ProgressCallback
from nightmoves.datasets.clips import Clip, list_labels
from nightmoves.light.statistics import Histograms
from nightmoves.models.appearance.config import ClipTransform, FlowMethod
from nightmoves.models.arch import get_arch_name, is_custom
from nightmoves.models.card import Card, Provenance
from nightmoves.nn.hardware import choose_device
from nightmoves.nn.schedule import TrainingSchedule
from nightmoves.nn.trainer import Stage
from nightmoves.training.appearance.dataset import AppearanceDataset, compute_cross_entropy
from nightmoves.training.appearance.freezing import (
    ActivationDataset,
    ActivationLoader,
    compute_tail_loss,
    freeze_network,
)
from nightmoves.training.appearance.loader import ClipLoader
from nightmoves.training.appearance.pretrained import InitialNetwork
from nightmoves.training.config import DEFAULT_EPOCHS, NO_WEIGHTS, TrainConfig
from nightmoves.training.loading import check_dropped_labels, extend_provenance, load_clips
from nightmoves.training.plan import TrainingPlan
from nightmoves.video.source import VideoSource

DEFAULT_BATCH_SIZE = 16
LABEL_SMOOTHING = 0.1
MIN_DEVIATION = 0.01  # of the input normalisation, for values from 0 to 1

# The settings of the ARID authors' code.
PAPER_EPOCHS = 50
PAPER_LEARNING_RATE = 1e-3
PAPER_VIEWS = 30
PAPER_TWO_STREAM_VIEWS = 20
PAPER_TWO_STREAM_BATCH_SIZE = 32


def plan_fine_tuning(
    initial: InitialNetwork, clips: list[Clip], config: TrainConfig, progress: ProgressCallback
) -> TrainingPlan:
    labels, enhancer, transform = list_labels(clips), config.enhance, initial.transform
    is_paper_protocol, is_custom_network = config.preset == "paper", is_custom(config.arch)
    if initial_card := initial.card:
        dropped = (name for name in initial_card.labels if not find_canonical_label(labels, name))
        check_dropped_labels(dropped, config)
        enhancer = enhancer or initial_card.enhancer
    load_clip = ClipLoader(transform, enhancer)
    if config.freeze is not None:
        trunk, tail = freeze_network(initial, config.freeze)
        load_activations = ActivationLoader(trunk, initial, enhancer, choose_device(config.device))

    def preload_clip(source: VideoSource) -> Histograms:
        """Fill the cache. Only a network with random weights needs the histograms."""
        if config.freeze is not None:
            load_activations(source)
            return Histograms()
        images = load_clip(source).images
        return Histograms.from_image(images[len(images) // 2])

    loaded_clips, failures = load_clips(clips, preload_clip, progress)
    if initial.origin == NO_WEIGHTS:
        transform = _fit_normalization([loaded.value for loaded in loaded_clips], transform)
    schedule = _build_schedule(initial, len(loaded_clips), config)
    samples = [(loaded.clip.source, labels.index(loaded.clip.label)) for loaded in loaded_clips]
    smoothing = 0.0 if is_paper_protocol else LABEL_SMOOTHING
    layout = torch.contiguous_format if is_custom_network else torch.channels_last_3d
    stage = Stage(
        "training",
        schedule,
        lambda: AppearanceDataset(
            samples, load_clip, transform, config.seed, colour_jitter=is_paper_protocol
        ),
        partial(compute_cross_entropy, smoothing=smoothing, layout=layout),
        rate_multipliers=initial.architecture.paper_rate_multipliers if is_paper_protocol else {},
        custom=is_custom_network,
    )
    settings = asdict(schedule) | ({"code": initial.revision} if is_custom_network else {})
    if config.freeze is not None:
        settings["freeze"] = config.freeze
        stage = replace(
            stage,
            dataset=partial(ActivationDataset, samples, load_activations, config.seed),
            loss=partial(compute_tail_loss, tail=tail, smoothing=smoothing),
        )
    card = Card(
        initial.architecture.name,
        labels,
        transform,
        enhancer,
        initial.origin,
        settings,
        extend_provenance(loaded_clips, initial_card.trained_on if initial_card else Provenance()),
    )
    return TrainingPlan(initial.network, [stage], card, failures)


def _build_schedule(
    initial: InitialNetwork, clip_count: int, config: TrainConfig
) -> TrainingSchedule:
    epochs, batch_size = DEFAULT_EPOCHS, DEFAULT_BATCH_SIZE
    learning_rate = initial.architecture.learning_rate
    if config.preset == "paper":
        epochs, learning_rate = PAPER_EPOCHS, PAPER_LEARNING_RATE
        batch_size = PAPER_TWO_STREAM_BATCH_SIZE if initial.transform.flow else batch_size
    batch_size = config.batch_size or batch_size
    return TrainingSchedule(
        math.ceil((config.epochs or epochs) * clip_count / batch_size),
        batch_size,
        config.learning_rate or learning_rate,
        config.seed,
        "paper" if config.preset == "paper" else "adamw",
    )


def apply_input_options(initial: InitialNetwork, config: TrainConfig) -> InitialNetwork:
    """Override the network's transform with the input options of `config`."""
    transform, architecture = initial.transform, initial.architecture
    frames, size = config.frames or transform.frames, config.size or transform.size
    for option, value, allowed in (
        ("frames", frames, architecture.frames),
        ("size", size, architecture.sizes),
    ):
        if value not in allowed:
            choices = f"from {allowed[0]} to {allowed[-1]}" if len(allowed) > 1 else allowed[0]
            raise UsageError(
                f"--{option} for {get_arch_name(config.arch)} must be {choices}, not {value}"
            )
    paper_views = PAPER_TWO_STREAM_VIEWS if transform.flow else PAPER_VIEWS
    interval = transform.interval
    if config.stride:
        interval = config.stride * architecture.transform.interval
    short_side = architecture.transform.short_side
    if config.freeze is not None:  # no view zooms in, so a larger frame would only cost time
        short_side = min(short_side, math.ceil(size / transform.crop_share))
    transform = replace(
        transform,
        frames=frames,
        size=size,
        short_side=short_side,
        interval=interval,
        views=config.views or (paper_views if config.preset == "paper" else transform.views),
        flow=transform.flow and cast(FlowMethod, config.flow or transform.flow),
    )
    return replace(initial, transform=transform)


def _fit_normalization(
    clip_histograms: list[Histograms], transform: ClipTransform
) -> ClipTransform:
    """Normalise with the clips' statistics, because random weights expect no other."""
    total = Histograms()
    for histograms in clip_histograms:
        total.add_histograms(histograms)
    red, green, blue = total.mean[:3].round(5).tolist()
    deviation = (max(round(float(total.deviation[:3].mean()), 5), MIN_DEVIATION),) * 3
    return replace(transform, mean=(red, green, blue), deviation=deviation, bgr=False)
