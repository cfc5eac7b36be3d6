"""What the file holds, what it refuses, and the command."""

import json
import sys

import numpy as np
import onnx
import pytest

import cbr
from cbr.cli import main
from cbr.errors import CBRError, InputError, LimitError
from cbr.onnx import graph
from cbr.similarity import Gower
from tests.onnx.running import assert_same, exported, inputs_of, opened
from tests.onnx.tables import KINDS, cases_of, queries_for

pytestmark = pytest.mark.filterwarnings("ignore::cbr.CBRWarning")


@pytest.fixture(scope="module")
def cases():
    return cases_of(np.random.default_rng(0), list(KINDS), 200, 0.01, 3)


@pytest.fixture(scope="module")
def engine(cases):
    return cbr.fit(cases, max_cases=20)


@pytest.fixture(scope="module")
def session(engine):
    return exported(engine)


@pytest.fixture
def row(engine):
    return {name: column[:1] for name, column in engine.cases.situations.lists().items()}


def small(table=None, outcome="y", *, id=None, kinds=None, **settings):
    table = {"x": [1, 2, 8, 9], "y": ["a", "a", "b", "b"]} | (table or {})
    cases = cbr.CaseBase.from_table(table, outcome, id=id, kinds=kinds)
    return cbr.Engine(cases, **{"reuse": "kernel"} | settings)


def test_the_inputs_and_outputs(session):
    strings = dict.fromkeys(["grade", "town", "zone", "street"], "tensor(string)")
    assert [(x.name, x.type, x.shape) for x in session.get_inputs()] == [
        (name, strings.get(name, "tensor(double)"), ["rows"]) for name in KINDS
    ]
    assert [(x.name, x.type, x.shape) for x in session.get_outputs()] == [
        ("outcome", "tensor(string)", ["rows"]),
        ("precedents", "tensor(int64)", ["rows", 20]),
        ("probabilities", "tensor(double)", ["rows", 3]),
    ]
    properties = session.get_modelmeta().custom_metadata_map
    assert json.loads(properties["classes"]) == ["class 0", "class 1", "class 2"]
    assert json.loads(properties["kinds"])["sold"] == "date"


def test_only_standard_operators(engine, tmp_path):
    def domains(graph):
        for node in graph.node:
            yield node.domain
            for attribute in node.attribute:
                yield from domains(attribute.g)

    cbr.onnx.export(engine, tmp_path / "model.onnx")
    model = onnx.load(tmp_path / "model.onnx")
    assert set(domains(model.graph)) == {"", "ai.onnx.ml"} and not model.functions


@pytest.mark.parametrize("labels", [[True, False], [7, 3], [0.5, 2], ["é", "水"]])
def test_classes_and_ids_keep_their_types(labels):
    table = {"y": labels * 2, "tag": ["p", "q", "r", "s"], "_0": [1, 2, 3, 4]}
    engine = small(table, id="tag", kinds={"y": "category"}, k=3)
    assert_same(engine, {"x": [0, 2, 9], "_0": [1, 2, 4]})


def test_no_rows_give_no_answers(engine, session):
    outputs = session.run(None, inputs_of(engine, dict.fromkeys(KINDS, ())))
    assert [len(each) for each in outputs] == [0, 0, 0]


def test_the_usual_letter_cases_of_a_level(engine, session, row):
    queries = {name: column * 3 for name, column in row.items()}
    spelt = {"town": ["TOWN 1", "Town 2", "town 0"], "grade": ["HIGH", "Low", "mid"]}
    assert_same(engine, queries | spelt, session)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("size", [np.inf], "'size' must be a number"),
        ("rooms", [-1e200], "'rooms' must be a number"),
        ("garden", [0.5], "'garden' must be 0, 1 or NaN"),
        ("opens", [1.5], "'opens' must be a share of the day"),
        ("grade", ["top"], "'grade' must be one of its levels"),
        ("town", ["town 1", "town 2"], "as many rows"),
        ("rooms", [1.0, 2.0], "as many rows"),
    ],
)
def test_a_value_that_the_engine_refuses_stops_the_run(engine, session, row, name, value, message):
    inputs = inputs_of(engine, row)
    with pytest.raises(Exception, match=message):
        session.run(None, inputs | {name: np.array(value, inputs[name].dtype)})


def test_a_row_of_gaps_stops_the_run(engine, session):
    with pytest.raises(Exception, match="no known attribute"):
        session.run(None, inputs_of(engine, dict.fromkeys(KINDS, (None,))))


@pytest.mark.parametrize("similarity", ["additive", "gower"])
def test_it_tells_nothing_of_cases_or_columns_that_no_answer_reads(similarity, tmp_path):
    sizes = np.random.default_rng(0).random(120)
    table = {
        "tag": [f"<id {i}>" for i in range(120)],
        "name": [f"<name {i}>" for i in range(120)],
        "patient": [f"<patient {i // 2}>" for i in range(120)],
        "note": ["<note>"] * 120,
        "size": sizes,
        "y": sizes > 0.5,
    }
    kinds = {"name": "category", "patient": "category"}
    cases = cbr.CaseBase.from_table(table, "y", id="tag", kinds=kinds, ignore=["note"])
    engine = cbr.fit(cases, similarity, reuse="kernel", max_cases=10, group="patient")
    engine.remove(engine.cases.ids[0])
    cbr.onnx.export(engine, tmp_path / "model.onnx")
    content = (tmp_path / "model.onnx").read_bytes()
    for column in "tag", "name":
        held = [i for i, text in enumerate(table[column]) if text.encode() in content]
        assert [table["tag"][i] for i in held] == engine.cases.ids
    assert b"<patient" not in content and b"<note" not in content
    assert not any(x.tobytes() in content for x in engine.archive.situations.data[2])


def test_a_level_that_only_the_archive_has_is_unseen():
    """The one difference from the engine: see "What the file reveals" in docs/onnx.md."""
    streets = ["high", "low"] * 40 + [f"lane {i}" for i in range(40)]
    cases = cbr.CaseBase.from_table({"street": streets, "y": ["a", "b"] * 60}, "y")
    engine = cbr.fit(cases, relearn=False)
    engine.remove(119)
    _, _, probabilities = exported(engine).run(None, {"street": np.array(["lane 39"])})
    np.testing.assert_allclose(probabilities, engine.probabilities({"street": ["nowhere"]}))


def test_a_stored_model_gives_the_same_file(engine, cases, tmp_path):
    cbr.save(engine, tmp_path / "model.cbr")
    assert main(["export", str(tmp_path / "model.cbr"), "-o", str(tmp_path / "model.onnx")]) == 0
    queries = queries_for(np.random.default_rng(1), cases)
    assert_same(engine, queries, opened(tmp_path / "model.onnx"))


def test_a_model_without_its_archive_exports_if_it_has_every_level(tmp_path):
    rng = np.random.default_rng(0)
    cases = cases_of(rng, ["size", "town", "grade"], 200, 0.01, "price")
    cbr.save(cbr.fit(cases, max_cases=30), tmp_path / "model.cbr", archive=False)
    assert_same(cbr.load(tmp_path / "model.cbr"), queries_for(rng, cases))


def test_levels_that_were_erased_with_the_archive_are_refused(engine, tmp_path):
    cbr.save(engine, tmp_path / "model.cbr", archive=False)
    with pytest.raises(InputError, match=r"levels of 'street'.*has its archive"):
        cbr.onnx.export(cbr.load(tmp_path / "model.cbr"), tmp_path / "model.onnx")


NUMBERS = {"y": [1.5, 2.5, 3.5, 4.25]}
REFUSED = {
    "the energy 'coat'.*kernel": lambda: small(reuse="coat"),
    "the energy 'vote'": lambda: small(reuse="vote"),
    "the similarity 'euclidean'": lambda: small(similarity="euclidean"),
    "the local measure of 'x'": lambda: small(similarity=Gower(measures={"x": "exponential"})),
    "the adaptation 'differences'": lambda: small(NUMBERS, adapt="differences"),
    "the text attribute 't'": lambda: small({"t": list("abcd")}, kinds={"t": "text"}),
    "the object attribute 's'": lambda: small({"s": [{1}, {2}, {1, 2}, {3}]}),
    "the outcome 'y', which is a solution": lambda: small(kinds={"y": "text"}),
    "an input named 'outcome'": lambda: small({"outcome": [1, 2, 3, 4]}),
    "revise hooks": lambda: small(revise=lambda query, solution: solution.outcome),
    "abstain": lambda: small(abstain=0.6),
    "min_familiarity": lambda: small(min_familiarity=0.02),
    "the weighing of cases by the time 'x'": lambda: small(similarity="additive", time="x"),
    "two levels of 'c' that read '1'": lambda: small({"c": [1, "1", "u", "u"]}),
    "two classes that read alike": lambda: small({"y": [1, "1", "u", "u"]}),
    "the text .*not valid Unicode": lambda: small({"c": ["\udc80", "u", "u", "u"]}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_it_cannot_express_is_refused_by_name(message, tmp_path):
    engine = REFUSED[message]()
    with pytest.raises(InputError, match=f"cannot express {message}"):
        cbr.onnx.export(engine, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_an_engine_that_cannot_solve_is_refused(tmp_path):
    with pytest.raises(InputError, match="outcome"):
        cbr.onnx.export(small(outcome=None), tmp_path / "model.onnx")
    engine = small()
    engine.remove(engine.cases.ids)
    with pytest.raises(InputError, match="empty"):
        cbr.onnx.export(engine, tmp_path / "model.onnx")


def test_a_file_past_the_limit_is_refused(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(graph, "_MOST_BYTES", 1000)
    with pytest.raises(LimitError, match="max_cases"):
        cbr.onnx.export(engine, tmp_path / "model.onnx")


def test_without_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(CBRError, match="extra 'onnx'"):
        cbr.onnx.export(small(), tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("coat.cbr -o old.onnx", "the energy 'coat'"),
        ("model.onnx -o old.onnx --format csv", "--format is for a table"),
        ("model.onnx -o model.onnx", "would overwrite"),
        ("coat.cbr -o model.onnx", "it is a model"),
        ("model.onnx -o nowhere/new.onnx", "folder does not exist"),
    ],
)
def test_the_command_refuses_and_changes_no_file(line, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cbr.save(small(reuse="coat"), "coat.cbr")
    cbr.save(small(), "model.onnx")
    (tmp_path / "old.onnx").write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["export", *line.split()]) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
