"""update, add-column and configure, and models whose plugins are absent."""

import pytest

import cbr
from cbr import registry


def test_one_case_is_updated(run, model):
    assert "Updated 1 case." in run(f"update {model} p3 length=7.5 Wood=yew cut=").out
    case = cbr.load(model).cases["p3"]
    assert (case["length"], case["wood"], case["cut"]) == (7.5, "yew", None)
    assert "to length=7.5, wood=yew" in " ".join(run(f"info {model} --history").out.split())


@pytest.mark.parametrize(
    ("fit", "ids"), [("--id tag", "tag\np1\np2"), ("--ignore tag", "id\n1\n2")]
)
def test_a_new_column_is_filled_from_a_file_and_fitted(run, folder, fit, ids):
    run(f"fit wood.csv --outcome grade {fit} --similarity gower --no-relearn -o m.cbr")
    run("add-column m.cbr width number")
    lines = [f"{a};{b}" for a, b in zip(ids.split(), ["Width", "10,5", "30,5"], strict=True)]
    (folder / "widths.csv").write_text("\n".join(lines))
    assert "Updated 2 cases." in run("update m.cbr widths.csv").out
    assert "2 had those values already" in run("update m.cbr widths.csv").out
    run("configure m.cbr --refit")
    engine = cbr.load("m.cbr")
    assert [match.parts for match in engine.retrieve({"width": 15.5}, k=2)] == [
        {"width": 0.75},
        {"width": 0.25},
    ]
    assert [event.action for event in engine.history] == ["add_column", "update", "update", "refit"]


def test_a_confirmed_case_decides_and_a_pruned_one_is_retrieved(run):
    run("fit wood.csv --outcome grade --id tag --max-cases 10 -o m.cbr")
    query = "length=8.9 wood=oak cut=2024-01-05"
    run(f"retain m.cbr {query} grade=poor --confirmed")
    assert "decides the answer" in " ".join(run(f"predict m.cbr {query} --explain").out.split())
    line = f"retrieve m.cbr {query} -k all --format csv"
    assert [len(run(line + flag).rows) for flag in ("", " --reconsider")] == [11, 61]


def test_only_the_settings_that_are_given_change(run, model):
    out = run(f"configure {model} -k all --abstain 60% --reuse vote").out
    assert "vote, over every case" in out and "60" in out
    out = run(f"configure {model} --abstain none --similarity euclidean").out
    assert "vote, over every case" in out and "euclidean" in out and "Abstain" not in out


@pytest.mark.parametrize(
    ("line", "cause", "status"),
    [
        ("update wood.cbr p99 length=1", "id 'p99'", 1),
        ("update wood.cbr p1 lenght=1", "'length'", 1),
        ("update wood.cbr p1 length=long", "'long'", 1),
        ("update wood.cbr p1 tag=p2", "cannot be changed", 1),
        ("update wood.cbr p1", "name=value", 2),
        ("update wood.cbr length=1", "an id", 2),
        ("update wood.cbr twice.csv", "'p1' twice", 1),
        ("update wood.cbr unnamed.csv", "no column 'tag'", 1),
        ("update wood.cbr half.csv", "'p2' is not updated", 1),
        ("add-column wood.cbr wood text", "already", 1),
        ("add-column wood.cbr width numeric", "'number'", 1),
        ("configure wood.cbr", "Give a setting", 2),
        ("configure wood.cbr --similarity auto", "new fit", 1),
        ("configure wood.cbr -k 3 --reuse cot", "'coat'", 1),
    ],
)
def test_a_bad_change_is_refused_whole(refused, folder, model, line, cause, status):
    (folder / "twice.csv").write_text("tag,length\np1,2\np1,3\n")
    (folder / "unnamed.csv").write_text("wood,length\noak,2\n")
    (folder / "half.csv").write_text("tag,grade\np1,fair\np2,\n")
    refused(line, cause, status=status)


def test_the_cases_can_be_seen_without_the_model_s_plugin(run, model, monkeypatch):
    with monkeypatch.context() as patch, cbr.connect(model) as live:
        patch.setitem(registry._registered["local"], "absent", lambda a, b: float(a == b))
        live.configure(similarity=cbr.similarity.Composite({"wood": "absent"}))
        live.remove("p0")
    info = run(f"info {model} --history")
    assert "'absent'" in info.err
    assert "59, and 1 archived" in info.out and "length" in info.out and "remove" in info.out
    assert len(run(f"export {model}").rows) == 60
