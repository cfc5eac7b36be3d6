import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbr
from cbr.search.scan import best_of
from cbr.similarity import Gower


def sorted_best(keys, k):
    return [sorted(range(len(row)), key=lambda i: -row[i])[:k] for row in keys.tolist()]


@given(st.integers(0, 99), st.integers(1, 400), st.integers(1, 400))
def test_best_of_equals_a_stable_sort(seed, size, k):
    keys, k = np.random.default_rng(seed).integers(0, 20, (3, size)) / -7, min(k, size)
    positions, best = best_of(keys, k)
    assert positions.tolist() == sorted_best(keys, k)
    assert (best == np.take_along_axis(keys, positions, axis=1)).all()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("count", "k"), [(1, 7), (20, 7), (70, 1), (20, 300)])
def test_blocks_and_threads_do_not_change_the_result(threads, count, k):
    cbr.configure(threads=threads)
    cases = cbr.CaseBase.from_table(np.random.default_rng(0).integers(0, 30, (70_001, 3)))
    measure, points = Gower().fit(cases), cases.situations
    wanted = np.argsort(-measure.keys(points[:count], points), axis=1, kind="stable")[:, :k]
    assert (measure.search(points).best(points[:count], k)[0] == wanted).all()
