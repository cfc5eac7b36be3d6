"""Questions and counterfactuals on the field tables, for held-out queries of the first fold.

Run it in benchmarks/, as `python -m consulting`. The part `dice` needs the package dice-ml.
"""

import argparse
import contextlib
import io
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import tables
from threadpoolctl import threadpool_limits

import cbr

Query = dict[str, Any]
Figures = dict[str, float]


def timed(work: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    """With its CPU time in milliseconds."""
    start = time.process_time()
    return work(*args), 1000 * (time.process_time() - start)


def rows_of(test: pd.DataFrame) -> list[Query]:
    return test.drop(columns="outcome").to_dict("records")


def loss(engine: cbr.Engine, queries: list[Query], truth: pd.Series) -> float:
    """The log loss, or the mean absolute error."""
    if not engine.cases.schema.has_classes:
        return float(np.abs(engine.predict(queries) - truth.to_numpy()).mean())
    chances = engine.probabilities(queries)
    own = chances.to_numpy()[np.arange(len(truth)), chances.columns.get_indexer(truth)]
    return float(-np.log(own).mean())


def questions(engine: cbr.Engine, train: pd.DataFrame, test: pd.DataFrame) -> Figures:
    """The strongest attribute and three questions, beside the four most important attributes.

    An answer is timed when its pattern of absent attributes is known already, which is its fastest.
    """
    strongest = list(engine.similarity.importances)[:4]
    rows = rows_of(test)
    asked = [{strongest[0]: row[strongest[0]]} for row in rows]
    answering, ranking = [], []
    for _ in range(3):
        for query, row in sorted(zip(asked, rows, strict=True), key=lambda pair: sorted(pair[0])):
            engine.solve(query)
            solution, spent = timed(engine.solve, query)
            answering.append(spent)
            gains, spent = timed(getattr, solution, "questions")
            ranking.append(spent)
            name = next(iter(gains))
            query[name] = row[name]
    own = loss(engine, asked, test["outcome"])
    fixed = loss(engine, [{x: row[x] for x in strongest} for row in rows], test["outcome"])
    return {
        "own questions": own,
        "top four": fixed,
        "ratio": own / fixed,
        "ranking ms": np.mean(ranking),
        "÷ an answer": np.sum(ranking) / np.sum(answering),
    }


def wanted(engine: cbr.Engine, train: pd.DataFrame, query: Query) -> tuple[float, float] | None:
    """Any other class; or for a number, the second quarter of the outcomes from its own."""
    if engine.cases.schema.has_classes:
        return None
    edges = train["outcome"].quantile([0, 0.25, 0.5, 0.75, 1]).to_numpy()
    quarter = (edges[1:-1].searchsorted(engine.solve(query).outcome) + 2) % 4
    return edges[quarter], edges[quarter + 1]


def turns(engine: cbr.Engine, query: Query, changes: Query, to: Any) -> bool:
    outcome = engine.solve(query | changes).outcome
    return to[0] <= outcome <= to[1] if to else outcome != engine.solve(query).outcome


def judged(
    engine: cbr.Engine,
    train: pd.DataFrame,
    queries: list[Query],
    search: Callable[[Query, Any], list[Query]],
) -> Figures:
    rows = []
    for query in queries:
        to = wanted(engine, train, query)
        found, spent = timed(search, query, to)
        row = {"found": bool(found), "ms": spent}
        if found:
            row["turn"] = np.mean([turns(engine, query, changes, to) for changes in found])
            row["given"] = len(found)
            row["fewest changes"] = min(map(len, found))
            row["mean changes"] = np.mean(list(map(len, found)))
        rows.append(row)
    return pd.DataFrame(rows).mean().to_dict()


def counterfactuals(engine: cbr.Engine, train: pd.DataFrame, test: pd.DataFrame) -> Figures:
    def search(query: Query, to: Any) -> list[Query]:
        return [each.changes for each in engine.counterfactuals(query, to)]

    return judged(engine, train, rows_of(test), search)


class AsEstimator:
    """An engine as DiCE calls it."""

    def __init__(self, engine: cbr.Engine, types: pd.Series) -> None:
        self.engine = engine
        self.types = types

    def predict_proba(self, queries: pd.DataFrame) -> np.ndarray:
        return self.engine.probabilities(queries.astype(self.types)).to_numpy()

    def predict(self, queries: pd.DataFrame) -> np.ndarray:
        if self.engine.cases.schema.has_classes:
            return self.predict_proba(queries).argmax(axis=1)
        return self.engine.predict(queries.astype(self.types))


def dice(engine: cbr.Engine, train: pd.DataFrame, test: pd.DataFrame) -> Figures:
    """DiCE's default method, "random", for three counterfactuals. It takes no gaps.

    Among several classes it must be given one, which is the second likeliest.
    """
    import dice_ml
    from raiutils.exceptions import UserConfigValidationException

    classes = engine.cases.schema.has_classes
    whole, test = train.dropna(), test.dropna()[:5]
    numbers = list(whole.drop(columns="outcome").select_dtypes("number"))
    types = pd.Series({x: float if x in numbers else object for x in whole if x != "outcome"})
    labels = pd.factorize(whole["outcome"], sort=True)[0] if classes else whole["outcome"]
    whole = whole.astype(types).assign(outcome=labels)
    estimator = AsEstimator(engine, types)
    explainer = dice_ml.Dice(
        dice_ml.Data(dataframe=whole, continuous_features=numbers, outcome_name="outcome"),
        dice_ml.Model(
            estimator, backend="sklearn", model_type=["regressor", "classifier"][classes]
        ),
    )

    def search(query: Query, to: Any) -> list[Query]:
        asked = pd.DataFrame([query]).astype(types)
        goal: dict[str, Any] = {"desired_range": to and list(to)}
        if classes:
            goal = {"desired_class": int(estimator.predict_proba(asked)[0].argsort()[-2])}
        try:
            with (
                contextlib.redirect_stderr(io.StringIO()),
                contextlib.redirect_stdout(io.StringIO()),
            ):
                found = explainer.generate_counterfactuals(asked, 3, random_seed=0, **goal)
        except UserConfigValidationException:  # how it says that it found none
            return []
        example = found.cf_examples_list[0]
        sparse = example.final_cfs_df_sparse
        rows = rows_of((example.final_cfs_df if sparse is None else sparse).astype(types))
        return [{x: row[x] for x in row if differs(row[x], query[x])} for row in rows]

    sides = {
        "cbr": counterfactuals(engine, train, test),
        "DiCE": judged(engine, train, rows_of(test), search),
    }
    names = ("found", "fewest changes", "mean changes", "ms")
    return {f"{side} {x}": found.get(x, np.nan) for x in names for side, found in sides.items()}


def differs(new: Any, old: Any) -> bool:
    """DiCE rounds numbers, which is no change."""
    return not np.isclose(new, old, rtol=1e-3) if isinstance(new, float) else new != old


PARTS = {"questions": questions, "counterfactuals": counterfactuals, "dice": dice}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS)[:2], metavar="|".join(PARTS))
    parser.add_argument("--tables", nargs="+", choices=list(tables.field_names()))
    parser.add_argument("--queries", type=int, default=100, help="for each table")
    options = parser.parse_args()
    cbr.configure(threads=1, precompile=True)
    results: dict[str, dict[str, Any]] = {part: {} for part in options.parts}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in options.tables or tables.field_names():
            train, test = next(tables.field_folds(name))
            test = test.sample(min(len(test), options.queries), random_state=0)
            engine = cbr.fit(tables.cases_of(train, tables.field_names()[name]))
            for part, found in results.items():
                found[name] = PARTS[part](engine, train, test)
    for part, found in results.items():
        table = pd.DataFrame(found).T
        table.loc["mean"] = table.mean()
        print(f"\n{part}\n{table.round(3).to_string()}")
