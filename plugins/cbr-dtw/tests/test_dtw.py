import functools
import math
import random

import pytest

import cbr


def slow_cost(a, b, window):
    @functools.cache
    def cost(i, j):
        if i < 0 or j < 0 or abs(i - j) > window:
            return 0 if i == j == -1 else math.inf
        return abs(a[i] - b[j]) + min(cost(i - 1, j), cost(i, j - 1), cost(i - 1, j - 1))

    return cost(len(a) - 1, len(b) - 1)


def test_contract():
    cbr.testing.check_local("dtw", [[0, 1, 2], [0, 0, 1, 2, 2], [9, 30]])


def test_a_stretched_series_matches():
    assert cbr.create("local", "dtw")([0, 1, 2], "0 0 1 2 2") == 1


@pytest.mark.parametrize("window", [0, 1, 3, 20])
def test_against_the_recurrence(window):
    rng, measure = random.Random(0), cbr.create("local", "dtw", window=window, scale=1)
    for _ in range(50):
        a, b = ([rng.random() for _ in range(rng.randint(1, 8))] for _ in "ab")
        cost = slow_cost(a, b, max(window, abs(len(a) - len(b))))
        assert measure(a, b) == pytest.approx(1 / (1 + 2 * cost / (len(a) + len(b))))
