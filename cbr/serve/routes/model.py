"""The model as a whole: its columns, its settings, and what it has learned."""

import numpy as np
from starlette.concurrency import run_in_threadpool

from cbr import registry
from cbr.cases.strict_json import jsonable
from cbr.cycle.inner import engine_at
from cbr.maintenance.plans.undoing import applied
from cbr.serve import bodies, replies
from cbr.serve.browsing import STATUSES
from cbr.serve.columns import described
from cbr.serve.replies import Reply
from cbr.serve.routes import router_of
from cbr.serve.service import Served

router = router_of("model")


@router.get("/model", response_model=replies.Model)
def read_model(service: Served) -> Reply:
    """The columns with their usual values, the number of cases, and the settings."""
    state, version = service.versioned()
    model, status = state.model, state.status
    columns = described(state.everything)
    importances = getattr(engine_at(state).similarity, "importances", {})
    for column in columns:
        if column["name"] in importances:
            column["importance"] = importances[column["name"]]
    found = replies.Model(
        name=service.path.stem,
        version=version,
        read_only=service.read_only,
        task=state.index.outcome_type.noun if state.everything.schema.outcome else None,
        columns=columns,
        counts={name: int(np.count_nonzero(status == code)) for code, name in STATUSES.items()},
        settings={
            "similarity": registry.name_of(model.measure),
            "reuse": registry.name_of(model.reuse.energy),
            "retain": registry.name_of(model.policy),
            "k": model.reuse.k,
            "abstain": model.abstain,
            "min_familiarity": model.min_familiarity,
        },
        choice=next((trial["reason"] for trial in model.trials if trial.get("reason")), None),
        undoable=bool(applied(state)),
    )
    return Reply(found)


@router.patch("/model", response_model=replies.Model)
async def configure(body: bodies.Settings, service: Served) -> Reply:
    """Change the settings that are sent. The job `refit` changes the similarity."""
    await service.change(lambda engine: engine.configure(**body.given()))
    return await run_in_threadpool(read_model, service)


@router.get("/model/curves", response_model=replies.Curves)
def learned_curves(service: Served) -> Reply:
    """The effect of each attribute's values. It is empty unless the similarity is `additive`."""
    state = service.state()
    measure = engine_at(state).similarity
    curves = (
        measure.curves(state.everything).to_dict("records") if hasattr(measure, "curves") else []
    )
    return Reply(jsonable({"curves": curves}))
