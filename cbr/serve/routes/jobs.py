"""Starting, following and cancelling long work."""

from cbr.evaluation.subgroups import check_by
from cbr.serve import bodies, replies
from cbr.serve.replies import Reply
from cbr.serve.routes import router_of
from cbr.serve.service import Served

router = router_of("jobs")


@router.post("/jobs", status_code=202, response_model=replies.Job)
def start_job(body: bodies.JobRequest, service: Served) -> Reply:
    """Begin long work. If the same was begun on the model as it is now, that job is returned."""
    if body.kind == "refit":
        service.check_writable()
    state, version = service.versioned()
    if body.kind == "evaluation":
        check_by(state.everything, body.by)
    return Reply(service.jobs.start(body.kind, body.model_dump(exclude={"kind"}), version), 202)


@router.get("/jobs", response_model=replies.Jobs)
def list_jobs(service: Served, kind: str | None = None) -> Reply:
    """The recent jobs, the newest first, without their results."""
    return Reply({"jobs": service.jobs.recent(kind)})


@router.get("/jobs/{id}", response_model=replies.Job)
def read_job(id: str, service: Served) -> Reply:
    """A job's progress and, once it is done, its result."""
    return Reply(service.jobs.get(id))


@router.post("/jobs/{id}/undo", response_model=replies.Job)
def undo_job(id: str, service: Served) -> Reply:
    """Bring back what a refit replaced. If the model was configured or curated since: 409."""
    service.check_writable()
    return Reply(service.jobs.undo(id))


@router.delete("/jobs/{id}", response_model=replies.Job)
def cancel_job(id: str, service: Served) -> Reply:
    """Stop a job. Unless the reply says that it is done, it changes nothing."""
    return Reply(service.jobs.cancel(id))
