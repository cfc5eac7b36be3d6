"""The whole ONNX model. It answers one row at a time, so a batch takes no memory beyond its own."""

import json
from typing import Any

import numpy as np
from onnx import ModelProto, helper

from cbr.cases.strict_json import jsonable
from cbr.cycle.state.snapshot import State
from cbr.cycle.tuning import USUAL_K
from cbr.learning.additive.measure import Additive
from cbr.onnx import corrections, refusals
from cbr.onnx.curves import Curves
from cbr.onnx.energies import Energy
from cbr.onnx.forecasts import Forecasts
from cbr.onnx.graph import DOUBLE, INT64, Graph, Value, typed
from cbr.onnx.inputs import Coding, Query, text_of
from cbr.onnx.measures import FAR, AdditiveMeasure, GowerMeasure, Measure
from cbr.onnx.ties import Ranking
from cbr.outcomes import Classes
from cbr.similarity.gower import Gower
from cbr.similarity.index import CaseIndex

# Those of ONNX 1.13, which runtimes have long had.
_OPSETS = {"": 18, "ai.onnx.ml": 3}
_IR_VERSION = 8


def _tensor_of(labels: list[Any], what: str) -> np.ndarray:
    """Booleans, integers or doubles if all are such, and else strings."""
    kinds = set(map(type, labels))
    exact = 2**63 if kinds == {int} else 2**53
    if kinds == {bool} or (
        kinds <= {int, float} and all(type(x) is float or abs(x) < exact for x in labels)
    ):
        return np.array(labels)
    texts = list(map(text_of, labels))
    if len(set(texts)) < len(texts):
        raise refusals.refusal(f"two {what} that read alike", "Give them all one type.")
    return np.array(texts, object)


def _needed_levels(state: State, corrected: CaseIndex) -> dict[int, np.ndarray]:
    """By column, the values of the cases that a query is compared with there."""
    measure = state.index.measure
    if isinstance(measure, Additive):
        columns = measure.scores.axes.axis_columns[measure._shown]
    else:
        assert isinstance(measure, Gower)
        columns = measure._terms.columns
    active = state.index.cases.situations.data
    held = corrections.compared(state, corrected.cases.situations).data
    return {j: np.r_[held[j], active[j] if j in columns else []] for j in range(len(active))}


class _Answering:
    """The parts of an engine, each of which can add its nodes for one query."""

    def __init__(self, g: Graph, state: State) -> None:
        self._g = g
        index, reuse = state.index, state.model.reuse
        self._index = index
        additive = index.measure if reuse.curves is None else reuse.curves.measure
        scores = additive.scores if isinstance(additive, Additive) else None
        corrected = corrections.held(state)
        needed = _needed_levels(state, corrected)
        self.coding = coding = Coding(g, state.everything.situations, scores, needed)
        self._curves = curves = None if scores is None else Curves(g, coding, scores)
        self._forecasts = None
        if curves is not None and reuse.curves is not None:
            self._forecasts = Forecasts(g, coding, curves, reuse.curves, index)
        self._measure: Measure
        if isinstance(index.measure, Gower):
            self._measure = GowerMeasure(g, coding, index.measure)
        else:
            assert curves is not None and isinstance(index.measure, Additive)
            self._measure = AdditiveMeasure(g, coding, curves, index.measure)
        self.shown = min(reuse.k or USUAL_K, len(index))
        self._ranking = Ranking(g, self._measure, index, reuse.size(len(index)), self.shown)
        self._energy = Energy(g, state, self._measure, self._forecasts)
        self._corrections = None
        if len(corrected):
            parts = coding, self._measure, self._forecasts
            self._corrections = corrections.Corrections(g, state, corrected, *parts)

    def row(self, values: Value) -> list[Value]:
        """The positions of the precedents, the number or the class, and any probabilities."""
        values = self.coding.with_labels(values)
        return self._g.branch(
            self.coding.is_ordinary(values),
            lambda: self._answered(self.coding.query(values, ordinary=True)),
            lambda: self._answered(self.coding.query(values, ordinary=False)),
        )

    def _answered(self, query: Query) -> list[Any]:
        g, measure = self._g, self._measure
        placed = None if self._curves is None else self._curves.placed(query)
        point = measure.point(query, placed)
        distances = measure.distances(point, self._index, query.ordinary)
        precedents, near = self._ranking.ranked(distances)

        def inferred() -> list[Any]:
            if self._forecasts is None or placed is None:
                return self._energy.answer(near, None)
            return self._energy.answer(near, self._forecasts.of_query(query, placed))

        if query.ordinary and not measure.vanishes:
            answer = inferred()
        else:
            blind = self._is_blind(query, distances, near.distances[0])
            answer = g.branch(blind, self._energy.without_evidence, inferred)
        decides = None
        if self._corrections is not None:
            found = corrections.Found(query, placed, point, distances, near)
            answer, decides = self._corrections.corrected(found, answer)
        if len(answer) == 1:
            return [precedents, *answer]
        likeliest, probabilities = map(g.value, answer)
        winner = self._energy.cheapest(likeliest, probabilities)
        if decides is not None and winner is not likeliest:
            winner = g.Where(decides, likeliest, winner)
        return [precedents, winner, probabilities]

    def _is_blind(self, query: Query, distances: Value, least: Value) -> Value:
        """Whether the query gives no reason to prefer a case: see `Neighbourhoods.blind`."""
        unlike = self._measure.similarities(least) <= 0.0
        level = self._g.Where(distances < FAR, distances, least).max() <= least
        if query.ordinary:
            return unlike & level
        strange = self.coding.is_strange(query)
        return (unlike & level) | (strange if self._index.measure.learned else strange & level)


def model_of(state: State) -> ModelProto:
    refusals.check(state)
    try:
        return _model_of(state)
    except UnicodeEncodeError as error:
        raise refusals.refusal(
            f"the text {error.object!a}, which is not valid Unicode", "Correct it, and fit again."
        ) from None


def _model_of(state: State) -> ModelProto:
    cases, kind = state.index.cases, state.index.outcome_type
    g = Graph({*cases.schema.names, *refusals.OUTPUTS})
    answering = _Answering(g, state)
    count, batch = answering.coding.batch()
    results: list[tuple[int, tuple[int, ...]]] = [(INT64, (answering.shown,))]
    results += [(DOUBLE, ())] if kind.interpolates else [(INT64, ()), (DOUBLE, (kind.group_count,))]
    positions, answers, *probabilities = g.each(
        g.Squeeze(count), lambda i: answering.row(g.Gather(batch, i, axis=1)), results
    )

    def named(name: str, labels: np.ndarray, at: Value, *shape: int) -> tuple[Value, Any]:
        element = helper.np_dtype_to_tensor_dtype(labels.dtype)
        return g.Gather(labels, at), typed(name, element, ["rows", *shape])

    outputs = [
        (answers, typed("outcome", DOUBLE, ["rows"])),
        named("precedents", _tensor_of(list(cases.ids), "ids"), positions, answering.shown),
    ]
    properties = {"kinds": json.dumps({each.name: each.kind for each in cases.schema.attributes})}
    if isinstance(kind, Classes):
        labels = _tensor_of(kind.labels, "classes")
        outputs[0] = named("outcome", labels, answers)
        outputs.append((probabilities[0], typed("probabilities", DOUBLE, ["rows", len(labels)])))
        properties["classes"] = json.dumps(jsonable(labels.tolist()))
    model = helper.make_model(
        g.finished(answering.coding.inputs(), outputs),
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
        producer_name="cbr",
    )
    helper.set_model_props(model, properties)
    return model
