"""The public tables that the benchmarks run on. Set CBR_DATA if they are not in ../shared/data."""

import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedKFold

import cbr

DATA = Path(os.environ.get("CBR_DATA", Path(__file__).parents[2] / "shared" / "data"))


def data(name: str) -> Path:
    if not (DATA / name).exists():
        sys.exit(f"{DATA / name} is absent. Set CBR_DATA to the folder of the public tables.")
    return DATA / name


def names() -> list[str]:
    return sorted(path.stem for path in data("accuracy").glob("*.csv"))


def folds(name: str) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """The training and test rows of each of a table's five fixed folds."""
    table = pd.read_csv(data("accuracy") / f"{name}.csv")
    fold = table.pop("fold")
    for held in sorted(fold.unique()):
        yield table[fold != held], table[fold == held]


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


def cases_of(rows: pd.DataFrame) -> cbr.CaseBase:
    return cbr.CaseBase.from_table(rows, outcome="outcome", kinds={"outcome": "category"})


def accuracy(engine: cbr.Engine, rows: pd.DataFrame) -> float:
    return float((engine.predict(rows) == rows["outcome"].to_numpy()).mean())
