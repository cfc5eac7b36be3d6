"""What a release stored opens whole, answers as it did, and can be changed."""

import json
import shutil

import numpy as np
import pytest

import cbr
from cbr import codec
from cbr.maintenance import Plan
from cbr.similarity import read_toml
from tests.storage.make_fixtures import (
    FEW,
    FIXTURES,
    RECEIPTS,
    answers,
    contents,
    settings,
    situations,
    track_record,
    trust,
    uncovered,
)


def each(suffix):
    files = sorted(FIXTURES.glob(f"*/*{suffix}"))
    return pytest.mark.parametrize("path", files, ids=lambda p: f"{p.parent.name}/{p.stem}")


def expected_of(path):
    return json.loads(path.with_suffix(".json").read_text())


def check_same(now, then, name):
    now, then = np.array(now), np.array(then)
    if then.dtype.kind == "f":
        np.testing.assert_allclose(now, then, rtol=1e-5, atol=1e-6, err_msg=name)
    else:
        assert now.tolist() == then.tolist(), name


def check_answers(engine, expected, names=None):
    """The release that wrote format 1 broke a tie at the k-th place by the order of the rows."""
    found = answers(engine, codec.decode(expected["queries"]))
    for name in names or expected["answers"]:
        every = name == "similarities" or "settings" in expected
        rows = slice(None) if every else expected["untied"]
        check_same(np.array(found[name])[rows], np.array(expected["answers"][name])[rows], name)


def check_trust(engine, expected):
    found = trust(engine, codec.decode(expected["queries"]))
    for name, then in expected["trust"].items():
        if name == "outcome_sets":
            assert found[name] == then
        else:
            check_same(found[name], then, name)


@each(".cbr")
def test_a_stored_model_opens_whole_and_answers_the_same(path, tmp_path):
    expected, before = expected_of(path), path.read_bytes()
    engine = cbr.load(path)
    cbr.save(cbr.load(path), tmp_path / "again.cbr")
    again = cbr.load(tmp_path / "again.cbr")
    for opened in (engine, again):
        assert contents(opened) == expected["contents"]
        check_answers(opened, expected)
        if "trust" in expected:
            check_trust(opened, expected)
        if "track_record" in expected:
            check_same(track_record(opened), expected["track_record"], "track record")
    assert settings(again) == settings(engine)
    if "settings" in expected:
        assert settings(engine) == expected["settings"]
    assert repr(again.similarity) == repr(engine.similarity)
    assert repr(again.reuse) == repr(engine.reuse)
    assert path.read_bytes() == before


@each(".cbr")
def test_a_stored_model_is_changed_live_and_reopened(path, tmp_path):
    copy, queries = shutil.copy(path, tmp_path), codec.decode(expected_of(path)["queries"])
    twin = cbr.load(path)
    first, second, third = twin.cases.ids[:3]
    column = twin.cases.schema.outcome
    outcome = {column.name: twin.cases[first][column.name]} if column else {}
    with cbr.connect(copy) as live:
        for engine in (live, twin):
            if column:
                engine.revise(second, outcome[column.name])
            engine.remove(third)
            engine.retain(queries[0] | outcome)
    again = cbr.load(copy)
    assert contents(again) | {"history": 0} == contents(twin) | {"history": 0}
    assert [event[1:] for event in again.history] == [event[1:] for event in twin.history]
    assert outcome.items() <= again.cases[second].items() and third in again.archive
    assert answers(again, queries) == answers(twin, queries)


@pytest.mark.parametrize("key", RECEIPTS)
def test_a_stored_receipt_makes_a_repeated_retain_harmless(key):
    engine = cbr.load(FIXTURES / "format-2/edited.cbr")
    before = contents(engine)
    assert engine.retain(*RECEIPTS[key], id=key, key=key) == key
    with pytest.raises(cbr.DuplicateId):
        engine.retain({"length": 1}, "burn", key=key)
    assert contents(engine) == before


def test_a_stored_model_that_started_empty_goes_on_to_learn_its_measure():
    engine = cbr.load(FIXTURES / "format-2/started-empty.cbr")
    for case in situations(FEW, 3, seed=3):
        engine.retain(case, "fence")
    assert isinstance(engine.similarity, cbr.learning.Additive)


@pytest.mark.parametrize(
    ("name", "result"),
    [("format-1/gower.plan", "planned"), ("format-2/marks.plan", "marks-planned")],
)
def test_a_stored_plan_is_applied_and_undone(name, result):
    path = FIXTURES / name
    engine, plan = cbr.load(path.with_suffix(".cbr")), Plan.read(path)
    plan.apply(engine)
    expected = expected_of(path.with_stem(result))
    assert contents(engine) | {"history": 0} == expected["contents"] | {"history": 0}
    check_answers(engine, expected)
    if "settings" in expected:
        assert settings(engine) == expected["settings"]
    plan.undo(engine)
    check_answers(engine, expected_of(path))


def test_a_plan_that_a_release_applied_is_undone_from_the_history():
    engine = cbr.load(FIXTURES / "format-2/marks-planned.cbr")
    cbr.maintenance.undo(engine)
    expected = expected_of(FIXTURES / "format-2/marks.cbr")
    check_answers(engine, expected)
    assert settings(engine) == expected["settings"]


@each(".toml")
def test_a_stored_toml_model_compares_as_it_did(path):
    engine = cbr.Engine(cbr.load(path.with_suffix(".cbr")).cases, read_toml(path), k=9)
    check_answers(engine, expected_of(path), ["similarities"])


@pytest.mark.parametrize("kind", ["similarity", "local", "energy", "adapt"])
def test_every_built_in_has_a_fixture(kind):
    assert not uncovered(kind), "Run tests/storage/make_fixtures.py, and commit what it adds."
