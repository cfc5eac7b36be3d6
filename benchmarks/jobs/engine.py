"""Each job of speed.py. A job checks our answers against the peer's, and returns its figures."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common.timing import Result, best, peak, timed
from tables import data

import cbr
from cbr.similarity import Composite, local


def shuffled(name: str) -> pd.DataFrame:
    table = pd.read_csv(data(f"speed/{name}.csv"))
    return table.sample(frac=1, random_state=0).reset_index(drop=True)


def grown(table: pd.DataFrame, size: int) -> pd.DataFrame:
    """Rows drawn with replacement, with the numbers jittered so that few are equal."""
    rows = table.sample(size, replace=True, random_state=0).reset_index(drop=True)
    numbers = rows.drop(columns="outcome", errors="ignore").select_dtypes("number")
    noise = np.random.default_rng(0).normal(size=numbers.shape) * numbers.std().to_numpy() / 20
    return rows.assign(**(numbers + noise))


def engine_on(table: pd.DataFrame, **options: Any) -> cbr.Engine:
    return cbr.Engine(cbr.CaseBase.from_table(table, "outcome"), **options)


def quadratic_energies(
    among: np.ndarray, alike: np.ndarray, y: np.ndarray, to_query: np.ndarray
) -> list[int]:
    """The published method for one query: for each class, the new triples at the query's places.

    It is handed the similarities of situations and of outcomes, and skips rows that cannot count.
    """
    energies = []
    for label in np.unique(y):
        same, other = y == label, y != label
        energies.append(
            np.count_nonzero((to_query[other, None] >= among[other]) & alike[other])
            + np.count_nonzero((among[same] >= to_query[same, None]) & other)
            + np.count_nonzero(to_query[other, None] >= np.append(to_query[same], 1.0))
        )
    return energies


def energies() -> Result:
    table = shuffled("phoneme")
    base, queries = table[:2000], table[2000:3000]
    engine = engine_on(base, k=None)
    ours = best(lambda: engine.energies(queries), 9) / 1000
    cold = min(timed(lambda: engine_on(base, k=None).energies(queries))[0] for _ in range(3)) / 1000
    memory, found = peak(), engine.energies(queries).to_numpy()
    among, rows = (engine.similarities(x).to_numpy() for x in (base, queries[:40]))
    y = base["outcome"].to_numpy()
    alike = y[:, None] == y
    runs = [timed(lambda row=row: quadratic_energies(among, alike, y, row)) for row in rows]
    assert [result for _, result in runs] == found[:40].tolist()
    peer = float(np.median([seconds for seconds, _ in runs]))
    return Result(ours, peer, memory, f"{peer / cold:,.0f}× with building the engine and its rows")


def thousand_energies(size: int) -> Callable[[], Any]:
    table = grown(shuffled("phoneme"), size + 1000)
    engine = engine_on(table[:size], k=None)
    return lambda: engine.energies(table[size:])


def growth() -> Result:
    large, small = thousand_energies(10_000), thousand_energies(1000)
    # In turns, so that a slow spell of the machine falls on both.
    turns = np.median([(best(large, 1), best(small, 1)) for _ in range(9)], axis=0) / 1000
    return Result(turns[0], turns[1], peak())


def letter() -> Result:
    table = shuffled("letter")
    queries = grown(table, 1000)
    engine_on(table[:99], k=None).energies(queries)
    seconds, found = timed(lambda: engine_on(table, k=None).energies(queries))
    assert found.shape == (1000, 26)
    return Result(seconds / 1000, None, peak())


def cars() -> Result:
    numbers = ["price", "year", "miles"]
    labels = ["manufacturer", "fuel", "transmission", "drive", "paint_color"]
    table = grown(pd.read_csv(data("files/cars.csv"))[numbers + labels], 20_020)
    base, queries = table[:20_000], table[20_000:].to_dict("records")
    measures = {name: local.Linear() for name in numbers} | dict.fromkeys(labels, "equality")
    engine = cbr.Engine(cbr.CaseBase.from_table(base), Composite(measures))
    ours = best(lambda: [engine.retrieve(query, k=5) for query in queries], 30)
    read = best(lambda: [[(m.case, m.parts) for m in engine.retrieve(q)] for q in queries], 30)
    memory = peak()

    import cbrkit

    theirs = {name: cbrkit.sim.numbers.linear(max=float(np.ptp(base[name]))) for name in numbers}
    theirs |= {name: cbrkit.sim.generic.equality() for name in labels}
    similarity = cbrkit.sim.attribute_value(theirs, aggregator=cbrkit.sim.aggregator("fmean"))
    retriever = cbrkit.retrieval.dropout(cbrkit.retrieval.build(similarity), limit=5)
    cases = dict(enumerate(base.to_dict("records")))
    peer, results = timed(
        lambda: [cbrkit.retrieval.apply_query(cases, query, retriever) for query in queries]
    )
    for query, result in zip(queries, results, strict=True):
        assert [match.id for match in engine.retrieve(query, k=5)] == list(result.ranking)
    return Result(
        ours / 20, peer / 20, memory, f"{peer / read:,.0f}× reading each case and its parts"
    )


def million() -> Result:
    random = np.random.default_rng(0)
    rows, queries = random.random((1_000_000, 8)), random.random((200, 8))
    engine = cbr.Engine(cbr.CaseBase.from_table(np.c_[rows, rows[:, 0] > 0.5], "x8"), k=5)

    def retrieve() -> list[list[Any]]:
        return [[match.id for match in each.matches] for each in engine.solutions(queries)]

    ours, memory = best(retrieve, 3), peak()

    from sklearn.neighbors import NearestNeighbors

    spans = np.ptp(rows, axis=0)
    index = NearestNeighbors(n_neighbors=5, algorithm="brute", metric="manhattan").fit(rows / spans)
    assert index.kneighbors(queries / spans)[1].tolist() == retrieve()
    return Result(ours / 200, best(lambda: index.kneighbors(queries / spans), 3) / 200, memory)


def solve() -> Result:
    table = shuffled("phoneme")
    engine = cbr.fit(cbr.CaseBase.from_table(table[:4000], "outcome"), "gower", max_cases=200)
    queries = table[4000:4200].drop(columns="outcome")
    mappings, rows = queries.to_dict("records"), queries.to_numpy()[:, None]
    ours = best(lambda: [engine.solve(query).outcome for query in mappings], 9) / 200
    memory, kept = peak(), engine.cases.to_pandas()

    from sklearn.neighbors import KNeighborsClassifier

    outcomes = kept.pop("outcome").to_numpy()
    peer = KNeighborsClassifier().fit(kept.to_numpy(), outcomes)
    theirs = best(lambda: [peer.predict(row) for row in rows], 9) / 200
    return Result(ours, theirs, memory, f"k={engine.k}")


def retain() -> Result:
    table = grown(shuffled("phoneme"), 100_200)
    engine, rows = engine_on(table[:100_000]), table[100_000:].to_dict("records")
    alone = best(lambda: [engine.solve(row) for row in rows])
    both = best(lambda: [(engine.retain(row), engine.solve(row)) for row in rows])
    assert len(engine.cases) == 100_000 + 6 * 200
    return Result(both / 200, alone / 200, peak())


def condense() -> Result:
    table = shuffled("phoneme")
    ours = best(lambda: cbr.maintenance.select(engine_on(table), max_cases=0.05), 2)
    memory = peak()

    from imblearn.under_sampling import CondensedNearestNeighbour

    peer = CondensedNearestNeighbour(random_state=0)
    X, y = table.drop(columns="outcome").to_numpy(), table["outcome"].to_numpy()
    return Result(ours, timed(lambda: peer.fit_resample(X, y))[0], memory)


def select_growth() -> Result:
    def seconds(size: int) -> float:
        table = grown(shuffled("phoneme"), size)
        return best(lambda: cbr.maintenance.select(engine_on(table), max_cases=500), 1)

    return Result(seconds(100_000), seconds(10_000), peak())


def _command(ours: list[str], imported: str) -> Result:
    def seconds(*command: str) -> float:
        return best(lambda: subprocess.run(command, check=True, capture_output=True), 7)

    found = seconds(str(Path(sys.executable).with_name("cbr")), *ours)
    return Result(found, seconds(sys.executable, "-c", f"import {imported}"), np.nan)


def help_text() -> Result:
    return _command(["--help"], "numpy")


def one_row() -> Result:
    table = shuffled("phoneme")
    with tempfile.TemporaryDirectory() as folder:
        model, query = f"{folder}/model.cbr", f"{folder}/query.csv"
        cbr.save(
            cbr.fit(cbr.CaseBase.from_table(table[1:], "outcome"), "gower", max_cases=200), model
        )
        table[:1].drop(columns="outcome").to_csv(query, index=False)
        return _command(["predict", model, query], "sklearn.neighbors")
