import numpy as np
import pytest

import cbr
from cbr import evaluation, fitting
from cbr.learning import Forest
from cbr.similarity import Gower


def needle(size, seed=0, noise=12):
    """Two attributes decide the class, and the rest are noise."""
    table = np.random.default_rng(seed).normal(size=(size, 2 + noise))
    columns = {f"x{j}": column for j, column in enumerate(table.T)}
    return cbr.CaseBase.from_table(columns | {"y": table[:, 0] > table[:, 1]}, "y")


def test_auto_learns_a_similarity_where_that_pays():
    cases, fresh = needle(240), needle(500, seed=1)
    engine = cbr.fit(cases, similarity="auto", reuse="auto", max_cases=0.1)
    assert (len(engine.cases), len(engine.archive)) == (24, 216)
    assert evaluation.score(engine, fresh) > 0.92 > evaluation.score(cbr.fit(cases, "gower"), fresh)
    assert {trial["reuse"] for trial in engine.trials} == {"coat", "kernel"}
    (chosen,) = (trial for trial in engine.trials if trial["chosen"])
    assert chosen["score"] > engine.trials[0]["score"]


def test_auto_prefers_the_simpler_in_a_tie():
    table = {"x": [*range(30), *range(500, 530)], "y": ["a"] * 30 + ["b"] * 30}
    engine = cbr.fit(cbr.CaseBase.from_table(table, "y"), similarity="auto")
    assert isinstance(engine.similarity, Gower)
    assert len(engine.trials) > 1


def parity(size):
    """No sum of curves and pairs tells the class, which is the parity of four switches."""
    bits = np.random.default_rng(0).integers(2, size=(4, size))
    columns = {f"x{j}": row for j, row in enumerate(bits)}
    noise = {f"n{j}": np.random.default_rng(j + 1).integers(2, size=size) for j in range(4)}
    return cbr.CaseBase.from_table(columns | noise | {"y": bits.sum(axis=0) % 2 == 1}, "y")


def reason_of(engine):
    (reason,) = (trial["reason"] for trial in engine.trials if trial["chosen"])
    return reason


def test_auto_takes_an_opaque_measure_only_for_a_wide_lead_and_says_so(monkeypatch):
    monkeypatch.setattr(fitting, "READABLE", {"gower": 0.0, "additive": 0.25})
    cases, options = parity(600), {"reuse": "kernel", "max_cases": 10}
    with pytest.warns(cbr.CBRWarning, match="opaque forest, which wins by over 25%"):
        engine = cbr.fit(cases, "auto", **options)
    assert isinstance(engine.similarity, Forest) and engine.retrieve({"x0": 1})[0].parts
    engine = cbr.fit(cases, "auto", opaque="never", **options)
    assert "forest" not in {trial["similarity"] for trial in engine.trials}
    monkeypatch.setattr(fitting, "WIDE_MARGIN", 1.0)
    engine = cbr.fit(cases, "auto", **options)
    assert not isinstance(engine.similarity, Forest) and "The cost: the opaque" in reason_of(engine)
    assert "as that is allowed" in reason_of(cbr.fit(cases, "auto", opaque="allow", **options))


def test_an_unknown_option_is_named():
    with pytest.raises(cbr.CBRError, match=r"'max_case'.*'max_cases'"):
        cbr.fit(needle(30), max_case=4)
    with pytest.raises(cbr.CBRError, match="opaque"):
        cbr.fit(needle(30), opaque=True)


@pytest.mark.parametrize("outcomes", [list("aabb"), ["a"] * 40])
def test_auto_on_too_little_to_validate_takes_the_simplest(outcomes):
    cases = cbr.CaseBase.from_table({"x": range(len(outcomes)), "y": outcomes}, "y")
    engine = cbr.fit(cases, similarity="auto", reuse="auto")
    assert (engine.trials, engine.solve({"x": 0}).outcome) == ([], "a")


def test_no_seed_draws_a_new_one_each_time():
    cases = needle(200)
    first, second = (cbr.fit(cases, max_cases=20, random_state=None) for _ in range(2))
    assert first.cases.ids != second.cases.ids
    engine = cbr.Engine(cases, random_state=None)
    plans = [cbr.maintenance.select(engine, method="random", random_state=None) for _ in range(2)]
    assert plans[0].kept != plans[1].kept


@pytest.mark.parametrize("method", ["energy", "random"])
def test_a_refit_of_the_same_cases_keeps_the_k_of_a_kernel_selection(method):
    for seed in range(6):
        engine = cbr.fit(
            needle(200), reuse="kernel", max_cases=10, method=method, random_state=seed
        )
        k = engine.k
        engine.refit()
        assert engine.k == k


@pytest.mark.parametrize("similarity", ["gower", "forest"])
def test_a_refit_learns_from_the_pruned_cases_too(similarity):
    cases, fresh = needle(200), needle(50, seed=1)
    engine = cbr.fit(cases, similarity, reuse="kernel", max_cases=10)
    before = engine.k, engine.cases.ids, engine.probabilities(fresh).to_numpy().tolist()
    engine.remove(engine.retain({"x0": 1e6}, True))
    engine.refit()
    assert (engine.k, engine.cases.ids, engine.probabilities(fresh).to_numpy().tolist()) == before
    engine.retain({"x0": 1e6}, True)
    engine.refit()
    assert engine.probabilities(fresh).to_numpy().tolist() != before[2]


def test_a_given_k_outlasts_selection():
    assert cbr.fit(needle(100), k=7, max_cases=20).k == 7


def test_folds_are_stratified_and_cover_each_case_once():
    cases = needle(103)
    folds = evaluation.split(cases)
    assert sorted(id for _, test in folds for id in test.ids) == cases.ids
    assert all(sorted(train.ids + test.ids) == cases.ids for train, test in folds)
    assert np.ptp([test.outcomes.sum() for _, test in folds]) <= 1


def test_cross_validation_scores_only_unseen_cases():
    random = np.random.default_rng(0)
    cases = cbr.CaseBase.from_table({"x": random.random(400), "y": random.random(400) < 0.5}, "y")
    found = evaluation.cross_validate(lambda train: cbr.Engine(train, k=1), cases)
    assert (found.metric, found.size) == ("accuracy", 320)
    assert found.score == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("size", [100, 600])
def test_ranking_is_normalised_for_size(size):
    cases = needle(size, noise=1)
    measures = {"noise": Gower({"x0": 0, "x1": 0}), "signal": Gower({"x2": 0})}
    energies = evaluation.rank_similarities(cases, measures)["energy"]
    assert energies.to_dict() == pytest.approx({"signal": 0.27, "noise": 0.5}, abs=0.05)
    assert energies.index[0] == "signal"
