"""Five-fold mean absolute error on three tables, as a ratio to Gower k-NN with k tuned."""

import numpy as np
from common.peers import GowerNeighbours
from sklearn.datasets import load_diabetes
from sklearn.model_selection import KFold, cross_val_score
from tables import data

import cbr


def main() -> None:
    cars = cbr.read_cases(data("files/auto-mpg.dat"), "Mpg").to_pandas()
    insurance = cbr.read_cases(data("files/insurance.csv"), "charges").to_pandas()
    tables = {
        "auto-mpg": (cars, cars.pop("Mpg")),
        "insurance": (insurance, insurance.pop("charges")),
        "diabetes": load_diabetes(return_X_y=True, as_frame=True),
    }
    models = {
        "Gower k-NN": GowerNeighbours(numeric=True),
        "default": cbr.CaseBasedRegressor(),
        "gower": cbr.CaseBasedRegressor("gower"),
        "differences": cbr.CaseBasedRegressor("gower", adapt="differences"),
    }
    folds = KFold(5, shuffle=True, random_state=0)
    print(f"{'':12}{'k-NN error':>12}{'default':>12}{'gower':>12}{'differences':>12}")
    ratios = []
    for name, (X, y) in tables.items():
        peer, *ours = (
            -cross_val_score(model, X, y, cv=folds, scoring="neg_mean_absolute_error").mean()
            for model in models.values()
        )
        ratios.append(np.array(ours) / peer)
        print(f"{name:12}{peer:12.2f}" + "".join(f"{ratio:12.3f}" for ratio in ratios[-1]))
    print(f"{'mean':24}" + "".join(f"{ratio:12.3f}" for ratio in np.mean(ratios, axis=0)))


if __name__ == "__main__":
    main()
