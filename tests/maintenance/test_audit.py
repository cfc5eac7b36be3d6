import io

import networkx as nx
import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.metrics import average_precision_score, roc_auc_score

import cbr
from cbr.errors import InputError, LimitError
from cbr.maintenance import audit, competence_graph, influence
from cbr.maintenance.auditing import audit as auditing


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


def blobs(size=300, wrong=10):
    random = np.random.default_rng(1)
    y = random.integers(0, 2, size)
    u, v = random.normal(size=(2, size)) + 6 * y
    y[:wrong] = 1 - y[:wrong]
    return {"u": u, "v": v, "y": np.array(["p", "q"])[y]}


def test_copies_and_groups_do_not_vouch_for_a_wrong_outcome():
    table = {name: np.tile(column, 3) for name, column in blobs().items()}
    worst = audit(cbr.Engine(cases_of(**table))).suspects.head(30)
    assert sorted(worst.index % 300) == sorted([*range(10)] * 3)
    table["u"] += np.random.default_rng(0).normal(0, 1e-6, 900)
    cases = cbr.CaseBase.from_table(table | {"who": np.arange(900) % 300}, "y", ignore=["who"])
    worst = audit(cbr.Engine(cases, group="who")).suspects.head(30)
    assert (worst.index % 300 < 10).all() and worst["suspicion"].min() > 0.5


def test_attributes_that_do_not_matter_hide_no_wrong_outcome():
    table = np.random.default_rng(0).normal(size=(25, 600))
    y = (table[0] > 0) ^ (np.arange(600) < 30)
    found = audit(cbr.Engine(cases_of(**{f"x{j}": x for j, x in enumerate(table)}, y=y)))
    assert average_precision_score(np.arange(600) < 30, found.cases["suspicion"]) > 0.85


def test_wrong_outcomes_of_texts_are_found():
    random = np.random.default_rng(0)
    words = [["card", "lost", "stolen", "pin"], ["loan", "rate", "interest", "term"]]
    filler = ["please", "help", "with", "my", "today", "about", "the", "question"]
    y = np.arange(120) % 2
    texts = [" ".join([*random.choice(words[c], 2), *random.choice(filler, 5)]) for c in y]
    y[:4] = 1 - y[:4]
    cases = cbr.CaseBase.from_table({"text": texts, "y": y == 1}, "y", kinds={"text": "text"})
    assert sorted(audit(cbr.Engine(cases)).suspects.index[:4]) == [0, 1, 2, 3]


def test_most_of_a_rare_class_is_not_suspected():
    rare = np.arange(1000) % 25 == 0
    points = np.random.default_rng(2).normal(size=(6, 1000))
    points[:2, rare] += 0.8
    found = audit(cbr.Engine(cases_of(**{f"v{j}": x for j, x in enumerate(points)}, y=rare)))
    assert (found.cases["suspicion"][rare] > 0.5).mean() < 0.25
    assert len(found.suspects) < rare.sum() / 2


@pytest.mark.parametrize("share", [0.05, 0.2])
def test_ordinary_amounts_among_many_zeros_are_not_suspects(share):
    random = np.random.default_rng(0)
    y = np.where(random.random(600) < share, random.gamma(4, 100, 600), 0.0)
    y[0] = 40_000
    suspects = audit(cbr.Engine(cases_of(u=random.random(600), y=y))).suspects
    assert suspects.index[0] == 0 and len(suspects) <= 1 + np.count_nonzero(y) / 20


def test_suspicion_does_not_depend_on_the_order_of_rows():
    random = np.random.default_rng(0)
    u, v = random.integers(0, 2, (2, 400)) == 1
    cases = cases_of(u=u, v=v, y=u ^ v ^ (random.random(400) < 0.1))
    by_class = cases.take(np.argsort(cases.outcomes, kind="stable"))
    first, second = (audit(cbr.Engine(each)).cases["suspicion"] for each in (cases, by_class))
    assert second.sort_index().tolist() == pytest.approx(first.tolist(), abs=0.05)


def test_a_confirmed_suspect_does_not_come_back_and_pruned_cases_can_be_audited():
    engine = cbr.fit(cases_of(**blobs()), reuse="kernel", max_cases=12)
    cbr.maintenance.mark(engine, 3, "confirmed")
    found = audit(engine, reconsider=True)
    assert sorted(found.suspects.index[:9]) == [0, 1, 2, 4, 5, 6, 7, 8, 9]
    assert 3 not in found.suspects.index and found.cases["suspicion"][3] == 0
    active = found.cases[found.cases["role"] != "pruned"]
    assert active["influence"].equals(influence(engine, reconsider=True))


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
