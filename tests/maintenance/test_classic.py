import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbr
from cbr.errors import InputError, LimitError
from cbr.maintenance import competence_graph, select
from cbr.maintenance.selection import classic
from cbr.maintenance.selection.problem import Options, Problem
from cbr.validation.sampling import case_priorities
from tests.naive import curation as naive

RULES = ["cnn", "enn", "icf", "drop3", "relative-cover"]
SIZED = ["k-medoids", "random"]


@st.composite
def bases(draw):
    """Similarities in 64ths, with many ties, asymmetric, and mostly higher within a class."""
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    size, levels = draw(st.integers(3, 30)), draw(st.sampled_from([4, 40]))
    y = np.append([0, 1], random.integers(0, draw(st.integers(2, 3)), size - 2))
    s = (random.integers(0, levels, (size, size)) + (y[:, None] == y) * (levels // 4)) / 64
    return s.tolist(), y.tolist()


def engine_of(s, y, **options):
    table = {"at": range(len(y)), "y": y}
    cases = cbr.CaseBase.from_table(table, "y", kinds={"y": "category"})
    return cbr.Engine(cases, lambda query, case: s[query["at"]][case["at"]], **options)


def chosen(name, s, y, size=None):
    state = engine_of(s, y)._state
    problem = Problem(state.index, state.model.reuse, Options(max_cases=size))
    return sorted(cbr.create("selection", name).choose(problem).kept.tolist())


def blobs(size=120, numbers=False):
    random = np.random.default_rng(0)
    y = random.choice(3, size, p=[0.6, 0.3, 0.1])
    table = {"u": y + random.normal(0, 0.4, size), "v": random.random(size)}
    table["y"] = table["u"] ** 2 if numbers else np.array(list("abc"))[y]
    return cbr.Engine(cbr.CaseBase.from_table(table, "y"))


@pytest.mark.parametrize("name", ["enn", "icf", "drop3", "relative-cover"])
@given(bases())
def test_a_rule_equals_its_twin(name, base):
    assert chosen(name, *base) == getattr(naive, name.replace("-", "_"))(*base)


@given(bases())
def test_drop3_is_exact_when_it_must_fetch_neighbours_again(base):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(classic, "_DEPTH", classic.K + 2)
        assert chosen("drop3", *base) == naive.drop3(*base)


@given(bases())
def test_cnn_equals_its_twin(base):
    order = np.argsort(case_priorities(engine_of(*base).cases, 0)).tolist()
    assert chosen("cnn", *base) == naive.cnn(*base, order)


@given(bases(), st.integers(3, 10))
def test_k_medoids_equals_its_twin(base, size):
    s, y = base
    kept = chosen("k-medoids", s, y, size)
    assert len(kept) == min(size, len(y))
    for label in set(y):
        members = [c for c in range(len(y)) if y[c] == label]
        own = [c for c in kept if y[c] == label]
        assert own == naive.medoids(s, members, len(own))


@settings(max_examples=20)
@given(bases(), st.integers(1, 8))
def test_the_edges_of_the_competence_graph_equal_their_twin(base, k):
    assert set(competence_graph(engine_of(*base, k=k)).edges) == naive.solving_edges(*base, k)


@pytest.mark.parametrize("name", RULES + SIZED)
def test_the_experts_rules_hold(name):
    engine = blobs()
    free = select(engine, 15, method=name)
    keep, drop = free.removed[:3], free.kept[:3]
    plan = select(engine, 15, method=name, keep=keep, drop=drop, floor=2)
    assert set(keep) <= set(plan.kept) and set(drop) <= set(plan.removed) and len(plan.kept) <= 15
    assert engine.cases.to_pandas().loc[plan.kept, "y"].value_counts().tolist()[2] >= 2


@pytest.mark.parametrize("name", RULES)
def test_blocks_do_not_change_a_rule_and_memory_is_checked(name):
    engine = blobs()
    state, method = engine._state, cbr.create("selection", name)
    whole = method(engine, None, 0)
    cbr.configure(memory=method._bytes_per_case * len(state.index))
    assert method(engine, None, 0) == whole
    cbr.configure(memory=1000)
    with pytest.raises(LimitError, match="--memory"):
        method(engine, None, 0)


def test_k_medoids_checks_memory():
    engine = blobs()
    cbr.configure(memory=10_000)
    with pytest.raises(LimitError, match="k-medoids"):
        select(engine, method="k-medoids")


@pytest.mark.parametrize("name", RULES)
def test_a_rule_for_classes_refuses_numbers(name):
    with pytest.raises(InputError, match="classes, but this one is a number"):
        select(blobs(numbers=True), method=name)


@pytest.mark.parametrize("name", SIZED)
def test_sized_methods_are_stratified_and_take_numbers(name):
    engine = blobs()
    outcomes = engine.cases.to_pandas()["y"]
    counts = outcomes[select(engine, 0.25, method=name).kept].value_counts()
    assert counts.sum() == 30 and (abs(counts - outcomes.value_counts() / 4) < 1).all()
    assert len(select(blobs(numbers=True), 9, method=name).kept) == 9


def test_random_follows_its_seed():
    first, again, other = (select(blobs(), method="random", random_state=x).kept for x in (1, 1, 2))
    assert first == again != other
