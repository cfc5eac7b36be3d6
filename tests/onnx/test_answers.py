"""The ONNX file and the engine give the same outcomes, probabilities and precedents."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import cbr
from cbr.learning import Additive
from cbr.similarity import Gower
from tests.learning.test_labels import labels_of
from tests.onnx.running import assert_same
from tests.onnx.tables import KINDS, cases_of, queries_for, situations

pytestmark = pytest.mark.filterwarnings("ignore::cbr.CBRWarning")


def examples(count):
    """A table comes from a seed, so shrinking would take minutes and simplify nothing."""
    return settings(max_examples=count, phases=[Phase.generate])


@st.composite
def bases(draw, least=12):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    names = draw(st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=6, unique=True))
    count = draw(st.sampled_from([60, 300, least, 150]))
    gaps = draw(st.sampled_from([0, 0.02, 0.3]))
    outcome = draw(st.sampled_from([2, "number", 3, "price", "count", 9]))
    return rng, cases_of(rng, names, count, gaps, outcome)


def stakes(draw, cases):
    if not cases.schema.has_classes:
        return {}
    first, *others = cases.extras.values(0)
    costs = {(first, other): 4 for other in others if other != first}
    return draw(st.sampled_from([{}, {"costs": costs}, {"class_weights": "balanced"}]))


def correct(draw, rng, engine, cases):
    """Revise cases that `queries_for` repeats, pruned ones too, and confirm some new ones."""
    count = draw(st.sampled_from([0, 3, 12]))
    outcomes = cases.extras.values(0)
    for id in cases.ids[:count]:
        engine.revise(id, outcomes[rng.integers(len(outcomes))])
    new = pd.DataFrame(situations(rng, cases.schema.names, count // 3, 0.2, 2), dtype=object)
    for case in new.to_dict("records"):
        novel = "a new class" if cases.schema.has_classes else 1.5
        engine.retain(case, draw(st.sampled_from([outcomes[0], novel])), confirmed=True)


def asked(rng, engine, cases, unread=()):
    """The queries, less those that give nothing but levels which the file withholds or no case has.

    For those with a withheld level, see `test_a_level_that_only_the_archive_has_is_unseen`.
    """
    queries = pd.DataFrame(queries_for(rng, cases), dtype=object)
    names = [name for name in queries if KINDS[name] == "category"]
    if not names:
        return queries
    active = pd.DataFrame(engine.cases.rows(), dtype=object)[names]
    stored = pd.DataFrame([*engine.cases.rows(), *engine.archive.rows()], dtype=object)[names]
    levels = queries[names]
    held = levels.isin(active.drop(columns=[*unread], errors="ignore").to_dict("list"))
    telling = (held & levels.notna()).any(axis=1) | queries.drop(columns=names).notna().any(axis=1)
    seen = (levels.isin(stored.to_dict("list")) & levels.notna()).any(axis=1)
    return queries[telling | ~seen]


@examples(30)
@given(bases(), st.data())
def test_the_default_model(base, data):
    rng, cases = base
    size = data.draw(st.sampled_from([{}, {"max_cases": 10}, {"max_cases": 50}]))
    engine = cbr.fit(cases, relearn=False, **size, **stakes(data.draw, cases))
    correct(data.draw, rng, engine, cases)
    assert_same(engine, asked(rng, engine, cases))


@examples(50)
@given(bases(least=3), st.data())
def test_gower_under_the_kernel(base, data):
    rng, cases = base
    names = cases.schema.names
    measure = Gower(
        {name: data.draw(st.sampled_from([1, 0.3, 0])) for name in names[1:]},
        asymmetric={"garden"}.intersection(names) if data.draw(st.booleans()) else (),
        missing=data.draw(st.sampled_from(["skip", "skip", 0.5])),
    )
    k = data.draw(st.sampled_from([5, 1, 2, 25, 40, None]))
    chosen = {"k": k, "reuse": "kernel", "relearn": False} | stakes(data.draw, cases)
    engine = cbr.Engine(cases, measure, **chosen)
    correct(data.draw, rng, engine, cases)
    unread = [name for name, weight in measure.weights.items() if not weight]
    assert_same(engine, asked(rng, engine, cases, unread))


@examples(15)
@given(bases(), st.data())
def test_the_measures_and_the_curves_in_other_combinations(base, data):
    rng, cases = base
    names = cases.schema.names
    direction = cases.extras.values(0)[0] if cases.schema.has_classes else "increasing"
    monotone = {"size": direction} if "size" in names else None
    combinations = [
        ("gower", {"adapt": "additive"}, []),
        ("additive", {"adapt": "none"}, []),
        (Additive(monotone=monotone), {"k": 3}, []),
        (Additive(exclude=names[2:3], fixed={names[0]: 0}), {"k": None}, names[:3:2]),
        (Additive(resemblance=0), {}, names),
    ]
    similarity, chosen, unread = data.draw(st.sampled_from(combinations))
    engine = cbr.fit(cases, similarity, relearn=False, **chosen)
    correct(data.draw, rng, engine, cases)
    assert_same(engine, asked(rng, engine, cases, unread))


@pytest.mark.parametrize("outcome", [3, "number", "count"])
@pytest.mark.parametrize("similarity", ["additive", "gower"])
def test_hundreds_tie_at_the_kth_place(similarity, outcome):
    rng = np.random.default_rng(0)
    cases = cases_of(rng, ["garden", "town"], 900, 0, outcome)
    engine = cbr.fit(cases, similarity, reuse="kernel", k=32)
    assert len(engine.retrieve({"garden": True, "town": "town 1"}, None, min_similarity=1)) > 90
    assert_same(engine, queries_for(rng, cases))


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0]])
def test_a_draw_goes_to_the_same_class(order):
    table = pd.DataFrame({"x": [0, 2, 4, 6], "y": ["b", "a", "a", "c"]}).iloc[order]
    engine = cbr.Engine(cbr.CaseBase.from_table(table, outcome="y"), reuse="kernel", k=2)
    assert engine.solve({"x": 1}).margin < 1e-12
    assert_same(engine, {"x": [1, 3, 5, 100]})


@pytest.mark.parametrize("each", [3, 5, 7])
@pytest.mark.parametrize("first", ["a", "c"])
def test_a_draw_among_copies_of_the_query(each, first):
    table = {"x": [9] + [0] * 2 * each, "y": ["b"] + [first, "d"] * each}
    assert_same(cbr.Engine(cbr.CaseBase.from_table(table, "y"), reuse="kernel", k=2), {"x": [0]})


@pytest.mark.parametrize("seed", [272, 465, 497, 721, 798])
def test_cases_as_far_below_the_query_as_above_come_in_the_same_order(seed):
    """With these seeds, the last bit of a point or the rounding of a half decides."""
    rng = np.random.default_rng(seed)
    cases = cases_of(rng, ["size"], 60, 0, [2, 3, 9][seed % 3])
    assert_same(cbr.fit(cases), queries_for(rng, cases))


def test_a_pair_with_more_levels_than_it_has_slots():
    rng = np.random.default_rng(0)
    cases = cases_of(rng, ["rooms", "size", "street"], 3000, 0.001, "number")
    engine = cbr.fit(cases)
    assert ("rooms", "street") in engine.similarity.interactions
    assert_same(engine, queries_for(rng, cases))


@pytest.mark.parametrize("outcome", [3, "number"])
@pytest.mark.parametrize(
    "options",
    [{}, {"max_cases": 30}, {"adapt": "none"}, {"similarity": "gower", "adapt": "additive"}],
    ids=str,
)
def test_a_number_that_is_a_label(outcome, options, monkeypatch):
    monkeypatch.setattr("cbr.learning.additive.fitting._GAIN_OF_LABELS", -np.inf)
    rng = np.random.default_rng(0)
    cases = cases_of(rng, ["rooms", "shop", "town"], 500, 0.03, outcome)
    engine = cbr.fit(cases, relearn=False, **options)
    assert labels_of(engine) == ["shop"]
    outcomes = cases.extras.values(0)
    engine.retain({"shop": 7, "rooms": 1, "town": "town 1"}, outcomes[0])
    engine.retain({"shop": 2.5, "rooms": 2, "town": "town 0"}, outcomes[1], confirmed=True)
    assert_same(engine, queries_for(rng, cases))
    assert_same(engine, {"shop": [7, 2.5, 2.5, 8], "rooms": [1, 2, 1, 0], "town": ["town 0"] * 4})


def test_numbers_far_beyond_the_knots():
    cases = cases_of(np.random.default_rng(0), ["size", "rooms"], 100, 0, 2)
    queries = {"size": [1e6, -1e150, 1e150, 1e-300], "rooms": [1, 1e150, None, -40]}
    assert_same(cbr.fit(cases), queries)


def test_a_number_one_bit_beyond_the_knots():
    engine = cbr.fit(cases_of(np.random.default_rng(0), ["constant"], 20, 0, 2), relearn=False)
    engine.retain({"constant": 0.1 * 3}, "class 0")
    assert_same(engine, {"constant": [0.3, 0.1 * 3]})


def test_a_base_of_one_class():
    cases = cbr.CaseBase.from_table({"x": [1, 2, 3], "y": ["a"] * 3}, outcome="y")
    assert_same(cbr.Engine(cases, reuse="kernel"), {"x": [0, 2.5]})


@pytest.mark.parametrize("name", ["classes/credit", "numbers/concrete"])
def test_a_field_table(shared_data, name):
    table = pd.read_csv(shared_data / "field" / f"{name}.csv")
    asked = table.pop("fold") == 0
    engine = cbr.fit(cbr.CaseBase.from_table(table[~asked], outcome="outcome"), max_cases=0.05)
    queries = table[asked].drop(columns="outcome")
    assert_same(engine, queries.mask(np.random.default_rng(0).random(queries.shape) < 0.03))
