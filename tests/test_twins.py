"""The twins that serve a kernel's first calls give its results to the bit."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbr
from cbr.kernels import jit
from cbr.kernels.energy.adapted import adapted_answers, forecast
from cbr.kernels.energy.ties import share_places
from cbr.kernels.learning.additive import interpolate, locate, look_up
from cbr.kernels.rounding import FARTHEST
from cbr.kernels.search.best import keep_best
from cbr.kernels.similarity.distances import GIVEN, PRESENCE, distance_keys
from cbr.learning.encoding.axes import Basis
from cbr.search.base import LeftOut, unfilled

generators = st.integers(0, 10**6).map(np.random.default_rng)


def agreed(kernel, *arguments):
    """The arguments after the kernel has run, having checked that its twin leaves the same."""
    sides = []
    for function in (kernel, kernel.twin):
        own = [x.copy() if isinstance(x, np.ndarray) else x for x in arguments]
        with np.errstate(all="ignore"):
            sides.append([function(*own), *own])
    np.testing.assert_equal(*sides)
    return sides[0][1:]


def with_gaps(rng, values, share):
    return np.where(rng.random(values.shape) < share, np.nan, values)


@given(generators, st.integers(1, 3))
def test_places_scores_and_coordinates(rng, scores):
    counts = np.array([1, 0, rng.integers(2, 9), 32])
    knots = np.concatenate([np.sort(rng.choice(60, n, replace=False)) / 10 - 3 for n in counts])
    values = rng.normal(0, 2, (4, 30)).round(rng.integers(1, 4))
    values[1] = rng.choice([-70, -61, 2, 3, 40, 59], 30)
    values = with_gaps(rng, values, 0.1)
    starts = np.r_[0, counts.cumsum()]
    places = agreed(locate, values, knots, starts, np.empty(values.shape))[-1]
    own = knots[starts[3] :]
    expected = np.nan_to_num(np.interp(values[3], own, np.arange(1, 33)))
    np.testing.assert_allclose(places[3], expected)

    places = with_gaps(rng, places, 0.1)
    basis = Basis(np.where(counts, counts + 1, 60), [(0, 1), (1, 3), (2, 3)])
    table, into = rng.normal(size=(basis.size, scores)), rng.integers(0, 2, 7)
    sums = agreed(look_up, places, basis.terms, table, into, np.zeros((2, scores, 30)))[-1]
    np.testing.assert_allclose(sums.sum(axis=0).T, basis.matrix(places) @ table, atol=1e-9)

    ends = np.array([[0, np.inf, 1, 0], [-1, 2, 1e-3, 0.5], [own[0], own[-1], 2, 0.3]])
    curves = rng.normal(size=basis.starts[4])
    agreed(interpolate, values, places, np.arange(1, 4), basis.starts, curves, ends, places[1:])


@given(generators, st.booleans(), st.booleans(), st.sampled_from([np.nan, 0.5]))
def test_distances(rng, uneven, detailed, gap):
    forms = np.sort(rng.choice(GIVEN + 1 if uneven else PRESENCE, rng.integers(1, 14)))
    count, shape = len(forms), (1 if detailed else 2, 3, 20)
    queries, cases = (rng.choice([0, 0.1, 0.7, 1, 1 - 0.9], (count, 45)) for _ in range(2))
    queries = with_gaps(rng, queries, 0.2 * (uneven or np.isnan(gap)))
    cases = with_gaps(rng, cases, 0.2 * uneven)
    scales, weights = rng.choice([1, 0.3], count), rng.random(count)
    plan = (rng.permutation(count), forms, scales, weights, 2.0, int(rng.integers(count + 1)), gap)
    similarities = rng.random((np.count_nonzero(forms == GIVEN), *shape))
    parts = np.full((count, 3, 20) if detailed and uneven else (0, 0, 0), np.nan)
    out = np.empty(shape)
    agreed(distance_keys, queries, 2, cases, 5, *plan, uneven, similarities, out, parts)


@given(
    generators,
    st.sampled_from([1, 5, 12, 33, 48]),
    st.sampled_from([7, 40, 150, 700]),
    st.sampled_from([4, 60, 10**6]),
    st.booleans(),
)
def test_the_best_keys(rng, k, width, distinct, hiding):
    # Some keys differ only past 32 bits, and some lie beyond their range.
    pool = np.r_[FARTHEST, -np.inf, -1 - rng.random(20) * 1e-9, -rng.random(min(distinct, 3000))]
    keys = rng.choice(pool[-distinct:] if distinct < 10 else pool, (4, 2 * width))
    times = rng.random(2 * width)
    left_out = LeftOut(own=np.arange(4), times=times, now=rng.random(4)) if hiding else LeftOut()
    positions, best = unfilled(4, k)
    for start in (0, width):
        chosen = np.arange(start, start + width)[: width * rng.integers(2)]
        block = keys[:, start : start + width].copy()
        *_, best, positions = agreed(
            keep_best, block, start, chosen, left_out.arrays, best, positions
        )
    seen = np.where(left_out.hides(np.arange(2 * width)), -np.inf, keys)
    for row, found, ranked in zip(seen, positions, best, strict=True):
        expected = [at for at in np.argsort(-row, kind="stable")[:k] if row[at] > -np.inf]
        assert found[ranked > -np.inf].tolist() == expected


@given(generators, st.booleans())
def test_forecasts_ties_and_answers(rng, numeric):
    width = 1 if numeric else 3
    classes = np.zeros(0, np.int64) if numeric else np.array([1, -1, 0])
    link = (0.7, rng.normal(0, 9, (2, 2 - numeric)), rng.normal(size=2 - numeric), classes)
    points, out = rng.normal(size=(4, 12)), np.empty((12, width))
    expected = agreed(forecast, points, np.arange(12), *link, out)[-1]

    keys, slots = -np.sort(rng.integers(0, 6, (3, 8)) / 7), rng.integers(0, 12, (3, 8))
    filled = (np.empty((3, 8)), np.empty((3, 3), np.int64))
    masses = agreed(share_places, keys, slots, 5, np.exp(keys), *filled)[-2]

    observed = rng.normal(size=(12, 1)) if numeric else np.eye(3)[rng.integers(0, 3, 12)]
    scale = (bool(rng.integers(2)), 0.4 * numeric, 0.1)
    arrays = (-keys, masses, slots, expected[:3], expected, observed)
    agreed(adapted_answers, *arrays, (0.3, rng.random(), 0.85), scale, np.empty((3, width)))


def test_a_twin_gives_way_once_compiling_pays(monkeypatch):
    cbr.configure(precompile=False)
    monkeypatch.setattr(jit, "KernelCache", lambda _: jit.numba.core.caching.NullCache())
    monkeypatch.setattr(jit._Deferral, "_is_cached", lambda _: False)
    told = jit.kernel(lambda: "compiled", twin=lambda: "twin")
    said = [told() for _ in range(jit._MOST_CALLS + 2)]
    assert said[0] == "twin" and said[-1] == "compiled"


@pytest.mark.parametrize("outcome", ["kind", "price"])
def test_a_first_answer_compiles_nothing_and_is_the_same(tmp_path, outcome):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.normal(size=300), "town": rng.choice(list("abc"), 300)})
    table["price"] = 9 + table["size"] + (table["town"] == "a") + rng.normal(size=300)
    table["kind"] = np.where(table["price"] + rng.normal(size=300) > 9, "dear", "cheap")
    cbr.save(cbr.fit(cbr.CaseBase.from_table(table, outcome), max_cases=60), tmp_path / "m.cbr")
    queries = [{"size": 0.3, "town": "a", "price": 9.5, "kind": "dear"}, {"size": 1.0}]
    script = (
        "import cbr; engine = cbr.load('m.cbr')\n"
        f"for query in {queries}: print(engine.solve(query).to_dict(explain=True))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
    )
    engine = cbr.load(tmp_path / "m.cbr")
    assert printed.splitlines() == [str(engine.solve(x).to_dict(explain=True)) for x in queries]
    assert not list(tmp_path.rglob("*.nbc"))
