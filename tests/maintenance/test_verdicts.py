"""What people do after a plan is drawn, or applied, outranks the plan."""

import re

import numpy as np
import pytest

import cbr
from cbr.errors import CBRWarning, InputError
from cbr.maintenance import Plan, mark, marked, select, undo, unmark


@pytest.fixture
def engine():
    x = np.random.default_rng(0).random(40)
    return cbr.Engine(cbr.CaseBase.from_table({"x": x, "y": x > 0.5}, "y"), reuse="kernel", k=9)


@pytest.fixture(params=["in memory", "from a file"])
def drawn(request, engine, tmp_path):
    def draw(**options):
        plan = select(engine, 8, **options)
        plan.write(tmp_path / "plan")
        return plan if request.param == "in memory" else Plan.read(tmp_path / "plan")

    return draw


def marks(engine):
    return set(marked(engine, "pinned")), set(marked(engine, "banned"))


def test_later_pins_and_bans_stand(engine, drawn):
    plan = drawn(keep=[0], drop=[1])
    pins = {1, plan.removed[-1]}
    bans = {0, plan.kept[-1]}
    mark(engine, pins, "pinned")
    mark(engine, bans, "banned")
    with pytest.warns(CBRWarning, match="after the plan was drawn"):
        plan.apply(engine)
    assert set(engine.cases.ids) == set(plan.kept) - bans | pins
    assert marks(engine) == (pins, bans)
    plan.undo(engine)
    assert len(engine.cases) == 40 and marks(engine) == (pins, bans)


def test_an_undated_plan_file_gives_way_to_every_mark(engine, tmp_path):
    select(engine, 8, drop=[1]).write(path := tmp_path / "plan")
    path.write_text(re.sub(r'"drawn":[\d.]+,', "", path.read_text()))
    mark(engine, 1, "pinned")
    with pytest.warns(CBRWarning):
        Plan.read(path).apply(engine)
    assert 1 in engine.cases and marks(engine) == ({1}, set())


def test_an_edit_overrules_a_mark_that_the_plan_knew(engine, drawn):
    mark(engine, 0, "pinned")
    plan = drawn()
    plan.kept.remove(0)
    plan.removed.append(0)
    plan.apply(engine)
    assert 0 in engine.archive and marks(engine) == (set(), set())


def test_lifted_marks_stay_lifted_and_a_cleared_case_is_not_banned(engine, drawn):
    mark(engine, 0, "pinned")
    mark(engine, 1, "banned")
    plan = drawn(drop=[2, 3, 4])
    unmark(engine, 0, "pinned")
    unmark(engine, 1, "banned")
    mark(engine, 2, "confirmed")
    engine.revise(3, not engine.cases[3]["y"])
    plan.apply(engine)
    assert marks(engine) == (set(), {4})
    assert cbr.storage.export(engine)["status"][1:5] == ["pruned"] * 3 + ["removed"]


def test_a_restored_case_stays(engine, drawn):
    select(engine, 10).apply(engine)
    plan = drawn(reconsider=True)
    back = next(id for id in plan.removed if id in engine.archive)
    engine.restore(back)
    with pytest.warns(CBRWarning):
        plan.apply(engine)
    assert set(engine.cases.ids) == {*plan.kept, back}


@pytest.mark.parametrize(
    "change",
    [
        lambda engine, plan: engine.retain({"x": 0.3}, False),
        lambda engine, plan: engine.remove(plan.kept[0]),
        lambda engine, plan: engine.purge(plan.kept[0]),
        lambda engine, plan: engine.update(plan.removed[0], {"x": 0.3}),
        lambda engine, plan: mark(engine, plan.kept[1:], "banned"),
    ],
)
def test_what_a_plan_cannot_follow_is_refused(engine, drawn, change):
    plan = drawn(reconsider=True)
    change(engine, plan)
    history = engine.history
    with pytest.raises(InputError, match=r"has changed|empty the class"):
        plan.apply(engine)
    assert engine.history == history


def test_a_later_k_stays(engine, drawn):
    plan = drawn()
    engine.configure(k=6)
    plan.apply(engine)
    assert engine.k == 6
    plan.undo(engine)
    assert engine.k == 6
    drawn().apply(engine)
    engine.configure(k=4)
    undo(engine)
    assert engine.k == 4


def test_undoing_leaves_later_verdicts(engine):
    select(engine, 4).apply(engine)
    mark(engine, unpinned := engine.cases.ids[0], "pinned")
    before = set(engine.cases.ids)
    select(engine, 12, reconsider=True, drop=[unpinned]).apply(engine)
    late = next(id for id in engine.cases.ids if id not in before)
    mark(engine, late, "pinned")
    engine.restore(unpinned)
    engine.remove(unpinned)
    undo(engine)
    assert set(engine.cases.ids) == before - {unpinned} | {late}
    mark(engine, banned := engine.archive.ids[-1], "banned")
    undo(engine)
    assert set(engine.archive.ids) == {unpinned, banned}
