"""Reading and changing cases."""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from fastapi import Depends, Header, Query

from cbr.cases import Id
from cbr.cases.query.filters import Filter
from cbr.cases.strict_json import jsonable
from cbr.cycle import Engine
from cbr.cycle.inner import Change, State, apply_change, state_of
from cbr.errors import InputError, shown
from cbr.maintenance import mark, unmark
from cbr.serve import bodies, browsing, limits, replies
from cbr.serve.errors import Refusal
from cbr.serve.gate import strict_json
from cbr.serve.replies import Reply
from cbr.serve.routes import router_of
from cbr.serve.service import Served, Service

router = router_of("cases")

_IDS_OF_AN_EVENT = 20
IfMatch = Annotated[
    str | None, Header(description="The case's ETag as it was read. If it has changed: 409.")
]


def _in_address(
    search: Annotated[str, Query(max_length=limits.NAME)] = "",
    where: Annotated[str, Query(description="A `Where`, as JSON.")] = "{}",
    status: replies.Status | Literal["all"] = "active",
    mark: replies.Mark | None = None,
    sort: Annotated[str, Query(description="A column.")] = "",
    descending: bool = False,
) -> bodies.Selection:
    conditions = strict_json(where, "where")
    if not isinstance(conditions, dict):
        raise InputError(f"where must be a JSON object by column, not {shown(conditions)}.")
    return bodies.Selection(
        search=search, where=conditions, status=status, mark=mark, sort=sort, descending=descending
    )


InAddress = Annotated[bodies.Selection, Depends(_in_address)]


def _selected(state: State, wanted: bodies.Selection) -> np.ndarray:
    cases = state.everything
    passing = Filter(cases, bodies.filters(wanted.where) or {}).mask
    codes = [code for code, name in browsing.STATUSES.items() if wanted.status in (name, "all")]
    passing = passing & browsing.searched(cases, wanted.search) & np.isin(state.status, codes)
    positions = np.flatnonzero(passing)
    if wanted.mark:
        positions = np.intersect1d(positions, cases.positions(state.tags.get(wanted.mark, ())))
    return browsing.ordered(cases, positions, wanted.sort, wanted.descending)


@router.post("/search", response_model=replies.Cases)
def search_cases(
    body: bodies.Selection, service: Served, offset: bodies.Offset = 0, limit: bodies.Limit = 50
) -> Reply:
    """A page of the cases that pass a search and filters. A body keeps them out of logs."""
    state = service.state()
    positions = _selected(state, body)
    page = browsing.listed(state, positions[offset : offset + limit])
    return Reply({"total": len(positions), "cases": page})


@router.post("/search.csv", response_class=replies.Csv)
def download_search(body: bodies.Selection, service: Served) -> replies.Csv:
    """All the cases that pass, as CSV. Under the status "all", a last column has each one's."""
    state = service.state()
    status = state.status if body.status == "all" else None
    return browsing.as_csv(state.everything, _selected(state, body), "cases", status)


@router.get("/cases", response_model=replies.Cases)
def list_cases(
    wanted: InAddress, service: Served, offset: bodies.Offset = 0, limit: bodies.Limit = 50
) -> Reply:
    """As `POST /search`, with the options in the address."""
    return search_cases(wanted, service, offset, limit)


@router.get("/cases.csv", response_class=replies.Csv)
def download_cases(wanted: InAddress, service: Served) -> replies.Csv:
    """As `POST /search.csv`, with the options in the address."""
    return download_search(wanted, service)


@router.post("/cases", response_model=replies.Retained)
async def retain(
    body: bodies.Retain,
    service: Served,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=limits.NAME)] = None,
) -> Reply:
    """Add a case. Sent again with the same idempotency key, it adds nothing more."""

    def change(engine: Engine) -> Id | None:
        return engine.retain(
            body.case, body.outcome, body.id, key=idempotency_key, confirmed=body.confirmed
        )

    return Reply({"id": await service.change(change)})


def _case(state: State, id: str) -> replies.Case:
    return browsing.listed(state, [browsing.located(state, id)[1]])[0]


def _with_tag(case: replies.Case) -> Reply:
    return Reply(case, headers={"ETag": f'"{case["version"]}"'})


async def _changed(
    service: Service, id: str, expected: str | None, step: Callable[[Engine, Id], None]
) -> Reply:
    def change(engine: Engine) -> replies.Case:
        case = _case(state_of(engine), id)
        # A proxy that compresses replies marks their tags as weak.
        tags = {tag.strip().removeprefix("W/").strip('"') for tag in (expected or "*").split(",")}
        if tags.isdisjoint(["*", case["version"]]):
            problem = f"Case {shown(case['id'])} has changed since it was read. Read it again."
            raise Refusal(409, "changed", problem)
        step(engine, case["id"])
        return _case(state_of(engine), id)

    return _with_tag(await service.change(change))


def _move(engine: Engine, id: Id, status: replies.Status) -> None:
    """The engine archives only a case in use, so one that is archived comes back first."""
    state = state_of(engine)
    now = browsing.STATUSES[state.status[state.everything.positions([id])[0]]]
    if now == status:
        return
    if now != "active":
        engine.restore(id)
    if status != "active":
        apply_change(engine, Change("prune" if status == "pruned" else "remove", [id]))


@router.get("/cases/{id:path}", response_model=replies.Case)
def read_case(id: str, service: Served) -> Reply:
    """A case, in use or archived."""
    return _with_tag(_case(service.state(), id))


@router.patch("/cases/{id:path}", response_model=replies.Case)
async def edit_case(id: str, body: bodies.Edit, service: Served, if_match: IfMatch = None) -> Reply:
    """Update values, revise the outcome, set marks or the status: all that is sent, or none."""
    given = body.given()

    def step(engine: Engine, id: Id) -> None:
        if body.case:
            engine.update(id, body.case)
        if "outcome" in given:
            engine.revise(id, body.outcome)
        for name in browsing.MARKS:
            if name in given:
                (mark if given[name] else unmark)(engine, id, name)
        if "status" in given:
            _move(engine, id, body.status)

    return await _changed(service, id, if_match, step)


@router.delete("/cases/{id:path}", response_model=replies.Case)
async def remove_case(id: str, service: Served, if_match: IfMatch = None) -> Reply:
    """Archive a case. Nothing is erased."""
    return await _changed(service, id, if_match, Engine.remove)


@router.post("/cases/{id:path}/restore", response_model=replies.Case)
async def restore_case(id: str, service: Served, if_match: IfMatch = None) -> Reply:
    """Bring an archived case back into use."""
    return await _changed(service, id, if_match, Engine.restore)


@router.get("/history", response_model=replies.Events)
def history(
    service: Served, id: str | None = None, offset: bodies.Offset = 0, limit: bodies.Limit = 50
) -> Reply:
    """The changes to the model, or to one case, the latest first."""
    state = service.state()
    events = list(state.history)[::-1]
    if id is not None:
        own, _ = browsing.located(state, id)
        events = [event for event in events if own in event.ids]
    page = [
        event._replace(ids=event.ids[:_IDS_OF_AN_EVENT])._asdict() | {"count": len(event.ids)}
        for event in events[offset : offset + limit]
    ]
    return Reply({"total": len(events), "events": jsonable(page)})
