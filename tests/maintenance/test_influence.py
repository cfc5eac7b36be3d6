import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbr
from cbr.energy import CoAT, Kernel, Vote
from cbr.maintenance import influence, select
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


@settings(max_examples=25)
@given(problems(), st.sampled_from([None, 2, 3, 6]), st.sampled_from([None, 1.5]), st.booleans())
def test_influence_equals_the_definition(problem, k, margin, graded):
    engine, cases, sigma_s = problem
    size = min(k or len(cases), len(cases))
    sigma_r = coat.closeness if graded else coat.same_class
    loss = naive.coat_hinge(sigma_s, {y for _, y in cases}, margin or 0.05 * size**2, k, sigma_r)
    found = influence(engine(k=k, outcome_similarity=sigma_r if graded else None), margin=margin)
    assert found.tolist() == pytest.approx(naive.influence(cases, range(len(cases)), loss))


@given(problems(), st.sampled_from([None, 3]))
def test_influence_under_the_kernel_energy(problem, k):
    engine, cases, sigma_s = problem

    def loss(base, reference):
        near = coat.retrieved(base, reference[0], sigma_s, k)
        energies = {y: coat.kernel_energy(near, reference[0], y, sigma_s, 0.3) for _, y in cases}
        return 3 if energies[reference[1]] == math.inf else naive.hinge(energies, reference[1], 1)

    found = influence(engine(k=k, reuse=Kernel(bandwidth=0.3)))
    assert found.tolist() == pytest.approx(naive.influence(cases, range(len(cases)), loss))


@pytest.mark.parametrize("k", [None, 4])
@pytest.mark.parametrize("reuse", [CoAT(temperature=0.1), Kernel(bandwidth=2), Vote()])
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
    for kept in naive.elimination(cases, loss):
        assert select(engine(k=None), len(kept), method="published", margin=margin).kept == kept
