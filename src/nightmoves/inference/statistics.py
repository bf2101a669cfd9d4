"""Confidence intervals and paired tests. Clips of a group are correlated, so groups are sampled."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from nightmoves.core.arrays import Array

type GroupCounts = Mapping[str, Sequence[int]]
"""(correct clips, all clips) for each test group of one run."""
type Interval = tuple[float, float]

RESAMPLE_COUNT = 9999
MIN_RELIABLE_GROUP_COUNT = 6
"""With fewer groups an interval is too narrow, and a two-sided p-value cannot fall below 0.05."""
_RESAMPLE_BATCH_SIZE = 500  # bounds memory
_TIE_DECIMALS = 9  # sums are rounded so that floating-point error does not break ties


def count_by_group(results: Iterable[tuple[str, bool]]) -> GroupCounts:
    """Aggregate one (group, is_correct) pair per clip."""
    counts: dict[str, tuple[int, int]] = {}
    for group, is_correct in results:
        correct_count, clip_count = counts.get(group, (0, 0))
        counts[group] = correct_count + is_correct, clip_count + 1
    return counts


def compute_accuracy_interval(runs: Sequence[GroupCounts]) -> Interval | None:
    """Return the 95% interval of the mean accuracy of `runs`, or None if they have no groups.

    It is the percentile bootstrap over groups, widened to contain Wilson's interval over the
    distinct clips. The bootstrap alone has zero width if all groups have the same accuracy.
    """
    from scipy.stats import binomtest

    groups = sorted(set[str]().union(*runs))
    if not groups:
        return None
    correct_weights, clip_weights = _compute_group_weights(runs, groups)
    accuracy = correct_weights.sum() / clip_weights.sum()
    clip_count = sum(max(run[group][1] for run in runs if group in run) for group in groups)
    bounds = [*binomtest(round(accuracy * clip_count), clip_count).proportion_ci(method="wilson")]
    if len(groups) > 1:
        bounds += _bootstrap_ratio(correct_weights, clip_weights)
    return float(min(bounds)), float(max(bounds))


def run_paired_test(
    runs: Sequence[GroupCounts], baseline: Sequence[GroupCounts]
) -> tuple[Interval | None, float | None]:
    """Return the 95% interval of the accuracy difference, and its two-sided p-value.

    The permutation test swaps `runs` and `baseline` within each common group. It is exact if there
    are at most `RESAMPLE_COUNT` permutations. Both results are None for fewer than two groups.
    """
    from scipy.stats import permutation_test

    groups = sorted(set[str]().union(*runs) & set[str]().union(*baseline))
    if len(groups) < 2:
        return None, None
    correct_weights, clip_weights = _compute_group_weights(runs, groups)
    baseline_correct_weights, baseline_clip_weights = _compute_group_weights(baseline, groups)
    differences = correct_weights - baseline_correct_weights * clip_weights / baseline_clip_weights
    result = permutation_test(
        (differences,),
        lambda values, axis: values.sum(axis).round(_TIE_DECIMALS),
        permutation_type="samples",
        n_resamples=RESAMPLE_COUNT,
        batch=_RESAMPLE_BATCH_SIZE,
        random_state=0,
    )
    return _bootstrap_ratio(differences, clip_weights), float(result.pvalue)


def _compute_group_weights(runs: Sequence[GroupCounts], groups: Sequence[str]) -> Array:
    """Return (2, groups): correct and all clips, scaled so that every run has the same weight."""
    weights = np.zeros((len(groups), 2))
    for run in runs:
        clip_count = sum(count for _, count in run.values())
        weights += np.array([run.get(group, (0, 0)) for group in groups]) / clip_count
    return weights.T


def _bootstrap_ratio(numerators: Array, denominators: Array) -> Interval:
    """Return the 95% percentile interval of sum(numerators) / sum(denominators)."""
    from scipy.stats import bootstrap

    low, high = bootstrap(
        (numerators, denominators),
        lambda numerators, denominators, axis: numerators.sum(axis) / denominators.sum(axis),
        paired=True,
        method="percentile",
        n_resamples=RESAMPLE_COUNT,
        batch=_RESAMPLE_BATCH_SIZE,
        random_state=0,
    ).confidence_interval
    return float(low), float(high)
