"""fit, info, export, retain, plugins, evaluate and demo."""

import re
from functools import partial

import pytest

import cbr

FIT = "fit wood.csv --outcome grade --id tag -o wood.cbr"


def test_fit_shows_kinds_and_cautions(run):
    found = run("fit wood.csv --outcome grade -o wood.cbr")
    for line in ("length +number", "wood +category", "cut +date", "grade, a class"):
        assert re.search(line, found.out)
    (warning,) = found.err.splitlines()
    assert warning.startswith("Warning: Column 'tag' looks like an id")
    assert "length, a number" in run("fit wood.csv --outcome length --id tag -o wood.cbr").out


def test_fit_passes_its_options_on(run):
    flags = "--similarity k-prototypes:gamma=2 --reuse vote -k 3 --retain when-wrong --ignore cut"
    run(f"--threads 1 {FIT} {flags} --kind wood=elm,ash,oak --max-cases 20% --memory 200MB")
    engine = cbr.load("wood.cbr")
    assert (engine.similarity.gamma, engine.k, len(engine.cases)) == (2, 3, 12)
    assert engine.cases.kinds["wood"] == ["elm", "ash", "oak"]
    shown = run("info wood.cbr").out
    for line in ("12, and 48 archived", "vote, over the nearest 3", "when-wrong", "cut +ignored"):
        assert re.search(line, shown)


def test_auto_shows_what_it_tried(run):
    shown = run(f"{FIT} --auto --similarity gower").out
    assert re.search(r"gower +kernel +\d", shown) and re.search(r"gower +coat +\d", shown)
    assert shown.count("chosen") == 1


def test_the_written_similarity_fits(run):
    run("fit wood.csv --outcome grade --id tag --write-similarity wood.toml")
    run(f"{FIT} --similarity wood.toml")
    assert list(cbr.load("wood.cbr").similarity.measures) == ["length", "wood", "cut"]


def test_reading_flags_reach_the_reader(run, folder):
    (folder / "odd").write_bytes("1,250|é|01/02/2024|a\n2,500|x|03/02/2024|b\n".encode("cp1252"))
    flags = "--format-in csv --separator | --decimal , --encoding cp1252 --no-header --dates dmy"
    run(f"fit odd --outcome y -o odd.cbr {flags} --names n,c,d,y --missing x")
    assert run("export odd.cbr").out.splitlines() == [
        "id,n,c,d,y,status",
        "0,1.25,é,2024-02-01,a,active",
        "1,2.5,,2024-02-03,b,active",
    ]


def test_retain_export_and_history(run, model, folder):
    (folder / "new.csv").write_text("grade,tag,wood,length\ngood,n1,fir,3\npoor,n2,oak,4\n")
    assert "Retained 2 cases, as ids n1, n2." in run("retain wood.cbr new.csv").out
    run("retain wood.cbr tag=n3 length=2 grade=poor")
    with cbr.connect(model) as engine:
        engine.remove("n1")
    rows = run("export wood.cbr").rows
    assert [(x["tag"], x["wood"], x["status"]) for x in rows[60:]] == [
        ("n1", "fir", "removed"),
        ("n2", "oak", "active"),
        ("n3", "", "active"),
    ]
    assert re.search("retain +n3\n.* remove +n1", run("info wood.cbr --history").out)


@pytest.mark.parametrize(
    ("row", "text"),
    [("p3,4,good", "case 2 of 2"), ("n2,long,good", "line 3"), ("n2,4,", "missing")],
)
def test_retain_is_all_or_nothing(model, refused, folder, row, text):
    (folder / "new.csv").write_text(f"tag,length,grade\nn1,3,good\n{row}\n")
    refused("retain wood.cbr new.csv", text)


def test_retain_loses_no_ignored_value(run, refused, folder):
    run(f"{FIT} --ignore cut")
    (folder / "new.csv").write_text("tag,length,cut,grade\nn1,3,soon,good\n")
    refused("retain wood.cbr new.csv", "'soon'")


def test_retain_tells_what_the_policy_declined(run):
    run(f"{FIT} --retain when-wrong")
    assert "declined 1" in run("retain wood.cbr length=8.9 wood=oak grade=good").out
    assert len(cbr.load("wood.cbr").cases) == 60


def test_evaluate_gives_the_scores_and_the_order_of_the_library(run):
    line = "evaluate wood.csv --outcome grade --id tag --folds 3"
    several = f"{line} --similarity euclidean --similarity gower"
    cases = cbr.read_cases("wood.csv", "grade", id="tag")
    ranks = cbr.evaluation.rank_similarities(cases, ["euclidean", "gower"])["energy"]
    found = run(f"{several} --format json").json
    assert [(x["similarity"], x["energy"]) for x in found] == list(ranks.items())
    for each in found:
        make = partial(cbr.fit, similarity=each["similarity"])
        assert each["score"] == cbr.evaluation.cross_validate(make, cases, folds=3).score
    assert f"{found[0]['score']:.1%}" in run(several).out
    assert "energy" not in run(line).out


def test_evaluate_keeps_groups_apart_and_warns_where_a_constant_does_as_well(run, folder):
    rows = [f"p{row // 4},{row // 4 + row / 1000},{'abb'[row // 4 % 3]}" for row in range(96)]
    (folder / "visits.csv").write_text("\n".join(["patient,x,y", *rows]))
    line = "evaluate visits.csv --outcome y --ignore patient --similarity gower -k 1 --format json"
    flattered, honest = run(line), run(f"{line} --group patient")
    assert flattered.json[0]["auc"] == 1 and "no better" not in flattered.err
    assert honest.json[0]["accuracy"] < honest.json[0]["baseline_accuracy"]
    assert "no better than that of a constant answer" in honest.err


def test_plugins_lists_each_kind(run):
    shown = run("plugins").out
    for line in ("gower +similarity +built-in", "coat +energy", "taxonomy +local"):
        assert re.search(line, shown)


def test_demo(run):
    shown = run("demo").out
    (whole, before), (small, after) = re.findall(r"(\d+) +([\d.]+)% +[\d.,]+ [µm]s", shown)
    assert int(small) <= int(whole) / 10 and min(float(before), float(after)) > 93
    assert re.search(r"Prediction: diagnosis = \w+", shown) and re.search(r"\d+ +for ", shown)
