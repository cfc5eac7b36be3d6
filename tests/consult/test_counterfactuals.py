import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbr
from cbr.errors import InputError

QUERY = {"organ": "heart", "pulse": 120, "oxygen": 88, "shoes": 40}


def check(engine, query, found, wanted):
    """Each turns the answer, needs all of its changes, and has them from its case."""
    assert found and found.reason is None
    assert [len(x.changes) for x in found] == sorted(len(x.changes) for x in found)
    assert len({frozenset(x.changes) for x in found}) == len(found)
    for each in found:
        assert each.outcome == pytest.approx(engine.solve(query | each.changes).outcome)
        assert wanted(each.outcome)
        assert wanted(each.match.case[engine.cases.outcome_column.name])
        for name, value in each.changes.items():
            assert query[name] != value == each.match.case[name]
            assert not wanted(engine.solve(query | each.changes | {name: query[name]}).outcome)
        json.dumps(each.to_dict(), allow_nan=False)


@pytest.mark.parametrize("similarity", [None, "gower", "euclidean", "weights"])
def test_a_class_and_a_number_are_turned(fitted, similarity):
    engine = fitted("care", similarity)
    check(engine, QUERY, engine.counterfactuals(QUERY), "later".__eq__)
    engine = fitted("risk", similarity)
    check(engine, QUERY, engine.counterfactuals(QUERY, (2, 3)), lambda risk: 2 <= risk <= 3)


def test_the_change_is_the_least_and_another_way_follows(fitted):
    first, second = fitted("care", None).counterfactuals(QUERY, "Later", k=2)
    assert first.changes.keys() == {"pulse"} and 80 < first.changes["pulse"] < 92
    assert second.changes.keys() == {"organ", "oxygen"}


def test_what_is_fixed_absent_or_a_gap_stays(fitted):
    engine = fitted("care", None)
    (found,) = engine.counterfactuals(QUERY, fixed="pulse", k=1)
    assert found.changes.keys() == {"organ", "oxygen"}
    partial = {"organ": "heart", "pulse": 120, "shoes": None}
    found = engine.counterfactuals(partial)
    check(engine, partial, found, "later".__eq__)
    assert all(each.changes.keys() <= {"organ", "pulse"} for each in found)


def test_costs_hooks_and_curation_are_heeded(fitted, table):
    cases = cbr.CaseBase.from_table(table.drop(columns="risk"), "care")

    def cautious(query, solution):
        return "now" if query["pulse"] > 60 else solution.outcome

    engines = [
        cbr.Engine(cases, reuse="kernel", k=9, costs={("now", "later"): 20}),
        cbr.Engine(cases, k=9, revise=[cautious]),
        cbr.Engine(cases, k=9, abstain=0.9),
        fitted("care", None, max_cases=60),
    ]
    for engine in engines:
        check(engine, QUERY, engine.counterfactuals(QUERY, "later"), lambda x: x == "later")


def test_a_text_is_turned_into_any_other(table):
    advice = table["care"].map({"now": "Come in at once.", "later": "Rest, and call tomorrow."})
    table = table.drop(columns="risk").assign(care=advice)
    engine = cbr.Engine(cbr.CaseBase.from_table(table, "care", kinds={"care": "text"}), k=5)
    check(engine, QUERY, engine.counterfactuals(QUERY), lambda x: x.startswith("Rest"))
    assert next(iter(engine.questions({"organ": "heart"}))) == "pulse"
    with pytest.raises(InputError, match="Leave `to` out"):
        engine.counterfactuals(QUERY, "Rest.")


def test_no_removed_case_is_named(table):
    engine = cbr.Engine(cbr.CaseBase.from_table(table.drop(columns="risk"), "care"), k=5)
    ids = {each.match.id for each in engine.counterfactuals(QUERY)}
    engine.remove(ids)
    found = engine.counterfactuals(QUERY)
    assert found and ids.isdisjoint(each.match.id for each in found)


@pytest.mark.parametrize(
    ("outcome", "options", "reason"),
    [
        ("care", {"to": "now"}, "has an answer of 'now' already"),
        ("care", {"fixed": list(QUERY)}, "is fixed"),
        ("care", {"fixed": ["organ", "pulse", "oxygen"]}, "No case was found"),
        ("risk", {"to": cbr.Between(50)}, "No case has an outcome of at least 50"),
    ],
)
def test_where_there_is_none_it_says_why(fitted, outcome, options, reason):
    found = fitted(outcome, None).counterfactuals(QUERY, **options)
    assert found == [] and reason in found.reason and reason in repr(found)


@pytest.mark.parametrize(
    ("outcome", "options", "message"),
    [
        ("care", {"to": "latter"}, "Did you mean 'later'"),
        ("care", {"to": (1, 2)}, "is one class"),
        ("care", {"fixed": ["puls"]}, "Did you mean 'pulse'"),
        ("care", {"fixed": 3}, "fixed must be"),
        ("care", {"k": 0}, "k must be"),
        ("care", {"query": {"pulse": cbr.Between(1, 2)}}, "single values"),
        ("risk", {}, "must be a range"),
        ("risk", {"to": 3}, "must be a range"),
        ("risk", {"to": (3, 2)}, "is empty"),
        ("risk", {"to": (None, None)}, "needs a low or a high"),
        ("risk", {"to": ("a", 2)}, "finite number"),
    ],
)
def test_bad_input_is_named(fitted, outcome, options, message):
    with pytest.raises(InputError, match=message):
        fitted(outcome, "gower").counterfactuals(**{"query": QUERY} | options)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([(), ("a",), ("a", "b")]))
def test_one_is_found_whenever_taking_over_a_whole_case_would_do(seed, fixed):
    random = np.random.default_rng(seed)
    table = {name: random.integers(3, size=12).tolist() for name in "abc"}
    table |= {"d": random.choice(["p", "q"], 12).tolist(), "y": list("uvw") * 4}
    engine = cbr.Engine(cbr.CaseBase.from_table(table, "y"), k=1)
    query = {"a": 0, "b": 1, "c": 2, "d": "p"}
    answer = engine.solve(query).outcome
    kept = {name: query[name] for name in fixed}
    donors = [case for case in engine.cases.rows() if case["y"] != answer]
    found = engine.counterfactuals(query, fixed=fixed)
    if found or any(engine.solve(case | kept).outcome != answer for case in donors):
        check(engine, query, found, answer.__ne__)
        assert all(each.changes.keys().isdisjoint(fixed) for each in found)
