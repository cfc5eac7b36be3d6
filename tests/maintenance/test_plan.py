import pickle
import subprocess
import sys

import numpy as np
import pytest

import cbr
from cbr.errors import InputError
from cbr.maintenance import Plan, select
from cbr.maintenance.plans import plan as plan_module
from cbr.maintenance.plans import plan_file

ODD_IDS = [7, "8", -1, 'a "b" # c', "two\nlines\u2028", "---", " é ", "keep 3", "\ud800", 2**70]


def table(size=60):
    x = np.linspace(0, 1, size).tolist()
    return {"x": x, "y": ["low" if each < 0.5 else "high" for each in x]}


def engine_of(columns, **options):
    cases = cbr.CaseBase.from_table(columns, "y", id="id" if "id" in columns else None)
    return cbr.Engine(cases, **options)


@pytest.fixture
def written(tmp_path):
    engine = engine_of(table())
    plan = select(engine, 4, keep=[0], drop=[1])
    plan.write(tmp_path / "plan.txt")
    return engine, plan, tmp_path / "plan.txt"


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def test_each_removal_has_its_reason():
    columns = table()
    columns["x"][3], columns["y"][10] = columns["x"][2], "high"
    plan = select(engine_of(columns), 3, method=lambda *_: [2, 20, 59], drop=[5])
    assert list(plan.reasons) == plan.removed
    assert plan.reasons[5].startswith("Dropped")
    assert plan.reasons[3] == "Duplicate: case 2 is the same, and is kept."
    assert plan.reasons[10] == "Suspect: its outcome is 'high', but similar cases point to 'low'."
    assert plan.reasons[58] == (
        "Redundant: the kept cases answer 'high' without it. "
        "The nearest is case 59, at similarity 0.983."
    )
    assert plan.reasons[33].startswith("Not covered: its outcome is 'high', but the kept cases")


def test_reasons_for_numbers():
    x = np.linspace(0, 1, 60)
    y = 10 * x
    y[30] = 50
    reasons = select(engine_of({"x": x, "y": y}), 10, method=lambda *_: range(1, 60, 6)).reasons
    assert reasons[30].startswith("Suspect: its outcome is 50,")
    assert reasons[14].startswith("Redundant")


def test_reasons_cost_nothing_until_read(monkeypatch):
    calls = []
    monkeypatch.setattr(plan_module, "explain", lambda *_: calls.append(1) or {})
    engine = engine_of(table())
    plan = select(engine, 4)
    plan.apply(engine)
    assert not calls
    assert plan.reasons and plan.reasons and len(calls) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_any_id_survives_the_file_and_an_editor(tmp_path, encoding):
    engine, path = engine_of(table(10) | {"id": ODD_IDS}), tmp_path / "plan"
    plan = select(engine, 3)
    plan.write(path)
    path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    again = Plan.read(path)
    assert (again.kept, again.removed, again.k) == (plan.kept, plan.removed, plan.k)
    assert again.reasons == plan.reasons and again.curve.empty
    again.apply(engine)
    assert engine.cases.ids == plan.kept


def test_a_curve_that_was_read_is_written(tmp_path):
    plan = select(engine_of(table()), 4, method="random")
    curve = plan.curve
    plan.write(tmp_path / "plan")
    assert Plan.read(tmp_path / "plan").curve.equals(curve)


def test_an_edit_is_honoured(written):
    engine, plan, path = written
    edit(path, "remove  1 ", "KEEP 1 ")
    edit(path, "keep    0\n", "remove 0\n")
    edited = Plan.read(path)
    assert edited.reasons[0] == "Removed by hand."
    edited.apply(engine)
    assert engine.cases.ids == [1, *plan.kept[1:]] and engine.k == edited.k


def test_k_is_validated_again_after_an_edit():
    random = np.random.default_rng(0)
    x = random.random(200)
    engine = engine_of({"x": x, "y": (x > 0.5) ^ (random.random(200) < 0.25)})
    plan = select(engine, 2, method="random")
    assert plan.k in (1, None)
    plan.kept, plan.removed = plan.kept + plan.removed, []
    plan.apply(engine)
    assert engine.k == plan.k == select(engine, 1.0, method="random").k
    plan.undo(engine)
    plan.kept, plan.removed = plan.kept[:2], plan.kept[2:]
    plan.apply(engine)
    assert engine.k in (1, None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("keep    0\n", "", r"neither keeps nor removes these cases: \[0\]"),
        ("keep    0\n", "keep 0\nremove 0\n", "line 5: The case 0 is on line 4 too"),
        ("keep    0\n", "keep 0\nkeep 99\n", "line 5: The base has no case 99"),
        ("keep    0\n", 'keep "0"\n', "line 4: The base has no case '0'"),
        ("keep    0\n", "kepp 0\n", "line 4: Unknown action 'kepp'. Did you mean 'keep'"),
        ("keep    0\n", "keep 0 1\n", "line 4: Expected keep or remove"),
        ("keep    0\n", "keep 00\n", "line 4: Expected keep or remove"),
        ("\n---\n", "\n", "not a whole plan"),
        ('"format":3', '"format":4', "needs a newer cbr"),
        ('"ids":[0,', '"ids":[[0],', "damaged"),
        ('"groups":[0,', '"groups":[', "damaged"),
        ('"before":[25,', '"before":[-1,', "damaged"),
        ("}\n", "", "damaged"),
    ],
)
def test_a_bad_edit_is_refused_by_name(written, old, new, message):
    edit(written[2], old, new)
    with pytest.raises(InputError, match=message):
        Plan.read(written[2])


def test_an_edit_may_not_empty_a_class(written):
    _, plan, path = written
    for id in plan.kept:
        if id >= 30:
            edit(path, f"keep    {id}\n", f"remove {id}\n")
    with pytest.raises(InputError, match="empty the class 'high'"):
        Plan.read(path)


def test_an_edit_in_memory_is_checked_too(written):
    engine, plan, path = written
    before = path.read_bytes()
    plan.kept.append(1)
    for act in (lambda: plan.apply(engine), lambda: plan.write(path)):
        with pytest.raises(InputError, match="the case 1 2 times"):
            act()
    assert len(engine.cases) == 60 and path.read_bytes() == before


def test_a_file_that_is_no_plan(tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        Plan.read(tmp_path / "absent")
    (tmp_path / "binary").write_bytes(b"\x80\x81")
    with pytest.raises(InputError, match="as UTF-8"), pytest.warns(cbr.CBRWarning):
        plan_file.read(tmp_path / "binary")


@pytest.mark.parametrize(
    "change",
    [lambda e: e.retain({"x": 2}, "high"), lambda e: e.update(3, {"x": 5}), lambda e: e.remove(3)],
)
def test_a_changed_base_is_refused(written, change):
    engine, _, path = written
    change(engine)
    ids = engine.cases.ids
    with pytest.raises(InputError, match="has changed"):
        Plan.read(path).apply(engine)
    assert engine.cases.ids == ids


def test_undo_in_another_process(written, tmp_path):
    engine, plan, path = written
    expected = engine.probabilities({"x": [0.48]})
    plan.apply(engine)
    model = tmp_path / "model.cbr"
    cbr.save(engine, model)
    code = "import cbr, sys; cbr.maintenance.Plan.read(sys.argv[1]).undo(cbr.connect(sys.argv[2]))"
    subprocess.run([sys.executable, "-c", code, path, model], check=True)
    back = cbr.load(model)
    assert back.cases.ids == list(range(60)) and back.k == 25
    assert back.probabilities({"x": [0.48]}).equals(expected)


def test_undo_does_not_restore_what_was_removed_by_hand(written):
    engine, plan, _ = written
    engine.remove(1)
    with pytest.raises(InputError, match="not applied"):
        plan.undo(engine)


def test_a_plan_pickles():
    engine = engine_of(table())
    plan = select(engine, 4, method="random")
    copy = pickle.loads(pickle.dumps(plan))
    assert copy.reasons == plan.reasons and copy.curve.equals(plan.curve)
    copy.apply(engine)
    assert engine.cases.ids == plan.kept
    pickle.loads(pickle.dumps(copy)).undo(engine)
    assert len(engine.cases) == 60


def test_a_dropped_case_teaches_no_refit_and_comes_back_on_undo(tmp_path):
    engine = engine_of({"x": [0, 1, 2, 7, 8, 9, 500], "y": list("aaabbba")})
    select(engine, 2, drop=[6]).write(tmp_path / "plan.txt")
    plan = Plan.read(tmp_path / "plan.txt")
    plan.apply(engine)
    engine.refit()
    assert engine.similarity.spreads == {"x": 9}
    plan.undo(engine)
    assert engine.cases.ids == list(range(7))
