import pytest

import cbr

QUERY = {"income": 30, "debt": 8.5, "owner": False, "town": "Ely"}


def test_questions_are_those_of_the_library(client, path):
    engine = cbr.load(path)
    for body in ({}, {"query": {}}, {"query": {"town": "Ely"}}):
        reply = client.post("/questions", json=body).json()
        assert list(reply["questions"].items()) == list(engine.questions(body.get("query")).items())
        assert not reply["settled"]
    whole = engine.cases.situations.rows()[3] | {"opened": "2020-01-04"}
    assert client.post("/questions", json={"query": whole}).json()["settled"]


def test_counterfactuals_are_those_of_the_library(client, path):
    found = cbr.load(path).counterfactuals(QUERY, "good", ["town"])
    body = {"query": QUERY, "to": "good", "fixed": ["town"]}
    reply = client.post("/counterfactuals", json=body).json()
    assert found and reply == {"counterfactuals": [x.to_dict() for x in found], "reason": None}
    reply = client.post("/counterfactuals", json=body | {"to": "bad"}).json()
    assert reply["counterfactuals"] == [] and "already" in reply["reason"]


def test_a_number_takes_a_range(client_of, saved):
    body = {"query": {"area": 40, "district": "edge"}, "to": {"between": [1000, None]}}
    reply = client_of(saved("flats")).post("/counterfactuals", json=body).json()
    assert reply["counterfactuals"][0]["outcome"] >= 1000


def test_an_evaluation_is_split_by_a_column(client):
    rows = client.done("evaluation", by="town")["result"]["by"]
    assert [row["value"] for row in rows] == ["Ely", "Looe", "Rye"]
    assert sum(row["cases"] for row in rows) == 120
    assert all(row["accuracy"] > row["baseline_accuracy"] for row in rows)


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("/questions", {"query": {"twon": "Ely"}}, "Did you mean 'town'"),
        ("/counterfactuals", {"query": QUERY, "to": "god"}, "Did you mean 'good'"),
        ("/counterfactuals", {"query": QUERY, "fixed": ["twon"]}, "Did you mean 'town'"),
        ("/jobs", {"kind": "evaluation", "by": "twon"}, "Did you mean 'town'"),
    ],
)
def test_bad_input_is_named(client, route, body, cause):
    reply = client.post(route, json=body)
    assert reply.status_code == 422 and cause in reply.json()["detail"]
