"""The default model with 5% of a field table, beside CatBoost's 300 trees, on held-out rows."""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import tables
from common.timing import Result, best, in_turns, peak, timed

import cbr

ROWS = 100_000
QUERIES = 200


class Rivals:
    """Both models, and the same queries in the form that is quickest for each."""

    def __init__(self, name: str) -> None:
        from common.peers import Boosted

        self.numeric = tables.field_names()[name]
        train, test = next(tables.field_folds(name))
        with warnings.catch_warnings(action="ignore", category=cbr.CBRWarning):
            self.engine = cbr.fit(tables.cases_of(train, self.numeric), max_cases=0.05)
        peer = Boosted(self.numeric).fit(train.drop(columns="outcome"), train["outcome"])
        self.trees = peer.model
        self.answer = self.trees.predict if self.numeric else self.trees.predict_proba
        self.frame = test.drop(columns="outcome").sample(ROWS, replace=True, random_state=0)
        self.filled = peer.rows(self.frame)
        self.mappings = self.frame[:QUERIES].to_dict("records")
        self.lists = self.filled[:QUERIES].to_numpy(object).tolist()

    def solve(self) -> list[Any]:
        part = "outcome" if self.numeric else "probabilities"
        return [getattr(self.engine.solve(query), part) for query in self.mappings]


def _each(count: int, ours: Callable[[], Any], theirs: Callable[[], Any]) -> Result:
    mine, peer = in_turns(ours, theirs, turns=7)
    return Result(mine / count, peer / count, peak())


def frame(name: str) -> Result:
    both = Rivals(name)
    answer = both.engine.predict if both.numeric else both.engine.probabilities
    return _each(ROWS, lambda: answer(both.frame), lambda: both.answer(both.filled, thread_count=1))


def mapping(name: str) -> Result:
    both = Rivals(name)
    return _each(
        QUERIES, both.solve, lambda: [both.answer(row, thread_count=1) for row in both.lists]
    )


def explained(name: str) -> Result:
    from catboost import Pool

    both, count = Rivals(name), QUERIES // 10
    categories = both.trees.get_cat_feature_indices()

    def ours() -> list[str]:
        solutions = map(both.engine.solve, both.mappings[:count])
        return [json.dumps(solution.to_dict(explain=True)) for solution in solutions]

    def theirs() -> list[np.ndarray]:
        pools = (Pool([row], cat_features=categories) for row in both.lists[:count])
        return [both.trees.get_feature_importance(x, "ShapValues", thread_count=1) for x in pools]

    return _each(count, ours, theirs)


def onnx(name: str) -> Result:
    """The file always gives the precedents, so `solve` is read up to its matches' ids."""
    import onnxruntime

    both, options = Rivals(name), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        cbr.onnx.export(both.engine, path := f"{folder}/model.onnx")
        session = onnxruntime.InferenceSession(path, options)

    def vector(value: Any, kind: str) -> np.ndarray:
        if kind == "tensor(string)":
            return np.array(["" if pd.isna(value) else str(value)], object)
        return np.array([value], np.float64)

    inputs = session.get_inputs()
    feeds = [{x.name: vector(row[x.name], x.type) for x in inputs} for row in both.mappings]

    def with_precedents() -> list[Any]:
        solutions = map(both.engine.solve, both.mappings)
        return [(each.outcome, [match.id for match in each.matches]) for each in solutions]

    ours, solved, alone = in_turns(
        lambda: [session.run(None, feed) for feed in feeds], with_precedents, both.solve, turns=7
    )
    note = f"{alone / ours:.2f}× the speed of solve without its precedents"
    return Result(ours / QUERIES, solved / QUERIES, peak(), note)


def _first_and_later(folder: str, *arguments: str) -> Result:
    """Python's own bytecode is cached for both, as it is after `pip install`."""

    def run(cache: str) -> None:
        environment = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/{cache}"}
        command = [sys.executable, "-m", "cbr", *arguments]
        subprocess.run(command, check=True, capture_output=True, env=environment)

    later = best(lambda: run("warm"), 3)
    return Result(min(timed(lambda n=n: run(f"cold {n}"))[0] for n in range(2)), later, np.nan)


def _fit_command(name: str, folder: str) -> tuple[list[str], pd.DataFrame]:
    train, test = next(tables.field_folds(name))
    train.to_csv(f"{folder}/cases.csv", index=False)
    options = ["--outcome", "outcome", "--max-cases", "5%", "-o", f"{folder}/model.cbr"]
    return ["fit", f"{folder}/cases.csv", *options], test


def first_fit(name: str) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        return _first_and_later(folder, *_fit_command(name, folder)[0])


def first_answer(name: str) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        fit, test = _fit_command(name, folder)
        subprocess.run([sys.executable, "-m", "cbr", *fit], check=True, capture_output=True)
        test[:1].drop(columns="outcome").to_csv(f"{folder}/query.csv", index=False)
        return _first_and_later(
            folder, "predict", f"{folder}/model.cbr", f"{folder}/query.csv", "--explain"
        )
