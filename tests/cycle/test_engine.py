import datetime as dt
import math
import pickle

import numpy as np
import pandas as pd
import pytest

import cbr
from cbr.cycle import SmallMargin
from cbr.cycle.tuning import References, tune
from cbr.similarity import Gower

CARS = {
    "plate": ["c0", "c1", "c2", "c3", "c4", "c5"],
    "year": [2000, 2004, 2008, 2012, 2016, 2020],
    "fuel": ["gas", "diesel", "gas", "diesel", None, "diesel"],
    "sold": [dt.date(2021, month, 1) for month in range(1, 7)],
    "band": ["low", "low", "low", "high", "high", "high"],
}


def cars(**options):
    cases = cbr.CaseBase.from_table(CARS, outcome="band", id="plate", ignore=["sold"])
    return cbr.Engine(cases, **options)


def noisy(size=300, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.integers(0, 12, (size, 3)), columns=list("abc"))
    return table.assign(y=(table.a + table.b + random.integers(0, 6, size)) // 10)


def ids(matches):
    return [match.id for match in matches]


def test_a_match_carries_the_whole_case():
    (best,) = cars().retrieve({"year": 2003, "fuel": "diesel"}, k=1)
    sold = dt.datetime(2021, 2, 1)
    assert best.case == {"year": 2004, "fuel": "diesel", "sold": sold, "band": "low"}
    assert (best.id, best.coverage) == ("c1", 1)


@pytest.mark.parametrize(
    ("where", "wanted"),
    [
        ({"fuel": "diesel"}, ["c1", "c3", "c5"]),
        ({"fuel": ["gas", "coal", None]}, ["c0", "c2", "c4"]),
        ({"fuel": "diesel", "year": cbr.Between(2012, None)}, ["c3", "c5"]),
        ({"sold": cbr.Between(None, "2021-02-01")}, ["c0", "c1"]),
        ({"band": "high", "year": 2016}, ["c4"]),
        ({"fuel": "coal"}, []),
    ],
)
def test_filters(where, wanted):
    assert ids(cars().retrieve({"year": 2000}, where=where)) == wanted


def test_a_filter_narrows_a_solution():
    solution = cars().solve({"year": 2000}, where={"year": cbr.Between(2010)})
    assert (solution.outcome, solution.energies["low"]) == ("high", math.inf)


def test_a_least_similarity_counts_its_bound():
    assert ids(cars().retrieve({"year": 2000}, min_similarity=0.6)) == ["c0", "c1", "c2"]


@pytest.mark.parametrize("k", [7, None])
def test_left_out_attributes_and_own_weights_reach_case_to_case_scores(k):
    table = noisy(60)
    whole = cbr.Engine(cbr.CaseBase.from_table(table, "y"), k=k)
    narrow = cbr.Engine(cbr.CaseBase.from_table(table, "y", ignore=["c"]), Gower({"a": 5}), k=k)
    query = {"a": 3, "b": 8}
    assert whole.solve(query, weights={"a": 5}).energies == narrow.solve(query).energies
    assert whole.solve(query).energies != narrow.solve(query).energies


@pytest.mark.parametrize("kind", ["category", "number"])
@pytest.mark.parametrize("reuse", ["coat", "kernel", "vote"])
@pytest.mark.parametrize("k", [9, None])
def test_no_result_depends_on_the_batch_or_the_threads(kind, reuse, k):
    cases = cbr.CaseBase.from_table(noisy(150), "y", kinds={"y": kind})
    engine = cbr.Engine(cases, reuse=reuse, k=k)
    queries = noisy(600, seed=1).drop(columns="y").to_dict("records")
    del queries[3]["a"]
    queries[4]["b"] = None
    together, shares = engine.predict(queries), engine.probabilities(queries)
    cbr.configure(threads=1)
    assert (engine.predict(queries) == together).all()
    for row in (0, 3, 4, 599):
        alone = engine.solve(queries[row])
        assert alone.outcome == together[row]
        assert alone.probabilities == shares.loc[row, list(alone.probabilities)].to_dict()


@pytest.mark.parametrize("max_cases", [None, 20])
def test_no_result_depends_on_column_order_or_class_names(max_cases):
    table, queries = noisy(), noisy(100, seed=1).drop(columns="y")
    names = {0: "z", 1: "a", 2: "m"}
    turned = table.assign(y=table.y.map(names)).iloc[:, ::-1]
    one, other = (
        cbr.fit(cbr.CaseBase.from_table(x, "y"), max_cases=max_cases) for x in (table, turned)
    )
    assert [names[y] for y in one.predict(queries)] == other.predict(queries).tolist()


def test_tables_of_results_keep_the_index_of_the_queries():
    engine, queries = cars(k=2), pd.DataFrame({"year": [2000, 2020]}, index=["p", "q"])
    energies = engine.energies(queries)
    assert (energies.index.tolist(), energies.columns.tolist()) == (["p", "q"], ["high", "low"])
    assert energies.loc["p", "high"] == math.inf
    assert engine.similarities(queries).loc["q", "c5"] == 1
    assert engine.predict(queries[:0]).tolist() == []


def test_an_unknown_column_in_a_table_only_warns():
    with pytest.warns(cbr.CBRWarning, match="'colour'"):
        assert cars().predict([{"year": 2000, "colour": "red", "plate": "x"}]).tolist() == ["low"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.solve({"yaer": 1}), "Did you mean 'year'"),
        (lambda e: e.solve({"year": 1}, weights={"yaer": 1}), "Did you mean 'year'"),
        (lambda e: e.solve({"year": 1}, where={"yaer": 1}), "Did you mean 'year'"),
        (lambda e: e.solve({"year": 1}, where={"fuel": "coal"}), "No case passes"),
        (lambda e: e.solve({"year": 1}, where={"fuel": cbr.Between(1)}), "'fuel'.*range"),
        (lambda e: e.solve({}), "no known attribute"),
        (lambda e: e.solve({"year": None, "band": "low"}), "no known attribute"),
        (lambda e: e.solve({"year": "new"}), "'year'.*'new' is not a number"),
        (lambda e: e.solve([2000]), "mapping"),
        (lambda e: e.predict({"year": [1, math.inf]}), "'year', row 1.*infinite"),
        (lambda e: e.predict({"year": [1, None]}), "row 1.*no known attribute"),
        (lambda e: e.predict({"year": 1}), "put one row in a list"),
        (lambda e: e.retrieve({"year": 1}, k=0), "k must be"),
        (lambda e: e.retain({"year": 1}), "'band'.*missing"),
        (lambda e: e.retain({"year": 1}, "low", id="c0"), "never reused"),
        (lambda e: e.remove(["c0", "c9"]), "'c9'"),
        (lambda e: e.restore("c0"), "not removed"),
        (lambda e: e.revise("c0", None), "missing"),
        (lambda e: cbr.Engine(CARS), "Expected a CaseBase"),
        (lambda e: cars(adapt="differences"), "numeric outcome"),
        (lambda e: cars(reuse="vote", outcome_similarity=max), "Only CoAT"),
    ],
)
def test_bad_input_names_the_cause_and_changes_nothing(call, message):
    engine = cars()
    with pytest.raises(cbr.CBRError, match=message):
        call(engine)
    assert engine.cases.rows() == cars().cases.rows()
    assert engine.history == []


def test_a_result_too_large_for_memory_is_refused_beforehand():
    cbr.configure(memory="1KB")
    with pytest.raises(cbr.CBRError, match=r"needs about.*fewer queries"):
        cars().similarities({"year": range(100)})


def test_the_life_of_a_case():
    engine, query = cars(k=1), {"year": 2030, "fuel": "solar"}
    before = engine.cases
    id = engine.retain(query, "new")
    assert (id, engine.solve(query).outcome, len(before)) == ("case-6", "new", 6)
    engine.revise(id, "newer")
    assert engine.solve(query).outcome == "newer"
    engine.remove([id, "c0"])
    assert (engine.solve(query).outcome, engine.archive.ids) == ("high", ["c0", id])
    engine.restore(["c0", id])
    assert engine.cases.ids == [*CARS["plate"], id]
    assert [event.action for event in engine.history] == ["retain", "revise", "remove", "restore"]
    engine.purge(id)
    assert id not in repr(engine.history)
    assert engine.retain(query, "new") != id


def test_what_was_fitted_stays_until_a_refit():
    engine = cars()
    engine.retain({"year": 2100}, "high")
    assert engine.retrieve({"year": 2000})[1].similarity == pytest.approx(0.8)
    engine.refit()
    assert engine.retrieve({"year": 2000})[1].similarity == pytest.approx(0.96)


def test_the_calibration_is_of_the_cases_at_the_fit_whenever_it_is_first_used():
    early, late = (cbr.Engine(cbr.CaseBase.from_table(noisy(), "y")) for _ in range(2))
    early.probabilities([{"a": 1}])
    for engine in (early, late):
        engine.remove(range(150))
    assert early.solve({"a": 5}).probabilities == late.solve({"a": 5}).probabilities


def test_a_transaction_is_all_or_nothing():
    engine = cars()
    with pytest.raises(cbr.CBRError), engine.transaction():
        engine.remove("c0")
        assert len(engine.cases) == 5
        engine.remove("c0")
    assert len(engine.cases) == 6


def test_an_engine_may_start_empty():
    cases = cbr.CaseBase.from_table([], "y", kinds={"x": "number", "y": "category"})
    engine = cbr.Engine(cases)
    assert engine.retrieve({"x": 1}) == []
    with pytest.raises(cbr.CBRError, match="empty"):
        engine.solve({"x": 1})
    assert engine.retain({"x": 0}, "a") == 0
    assert engine.solve({"x": 9}).probabilities == pytest.approx({"a": 1})
    engine.retain({"x": 10}, "b")
    assert engine.solve({"x": 9}).outcome == "b"


def test_cases_without_an_outcome_serve_retrieval_only():
    engine = cbr.fit(cbr.CaseBase.from_table({"x": [1, 2]}))
    assert ids(engine.retrieve({"x": engine.retain({"x": 5})}, k=1)) == [1]
    with pytest.raises(cbr.CBRError, match="no outcome"):
        engine.solve({"x": 1})


def test_a_case_is_not_its_own_neighbour():
    cases = cbr.CaseBase.from_table({"x": [0, 1, 2, 9], "y": list("aaab")}, "y")
    for reuse in ("coat", "kernel", "vote"):
        state = cbr.Engine(cases, reuse=reuse)._state
        for tuned in tune(
            state.model.reuse, state.index, References.within(state.index), [1, None]
        ):
            assert tuned.errors.tolist() == [0, 0, 0, 1]


def test_auto_k_follows_the_noise():
    random = np.random.default_rng(0)
    x = np.arange(600)
    stripes, blurred = x // 3 % 2, x + random.normal(0, 200, 600) > 300
    fine, coarse = (
        cbr.fit(cbr.CaseBase.from_table({"x": x, "y": y}, "y"), "gower") for y in (stripes, blurred)
    )
    assert fine.k is not None and fine.k <= 3
    assert coarse.k is None or coarse.k >= 25


@pytest.mark.parametrize("k", [9, None])
@pytest.mark.parametrize("reuse", [cbr.energy.CoAT(), cbr.energy.Kernel(bandwidth=0.1)])
def test_the_evidence_is_what_leaving_each_case_out_does(k, reuse):
    cases = cbr.CaseBase.from_table(noisy(40).assign(y=lambda table: table.y > 0), "y")
    measure, query = Gower().fit(cases), {"a": 3, "b": 4, "c": 5}
    solution = cbr.Engine(cases, measure, reuse=reuse, k=k).solve(query)

    def lead(kept):
        fewer = cbr.Engine(cases.take(cases.positions(kept)), measure, reuse=reuse, k=None)
        energies = fewer.solve(query).energies
        return energies[not solution.outcome] - energies[solution.outcome]

    retrieved = ids(solution.matches)
    for side, agrees in ((solution.supporting, True), (solution.opposing, False)):
        assert side and all((each.match.case["y"] == solution.outcome) == agrees for each in side)
        effects = [each.effect for each in side]
        assert effects == sorted(effects, reverse=agrees)
        assert all(effect >= 0 if agrees else effect <= 0 for effect in effects)
        others = [id for id in retrieved if id != side[0].match.id]
        assert effects[0] == pytest.approx(lead(retrieved) - lead(others))


def test_engines_and_solutions_pickle():
    engine = cars()
    solution = engine.solve({"year": 2001})
    assert pickle.loads(pickle.dumps(solution)).matches == solution.matches
    assert pickle.loads(pickle.dumps(engine)).solve({"year": 2001}).energies == solution.energies


def test_abstention():
    engine = cbr.Engine(cbr.CaseBase.from_table(noisy(), "y"), abstain=0.8)
    queries = noisy(80, seed=1)
    sure = [solution.confidence >= 0.8 for solution in engine.solutions(queries)]
    assert [outcome is not None for outcome in engine.predict(queries)] == sure
    assert 0 < sum(sure) < 80


def test_revise_hooks_repair_answers_in_order():
    def vintage(query, solution):
        return "high" if query["year"] < 1970 else solution.outcome

    engine = cars(revise=[vintage, lambda query, solution: solution.outcome.upper()])
    assert engine.predict({"year": [1950, 2000]}).tolist() == ["HIGH", "LOW"]
    assert engine.solve({"year": 1950}).outcome == "HIGH"


def test_retain_policies():
    wrong = cars(retain="when-wrong")
    assert wrong.retain({"year": 2001}, "low") is None
    assert wrong.retain({"year": 2001}, "high") in wrong.cases
    margin = cars().solve({"year": 2009}).margin
    assert cars(retain=SmallMargin(margin=margin - 0.01)).retain({"year": 2009}, "low") is None
    assert cars(retain=SmallMargin(margin=margin + 0.01)).retain({"year": 2009}, "low")
    oldest = cars(retain=lambda engine, case: engine.cases.ids[:1])
    oldest.retain({"year": 2024}, "high")
    assert (len(oldest.cases), oldest.archive.ids) == (6, ["c0"])
    with pytest.raises(cbr.CBRError, match="returned None"):
        cars(retain=lambda engine, case: None).retain({"year": 1}, "low")
