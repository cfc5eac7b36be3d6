"""A label is found in another spelling, and an id has one spelling."""

import pytest

import cbr
from cbr import CaseBase, CBRWarning, DuplicateId, Engine

TABLE = {
    "refused": ["yes", "no", "yes", "no"],
    "grade": ["low", "high", "low", "high"],
    "token": ["abc", "def", "abc", "def"],
    "y": ["deny", "grant", "deny", "grant"],
}


@pytest.fixture
def engine():
    return Engine(CaseBase.from_table(TABLE, "y", kinds={"grade": ["low", "high"]}, ignore="token"))


def test_a_query_finds_the_known_label(engine):
    assert engine.retrieve({"refused": " NO", "grade": "High"})[0].similarity == 1
    assert list(engine.predict({"refused": ["No", "Yes"]})) == ["grant", "deny"]
    found = engine.retrieve({"grade": "low"}, where={"refused": "No"})
    assert {match.id for match in found} == {1, 3}


def test_retaining_and_revising_make_no_third_class(engine, tmp_path):
    cbr.save(engine, tmp_path / "m.cbr")
    with cbr.connect(tmp_path / "m.cbr") as live:
        with pytest.warns(CBRWarning, match="took '(Yes|Deny)' for the known"):
            id = live.retain({"refused": "Yes", "grade": "LOW", "token": "aBc"}, "Deny")
        live.revise(0, "GRANT")
    cases = cbr.load(tmp_path / "m.cbr").cases
    assert cases[id] == {"refused": "yes", "grade": "low", "token": "aBc", "y": "deny"}
    assert cases[0]["y"] == "grant"


@pytest.mark.parametrize(
    ("known", "new"), [(["AA", "Aa"], "aa"), (["mW", "kW"], "MW"), (["a", "A", "b"], "B")]
)
def test_labels_whose_case_is_their_meaning_stay_apart(known, new):
    engine = Engine(CaseBase.from_table({"x": range(len(known)), "y": known}, "y"))
    id = engine.retain({"x": 9}, new)
    assert engine.cases[id]["y"] == new


def test_text_keeps_its_spelling():
    engine = Engine(CaseBase.from_table({"t": ["no sound", "no power"]}, kinds={"t": "text"}))
    id = engine.retain({"t": "No sound"})
    assert engine.cases[id]["t"] == "No sound"


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (["My mouse is not responding", "The printer will not print", "No sound"], "text"),
        (["我的鼠标没有反应了", "打印机一直在卡纸呢"], "text"),
        (["Agree", "Neither agree nor disagree", "Very strongly disagree"], "category"),
        (["Gentoo penguin (Pygoscelis papua)", "King penguin (A. patagonicus)"], "category"),
        (["Bank of New York", "Royal Bank of Canada"], "category"),
    ],
)
def test_sentences_are_text_though_they_recur(labels, kind):
    assert CaseBase.from_table({"t": labels * 30}).kinds == {"t": kind}


@pytest.mark.parametrize(("known", "new"), [(7, "7"), ("7", 7)])
def test_an_id_and_its_text_are_one_id(known, new):
    engine = Engine(CaseBase.from_table({"ref": [known, "a"], "x": [1, 2]}, id="ref"))
    with pytest.raises(DuplicateId, match="written alike"):
        engine.retain({"x": 3}, id=new)
    assert engine.retain({"x": 3}, id="007") == "007"
    with pytest.raises(DuplicateId):
        CaseBase.from_table({"ref": [known, new], "x": [1, 2]}, id="ref")


def test_a_new_id_passes_over_the_text_of_one(engine):
    engine.retain({"refused": "no"}, "grant", id="4")
    assert engine.retain({"refused": "no"}, "grant") == 5
