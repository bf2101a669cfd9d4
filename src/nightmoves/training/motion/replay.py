"""The replay sample: examples stored for a model, so that later training keeps its labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from nightmoves.models.card import Card
from nightmoves.training.motion.examples import Example
from nightmoves.training.replay_storage import find_replay_file

MAX_EXAMPLES_PER_LABEL = 12
MAX_STEPS = 45  # three seconds of flow
_KEYPOINTS_SUFFIX = "/keypoints"


def read_replay(directory: Path, card: Card[Any]) -> list[Example]:
    """Returns no examples if the model has no replay file, or if that is missing."""
    if (path := find_replay_file(directory, card)) is None:
        return []
    arrays = load(path.read_bytes())
    return [
        Example(
            card.labels[int(key.partition("/")[0])],
            arrays[key],
            arrays.get(key + _KEYPOINTS_SUFFIX),
        )
        for key in sorted(arrays)
        if not key.endswith(_KEYPOINTS_SUFFIX)
    ]


def serialize_replay(examples: Sequence[Example], labels: Sequence[str]) -> bytes:
    """Sample each label's examples evenly, under the keys `LABEL_INDEX/EXAMPLE_INDEX`."""
    arrays = {}
    for label_index, label in enumerate(labels):
        slices = (_slice_peak_motion(example) for example in examples if example.label == label)
        distinct = list({example.flow.tobytes(): example for example in slices}.values())
        count = min(len(distinct), MAX_EXAMPLES_PER_LABEL)
        for index in map(round, np.linspace(0, len(distinct) - 1, count)):
            key, example = f"{label_index}/{index}", distinct[index]
            arrays[key] = example.flow
            if example.keypoints is not None:
                arrays[key + _KEYPOINTS_SUFFIX] = np.ascontiguousarray(example.keypoints)
    return save(arrays)


def _slice_peak_motion(example: Example) -> Example:
    """The `MAX_STEPS` consecutive steps with the most flow."""
    motion = np.abs(example.flow).sum((1, 2, 3), dtype=np.float64)
    start = int(np.convolve(motion, np.ones(min(len(motion), MAX_STEPS)), "valid").argmax())
    return example.slice_steps(start, MAX_STEPS)
