"""Seeded requests, made from the OpenAPI schema alone, and now and then spoilt on purpose."""

import json
import random
from collections import Counter
from urllib.parse import quote

import jsonschema
import pytest

from cbr.serve import jobs

ROUNDS = 20
ODD = [
    *(None, True, 0, -1, 0.5, 2**63, -(10**400), 1e308, 5e-324),
    *("", " ", "nan", "0001-01-01T00:00+23:00", "9999-12-31", "\0", "=x", "🙂 é\n", "x" * 3000),
    *([], [[]], [None], [1, "a", {}], {}, {"": {}}, {"between": [2, 1]}, {"not": {"not": []}}),
    *({"between": [[], {}]}, {"contains": None}, {"$": "set", "v": 1}),
]


class Maker:
    def __init__(self, document, seed):
        self.schemas, self.random = document["components"]["schemas"], random.Random(seed)
        self.spoiling = 0.0

    def value(self, schema):
        pick, chance = self.random.choice, self.random.random
        if chance() < self.spoiling:
            return pick(ODD)
        if "$ref" in schema:
            return self.value(self.schemas[schema["$ref"].rpartition("/")[2]])
        if forms := schema.get("anyOf") or schema.get("oneOf"):
            return self.value(forms[0] if chance() < 0.5 else pick(forms))
        if known := schema.get("enum") or schema.get("examples"):
            return pick(known)
        if "const" in schema:
            return schema["const"]
        kind = schema.get("type")
        low = schema.get("minimum", schema.get("exclusiveMinimum", 0))
        match pick(kind) if isinstance(kind, list) else kind:
            case "object":
                fields, needed = schema.get("properties", {}), schema.get("required", ())
                chosen = [name for name in fields if name in needed or chance() < 0.6]
                return {name: self.value(fields[name]) for name in chosen}
            case "array":
                length = self.random.randint(schema.get("minItems", 0), 2)
                return [self.value(schema["items"]) for _ in range(length)]
            case "integer":
                return int(low) + self.random.randrange(20)
            case "number":
                return low + chance()
            case "boolean":
                return chance() < 0.5
            case "string":
                return pick(["parcel arrived", "Ely", "key"])
            case "null":
                return None
        return pick(ODD)

    def request(self, path, operation, known):
        """`known` has real values of parameters, so that requests get past a 404."""
        self.spoiling, places = self.random.choice([0, 0, 0.1, 0.3]), {"query": {}, "header": {}}
        for each in operation.get("parameters", ()):
            name, place = each["name"], each["in"]
            value = self.value({"$ref": "/Where"} if name == "where" else each["schema"])
            if name in known and self.random.random() < 0.8:
                value = self.random.choice(known[name])
            text = value if isinstance(value, str) else json.dumps(value)
            if place == "path":
                path = path.replace(f"{{{name}}}", quote(text, safe=""))
            elif self.random.random() < 0.3:
                places[place][name] = quote(text) if place == "header" else text
        body = operation.get("requestBody", {}).get("content", {}).get("application/json")
        content = body and json.dumps(self.value(body["schema"]))
        return {
            "url": path,
            "params": places["query"],
            "headers": places["header"],
            "content": content,
        }


@pytest.mark.filterwarnings("ignore::cbr.CBRWarning")
@pytest.mark.parametrize("sample", ["loans", "flats", "fixes"])
def test_no_request_gets_a_5xx_or_a_reply_that_the_schema_does_not_describe(
    client_of, saved, sample, monkeypatch
):
    client = client_of(saved(sample))
    document = client.get("/openapi.json").json()
    refit = client.done("refit")["id"]
    client.post(f"/jobs/{refit}/undo")
    client.done("audit")
    plan = client.done("plan", size=12)["id"]
    # The other tests run every kind of job. Here they would take most of the time.
    monkeypatch.setattr(jobs.Jobs, "start", lambda self, *_: self.get(plan))
    client.post(f"/plans/{plan}/apply")
    some = [each["id"] for each in client.get("/cases?status=all&limit=2").json()["cases"]]
    known = {
        "id": some,
        "job": [plan],
        "sort": list(document["components"]["schemas"]["Values"]["properties"]),
    }
    maker, succeeded = Maker(document, sample), Counter()
    operations = [(m, p, o) for p, each in document["paths"].items() for m, o in each.items()]
    for method, path, operation in operations * ROUNDS:
        ids = {"id": [plan, refit]} if "jobs" in path else known
        request = maker.request(path, operation, ids)
        reply = client.request(method, **request)
        assert reply.status_code < 500, (method, request, reply.text)
        succeeded[method, path] += reply.is_success
        if "csv" not in reply.headers["content-type"]:
            replies = operation["responses"]
            described = replies.get(str(reply.status_code), replies["default"])
            schema = described["content"]["application/json"]["schema"] | document
            jsonschema.Draft202012Validator(schema).validate(reply.json())
    assert {route for route, count in succeeded.items() if not count} <= {
        ("post", "/plans/{job}/apply")
    }
