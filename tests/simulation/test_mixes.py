"""The composition of the training mixes."""

from collections import Counter

import numpy as np
import pytest

from nightmoves.simulation.actions import ACTIONS, EVERYDAY_VARIANTS
from nightmoves.simulation.performances import generate_performances
from nightmoves.simulation.training_clips import list_everyday_clips, list_varied_clips

LABELS = [action.label for action in ACTIONS]


def test_everyday_clips_are_balanced_and_cover_every_variant():
    specs = list_everyday_clips(LABELS, 10)
    expected_counts = dict.fromkeys(LABELS, 30) | {"Other": 60, "Walk": 50, "Fall": 40}
    assert Counter(spec.action.label for spec in specs) == expected_counts
    assert {spec.action for spec in specs} > {variant.action for variant in EVERYDAY_VARIANTS}
    assert {spec.action.label for spec in specs if spec.mounted} == set(LABELS)


def test_everyday_clips_are_stable_across_counts_and_labels():
    specs = list_everyday_clips(LABELS, 5)
    assert list_everyday_clips(LABELS, 2) == specs[:96]
    assert list_everyday_clips(["Wave"], 5) == [
        spec for spec in specs if spec.action.label == "Wave"
    ]


def test_training_clips_have_distinct_cache_keys():
    specs = list_everyday_clips(LABELS, 20) + list_varied_clips(LABELS, 20)
    assert len({(spec.action.label, spec.seed, spec.index) for spec in specs}) == len(specs)


def test_everyday_other_rarely_holds_a_hand_above_the_head():
    def compute_raised_fraction(mix):
        is_raised = []
        for performance in generate_performances(["Other"], 100, 0, mix=mix):
            heights = performance.joints[..., 2]
            is_on_feet = (heights[:, 0] > 1.1) & (heights[:, 15:17].min(1) < 0.1)
            is_raised.append((is_on_feet & (heights[:, 9:11].max(1) > heights[:, 0])).mean() > 0.3)
        return np.mean(is_raised)

    # The fraction is not 0, because `carry` and `make_phone_call` also raise a hand.
    assert compute_raised_fraction("everyday") < 0.5 * compute_raised_fraction("varied")


def test_unknown_mix_is_named_in_the_error():
    with pytest.raises(ValueError, match="got 'daily'"):
        generate_performances(LABELS, 1, 0, mix="daily")


def test_default_performances_keep_the_random_draws_of_the_bundled_models():
    """An added or removed draw changes the durations of all later performances of its label."""
    performances = generate_performances(LABELS, 20, 0)
    assert sum(len(performance.joints) for performance in performances) == 12131
