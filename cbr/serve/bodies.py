"""What requests hold. The engine checks the values; `openapi` describes them column by column."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from fastapi import Query as InAddress
from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypeAliasType

from cbr.cases.query.filters import Between, Contains, Not
from cbr.cases.schema import Schema
from cbr.errors import InputError, shown
from cbr.serve import limits
from cbr.serve.replies import Mark, Status

Query = TypeAliasType("Query", dict[str, Any])
Values = TypeAliasType("Values", dict[str, Any])
Where = TypeAliasType("Where", dict[str, Any])
Weights = TypeAliasType("Weights", dict[str, float])
Outcome = TypeAliasType("Outcome", Any)
Wanted = TypeAliasType("Wanted", Any)
Share = Annotated[float, Field(ge=0, le=1)]
K = Annotated[int, Field(ge=1, le=limits.K)]
Offset = Annotated[int, InAddress(ge=0, le=2**53)]
Limit = Annotated[int, InAddress(ge=1, le=limits.PAGE)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    def given(self) -> dict[str, Any]:
        """The fields that were sent, since null is a value too."""
        return {name: value for name, value in self if name in self.model_fields_set}


def _condition(wanted: Any) -> Any:
    match wanted:
        case list():
            return [_condition(each) for each in wanted]
        case {"between": [low, high], **rest} if not rest:
            return Between(low, high)
        case {"not": other, **rest} if not rest:
            return Not(_condition(other))
        case {"contains": item, **rest} if not rest:
            return Contains(item)
        case dict():
            raise InputError(
                'Expected a value, a list, {"between": [low, high]}, {"not": ...} or '
                f'{{"contains": ...}}, not {shown(wanted)}.'
            )
    return wanted


def filters(where: Mapping[str, Any] | None) -> dict[str, Any] | None:
    return {name: _condition(wanted) for name, wanted in where.items()} if where else None


def wanted(to: Any) -> Any:
    """The `to` of a counterfactual."""
    return _condition(to) if type(to) is dict else to


def wishes(schema: Schema, query: dict[str, Any]) -> dict[str, Any]:
    """The query with its ranges. In a column of objects, a mapping is just a value."""
    ranges = {
        name: _condition(value)
        for name, value in query.items()
        if type(value) is dict and name in schema.names and schema.columns[name].kind != "object"
    }
    return query | ranges


class Scope(Body):
    where: Where | None = None
    weights: Weights | None = None


class Solving(Scope):
    level: Annotated[float, Field(gt=0, lt=1)] | None = Field(
        None, description="Adds an interval, or a set of classes, that is right this often."
    )
    explain: bool = Field(False, description="Adds the evidence, contributions and sentences.")


class Solve(Solving):
    query: Query


class SolveBatch(Solving):
    queries: list[Query] = Field(min_length=1, max_length=limits.BATCH)


class Retrieve(Scope):
    query: Query
    k: K = 5
    min_similarity: Share = 0.0
    diversity: Share = 0.0
    reconsider: bool = Field(False, description="Searches the pruned cases too.")


class Questions(Body):
    query: Query | Annotated[dict[str, Any], Field(max_length=0)] = {}


class Counterfactuals(Body):
    query: Query
    to: Wanted = Field(None, description='A class, or for a number {"between": [low, high]}.')
    fixed: list[str] = Field([], description="The attributes that must stay.")
    k: K = 3


class Selection(Body):
    search: Annotated[str, Field(max_length=limits.NAME)] = ""
    where: Where = {}
    status: Status | Literal["all"] = "active"
    mark: Mark | None = None
    sort: str = Field("", description="A column.")
    descending: bool = False


class Typed(Body):
    text: Annotated[str, Field(max_length=limits.NAME)]


class SignIn(Body):
    code: str


class Retain(Body):
    case: Values
    outcome: Outcome = None
    id: int | Annotated[str, Field(min_length=1, max_length=limits.NAME)] | None = None
    confirmed: bool = Field(False, description="Makes it decide an identical query.")


class Edit(Body):
    case: Values = Field({}, description="The values to change. Null makes a gap.")
    outcome: Outcome = None
    pinned: bool = False
    banned: bool = False
    confirmed: bool = False
    status: Status = "active"


class Settings(Body):
    k: K | Literal["auto"] | None = Field("auto", description="Null takes every case.")
    abstain: Share | None = None
    min_familiarity: Share | None = None
    relearn: bool = True


class PlainJob(Body):
    kind: Literal["audit", "curve", "map"]


class EvaluationJob(Body):
    kind: Literal["evaluation"]
    by: Annotated[str, Field(max_length=limits.NAME)] | None = Field(
        None, description="Adds the metrics for each value of this column."
    )


class PlanJob(Body):
    kind: Literal["plan"]
    size: Annotated[int, Field(ge=1, le=2**31)] = Field(description="How many cases to keep.")
    start: Annotated[str, Field(max_length=limits.NAME)] | None = Field(
        None, description="An earlier plan's job. Its cases change as little as they can."
    )


class RefitJob(Body):
    """Learn again. No request may name a plugin, so the similarities are these few built-ins."""

    kind: Literal["refit"]
    similarity: Literal["gower", "weights", "additive", "text"] | None = None


JobRequest = Annotated[PlainJob | EvaluationJob | PlanJob | RefitJob, Field(discriminator="kind")]
