"""What audits and plans have found. Both are made by jobs."""

from typing import Annotated, Literal

from fastapi import Query

from cbr import maintenance
from cbr.cases.strict_json import jsonable
from cbr.cycle import Engine
from cbr.cycle.inner import REMOVED, state_of
from cbr.maintenance.plans import undoing
from cbr.serve import bodies, browsing, replies
from cbr.serve.errors import Refusal
from cbr.serve.replies import Reply
from cbr.serve.routes import router_of
from cbr.serve.service import Served

router = router_of("curation")

Applied = Annotated[
    float | None,
    Query(description="From `GET /model`. Sent again with it, the request undoes no other plan."),
]


@router.get("/suspects", response_model=replies.Suspects)
def suspects(service: Served, offset: bodies.Offset = 0, limit: bodies.Limit = 50) -> Reply:
    """The latest audit's, the worst first, less any since corrected, confirmed or removed."""
    state = service.state()
    cases, status, confirmed = state.everything, state.status, state.tags.get("confirmed", ())

    def is_open(suspect: replies.Suspect) -> bool:
        position = cases.id_list.find(suspect["id"])
        if position is None or status[position] == REMOVED or suspect["id"] in confirmed:
            return False
        return jsonable(cases.label(cases.outcomes[position])) == suspect["outcome"]

    found = list(filter(is_open, service.jobs.part("audit", "suspects")))
    return Reply({"total": len(found), "suspects": found[offset : offset + limit]})


@router.get("/influence/{id:path}", response_model=replies.Influence)
def influence(id: str, service: Served) -> Reply:
    """What the latest audit says of a case. It is empty if the audit did not cover the case."""
    own, _ = browsing.located(service.state(), id)
    return Reply(service.jobs.part("audit", f"case {own!r}") or {})


@router.get("/plans/{job}/cases", response_model=replies.Cases)
def planned_cases(
    job: str,
    service: Served,
    fate: Literal["kept", "leaving", "returning"] = "kept",
    offset: bodies.Offset = 0,
    limit: bodies.Limit = 50,
) -> Reply:
    """A page of the cases that a plan keeps, sets aside or brings back."""
    state = service.state()
    ids = service.jobs.part("plan", fate, job)
    page = slice(offset, offset + limit)
    cases = browsing.listed(state, state.everything.positions(ids[page]))
    if fate == "leaving":
        for case, reason in zip(
            cases, service.jobs.part("plan", "reasons", job)[page], strict=True
        ):
            case["reason"] = reason
    return Reply({"total": len(ids), "cases": cases})


@router.get("/plans/{job}/kept.csv", response_class=replies.Csv)
def download_kept(job: str, service: Served) -> replies.Csv:
    """The cases that a plan keeps, as CSV."""
    cases = service.state().everything
    return browsing.as_csv(cases, cases.positions(service.jobs.part("plan", "kept", job)), "kept")


@router.post("/plans/{job}/apply", response_model=replies.InUse)
def apply_plan(job: str, service: Served) -> Reply:
    """Follow a plan. If the cases have changed too much since it was made: 409."""
    service.check_writable()
    return Reply({"active": service.jobs.apply(job)})


@router.post("/plans/undo", response_model=replies.InUse)
async def undo_plan(service: Served, applied: Applied = None) -> Reply:
    """Undo the plan that was applied last. Later changes stay."""

    def change(engine: Engine) -> int:
        events = undoing.applied(state_of(engine))
        latest = events[0].time if events else 0
        if applied is None or applied == latest:
            maintenance.undo(engine)
        elif applied < latest:
            raise Refusal(409, "changed", "Another plan has been applied since. Undo that first.")
        return len(engine.cases)

    return Reply({"active": await service.change(change)})
