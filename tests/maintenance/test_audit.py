import io

import networkx as nx
import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.metrics import roc_auc_score

import cbr
from cbr.errors import InputError, LimitError
from cbr.maintenance import audit, auditing, competence_graph, influence


def cases_of(**columns):
    return cbr.CaseBase.from_table(columns, "y", id="id" if "id" in columns else None)


def noisy(size):
    random = np.random.default_rng(1)
    x = random.random(size)
    return cases_of(x=x, y=(x > 0.5) ^ (random.random(size) < 0.2))


@pytest.mark.parametrize(("reuse", "k"), [("coat", 5), ("coat", None), ("kernel", None)])
def test_helps_and_harms_follow_the_influence_on_each_reference(reuse, k):
    engine = cbr.Engine(noisy(20), reuse=reuse, k=k)
    reference = cases_of(id=list("pqr"), x=[0.1, 0.45, 0.7], y=[True, False, True])
    found = audit(engine, reference).cases
    assert found["influence"].equals(influence(engine, reference))
    assert found["helps"].map(len).any() and found["harms"].map(len).any()
    alone = {id: influence(engine, reference.take(np.array([at]))) for at, id in enumerate("pqr")}
    for id, row in found.iterrows():
        for sign, listed in ((1, row["helps"]), (-1, row["harms"])):
            expected = [other for other in alone if sign * alone[other][id] > 1e-9]
            assert listed == sorted(expected, key=lambda other: -sign * alone[other][id])


def test_long_lists_keep_the_strongest(monkeypatch):
    engine = cbr.Engine(noisy(90), k=None)
    whole = audit(engine).cases["helps"]
    assert whole.map(len).max() > 3
    monkeypatch.setattr(auditing, "MOST_LISTED", 3)
    monkeypatch.setattr(cbr.resources, "spans", lambda n, _: [slice(i, i + 1) for i in range(n)])
    assert audit(engine).cases["helps"].tolist() == [ids[:3] for ids in whole]


def test_roles():
    x = [*range(10), *range(30, 40), 0, 39, 4.4, 100, None, None]
    y = [*"a" * 10, *"b" * 10, "a", "a", "b", "c", "b", "b"]
    found = audit(cbr.Engine(cases_of(x=x, z=[0] * 26, y=y), reuse="vote", k=1), margin=1.0)
    assert found.cases["role"][[20, 19, 21, 23]].tolist() == [
        "duplicate",
        "conflicting",
        "conflicting",
        "key",
    ]
    assert found.cases["role"][25] == "duplicate" and found.cases["role"][0] != "duplicate"


def test_a_wrong_case_is_harmful_and_its_right_neighbours_are_not():
    y = [*"a" * 20, *"b" * 20]
    y[8] = "b"
    found = audit(cbr.Engine(cases_of(x=np.arange(40) ** 1.1, y=y), reuse="kernel", k=3))
    roles = found.cases["role"]
    assert roles[8] == "harmful" and "harmful" not in roles[[6, 7, 9, 10]].tolist()
    assert roles[0] == "redundant" and set(found.cases["harms"][8]) >= {9}
    assert found.suspects.loc[8, "neighbours"][:2] == [7, 9]


@pytest.mark.parametrize("similarity", ["gower", "forest"])
def test_flipped_classes_are_found(similarity):
    wine = load_wine(as_frame=True)
    y = wine.target.copy()
    y[::10] = (y[::10] + 1) % 3
    found = audit(cbr.Engine(cbr.CaseBase.from_table(wine.data.assign(y=y), "y"), similarity))
    assert roc_auc_score(y != wine.target, found.cases["suspicion"]) > 0.97
    worst = found.suspects.head(12)
    assert (worst.index % 10 == 0).all() and (worst["likelier"] == wine.target[worst.index]).all()
    assert found.suspects["suspicion"].is_monotonic_decreasing


def test_wrong_numbers_are_found():
    random = np.random.default_rng(0)
    x = random.random(200)
    y = 10 * x + random.normal(0, 0.1, 200)
    y[[5, 50]] = 400, -7
    worst = audit(cbr.Engine(cases_of(x=x, y=y))).suspects.head(2)
    assert worst.index.tolist() == [5, 50]
    assert worst["likelier"].tolist() == pytest.approx(10 * x[[5, 50]], abs=0.3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["number", "category"])
def test_a_uniform_base_has_no_suspect(kind):
    cases = cbr.CaseBase.from_table({"x": [1] * 5, "y": [2] * 5}, "y", kinds={"y": kind})
    found = audit(cbr.Engine(cases))
    assert found.suspects.empty and not found.cases["suspicion"].any()


def test_too_few_cases():
    with pytest.raises(InputError, match="too few"):
        audit(cbr.Engine(cases_of(x=[1, 2], y=["a", "b"])))


def test_coverage_reachability_and_groups():
    cases = cases_of(id=list("pqrstu"), x=[0, 1, 4, 6, 20, 21], y=list("aaabaa"))
    graph = competence_graph(cbr.Engine(cases))
    assert {"".join(edge) for edge in graph.edges} == {"pq", "qp", "rp", "rq", "tu", "ut"}
    assert graph.nodes["r"] == {"outcome": "a", "coverage": 2, "reachability": 0, "group": 0}
    assert [group for _, group in graph.nodes(data="group")] == [0, 0, 0, 2, 1, 1]
    assert graph.edges["r", "p"]["similarity"] == pytest.approx(17 / 21)


@pytest.mark.parametrize(
    "y",
    [
        ["<a>\0", "<a>\0", "b", "b"],
        [True, True, False, False],
        [1.5, 1.6, 9, 9.1],
        np.array(["2020-01-01"] * 2 + ["2021-01-01"] * 2, "datetime64[s]"),
    ],
)
def test_the_graph_is_written_as_graphml(y):
    graph, file = competence_graph(cbr.Engine(cases_of(x=[0, 1, 8, 9], y=y))), io.BytesIO()
    nx.write_graphml(graph, file)
    back = nx.parse_graphml(file.getvalue(), node_type=int)
    assert dict(back.nodes(data=True)) == dict(graph.nodes(data=True))
    assert set(back.edges) == {(0, 1), (1, 0), (2, 3), (3, 2)}


def test_the_graph_of_one_case_and_of_too_many():
    assert list(competence_graph(cbr.Engine(cases_of(x=[1], y=["a"]))).nodes) == [0]
    engine = cbr.Engine(noisy(50))
    cbr.configure(memory=10_000)
    with pytest.raises(LimitError, match="smaller k"):
        competence_graph(engine)
