"""A case that a person confirmed or revised decides an identical query, and sways near ones."""

import pickle

import attrs
import numpy as np
import pandas as pd
import pytest

import cbr
from cbr.cycle.inner import Change, apply_change, engine_at, state_of
from cbr.cycle.retain import WhenWrong
from cbr.errors import InputError
from cbr.estimators import CaseBasedClassifier
from cbr.maintenance import Budget, mark, marked, select, undo, unmark
from cbr.storage import migrations

QUERY = {"x": 0.9, "z": 0.5, "town": "a"}
NUDGED = QUERY | {"x": 0.902}
FAR = {"x": 0.1, "z": 0.1, "town": "b"}
RIGHT = {"class": "low", "number": -7.3, "solution": "call the plumber"}


def cases_of(kind="class", size=120):
    random = np.random.default_rng(0)
    x, z = random.random((2, size))
    outcomes = {
        "class": np.where(x > 0.5, "high", "low"),
        "number": 10 * x + z,
        "solution": [f"turn the valve to {int(4 * each)}" for each in x],
    }
    table = {"x": x, "z": z, "town": random.choice(["a", "b"], size), "y": outcomes[kind]}
    kinds = {"y": "text"} if kind == "solution" else None
    return cbr.CaseBase.from_table(table, "y", kinds=kinds)


def voting(kind="class", **settings):
    return cbr.Engine(cases_of(kind), reuse="vote", k=15, **settings)


def prune(engine, ids):
    apply_change(engine, Change("prune", ids))


def assert_decided(engine, kind="class"):
    right, queries = RIGHT[kind], [FAR, QUERY]
    for solution in (engine.solve(QUERY), engine.solutions(queries)[1]):
        assert solution.outcome == right
        assert solution.confidence >= 0.999
        assert min(solution.energies, key=solution.energies.get) == right
        assert sum(solution.probabilities.values()) == pytest.approx(1)
        (id,) = solution.corrections
        assert f"case {id} " in solution.explanation.splitlines()[1]
        assert "decides" in solution.to_dict(explain=True)["explanation"]
    assert engine.predict(queries)[1] == right
    assert engine.probabilities(queries).iloc[1].idxmax() == right
    assert engine.energies(queries).iloc[1].idxmin() == right
    if kind == "class":
        assert engine.outcome_sets(queries)[1] == solution.outcome_set() == {right}
    if kind == "number":
        assert tuple(engine.intervals(queries).iloc[1]) == solution.interval() == (right, right)


@pytest.mark.parametrize("kind", RIGHT)
@pytest.mark.parametrize("reuse", ["coat", "kernel", "vote"])
@pytest.mark.parametrize("k", [15, None])
def test_a_confirmed_case_decides_and_leaves_far_queries_alone(kind, reuse, k):
    engine = cbr.Engine(cases_of(kind), reuse=reuse, k=k)
    id = engine.retain(QUERY, RIGHT[kind])
    before = engine.solve(FAR)
    mark(engine, id, "confirmed")
    assert_decided(engine, kind)
    beside = engine.solutions([FAR, QUERY])[0]
    assert beside.to_dict(explain=True) == before.to_dict(explain=True)
    prune(engine, [id])
    assert_decided(engine, kind)
    solution = engine.solve(QUERY)
    reached = solution.outcome if kind == "number" else solution.probabilities[RIGHT[kind]]
    assert solution.baseline + sum(solution.contributions.values()) == pytest.approx(reached)
    assert next(iter(solution.contributions)) == "a correction"


@pytest.mark.parametrize("kind", RIGHT)
def test_it_holds_in_the_default_model_through_plans_refits_and_files(kind, tmp_path):
    engine = cbr.fit(cases_of(kind))
    id = engine.retain(QUERY, RIGHT[kind], confirmed=True)
    assert_decided(engine, kind)
    assert pickle.loads(pickle.dumps(engine.solve(NUDGED))).explanation
    select(engine, 20).apply(engine)
    if id in engine.cases:
        prune(engine, [id])
    engine.refit()
    assert_decided(engine, kind)
    for archive in (True, False):
        cbr.save(engine, tmp_path / f"{archive}.cbr", archive=archive)
        loaded = cbr.load(tmp_path / f"{archive}.cbr")
        assert_decided(loaded, kind)
    assert loaded.archive.ids == [id]
    with pytest.raises(InputError, match=r"without its archive|No plan"):
        undo(loaded)


def test_dask_and_the_estimators_follow_it():
    frames = pytest.importorskip("dask.dataframe")
    table = pd.DataFrame(cases_of().rows())
    estimator = CaseBasedClassifier().fit(table.drop(columns="y"), table["y"])
    estimator.engine_.retain(QUERY, "low", confirmed=True)
    queries = pd.DataFrame([QUERY])
    assert estimator.predict(queries).tolist() == ["low"]
    assert estimator.predict_proba(queries)[0, 1] >= 0.999
    lazy = cbr.dask.predict(estimator.engine_, frames.from_pandas(queries, 1))
    assert lazy.compute(scheduler="sync").tolist() == ["low"]


def test_a_retained_case_is_only_evidence():
    engine = voting()
    engine.retain(QUERY, "low")
    solution = engine.solve(QUERY)
    assert (solution.outcome, solution.corrections) == ("high", {})


@pytest.mark.parametrize("how", ["revise", "update"])
def test_a_revised_case_decides_without_a_mark_until_it_is_unmarked(how, tmp_path):
    cbr.save(voting(), tmp_path / "m.cbr")
    with cbr.connect(tmp_path / "m.cbr") as engine:
        id = engine.retain(QUERY | {"z": 0.4}, "high")
        engine.update(id, {"z": 0.5})
        assert not engine.solve(QUERY).corrections
        getattr(engine, how)(id, "low" if how == "revise" else {"y": "low"})
        assert marked(engine, "confirmed") == []
        assert_decided(cbr.load(tmp_path / "m.cbr"))
        unmark(engine, id, "confirmed")
        cbr.save(engine, tmp_path / "copy.cbr")
    for name in ("m.cbr", "copy.cbr"):
        assert cbr.load(tmp_path / name).solve(QUERY).outcome == "high"


def test_an_older_models_corrections_reach_near_queries_from_its_next_fit():
    engine = voting()
    engine.revise(engine.retain(QUERY, "high"), "low")
    state = state_of(engine)
    older = attrs.evolve(state, tags={}, model=attrs.evolve(state.model, corrections_reach=False))
    engine = engine_at(migrations.revised_cases(older))
    assert engine.predict([QUERY, NUDGED]).tolist() == ["low", "high"]
    engine.refit()
    assert engine.predict([QUERY, NUDGED]).tolist() == ["low", "low"]


def test_costs_and_abstention_do_not_overrule_it():
    engine = voting(costs={("high", "low"): 1e9}, abstain=1.0, min_familiarity=1.0)
    engine.retain(QUERY, "low", confirmed=True)
    assert_decided(engine)
    assert engine.solve(NUDGED).outcome is None


def test_it_has_no_say_when_removed_banned_or_filtered_out():
    engine = voting()
    id = engine.retain(QUERY, "low", confirmed=True)
    assert engine.solve(QUERY, where={"town": "a"}, weights={"z": 2}).outcome == "low"
    assert engine.solve(QUERY, where={"town": "b"}).outcome == "high"
    mark(engine, id, "banned")
    assert engine.solve(QUERY).outcome == "high"
    unmark(engine, id, "banned")
    engine.remove(id)
    assert engine.solve(QUERY).outcome == "high"
    engine.restore(id)
    assert_decided(engine)


def test_the_latest_of_two_corrections_decides():
    engine = voting("number")
    first = engine.retain(QUERY, 1.0, confirmed=True)
    engine.retain(QUERY, 2.0, confirmed=True)
    assert engine.solve(QUERY).outcome == 2.0
    engine.revise(first, 3.0)
    assert engine.solve(QUERY).outcome == 3.0


def test_in_a_crowd_it_is_one_strong_voice():
    engine = voting()
    id = engine.retain(QUERY, "low", confirmed=True)
    for _ in range(9):
        engine.retain(QUERY, "high")
    assert_decided(engine)
    for _ in range(11):
        engine.retain(QUERY, "high")
    solution = engine.solve(QUERY)
    assert (solution.outcome, solution.corrections) == ("high", {id: 5 / 25})
    assert "20 other cases are identical" in solution.explanation


def test_its_share_falls_with_distance_but_coat_keeps_its_counts():
    engine = voting()
    id = engine.retain(QUERY, "low", confirmed=True)
    solutions = engine.solutions([QUERY | {"x": x} for x in (0.902, 0.93, 0.96)] + [FAR])
    shares = [each.corrections.get(id, 0) for each in solutions]
    assert 1 > shares[0] > shares[1] > shares[2] > shares[3] == 0
    assert solutions[0].outcome == "low"
    assert "near the query" in solutions[0].explanation
    for each in solutions:
        assert min(each.energies, key=each.energies.get) == each.outcome
    engine.configure(reuse="coat")
    counts = engine.solve(NUDGED).energies
    unmark(engine, id, "confirmed")
    assert engine.solve(NUDGED).energies == counts


def test_confirming_every_case_does_not_make_the_nearest_decide():
    engine = voting()
    queries = pd.DataFrame(engine.cases.rows()).drop(columns="y").eval("x = x + 0.001")
    before = engine.probabilities(queries)
    mark(engine, engine.cases.ids, "confirmed")
    assert engine.probabilities(queries).equals(before)


def test_a_correction_with_few_values_is_not_near_to_everything():
    engine = voting()
    engine.retain({"town": "a"}, "low", confirmed=True)
    assert engine.solve({"town": "a"}).confidence >= 0.999
    assert engine.solve(QUERY).outcome == "high"
    assert not engine.solve({"town": ["a", "b"]}).corrections


def test_an_attribute_that_is_not_compared_need_not_be_the_same():
    engine = voting(similarity=cbr.similarity.Gower(weights={"z": 0}))
    engine.retain(QUERY | {"z": 0.1}, "low", confirmed=True)
    assert_decided(engine)


def test_nor_need_the_group_under_a_learned_measure():
    table = pd.DataFrame(cases_of().rows()).assign(owner=[f"o{i // 3}" for i in range(120)])
    cases = cbr.CaseBase.from_table(table, "y", kinds={"owner": "category"})
    engine = cbr.fit(cases, "additive", group="owner")
    id = engine.retain(QUERY | {"owner": "o1"}, "low", confirmed=True)
    for query in (QUERY, QUERY | {"owner": "o2"}):
        assert engine.solve(query).corrections == {id: 1.0}


@pytest.mark.parametrize("pruned", [False, True])
def test_a_near_number_is_adapted_and_the_adjustments_add_up(pruned):
    engine = voting("number", adapt="differences")
    id = engine.retain(QUERY, 20.0, confirmed=True)
    prune(engine, [id] * pruned)
    for query in (QUERY, QUERY | {"x": 0.91}):
        solution = engine.solve(query)
        first, *_ = grid = solution.adjustments
        assert first.match.id == id
        assert first.adjusted == pytest.approx(20 + 10 * (query["x"] - 0.9), abs=0.02)
        assert first.adjusted == pytest.approx(first.stored + sum(first.changes.values()))
        assert sum(x.weight * x.adjusted for x in grid) == pytest.approx(solution.outcome)
        moved = sum(solution.contributions.values())
        assert solution.baseline + moved == pytest.approx(solution.outcome)


def test_the_grid_of_a_class_starts_with_the_correction():
    engine = cbr.fit(cases_of())
    id = engine.retain(QUERY, "low", confirmed=True)
    prune(engine, [id])
    for solution in engine.solutions([QUERY, NUDGED]):
        first, *_ = grid = solution.adjustments
        assert (first.match.id, first.stored, first.changes) == (id, 1, {})
        total = sum(each.weight * each.adjusted for each in grid)
        assert total == pytest.approx(solution.probabilities["low"])


def test_an_interval_reaches_the_correction_that_sways_it():
    engine = cbr.fit(cases_of("number"))
    engine.retain(QUERY, 50.0, confirmed=True)
    solution = engine.solve(NUDGED)
    low, high = solution.interval(0.95)
    assert low < 10 < solution.outcome < 50 <= high


def test_a_pruned_case_that_is_corrected_to_a_new_class_is_restored():
    engine = voting()
    id = engine.retain(QUERY, "high")
    prune(engine, [id])
    engine.revise(id, "odd")
    assert id in engine.cases
    assert engine.solve(QUERY).outcome == "odd"


def test_no_policy_loses_a_confirmed_case():
    engine = voting(retain=WhenWrong())
    assert engine.retain(QUERY, "high") is None
    id = engine.retain(QUERY, "high", confirmed=True)
    assert engine.archive.ids == marked(engine, "confirmed") == [id]
    engine = cbr.Engine(cases_of(size=30), reuse="vote", k=9, retain=Budget(30))
    engine.retain(QUERY, "low", confirmed=True)
    for row in cases_of(size=40).rows():
        engine.retain(row)
    assert len(engine.cases) == 30
    assert_decided(engine)


def test_a_plain_retain_keeps_the_index_of_corrections():
    engine = voting()
    engine.retain(QUERY, "low", confirmed=True)
    engine.solve(FAR)
    held = state_of(engine).index.cache["corrections"][-1]
    engine.retain(FAR, "new")
    assert_decided(engine)
    assert state_of(engine).index.cache["corrections"][-1] is held


def test_reconsider_searches_the_pruned_cases_but_not_the_removed():
    engine = voting()
    best = [match.id for match in engine.retrieve(QUERY, 4)]
    prune(engine, best[:2])
    engine.remove(best[2])
    assert engine.retrieve(QUERY)[0].id == best[3]
    assert [x.id for x in engine.retrieve(QUERY, 3, reconsider=True)] == [*best[:2], best[3]]
    new = engine.retain(QUERY, "high")
    (found,) = engine.retrieve_many([QUERY], 2, where={"town": "a"}, reconsider=True)
    assert [match.id for match in found] == [new, best[0]]
