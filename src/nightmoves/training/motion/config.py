"""The hyperparameters for fine-tuning a motion model. docs/method.md explains them."""

from dataclasses import dataclass

from nightmoves.nn.schedule import TrainingSchedule

FLOW_TEMPERATURE = 0.75
"""Calibrates a model without a pose stream; `benchmarks/accuracy.py` checks both temperatures."""
TWO_STREAM_TEMPERATURE = 1.4

# Without `--epochs`, a schedule's `steps` is the minimum length of its stage.
FINE_TUNING_SCHEDULE = TrainingSchedule(steps=300, batch_size=32, learning_rate=6e-4)
FROM_SCRATCH_SCHEDULE = TrainingSchedule(steps=1200, batch_size=32, learning_rate=4e-3)
ADAPTATION_SCHEDULE = TrainingSchedule(steps=150, batch_size=32, learning_rate=6e-4)


@dataclass(frozen=True)
class FineTuningConfig:
    simulated_clip_count: int = 18
    """The size of the simulated replay set, as the `count` of `list_varied_clips`."""
    performances_per_clip: int = 12
    """Simulated performances of each label, as a multiple of `simulated_clip_count`."""
    averaging: float = 0.5
    """The initial weights' fraction in the result, which counters overfitting to a few scenes."""
    new_label_averaging: float = 0.1
    """That fraction if the initial model lacks some of the labels."""
    full_averaging_steps: int = 600
    """In a longer run, that fraction shrinks in inverse proportion to the steps."""
    max_unlabelled_windows: int = 2000
    """Over all unlabelled footage, which is sampled evenly if it has more."""


@dataclass(frozen=True)
class SamplingConfig:
    """How a batch mixes real and simulated examples."""

    real_fraction_per_label: float = 1 / 8
    """The fraction of a batch that is real, for each label with real examples."""
    max_real_fraction: float = 1 / 2
    simulated_balance: float = 0.6
    """From 0 (examples are equally likely) to 1 (labels are). Without it, the many variants of
    `Other` would dominate the labels that have no real examples."""
    pseudo_label_balance: float = 0.5
    """Likewise. A rare pseudo-label is more often wrong, so it is not fully balanced."""
    poses_per_flow: int = 6
    """Keypoint sequences for each flow example, as they cost far less to process."""
    views_per_performance: int = 4
    """Simulated camera views of each performance."""
    logit_adjustment: float = -8.0
    """Added, for a real example, to the logits of the labels without real examples.

    The loss then hardly penalises those labels, so the network gains nothing by detecting that a
    clip is real. Otherwise a real wave would be pulled towards the labels with real examples.
    """
    new_label_margin: float = 1.8
    """An example of a label that the simulator lacks must win by this many extra logits, because
    its few clips compete with thousands of simulated ones."""
