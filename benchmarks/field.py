"""The field tables beside CatBoost and other peers, on one thread and on held-out folds."""

import argparse
import json
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import pandas as pd
import tables
from common import peers
from sklearn.metrics import log_loss, roc_auc_score
from threadpoolctl import threadpool_limits

import cbr
from cbr.cycle.inner import engine_at, state_of
from cbr.cycle.model import Calibrator
from cbr.energy.adapted.energy import SILENT

PEERS = {"CatBoost": peers.Boosted, "EBM": peers.Explainable, "forest": peers.Forest}
OURS: dict[str, dict[str, Any]] = {
    "none": {},  # and then `curves_alone`
    "random 5%": {"max_cases": 0.05, "method": "random"},
    "selected 5%": {"max_cases": 0.05},
    "all": {},
    "gower adapted": {"similarity": "gower", "adapt": "additive"},
    "gower": {"similarity": "gower"},
}
DIGITS = {"accuracy": 1, "log loss": 4, "AUC": 1, "error": 3, "rank gap": 2, "seconds": 2}
QUERIES = 200


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def curves_alone(engine: cbr.Engine) -> cbr.Engine:
    """The same model, in which no case has any weight beside the curves."""
    state = state_of(engine)
    calibration = Calibrator(attrs.evolve(state.model.calibration(), prior=SILENT))
    return engine_at(attrs.evolve(state, model=attrs.evolve(state.model, calibration=calibration)))


def class_scores(truth: pd.Series, chances: pd.DataFrame) -> dict[str, float]:
    chances = chances.sort_index(axis=1)
    ranked = chances.iloc[:, 1] if chances.shape[1] == 2 else chances
    return {
        "accuracy": 100 * np.mean(chances.idxmax(axis=1).to_numpy() == truth.to_numpy()),
        "log loss": log_loss(truth, chances, labels=chances.columns),
        "AUC": 100 * roc_auc_score(truth, ranked, multi_class="ovr"),
    }


def rank_gap(engine: cbr.Engine, train: pd.DataFrame, queries: pd.DataFrame, name: str) -> float:
    """How far the best match is from the query in the rank of one attribute."""
    best = [engine.retrieve(query, k=1)[0] for query in queries.to_dict("records")]
    known = np.sort(train[name].dropna())
    values = np.array([queries[name], [match.case[name] for match in best]], float)
    values = values[:, ~np.isnan(values).any(axis=0)]
    ranks = (known.searchsorted(values) + known.searchsorted(values, "right")) / 2 / len(known)
    return np.abs(ranks[0] - ranks[1]).mean()


def one_fold(train: pd.DataFrame, test: pd.DataFrame, numeric: bool, methods: list[str]) -> Any:
    """The figures of each method. The strongest number is the one that CatBoost leans on most."""
    X, queries, truth = train.drop(columns="outcome"), test.drop(columns="outcome"), test["outcome"]
    cases = tables.cases_of(train, numeric)
    strongest = None
    for method in methods:
        row = {}
        if method in PEERS:
            model, seconds = timed(lambda: PEERS[method](numeric).fit(X, train["outcome"]))  # noqa: B023
        else:
            model, seconds = timed(lambda: cbr.fit(cases, **OURS[method]))  # noqa: B023
        if method == "CatBoost":
            strongest = model.strongest_number(X)
        elif method == "none":
            model = curves_alone(model)
        elif method in OURS and strongest is not None:
            row["rank gap"] = rank_gap(model, train, queries[:QUERIES], strongest)
        if numeric:
            row["error"] = np.abs(model.predict(queries) - truth.to_numpy()).mean()
        else:
            row |= class_scores(truth, model.probabilities(queries))
        yield {"method": method, "seconds": seconds, **row}


def accuracy(names: list[str] | None, methods: list[str], folds: list[int]) -> None:
    rows, known = [], tables.field_names()
    for name in names or known:
        for fold in folds:
            train, test = list(tables.field_folds(name))[fold]
            for row in one_fold(train, test, known[name], methods):
                rows.append({"table": name, "fold": fold, **row})
                print(json.dumps(rows[-1]), file=sys.stderr, flush=True)
    found = pd.DataFrame(rows)
    for figure in [each for each in DIGITS if each in found]:
        table = found.pivot_table(figure, "table", "method", sort=False)
        if figure == "error":
            table.loc["÷ the first, geometric mean"] = np.exp(
                np.log(table.div(table.iloc[:, 0], axis=0)).mean()
            )
        else:
            table.loc["mean"] = table.mean()
        print(f"\n{figure}\n{table.round(DIGITS[figure]).to_string()}")


def made_up(count: int) -> pd.DataFrame:
    """24 numbers and 6 categories, of which ten bear on the class, two as a pair."""
    rng = np.random.default_rng(0)
    x, levels = rng.normal(size=(24, count)), rng.integers(8, size=(6, count))
    odds = np.sin(2 * x[0]) + x[1] * x[2] + np.abs(x[3]) - 1 + x[4:8].sum(axis=0) / 2
    odds += (levels[0] % 2 - (levels[1] > 4)) + rng.logistic(size=count)
    columns = {f"x{j}": each for j, each in enumerate(x)}
    columns |= {f"c{j}": np.array(list("abcdefgh"))[each] for j, each in enumerate(levels)}
    return pd.DataFrame(columns | {"outcome": np.where(odds > 0, "yes", "no")})


def scaling() -> None:
    print("\nCPU seconds on 30 attributes\n  cases  CatBoost  all cases  150 cases")
    for count in (3000, 10_000, 100_000):
        table = made_up(count)
        cases, X = tables.cases_of(table), table.drop(columns="outcome")
        works = [
            lambda: peers.Boosted(False).fit(X, table["outcome"]),  # noqa: B023
            lambda: cbr.fit(cases),  # noqa: B023
            lambda: cbr.fit(cases, max_cases=150),  # noqa: B023
        ]
        print("{:7}{:10.2f}{:11.2f}{:11.2f}".format(count, *(timed(x)[1] for x in works)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", default=["accuracy", "scaling"], metavar="accuracy|scaling"
    )
    parser.add_argument("--tables", nargs="+", choices=list(tables.field_names()))
    parser.add_argument("--only", nargs="+", choices=[*PEERS, *OURS], default=["CatBoost", *OURS])
    parser.add_argument("--folds", nargs="+", type=int, choices=range(4), default=range(4))
    options = parser.parse_args()
    cbr.configure(threads=1, precompile=True)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=cbr.CBRWarning):
        for numeric in (False, True):  # so that no compiling is timed
            small = made_up(200).assign(**{"outcome": np.arange(200.0)} if numeric else {})
            list(one_fold(small, small, numeric, [x for x in options.only if x in OURS]))
        if "accuracy" in options.parts:
            accuracy(options.tables, options.only, options.folds)
        if "scaling" in options.parts:
            scaling()
