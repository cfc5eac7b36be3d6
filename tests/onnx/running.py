"""Runs an exported engine, and compares its outputs with the engine's own answers."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd

import cbr
from cbr.cases import values


def opened(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(str(path), options)


def exported(engine):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        cbr.onnx.export(engine, path)
        onnx.checker.check_model(path, full_check=True)
        return opened(path)


def inputs_of(engine, queries):
    """From columns of Python values, with None for a gap."""
    found = {}
    for attribute in engine.cases.schema.attributes:
        column = list(map(values.plain, queries[attribute.name]))
        if attribute.kind in ("category", "ordinal"):
            found[attribute.name] = np.array(["" if x is None else str(x) for x in column], object)
        else:
            numbers = [np.nan if x is None else values.to_float(attribute, x) for x in column]
            found[attribute.name] = np.array(numbers, np.float64)
    return found


def assert_same(engine, queries, session=None):
    session = session or exported(engine)
    outcomes, precedents, *probabilities = session.run(None, inputs_of(engine, queries))
    queries = pd.DataFrame(queries, dtype=object)
    matches = engine.retrieve_many(queries, engine.k or 25)
    assert precedents.tolist() == [[match.id for match in row] for row in matches]
    if engine.cases.schema.has_classes:
        np.testing.assert_allclose(probabilities[0], engine.probabilities(queries), 0, 1e-9)
        assert outcomes.tolist() == engine.predict(queries).tolist()
    else:
        assert not probabilities
        np.testing.assert_allclose(outcomes, engine.predict(queries), 1e-9, 1e-9)
