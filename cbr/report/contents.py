"""What the report says, as plain data for the template."""

from typing import Any

import numpy as np

from cbr.cases import CaseBase
from cbr.cycle import Engine
from cbr.cycle.inner import state_of
from cbr.errors import InputError
from cbr.evaluation import Validation, summary
from cbr.formatting import clipped, percent, rounded, similarity_text, value_text
from cbr.maintenance import Audit, Plan, audit, validate
from cbr.outcomes import outcome_type
from cbr.report import pictures
from cbr.similarity.index import CaseIndex
from cbr.views import charts, models
from cbr.views.columns import columns_of
from cbr.views.scores import score_text

# These keep the page small enough to open at once, and its tables to read.
MOST_SUSPECTS = 50
MOST_COLUMNS = 40
MOST_CLASSES = 12
MOST_ATTRIBUTES = 12
MOST_CHARACTERS = 200


def text_of(value: Any) -> str:
    return clipped(value_text(value), MOST_CHARACTERS)


def _cell(value: Any) -> float | str | None:
    """For the page's script: a number that a browser holds exactly, a gap, or short text."""
    exact = isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 2**53
    return value if exact or value is None else text_of(value)


def _columns(cases: CaseBase) -> dict[str, list[Any]]:
    """The first attributes and ignored columns, without the outcome."""
    columns = columns_of(cases)
    shown = (cases.schema.attributes + cases.schema.ignored)[:MOST_COLUMNS]
    return {each.name: list(map(_cell, columns[each.name].values())) for each in shown}


def _confusion(validation: Validation) -> list[tuple[Any, list[tuple[int, int]]]]:
    """For each of the commonest classes: its counts, each with a shade."""
    if (table := validation.metrics.get("confusion")) is None:
        return []
    counts = table.to_numpy()
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MOST_CLASSES])
    shades = 45 * counts // counts.sum(axis=1, keepdims=True).clip(1)
    return [(table.index[i], [(counts[i, j], shades[i, j]) for j in shown]) for i in shown]


def _quality(validation: Validation) -> dict[str, Any]:
    return {
        "rows": summary.rows(validation),
        "caution": summary.caution(validation),
        "confusion": _confusion(validation),
        "unshown_classes": max(0, len(validation.metrics.get("recall", ())) - MOST_CLASSES),
        "calibration": charts.calibration(validation),
        "abstention": charts.abstention(validation),
    }


def _suspects(
    index: CaseIndex, found: Audit, kept: np.ndarray, columns: dict[str, list[Any]]
) -> list[dict[str, Any]]:
    cases, measure, listed = index.cases, index.measure, []
    for id, _, likelier, score, neighbours in found.suspects.head(MOST_SUSPECTS).itertuples():
        positions = cases.positions([id, *neighbours])
        points = index.points.take(positions)
        similarities = measure.similarity_of(measure.keys(points[:1], points))[0]
        rows = [
            {
                "id": text_of(cases.id_list[at]),
                "outcome": text_of(cases.label(cases.outcomes[at])),
                "similarity": similarity_text(similarity),
                "plan": "keep" if kept[at] else "remove",
                "cells": [text_of(column[at]) for column in columns.values()],
            }
            for at, similarity in zip(positions.tolist(), similarities, strict=True)
        ]
        listed.append({"likelier": text_of(likelier), "score": percent(score), "rows": rows})
    return listed


def _table(
    cases: CaseBase, found: Audit, plan: Plan, kept: np.ndarray, columns: dict[str, list[Any]]
) -> list[tuple[str, list[Any]]]:
    """Pairs, because a column of the cases may have the name of one of the report's own."""
    audited = found.cases
    return [
        (cases.schema.id or "id", [_cell(id) for id in cases]),
        ("plan", np.where(kept, "keep", "remove").tolist()),
        (cases.outcome_column.name, [_cell(x) for x in cases.extras.values(0)]),
        ("role", audited["role"].tolist()),
        ("influence", [float(rounded(x, 3)) for x in audited["influence"]]),
        ("suspicion", audited["suspicion"].round(3).tolist()),
        ("reason", [plan.reasons.get(id) for id in cases]),
        *columns.items(),
    ]


def contents(engine: Engine, plan: Plan) -> dict[str, Any]:
    state = state_of(engine)
    index, cases = state.index, state.index.cases
    if len(cases) == len(plan.kept) and plan.removed:
        raise InputError("The report needs the engine as it is before the plan is applied.")
    plan._check(cases)
    found, columns, metric = audit(engine), _columns(cases), outcome_type(cases).metric
    kept = np.zeros(len(cases), bool)
    kept[cases.positions(plan.kept)] = True
    size, scores = len(plan.kept), plan.curve.dropna().to_dict()
    # The curve scores the method. It says nothing of a choice that was made by hand.
    edited = not plan._is_as_proposed(state.model)
    validation = validate(engine, plan) if scores else None
    baseline = validation.baseline if validation else None
    texts = {at: score_text(metric, score) for at, score in scores.items()}
    suspects = cases.positions(found.suspects.index[:MOST_SUSPECTS])
    return {
        "outcome": cases.outcome_column.name,
        "settings": models.settings(engine),
        "reason": models.choice(engine),
        "metric": metric,
        "total": len(cases),
        "size": size,
        "reach": models.reach(plan.k),
        "edited": edited,
        "score": None if edited else texts.get(size),
        "whole_score": texts.get(len(cases)),
        "roles": found.cases["role"].value_counts().to_dict(),
        "curve": charts.size_curve(scores, size, len(cases), metric, baseline) if scores else None,
        "baseline": baseline is not None and score_text(metric, baseline),
        "quality": validation and _quality(validation),
        "importances": charts.importances(engine, MOST_ATTRIBUTES),
        "curves": charts.learned_curves(engine),
        "map": pictures.case_map(index, kept, suspects),
        "suspect_count": len(found.suspects),
        "suspects": _suspects(index, found, kept, columns),
        "names": list(columns),
        "unshown_columns": len(cases.schema.order) - 1 - len(columns),
        "table": _table(cases, found, plan, kept, columns),
    }
