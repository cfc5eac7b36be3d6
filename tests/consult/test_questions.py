import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score

import cbr
from cbr.cycle.inner import SETTLED
from cbr.errors import InputError


@pytest.mark.parametrize("outcome", ["care", "risk"])
@pytest.mark.parametrize("similarity", [None, "gower", "euclidean", "weights"])
def test_the_next_question_depends_on_what_is_known(fitted, outcome, similarity):
    engine = fitted(outcome, similarity)
    for organ, wanted in (("heart", "pulse"), ("lungs", "oxygen")):
        gains = engine.solve({"organ": organ}).questions
        assert next(iter(gains)) == wanted and gains.keys() == {"pulse", "oxygen", "shoes"}
        assert list(gains.values()) == sorted(gains.values(), reverse=True)
        assert gains[wanted] > 0.2 > gains["shoes"] >= 0


def test_a_curated_engine_asks_as_well_without_its_archive(fitted, tmp_path):
    cbr.save(fitted("care", None, max_cases=60), tmp_path / "small.cbr", archive=False)
    for engine in (fitted("care", None, max_cases=60), cbr.load(tmp_path / "small.cbr")):
        assert next(iter(engine.questions({"organ": "lungs"}))) == "oxygen"


def test_a_clear_answer_is_settled_and_a_whole_query_has_no_question(fitted):
    engine = fitted("care", None)
    assert max(engine.questions({"organ": "heart", "pulse": 128}).values()) < SETTLED
    assert engine.questions({"organ": "heart", "pulse": 90, "oxygen": 90, "shoes": None}) == {}


@pytest.mark.parametrize("similarity", [None, "gower"])
def test_there_is_a_first_question(fitted, similarity):
    engine = fitted("care", similarity)
    assert set(list(engine.questions())[:2]) == {"pulse", "oxygen"}
    assert engine.questions({}) == engine.questions()


def test_an_attribute_that_repeats_a_given_one_is_not_asked_for():
    x, weak, noise = np.random.default_rng(0).normal(size=(3, 500))
    table = {"x": x, "twin": 2 * x, "weak": weak, "y": 10 * x + 0.5 * weak + 0.1 * noise}
    engine = cbr.fit(cbr.CaseBase.from_table(table, "y"))
    assert next(iter(engine.questions({"x": 0.3}))) == "weak"


def test_what_the_engine_does_not_compare_gains_nothing(table):
    cases = cbr.CaseBase.from_table(table.drop(columns="risk"), "care")
    engine = cbr.Engine(cases, cbr.similarity.Gower(weights={"pulse": 0}), k=5)
    assert engine.questions({"organ": "heart"})["pulse"] == 0


def test_a_fault_guide_is_walked_like_a_tree():
    rows = [
        {"power": i & 1 > 0, "light": i & 2 > 0, "noise": i & 4 > 0, "smell": i > 7, "fix": f"f{i}"}
        for i in range(16)
    ]
    engine = cbr.Engine(cbr.CaseBase.from_table(rows[:9], "fix"), k=1)
    gains = engine.questions({"power": False, "light": False})
    assert gains["noise"] == gains["smell"] > 0.9
    assert engine.questions({"power": True, "light": True, "noise": True}) == {"smell": 0}


def test_one_case_leaves_nothing_to_gain():
    engine = cbr.fit(cbr.CaseBase.from_table([{"a": 1, "b": 2, "y": "u"}], "y"))
    assert engine.questions({"a": 1}) == {"b": 0}


def test_a_text_is_asked_for():
    faults = ["the paper is stuck in the tray", "all pages come out blank", "it makes a loud noise"]
    rows = [
        {"floor": i % 2, "desk": i % 5, "fault": f"{faults[i % 3]} {i}", "fix": "abc"[i % 3]}
        for i in range(120)
    ]
    engine = cbr.Engine(cbr.CaseBase.from_table(rows, "fix", kinds={"fault": "text"}), k=3)
    assert next(iter(engine.questions({"floor": 1}))) == "fault"


@pytest.mark.parametrize("similarity", [None, "gower"])
def test_neither_the_batch_nor_the_order_of_rows_and_columns_matters(fitted, table, similarity):
    engine, queries = fitted("care", similarity), [{"organ": "heart"}, {"organ": "lungs"}]
    turned = table.drop(columns="risk").iloc[::-1, ::-1]
    other = cbr.fit(cbr.CaseBase.from_table(turned, "care"), similarity)
    for query, solution in zip(queries, engine.solutions(queries), strict=True):
        assert solution.questions == engine.questions(query)
        assert pickle.loads(pickle.dumps(solution)).questions == solution.questions
        if similarity:
            assert other.questions(query) == pytest.approx(solution.questions, abs=0.1)


def test_a_filter_narrows_the_cases_that_are_consulted(fitted):
    solution = fitted("care", "gower").solve({"shoes": 40}, where={"organ": "lungs"})
    assert next(iter(solution.questions)) == "oxygen" and solution.questions["organ"] == 0


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("pq")), min_size=1, max_size=30))
def test_a_gain_is_the_mutual_information_less_its_bias(rows):
    values, outcomes = map(list, zip(*rows, strict=True))
    engine = cbr.Engine(cbr.CaseBase.from_table({"x": values, "y": outcomes}, "y"), k=1)
    freedom = max(0, len(set(rows)) - len(set(values)) - len(set(outcomes)) + 1)
    nats = mutual_info_score(values, outcomes) - freedom / (2 * len(rows))
    assert engine.questions()["x"] == pytest.approx(max(0, nats / np.log(2)), abs=1e-8)


def test_bad_input_is_named(fitted):
    with pytest.raises(InputError, match="Did you mean 'pulse'"):
        fitted("care", "gower").questions({"puls": 3})
    with pytest.raises(InputError, match="no outcome"):
        cbr.Engine(cbr.CaseBase.from_table({"x": [1, 2]})).questions()
