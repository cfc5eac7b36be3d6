"""Familiarity, intervals and outcome sets."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import cbr
from cbr.errors import InputError


def sample(size, seed, kind="class"):
    """Two clouds with a void between them. The noise of a number grows with `u`."""
    rng = np.random.default_rng(seed)
    u, v = rng.random(size), rng.normal(size=size) + 12 * rng.integers(0, 2, size)
    signal = 3 * u + rng.normal(size=size) * (0.1 + u)
    outcome = signal if kind == "number" else np.array(list("abc"))[np.digitize(signal, [1, 2])]
    return pd.DataFrame({"u": u, "v": v, "y": outcome})


def base(table):
    return cbr.CaseBase.from_table(table, "y")


def coverage(engine, test, level):
    if test["y"].dtype.kind == "f":
        return test["y"].between(*engine.intervals(test, level).to_numpy().T).mean()
    return np.mean(
        [y in each for y, each in zip(test["y"], engine.outcome_sets(test, level), strict=True)]
    )


STRANGE = pd.DataFrame({"u": [0.5, 0.5, 9.0], "v": [6.0, 80.0, 0.0]})


@pytest.mark.parametrize(
    "options",
    [{}, {"similarity": "forest"}, {"max_cases": 20}],
    ids=["gower", "learned", "curated"],
)
def test_familiarity_is_a_rank_among_all_the_cases_left_out(options):
    table, test = sample(300, 0), sample(100, 1)
    engine = cbr.fit(base(table), reuse="kernel", k=9, **options)
    for names in (["u", "v"], ["v"]):
        known, asked = (each[names] / np.ptp(table[names], axis=0) for each in (table, test))
        usual = np.sort(cdist(known, known, "cityblock"))[:, 1]
        wanted = (usual >= cdist(asked, known, "cityblock").min(axis=1)[:, None]).mean(axis=1)
        assert engine.familiarity(test[names]) == pytest.approx(wanted)
    assert engine.familiarity(STRANGE).max() < 0.01
    assert [x.familiarity for x in engine.solutions(test[:3])] == list(engine.familiarity(test[:3]))
    engine.retain(STRANGE.iloc[0], "a")
    assert engine.solve(STRANGE.iloc[0]).familiarity == 1


def test_copies_do_not_make_ordinary_queries_strange():
    engine = cbr.Engine(base(pd.concat([sample(200, 0)] * 2)))
    assert np.median(engine.familiarity(sample(500, 1))) == pytest.approx(0.5, abs=0.1)


def test_an_engine_abstains_on_what_is_unfamiliar_also_after_loading(tmp_path):
    cbr.save(cbr.fit(base(sample(300, 0)), min_familiarity=0.05), tmp_path / "m.cbr")
    engine = cbr.load(tmp_path / "m.cbr")
    assert list(engine.predict(STRANGE)) == [None] * 3
    assert engine.solve(STRANGE.iloc[0]).outcome is None
    assert 0.02 < pd.isna(engine.predict(sample(1000, 1))).mean() < 0.09
    engine.configure(min_familiarity=None)
    assert None not in list(engine.predict(STRANGE))


@pytest.mark.parametrize("kind", ["class", "number"])
@pytest.mark.parametrize(
    "options",
    [
        {"similarity": "gower", "k": 1},
        {},
        {"similarity": "linear", "reuse": "kernel"},
        {"max_cases": 25, "reuse": "kernel"},
    ],
    ids=["nearest", "default", "learned", "curated"],
)
def test_coverage_is_the_level_and_survives_saving(tmp_path, kind, options):
    engine, test = cbr.fit(base(sample(600, 0, kind)), **options), sample(2000, 1, kind)
    cbr.save(engine, tmp_path / "before.cbr")
    cbr.save(engine, tmp_path / "small.cbr", archive=False)
    # Over samples of 600 cases it varies by 0.013, or by 0.02 if they are curated too. So many
    # queries add only 0.003 to that.
    found = coverage(engine, sample(10_000, 1, kind), 0.9)
    assert found == pytest.approx(0.9, abs=0.05 if "max_cases" in options else 0.035)
    for name in ("before.cbr", "small.cbr"):
        assert coverage(cbr.load(tmp_path / name), test, 0.9) == coverage(engine, test, 0.9)


def test_a_model_without_its_archive_says_so_and_judges_by_the_cases_it_knew(tmp_path):
    cbr.save(cbr.fit(base(sample(400, 0)), max_cases=20), tmp_path / "m.cbr", archive=False)
    with pytest.warns(cbr.CBRWarning, match="without its archive"):
        found = cbr.load(tmp_path / "m.cbr").familiarity(pd.concat([STRANGE[1:], sample(1000, 1)]))
    assert (found[:2].max(), np.median(found)) == (0, pytest.approx(0.5, abs=0.1))


def test_an_interval_is_wider_where_the_outcomes_scatter():
    engine = cbr.fit(base(sample(600, 0, "number")))
    queries = pd.DataFrame({"u": [0.05, 0.95], "v": 0.0}, index=["calm", "wild"])
    ends = engine.intervals(queries)
    widths = ends["high"] - ends["low"]
    assert widths["wild"] > 2 * widths["calm"]
    solution = engine.solve(queries.loc["wild"])
    assert solution.interval() == pytest.approx(tuple(ends.loc["wild"]))
    assert solution.to_dict(level=0.9)["interval"] == list(solution.interval())


def test_too_few_cases_for_a_level_are_reported():
    numbers, classes = (cbr.Engine(base(sample(12, 0, kind)), k=3) for kind in ("number", "class"))
    query = {"u": 0.5, "v": 0}
    assert np.isfinite(numbers.solve(query).interval(0.9)).all()
    with pytest.warns(cbr.CBRWarning, match="it takes 19, and there are 12"):
        found = numbers.solve(query).to_dict(level=0.95)
        assert classes.outcome_sets([query], 0.95) == [set("abc")]
    assert json.loads(json.dumps(found, allow_nan=False))["interval"] == [None, None]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda engine: engine.intervals(STRANGE), "has outcome sets, not intervals"),
        (lambda engine: engine.outcome_sets(STRANGE, 90), "level must be"),
        (lambda engine: engine.outcome_sets(STRANGE, 1), "below 1"),
        (lambda engine: engine.configure(min_familiarity=2), "min_familiarity must be"),
        (lambda engine: engine.configure(group="w"), "Unknown group column"),
        (
            lambda engine: pickle.loads(pickle.dumps(engine.solve({"u": 0}))).outcome_set(),
            "pickled",
        ),
    ],
)
def test_a_bad_request_names_its_cause(ask, message):
    with pytest.raises(InputError, match=message):
        ask(cbr.Engine(base(sample(30, 0))))


@pytest.mark.parametrize(("reuse", "k"), [("coat", "auto"), ("coat", None), ("kernel", None)])
def test_calibration_by_group_holds_for_new_groups(reuse, k):
    def visits(seed):
        people = sample(100, seed).rename_axis("who").reset_index()
        rows = people.loc[people.index.repeat(4)]
        return rows.assign(u=rows["u"] + np.random.default_rng(seed).normal(size=400) / 1e3)

    cases = cbr.CaseBase.from_table(visits(0), "y", ignore=["who"])
    naive, honest = (cbr.fit(cases, reuse=reuse, k=k, group=name) for name in (None, "who"))
    test = sample(1500, 1)
    assert coverage(honest, test, 0.9) > 0.84
    assert k is None or coverage(naive, test, 0.9) < 0.75


def test_an_outlier_does_not_blind_the_familiarity_of_a_learned_measure():
    table = sample(120, 0)
    table.loc[3, "v"] = 1e9
    assert cbr.fit(base(table), "additive", k=5).familiarity(STRANGE[1:]).max() < 0.01
