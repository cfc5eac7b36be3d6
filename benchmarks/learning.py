"""Learned similarities on the 20 public tables. Every score is on held-out folds."""

import argparse
import time

import numpy as np
import pandas as pd
import tables
from common import more_tables

import cbr
from cbr.learning import Linear, Weights
from cbr.learning.losses import LOSSES

MEASURES = ["gower", "additive", "weights", "linear", "forest", "snn", "neural-local"]
MEASURES += ["unsupervised-forest", "unsupervised-extra-trees", "mass"]


def splits(name):
    return [(tables.cases_of(train), test) for train, test in tables.folds(name)]


def scores(name, arguments, fits, folds):
    """The mean accuracy in percent of each fit, and the median CPU time to learn the measure."""
    seconds, rows = [], []
    for cases, test in (fold for table in tables.names() for fold in splits(table)[:folds]):
        start = time.process_time()
        measure = cbr.create("similarity", name, **arguments).fit(cases)
        seconds.append(time.process_time() - start)
        engines = (cbr.fit(cases, similarity=measure, **options) for options in fits.values())
        rows.append([100 * tables.accuracy(engine, test) for engine in engines])
    found = dict(zip(fits, np.mean(rows, axis=0).round(1).tolist(), strict=True))
    found["seconds"] = round(float(np.median(seconds)), 2)
    print(name, *arguments.values(), found, flush=True)


def held_out_energies(name):
    """Γ of the held-out cases after training on the hinge, as a share of Γ before."""
    measures = {
        "weights": ("gower", Weights(loss="energy")),
        "linear": (cbr.similarity.Euclidean(standardize=True), Linear(loss="energy")),
    }
    totals = {kind: np.zeros(2) for kind in measures}
    for cases, test in splits(name):
        for kind, pair in measures.items():
            fitted = (cbr.Engine(cases, measure).similarity for measure in pair)
            totals[kind] += [cbr.Engine(tables.cases_of(test), x).total_energy() for x in fitted]
    return {kind: after / before for kind, (before, after) in totals.items()}


def many_classes():
    """Accuracy on 4,000 of the letter table's cases, in five folds."""
    table = more_tables.letter()[0]
    folds = [(tables.cases_of(train), test) for train, test in more_tables.drawn_folds(table)]
    for name in ("gower", "snn", "additive"):
        found = [tables.accuracy(cbr.fit(cases, name), test) for cases, test in folds]
        print(f"{name} {100 * np.mean(found):.1f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["measures", "losses", "energy", "letter"])
    parser.add_argument("--only", nargs="+", choices=MEASURES, metavar="MEASURE")
    parser.add_argument("--reuse", default="kernel")
    parser.add_argument("--folds", type=int, default=5, help="how many of the five to run")
    options = parser.parse_args()
    whole = {"all cases": {"reuse": options.reuse}}
    tenth = {"10%": {"reuse": options.reuse, "max_cases": 0.1}}
    if options.part == "measures":
        for name in options.only or MEASURES:
            scores(name, {}, whole | tenth, options.folds)
    elif options.part == "letter":
        many_classes()
    elif options.part == "losses":
        for name in options.only or ("weights", "linear"):
            for loss in LOSSES:
                scores(name, {"loss": loss}, whole, options.folds)
    else:
        shares = pd.DataFrame({name: held_out_energies(name) for name in tables.names()}).T
        print(shares.round(2).to_string())
        print(f"Lower on {(shares < 1).sum().to_dict()} of {len(shares)} tables")
        print(f"Median share {shares.median().round(2).to_dict()}")


if __name__ == "__main__":
    main()
