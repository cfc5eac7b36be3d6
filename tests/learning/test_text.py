import json

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

import cbr
from cbr import codec, registry
from cbr.kernels.learning.margins import add_scores, descend_duals
from cbr.learning import Text
from cbr.learning.text import scores as text_scores

TOPICS = {
    "printing": ["toner", "paper", "tray", "duplex"],
    "network": ["router", "wifi", "proxy", "cable"],
    "billing": ["invoice", "refund", "charge", "overdue"],
}
FILLER = [f"{a}{b}{a}ing" for a in "bdfgk" for b in "aeiou"]


def tickets(count, seed=0, topics=3):
    """One word in each note tells its topic, and five say nothing."""
    rng, rows = np.random.default_rng(seed), []
    for row in range(count):
        topic = list(TOPICS)[row % topics]
        words = [rng.choice(TOPICS[topic]), *rng.choice(FILLER, 5)]
        subject = " ".join(rng.choice(FILLER, 2)) if row % 7 else None
        note = " ".join(rng.permutation(words))
        rows.append({"note": note, "subject": subject, "age": rng.integers(9), "y": topic})
    return rows


def cases_of(rows):
    return cbr.CaseBase.from_table(rows, "y", kinds={"note": "text", "subject": "text"})


def all_keys(measure, cases):
    points = measure.encode(cases.situations)
    return measure.keys(points, points)


@pytest.mark.parametrize("hinge", [True, False])
def test_the_solver_finds_what_scikit_learn_does(hinge):
    rng = np.random.default_rng(0)
    dense = (rng.random((40, 9)) * (rng.random((40, 9)) < 0.4)).astype(np.float32)
    targets = np.sign(dense @ rng.normal(size=(9, 2)) + 0.1).astype(np.float32)
    bounds = np.append(0, np.count_nonzero(dense, axis=1).cumsum())
    rows = bounds, dense.nonzero()[1].astype(np.int32), dense[dense != 0]
    weights, scores = np.zeros((9, 2), np.float32), np.zeros((40, 2))
    order = np.concatenate([rng.permutation(40) for _ in range(200)])
    descend_duals(*rows, targets, hinge, 0.25, order, np.zeros_like(targets), weights)
    add_scores(*rows, weights, scores)
    peer = (
        LinearSVC(C=2, tol=1e-8, fit_intercept=False) if hinge else Ridge(0.25, fit_intercept=False)
    )
    expected = np.column_stack([peer.fit(dense, each).coef_.ravel() for each in targets.T])
    np.testing.assert_allclose(scores, dense @ expected, atol=1e-3)


@pytest.mark.parametrize("topics", [2, 3])
def test_it_beats_the_default(topics):
    train, test = (cases_of(tickets(150, seed, topics)) for seed in (0, 1))
    learnt, plain = (cbr.evaluation.score(cbr.fit(train, x), test) for x in ("text", "gower"))
    assert learnt > max(0.95, plain + 0.1)
    assert next(iter(Text().fit(train).importances)) == "note"


def test_auto_takes_it_for_texts_alone():
    rows = [{"note": row["note"], "y": row["y"]} for row in tickets(150)]
    trials = cbr.fit(cbr.CaseBase.from_table(rows, "y"), "auto").trials
    assert [(each["similarity"], each["chosen"]) for each in trials] == [
        ("gower", False),
        ("text", True),
    ]


def test_texts_get_the_kernel_energy_unless_another_is_named():
    cases = cases_of(tickets(30))
    assert [registry.name_of(cbr.fit(cases, **x).reuse) for x in ({}, {"reuse": "coat"})] == [
        "kernel",
        "coat",
    ]


def test_it_learns_from_numbers():
    hours = {"printing": 1, "network": 5, "billing": 20}
    train, test = (
        cases_of(
            [row | {"y": hours[row["y"]] + i / 100} for i, row in enumerate(tickets(150, seed))]
        )
        for seed in (0, 1)
    )
    learnt, plain = (cbr.evaluation.score(cbr.fit(train, x), test) for x in ("text", "gower"))
    assert learnt < 0.5 * plain


def test_many_classes_share_fewer_scores(monkeypatch):
    monkeypatch.setattr(text_scores, "MOST_SCORES", 12)
    rows = [
        {"note": f"{word} {i}", "subject": None, "y": word} for word in FILLER for i in range(8)
    ]
    engine = cbr.Engine(cases_of(rows), Text(resemblance=0), k=1)
    assert engine.similarity.get_state()["scores"]["weights"].shape[2] == 12
    assert engine.predict({"note": FILLER}).tolist() == FILLER


def test_the_order_of_rows_and_columns_and_the_batch_play_no_part():
    rows = tickets(60)
    cases, other = cases_of(rows), cases_of([dict(reversed(row.items())) for row in rows[::-1]])
    measure = Text().fit(cases)
    keys = all_keys(measure, cases)
    np.testing.assert_allclose(all_keys(Text().fit(other), other)[::-1, ::-1], keys, atol=1e-9)
    assert (all_keys(measure, cases.take(np.arange(7, 9))) == keys[7:9, 7:9]).all()
    cbr.testing.check_similarity("text", cases)


def test_held_out_texts_do_not_know_their_own_random_class():
    rng = np.random.default_rng(0)
    cases = cases_of([row | {"y": rng.choice(["p", "q"])} for row in tickets(200)])
    measure = Text(resemblance=0).fit(cases)
    points = measure.encode(cases.situations)

    def hits(queries):
        keys = measure.keys(queries, points)
        np.fill_diagonal(keys, -np.inf)
        return (cases.outcomes[keys.argmax(axis=1)] == cases.outcomes).mean()

    assert hits(measure.held_out_points(cases)[1]) < 0.62 < 0.8 < hits(points)


def test_a_match_is_explained_and_the_model_may_change(tmp_path):
    engine = cbr.Engine(cases_of(tickets(90)), "text")
    new = engine.retain({"note": "toner for the xerographer", "age": 3}, "printing")
    engine.add_column("floor", "number")
    cbr.save(engine, tmp_path / "m.cbr")
    match = cbr.load(tmp_path / "m.cbr").retrieve({"note": "xerographers lack toner", "age": 4})[0]
    assert (match.id, match.words) == (new, {"note": ["xerographers", "toner"]})
    assert match.parts.keys() == {"note", "age"}
    assert sum(match.parts.values()) == pytest.approx(match.similarity)
    assert "toner" not in json.dumps(codec.encode(engine.similarity, registry.describe))


def test_it_needs_a_text():
    with pytest.raises(cbr.CBRError, match="kind text"):
        Text().fit(cbr.CaseBase.from_table({"x": [1, 2], "y": ["a", "b"]}, "y"))


def test_damaged_state_is_refused():
    state = Text().fit(cases_of(tickets(30))).get_state()
    scores = state["scores"]
    wrong = [{key: None} for key in state] + [
        {"texts": ["note"]},
        {"scores": scores | {"weights": scores["weights"][:, 1:]}},
        {"scores": scores | {"known": [None, {}]}},
    ]
    for change in wrong:
        with pytest.raises(cbr.CBRError, match="damaged"):
            Text().set_state(state | change)
