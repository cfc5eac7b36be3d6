"""Text on BANKING77: accuracy, telling unrelated questions apart, memory, and one query's time.

python benchmarks/text.py [LINE ...]
"""

import argparse
import resource
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from tables import data

import cbr
from cbr.similarity import Gower

# The arguments of `cbr.fit`.
LINES: dict[str, dict[str, Any]] = {
    "default": {},
    "auto-10%": {"similarity": "auto", "max_cases": 0.1},
    "gower": {"similarity": "gower"},
    "coat": {"similarity": "gower", "reuse": "coat"},
    "bm25": {"similarity": Gower(measures={"text": "bm25"})},
    "embeddings": {},
}
QUERIES = 200


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(data("text") / f"{name}.csv")


def query_time(answer: Callable[[str], object], texts: pd.Series) -> float:
    """The median of single queries that are all new, in milliseconds."""
    times = []
    for text in texts.sample(QUERIES, random_state=0):
        start = time.perf_counter()
        answer(f"Hello. {text}")
        times.append(time.perf_counter() - start)
    return float(np.median(times)) * 1e3


def ours(line: str, train: pd.DataFrame, test: pd.DataFrame) -> None:
    options = LINES[line]
    if line == "embeddings":  # only now, since it needs the plugin
        options = {"similarity": Gower(measures={"text": "embeddings"})}
    start = time.perf_counter()
    engine = cbr.fit(cbr.CaseBase.from_table(train, "outcome"), **options)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    accuracy = (engine.predict(test) == test["outcome"]).mean()
    known, unrelated = (engine.familiarity(each) for each in (test, read("unrelated")))
    auc = (np.sign(known[:, None] - unrelated).mean() + 1) / 2
    each = query_time(lambda text: engine.solve({"text": text}).outcome, test["text"])
    print(
        f"{line}: accuracy {accuracy:.1%}, familiarity AUC {auc:.3f}, {each:.2f} ms a query, "
        f"fit in {seconds:.0f} s, process peak so far {peak:.0f} MB; {engine!r}"
    )


def peer(train: pd.DataFrame, test: pd.DataFrame) -> None:
    """Words alone, which is the fastest that scikit-learn offers."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline

    neighbours = KNeighborsClassifier(9, weights="distance", metric="cosine")
    model = make_pipeline(TfidfVectorizer(), neighbours).fit(train["text"], train["outcome"])
    accuracy = model.score(test["text"], test["outcome"])
    each = query_time(lambda text: model.predict([text]), test["text"])
    commonest = (test["outcome"] == train["outcome"].mode()[0]).mean()
    print(f"scikit-learn: accuracy {accuracy:.1%}, {each:.2f} ms a query")
    print(f"the commonest outcome: accuracy {commonest:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    names = [*LINES, "scikit-learn"]
    parser.add_argument(
        "lines", nargs="*", metavar="LINE", help=", ".join(names).replace("%", "%%")
    )
    tables = read("banking-train"), read("banking-test")
    for name in parser.parse_args().lines or names:
        peer(*tables) if name == "scikit-learn" else ours(name, *tables)
