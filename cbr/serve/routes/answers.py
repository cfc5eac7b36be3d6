"""Solving, retrieving and consulting."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool

from cbr.cases.query.coding import checked_mapping
from cbr.cycle import Solution
from cbr.cycle.inner import SETTLED, engine_at
from cbr.errors import InputError
from cbr.serve import bodies, replies
from cbr.serve.browsing import located
from cbr.serve.replies import Reply
from cbr.serve.routes import router_of
from cbr.serve.service import Served, service_of

router = router_of("answers")

_SCALARS = {str, int, float, bool, type(None)}
_NEIGHBOURS = 5


def _scope(body: bodies.Scope) -> dict[str, Any]:
    return {"where": bodies.filters(body.where), "weights": body.weights}


def _told(solution: Solution, body: bodies.Solving) -> dict[str, Any]:
    told = solution.to_dict(level=body.level, explain=body.explain)
    if body.explain and (shares := solution.corrections):
        told["corrections"] = [{"id": id, "share": share} for id, share in shares.items()]
    return told


class _Lean(APIRoute):
    """The route of `solve`. FastAPI's general handler would take as long as the answer."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Reply]]:
        async def handler(request: Request) -> Reply:
            return await solve(bodies.Solve.model_validate_json(await request.body()), request)

        return handler


async def solve(body: bodies.Solve, request: Request) -> Reply:
    """The outcome for one query, with the cases behind it."""
    service = await service_of(request)
    if len(body.model_fields_set) == 1 and _SCALARS.issuperset(map(type, body.query.values())):
        return Reply(await service.solve(body.query))

    def alone() -> Reply:
        engine = engine_at(service.state())
        query = bodies.wishes(engine.cases.schema, body.query)
        return Reply(_told(engine.solve(query, **_scope(body)), body))

    return await run_in_threadpool(alone)


router.add_api_route(
    "/solve", solve, methods=["POST"], response_model=replies.Solution, route_class_override=_Lean
)


@router.post("/solve/batch", response_model=replies.Solutions)
def solve_batch(body: bodies.SolveBatch, service: Served) -> Reply:
    """The outcome for each query, in order, all from one state of the model."""
    engine, queries = engine_at(service.state()), []
    cases = engine.cases
    for place, query in enumerate(body.queries):
        try:
            queries.append(bodies.wishes(cases.schema, dict(checked_mapping(cases, query))))
        except InputError as error:
            raise InputError(f"Query {place} (counted from 0): {error}") from None
    return Reply({"solutions": [_told(x, body) for x in engine.solutions(queries, **_scope(body))]})


@router.post("/retrieve", response_model=replies.Matches)
def retrieve(body: bodies.Retrieve, service: Served) -> Reply:
    """The `k` cases most like a query, best first."""
    engine = engine_at(service.state())
    matches = engine.retrieve(
        bodies.wishes(engine.cases.schema, body.query),
        body.k,
        min_similarity=body.min_similarity,
        diversity=body.diversity,
        reconsider=body.reconsider,
        **_scope(body),
    )
    return Reply({"matches": [match.to_dict() for match in matches]})


@router.post("/questions", response_model=replies.Questions)
def questions(body: bodies.Questions, service: Served) -> Reply:
    """What to ask next: the attributes that a query leaves out, which may be all, by their gain."""
    engine = engine_at(service.state())
    gains = engine.questions(bodies.wishes(engine.cases.schema, body.query))
    settled = bool(body.query) and max(gains.values(), default=0) < SETTLED
    return Reply({"questions": gains, "settled": settled})


@router.post("/counterfactuals", response_model=replies.Counterfactuals)
def counterfactuals(body: bodies.Counterfactuals, service: Served) -> Reply:
    """Small changes to a query that would change its answer, each drawn from a real case."""
    engine = engine_at(service.state())
    query = bodies.wishes(engine.cases.schema, body.query)
    found = engine.counterfactuals(query, bodies.wanted(body.to), body.fixed, body.k)
    return Reply({"counterfactuals": [each.to_dict() for each in found], "reason": found.reason})


@router.get("/neighbours/{id:path}", response_model=replies.Matches)
def neighbours(id: str, service: Served) -> Reply:
    """The five other cases in use that are most like a stored one."""
    state = service.state()
    own, position = located(state, id)
    (situation,) = state.everything.situations[position : position + 1].rows()
    blank = all(value is None for value in situation.values())
    matches = [] if blank else engine_at(state).retrieve(situation, _NEIGHBOURS + 1)
    return Reply({"matches": [each.to_dict() for each in matches if each.id != own][:_NEIGHBOURS]})
