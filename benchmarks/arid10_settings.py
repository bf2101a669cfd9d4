"""Compares layers to freeze at, by cross-validation over the groups of ARID's training clips.

    python benchmarks/arid10_settings.py arid10/train weights

The test clips are never read. The activations go into the cache, where the benchmark finds them.
"""

import argparse
import copy
import math

import numpy as np
import torch
from torch.nn import functional

from nightmoves import Data, TrainConfig
from nightmoves.datasets.clips import list_labels
from nightmoves.nn.hardware import SafeConvolutions, convert_to_channels_last
from nightmoves.nn.schedule import TrainingSchedule
from nightmoves.training.appearance.fine_tuning import LABEL_SMOOTHING
from nightmoves.training.appearance.freezing import ActivationLoader, freeze_network
from nightmoves.training.appearance.recipe import AppearanceRecipe

INPUT_OPTIONS = {"size": 112, "frames": 12, "stride": 3, "views": 1}
CACHED_LAYER = "MaxPool3d_5a_2x2"
FOLD_COUNT = 3
BATCH_SIZE = 16
CANDIDATES = (  # the last frozen layer, epochs, learning rate
    ("Mixed_5c", 30, 1e-2),
    ("Mixed_5b", 6, 1e-3),
    (CACHED_LAYER, 6, 1e-3),
)


def train_tail(tail, activations, targets, epochs, learning_rate):
    """The product's default optimiser and schedule."""
    schedule = TrainingSchedule(
        math.ceil(epochs * len(targets) / BATCH_SIZE), BATCH_SIZE, learning_rate
    )
    optimizer = torch.optim.AdamW(tail.parameters(), learning_rate, weight_decay=0.05, fused=True)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, schedule.compute_rate_factor)
    order = torch.cat([torch.randperm(len(targets)) for _ in range(epochs + 1)])
    tail.train()
    for indices in order.split(BATCH_SIZE)[: schedule.steps]:
        with SafeConvolutions():
            logits = tail(activations[indices])
        optimizer.zero_grad()
        loss = functional.cross_entropy(logits, targets[indices], label_smoothing=LABEL_SMOOTHING)
        loss.backward()
        optimizer.step()
        scheduler.step()
    return tail.eval()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train_directory")
    parser.add_argument("weights_directory")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    clips = Data(arguments.train_directory).list_clips("train")
    labels = list_labels(clips)
    targets = torch.tensor([labels.index(clip.label) for clip in clips])
    groups = sorted({clip.group for clip in clips})
    folds = torch.tensor([groups.index(clip.group) % FOLD_COUNT for clip in clips])
    config = TrainConfig(
        arch="i3d", weights=arguments.weights_directory, freeze=CACHED_LAYER, **INPUT_OPTIONS
    )
    initial = AppearanceRecipe().load_initial_network(config, len(labels))
    trunk, _ = freeze_network(initial, CACHED_LAYER)
    load = ActivationLoader(trunk, initial, "gic", torch.device("cpu"))
    cached = torch.from_numpy(np.concatenate([load(clip.source)[0][0] for clip in clips])).float()
    network = convert_to_channels_last(initial.network).eval()
    names, modules = zip(*network.named_children(), strict=True)
    print(f"{len(clips)} clips in {len(groups)} groups, under GIC", flush=True)
    for layer, epochs, learning_rate in CANDIDATES:
        start, end = names.index(CACHED_LAYER) + 1, names.index(layer) + 1
        with torch.no_grad():
            activations = torch.nn.Sequential(*modules[start:end])(cached)
        correct_count = 0
        for fold in range(FOLD_COUNT):
            tail, is_training = copy.deepcopy(torch.nn.Sequential(*modules[end:])), folds != fold
            train_tail(tail, activations[is_training], targets[is_training], epochs, learning_rate)
            with torch.no_grad():
                predictions = tail(activations[~is_training]).argmax(1)
            correct_count += int((predictions == targets[~is_training]).sum())
        accuracy = correct_count / len(clips)
        print(f"{layer}, {epochs} epochs at {learning_rate}: {accuracy:.1%}", flush=True)


if __name__ == "__main__":
    main()
