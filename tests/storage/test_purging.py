"""A purged value that lives on in what was fitted."""

import json
import pickle

import numpy as np
import pytest

import cbr
from cbr import registry
from cbr.cycle.inner import state_of
from cbr.errors import InputError
from cbr.similarity import Composite, Gower, local
from cbr.storage import models

SECRET = 987654.321


def cases_with(secret, least=0):
    table = {"pay": [least, 2, 3, 7, 8, secret], "wood": ["oak"] * 5 + ["yew"], "y": list("aaabbb")}
    return cbr.CaseBase.from_table(table, "y")


class Remembering:
    def fit(self, values):
        self.seen = sorted(set(values))

    def __call__(self, query, case):
        return float(query == case)

    def get_state(self):
        return {"seen": self.seen}

    def set_state(self, state):
        self.seen = state["seen"]


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {kind: {} for kind in registry.BUILT_IN})
    cbr.register("local", "remembering")(Remembering)


@pytest.mark.parametrize(
    ("similarity", "secret", "trace"),
    [
        ("gower", SECRET, b"987654.321"),
        ("weights", SECRET, b"987654.321"),
        (Composite({"pay": local.Linear()}), SECRET, b"987654.321"),
        (Composite({"pay": Remembering()}), -SECRET, b"987654.321"),
        (Composite({"wood": Remembering()}), 9, b"yew"),
    ],
)
def test_it_is_fitted_again(tmp_path, similarity, secret, trace):
    path = tmp_path / "model.cbr"
    cbr.save(cbr.Engine(cases_with(secret), similarity, k=3), path)
    assert path.read_bytes().count(trace) >= 1
    with cbr.connect(path) as live:
        live.purge(5)
    assert trace not in path.read_bytes()
    assert (cbr.load(path).k, cbr.load(path).cases.ids) == (3, [0, 1, 2, 3, 4])


def test_the_new_fit_counts_pruned_cases_and_not_removed_ones():
    engine = cbr.Engine(cases_with(SECRET))
    engine.remove(4)
    cbr.maintenance.select(engine, 2, keep=[0, 5]).apply(engine)
    engine.purge(5)
    assert engine.similarity.spreads == {"pay": 7}


@pytest.mark.parametrize("similarity", ["gower", "euclidean", "k-prototypes", "weights"])
def test_what_is_fitted_is_as_if_the_case_had_never_been(similarity):
    engine = cbr.Engine(cases_with(SECRET, least=1), similarity)
    engine.purge(5)
    without = cbr.Engine(engine.cases, similarity)
    np.testing.assert_equal(engine.similarity.get_state(), without.similarity.get_state())


def salaries(highest):
    random = np.random.default_rng(0)
    pay = random.uniform(20_000, 90_000, 200).round(-2)
    pay[7] = highest
    table = {
        "pay": pay,
        "age": random.uniform(20, 60, 200),
        "tax": pay / 10 + random.normal(size=200),
    }
    return cbr.CaseBase.from_table(table, "tax")


def knots(engine):
    return engine.similarity.curves(engine.cases)["value"].tolist()


def test_a_value_leaves_the_learned_curves():
    engine = cbr.fit(salaries(250_000), "additive")
    assert 250_000 in knots(engine)
    engine.purge(7)
    assert max(knots(engine)) < 100_000


def curated_without(id, cases, similarity):
    engine = cbr.fit(cases, similarity)
    plan = cbr.maintenance.select(engine, 20)
    if id in plan.kept:
        plan.kept.remove(id)
        plan.removed.append(id)
    plan.apply(engine)
    return engine


def test_erasing_the_archive_blurs_a_knot_and_keeps_the_answers(tmp_path):
    engine = curated_without(7, salaries(250_000), "additive")
    cbr.save(engine, tmp_path / "model.cbr", archive=False)
    bare, queries = cbr.load(tmp_path / "model.cbr"), salaries(50_000)
    assert 250_000 in knots(engine)
    assert 250_000 not in knots(bare)
    assert bare.predict(queries) == pytest.approx(engine.predict(queries), rel=0.02)


@pytest.mark.parametrize("highest", [250_000, SECRET])
def test_erasing_the_archive_blurs_a_range(tmp_path, highest):
    engine = curated_without(7, salaries(highest), "gower")
    cbr.save(engine, tmp_path / "model.cbr", archive=False)
    true, stored = (x.similarity.spreads["pay"] for x in (engine, cbr.load(tmp_path / "model.cbr")))
    assert 1 < abs(true - stored) < 0.006 * true


def test_erasing_a_removed_extreme_fits_the_range_again(tmp_path):
    engine = cbr.Engine(cases_with(SECRET, least=1))
    engine.remove(5)
    cbr.save(engine, tmp_path / "model.cbr", archive=False)
    assert cbr.load(tmp_path / "model.cbr").similarity.spreads == {"pay": 7}


def test_a_measure_that_was_fitted_by_hand_is_blurred_and_not_replaced():
    engine = cbr.Engine(cases_with(SECRET), Gower().fit(cases_with(SECRET)))
    engine.purge(5)
    assert 1 < abs(engine.similarity.spreads["pay"] - SECRET) < 0.006 * SECRET


@pytest.mark.parametrize("similarity", ["gower", "additive", "linear", "text"])
def test_a_pickle_holds_nothing_of_the_case(similarity):
    notes = [f"a common note {i % 4}" for i in range(39)] + ["rareillness"]
    table = {"note": notes, "town": ["Ely"] * 39 + ["Secretville"], "y": ["p", "q"] * 20}
    table["pay"] = [*range(39), SECRET]
    cases = cbr.CaseBase.from_table(table, "y", kinds={"note": "text"})
    engine = cbr.fit(cases, similarity)
    engine.solve(cases[39]).to_dict(explain=True)
    traces = b"rareillness", b"Secretville", np.float64(SECRET).tobytes()
    assert all(trace in pickle.dumps(engine) for trace in traces)
    engine.purge(39)
    assert [trace for trace in traces if trace in pickle.dumps(engine)] == []


def test_a_model_without_its_archive_is_not_fitted_on_the_few_that_are_left(tmp_path):
    cbr.save(cbr.fit(salaries(90_000), "additive", max_cases=20), tmp_path / "m", archive=False)
    engine = cbr.load(tmp_path / "m")
    before = engine.similarity.importances
    with pytest.raises(InputError, match="refit a copy that has the archive"):
        engine.refit()
    engine.purge(engine.cases.ids[0])
    assert engine.similarity.importances == before


def test_purging_everything_starts_afresh():
    engine = cbr.Engine(cases_with(SECRET))
    engine.purge(engine.cases.ids)
    for pay in (1, 5):
        engine.retain({"pay": pay}, "a")
    assert engine.similarity.spreads == {"pay": 4}


def test_a_purge_succeeds_though_nothing_can_be_learnt():
    engine = cbr.Engine(cases_with(SECRET), "weights")
    engine.purge([3, 4, 5])
    assert b"987654.321" not in json.dumps(models.to_data(state_of(engine).model)).encode()
    assert engine.cases.ids == [0, 1, 2]


def test_a_purge_keeps_the_kind_of_model_that_the_cases_chose():
    notes = [f"{word} number {i}" for i in range(16) for word in ("printer jam", "wifi down")]
    table = {"note": notes, "y": ["p", "q"] * 16}
    engine = cbr.fit(cbr.CaseBase.from_table(table, "y", kinds={"note": "text"}))
    before = engine.solve({"note": "a jam"}).confidence
    engine.purge([0, 1, 2, 3])  # a new fit on 28 texts would take Gower
    assert registry.name_of(engine.similarity) == "text"
    assert engine.solve({"note": "a jam"}).confidence == pytest.approx(before, abs=0.05)


def lines(similarity, first, growing=lambda y: y, **options):
    random = np.random.default_rng(0)
    x = random.uniform(0, 5, 200)
    table = {"x": x, "y": growing(x + random.normal(0, 0.2, 200))}
    for name, value in first.items():
        table[name][0] = value
    return cbr.fit(cbr.CaseBase.from_table(table, "y"), similarity, **options)


@pytest.mark.filterwarnings("ignore::cbr.CBRWarning")
@pytest.mark.parametrize(
    "make",
    [
        # The range shrinks, and so every key grows.
        lambda: lines("gower", {"x": 1e5}, reuse="kernel"),
        # All prices are now positive, so errors are taken on their logarithm.
        lambda: lines(None, {"y": -5}, lambda y: 1000 * np.exp(y)),
    ],
)
def test_a_purge_that_changes_the_scale_tunes_the_model_again(make):
    engine, queries = make(), {"x": [1.0, 2.0, 4.0]}
    engine.intervals(queries)
    engine.purge(0)
    after = engine.predict(queries), engine.intervals(queries).to_numpy()
    engine.refit()
    np.testing.assert_allclose(after[0], engine.predict(queries))
    np.testing.assert_allclose(after[1], engine.intervals(queries).to_numpy())


def test_an_ordinary_purge_keeps_the_calibration():
    engine = lines("gower", {}, reuse="kernel")
    before = state_of(engine).model.calibration()
    engine.purge(0)
    assert state_of(engine).model.calibration() is before


def test_a_purge_that_leaves_nothing_to_learn_tunes_the_stand_in():
    table = {"x": np.arange(60) / 7, "y": ["a"] * 58 + ["b"] * 2}
    engine = cbr.fit(cbr.CaseBase.from_table(table, "y"))
    engine.purge([58, 59])
    model, fresh = state_of(engine).model, state_of(cbr.fit(engine.cases)).model
    assert model.stand_in is not None
    assert (model.k, model.calibration()) == (fresh.k, fresh.calibration())
