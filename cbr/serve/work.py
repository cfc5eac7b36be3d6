"""The kinds of job. Each takes an engine and the request's options."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from cbr import maintenance
from cbr.cases import Id
from cbr.cases.strict_json import jsonable
from cbr.cycle import Engine
from cbr.cycle.inner import ACTIVE, REMOVED, Change, State, state_of
from cbr.errors import InputError
from cbr.evaluation import summary
from cbr.maintenance import Plan
from cbr.maintenance.plans.plan import measure_print
from cbr.maintenance.selection.problem import Options
from cbr.maintenance.selection.selecting import planned
from cbr.views import maps
from cbr.views.outcomes import classes_kept

_MOST_AFFECTED = 8
_MOST_CLASSES = 12
# The actions in a history that replace what was fitted.
MODEL_ACTIONS = ("configure", "refit", "tune", "add_column")


class Product(NamedTuple):
    """The `result` is sent with the job. Other routes read the `parts`, or apply the `plan`.

    A job that has changed the model gives the `reversal` of that change.
    """

    result: Any
    parts: Mapping[str, Any] = {}
    plan: Plan | None = None
    reversal: Change | None = None


def audit(engine: Engine) -> Product:
    """Parts: the suspects in order, and a row for each case."""
    found = maintenance.audit(engine, reconsider=True)
    table = found.cases[["role", "influence", "suspicion", "helps", "harms"]].copy()
    table["rank"] = (table["influence"].rank(method="min") - 1) / len(table)
    for name in ("helps", "harms"):
        table[name] = [ids[:_MOST_AFFECTED] for ids in table[name]]
    suspects = found.suspects[["outcome", "likelier", "suspicion"]].rename_axis("id").reset_index()
    parts = {f"case {id!r}": row for id, row in table.to_dict("index").items()}
    parts["suspects"] = suspects.to_dict("records")
    result = {"suspects": len(suspects), "roles": table["role"].value_counts().to_dict()}
    return Product(result, jsonable(parts))


def curve(engine: Engine) -> Product:
    found = maintenance.select(engine, reconsider=True)
    scores = found.curve.dropna()
    return Product(
        {
            "metric": state_of(engine).index.outcome_type.metric,
            "points": [{"size": size, "score": score} for size, score in scores.items()],
            "baseline": maintenance.validate(engine, found).baseline,
        }
    )


def _held_out(engine: Engine, found: Plan) -> dict[str, Any] | None:
    with suppress(InputError):  # too few cases to hold any out
        tested = maintenance.validate(engine, found)
        metric = state_of(engine).index.outcome_type.metric
        return {"metric": metric, "score": tested.score, "baseline": tested.baseline}
    return None


def _in_place_of(start: list[Id], kept: list[Id]) -> list[Id]:
    """`kept` in the order of `start`, with each new case where one has left."""
    before = set(start)
    after = set(kept)
    new = (id for id in kept if id not in before)
    places = [id if id in after else next(new, None) for id in start]
    return [id for id in (*places, *new) if id is not None]


def plan(engine: Engine, size: int, start: list[Id] | None = None) -> Product:
    """Parts: the ids by their fate, and why each goes."""
    state = state_of(engine)
    if start is None:
        found = maintenance.select(engine, size, reconsider=True)
    else:
        options = Options(max_cases=size, start=start, mends_start=False)
        found = planned(engine, options, reconsider=True)
    active, kept = state.index.cases, state.everything.take(state.everything.positions(found.kept))
    fates = {
        "kept": _in_place_of(start or [], found.kept),
        "leaving": [id for id in found.removed if id in active],
        "returning": [id for id in found.kept if id not in active],
    }
    outcomes = [
        {"outcome": label, "now": now, "planned": then}
        for label, now, then in classes_kept(active, kept).rows[:_MOST_CLASSES]
    ]
    reasons = [found.reasons[id] for id in fates["leaving"]]
    result: dict[str, Any] = {fate: len(ids) for fate, ids in fates.items()}
    result |= {
        "outcomes": outcomes,
        "banned": len(set(maintenance.marked(engine, "banned")).intersection(found.removed)),
        "held_out": _held_out(engine, found),
        "k": {"from": engine.k, "to": found.k},
    }
    if start is not None:
        result["joined"] = sorted(set(found.kept).difference(start), key=repr)
        result["left"] = sorted(set(start).difference(found.kept), key=repr)
    return Product(jsonable(result), fates | {"reasons": reasons}, found)


def evaluation(engine: Engine, by: str | None) -> Product:
    found = maintenance.validate(engine, by=by)
    tables = {
        name: {"columns": each.columns, "index": each.index, "data": each.to_numpy()}
        for name, each in found.metrics.items()
        if hasattr(each, "columns")
    }
    result: dict[str, Any] = {
        "metrics": {**found.metrics, **tables},
        "baseline_metrics": {n: x for n, x in found.baseline_metrics.items() if n not in tables},
        "summary": summary.rows(found),
        "caution": summary.caution(found),
    }
    if found.by is not None:
        metric = state_of(engine).index.outcome_type.metric
        result["metric"] = metric
        result["key"] = "mae" if "mae" in found.metrics else metric.replace(" ", "_")
        rows = zip(found.by.index, found.by.to_dict("records"), strict=True)
        result["by"] = [{"value": value, **row} for value, row in rows]
    return Product(jsonable(result))


def _unmoved(state: State, layout: dict[str, Any] | None) -> dict[Id, list[float]]:
    """The places in an earlier layout that still hold: none, if the similarity has changed."""
    if layout is None or layout["measure"] != measure_print(state.model):
        return {}
    since = list(state.history)[layout["events"] :]
    if any(event.action == "refit" for event in since):
        return {}
    edited = {id for event in since if event.action == "update" for id in event.ids}
    return {id: place for id, place in layout["places"] if id not in edited}


def case_map(engine: Engine, start: dict[str, Any] | None = None) -> Product:
    """Places from 0 to 1. A large base is sampled. Part: the layout that the next map keeps."""
    state = state_of(engine)
    known = np.flatnonzero(state.status != REMOVED)
    cases = state.everything.take(known)
    in_use = state.status[known] == ACTIVE
    drawn = maps.drawn(cases, in_use)
    cases = cases.take(drawn)
    places = maps.extended(cases, state.model.measure, _unmoved(state, start))
    if places is None:
        places = maps.neighbour_layout(cases, state.model.measure)
        start = {
            "measure": measure_print(state.model),
            "events": len(state.history),
            "places": list(zip(cases, places.tolist(), strict=True)),
        }
    outcomes = cases.extras.values(0) if cases.schema.outcome else [None] * len(cases)
    points = [
        {"id": id, "x": x, "y": y, "outcome": outcome, "active": active}
        for id, (x, y), outcome, active in zip(
            cases, places.round(4), outcomes, in_use[drawn], strict=True
        )
    ]
    return Product(jsonable({"points": points, "total": len(known)}), {"layout": start})


def refit(engine: Engine, similarity: str | None) -> Product:
    """The one job that gets the live engine."""
    before = state_of(engine).model
    if similarity:
        engine.configure(similarity=similarity)
    else:
        engine.refit()
    names = ["similarity"]
    detail = {"from": state_of(engine).model.named(names), "to": before.named(names)}
    reversal = Change("configure", model=before, detail={**detail, "undoes_refit": True})
    return Product({}, reversal=reversal)


KINDS: dict[str, Callable[..., Product]] = {
    "audit": audit,
    "curve": curve,
    "plan": plan,
    "evaluation": evaluation,
    "map": case_map,
    "refit": refit,
}
