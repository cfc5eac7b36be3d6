"""A model that changes while in use: update, add_column, configure, tags and keys."""

import copy
import datetime as dt
from contextlib import nullcontext

import pytest

import cbr
from cbr import registry
from cbr.cycle.inner import apply_change, state_of
from cbr.cycle.state.snapshot import Change
from cbr.errors import InputError
from cbr.similarity import Composite
from cbr.storage import export
from tests.storage.make_fixtures import ARGUMENTS, PLAIN, cases_of, situations

QUERY = {"x": 4.0, "wood": "oak"}


def test_an_update_is_stored_found_and_told_in_the_history(live, other, path):
    live.remove(5)
    live.update(0, {"x": 20, "wood": "oak", "y": "c"})
    live.update(5, {"wood": None})
    live.update(1, {"x": 2})
    for engine in (live, other, cbr.load(path)):
        assert engine.cases.ids == [0, 1, 2, 3, 4]
        assert engine.retrieve({"x": 19})[0].case == {"x": 20, "wood": "oak", "y": "c"}
        assert engine.archive[5] == {"x": 9, "wood": None, "y": "b"}
        assert [event[1:] for event in engine.history[1:]] == [
            ("update", (0,), {"from": {"x": 1, "y": "a"}, "to": {"x": 20, "y": "c"}}),
            ("update", (5,), {"from": {"wood": "fir"}, "to": {"wood": None}}),
        ]


@pytest.mark.parametrize("similarity", registry.BUILT_IN["similarity"])
def test_changes_keep_the_fit_and_answer_as_a_fresh_engine_with_it(similarity, tmp_path):
    measure = cbr.create("similarity", similarity, **ARGUMENTS.get(similarity, {}))
    columns = PLAIN | {"note": "note"} if similarity == "text" else PLAIN
    engine, queries = (
        cbr.Engine(cases_of(columns), measure, reuse="coat", k=5),
        situations(columns, 5, seed=3),
    )
    engine.predict(queries)
    before = engine.similarities(queries)
    engine.remove(7)
    engine.add_column("price", "number")
    assert engine.similarities(queries).to_numpy() == pytest.approx(before.drop(columns=7).values)
    engine.update(3, {"length": 11, "wood": "yew", "price": 5})
    cbr.save(engine, tmp_path / "m.cbr")
    expected = cbr.Engine(engine.cases, engine.similarity, reuse="coat", k=5).energies(queries)
    assert engine.energies(queries).equals(expected)
    assert cbr.load(tmp_path / "m.cbr").energies(queries).equals(expected)


@pytest.mark.parametrize("similarity", ["weights", "linear", "forest", "additive", "mass"])
def test_an_engine_starts_empty_with_a_learned_measure(similarity, tmp_path):
    cases = cbr.CaseBase.from_table([], "y", kinds={"x": "number", "y": "category"})
    cbr.save(cbr.Engine(cases, similarity), path := tmp_path / "m.cbr")
    for x, y in [(1, "a"), (2, "a"), (8, "b"), (9, "b")]:
        with cbr.connect(path) as live:
            live.retain({"x": x}, y)
            assert live.solve({"x": 1}).outcome in ("a", "b")
    assert registry.name_of(cbr.load(path).similarity) == similarity
    with pytest.raises(InputError, match="cannot be learnt"):
        cbr.Engine(cbr.CaseBase.from_table({"x": [1], "y": ["a"]}, "y"), similarity)


@pytest.mark.parametrize(
    "similarity", ["gower", Composite({"shape": "cosine"})], ids=["gower", "composite"]
)
@pytest.mark.parametrize("bad", [[1.0, 0.0], [1.0, 0.0, 0.0, 2.0]], ids=["short", "long"])
def test_a_bad_vector_is_refused_however_often_it_is_tried(similarity, bad, tmp_path):
    table = {"shape": [[1.5, 0, 0], [0, 1.5, 0], [0, 0, 1.5]], "y": ["a", "b", "c"]}
    cbr.save(cbr.Engine(cbr.CaseBase.from_table(table, "y"), similarity), path := tmp_path / "m")
    with cbr.connect(path) as live:
        for engine in (live, live, copy.deepcopy(live)):
            with pytest.raises(InputError, match="shape"):
                engine.retain({"shape": bad}, "d")
            with pytest.raises(InputError, match="shape"):
                engine.update(0, {"shape": bad})
        live.retain({"shape": [0, 2, 2]}, "d")
    assert cbr.load(path).retrieve({"shape": [0, 2, 2]})[0].id == 3


def test_an_update_leaves_the_other_columns_to_the_bit():
    table = {"when": [dt.datetime(2021, 3, 4, 5, 6, 7, 891011), None], "x": [1, 2]}
    engine = cbr.Engine(cbr.CaseBase.from_table(table))
    engine.update(0, {"x": 3})
    assert engine.history[0].detail == {"from": {"x": 1}, "to": {"x": 3}}


def test_a_new_column_is_compared_and_seen_by_others(live, other, path):
    live.remove(0)
    with live.transaction():
        live.add_column("garden", "boolean")
        live.add_column("age", "number", values={1: 10, 2: 30})
        id = live.retain({"x": 2.0, "wood": "oak", "garden": True}, "a")
        assert "garden" not in other.cases.kinds
    other.update(1, {"garden": False})
    for engine in (live, other, cbr.load(path)):
        assert engine.retrieve({"x": 2.0, "garden": True})[0].id == id
        assert engine.retrieve({"age": 15})[0].parts == {"age": 0.75}
        assert engine.archive[0]["garden"] is None
        assert engine.history[1][1:] == ("add_column", (), {"column": "garden", "kind": "boolean"})


def test_settings_change_as_if_given_at_the_start(live, other, engine):
    settings = {"k": 3, "abstain": 0.6, "similarity": "euclidean", "reuse": "vote"}
    live.configure(**settings)
    expected = cbr.Engine(engine.cases, **settings).solve(QUERY)
    found = other.solve(QUERY)
    assert (found.outcome, found.probabilities) == (expected.outcome, expected.probabilities)
    was = {"k": 25, "abstain": None, "similarity": "gower", "reuse": "coat"}
    assert other.history[-1][1:] == ("configure", (), {"from": was, "to": settings})


def test_a_setting_leaves_the_rest_of_the_fit_alone(engine):
    engine.retain({"x": 100, "wood": "oak"}, "b")
    before = engine.solve(QUERY).probabilities, engine.similarities([QUERY])
    engine.configure(abstain=1.0, retain="when-wrong")
    assert engine.solve(QUERY).outcome is None
    assert engine.solve(QUERY).probabilities == before[0]
    engine.configure(k="auto")
    assert engine.similarities([QUERY]).equals(before[1])


def test_fitting_an_engine_s_similarity_again_does_not_reach_the_engine(engine):
    before, measure = engine.similarities([QUERY]), engine.similarity
    measure.fit({"x": [0, 1000], "wood": ["oak", "elm"]})
    assert engine.similarities([QUERY]).equals(before)
    engine.configure(similarity=measure)
    assert engine.retrieve({"x": 109})[0].similarity == pytest.approx(0.9)


@pytest.mark.filterwarnings("error:The model has only")
@pytest.mark.parametrize("archive", [True, False])
def test_a_small_model_keeps_what_it_learnt_from_all_the_cases(archive, tmp_path):
    small, queries = cbr.fit(cases_of(PLAIN), max_cases=9), situations(PLAIN, 9, seed=4)
    small.outcome_sets(queries)
    cbr.save(small, path := tmp_path / "m", archive=archive)

    def trust():
        engine = cbr.load(path)
        sets = list(engine.outcome_sets(queries, level=0.7))
        return engine.probabilities(queries).to_numpy().tolist(), sets

    before = trust()
    with cbr.connect(path) as live:
        live.add_column("garden", "boolean")
        live.configure(abstain=0.1)
        assert trust() == before
        live.configure(costs={("burn", "floor"): 5})
        # A set also holds the answer, which is now the one of least cost.
        sets = [each | {x} for each, x in zip(before[1], live.predict(queries), strict=True)]
        assert trust() == (before[0], sets)
        with nullcontext() if archive else pytest.warns(cbr.CBRWarning, match="only the 9 cases"):
            live.configure(k=2)


def test_a_setting_cannot_be_assigned_to(engine):
    for name in ("abstain", "adapt", "k"):
        with pytest.raises(AttributeError, match="configure"):
            setattr(engine, name, 1)


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        (lambda e: e.update(9, {"x": 1}), cbr.UnknownId, "id 9"),
        (lambda e: e.update(0, {"wod": "elm"}), InputError, "'wood'"),
        (lambda e: e.update(0, {"wood": "yew", "x": "wide"}), InputError, "'x'"),
        (lambda e: e.update(0, {"y": None}), InputError, "outcome is missing"),
        (lambda e: e.update(0, {"x": None, "wood": None}), InputError, "no known attribute"),
        (lambda e: e.update(0, 5), InputError, "mapping"),
        (lambda e: e.add_column("y", "number"), InputError, "already"),
        (lambda e: e.add_column(3, "number"), InputError, "must be text"),
        (lambda e: e.add_column("z", "numbr"), InputError, "'number'"),
        (lambda e: e.add_column("z", None), InputError, "kind of 'z'"),
        (lambda e: e.add_column("z", "ordinal"), InputError, "levels"),
        (lambda e: e.add_column("z", "number", values={0: "wide"}), InputError, "'z'"),
        (lambda e: e.add_column("z", "number", values={9: 1}), cbr.UnknownId, "id 9"),
        (lambda e: e.configure(k=0), InputError, "k must"),
        (lambda e: e.configure(k=2, abstain=2), InputError, "abstain"),
        (lambda e: e.configure(abstan=0.5), InputError, "'abstain'"),
        (lambda e: e.configure(adapt="differences"), InputError, "Adaptation"),
        (lambda e: e.configure(similarity=Composite({"z": "linear"})), InputError, "'z'"),
        (lambda e: e.configure(similarity=lambda a, b: 1.0), InputError, "not registered"),
        (lambda e: e.retain({"x": 1}, "a", id=0), cbr.DuplicateId, "id 0"),
        (lambda e: e.retain({"x": 1}, "a", key=""), InputError, "key"),
        (lambda e: e.revise("0", "b"), cbr.UnknownId, "id '0'"),
    ],
)
def test_a_bad_change_names_its_cause_and_leaves_nothing(live, path, change, error, cause):
    before = path.read_bytes(), live.solve(QUERY).probabilities
    with pytest.raises(error, match=cause):
        change(live)
    assert (path.read_bytes(), live.solve(QUERY).probabilities) == before
    assert not live.history


def test_a_purge_erases_former_values_too(tmp_path):
    table = {"x": [0, 5, 73519.25], "wood": ["oak", "oak", "zebrano"]}
    cbr.save(cbr.Engine(cbr.CaseBase.from_table(table)), path := tmp_path / "m.cbr")
    with cbr.connect(path) as live:
        live.update(2, {"x": 6, "wood": "elm"})
        live.purge(2)
    assert b"zebrano" not in path.read_bytes() and b"73519" not in path.read_bytes()


def test_a_key_makes_a_retain_happen_once(live, other, path):
    id = live.retain(QUERY, "a", key="order-1")
    assert other.retain(QUERY, "a", key="order-1") == id
    live.update(id, {"x": 5})
    live.add_column("garden", "boolean")
    assert cbr.load(path).retain(QUERY, "a", key="order-1") == id
    for options in ({"outcome": "b"}, {"outcome": "a", "id": 70}):
        with pytest.raises(cbr.DuplicateId, match="another case"):
            other.retain(QUERY, key="order-1", **options)
    live.purge(id)
    with pytest.raises(cbr.DuplicateId, match="purged"):
        other.retain(QUERY, "a", key="order-1")
    assert len(export(other)["x"]) == 6


def test_tags_are_stored_and_go_with_a_purged_case(live, other, path):
    apply_change(live, Change("tag", [0, 1, 2], detail={"name": "pinned"}))
    apply_change(live, Change("untag", [1], detail={"name": "pinned"}))
    assert state_of(other).tags == {"pinned": {0, 2}}
    live.purge(0)
    assert state_of(cbr.load(path)).tags == {"pinned": {2}}
    with pytest.raises(cbr.UnknownId):
        apply_change(live, Change("tag", [0], detail={"name": "pinned"}))
