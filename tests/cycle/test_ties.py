"""Ties at the k-th place, queries with no evidence, and repeated rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbr
from cbr.energy import Vote
from cbr.similarity import Gower
from cbr.similarity.index import CaseIndex
from cbr.validation.folds import Grouping, deal
from cbr.validation.references import References
from cbr.validation.sampling import case_priorities, shuffled_sample, targets_of


def base(table, **options):
    return cbr.CaseBase.from_table(table, outcome="y", **options)


def by_rank(neighbourhood, candidates):
    """A plugin that leans on the order of its cases, and knows nothing of weights."""
    ranks = list(enumerate(neighbourhood.outcomes, 1))
    return [-sum(1 / rank for rank, each in ranks if each == candidate) for candidate in candidates]


def coarse(rng, size, kind):
    table = pd.DataFrame({name: rng.choice(list("pqr"), size) for name in "abc"})
    table["n"] = rng.integers(0, 3, size)
    signal = (table["a"] == "p") + table["n"] / 2 + rng.normal(size=size) / 2
    return table.assign(y=signal.round(1) if kind == "number" else signal.round().clip(0, 2))


@pytest.mark.parametrize("kind", ["category", "number"])
@pytest.mark.parametrize("reuse", ["coat", "kernel", "vote", Vote(weighted=True), by_rank])
@settings(max_examples=6, deadline=None)
@given(
    st.integers(0, 999), st.sampled_from([8, 40, 130]), st.sampled_from([1, 4, 25, None, "auto"])
)
def test_row_order_changes_no_probability(kind, reuse, seed, size, k):
    rng = np.random.default_rng(seed)
    table, queries = coarse(rng, size, kind), coarse(rng, 8, kind).drop(columns="y")
    one, other = (
        cbr.Engine(base(rows, kinds={"y": kind}), reuse=reuse, k=k)
        for rows in (table.sort_values("y"), table.sample(frac=1, random_state=seed).iloc[:, ::-1])
    )
    for asked in (queries, queries[["a"]]):
        pd.testing.assert_frame_equal(one.probabilities(asked), other.probabilities(asked))
        assert one.predict(asked) == pytest.approx(other.predict(asked))
    alone = [one.solve(row).outcome for row in queries.to_dict("records")]
    assert list(one.predict(queries)) == alone


@pytest.mark.parametrize("seed", range(10))
def test_row_order_changes_no_draw_where_classes_share_their_situations(seed):
    table = pd.DataFrame({"x": [*range(7), *range(6), 7], "y": ["p"] * 7 + ["q"] * 7})

    def drawn(rows):
        cases, labels = base(rows), rows.index.to_numpy()
        folds = deal(case_priorities(cases, seed), targets_of(cases), None, 3)
        return list(labels[shuffled_sample(cases, 9, seed)]), dict(zip(labels, folds, strict=True))

    assert drawn(table[::-1]) == drawn(table)


def test_row_order_changes_no_calibration_that_takes_a_sample():
    table = coarse(np.random.default_rng(0), 1300, "category")
    one, other = (cbr.Engine(base(rows), k=3) for rows in (table, table[::-1]))
    pd.testing.assert_frame_equal(one.probabilities(table[:5]), other.probabilities(table[:5]))


@pytest.mark.parametrize("reuse", ["vote", "kernel"])
def test_thousands_of_tied_cases_count_exactly_through_a_few(reuse):
    prices = np.random.default_rng(0).lognormal(size=5000)
    table = pd.DataFrame({"kind": ["p"] * 4999 + ["q"], "y": prices})
    solution = cbr.Engine(base(table), reuse=reuse, k=5).solve({"kind": "p"})
    assert solution.outcome == pytest.approx(prices[:-1].mean())
    assert len(solution.matches) <= 64 and sum(solution.weights) == pytest.approx(5)
    table["y"] = ["a"] * 3998 + ["b"] * 1000 + ["c"] * 2
    energies = cbr.Engine(base(table), reuse=reuse, k=5).solve({"kind": "p"}).energies
    assert np.exp(energies["c"] - np.array(list(energies.values()))) == pytest.approx(
        [3998, 1000, 1]
    )


def test_a_table_sorted_by_outcome_is_answered_by_its_majorities():
    rows = [
        (deck, cabin, "yes" if (i % 5 > 0) == (cabin == "outer") else "no")
        for deck in ("upper", "lower")
        for cabin in ("inner", "outer")
        for i in range(100)
    ]
    table = pd.DataFrame(rows, columns=["deck", "cabin", "y"]).sort_values("y")
    solution = cbr.fit(base(table)).solve({"deck": "upper", "cabin": "outer"})
    assert (solution.outcome, solution.confidence) == ("yes", pytest.approx(0.8, abs=0.05))


COLOURS = {"colour": ["red", "green", "blue", "blue"] * 20, "y": list("abcc") * 20}


@pytest.mark.parametrize("k", [1, 25, None])
@pytest.mark.parametrize("reuse", ["coat", "kernel", by_rank])
@pytest.mark.parametrize("similarity", ["gower", "k-prototypes"])
def test_an_unseen_category_gets_the_class_shares(similarity, reuse, k):
    engine = cbr.Engine(base(COLOURS), similarity, reuse=reuse, k=k)
    known, unseen = engine.solutions({"colour": ["red", "pink"]})
    assert (known.has_evidence, unseen.has_evidence, unseen.outcome) == (True, False, "c")
    assert unseen.probabilities == pytest.approx({"a": 0.25, "b": 0.25, "c": 0.5})


def test_a_number_with_no_evidence_is_the_median():
    table = {"x": range(7), "z": [None] * 7, "y": [1, 2, 3, 4, 5, 6, 700]}
    solution = cbr.Engine(base(table, kinds={"z": "number"}), k=2).solve({"z": 3})
    assert (solution.outcome, solution.has_evidence) == (4, False)


@pytest.mark.parametrize(("reuse", "k"), [("coat", 25), ("vote", 25), ("vote", None)])
def test_cases_with_nothing_in_common_do_not_outvote_the_others(reuse, k):
    x, z = [None] * 60 + [1.0, 1.1, 1.2, 9.0], [*range(60)] + [None] * 4
    cases = base({"x": x, "z": z, "y": ["b"] * 60 + list("aaab")})
    solution = cbr.Engine(cases, reuse=reuse, k=k).solve({"x": 1.1})
    assert (solution.outcome, len(solution.matches)) == ("a", 4)


def noisy(size, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(size, 3))).add_prefix("v")
    return table.assign(y=np.where(table["v0"] + rng.normal(size=size) > 0, "p", "q"))


@pytest.mark.parametrize(("reuse", "k"), [("coat", "auto"), ("coat", None), ("kernel", None)])
def test_repeated_rows_make_the_engine_no_surer(reuse, k):
    table, test = noisy(150), noisy(400, 1)
    engine = cbr.fit(base(pd.concat([table] * 3, ignore_index=True)), reuse=reuse, k=k)
    accuracy = np.mean(engine.predict(test) == test["y"])
    assert engine.probabilities(test).max(axis=1).mean() == pytest.approx(accuracy, abs=0.08)


def test_a_reference_sees_neither_its_copies_nor_its_group_nor_the_future():
    table = {
        "x": [0.1, 0.2, 0.2, 0.4, 0.5],
        "who": list("ppqrs"),
        "day": range(5),
        "y": list("ababa"),
    }
    cases = base(table, ignore=["who", "day"])
    index = CaseIndex(cases, Gower().fit(cases))

    def seen(grouping):
        found = {}
        for rows, group, left_out in References.within(index, grouping).groups():
            for row, positions, keys in zip(rows, *index.nearest(group.points, 5, left_out)):  # noqa: B905
                found[row] = sorted(positions[keys > -np.inf])
        return found

    assert seen(Grouping())[1] == [0, 3, 4]
    assert seen(Grouping(group="who"))[0] == [3, 4]
    assert seen(Grouping(time="day")) == {1: [0], 2: [0], 3: [0, 1, 2], 4: [0, 1, 2, 3]}


@pytest.mark.parametrize("size", [40, 200])
def test_one_case_of_a_new_class_leaves_the_old_classes_alone(tmp_path, size):
    rng = np.random.default_rng(3)

    def sample(size):
        classes = np.arange(size) % 2
        points = rng.normal(size=(size, 4)) + 1.9 * classes[:, None]
        return pd.DataFrame(points, columns=list("abcd")).assign(y=np.array(["p", "q"])[classes])

    engine, test = cbr.fit(base(sample(size)), "gower"), sample(600)
    assert engine.k is None
    before, new = np.mean(engine.predict(test) == test["y"]), dict.fromkeys("abcd", 0.95)
    engine.retain(new, "new")
    cbr.save(engine, tmp_path / "m.cbr")
    for each in (engine, cbr.load(tmp_path / "m.cbr")):
        assert np.mean(each.predict(test) == test["y"]) >= before - 0.04
        assert each.solve(new).energies["new"] < np.inf
