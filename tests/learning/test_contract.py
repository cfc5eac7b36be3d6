"""What every learned measure must do."""

import copy
import datetime as dt
import functools
import json
import subprocess
import sys

import numpy as np
import pytest

import cbr
from cbr import codec, registry
from cbr.errors import InputError
from cbr.learning import base, on_features
from cbr.learning.encoding import features

COMMITTEES = ["forest", "linear", "snn", "neural-local"]
SUPERVISED = [*COMMITTEES, "weights", "additive"]
LABEL_FREE = ["unsupervised-forest", "unsupervised-extra-trees", "mass"]
every = pytest.mark.parametrize("name", SUPERVISED + LABEL_FREE)


def rows_of(count, seed=0):
    """Every kind of attribute. Only `size` and `wood` bear on the outcome."""
    rng = np.random.default_rng(seed)
    rows = []
    for _ in range(count):
        size, wood = rng.normal(), str(rng.choice(["secret-oak", "elm", "ash"]))
        row = {
            "noise": rng.normal(),
            "made": dt.date(2020, 1, 1) + dt.timedelta(int(rng.integers(900))),
            "grade": str(rng.choice(["low", "high"])),
            "note": " ".join(rng.choice(["confidential", "red", "old", "new"], 3)),
            "tags": set(rng.choice(["p", "q", "r"], 2).tolist()),
            "vector": rng.normal(size=2).tolist(),
            "sold": bool(rng.integers(2)),
        }
        row = {key: None if rng.random() < 0.1 else value for key, value in row.items()}
        price = size + 2 * (wood == "elm")
        rows.append(row | {"size": size, "wood": wood, "same": 1, "y": price})
    return rows


def cases_of(rows, classes=("cheap", "dear")):
    if classes:
        rows = [row | {"y": classes[int(row["y"] > 0.5)]} for row in rows]
    return cbr.CaseBase.from_table(rows, "y", kinds={"grade": ["low", "high"], "note": "text"})


CASES = cases_of(rows_of(120))


def new(name, **arguments):
    few = {"trees": 32} if name in ("forest", *LABEL_FREE) else {}
    return cbr.create("similarity", name, **few, **arguments)


@functools.cache
def fitted(name):
    return new(name).fit(CASES)


def all_keys(measure, cases=CASES):
    points = measure.encode(cases.situations)
    return measure.keys(points, points)


def saved(measure):
    return json.dumps(codec.encode(measure, registry.describe))


def loaded(text):
    return codec.decode(json.loads(text), registry.rebuild)


@pytest.mark.parametrize("name", SUPERVISED)
def test_it_beats_gower_on_new_cases(name):
    test = cases_of(rows_of(200, seed=1))
    learnt, plain = (cbr.Engine(CASES, x, k=9) for x in (fitted(name), "gower"))
    assert cbr.evaluation.score(learnt, test) > max(0.8, cbr.evaluation.score(plain, test))


@pytest.mark.parametrize("name", SUPERVISED)
def test_it_learns_from_numbers(name):
    train, test = cases_of(rows_of(120), None), cases_of(rows_of(100, seed=1), None)
    learnt, plain = (cbr.Engine(train, x, k=5) for x in (new(name), "gower"))
    assert cbr.evaluation.score(learnt, test) < 0.75 * cbr.evaluation.score(plain, test)


@every
def test_keys_are_symmetric_and_do_not_depend_on_the_batch(name, monkeypatch):
    measure, keys = fitted(name), all_keys(fitted(name))
    similarities = measure.similarity_of(keys)
    assert (keys == keys.T).all() and 0 <= similarities.min() < similarities.max() <= 1
    for row in (0, 7, 119):
        alone = measure.encode(CASES.situations[row : row + 1])
        assert (
            measure.keys(alone, measure.encode(CASES.situations[5:18])) == keys[row, 5:18]
        ).all()
    monkeypatch.setattr(base, "ROWS_AT_ONCE", 50)
    points = measure.encode(CASES.situations)[10:]
    within = measure.grouped_keys(points, points, (10, 11, 11))
    assert (within[4] == keys[54:65, 54:65]).all()


@every
def test_column_order_and_names_of_classes_play_no_part(name):
    other = cases_of([dict(reversed(row.items())) for row in rows_of(120)], ("z", "a"))
    assert (all_keys(new(name).fit(other), other) == all_keys(fitted(name))).all()


@pytest.mark.parametrize("name", [*SUPERVISED, *LABEL_FREE, "text"])
@pytest.mark.parametrize("classes", [("cheap", "dear"), None])
def test_row_order_plays_no_part(name, classes):
    rows = rows_of(40)
    rows += [row | {"y": 1 - row["y"]} for row in rows[:4]] + rows[4:8]
    forward, backward = cases_of(rows, classes), cases_of(rows[::-1], classes)
    keys = all_keys(new(name).fit(backward), backward)[::-1, ::-1]
    assert (keys == all_keys(new(name).fit(forward), forward)).all()


@pytest.mark.parametrize("name", ["linear", "forest", "snn"])
@pytest.mark.parametrize(
    ("filler", "telling"),
    [("我们今天早上公司里面", ["卡纸", "漏水"]), ("กขคงจฉชซญด", ["ปลา", "นกยาง"])],
)
def test_text_without_spaces_is_read(name, filler, telling):
    rng, y = np.random.default_rng(0), np.arange(240) % 2
    notes = [
        "".join(np.insert(rng.choice(list(filler), 8).astype(object), 4, telling[x])) for x in y
    ]
    cases = cbr.CaseBase.from_table({"note": notes, "y": y}, "y", kinds={"note": "text"})
    engine = cbr.Engine(cases.take(np.arange(160)), new(name), k=5)
    assert cbr.evaluation.score(engine, cases.take(np.arange(160, 240))) > 0.95


def test_a_state_without_any_script_keeps_the_words_that_it_was_fitted_on():
    table = cbr.CaseBase.from_table({"note": ["卡纸了", "卡纸"]}, kinds={"note": "text"}).situations
    block = {"name": "note", "kind": "text", "tokens": [codec.digest("卡纸")], "flagged": False}
    state = {"blocks": [block], "centres": np.zeros(1), "scales": np.ones(1)}
    for stored, found in ((state, [0, 1]), (state | {"any_script": True}, [1, 1])):
        again = features.Features.from_state(features.Features.from_state(stored).get_state())
        again.bind(table.attributes)
        assert again(table)[:, 0].tolist() == found


@pytest.mark.parametrize("name", ["forest", "linear", "weights", "mass"])
def test_the_seed_matters(name):
    assert (all_keys(new(name, random_state=1).fit(CASES)) != all_keys(fitted(name))).any()


@pytest.mark.parametrize("name", SUPERVISED)
def test_one_outlier_does_not_ruin_it(name):
    rows, test = rows_of(120), cases_of(rows_of(200, seed=1))
    rows[7]["size"] = 1e9
    clean, hurt = (cbr.Engine(x, new(name), k=9) for x in (CASES, cases_of(rows)))
    assert cbr.evaluation.score(hurt, test) > cbr.evaluation.score(clean, test) - 0.05


@every
def test_odd_queries_are_answered(name):
    engine = cbr.Engine(CASES, fitted(name))
    odd = {"size": -1e150, "wood": "teak", "note": "unheard", "vector": [1e150, np.nan, 3]}
    if name == "weights":  # Gower compares vectors whole, and refuses one that it cannot
        with pytest.raises(InputError, match="vector"):
            engine.retrieve(odd)
        odd["vector"] = [1e30, 3]
    for query in (odd, {"size": 2.0}, dict.fromkeys(CASES.schema.names) | {"noise": 1}):
        assert all(0 <= match.similarity <= 1 for match in engine.retrieve(query))
    if name in SUPERVISED:
        assert engine.solve({"size": 2.0, "wood": "elm"}).outcome == "dear"


@every
def test_it_is_saved_without_raw_values_and_serves_another_coding(name):
    text = saved(fitted(name))
    assert "secret" not in text and "confidential" not in text
    other = cases_of([dict(reversed(row.items())) for row in rows_of(120)[::-1]])
    assert (
        all_keys(loaded(text).prepare(other), other)[::-1, ::-1] == all_keys(fitted(name))
    ).all()


def test_loading_needs_no_scikit_learn(tmp_path):
    path = tmp_path / "measures.json"
    path.write_text(saved([fitted(name) for name in SUPERVISED + LABEL_FREE]))
    program = (
        "import json, sys; from cbr import codec, registry;"
        "codec.decode(json.load(open(sys.argv[1])), registry.rebuild);"
        "assert not {'sklearn', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, path], check=True)


def damaged(state):
    """Each state with one entry wrong."""
    for key, value in state.items():
        wrong = [None, "text"]
        if isinstance(value, dict):
            wrong += damaged(value)
        elif isinstance(value, np.ndarray):
            wrong += [value[:-1], value[..., :0], value[None], value * np.nan]
            wrong = wrong if value.size else [None, "text", value[None]]
            if key in ("rights", "features", "sizes"):
                wrong += [np.full(value.shape, x, np.int32) for x in (0, 10**6)]
        yield from ({**state, key: each} for each in wrong)


@pytest.mark.parametrize("name", [*COMMITTEES, "additive", *LABEL_FREE])
def test_damaged_state_is_refused(name):
    for state in damaged(fitted(name).get_state()):
        with pytest.raises(InputError, match="damaged"):
            new(name).set_state(state)


@pytest.mark.parametrize("name", [*COMMITTEES, "additive"])
def test_held_out_queries_do_not_know_their_own_random_class(name):
    rng = np.random.default_rng(0)
    columns = {f"x{i}": rng.normal(size=120) for i in range(6)}
    cases = cbr.CaseBase.from_table(columns | {"y": rng.integers(2, size=120)}, "y")
    measure = new(name).fit(cases)
    positions, points = measure.held_out_points(cases)
    keys = measure.keys(points, measure.encode(cases.situations))
    np.fill_diagonal(keys, -np.inf)
    votes = cases.outcomes[np.argsort(-keys)[:, :9]].mean(axis=1).round()
    assert positions.tolist() == list(range(120)) and (votes == cases.outcomes).mean() < 0.62


@pytest.mark.parametrize("name", COMMITTEES)
def test_held_out_points_knows_the_training_cases_by_id(name):
    expected = fitted(name).held_out_points(CASES)[1].data
    assert np.isnan(expected).any(axis=0).all()
    larger = cases_of(rows_of(130))
    measure = loaded(saved(fitted(name))).prepare(larger)
    positions, points = measure.held_out_points(larger.take(np.array([125, 7, 3])))
    assert positions.tolist() == [0, 1, 2]
    np.testing.assert_array_equal(points.data[:, 1:], expected[:, [7, 3]])
    np.testing.assert_array_equal(
        points.data[:, :1], measure.encode(larger.situations[125:126]).data
    )
    assert measure.held_out_points(larger.take(np.array([125]))) is None


@pytest.mark.parametrize("name", SUPERVISED)
def test_outcomes_must_differ(name):
    for outcome, cause in (("y", "one class"), (None, "have none")):
        with pytest.raises(cbr.CBRError, match=cause):
            new(name).fit(cbr.CaseBase.from_table({"x": [1, 2, 3], "y": ["a"] * 3}, outcome))


@every
@pytest.mark.filterwarnings("error")
def test_two_cases_are_enough_even_with_nothing_to_go_on(name):
    columns = {"x": [1, 1], "blank": [None, None], "y": ["a", "b"]}
    cases = cbr.CaseBase.from_table(columns, "y")
    assert np.isfinite(all_keys(new(name).fit(cases), cases)).all()


@pytest.mark.parametrize("name", ["forest", "linear", "snn", "weights", "additive"])
def test_many_small_classes(name):
    rng, classes = np.random.default_rng(0), np.arange(360) % 60
    columns = {"x": classes + rng.normal(0, 0.05, 360), "noise": rng.random(360), "y": classes}
    cases = cbr.CaseBase.from_table(columns, "y", kinds={"y": "category"})
    train, test = cases.take(np.arange(300)), cases.take(np.arange(300, 360))
    assert cbr.evaluation.score(cbr.Engine(train, new(name), k=1), test) > 0.8


def test_a_large_base_is_sampled_with_its_rare_class(monkeypatch):
    monkeypatch.setattr(on_features, "MOST_ROWS", 30)
    cases = cbr.CaseBase.from_table({"x": range(500), "y": ["a"] * 499 + ["b"]}, "y")
    measure = new("forest").fit(cases)
    assert np.isnan(measure.held_out_points(cases)[1].data).any(axis=0).sum() == 30


def test_a_measure_refuses_other_attributes():
    with pytest.raises(InputError, match="other attributes"):
        copy.copy(fitted("linear")).prepare(cbr.CaseBase.from_table({"size": [1, 2]}))


def test_texts_sets_and_vectors_are_taken_apart():
    assert features.tokens("text", "Red, old") == features.tokens("object", {"old", "red"})
    assert features.tokens("category", "Red, old") == {codec.digest("Red, old"): 1}
    assert list(features.tokens("object", np.array([0.5, np.nan, 3])).values()) == [0.5, 3]
