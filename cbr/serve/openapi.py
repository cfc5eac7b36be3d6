"""The OpenAPI schema: the routes' own, with the model's columns in place of open mappings."""

from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from cbr.serve.replies import Column, Problem
from cbr.serve.service import Service
from cbr.views.columns import described

Schema = dict[str, Any]

_NULL = {"type": "null"}
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}
_PROBLEM = {
    "description": "A refusal, with its cause.",
    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


def _object(properties: Schema, **more: Any) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False, **more}


def _value(column: Column) -> Schema:
    choices = column.get("choices", [])
    match column["kind"]:
        case "number":
            return {"type": "number", "examples": column.get("quintiles", [])}
        case "boolean":
            return {"type": "boolean"}
        case "ordinal":
            return {"enum": choices}
        case "date":
            return {
                "type": "string",
                "description": "ISO 8601",
                "examples": column.get("quintiles", []),
            }
        case "text":
            return {"type": "string"}
        case "category":
            # No enum, because a query or a new case may bring a value that no case has yet.
            types = {_TYPES.get(type(each), "string") for each in choices} or {"string"}
            return {"type": sorted(types), "examples": choices[:20]}
    return {}


def _several(column: Column) -> list[Schema]:
    """A value, a gap, a list of values and, if the column has an order, a range."""
    one = {"anyOf": [_value(column), _NULL]}
    ends = {"type": "array", "items": one, "minItems": 2, "maxItems": 2}
    between = [_object({"between": ends}, required=["between"])]
    ordered = column["kind"] in ("number", "date", "ordinal")
    return [*one["anyOf"], {"type": "array", "items": one}, *between * ordered]


def _filter(column: Column) -> Schema:
    forms = _several(column)
    if column["kind"] in ("text", "category", "object"):
        forms.append(_object({"contains": {}}, required=["contains"]))
    return {"anyOf": [*forms, _object({"not": {"anyOf": forms}}, required=["not"])]}


def _wanted(outcome: Column) -> Schema:
    """A class, or for a number a range."""
    if outcome["kind"] == "number":
        return _several(outcome)[-1]
    return {"enum": [*outcome.get("choices", []), None]}


def _of_columns(columns: list[Column]) -> dict[str, Schema]:
    attributes = [column for column in columns if column["role"] == "attribute"]
    values = _object({each["name"]: {"anyOf": [_value(each), _NULL]} for each in columns})
    query = {each["name"]: {"anyOf": _several(each)} for each in attributes}
    return {
        "Query": _object(query, minProperties=1),
        "Values": values,
        "Stored": _object({each["name"]: {} for each in columns}),
        "Where": _object({each["name"]: _filter(each) for each in columns}),
        "Weights": _object({each["name"]: {"type": "number", "minimum": 0} for each in attributes}),
        "Outcome": next((_value(each) for each in columns if each["role"] == "outcome"), _NULL),
        "Wanted": next((_wanted(each) for each in columns if each["role"] == "outcome"), _NULL),
    }


def openapi_of(app: FastAPI, service: Service) -> Schema:
    general = app.openapi()
    schemas = {
        name: schema
        for name, schema in general["components"]["schemas"].items()
        if not name.endswith("ValidationError")
    }
    schemas |= _of_columns(described(service.state().everything))
    schemas["Problem"] = TypeAdapter(Problem).json_schema()

    def with_problems(operation: Schema) -> Schema:
        replies = {code: each for code, each in operation["responses"].items() if code != "422"}
        return operation | {"responses": replies | {"default": _PROBLEM}}

    return general | {
        "info": general["info"] | {"title": service.path.stem},
        # Relative to this document, and so right wherever the app is mounted.
        "servers": [{"url": "."}],
        "paths": {
            path: {method: with_problems(operation) for method, operation in methods.items()}
            for path, methods in general["paths"].items()
        },
        "security": [{"token": []}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
