"""The bucketed searches of the exact energy, against plain comparisons."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbr.energy.sorted_rows import Rows, query_counts, sorted_entries
from cbr.kernels.energy.sorted_inversions import row_inversions
from cbr.kernels.rounding import FARTHEST, round_keys

SHAPES = {
    "smooth": lambda rng, size: rng.normal(size=size),
    "equal": lambda rng, size: np.zeros(size),
    "few": lambda rng, size: rng.integers(-2, 3, size) / 3,
    "some ties": lambda rng, size: rng.integers(-200, 200, size) / 7,
    "heavy": lambda rng, size: -rng.lognormal(0, 6, size),
    "neighbours": lambda rng, size: 1 + rng.integers(0, 50, size) * 2.0**-39,
    "tiny": lambda rng, size: rng.normal(size=size) * 1e-300,
    "far": lambda rng, size: np.where(rng.random(size) < 0.02, FARTHEST, -rng.random(size)),
}
SHAPE, SEED = st.sampled_from(sorted(SHAPES)), st.integers(0, 2**16)


def check_anchors(shape, n, seed):
    rng = np.random.default_rng(seed)
    keys, asked = (round_keys(SHAPES[shape](rng, (3, width))) for width in (n, 40))
    asked[:, :10] = keys[:, rng.integers(n, size=10)]
    kin = slice(*sorted(rng.integers(n + 1, size=2).tolist()))
    own, others = keys[:, kin], np.delete(keys, kin, axis=1)
    entries, found = sorted_entries(keys, kin), np.zeros((2, 40), np.int64)
    pairs = (
        np.searchsorted(np.sort(a), b, "right").sum() for a, b in zip(own, others, strict=True)
    )
    assert row_inversions(entries) == sum(pairs)
    Rows.guided(entries).add_counts(slice(None), asked, found)
    low = (own[:, :, None] <= asked[:, None]).sum(axis=(0, 1))
    assert found[0].tolist() == low.tolist()
    assert (found[1] - low).tolist() == (others[:, :, None] < asked[:, None]).sum((0, 1)).tolist()


@given(SHAPE, st.integers(1, 700), SEED)
def test_counts_at_anchors(shape, n, seed):
    check_anchors(shape, n, seed)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [4095, 4096, 9000, 2**16 - 1, 2**16])
def test_rows_that_outgrow_a_count_s_bits(shape, n):
    check_anchors(shape, n, seed=n)


@given(st.lists(SHAPE, min_size=1, max_size=6), st.integers(1, 300), st.integers(1, 4), SEED)
def test_counts_with_the_query_as_anchor(shapes, n, classes, seed):
    rng = np.random.default_rng(seed)
    keys = round_keys([SHAPES[shape](rng, n + 1) for shape in shapes])
    targets = np.sort(rng.choice(classes, n, p=rng.dirichlet([0.5] * classes)))
    found = np.zeros((len(keys), classes), np.int64)
    query_counts(keys[:, :n].copy(), keys[:, n].copy(), targets, found)
    for row, counts in zip(keys, found, strict=True):
        for r in range(classes):
            others, own = row[:n][targets != r], row[np.append(targets == r, True)]
            assert counts[r] == (others[:, None] >= own).sum()
