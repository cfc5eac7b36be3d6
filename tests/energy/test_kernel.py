import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbr
from cbr.energy import CoAT, Kernel, Vote
from tests.naive import coat as naive


def engine(xs, ys, kind="category", **options):
    cases = cbr.CaseBase.from_table({"x": xs, "y": ys}, outcome="y", kinds={"y": kind})
    return cbr.Engine(cases, "euclidean", **options)


def key(a, b):
    return -abs(a - b)


@given(
    st.lists(st.tuples(st.integers(0, 9), st.sampled_from("abc")), min_size=1, max_size=9),
    st.sampled_from([None, 3]),
)
def test_the_kernel_energy_equals_its_twin(cases, k):
    fitted = engine(*zip(*cases, strict=True), reuse=Kernel(bandwidth=0.7), k=k)
    for query in (0, 4, 30):
        near = naive.retrieved(cases, query, key, k)
        wanted = {y: naive.kernel_energy(near, query, y, key, 0.7) for _, y in cases}
        assert fitted.solve({"x": query}).energies == pytest.approx(wanted)


def test_far_classes_do_not_collapse():
    solution = engine([0, 2000, 5000], list("abc"), reuse=Kernel(bandwidth=1)).solve({"x": 4000})
    assert solution.energies == pytest.approx({"a": 4000, "b": 2000, "c": 1000})


def test_the_kernel_on_numbers_gives_the_weighted_mean():
    solution = engine([0, 1], [10, 20], "number", reuse=Kernel(bandwidth=1)).solve({"x": 0})
    share = 1 / (1 + math.e)
    assert solution.outcome == pytest.approx(10 + 10 * share)
    assert solution.energies == pytest.approx({10: 100 * share, 20: 100 * (1 - share)})


@pytest.mark.parametrize(("near", "far"), ["ab", "ba"])
def test_a_tie_goes_to_the_most_similar_case(near, far):
    fitted = engine([4, 1, 20], [far, near, far], reuse="vote", k=2)
    assert fitted.solve({"x": 2}).outcome == near
    shares = fitted.probabilities({"x": [2]})
    assert shares.idxmax(axis=1).tolist() == [near]


def test_a_query_that_equals_cases_takes_their_mean():
    fitted = engine([2, 2, 6], [10, 20, 90], "number", reuse=Vote(weighted=True))
    assert fitted.solve({"x": 2}).outcome == pytest.approx(15)
    assert engine([2, 2, 6], [10, 20, 90], "number", reuse="vote").solve({"x": 2}).outcome == 40


def test_coat_on_numbers_gives_the_weighted_mean_or_the_argmin():
    xs, ys = [0, 1, 2, 3, 4], [0, 11, 19, 32, 40]
    solution = engine(xs, ys, "number", reuse=CoAT(temperature=0.1)).solve({"x": 2.2})
    weights = {y: math.exp(-energy / 2.5) for y, energy in solution.energies.items()}
    assert solution.outcome == pytest.approx(np.average(list(weights), weights=[*weights.values()]))
    assert engine(xs, ys, "number", reuse=CoAT(argmin=True)).solve({"x": 2.2}).outcome == 19


def test_many_numeric_outcomes_are_thinned_to_quantiles():
    fitted = engine(range(500), range(500), "number", k=None)
    candidates = list(fitted.solve({"x": 250}).energies)
    assert (len(candidates), candidates[0], candidates[-1]) == (64, 0, 499)


def test_a_function_serves_as_an_energy():
    def farthest_of_class(near, candidates):
        assert near.pairs[0, 1:] == pytest.approx(near.similarities)
        found = list(zip(near.similarities, near.outcomes, strict=True))
        return [-min(s for s, y in found if y == candidate) for candidate in candidates]

    fitted = engine([0, 9, 3, 4], list("aabb"), reuse=farthest_of_class)
    assert fitted.solve({"x": 0}).outcome == "b"
    with pytest.raises(cbr.CBRError, match=r"returned \[nan, 1\]"):
        engine([0, 1], list("ab"), reuse=lambda near, each: [math.nan, 1]).solve({"x": 0})


@pytest.mark.parametrize("reuse", ["coat", "kernel", "vote"])
@pytest.mark.parametrize("k", [25, None])
def test_probabilities_are_calibrated(reuse, k):
    if (reuse, k) == ("vote", None):
        k = 100
    random = np.random.default_rng(0)
    x = random.normal(size=1000)
    truth = 1 / (1 + np.exp(-2 * x))
    fitted = engine(x[:700], random.random(700) < truth[:700], reuse=reuse, k=k)
    shares = fitted.probabilities({"x": x[700:]})
    assert shares.to_numpy().min() > 0
    assert shares.sum(axis=1).to_numpy() == pytest.approx(1)
    assert np.abs(shares[True] - truth[700:]).mean() < 0.09
