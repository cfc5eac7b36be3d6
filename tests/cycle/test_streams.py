"""A base that goes on growing: learning again, recency, the track record and a bounded archive."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbr
from cbr.cycle.inner import state_of
from cbr.energy.adapted.recency import Timeline
from cbr.errors import InputError
from cbr.maintenance import Budget, audit, mark
from cbr.similarity import Gower

pytestmark = pytest.mark.filterwarnings("ignore::cbr.CBRWarning")


def sales(first, count, growth=0.0):
    """One a day, at prices that rise by `growth` a day."""
    rng, day = np.random.default_rng(first), np.arange(first, first + count)
    area = rng.uniform(50, 200, count).round(1)
    price = 2 * area + growth * day + rng.normal(0, 5, count)
    return pd.DataFrame({"day": day, "area": area, "price": price.round(2)})


def base(table, ignore=("day",)):
    return cbr.CaseBase.from_table(table, "price", ignore=ignore)


def retain(engine, table):
    for case in table.to_dict("records"):
        engine.retain(case)
    return engine


def reasons(engine):
    return [event.detail["because"] for event in engine.history if event.action == "refit"]


def test_a_few_cases_change_no_model_and_many_do():
    engine = retain(cbr.Engine(base(sales(0, 10)), k=3), sales(10, 31))
    before = engine.similarity.spreads
    assert not reasons(engine)
    engine.retain({"area": 900}, 1800)
    assert reasons(engine) == ["many cases have changed"]
    assert engine.similarity.spreads["area"] > 4 * before["area"]
    assert engine.k == 3


def test_what_the_user_fixed_stays():
    cases = base(sales(0, 10))
    frozen = retain(cbr.Engine(cases, relearn=False), sales(10, 70))
    by_hand = retain(cbr.Engine(cases, Gower().fit(cases)), sales(10, 70))
    assert not reasons(frozen)
    assert frozen.track_record()["coverage"].notna().all()
    assert len(reasons(by_hand)) == 2
    assert by_hand.similarity.spreads == frozen.similarity.spreads
    with pytest.raises(InputError, match="relearn must be True or False"):
        cbr.Engine(cases, relearn="no")


def test_a_curated_base_stays_curated():
    engine = cbr.fit(base(sales(0, 60)), "gower", max_cases=10)
    pruned = engine.archive.ids
    assert reasons(retain(engine, sales(60, 32)))
    assert engine.archive.ids == pruned


def test_a_corrected_outlier_leaves_the_range():
    engine = cbr.Engine(cbr.CaseBase.from_table({"x": [1, 2, 3, 9000], "y": list("aabb")}, "y"))
    engine.update(3, {"x": 9})
    assert engine.similarity.spreads["x"] == 8


def test_twenty_cases_teach_a_new_level():
    rng = np.random.default_rng(0)

    def table(kinds):
        rows = pd.DataFrame({"x": rng.normal(size=len(kinds)), "u": rng.normal(size=len(kinds))})
        high = (rows["x"] > 0) & (kinds != "new")
        return rows.assign(kind=kinds, y=np.where(high, "high", "low"))

    engine = cbr.fit(cbr.CaseBase.from_table(table(rng.choice(["p", "q"], 1000)), "y"))
    retain(engine, table(rng.permutation(["new"] * 20 + ["p", "q"] * 50)))
    new, usual = table(np.repeat("new", 300)), table(rng.choice(["p", "q"], 300))
    assert (engine.predict(new) == new["y"]).mean() > 0.8
    assert (engine.predict(usual) == usual["y"]).mean() > 0.97


def test_the_record_is_of_the_answers_that_were_given():
    engine, errors = cbr.fit(base(sales(0, 100, 0.5)), time="day"), []
    assert engine.track_record().empty
    for case in sales(100, 70, 0.5).to_dict("records"):
        errors.append(abs(engine.solve(case).outcome - case["price"]))
        engine.retain(case)
    record = engine.track_record()
    assert reasons(engine)
    assert record[["first", "last"]].to_numpy().tolist() == [[100, 134], [135, 169]]
    assert record["error"].tolist() == pytest.approx(np.reshape(errors, (2, -1)).mean(axis=1))
    assert (record["constant_error"] > 3 * record["error"]).all()


@pytest.fixture(scope="module")
def drifted():
    return retain(cbr.fit(base(sales(0, 150, 1)), time="day"), sales(150, 250, 1))


def test_recent_cases_count_more_and_the_explanation_says_so(drifted):
    solution = drifted.solve({"area": 100})
    assert solution.outcome == pytest.approx(200 + 400, abs=20)
    assert "Recent cases count more" in solution.explanation
    assert sum(x.weight * x.adjusted for x in solution.adjustments) == pytest.approx(
        solution.outcome
    )
    assert solution.supporting
    assert solution.adjustments[0].match.case["day"] > 380
    assert drifted.predict({"area": [60, 100]})[1] == pytest.approx(solution.outcome)
    assert all(x.case["area"] > 150 for x in _matches(drifted, {"area": cbr.Between(150.05, 999)}))
    assert audit(drifted) is not None


def _matches(engine, where):
    return engine.solve({"area": 100}, where=where).matches


def test_intervals_widen_when_they_miss(drifted):
    engine, query = pickle.loads(pickle.dumps(drifted)), {"area": [100]}
    assert 0.8 < engine.track_record(1)["coverage"][0] < 0.99
    before = np.ptp(engine.intervals(query).to_numpy())
    noisy = sales(400, 32, 1)
    retain(engine, noisy.assign(price=noisy["price"] + np.tile([60, -60], 16)))
    assert np.ptp(engine.intervals(query).to_numpy()) > 2 * before


def test_age_does_not_come_from_the_order_of_rows():
    table = sales(0, 150, 1).assign(day=lambda rows: rows["day"] // 7)
    engines = [cbr.fit(base(x), time="day") for x in (table, table.sample(frac=1, random_state=0))]
    answers = [each.predict({"area": [60, 100, 180]}) for each in engines]
    assert answers[0] == pytest.approx(answers[1])


@given(st.lists(st.integers(0, 5), min_size=1, max_size=12), st.integers(0, 5))
def test_an_age_counts_the_cases_between(days, today):
    times = np.array(days, float)
    past = np.count_nonzero(times <= today)
    (ages,) = Timeline.of(times).ages(np.arange(len(days))[None], np.array([past]))
    for day, age in zip(days, ages, strict=True):
        between = sum(day < x <= today or today < x < day for x in days)
        assert age == between + (days.count(day) - 1) / 2


def test_a_query_without_a_time_is_asked_now():
    engine = cbr.fit(base(sales(0, 150, 1), ignore=()), time="day")
    assert engine.solve({"area": 100}).outcome == engine.solve({"area": 100, "day": 149}).outcome
    assert engine.solve({"area": 100, "day": 20}).outcome == pytest.approx(220, abs=25)
    assert engine.familiarity({"area": [100], "day": [900]})[0] > 0.02
    assert reasons(retain(engine, sales(150, 80, 1).drop(columns="day")))


def test_connections_agree_and_a_save_may_drop_a_fit(tmp_path):
    engine, path = cbr.fit(base(sales(0, 60, 1)), time="day"), tmp_path / "model.cbr"
    cbr.save(engine, path)
    with cbr.connect(path) as writer, cbr.connect(path) as reader:
        retain(writer, sales(60, 50, 1))
        assert reasons(reader)
        assert reader.solve({"area": 99}).outcome == writer.solve({"area": 99}).outcome
        pd.testing.assert_frame_equal(reader.track_record(), writer.track_record())
    engine.configure(relearn=False)
    cbr.save(retain(engine, sales(60, 50, 1)), path)
    assert not reasons(cbr.load(path))


def test_a_purge_takes_a_case_out_of_the_record():
    engine = retain(cbr.Engine(base(sales(0, 100))), sales(100, 5))
    secret = engine.retain({"area": 100}, 1e9)
    retain(engine, sales(105, 15))
    assert engine.track_record()["error"][0] > 1e7
    engine.purge([secret, 3])
    assert engine.track_record()["cases"].tolist() == [20]
    assert np.nanmax(state_of(engine).record.tests) < 1e9 * 0.9


def test_a_budget_follows_the_recent_cases_and_bounds_its_archive(tmp_path):
    engine = cbr.fit(base(sales(0, 40, 1)), time="day", retain=Budget(40, archive=60))
    mark(engine, [0], "confirmed")
    retain(engine, sales(40, 200, 1))
    assert set(range(220, 240)) <= set(engine.cases.ids)
    assert 45 <= len(engine.archive) <= 61
    assert 0 in {*engine.cases.ids, *engine.archive.ids}
    assert len(reasons(engine)) > 3
    assert engine.solve({"area": 100}).outcome == pytest.approx(440, abs=25)
    cbr.save(engine, tmp_path / "model.cbr")
    assert repr(state_of(cbr.load(tmp_path / "model.cbr")).model.policy) == "Budget(40, archive=60)"


def test_a_purged_outcome_cannot_be_read_from_the_error_of_another_case():
    engine = cbr.Engine(base(sales(0, 20)), k=1, reuse="kernel")
    secret = engine.retain({"area": 500}, 987_654)
    engine.retain({"area": 501}, 0)
    engine.refit()  # which tests the cases that are waiting
    engine.purge(secret)
    (error,) = engine.track_record()["error"]
    assert 1 < abs(error - 987_654) < 6000


def test_a_table_that_is_sorted_by_outcome_teaches_as_much_as_a_shuffled_one():
    table, test = sales(0, 300), sales(300, 200)
    errors = []
    for rows in (table, table.sort_values("price")):
        engine = retain(cbr.fit(base(rows[:100])), rows[100:])
        errors.append(np.abs(engine.predict(test) - test["price"]).mean())
    assert errors[1] < 1.1 * errors[0]


def sightings(runs):
    """Each of six things is seen eight times in a row, and every time from a new side."""
    rng = np.random.default_rng(0)
    things = rng.integers(0, 6, runs)
    sides = rng.normal(size=(runs, 5)) + np.eye(6, 5)[things]
    table = pd.DataFrame(sides.repeat(8, 0) + rng.normal(0, 0.05, (8 * runs, 5)))
    return table.add_prefix("x").assign(thing=things.repeat(8).astype(str))


def test_without_a_time_the_cases_overrule_curves_that_do_not_hold_for_what_comes():
    table = sightings(120)
    cases = cbr.CaseBase.from_table(table[:240], "thing")
    default, plain = (
        retain(cbr.fit(cases, name), table[240:]).track_record(1)["error"][0]
        for name in ("additive", "gower")
    )
    assert default < 1.5 * plain


def test_tests_retune_a_model_between_fits_and_a_file_keeps_that(tmp_path):
    engine, jumped = cbr.fit(base(sales(0, 600))), sales(600, 32).assign(area=100.0, price=500.0)
    jumped["price"] += np.arange(32) % 3
    cbr.save(engine, path := tmp_path / "sales.cbr")
    before = state_of(engine).model.calibration()
    with cbr.connect(path) as live:
        after = state_of(retain(live, jumped)).model.calibration()
        answer = live.solve({"area": 100}).outcome
    assert after != before
    assert answer == pytest.approx(501, abs=5)
    assert cbr.load(path).solve({"area": 100}).outcome == answer


def test_a_stream_that_does_not_drift_keeps_the_calibration_of_its_fit():
    engine = cbr.fit(base(sales(0, 900)))
    before = state_of(engine).model.calibration()
    assert state_of(retain(engine, sales(900, 300))).model.calibration() == before
