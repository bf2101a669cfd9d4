import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from nightmoves.inference.statistics import (
    compute_accuracy_interval,
    count_by_group,
    run_paired_test,
)


def test_copies_of_a_clip_within_its_group_do_not_narrow_the_interval():
    results = [(str(index), index % 4 > 0) for index in range(100)]
    expected = pytest.approx(tuple(binomtest(75, 100).proportion_ci()), abs=0.02)
    assert compute_accuracy_interval([count_by_group(results)]) == expected
    assert compute_accuracy_interval([count_by_group(results * 9)] * 3) == expected


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"a": (6, 6), "b": (6, 6)}, (0.7575, 1)),  # the bootstrap alone gives (1, 1)
        ({"a": (8, 10), "b": (9, 10)}, (0.6396, 0.9476)),  # the bootstrap alone gives (0.8, 0.9)
        ({"a": (1, 2)}, (0.0945, 0.9055)),
    ],
)
def test_the_interval_is_never_narrower_than_wilsons(counts, expected):
    assert compute_accuracy_interval([counts]) == pytest.approx(expected, abs=1e-4)
    assert compute_accuracy_interval([counts] * 3) == pytest.approx(expected, abs=1e-4)


def test_there_is_no_interval_without_groups():
    assert compute_accuracy_interval([]) is None
    assert compute_accuracy_interval([{}]) is None


@settings(max_examples=15)
@given(st.integers(1, 5), st.integers(1, 4), st.integers(0, 2))
def test_with_one_clip_per_group_the_paired_test_is_mcnemars(win_count, loss_count, tie_count):
    pairs = [(True, False)] * win_count + [(False, True)] * loss_count + [(True, True)] * tie_count
    run, baseline = (
        count_by_group((str(index), pair[side]) for index, pair in enumerate(pairs))
        for side in (0, 1)
    )
    (low, high), p_value = run_paired_test([run], [baseline])
    assert p_value == pytest.approx(binomtest(win_count, win_count + loss_count).pvalue)
    assert low <= (win_count - loss_count) / len(pairs) <= high


def test_runs_have_equal_weight_regardless_of_size():
    small_run = {f"a{index}": (1, 1) for index in range(200)}
    large_run = {f"b{index}": (0, 9) for index in range(200)}
    interval = compute_accuracy_interval([small_run, large_run])
    assert np.mean(interval) == pytest.approx(0.5, abs=0.01)
