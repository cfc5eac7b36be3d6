"""What replies hold. The types are for the OpenAPI schema; `Reply` writes the JSON."""

from typing import Annotated, Any, Literal, NotRequired

from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import Field
from pydantic_core import to_json
from typing_extensions import TypeAliasType, TypedDict

from cbr.cases import Id
from cbr.cases.strict_json import jsonable

Stored = TypeAliasType("Stored", dict[str, Any])
Status = Literal["active", "pruned", "removed"]
Mark = Literal["pinned", "banned", "confirmed"]


class Reply(JSONResponse):
    def render(self, content: Any) -> bytes:
        return to_json(content, inf_nan_mode="null", fallback=jsonable)


class Csv(StreamingResponse):
    media_type = "text/csv"


class Problem(TypedDict):
    detail: str
    code: str


class Match(TypedDict):
    id: Id
    similarity: float
    case: Stored
    parts: dict[str, float | None]
    coverage: float
    identical: bool
    words: dict[str, list[str]]


class Matches(TypedDict):
    matches: list[Match]


class Novelty(TypedDict):
    attribute: str
    value: Any
    low: Annotated[Any, Field(description="Of the known range. Null for a level never seen.")]
    high: Any


class Correction(TypedDict):
    id: Id
    share: Annotated[float, Field(description="Of the answer.")]


class Solution(TypedDict):
    outcome: Annotated[Any, Field(description="Null is an abstention.")]
    confidence: float
    probabilities: dict[str, float]
    has_evidence: bool
    familiarity: float
    novelties: list[Novelty]
    matches: list[Match]
    interval: NotRequired[tuple[float | None, float | None]]
    outcome_set: NotRequired[list[Any]]
    explanation: NotRequired[str]
    baseline: NotRequired[float | None]
    contributions: NotRequired[dict[str, float | None]]
    energies: NotRequired[dict[str, float | None]]
    supporting: NotRequired[list[Match]]
    opposing: NotRequired[list[Match]]
    adjustments: NotRequired[list[dict[str, Any]]]
    corrections: NotRequired[list[Correction]]


class Solutions(TypedDict):
    solutions: list[Solution]


class Questions(TypedDict):
    questions: Annotated[dict[str, float], Field(description="Gains in bits, the greatest first.")]
    settled: Annotated[bool, Field(description="Whether more would hardly change the answer.")]


class Counterfactual(TypedDict):
    changes: Stored
    outcome: Any
    match: Match


class Counterfactuals(TypedDict):
    counterfactuals: list[Counterfactual]
    reason: Annotated[str | None, Field(description="Why there is none, if there is none.")]


class Retained(TypedDict):
    id: Annotated[Id | None, Field(description="Null if the retain policy declined the case.")]


class Case(TypedDict):
    id: Id
    case: Stored
    status: Status
    marks: list[Mark]
    version: Annotated[str, Field(description="The ETag, without its quotes.")]
    reason: NotRequired[str | None]


class Cases(TypedDict):
    total: int
    cases: list[Case]


class Event(TypedDict):
    time: float
    action: str
    ids: Annotated[list[Id], Field(description="The first few of `count`.")]
    count: int
    detail: dict[str, Any]


class Events(TypedDict):
    total: int
    events: list[Event]


class Suspect(TypedDict):
    id: Id
    outcome: Any
    likelier: Any
    suspicion: float


class Suspects(TypedDict):
    total: int
    suspects: list[Suspect]


class Influence(TypedDict, total=False):
    role: str
    influence: float
    rank: Annotated[float, Field(description="The share of the cases with less influence.")]
    suspicion: float
    helps: list[Id]
    harms: list[Id]


class Job(TypedDict):
    id: str
    kind: str
    options: dict[str, Any]
    version: Annotated[str, Field(description="Of the model, when the job began.")]
    started: float
    state: Literal["running", "cancelling", "cancelled", "failed", "done"]
    step: str | None
    progress: Annotated[float | None, Field(description="Of that step, from 0 to 1.")]
    error: str | None
    result: NotRequired[Any]
    undoable: NotRequired[bool]


class Jobs(TypedDict):
    jobs: list[Job]


class Column(TypedDict):
    name: str
    kind: str
    role: Literal["attribute", "outcome", "ignored"]
    choices: NotRequired[list[Any]]
    more: NotRequired[bool]
    binary: NotRequired[Annotated[bool, Field(description="Its numbers are 0 and 1.")]]
    low: NotRequired[Any]
    high: NotRequired[Any]
    quintiles: NotRequired[list[Any]]
    example: NotRequired[Any]
    importance: NotRequired[float]


class Model(TypedDict):
    name: str
    version: str
    read_only: bool
    task: str | None
    columns: list[Column]
    counts: dict[Status, int]
    settings: dict[str, Any]
    choice: Annotated[str | None, Field(description='Why "auto" took this similarity.')]
    undoable: Annotated[bool, Field(description="Whether there is an applied plan to undo.")]
    applied: Annotated[float | None, Field(description="When that plan was applied.")]


class Numbers(TypedDict):
    numbers: Annotated[list[float], Field(description="Two if the decimal mark is in doubt.")]


class InUse(TypedDict):
    active: Annotated[int, Field(description="How many cases are in use now.")]


class Period(TypedDict):
    first: Any
    last: Any
    cases: int
    error: float
    constant_error: float
    coverage: float | None
    unfamiliar: float | None


class TrackRecord(TypedDict):
    periods: list[Period]


class Curves(TypedDict):
    curves: list[dict[str, Any]]
    logarithmic: Annotated[bool, Field(description="The effects add to the log of the outcome.")]
