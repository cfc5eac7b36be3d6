import pytest

import cbr

FIT = "fit wood.csv --outcome grade --id tag -o wood.cbr"


def test_predict_adds_sets_and_familiarity(run):
    run(f"{FIT} --min-familiarity 5% --calibrate")
    solution = cbr.load("wood.cbr").solve({"length": 5})
    line = "predict wood.cbr length=5 --level 80% --familiarity"
    for more in ("", "--explain"):
        (found,) = run(f"{line} {more} --format json").json
        assert set(found["outcome_set"]) == solution.outcome_set(0.8)
        assert found["familiarity"] == solution.familiarity
        assert "outcome_set" in run(f"{line} {more}").out
    (far,) = run("predict wood.cbr length=5000 --familiarity --format csv").rows
    assert (far["prediction"], float(far["familiarity"])) == ("", 0)


def test_predict_adds_intervals(run):
    run("fit wood.csv --outcome length --id tag -o wood.cbr")
    rows = run("predict wood.cbr wood.csv --level 0.9 --format csv").rows
    wanted = cbr.load("wood.cbr").intervals(cbr.load("wood.cbr").cases)
    assert [float(row["high"]) for row in rows] == pytest.approx(list(wanted["high"]))


def test_costs_and_groups_are_stored_and_can_be_changed(run):
    one, other = sorted(set(cbr.read_cases("wood.csv", "grade").to_pandas()["grade"]))[:2]
    shown = run(f"{FIT} --cost {one},{other}=50 --floor 3 --group Wood --max-cases 8").out
    assert f"50 for {one} taken as {other}" in shown and "Group" in shown
    assert min(cbr.load("wood.cbr").cases.to_pandas()["grade"].value_counts()) >= 3
    shown = run("configure wood.cbr --cost none --group none --class-weight balanced").out
    assert "balanced" in shown and "Costs" not in shown and "Group" not in shown


def test_info_shows_the_track_record_and_relearning_can_be_turned_off(run):
    assert "only on a refit" in run(f"{FIT} --no-relearn").out
    assert "retained up to" not in run("info wood.cbr").out
    run("retain wood.cbr length=8 wood=oak grade=good")
    assert "retained up to" in run("info wood.cbr").out
    assert "only on a refit" not in run("configure wood.cbr --relearn").out
