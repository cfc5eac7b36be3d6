"""Answer each row of a stream and then retain it, beside river and boosted trees.

    python benchmarks/streams.py FOLDER [--rows N] [--only NAME ...] [--plot FILE]

FOLDER has a CSV file for each stream, with its rows in the order in which they arose and a column
`outcome`. Each method is fitted on the first 500 rows. The figures are the error in %, or the mean
absolute error, and milliseconds of CPU for a row.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import cbr
from cbr.maintenance import Budget

FIRST = 500
REFIT_EVERY = 250
PEERS = ("last", "river", "trees")


def is_numeric(table: pd.DataFrame) -> bool:
    return pd.api.types.is_numeric_dtype(table["outcome"])


def engine(engines: list[cbr.Engine], table: pd.DataFrame, **options: Any) -> list[Any]:
    table = table.assign(row=np.arange(len(table)))
    kinds = {"outcome": "number" if is_numeric(table) else "category"}
    cases = cbr.CaseBase.from_table(table[:FIRST], "outcome", ignore=["row"], kinds=kinds)
    fitted = cbr.fit(cases, **options)
    engines.append(fitted)
    answers = []
    for row in table[FIRST:].to_dict("records"):
        outcome = row.pop("outcome")
        answers.append(fitted.solve(row).outcome)
        fitted.retain(row, outcome)
    return answers


def last(table: pd.DataFrame) -> list[Any]:
    return table["outcome"][FIRST - 1 : -1].tolist()


def numbers(table: pd.DataFrame) -> pd.DataFrame:
    """The attributes as the peers take them: dates as days, and a column for each level."""
    table = table.drop(columns="outcome")
    dates = table.select_dtypes("datetime")
    days = {name: (dates[name] - dates[name].min()).dt.days for name in dates}
    return pd.get_dummies(table.assign(**days)).astype(float)


def river(table: pd.DataFrame) -> list[Any]:
    from river import forest

    model = (forest.ARFRegressor if is_numeric(table) else forest.ARFClassifier)(10, seed=0)
    answers = []
    for row, outcome in zip(numbers(table).to_dict("records"), table["outcome"], strict=True):
        known = {name: x for name, x in row.items() if not np.isnan(x)}
        answers.append(model.predict_one(known))
        model.learn_one(known, outcome)
    return answers[FIRST:]


def trees(table: pd.DataFrame) -> list[Any]:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    make = HistGradientBoostingRegressor if is_numeric(table) else HistGradientBoostingClassifier
    attributes, answers = numbers(table), []
    for end in range(FIRST, len(table), REFIT_EVERY):
        model = make(random_state=0).fit(attributes[:end], table["outcome"][:end])
        answers += model.predict(attributes[end : end + REFIT_EVERY]).tolist()
    return answers


def error(table: pd.DataFrame, answers: list[Any]) -> float:
    truth = table["outcome"][FIRST:].to_numpy()
    if is_numeric(table):
        return float(np.abs(truth - np.array(answers)).mean())
    return float(100 * (truth != np.array(answers, object)).mean())


def plot(records: dict[str, pd.DataFrame], path: Path) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(7, 3.2), layout="constrained")
    for name, record in records.items():
        axes.plot(record["last"], record["error"], marker=".", label=name)
    axes.set(xlabel="row of the stream", ylabel="error on the cases then retained", ylim=0)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, help="read only so many of each stream")
    parser.add_argument("--only", nargs="+", help="the streams to run")
    parser.add_argument("--methods", nargs="+", help="the methods to run")
    parser.add_argument("--plot", type=Path, help="draw the track records of the last stream")
    args = parser.parse_args()
    engines: list[cbr.Engine] = []
    ours = partial(engine, engines)
    methods: dict[str, Callable[[pd.DataFrame], list[Any]]] = {
        "last": last,
        "river": river,
        "trees": trees,
        "gower": partial(ours, similarity="gower", relearn=False),
        "frozen": partial(ours, relearn=False),
        "default": ours,
        "time": partial(ours, time="row"),
        "budget": partial(ours, time="row", retain=Budget(FIRST)),
    }
    ratios, records = [], {}
    for path in sorted(args.folder.glob("*.csv")):
        if args.only and path.stem not in args.only:
            continue
        table = pd.read_csv(path, nrows=args.rows)
        if "date" in table:
            table["date"] = pd.to_datetime(table["date"])
        errors = {}
        for name in args.methods or methods:
            start = time.process_time()
            errors[name] = error(table, methods[name](table))
            pace = 1000 * (time.process_time() - start) / (len(table) - FIRST)
            line = f"{path.stem:12} {name:8} {errors[name]:10.3f} {pace:6.2f} ms"
            if name in ("default", "time", "budget"):
                line += f"  coverage {engines[-1].track_record(1)['coverage'][0]:.1%}"
                line += f"  fits {sum(x.action == 'refit' for x in engines[-1].history)}"
            if args.plot and name not in PEERS:
                record = engines[-1].track_record(20)
                records[name] = record.assign(last=FIRST + record["cases"].cumsum())
            print(line, flush=True)
        if errors.keys() >= {"time", *PEERS}:
            ratios.append(errors["time"] / min(errors[name] for name in PEERS))
    if ratios:
        print(f"time ÷ the best peer, geometric mean: {np.exp(np.log(ratios).mean()):.3f}")
    if args.plot:
        plot(records, args.plot)


if __name__ == "__main__":
    main()
