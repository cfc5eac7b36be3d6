"""On the field tables: coverage, the answers to partial queries, and the cost of a stroke."""

import argparse
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tables

import cbr

LEVEL = 0.9
MISSED = 15
GIVEN = 3
# The coverage of a class with fewer test cases says little.
FEWEST = 50
METHODS: dict[str, dict[str, Any]] = {"all": {}, "5%": {"max_cases": 0.05}}


def engines(cases: cbr.CaseBase, similarity: str | None) -> Iterator[tuple[str, cbr.Engine]]:
    """With all cases, with 5%, and with those saved without the archive."""
    for method, options in METHODS.items():
        engine = cbr.fit(cases, similarity, **options)
        yield method, engine
    with tempfile.TemporaryDirectory() as folder:
        cbr.save(engine, path := Path(folder) / "bare.cbr", archive=False)
        yield "5%, no archive", cbr.load(path)


def loss(engine: cbr.Engine, queries: pd.DataFrame, truth: pd.Series, numeric: bool) -> float:
    """The mean absolute error, or the log loss."""
    if numeric:
        return float(np.abs(engine.predict(queries) - truth.to_numpy()).mean())
    found = engine.probabilities(queries)
    own = found.to_numpy()[np.arange(len(truth)), found.columns.get_indexer(truth)]
    return float(-np.log(own).mean())


def constant_loss(known: pd.Series, truth: pd.Series, numeric: bool) -> float:
    """Of the median, or of the class shares."""
    if numeric:
        return float((truth - known.median()).abs().mean())
    return float(-np.log(truth.map(known.value_counts(normalize=True))).mean())


def covered(
    engine: cbr.Engine, queries: pd.DataFrame, truth: pd.Series, numeric: bool
) -> pd.DataFrame:
    """For each query: whether it is covered, and the size of its interval or set."""
    if numeric:
        low, high = engine.intervals(queries, LEVEL).to_numpy().T
        # The narrowest constant width that covers the level, which only hindsight can know.
        constant = 2 * np.quantile(np.abs(engine.predict(queries) - truth), LEVEL)
        return pd.DataFrame({"covered": truth.between(low, high), "size": (high - low) / constant})
    sets = engine.outcome_sets(queries, LEVEL)
    inside = [each in found for each, found in zip(truth, sets, strict=True)]
    return pd.DataFrame({"covered": inside, "size": list(map(len, sets)), "class": truth})


def one_table(name: str, numeric: bool, options: argparse.Namespace) -> pd.DataFrame:
    """The figures (rows) of each engine (columns). Each fold draws its own given attributes."""
    rng = np.random.default_rng(0)
    whole, partial = [], []
    for train, test in list(tables.field_folds(name))[: options.folds]:
        cases = tables.cases_of(train, numeric)
        fitted = dict(engines(cases, options.similarity))
        for method, engine in fitted.items():
            whole.append(covered(engine, test, test["outcome"], numeric).assign(method=method))
        for _ in range(options.draws):
            given = rng.choice(cases.schema.names, GIVEN, replace=False).tolist()
            rows = test.dropna(subset=given, how="all")
            asked = (rows[given], rows["outcome"], numeric)
            alone = cbr.fit(tables.cases_of(train[[*given, "outcome"]], numeric))
            rivals = {
                "alone": loss(alone, *asked),
                "constant": constant_loss(train["outcome"], *asked[1:]),
            }
            for method, engine in fitted.items():
                own = {"loss": loss(engine, *asked), "method": method}
                partial.append(own | rivals | {"covered": covered(engine, *asked).covered.mean()})
    by_method = pd.concat(whole).groupby("method", sort=False)
    means = pd.DataFrame(partial).groupby("method", sort=False).mean()
    figures = {"coverage": by_method["covered"].mean(), "size": by_method["size"].mean()}
    if not numeric:
        classes = pd.concat(whole).groupby(["method", "class"])["covered"].agg(["mean", "size"])
        figures["worst class"] = classes["mean"][classes["size"] >= FEWEST].groupby("method").min()
    figures["partial: coverage"] = means["covered"]
    figures["partial: loss ÷ a fit on the given"] = means["loss"] / means["alone"]
    figures["partial: loss ÷ a constant answer's"] = means["loss"] / means["constant"]
    return pd.DataFrame(figures).reindex(means.index).T


def stroke_costs(method: str, folds: int) -> dict[str, float]:
    """The mean cost of a case, where a missed stroke costs 15 and a false alarm 1."""
    rows = []
    for train, test in list(tables.field_folds("stroke"))[:folds]:
        common, rare = train["outcome"].value_counts().index.tolist()
        cases, truth = tables.cases_of(train), test["outcome"].to_numpy()
        answers = {"never": common, "always": rare}
        for title, costs in (("without costs", None), ("with costs", {(rare, common): MISSED})):
            answers[title] = cbr.fit(cases, costs=costs, **METHODS[method]).predict(test)
        weights = np.where(truth == rare, MISSED, 1)
        rows.append(pd.DataFrame({title: weights * (x != truth) for title, x in answers.items()}))
    return pd.concat(rows).mean().to_dict()


def main() -> None:
    known = tables.field_names()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="*", choices=list(known), default=list(known))
    parser.add_argument("--similarity", help="in place of the default model's")
    parser.add_argument("--folds", type=int, default=4)
    parser.add_argument("--draws", type=int, default=2, help="of given attributes, in each fold")
    parser.add_argument("--no-costs", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", cbr.CBRWarning)
    if options.tables:
        found = pd.concat({name: one_table(name, known[name], options) for name in options.tables})
        for figure, table in found.groupby(level=1, sort=False):
            print(f"\n{figure}\n{table.droplevel(1).to_string(float_format='{:.3f}'.format)}")
    for method in () if options.no_costs else METHODS:
        costs = ", ".join(f"{x} {y:.3f}" for x, y in stroke_costs(method, options.folds).items())
        print(f"stroke, {method}: {costs}")


if __name__ == "__main__":
    main()
