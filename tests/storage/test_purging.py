"""A purged value that lives on in what was fitted."""

import pytest

import cbr
from cbr import registry
from cbr.similarity import Composite, local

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


def test_a_fit_that_holds_no_such_value_stays():
    shifted, shared = cbr.Engine(cases_with(SECRET, least=1)), cbr.Engine(cases_with(SECRET))
    shared.retain({"pay": SECRET}, "b")
    short = cbr.Engine(cases_with(99.5))
    named = short.retain({"wood": "pay"}, "a")
    for engine, id in ((shifted, 5), (shared, 5), (short, 5), (short, named)):
        measure = engine.similarity
        engine.purge(id)
        assert engine.similarity is measure


def test_purging_everything_starts_afresh():
    engine = cbr.Engine(cases_with(SECRET))
    engine.purge(engine.cases.ids)
    for pay in (1, 5):
        engine.retain({"pay": pay}, "a")
    assert engine.similarity.spreads == {"pay": 4}


def test_a_purge_succeeds_though_nothing_can_be_learnt():
    engine = cbr.Engine(cases_with(SECRET), "weights")
    with pytest.warns(cbr.CBRWarning, match="holds a purged value"):
        engine.purge([3, 4, 5])
    assert engine.cases.ids == [0, 1, 2]
