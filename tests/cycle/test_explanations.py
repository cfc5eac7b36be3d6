import json
import pickle

import numpy as np
import pandas as pd
import pytest

import cbr
from cbr.energy import CoAT
from cbr.similarity import Composite, Gower


def flats(size=240):
    """The area matters most, then the side, and the door not at all."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"area": random.uniform(20, 120, size), "door": random.random(size)})
    table["side"] = random.choice(["north", "south"], size)
    return table.assign(rent=10 * table.area + 200 * (table.side == "south"))


def cases_of(table, classes):
    rent = np.where(table.rent > 800, "dear", "cheap") if classes else table.rent
    return cbr.CaseBase.from_table(table.assign(rent=rent), "rent")


QUERY = {"area": 110, "door": 0.3, "side": "north"}
COMPOSITE = Composite({"area": "linear", "door": "linear", "side": "equality"})


def reached(solution, classes):
    return solution.probabilities[solution.outcome] if classes else solution.outcome


@pytest.mark.parametrize("classes", [True, False])
@pytest.mark.parametrize(
    ("similarity", "reuse", "k"),
    [
        ("gower", "coat", 9),
        ("euclidean", "vote", 5),
        ("linear", "kernel", 25),
        ("additive", "kernel", None),
        (COMPOSITE, "kernel", None),
    ],
    ids=["gower", "euclidean", "linear", "additive", "composite"],
)
def test_contributions_add_up_and_point_the_right_way(similarity, reuse, k, classes):
    solution = cbr.Engine(cases_of(flats(), classes), similarity, reuse=reuse, k=k).solve(QUERY)
    moves = solution.contributions
    assert solution.baseline + sum(moves.values()) == pytest.approx(reached(solution, classes))
    assert next(iter(moves)) == "area"
    assert moves["area"] > 0 > moves["side"]
    assert abs(moves.get("door", 0)) < moves["area"] / 5


def test_contributions_on_a_sample_of_a_large_base_are_those_of_an_additive_outcome():
    solution = cbr.Engine(cases_of(flats(6000), False), reuse="kernel").solve(QUERY)
    assert solution.baseline == pytest.approx(flats(6000).rent.mean())
    assert solution.contributions == pytest.approx({"area": 400, "side": -100, "door": 0}, abs=25)


def test_what_is_not_compared_or_not_seen_moves_nothing():
    table = flats()
    engine = cbr.Engine(cases_of(table, False), Gower(weights={"door": 0}))
    assert not engine.solve(QUERY).contributions.get("door")
    partial = engine.solve({"area": 30}, where={"side": "south"})
    assert partial.baseline == pytest.approx(table.rent[table.side == "south"].mean())
    moved = {name: move for name, move in partial.contributions.items() if move}
    assert moved == pytest.approx({"area": partial.outcome - partial.baseline})


def by_area(query, case):
    return case["rent"] + 10 * (query["area"] - case["area"])


@pytest.mark.parametrize("reuse", ["coat", "kernel", "vote", CoAT(argmin=True)], ids=str)
@pytest.mark.parametrize("adapt", ["differences", by_area])
def test_adjustments_lead_from_the_stored_outcomes_to_the_answer(adapt, reuse):
    table = flats(120).round({"area": -1, "door": 0})  # with ties at the k-th place
    engine = cbr.Engine(cases_of(table, False), reuse=reuse, k=7, adapt=adapt)
    for solution in (engine.solve(QUERY | {"area": 150}), *engine.solutions(table[:3])):
        steps = solution.adjustments
        assert [each.match.id for each in steps] == [match.id for match in solution.matches]
        for each in steps:
            assert each.stored == table.rent[each.match.id]
            assert each.stored + sum(each.changes.values()) == pytest.approx(each.adjusted)
        assert sum(each.weight for each in steps) == pytest.approx(1)
        assert sum(each.weight * each.adjusted for each in steps) == pytest.approx(solution.outcome)
        moved = sum(solution.contributions.values())
        assert solution.baseline + moved == pytest.approx(solution.outcome)


SMALL = {
    "ref": ["a", "b", "c", "d"],
    "area": [30, 34, 90, 100],
    "side": ["north", "south", "north", "south"],
}


def test_an_explanation_names_the_answer_the_precedents_and_the_rival():
    cases = cbr.CaseBase.from_table(SMALL | {"y": list("ppqq")}, "y", id="ref")
    measure = Gower(weights={"area": 9})
    lines = cbr.Engine(cases, measure, k=2).solve({"area": 30, "side": "north"}).explanation
    answer, movers, first, second, rival = lines.split("\n")
    assert answer.startswith("The answer is y = p, with a probability of")
    assert movers.startswith("50% of all cases have y = p. That was raised by area = 30 (+")
    assert first == (
        "The closest precedent is case a (y = p, similarity 1.00). It is identical to the query."
    )
    assert second.endswith("It agrees on area, and differs most in side (south; query: north).")
    assert rival.startswith("The nearest case with another outcome is c (y = q, similarity 0.23).")
    assert rival.endswith("It agrees on side, and differs most in area (90; query: 30).")


def test_the_rival_passes_the_query_s_filter():
    engine = cbr.Engine(cbr.CaseBase.from_table(SMALL | {"y": list("ppqq")}, "y", id="ref"), k=1)
    assert "outcome is d (" in engine.solve({"area": 30}, where={"side": "south"}).explanation
    assert "another outcome" not in engine.solve({"area": 30}, where={"y": "p"}).explanation


def test_an_explanation_shows_each_adjustment():
    cases = cbr.CaseBase.from_table(SMALL | {"rent": [300, 345, 900, 1000]}, "rent", id="ref")
    text = cbr.Engine(cases, k=1, adapt=by_area).solve({"area": 40}).explanation
    assert (
        "case b (rent = 345, similarity 0.91). It is adjusted by +60 for by_area, to 405." in text
    )


def test_an_explanation_is_honest_about_abstaining_hooks_and_no_evidence():
    cases = cbr.CaseBase.from_table(SMALL | {"y": list("pppq")}, "y", id="ref")
    assert "abstains" in cbr.Engine(cases, abstain=1).solve({"area": 30}).explanation
    hooked = cbr.Engine(cases, revise=lambda query, solution: "z").solve({"area": 30})
    assert hooked.explanation.startswith("The answer is y = z, by a revise hook.")
    blind = cbr.Engine(cases).solve({"side": "west"})
    assert "No case resembles" in blind.explanation and not blind.contributions


def test_an_explanation_warns_of_a_strange_query_and_of_an_answer_that_costs_chose():
    engine = cbr.fit(cases_of(flats(), True), costs={("dear", "cheap"): 1e6})
    assert "The query is unusual" in engine.solve(QUERY | {"area": 900}).explanation
    text = engine.solve(QUERY | {"area": 30}).explanation
    assert "unusual" not in text and "rent = dear" in text and "least expected cost" in text


def test_an_explanation_names_the_words_that_matched():
    notes = ["the printer jams daily", "my screen is dark", "the mouse is slow"]
    cases = cbr.CaseBase.from_table({"note": notes, "y": list("pqr")}, "y", kinds={"note": "text"})
    text = cbr.fit(cases).solve({"note": "printer broken"}).explanation
    assert "It reads 'the printer jams daily', sharing 'printer'." in text


def test_an_opaque_measure_has_no_contributions_but_shows_differences():
    engine = cbr.Engine(
        cases_of(flats(60), True), lambda a, b: 1 / (1 + abs(a["area"] - b["area"]))
    )
    solution = engine.solve(QUERY)
    assert solution.contributions == {} and "agrees on area" in solution.explanation


def test_the_reasons_survive_a_pickle_and_are_strict_json():
    solution = cbr.Engine(cases_of(flats(60), False), adapt="differences").solve(QUERY)
    data = solution.to_dict(explain=True)
    assert pickle.loads(pickle.dumps(solution)).to_dict(explain=True) == data
    assert json.loads(json.dumps(data, allow_nan=False))["contributions"] == solution.contributions
    assert data["adjustments"][0]["adjusted"] == solution.adjustments[0].adjusted
