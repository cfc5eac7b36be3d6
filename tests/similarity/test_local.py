import networkx as nx
import numpy as np
import pytest

import cbr
from cbr.similarity import Composite, local


def test_tfidf_equals_scikit_learn():
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = ["The pump leaks, leaks", "the fan rattles", "pump and fan", "pump and fan"]
    vectors, measure = TfidfVectorizer().fit_transform(texts), local.TfIdf().fit(texts)
    scores = [measure.batch(text, texts) for text in texts]
    np.testing.assert_allclose(scores, (vectors @ vectors.T).toarray())
    assert (measure("?", "?"), measure("?", "!")) == (1, 0)


def test_numbers_at_the_edges():
    assert local.Step(0.1)(0.3, 0.4) == 1
    assert local.Linear().fit([7, 7]).batch(7, [7, 8]).tolist() == [1, 0]
    assert local.Exponential(1).batch(0, [0, 900, 1e100]).tolist() == [1, 2.0**-900, 0]


def test_levels_and_dates_in_a_base():
    table = {"grade": ["low", "mid"], "day": ["2024-01-01", "2024-01-05"]}
    for kinds in ({}, {"day": "date", "grade": ["low", "mid", "high"]}):
        grades = local.Ordinal(None if kinds else ["low", "mid", "high"])
        cases = cbr.CaseBase.from_table(table, kinds=kinds)
        engine = cbr.Engine(cases, Composite({"grade": grades, "day": "date"}))
        parts = engine.retrieve({"grade": "high", "day": "2024-01-04"})[0].parts
        assert parts == {"grade": 0.5, "day": 0.75}


@pytest.mark.parametrize("seed", range(3))
def test_a_taxonomy_equals_networkx(seed):
    tree = nx.bfs_tree(nx.random_labeled_tree(12, seed=seed), 0)
    depth = nx.shortest_path_length(tree, 0)
    wu_palmer, path = local.Taxonomy(tree), local.Taxonomy(tree, method="path")
    for (a, b), top in nx.all_pairs_lowest_common_ancestor(tree):
        assert wu_palmer(a, b) == pytest.approx(2 * (depth[top] + 1) / (depth[a] + depth[b] + 2))
        assert path(a, b) == 1 / (1 + nx.shortest_path_length(tree.to_undirected(), a, b))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.yaml", "name: all\nweight: 0\nchildren:\n- name: n\n  children: [no, {name: se}]"),
        ("t.yaml", "all:\n  n:\n    no:\n    se:\n"),
        ("t.json", '[["all", "n"], ["n", "no"], ["n", "se"]]'),
    ],
)
def test_a_taxonomy_is_saved_without_its_file(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    model = Composite({"land": local.Taxonomy.read(tmp_path / name)})
    cbr.save(cbr.Engine(cbr.CaseBase.from_table({"land": ["no"]}), model), tmp_path / "m.cbr")
    with pytest.raises(cbr.CBRError, match=r"Taxonomy\.read"):
        cbr.create("local", "taxonomy", tree=str(tmp_path / name))
    (tmp_path / name).unlink()
    engine = cbr.load(tmp_path / "m.cbr")
    assert engine.retrieve({"land": "se"})[0].similarity == pytest.approx(2 / 3)
    with pytest.warns(cbr.CBRWarning, match="Did you mean 'se'"):
        assert engine.retrieve({"land": "see"})[0].similarity == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [("a: {b: a}", "own ancestor"), ("a: b\na: c", "twice"), ("[" * 5000, "deep"), ("", "no hier")],
    ids=["cycle", "repeat", "depth", "empty"],
)
def test_bad_taxonomies(tmp_path, text, message):
    (tmp_path / "t.yaml").write_text(text)
    with pytest.raises(cbr.CBRError, match=message):
        local.Taxonomy.read(tmp_path / "t.yaml")
