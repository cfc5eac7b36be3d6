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


def large_tables() -> dict[str, pd.DataFrame]:
    return {name: pd.read_csv(data(f"speed/{name}.csv")) for name in ("phoneme", "letter")}


def drawn_folds(table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Five stratified folds of a table that comes with none."""
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(
        table, table["outcome"]
    ):
        yield table.iloc[train], table.iloc[test]
