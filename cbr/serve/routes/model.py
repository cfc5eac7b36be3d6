"""The model as a whole: its columns, its settings, and what it has learned."""

import numpy as np
from starlette.concurrency import run_in_threadpool

from cbr.cases.strict_json import jsonable
from cbr.cycle.inner import by_period, engine_at
from cbr.maintenance.plans.undoing import applied
from cbr.serve import bodies, replies
from cbr.serve.browsing import STATUSES, numbers_in
from cbr.serve.replies import Reply
from cbr.serve.routes import router_of
from cbr.serve.service import Served
from cbr.views import charts, models
from cbr.views.columns import described

router = router_of("model")

_SETTINGS = ("similarity", "reuse", "retain", "k", "abstain", "min_familiarity")


@router.get("/model", response_model=replies.Model)
def read_model(service: Served) -> Reply:
    """The columns with their usual values, the number of cases, and the settings."""
    state, version = service.versioned()
    engine = engine_at(state)
    settings = models.settings(engine)
    columns = described(state.everything)
    importances = charts.importances(engine)
    for column in columns:
        if column["name"] in importances:
            column["importance"] = importances[column["name"]]
    plan = applied(state)
    found = replies.Model(
        name=service.path.stem,
        version=version,
        read_only=service.read_only,
        task=state.index.outcome_type.noun if state.everything.schema.outcome else None,
        columns=columns,
        counts={
            name: int(np.count_nonzero(state.status == code)) for code, name in STATUSES.items()
        },
        settings={name: settings[name] for name in _SETTINGS},
        choice=models.choice(engine),
        undoable=bool(plan),
        applied=plan[0].time if plan else None,
    )
    return Reply(found)


@router.patch("/model", response_model=replies.Model)
async def configure(body: bodies.Settings, service: Served) -> Reply:
    """Change the settings that are sent. The job `refit` changes the similarity."""
    await service.change(lambda engine: engine.configure(**body.given()))
    return await run_in_threadpool(read_model, service)


@router.get("/model/track-record", response_model=replies.TrackRecord)
def track_record(service: Served, periods: int = 10) -> Reply:
    """By period, how the model answered the cases that it then retained."""
    return Reply(jsonable({"periods": by_period(service.state(), periods)}))


@router.post("/numbers", response_model=replies.Numbers)
def read_number(body: bodies.Typed) -> Reply:
    """What a typed text, such as "12,5" or "250k", would be as a number in a file."""
    return Reply({"numbers": numbers_in(body.text)})


@router.get("/model/curves", response_model=replies.Curves)
def learned_curves(service: Served) -> Reply:
    """The effect of each attribute's values. It is empty unless the similarity is `additive`."""
    state = service.state()
    measure = engine_at(state).similarity
    curves = (
        measure.curves(state.everything).to_dict("records") if hasattr(measure, "curves") else []
    )
    logarithmic = bool(curves) and getattr(measure, "logarithmic", False)
    return Reply(jsonable({"curves": curves, "logarithmic": logarithmic}))
