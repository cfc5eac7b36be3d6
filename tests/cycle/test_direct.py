"""The short way to one answer gives what the general way does, and never outlasts a change."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbr
from cbr.cycle.answering import direct


def table(rng, count, outcome, digits=3):
    size, town = rng.normal(size=count).round(digits), rng.choice(list("abcd"), count)
    age = np.where(rng.random(count) < 0.2, np.nan, rng.integers(0, 4, count))
    value = size + (town == "a") + np.nan_to_num(age) / 3 + rng.normal(0, 0.5, count)
    outcomes = {"two": value > 0.5, "three": value.round().clip(0, 2).astype(int).astype(str)}
    y = outcomes.get(outcome, np.exp(value) if outcome == "positive" else value)
    return pd.DataFrame({"size": size, "town": town, "age": age, "y": y})


def fitted(rows, outcome, **options):
    kinds = {"y": "category"} if outcome in ("two", "three") else {}
    return cbr.fit(cbr.CaseBase.from_table(rows, "y", kinds=kinds), **options)


def warmed(engine):
    for _ in range(direct._RUN):
        engine.solve({"size": 0.1, "town": "b", "age": 1})
    return engine


def took_the_short_way(solution):
    return "_trust" not in vars(solution)


@settings(max_examples=12)
@given(
    st.integers(0, 10**6),
    st.sampled_from(["two", "three", "number", "positive"]),
    st.sampled_from([None, 20, 60]),
    st.sampled_from([0, 3]),
)
def test_it_equals_the_general_way_to_the_bit(seed, outcome, kept, digits):
    rng = np.random.default_rng(seed)
    engine = warmed(fitted(table(rng, 200, outcome, digits), outcome, max_cases=kept))
    queries = table(rng, 30, outcome).drop(columns="y").to_dict("records")
    queries += [queries[0] | odd for odd in ({"size": 1e9}, {"size": None}, {"town": "new"})]
    short = [engine.solve(query) for query in queries]
    assert digits == 0 or sum(map(took_the_short_way, short)) > 20
    assert [each.outcome for each in short] == engine.predict(queries).tolist()
    for one, other in zip(short, engine.solutions(queries), strict=True):
        assert one.to_dict(explain=True) == other.to_dict(explain=True)


QUERY = {"size": 0.4, "town": "c", "age": 2}
CHANGES = {
    "retain": lambda engine: engine.retain(QUERY, "new"),
    "confirm": lambda engine: engine.retain(QUERY, "0", confirmed=True),
    "revise": lambda engine: engine.revise(engine.retrieve(QUERY)[0].id, "0"),
    "remove": lambda engine: engine.remove(engine.retrieve(QUERY)[0].id),
    "k": lambda engine: engine.configure(k=3),
    "costs": lambda engine: engine.configure(costs={("0", "1"): 99, ("0", "2"): 99}),
    "abstain": lambda engine: engine.configure(abstain=0.999),
}


@pytest.mark.parametrize("change", CHANGES)
def test_it_follows_a_change_and_an_earlier_solution_does_not(change):
    engine = warmed(fitted(table(np.random.default_rng(0), 200, "three"), "three"))
    earlier, before = engine.solve(QUERY), engine.solutions([QUERY])[0].to_dict()
    assert took_the_short_way(earlier)
    CHANGES[change](engine)
    after = engine.solutions([QUERY])[0].to_dict()
    assert engine.solve(QUERY).to_dict() == warmed(engine).solve(QUERY).to_dict() == after
    assert earlier.to_dict() == before != after


def test_a_level_that_only_a_dropped_case_had_is_still_new():
    engine = warmed(fitted(table(np.random.default_rng(0), 200, "number"), "number"))
    query = QUERY | {"town": "z"}
    with pytest.raises(KeyError), engine.transaction():
        engine.retain(query, 1.0)
        raise KeyError
    assert engine.solve(query).outcome == engine.predict([query])[0]


def test_such_a_solution_can_be_pickled():
    engine = warmed(fitted(table(np.random.default_rng(0), 200, "two"), "two"))
    copied = pickle.loads(pickle.dumps(engine.solve(QUERY)))
    assert copied.explanation == engine.solutions([QUERY])[0].explanation
