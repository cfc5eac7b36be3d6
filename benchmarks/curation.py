"""Curation under Gower: accuracy against size, flipped outcomes, and a stream through a budget.

python benchmarks/curation.py [sizes] [loop] [noise] [stream]
    [--plot curation.png]
"""

import argparse
import time

import numpy as np
import pandas as pd
import tables
from sklearn.metrics import roc_auc_score

import cbr
from cbr.energy import Vote
from cbr.maintenance import Budget, audit, select

SHARES = (0.02, 0.05, 0.1)
SIZED = ("k-medoids", "random")
RULES = ("cnn", "relative-cover", "icf", "drop3", "enn")
REUSES = ("1-NN", "k-NN", "kernel")
FLIPPED = 0.1
STREAM, BUDGET, ORDERS = 4000, 200, 3


def reference_scores(engines, test, method, share):
    """The kept cases under 1-NN, and under a vote and the kernel energy with k validated."""
    plan = select(engines[0], share, method=method)
    kept = engines[0].cases.take(engines[0].cases.positions(plan.kept))
    scores = [tables.accuracy(cbr.Engine(kept, engines[0].similarity, reuse="vote", k=1), test)]
    for engine in engines:
        same = select(engine, len(kept), method=lambda *_: plan.kept)
        same.apply(engine)
        scores.append(tables.accuracy(engine, test))
        same.undo(engine)
    return len(kept), scores


def energy_rows(train, test):
    cases = tables.cases_of(train)
    for share in (*SHARES, None):
        engine = cbr.fit(cases, "gower", reuse="auto", max_cases=share)
        yield "energy", share, "auto", len(engine.cases), tables.accuracy(engine, test)


def reference_rows(train, test):
    cases = tables.cases_of(train)
    engines = [cbr.Engine(cases, reuse=reuse) for reuse in (Vote(weighted=True), "kernel")]
    for method in (*SIZED, *RULES):
        for share in SHARES if method in SIZED else (0.05, 0.1, None):
            size, scores = reference_scores(engines, test, method, share)
            for reuse, score in zip(REUSES, scores, strict=True):
                yield method, share, reuse, size, score


def over_folds(rows_of):
    return [
        (name, method, share or 1.0, reuse, 100 * size / len(train), 100 * score)
        for name in tables.names()
        for train, test in tables.folds(name)
        for method, share, reuse, size, score in rows_of(train, test)
    ]


def compare(rows, plot):
    setting = ["method", "limit", "reuse"]
    results = pd.DataFrame(rows, columns=["table", *setting, "kept", "accuracy"])
    results = results.groupby([*setting, "table"], sort=False).mean()
    means = results.groupby(setting, sort=False).mean()
    print(means["accuracy"].unstack().round(1).to_string(na_rep=""))
    # Each reference is given the reuse that does best on the test folds, which favours it.
    best = means.loc[means.groupby(setting[:2], sort=False)["accuracy"].idxmax()]
    print(best.round(1).to_string())
    by_table = results["accuracy"].unstack().loc[best.index].droplevel("reuse")
    for limit in (0.05, 0.1):
        scores = by_table.xs(limit, level="limit")
        lead = (scores.loc["energy"] - scores.drop("energy")).round(6)
        print(f"\nAt {limit:.0%} or less, by table:\n{scores.T.round(1).to_string()}")
        record = {"wins": lead > 0, "ties": lead == 0, "losses": lead < 0}
        print(pd.DataFrame({name: won.sum(axis=1) for name, won in record.items()}).to_string())
    if plot:
        draw(best, plot)


def draw(best, path):
    from matplotlib.figure import Figure

    figure = Figure((7, 4.2), layout="constrained")
    axes = figure.subplots()
    for method, points in best.groupby("method", sort=False):
        style = {"color": "black", "linewidth": 2.5} if method == "energy" else {"linewidth": 1.2}
        axes.plot(points["kept"], points["accuracy"], "o-", markersize=4, label=method, **style)
    axes.set(xscale="log", xlabel="cases kept (%)", ylabel="held-out accuracy (%)")
    axes.set_xticks([2, 5, 10, 20, 50, 100], ["2", "5", "10", "20", "50", "100"])
    axes.grid(alpha=0.3)
    axes.legend(frameon=False, ncols=2, loc="lower right")
    figure.savefig(path, dpi=110)


def loop():
    """How many of 100 kept cases change when one of them has its outcome changed."""
    engine = cbr.Engine(tables.cases_of(next(tables.field_folds("credit"))[0][:1000]))
    classes, plan = set(engine.cases.columns()["outcome"]), select(engine, 100)
    for place in range(0, 100, 20):
        id, before = plan.kept[place], plan
        engine.revise(id, *classes - {engine.cases[id]["outcome"]})
        plan = select(engine, 100)
        print(f"{len(set(before.kept) - set(plan.kept))} of 100 changed", flush=True)


def flipped(rows, random):
    """With a tenth of the outcomes changed, each to another class at random."""
    codes, classes = pd.factorize(rows["outcome"])
    wrong = random.choice(len(rows), round(FLIPPED * len(rows)), replace=False)
    codes[wrong] = (codes[wrong] + random.integers(1, len(classes), len(wrong))) % len(classes)
    return rows.assign(outcome=classes[codes])


def noise_of_fold(train, test, random):
    noisy = flipped(train, random)
    cases = tables.cases_of(noisy)
    found = audit(cbr.Engine(cases))
    wrong = (noisy["outcome"] != train["outcome"]).to_numpy()
    cleaned = cases.take(np.delete(np.arange(len(cases)), found.suspects.index))
    engines = {
        "1-NN": cbr.Engine(cases, reuse="vote", k=1),
        "1-NN, no suspects": cbr.Engine(cleaned, reuse="vote", k=1),
        "curated to 10%": cbr.fit(cases, "gower", reuse="auto", max_cases=0.1),
    }
    scores = {name: 100 * tables.accuracy(engine, test) for name, engine in engines.items()}
    return {"ROC AUC": roc_auc_score(wrong, found.cases["suspicion"]), **scores}


def noise():
    random = np.random.default_rng(0)
    results = pd.DataFrame(
        {"table": name, **noise_of_fold(train, test, random)}
        for name in tables.names()
        for train, test in tables.folds(name)
    )
    results = results.groupby("table").mean()
    results.loc["mean"] = results.mean()
    print(results.round(3).to_string())


def stream_of_order(rows, options):
    train, test = rows[:STREAM], rows[STREAM:]
    at_once = cbr.Engine(tables.cases_of(train), **options)
    select(at_once, BUDGET).apply(at_once)
    live = cbr.Engine(
        tables.cases_of(train[:BUDGET]), retain=Budget(BUDGET), relearn=False, **options
    )
    first, start = tables.accuracy(live, test), time.process_time()
    for row in train[BUDGET:].to_dict("records"):
        live.retain(row)
    return {
        "ms per retain": 1000 * (time.process_time() - start) / (STREAM - BUDGET),
        "first 200": 100 * first,
        "streamed": 100 * tables.accuracy(live, test),
        "at once": 100 * tables.accuracy(at_once, test),
    }


def stream():
    """The rows that are not streamed are the test."""
    table = pd.read_csv(tables.data("speed/phoneme.csv"))
    orders = [table.sample(frac=1, random_state=100 + seed) for seed in range(ORDERS)]
    for options in ({"k": "auto"}, {"k": 25}, {"reuse": "kernel", "k": "auto"}):
        results = pd.DataFrame(stream_of_order(rows, options) for rows in orders)
        results.loc["mean"] = results.mean()
        print(f"{options}\n{results.round(1).to_string()}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="sizes, loop, noise or stream; by default all")
    parser.add_argument("--plot", help="where to save the plot of accuracy against size")
    arguments = parser.parse_args()
    parts = {
        "sizes": lambda: compare(
            over_folds(energy_rows) + over_folds(reference_rows), arguments.plot
        ),
        "loop": loop,
        "noise": noise,
        "stream": stream,
    }
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    cbr.configure(threads=1, precompile=True)
    for part in arguments.parts or parts:
        parts[part]()
