"""Held-out accuracy beside tuned k-NN and a random forest, on one thread."""

import argparse
import time
from typing import Any

import numpy as np
import pandas as pd
import tables
from common import more_tables, peers
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import cbr

OURS: dict[str, dict[str, Any]] = {
    "default": {},
    "5%": {"max_cases": 0.05},
    "gower": {"similarity": "gower"},
    "auto": {"similarity": "auto", "reuse": "auto"},
}


def run(method: str, train: pd.DataFrame, test: pd.DataFrame) -> tuple[float, float]:
    """The accuracy, and the seconds of the fit."""
    X, y = train.drop(columns="outcome"), train["outcome"]
    if method in OURS:
        start = time.process_time()
        model = cbr.fit(tables.cases_of(train), **OURS[method])
    elif method == "forest":
        encoder = peers.encoder()
        encoded = encoder.fit_transform(X)
        start = time.process_time()
        model = make_pipeline(encoder, peers.forest().fit(encoded, y))
    else:
        start = time.process_time()
        model = peers.GowerNeighbours().fit(X, y)
    seconds = time.process_time() - start
    return float(np.mean(model.predict(test[X.columns]) == test["outcome"].to_numpy())), seconds


def folds_by_table(group: str) -> dict[str, Any]:
    if group == "twenty":
        return {name: tables.folds(name) for name in tables.names()}
    if group == "letter":
        return {"letter": [more_tables.letter()]}
    found = more_tables.other_tables()
    return {name: more_tables.drawn_folds(table) for name, table in found.items()}


def main(group: str, methods: list[str]) -> None:
    cbr.configure(threads=1)
    methods = list(dict.fromkeys(["forest", *methods]))
    for method in methods:  # so that no compiling is timed
        run(method, *next(tables.folds("iris")))

    def show(label: str, cells: Any, form: str = "10.1f") -> None:
        print(f"{label:22}" + "".join(format(cell, form) for cell in cells), flush=True)

    show("", methods, ">10")
    results = []
    for name, folds in folds_by_table(group).items():
        by_fold = [[run(method, *fold) for method in methods] for fold in folds]
        results.append(np.mean(by_fold, axis=0))
        show(name, 100 * results[-1][:, 0])
    accuracy, seconds = np.moveaxis(results, 2, 0)
    show("mean", 100 * accuracy.mean(axis=0), "10.2f")
    show("fit ÷ forest's, mean", (seconds / seconds[:, :1]).mean(axis=0))
    show("fit ÷ forest's, worst", (seconds / seconds[:, :1]).max(axis=0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", choices=["twenty", "other", "letter"], default="twenty")
    parser.add_argument(
        "--only", nargs="+", choices=["k-NN", *OURS], default=["k-NN", "default", "5%", "gower"]
    )
    options = parser.parse_args()
    with threadpool_limits(1):
        main(options.tables, options.only)
