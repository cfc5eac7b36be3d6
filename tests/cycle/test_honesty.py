"""An engine says when a query is unlike its cases, and takes defaults that suit them."""

import json
import pickle

import attrs
import numpy as np
import pandas as pd
import pytest

import cbr
from cbr.cycle import Novelty
from cbr.cycle.answering.answers import Calibration
from cbr.cycle.inner import engine_at, state_of
from cbr.cycle.model import Calibrator
from cbr.similarity import Gower, Staged

FIXES = {
    "My mouse is not responding": "batteries",
    "The screen is flickering badly": "cable",
    "My internet is not working": "router",
    "The printer will not print": "paper",
}
PERU = {"problem": "what is the capital of Peru"}


def tickets(counts=(20, 20, 20, 20)):
    rows = [pair for pair, count in zip(FIXES.items(), counts, strict=True) for _ in range(count)]
    return pd.DataFrame(rows, columns=["problem", "fix"])


def cases_of(table):
    return cbr.CaseBase.from_table(table, "fix", kinds={"problem": "text"})


def flats(count=200):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"rooms": rng.integers(1, 6, count), "area": np.linspace(40, 200, count)})
    table["town"] = rng.choice(["Ely", "Rye"], count)
    return table.assign(price=2000 * table.area + rng.normal(0, 9000, count))


@pytest.mark.parametrize("similarity", ["gower", "text", "additive"])
def test_an_unrelated_question_gets_a_low_confidence(similarity, tmp_path):
    engine = cbr.fit(cases_of(tickets()), similarity)
    cbr.save(engine, tmp_path / "desk.cbr")
    solution = engine.solve(PERU)
    assert solution.confidence < 0.6
    assert sum(solution.probabilities.values()) == pytest.approx(1)
    assert cbr.load(tmp_path / "desk.cbr").solve(PERU).probabilities == solution.probabilities
    assert engine.solve({"problem": "My internet is not working"}).confidence > 0.9


def test_a_text_fades_by_its_share_of_the_measure():
    table = tickets().assign(age=np.random.default_rng(0).normal(size=80))
    assert cbr.fit(cases_of(table), "additive").solve(PERU | {"age": 0}).confidence < 0.6
    by_age = cbr.fit(cases_of(table.assign(fix=table.age > 0)), "additive")
    assert by_age.solve(PERU | {"age": 1.5}).confidence > 0.85
    assert by_age.solve({"age": 1.5}).confidence > 0.9


def test_fading_keeps_a_rare_class_the_likeliest():
    engine = cbr.fit(cases_of(tickets((200, 10, 10, 10))), "gower")
    solution = engine.solve({"problem": "a printer of ours has gone quiet, could someone look"})
    assert solution.outcome == max(solution.probabilities, key=solution.probabilities.get)
    assert solution.outcome == "paper"
    assert solution.confidence < 0.6


def test_a_calibration_from_before_fading_does_not_fade():
    state = state_of(cbr.fit(cases_of(tickets()), "gower"))
    stored = Calibrator(Calibration(bandwidth=0.05, temperature=0.1, smoothing=0.01))
    engine = engine_at(attrs.evolve(state, model=attrs.evolve(state.model, calibration=stored)))
    assert engine.solve(PERU).confidence > 0.9


def test_an_unrelated_question_to_an_faq_is_explained_without_certainty():
    cases = cbr.CaseBase.from_table(
        tickets((1, 1, 1, 1)), "fix", kinds={"problem": "text", "fix": "text"}
    )
    solution = cbr.Engine(cases, k=1).solve(PERU)
    assert solution.confidence < 0.3
    assert f"confidence of {solution.confidence:.0%}" in solution.explanation


@pytest.mark.parametrize("similarity", ["gower", "additive"])
def test_a_case_with_gaps_leaves_an_absurd_query_unfamiliar(similarity):
    table = flats()
    engine = cbr.fit(cbr.CaseBase.from_table(table, "price"), similarity)
    absurd = [{"rooms": 3, "area": 50_000, "town": "Ely"}]
    assert engine.familiarity(absurd) == 0
    engine.retain({"rooms": 3}, 250_000)
    assert engine.familiarity(absurd) == 0


def test_familiarity_is_even_among_cases_with_many_gaps():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(900, 4))).add_prefix("x")
    table.iloc[:, 1:] = table.iloc[:, 1:].mask(rng.random((900, 3)) < 0.2)
    found = cbr.Engine(cbr.CaseBase.from_table(table[:500])).familiarity(table[500:])
    assert np.quantile(found, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.08)


def test_a_solution_names_values_that_no_case_has():
    engine = cbr.Engine(cbr.CaseBase.from_table(flats(1200), "price"))
    assert engine.solve({"rooms": None, "area": 200, "town": "Rye"}).novelties == []
    solution = engine.solve({"rooms": 3, "area": 900, "town": "Hull"})
    assert solution.novelties == [Novelty("area", 900, 40, 200), Novelty("town", "Hull")]
    assert pickle.loads(pickle.dumps(solution)).novelties == solution.novelties
    assert json.loads(json.dumps(solution.to_dict()))["novelties"] == [
        {"attribute": "area", "value": 900, "low": 40, "high": 200},
        {"attribute": "town", "value": "Hull", "low": None, "high": None},
    ]
    assert (
        "In the query, area = 900 is outside the known range of 40 to 200, "
        "and town = Hull is in no known case."
    ) in solution.explanation
    hull = engine.retain({"rooms": 3, "area": 900, "town": "Hull"}, 1e6)
    assert engine.solve({"area": 900, "town": "Hull"}).novelties == []
    engine.remove(hull)
    assert len(engine.solve({"area": 900, "town": "Hull"}).novelties) == 2


def test_pruned_cases_vouch_for_a_value_even_once_they_are_erased(tmp_path):
    engine = cbr.fit(cbr.CaseBase.from_table(flats(), "price"), "gower", max_cases=5)
    assert max(row["area"] for row in engine.cases.rows()) < 200
    cbr.save(engine, tmp_path / "small.cbr", archive=False)
    assert engine.solve({"area": 201}).novelties == [Novelty("area", 201, 40, 200)]
    assert engine.solve({"area": 200}).novelties == []
    assert cbr.load(tmp_path / "small.cbr").solve({"area": 200}).novelties == []


def visits():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"patient": np.repeat(np.arange(20), 3), "x": rng.uniform(size=60)})
    table["note"] = rng.choice(list(FIXES), 60)
    table["y"] = table.x + table.patient / 20 > 1
    return cbr.CaseBase.from_table(table, "y", kinds={"note": "text"})


@pytest.mark.parametrize(
    "similarity",
    [
        *("gower", "euclidean", "k-prototypes", "weights", "additive", "text", "linear"),
        *("forest", "snn", "neural-local", "mass", Staged("euclidean", size=10)),
    ],
    ids=str,
)
def test_the_group_column_is_not_compared(similarity, tmp_path):
    engine = cbr.Engine(visits(), similarity, group="patient")
    cbr.save(engine, tmp_path / "visits.cbr")
    queries = [{"patient": each, "x": 0.5, "note": "the screen"} for each in (0, 19, 500)]
    for each in (engine, cbr.load(tmp_path / "visits.cbr")):
        assert len(each.similarities(queries).drop_duplicates()) == 1
        assert np.ptp(each.familiarity(queries)) == 0
        assert each.solve(queries[-1]).novelties == []


def test_a_measure_that_names_the_group_or_came_fitted_compares_it():
    queries = [{"patient": each, "x": 0.5} for each in (0, 19)]
    for measure in (Gower({"patient": 1}), Gower().fit(visits())):
        engine = cbr.Engine(visits(), measure, group="patient")
        assert len(engine.similarities(queries).drop_duplicates()) == 2


def test_an_engine_answers_a_stored_question_with_its_own_answer():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghiklmnop"), 6)) for _ in range(240)]
    questions = [f"how do I {a} my {b}" for a, b in zip(words[:80], words[80:160], strict=True)]
    answers = [f"please restart the {x}" if i % 2 else x for i, x in enumerate(words[160:])]
    table = {"problem": questions, "fix": answers}
    cases = cbr.CaseBase.from_table(table, "fix", kinds={"problem": "text", "fix": "text"})
    assert cbr.Engine(cases).predict({"problem": questions}).tolist() == answers


def halves(count, rare):
    table = pd.DataFrame(np.random.default_rng(0).uniform(size=(count, 2)), columns=["u", "v"])
    table["y"] = ["rare"] * rare + np.where(table.u > 0.5, "a", "b")[rare:].tolist()
    return cbr.CaseBase.from_table(table, "y")


def test_a_lone_case_does_not_take_over_a_small_engine():
    queries = pd.DataFrame(np.random.default_rng(1).uniform(size=(300, 2)), columns=["u", "v"])
    engine = cbr.Engine(halves(24, 1))
    assert (engine.predict(queries) == "rare").mean() < 0.08
    engine.purge(0)
    assert "kernel" in repr(engine)  # for which it is calibrated
    engine.configure(outcome_similarity=lambda first, second: float(first == second))
    assert "coat" in repr(engine)


def test_coat_stays_where_it_suits():
    for cases in (halves(60, 0), halves(200, 1)):
        assert repr(cbr.Engine(cases)).endswith("coat, k=25>")
    assert "coat" in repr(cbr.fit(halves(24, 1), "gower"))
