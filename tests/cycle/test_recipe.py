"""One list of settings, and one way to validate what they ask for."""

import inspect
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

import cbr
from cbr import evaluation
from cbr.cycle.inner import SETTINGS, state_of
from cbr.errors import InputError
from cbr.evaluation import summary
from cbr.maintenance import Plan, select, validate


def wines():
    return cbr.CaseBase.from_table(load_wine(as_frame=True).frame, "target")


def visits():
    """Nothing to learn but the patient."""
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(80), 6)
    table = pd.DataFrame(rng.normal(size=(80, 4))[patient] + rng.normal(0, 0.02, (480, 4)))
    table = table.add_prefix("x").assign(patient=patient, y=rng.choice(["p", "q"], 80)[patient])
    return cbr.CaseBase.from_table(table, "y", ignore=["patient"])


def test_every_entrance_takes_every_setting():
    assert list(inspect.signature(cbr.Engine).parameters) == ["cases", *SETTINGS]
    assert cbr.CaseBasedRegressor().get_params().keys() >= SETTINGS.keys()
    for make in (cbr.Engine, cbr.fit, lambda x, **given: cbr.Engine(x).configure(**given)):
        with pytest.raises(InputError, match="abstain"):
            make(wines(), abstian=0.5)


def test_what_was_asked_is_stored_apart_from_what_was_fitted(tmp_path):
    cbr.save(cbr.fit(wines(), "additive", floor=2), tmp_path / "m")
    model = state_of(cbr.load(tmp_path / "m")).model
    assert (model.recipe.similarity, model.recipe.reuse, model.recipe.k) == (
        "additive",
        None,
        "auto",
    )
    assert (model.recipe.floor, model.measure.fitted, isinstance(model.k, str)) == (2, True, False)


def test_equal_parameters_give_equal_estimators():
    x, y = load_wine(return_X_y=True)
    first = cbr.CaseBasedClassifier("additive")
    second = cbr.CaseBasedClassifier(**json.loads(json.dumps(first.get_params())))
    assert np.array_equal(first.fit(x, y).predict_proba(x), second.fit(x, y).predict_proba(x))


def test_the_selection_is_repeated_from_a_model_file_and_from_a_plan_file(tmp_path):
    engine, other = (cbr.fit(wines(), "gower", reuse="kernel") for _ in range(2))
    plan = select(engine, 6, method="random")
    plan.write(tmp_path / "plan")
    plan.apply(engine)
    Plan.read(tmp_path / "plan").apply(other)
    cbr.save(engine, tmp_path / "m")
    scores = validate(engine).scores
    assert validate(cbr.load(tmp_path / "m")).scores == validate(other).scores == scores
    assert np.mean(scores) < validate(cbr.fit(wines(), "gower", reuse="kernel", max_cases=6)).score


def test_a_function_is_asked_again_and_else_its_cases_are_scored(tmp_path):
    def poor(engine, size, random_state):
        ranked = np.argsort(engine.cases.columns()["target"], kind="stable")
        return [engine.cases.ids[at] for at in ranked[:size]]

    engine = cbr.fit(wines(), "gower", reuse="kernel", max_cases=12, method=poor)
    cbr.save(engine, tmp_path / "m")
    used = evaluation.score(engine, engine.archive)
    assert used < 0.85
    for each in (engine, cbr.load(tmp_path / "m")):
        assert validate(each).score < used + 0.05


def test_after_a_change_of_similarity_the_cases_in_use_are_scored():
    engine = cbr.fit(wines(), "gower", reuse="kernel", max_cases=9)
    engine.configure(similarity="euclidean")
    assert state_of(engine).model.selection is None
    assert validate(engine).size == pytest.approx(9 * 4 / 5)


def test_cross_validate_takes_the_group_of_the_engine():
    found = evaluation.cross_validate(lambda x: cbr.Engine(x, k=5, group="patient"), visits())
    assert found.metrics["auc"] < 0.65
    assert evaluation.cross_validate(lambda x: cbr.Engine(x, k=5), visits()).metrics["auc"] > 0.95


def test_a_ranking_keeps_groups_apart():
    ranking = evaluation.rank_similarities(visits(), ["gower", "forest"], group="patient")
    assert ranking["energy"].min() > 0.4


@pytest.mark.parametrize(("slope", "claimed"), [(0, False), (1, True)])
def test_a_ranking_of_the_cases_is_claimed_only_beyond_chance(slope, claimed):
    rng = np.random.default_rng(4)
    x = rng.normal(size=900)
    rare = rng.random(900) < 1 / (1 + np.exp(3.2 - slope * x))
    cases = cbr.CaseBase.from_table({"x": x, "y": rare}, "y")
    found = evaluation.cross_validate(lambda x: cbr.Engine(x, reuse="vote", k=100), cases, folds=3)
    assert ("do rank the cases" in summary.caution(found)) == claimed


def test_a_plan_does_not_depend_on_one_that_was_never_applied():
    def kept(looked_before):
        engine = cbr.Engine(wines(), reuse="kernel")
        if looked_before:
            select(engine, 12)
        engine.revise(10, 2)
        return select(engine, 12).kept

    assert kept(True) == kept(False)
