"""The default model on many texts: BANKING77's questions, with some words dropped or swapped."""

import tempfile
import warnings
from functools import partial

import numpy as np
import pandas as pd
import tables
from common.timing import Result, best, peak, timed

import cbr
from cbr.maintenance import audit

FEW, MANY = 5_000, 50_000


def fitted(count: int) -> cbr.Engine:
    random = np.random.default_rng(0)
    rows = pd.read_csv(tables.data("text") / "banking-train.csv")
    words = np.array(" ".join(rows["text"]).split())
    rows = rows.sample(count, replace=True, random_state=0)

    def varied(text: str) -> str:
        kept = [word for word in text.split() if random.random() > 0.1]
        return " ".join([*kept, *random.choice(words, 2)])

    table = {"text": list(map(varied, rows["text"])), "outcome": rows["outcome"].tolist()}
    with warnings.catch_warnings(action="ignore", category=cbr.CBRWarning):
        return cbr.fit(cbr.CaseBase.from_table(table, outcome="outcome"))


def text_audit() -> Result:
    """An engine remembers its audit, so each is audited once. The first only compiles."""
    times = [timed(partial(audit, fitted(count)))[0] for count in (FEW, FEW, MANY)]
    return Result(times[2], times[1], peak())


def text_opening() -> Result:
    """Up to the first answer, beside counting the same texts' words and character n-grams."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    engine = fitted(MANY)
    texts = [case["text"] for case in engine.cases.rows()]
    with tempfile.TemporaryDirectory() as folder:
        cbr.save(engine, path := f"{folder}/model.cbr")
        ours = best(lambda: cbr.load(path).solve({"text": "Where is my card?"}).outcome, 2)
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5))
    return Result(ours, timed(lambda: vectorizer.fit(texts))[0], peak())
