"""What is particular to each learned measure."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

import cbr
from cbr.errors import InputError
from cbr.learning import (
    SNN,
    Forest,
    Linear,
    Mass,
    NeuralLocal,
    UnsupervisedExtraTrees,
    UnsupervisedForest,
    Weights,
)
from cbr.learning.losses import LOSSES
from cbr.learning.trees import forest, proximity
from cbr.similarity import Euclidean, Gower
from tests.naive import learning as naive


def plane(count, seed=0):
    rng = np.random.default_rng(seed)
    columns = {name: rng.normal(size=count) for name in "abcd"}
    return cbr.CaseBase.from_table(columns | {"y": columns["a"] + columns["b"] / 2 > 0}, "y")


def similarities(measure, cases):
    return cbr.Engine(cases, measure).similarities(cases).to_numpy()


@given(st.integers(0, 1000))
def test_flat_trees_reach_the_leaves_of_scikit_learn(seed):
    rows, new = np.random.default_rng(seed).normal(size=(2, 40, 3)).astype(np.float32)
    learners = [ExtraTreeRegressor(random_state=seed + i) for i in range(3)]
    nodes = proximity.Nodes(
        proximity.flattened(proximity.grow(x, rows, np.arange(40.0)) for x in learners), 3
    )
    found = nodes.leaves(new.astype(float)) - nodes.roots[:, None]
    assert (found == [learner.apply(new) for learner in learners]).all()


@given(st.integers(0, 1000), st.integers(0, 45), st.booleans())
def test_leaves_are_marked_with_their_region_and_verdict(seed, bound, numeric):
    rng = np.random.default_rng(seed)
    rows, outcomes = rng.normal(size=(40, 3)), rng.choice([1, 4, 5], 40)
    kind = ExtraTreeRegressor if numeric else ExtraTreeClassifier
    tree = kind(random_state=seed).fit(rows, outcomes)
    begins, verdicts = forest.leaf_marks(tree, bound)
    leaves = np.flatnonzero(tree.tree_.feature < 0).searchsorted(tree.apply(rows))
    found, expected = begins.cumsum()[leaves], naive.regions(tree, rows, bound)
    assert ((found[:, None] == found) == (expected[:, None] == expected)).all()
    assert (verdicts[leaves] == tree.predict(rows)).all()


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from([0, 0.3, 0.5, 1]), st.sampled_from("ya"))
def test_the_forest_matches_its_definition(seed, share, outcome):
    cases = cbr.CaseBase.from_table(plane(80, seed).columns(), outcome)
    measure = Forest(trees=5, verdicts=share).fit(cases)
    model, rows = measure.get_state()["model"], measure._features(cases.situations)
    paths = [naive.paths(model, row) for row in np.hstack([rows, rows @ model["axes"]])]
    expected = [[naive.forest(model, a, b, share) for b in paths] for a in paths[:3]]
    np.testing.assert_allclose(similarities(measure, cases)[:3], expected, atol=1e-11)


def test_verdicts_let_a_few_cases_follow_a_fine_boundary():
    points = np.random.default_rng(0).random((2000, 2))
    table = {"u": points[:, 0], "v": points[:, 1], "y": (points * 5).astype(int).sum(1) % 2}
    cases = cbr.CaseBase.from_table(table, "y")
    train, test = cases.take(np.arange(1000)), cases.take(np.arange(1000, 2000))
    engines = (cbr.fit(train, Forest(trees=32, verdicts=x), max_cases=10) for x in (0, 0.5))
    without, with_verdicts = (cbr.evaluation.score(engine, test) for engine in engines)
    assert without < 0.75 and with_verdicts > 0.85


@pytest.mark.parametrize("kind", [UnsupervisedForest, UnsupervisedExtraTrees, Mass])
@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_tree_similarities_match_their_definitions(kind, seed):
    cases = plane(30, seed)
    measure = kind(trees=5).fit(cases)
    model, rows = measure.get_state()["model"], measure._features(cases.situations)
    paths = [naive.paths(model, row) for row in rows]
    expected = [
        [naive.mass(a, b, paths) if kind is Mass else naive.proximity(a, b) for b in paths]
        for a in paths[:6]
    ]
    np.testing.assert_allclose(similarities(measure, cases)[:6], expected, atol=1e-11)


def test_under_mass_a_case_in_a_sparse_region_is_more_like_itself():
    cases = cbr.CaseBase.from_table({"x": [*np.random.default_rng(0).normal(size=200), 0, 9]})
    dense, sparse = np.diag(similarities(Mass(), cases))[-2:]
    assert dense < sparse < 1


@pytest.mark.parametrize("kind", [UnsupervisedForest, UnsupervisedExtraTrees, Mass])
def test_label_free_measures_find_the_clouds(kind):
    clouds = np.arange(80) % 2
    points = np.random.default_rng(0).normal(size=(80, 4)) + 5 * clouds[:, None]
    found = similarities(kind(trees=32), cbr.CaseBase.from_table(points))
    assert (clouds[np.argsort(-found)[:, :5]] == clouds[:, None]).all()


def test_the_snn_matches_its_definition():
    cases = plane(300)
    measure = SNN().fit(cases)
    model, rows = measure.get_state()["model"], measure._features(cases.situations)
    logits = [np.mean([naive.twin_output(model, n, rows[0], y) for n in range(4)]) for y in rows]
    expected = 1 / (1 + np.exp(-np.array(logits)))
    np.testing.assert_allclose(similarities(measure, cases)[0], expected, atol=1e-9)


def test_the_snn_need_not_be_transitive():
    values = np.repeat([0.0, 1, 2], 10)
    must = [(i, i + 10) for i in range(20)]
    snn = SNN().fit_pairs({"x": values}, must, [(i, i + 20) for i in range(10)])
    found = similarities(snn, cbr.CaseBase.from_table({"x": [0, 1, 2]}))
    assert found[0, 1] > 0.9 and found[1, 2] > 0.9 and found[0, 2] < 0.1


@pytest.mark.parametrize("kind", [SNN, NeuralLocal, Linear])
def test_pairs_alone_teach_what_matters(kind):
    cases, new = plane(150), plane(100, seed=1)
    pairs = np.random.default_rng(0).integers(150, size=(400, 2))
    alike = np.equal(*cases.outcomes[pairs].T)
    measure = kind().fit_pairs(cases.to_pandas().drop(columns="y"), pairs[alike], pairs[~alike])
    learnt, plain = (cbr.Engine(new, x).total_energy() for x in (measure, Euclidean()))
    assert learnt < 0.8 * plain


@pytest.mark.parametrize(
    ("must_link", "cause"),
    [
        ([], "at least one"),
        ([(0, 3)], r"\(0, 3\)"),
        ([(-1, 0)], r"\(-1, 0\)"),
        ([(0.5, 1)], "row positions"),
        ([(0, 1), (2,)], "row positions"),
        (7, "row positions"),
    ],
)
def test_bad_pairs(must_link, cause):
    with pytest.raises(InputError, match=cause):
        SNN().fit_pairs({"x": [1, 2, 3]}, must_link, [(0, 2)])


def test_neural_local_is_the_weighted_mean_of_its_parts_and_skips_gaps():
    cases = plane(60)
    engine = cbr.Engine(cases, NeuralLocal())
    measure, query = engine.similarity, cases[0] | {"c": None}
    model, rows = measure.get_state()["model"], measure._features(cases.situations)
    shares = model["shares"].astype(float).reshape(4, 4)[:, [0, 1, 3]]
    for match in engine.retrieve(query, 3):
        x, y = rows[0, :, None], rows[match.id, :, None]
        raw = np.array(
            [[naive.twin_output(model, 4 * m + j, x[j], y[j]) for j in (0, 1, 3)] for m in range(4)]
        )
        local = np.average((1 + raw / (1 + abs(raw))) / 2, axis=0, weights=shares)
        assert match.parts == pytest.approx(dict(zip("abd", local, strict=True)))
        assert match.similarity == pytest.approx(np.average(local, weights=shares.sum(axis=0)))
        assert match.coverage == pytest.approx(shares.sum() / 4)


@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_lowers_the_total_energy_of_new_cases(loss):
    # The contrastive loss leans little on b: in one sample of 150 in eight, noise outweighs it.
    cases, new = plane(600), plane(100, seed=1)
    weights = Weights(loss=loss).fit(cases)
    assert set(list(weights.importances)[:2]) == {"a", "b"}
    for learnt, plain in ((weights, Gower()), (Linear(loss=loss).fit(cases), Euclidean(True))):
        assert cbr.Engine(new, learnt).total_energy() < cbr.Engine(new, plain).total_energy()


def test_an_expert_can_fix_and_exclude():
    cases = plane(100)
    measure = Weights(fixed={"c": 2}, exclude="b").fit(cases)
    assert measure.importances["c"] == pytest.approx(0.5) and measure.importances["b"] == 0
    assert measure.importances["a"] > 3 * measure.importances["d"]
    assert (similarities(measure, cases) == similarities(Gower(measure.weights), cases)).all()
    match = cbr.Engine(cases, measure).retrieve(cases[0], weights={"b": 1, "c": 0})[0]
    assert list(match.parts) == ["a", "b", "d"]
    assert Weights(fixed={"a": 3}, exclude=["b", "c", "d"]).fit(cases).importances["a"] == 1


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Weights(exclude=["aa"]).fit(plane(20)), "Did you mean 'a'"),
        (lambda: Weights(exclude=list("abcd")).fit(plane(20)), "weight 0"),
        (lambda: Weights(fixed={"a": 1}, exclude=["a"]), "both"),
        (lambda: Weights().importances, "not fitted"),
        (lambda: Weights().set_state({"spreads": {}, "weights": None}), "damaged"),
        (lambda: Linear(loss="triplets"), "Did you mean 'triplet'"),
        (lambda: Forest(trees=0), "trees"),
        (lambda: Forest(verdicts=2), "verdicts"),
        (lambda: SNN(random_state=-1), "random_state"),
    ],
)
def test_bad_options(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


def test_a_linear_map_may_have_fewer_dimensions_than_features():
    engine = cbr.Engine(plane(150), Linear(dimensions=1))
    assert cbr.evaluation.score(engine, plane(100, seed=1)) > 0.9


def test_the_snn_beats_gower_on_many_classes_and_stays_a_chance():
    from sklearn.datasets import make_classification

    X, y = make_classification(
        900, 12, n_informative=6, n_classes=16, n_clusters_per_class=1, random_state=0
    )
    cases = cbr.CaseBase.from_table(
        {**{f"x{j}": x for j, x in enumerate(X.T)}, "y": y}, "y", kinds={"y": "category"}
    )
    train, test = cases.take(np.arange(600)), cases.take(np.arange(600, 900))
    learnt, plain = (cbr.Engine(train, name, reuse="kernel", k=9) for name in ("snn", "gower"))
    assert cbr.evaluation.score(learnt, test) > cbr.evaluation.score(plain, test) + 0.05
    chances = learnt.similarities(train).to_numpy()
    alike = y[:600, None] == y[:600]
    assert (chances == chances.T).all() and chances.min() >= 0
    assert chances[alike].mean() > chances[~alike].mean() + 0.2
