"""Tables beyond the twenty, for accuracy.py."""

import warnings
from collections.abc import Iterator

import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedKFold
from tables import data

import cbr


def other_tables() -> dict[str, pd.DataFrame]:
    """Tables on which no default of `cbr.fit` was chosen, less any row with a gap."""
    with warnings.catch_warnings(action="ignore"):
        students = cbr.read_cases(data("files/user-modeling.arff")).to_pandas()
    penguins = pd.read_csv(data("files/penguins-raw.csv"))
    found = {
        "balance-scale": (pd.read_csv(data("files/balance-scale.data"), names=list("yabcd")), "y"),
        "cars (drive)": (pd.read_csv(data("files/cars.csv")), "drive"),
        "digits": (load_digits(as_frame=True).frame, "target"),
        "insurance (smoker)": (pd.read_csv(data("files/insurance.csv")), "smoker"),
        "penguins (sex)": (penguins.filter(regex=r"Species|Island|mm\)|Mass|Sex"), "Sex"),
        "user-modeling": (students, "UNS"),
    }
    return {
        name: table.dropna().rename(columns={y: "outcome"}) for name, (table, y) in found.items()
    }


def letter() -> tuple[pd.DataFrame, pd.DataFrame]:
    """4,000 rows to fit, and those to test. The 3,000 between them chose the default's settings."""
    table = pd.read_csv(data("speed/letter.csv")).sample(frac=1, random_state=0)
    return table[:4000], table[7000:]


def drawn_folds(table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Five stratified folds of a table that comes with none."""
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(
        table, table["outcome"]
    ):
        yield table.iloc[train], table.iloc[test]
