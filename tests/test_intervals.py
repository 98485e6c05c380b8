import numpy as np
import pytest
from scipy import stats

from fleetlearn.intervals import estimate_mean, estimate_rate, format_estimate


@pytest.mark.parametrize("count", [2, 3, 50])
def test_the_interval_of_a_mean_is_that_of_a_t_test(count):
    samples = np.random.default_rng(count).normal(-3, 2, count)

    mean, interval = estimate_mean(samples)

    assert mean == pytest.approx(sum(samples) / count)
    assert interval == pytest.approx(tuple(stats.ttest_1samp(samples, 0).confidence_interval()))


def test_one_sample_has_no_interval_and_equal_ones_have_no_width():
    assert estimate_mean([4]) == (4, None)
    assert estimate_mean([4, 4]) == (4, (4, 4))


@pytest.mark.parametrize(("hits", "trials"), [(0, 1), (1, 1), (0, 20), (7, 20), (100, 100)])
def test_the_interval_of_a_rate_is_wilsons(hits, trials):
    rate, (low, high) = estimate_rate(hits, trials)

    expected = stats.binomtest(hits, trials).proportion_ci(method="wilson")
    assert (low, high) == pytest.approx(tuple(expected))
    assert 0 <= low <= rate == hits / trials <= high <= 1


@pytest.mark.parametrize(
    ("mean", "interval", "text"),
    [
        (None, None, "n/a"),
        (0.98765, (0.9, 1.0), "0.988 [0.9, 1]"),
        (-1234.5678, (-1300.2, -99.96), "-1,235 [-1,300, -100]"),
        (500.0, (500.0, 500.0), "500"),
        (-0.0, None, "0"),
    ],
)
def test_formatting(mean, interval, text):
    assert format_estimate(mean, interval) == text
