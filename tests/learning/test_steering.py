"""What an expert can tell a learned measure, beside the outcomes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import cbr
from cbr.errors import InputError
from cbr.learning import SNN, Additive, Linear
from cbr.similarity import Composite, local, read_toml


def shifts(count, seed=0):
    """The class depends on the hour, round the clock."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"hour": rng.uniform(0, 24, count)})
    table[["a", "b", "c"]] = rng.random((count, 3))
    return cbr.CaseBase.from_table(table.assign(y=abs(table["hour"] - 12) > 7), "y")


def composite(**options):
    rest = Composite({"a": "linear", "b": "linear"})
    return Composite({"hour": local.Cyclic(24), "rest": rest, "c": "linear"}, **options)


def test_a_composite_learns_its_weights_and_keeps_its_measures(tmp_path):
    engine, test = cbr.Engine(shifts(120), composite(learn=True), k=3), shifts(300, 1)
    plain = cbr.Engine(shifts(120), composite(), k=3)
    assert cbr.evaluation.score(engine, test) > cbr.evaluation.score(plain, test) + 0.02
    importances = engine.similarity.importances
    assert importances["hour"] > 0.7 and sum(importances.values()) == pytest.approx(1)
    cbr.save(engine, tmp_path / "model.cbr")
    assert cbr.load(tmp_path / "model.cbr").similarity.importances == importances
    id = engine.retain({"hour": 23.9, "a": 0, "b": 0, "c": 0}, True)
    (match,) = (x for x in engine.retrieve({"hour": 0.1, "a": 0}, k=20) if x.id == id)
    assert match.parts["hour"] == pytest.approx(1 - 0.2 / 12)
    engine.refit()
    assert engine.similarity.importances != importances


def test_a_composite_keeps_the_weights_that_it_is_given():
    measure = composite(learn=True, weights={"c": 3, "rest": 0}).fit(shifts(120))
    assert measure.importances["a"] == 0 and measure.importances["c"] >= 0.5


def test_a_toml_model_can_learn(tmp_path):
    path = tmp_path / "model.toml"
    path.write_text('learn = true\n[attributes]\nhour = "linear"\na = "linear"\n')
    assert cbr.Engine(shifts(120), read_toml(path)).similarity.importances["hour"] > 0.7


def test_what_cannot_learn_is_refused():
    with pytest.raises(InputError, match="no weights"):
        composite(learn=True, aggregate="min")
    with pytest.raises(InputError, match="outermost"):
        Composite({"all": composite(learn=True)})


def wards(count, seed=0, classes=2):
    """The class follows a + b. Only the expert knows that `ward` matters."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(count, 4)), columns=list("abcd"))
    table["ward"] = rng.choice(["north", "south"], count)
    table["y"] = pd.qcut(table["a"] + table["b"] + rng.normal(0, 0.2, count), classes, False)
    return table, cbr.CaseBase.from_table(table, "y", kinds={"y": "category"})


@pytest.mark.parametrize(
    ("name", "classes"),
    [("additive", 2), ("linear", 2), ("snn", 2), ("neural-local", 2), ("snn", 6)],
)
def test_pairs_count_on_top_of_the_outcomes(name, classes):
    (table, cases), (fresh, test) = wards(300, 0, classes), wards(300, 1, classes)
    pairs = np.random.default_rng(2).integers(300, size=(300 * classes, 2))
    pairs = pairs[np.equal(*table["y"].to_numpy()[pairs].T)]
    alike = np.equal(*table["ward"].to_numpy()[pairs].T)
    plain = cbr.Engine(cases, name, reuse="kernel", k=15)
    measure = cbr.create("similarity", name).fit_pairs(cases, pairs[alike], pairs[~alike])
    steered = cbr.Engine(cases, measure, reuse="kernel", k=15)
    assert cbr.evaluation.score(steered, test) > cbr.evaluation.score(plain, test) - 0.06

    def heeded(engine):
        same = [fresh[x].to_numpy()[:, None] == table[x].to_numpy() for x in ("ward", "y")]
        return roc_auc_score(same[0][same[1]], engine.similarities(test).to_numpy()[same[1]])

    assert heeded(steered) > heeded(plain) + 0.1


@pytest.mark.parametrize("seed", range(3))
def test_a_few_pairs_lift_an_attribute_that_the_outcomes_ignore(seed):
    table, cases = wards(300, seed)
    y, ward = table["y"].to_numpy(), table["ward"].to_numpy()
    pairs = np.random.default_rng(2).integers(300, size=(60, 2))
    pairs = pairs[np.equal(*y[pairs].T)]
    alike = np.equal(*ward[pairs].T)
    engine = cbr.Engine(cases, Additive().fit_pairs(cases, pairs[alike], pairs[~alike]))
    found, same = engine.similarities(cases).to_numpy(), y[:, None] == y
    assert roc_auc_score((ward[:, None] == ward)[same], found[same]) > 0.9


def test_pairs_alone_on_request_and_one_kind_with_outcomes():
    table, cases = wards(60)
    alone = Linear().fit_pairs(cases, [(0, 1)], [(0, 2)], outcomes=False)
    bare = Linear().fit_pairs(table.drop(columns="y"), [(0, 1)], [(0, 2)])
    assert alone.importances == bare.importances
    assert set(list(Linear().fit_pairs(cases, [(0, 1)], None).importances)[:2]) == {"a", "b"}
    for measure in (SNN(), Additive()):
        with pytest.raises(InputError, match="at least one"):
            measure.fit_pairs(cases, [], [])


def test_additive_trains_further_against_the_kept_cases():
    (_, cases), (_, test) = wards(400), wards(400, 1)
    measure, kept = Additive(resemblance=8).fit(cases), cases.take(np.arange(12))
    before = cbr.evaluation.score(cbr.Engine(kept, measure, k=1, adapt="none"), test)
    trained = measure.fit_against(cases, kept.ids)
    after = cbr.evaluation.score(cbr.Engine(kept, trained, k=1, adapt="none"), test)
    assert after > before + 0.02
    with pytest.raises(InputError, match="at least one"):
        measure.fit_against(cases, [])
