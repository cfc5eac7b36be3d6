import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbr
from cbr.energy import CoAT, Kernel, Vote
from cbr.maintenance import influence, select
from cbr.validation.folds import Grouping
from cbr.validation.sampling import shuffled_sample
from tests.energy.test_coat import REFERENCE, square
from tests.naive import coat
from tests.naive import competence as naive


def test_reference_values():
    given = REFERENCE[0]
    cases, reference = (cbr.CaseBase.from_table(given[part], "y") for part in ("cases", "queries"))
    found = influence(cbr.Engine(cases, "euclidean", k=None), reference=reference, margin=20)
    assert found.to_dict() == pytest.approx(dict(enumerate(given["influence"]["values"])))


@st.composite
def problems(draw):
    table = draw(square(5))
    xs = draw(st.lists(st.integers(0, 4), min_size=4, max_size=7))
    ys = [0, 1, *draw(st.lists(st.integers(0, 2), min_size=len(xs) - 2, max_size=len(xs) - 2))]
    base = cbr.CaseBase.from_table({"x": xs, "y": ys}, "y", kinds={"y": "class"})

    def engine(**options):
        return cbr.Engine(base, lambda a, b: table[a["x"]][b["x"]], **options)

    return engine, list(zip(xs, ys, strict=True)), lambda a, b: table[a][b]


def check(found, engine, cases, loss):
    copies = Grouping().clusters(engine().cases)
    wanted = naive.influence(cases, range(len(cases)), loss, copies)
    assert found.tolist() == pytest.approx(wanted, abs=1e-7)


@settings(max_examples=25)
@given(problems(), st.sampled_from([None, 2, 3, 6]), st.sampled_from([None, 1.5]), st.booleans())
def test_influence_equals_the_definition(problem, k, margin, graded):
    engine, cases, sigma_s = problem
    size = min(k or len(cases), len(cases))
    sigma_r = coat.closeness if graded else coat.same_class
    loss = naive.coat_hinge(sigma_s, {y for _, y in cases}, margin or 0.05 * size**2, k, sigma_r)
    found = influence(engine(k=k, outcome_similarity=sigma_r if graded else None), margin=margin)
    check(found, engine, cases, loss)


@given(problems(), st.sampled_from([None, 1, 3]))
def test_influence_under_the_kernel_energy(problem, k):
    engine, cases, sigma_s = problem

    def loss(base, reference):
        sums = dict.fromkeys((y for _, y in cases), 0)
        for (s, y), mass in zip(base, naive.masses_of(base, reference, sigma_s, k), strict=True):
            sums[y] += mass * math.exp(sigma_s(reference[0], s) / 0.3)
        energies = {y: -math.log(total) if total else math.inf for y, total in sums.items()}
        return 3 if energies[reference[1]] == math.inf else naive.hinge(energies, reference[1], 1)

    check(influence(engine(k=k, reuse=Kernel(bandwidth=0.3))), engine, cases, loss)


def odd_energy(neighbourhood, candidates):
    """No sum over the cases: it has their greatest similarity, and their pairs."""
    outcomes, weights = np.array(neighbourhood.outcomes), neighbourhood.weights
    spread = weights @ neighbourhood.pairs[1:, 1:]
    return [
        (weights * spread)[outcomes == r].sum()
        - 2 * neighbourhood.similarities[outcomes == r].max()
        for r in candidates
    ]


@given(problems(), st.sampled_from([None, 1, 2, 4]))
def test_influence_under_a_plugin_energy(problem, k):
    engine, cases, sigma_s = problem

    def loss(base, reference):
        masses = naive.masses_of(base, reference, sigma_s, k)
        near = [(s, y, mass) for (s, y), mass in zip(base, masses, strict=True) if mass]
        energies = dict.fromkeys((y for _, y in cases), math.inf)
        for r in {y for _, y, _ in near}:
            own = [(s, mass) for s, y, mass in near if y == r]
            spread = sum(m * n * sigma_s(a, s) for s, m in own for a, _, n in near)
            energies[r] = spread - 2 * max(sigma_s(reference[0], s) for s, _ in own)
        return 3 if energies[reference[1]] == math.inf else naive.hinge(energies, reference[1], 1)

    check(influence(engine(k=k, reuse=odd_energy)), engine, cases, loss)


@pytest.mark.parametrize("numeric", [False, True])
def test_large_ties_count_alike_in_any_order(numeric):
    random = np.random.default_rng(0)
    u, v = random.integers(0, 2, (2, 500))
    y = random.binomial(2, 0.2 + 0.5 * u * v)
    kinds = {"u": "category", "v": "category", "y": "number" if numeric else "category"}
    cases = cbr.CaseBase.from_table({"u": u, "v": v, "y": y}, "y", kinds=kinds)

    def total(base):
        """Each reference has over a hundred like it, whose vote is their mean."""
        found = 0
        for at in range(500):
            others = y[base & (u == u[at]) & (v == v[at]) & (np.arange(500) != at)]
            votes = np.bincount(others, minlength=3)
            gap = np.log(np.delete(votes, y[at]).max() / votes[y[at]])
            found += abs(others.mean() - y[at]) if numeric else max(0, 1 + gap)
        return found / 500

    found = influence(cbr.Engine(cases, reuse="vote", k=5))
    for case in (0, 1, 2, 499):
        wanted = total(np.arange(500) != case) - total(np.ones(500, bool))
        assert found[case] == pytest.approx(wanted, abs=1e-10)
    shuffled = influence(cbr.Engine(cases.take(random.permutation(500)), reuse="vote", k=5))
    assert shuffled.sort_index().tolist() == pytest.approx(found.tolist())


@pytest.mark.parametrize("k", [None, 4])
@pytest.mark.parametrize(
    "reuse", [CoAT(temperature=0.1), CoAT(argmin=True), Kernel(bandwidth=2), Vote()]
)
def test_influence_on_numbers_is_in_absolute_error(k, reuse):
    random = np.random.default_rng(0)
    cases = list(zip(random.random(8) * 9, random.random(8), strict=True))

    def engine(some):
        base = cbr.CaseBase.from_table([{"x": x, "y": y} for x, y in some], "y")
        return cbr.Engine(base, "euclidean", reuse=reuse, k=k)

    def loss(base, reference):
        return abs(engine(base).solve({"x": reference[0]}).outcome - reference[1])

    assert influence(engine(cases)).tolist() == pytest.approx(
        naive.influence(cases, range(8), loss)
    )


@settings(max_examples=15)
@given(problems(), st.sampled_from([0.1, 2]))
def test_the_published_procedure_step_for_step(problem, margin):
    engine, cases, sigma_s = problem
    loss = naive.coat_hinge(sigma_s, {y for _, y in cases}, margin)
    order = shuffled_sample(engine().cases, len(cases), 0)  # which settles ties
    for kept in naive.elimination([cases[at] for at in order], loss):
        plan = select(engine(k=None), len(kept), method="published", margin=margin)
        assert plan.kept == sorted(order[kept].tolist())
