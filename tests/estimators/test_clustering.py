import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

import cbr
from cbr import SimilarityClustering
from cbr.errors import InputError
from cbr.learning.constraints import Constraints

LINE = np.array([[0.0], [1], [2], [10], [11], [12]])


def links_of(classes, count, seed=0):
    pairs = np.random.default_rng(seed).integers(len(classes), size=(count, 2))
    alike = np.equal(*classes[pairs].T)
    return {"must_link": pairs[alike], "cannot_link": pairs[~alike]}


def rings(seed):
    return make_circles(300, noise=0.06, factor=0.5, random_state=seed)


def test_the_snn_finds_two_rings_from_300_pairs():
    indices = []
    for seed in range(5):
        (X, y), (new, truth) = rings(seed), rings(100 + seed)
        clustering = SimilarityClustering(2, random_state=seed).fit(X, **links_of(y, 300, seed))
        indices.append(adjusted_rand_score(truth, clustering.predict(new)))
    assert np.mean(indices) >= 0.9


def test_optimised_representatives_beat_medoids_and_shrink_under_the_penalty():
    X, y = make_blobs(90, centers=[[-5, 0], [5, 0], [0, 7]], random_state=0)
    table = pd.DataFrame(X, columns=["u", "v"]).assign(wood=["oak", "elm"] * 45)
    medoids = SimilarityClustering(3).fit(table, **links_of(y, 100))
    free, held = (
        SimilarityClustering(3, medoids.similarity_, representatives="optimised", penalty=x).fit(
            table
        )
        for x in (0, 5)
    )

    def likeness(clustering):
        centres = cbr.CaseBase.from_table(clustering.representatives_)
        return cbr.Engine(centres, medoids.similarity_).similarities(table).max(axis=1).mean()

    assert adjusted_rand_score(y, free.predict(table)) > 0.95
    assert likeness(free) > likeness(medoids)
    assert held.representatives_["u"].std() < free.representatives_["u"].std() / 2
    assert set(free.representatives_["wood"]) <= {"oak", "elm"}


@pytest.mark.parametrize("similarity", ["gower", "euclidean", "mass"])
def test_any_similarity_without_pairs(similarity):
    X, y = make_blobs(150, centers=[[-9, 0], [9, 0], [0, 12]], random_state=0)
    clustering = SimilarityClustering(3, similarity).fit(X)
    assert adjusted_rand_score(y, clustering.labels_) > 0.95
    assert (clustering.predict(X) == clustering.labels_).all()


def test_medoids_under_a_function_and_a_partial_query():
    rows = [{"x": x, "wood": "oak"} for x in LINE[:, 0]]
    clustering = SimilarityClustering(2, lambda a, b: 1 - abs(a["x"] - b["x"]) / 20).fit(rows)
    assert sorted(clustering.representatives_["x"]) == [1, 11]
    assert clustering.predict([{"x": 9}, {"x": 3}]).tolist() == clustering.labels_[[3, 0]].tolist()


@pytest.mark.parametrize(
    ("constraints", "expected"),
    [("unused", [False, False]), ("soft", [True, False]), ("hard", [True, True])],
)
def test_a_soft_pair_moves_only_a_row_in_doubt(constraints, expected):
    X = np.array([[0.0], [1], [2], [5.5], [10], [11], [12], [0.5], [1.5], [11.5]])
    clustering = SimilarityClustering(2, "euclidean", constraints=constraints)
    labels = clustering.fit_predict(X, must_link=[(3, 5), (7, 9)])
    assert [labels[3] == labels[5], labels[7] == labels[9]] == expected


def test_must_link_groups_seed_the_clusters():
    square = np.repeat([[0.0, 0], [0, 1], [1, 0], [1, 1]], 3, axis=0)
    square = np.concatenate(
        [square, np.repeat([[0, 0.5], [1, 0.5], [0.5, 0], [0.5, 1]], 3, axis=0)]
    )
    for axis in (0, 1):
        sides = [np.flatnonzero(square[:, axis] == side) for side in (0, 1)]
        must = [pair for side in sides for pair in itertools.pairwise(side)]
        clustering = SimilarityClustering(2, "euclidean", constraints="unused", n_init=1)
        clustering.fit(square, must_link=must)
        assert sorted(clustering.representatives_.iloc[:, axis]) == [0, 1]


@given(st.integers(0, 1000))
def test_hard_labels_are_the_best_that_break_no_pair(seed):
    rng = np.random.default_rng(seed)
    scores, links = (
        rng.random((6, 3)),
        Constraints(**links_of(rng.integers(3, size=6), 8, seed), rows=6),
    )
    every = map(np.array, itertools.product(range(3), repeat=6))
    best = max((x for x in every if not links.broken(x)), key=lambda x: scores[range(6), x].sum())
    assert links.hard(scores).tolist() == best.tolist()


def test_a_contradiction_is_named():
    with pytest.raises(InputError, match=r"parts \(0, 2\).*by \(0, 1\), \(1, 2\)\."):
        SimilarityClustering().fit(LINE, must_link=[(4, 5), (1, 2), (0, 1)], cannot_link=[(0, 2)])
    with pytest.raises(InputError, match=r"\(3, 3\).*one row"):
        SimilarityClustering().fit(LINE, cannot_link=[(3, 3)])


def test_hard_pairs_that_need_more_clusters_are_named():
    pairs = [(4, 5), (0, 1), (1, 2), (2, 5), (0, 2), (3, 4)]
    with pytest.raises(InputError, match=r"pairs \(0, 1\), \(1, 2\), \(0, 2\)\.$"):
        SimilarityClustering(2, "gower", constraints="hard").fit(LINE, cannot_link=pairs)


def test_rows_that_are_all_the_same_make_one_cluster():
    with pytest.warns(cbr.CBRWarning, match="only 1 of 3"):
        assert not SimilarityClustering(3, "gower").fit_predict(np.ones((5, 2))).any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "needs both"),
        ({"n_clusters": 7}, "too few"),
        ({"similarity": "forest"}, "learns from outcomes"),
        ({"similarity": "gower", "representatives": "optimised"}, "Only an SNN"),
        ({"constraints": "hrad"}, "Did you mean 'hard'"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(InputError, match=cause):
        SimilarityClustering(**options).fit(LINE)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_conventions():
    check_estimator(SimilarityClustering(similarity="euclidean", n_init=2))
