import numpy as np
import pytest

import cbr
from cbr.errors import InputError
from cbr.maintenance import Plan, mark, marked, select, undo, unmark, validate


def noisy(size=300, seed=0):
    random = np.random.default_rng(seed)
    u, v = random.random((2, size))
    y = np.where((np.sin(6 * u) / 3 + 0.5 > v) ^ (random.random(size) < 0.08), "low", "high")
    return cbr.CaseBase.from_table({"u": u, "v": v, "y": y}, "y")


def flip(engine, id):
    (row,) = (part[id] for part in (engine.cases, engine.archive) if id in part)
    engine.revise(id, "low" if row["y"] == "high" else "high")


def reloaded(engine, tmp_path):
    cbr.save(engine, tmp_path / "model.cbr")
    return cbr.load(tmp_path / "model.cbr")


def test_pins_and_bans_are_stored_and_steer_later_plans(tmp_path):
    engine = cbr.Engine(noisy(80), reuse="kernel")
    select(engine, 20, keep=[3, 4], drop=[5]).apply(engine)
    banned = engine.cases.ids[-1]
    mark(engine, banned, "banned")
    engine = reloaded(engine, tmp_path)
    assert (marked(engine, "pinned"), marked(engine, "banned")) == ([3, 4], [5, banned])
    plan = select(engine, 4)
    assert {3, 4} <= set(plan.kept) and plan.reasons[banned].startswith("Dropped")
    select(engine, 4, drop=[3]).apply(engine)
    assert (marked(engine, "pinned"), marked(engine, "banned")) == ([4], [3, 5, banned])
    undo(engine)
    assert (marked(engine, "pinned"), marked(engine, "banned")) == ([3, 4], [5, banned])


def test_a_pin_lifts_a_ban_and_bad_marks_change_nothing():
    engine = cbr.Engine(noisy(10))
    mark(engine, [1, 2], "banned")
    mark(engine, 2, "pinned")
    unmark(engine, [1, 7], "banned")
    events = len(engine.history)
    mark(engine, 2, "pinned")
    with pytest.raises(InputError, match="Did you mean 'pinned'"):
        mark(engine, 1, "pined")
    with pytest.raises(cbr.UnknownId):
        unmark(engine, [2, 99], "pinned")
    assert (marked(engine, "pinned"), marked(engine, "banned")) == ([2], [])
    assert len(engine.history) == events


def test_a_corrected_outcome_does_not_void_a_plan(tmp_path):
    engine = cbr.Engine(noisy(80), reuse="kernel")
    select(engine, 10).write(tmp_path / "plan")
    plan = Plan.read(tmp_path / "plan")
    engine.revise(plan.removed[0], "other")
    with pytest.raises(InputError, match="empty the class 'other'"):
        plan.apply(engine)
    engine.revise(plan.removed[0], "low")
    flip(engine, plan.kept[0])
    plan.apply(engine)
    assert engine.cases.ids == plan.kept


@pytest.mark.parametrize("reuse", ["coat", "kernel"])
def test_one_correction_changes_few_kept_cases(reuse):
    engine = cbr.Engine(noisy(600), reuse=reuse)
    first = select(engine, 100)
    flip(engine, first.kept[7])
    second = select(engine, 100, start=first)
    assert len(second.kept) == 100 and len(set(first.kept) - set(second.kept)) <= 2
    assert select(engine, 100, start=first).kept == second.kept
    second.apply(engine)
    flip(engine, second.removed[0])
    third = select(engine, 100, reconsider=True)
    assert len(third.kept) == 100 and len(set(second.kept) - set(third.kept)) <= 2


def test_a_start_is_grown_or_cut():
    engine = cbr.Engine(noisy(), reuse="kernel")
    plan = select(engine, 30)
    assert set(select(engine, 20, start=plan).kept) < set(plan.kept)
    assert len(set(plan.kept) - set(select(engine, 40, start=plan.kept).kept)) <= 1


def test_pruned_cases_come_back_and_each_plan_is_undone_in_turn(tmp_path):
    engine, fresh = cbr.Engine(noisy(120), reuse="kernel", k=13), noisy(20, 1)
    stages = []
    for size in (10, 25):
        stages.append((engine.cases.ids, engine.k))
        pins = engine.archive.ids[:1]
        select(engine, size, reconsider=True, keep=pins, drop=engine.archive.ids[1:2]).write(
            tmp_path / "plan"
        )
        Plan.read(tmp_path / "plan").apply(engine)
        assert len(engine.cases) == size and set(pins) <= set(engine.cases.ids)
    engine = reloaded(engine, tmp_path)
    for stage in reversed(stages):
        undo(engine)
        assert (engine.cases.ids, engine.k) == stage
    whole = cbr.Engine(noisy(120), reuse="kernel", k=13)
    assert engine.probabilities(fresh).equals(whole.probabilities(fresh))
    with pytest.raises(InputError, match="none to undo"):
        undo(engine)


def test_a_plan_is_not_undone_without_the_archive(tmp_path):
    cbr.save(cbr.fit(noisy(60), reuse="kernel", max_cases=8), tmp_path / "m.cbr", archive=False)
    engine = cbr.load(tmp_path / "m.cbr")
    with pytest.raises(InputError, match="undo"):
        undo(engine)


def test_validation_repeats_the_selection_on_unseen_cases():
    random = np.random.default_rng(0)
    chance = cbr.CaseBase.from_table({"x": random.random(200), "y": random.random(200) < 0.5}, "y")
    found = validate(cbr.fit(chance, reuse="kernel", max_cases=20))
    assert found.size == 20 and found.score == pytest.approx(0.5, abs=0.1)
    engine = cbr.Engine(noisy(100), reuse="kernel")
    plan = select(engine, 6, method="k-medoids")
    assert validate(engine, plan).score == pytest.approx(plan.curve[6])
    assert validate(engine).size == 80


def test_the_costs_and_the_floor_of_the_engine_are_honoured():
    random = np.random.default_rng(0)
    rare = random.random(3400) < 0.06
    everything = cbr.CaseBase.from_table({"x": random.normal(1.5 * rare), "y": rare}, "y")
    cases, fresh = everything.take(np.arange(400)), everything.take(np.arange(400, 3400))
    engine = cbr.Engine(cases, reuse="kernel", costs={(True, False): 15}, floor=5)
    select(engine, 20).apply(engine)
    assert sum(engine.cases.columns()["y"]) >= 5
    answers, truth = engine.predict(fresh), rare[400:]
    assert (15 * (truth & ~answers) + (answers & ~truth)).mean() < 0.6
    # The costs are applied once, so the probabilities stay honest.
    assert engine.probabilities(fresh)[True].mean() == pytest.approx(truth.mean(), abs=0.04)
