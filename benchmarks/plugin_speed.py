"""Plugin measures beside built-ins of the same work: one query on 100,000 cases, on one thread.

python benchmarks/plugin_speed.py    # needs plugins/cbr-geo and plugins/cbr-mahalanobis
"""

import time
from typing import Any

import numba
import numpy as np

import cbr
from cbr.similarity import Composite, Euclidean, local

CASES, QUERIES = 100_000, 150


class Ratio(local.Local):
    """The smaller of two positive numbers over the greater."""

    def compare(self, query: np.ndarray, cases: np.ndarray) -> np.ndarray:
        return np.minimum(query, cases) / np.maximum(query, cases)


@numba.vectorize
def ratio(query: float, case: float) -> float:
    return min(query, case) / max(query, case)


class CompiledRatio(local.Local):
    compare = staticmethod(ratio)


class Wide(local.Linear):
    """A subclass that scores as its parent does."""


def query_time(table: dict[str, Any], measure: Any) -> float:
    """The median in microseconds, once the engine has built whatever index it will."""
    engine = cbr.Engine(cbr.CaseBase.from_table(table), measure)
    queries = [{name: each[i] for name, each in table.items()} for i in range(2 * QUERIES)]
    times = []
    for query in queries:
        start = time.perf_counter()
        engine.retrieve(query)
        times.append(time.perf_counter() - start)
    return float(np.median(times[QUERIES:])) * 1e6


def main() -> None:
    cbr.configure(threads=1, precompile=True)
    rng = np.random.default_rng(0)
    numbers = {f"x{j}": rng.random(CASES) + 0.01 for j in range(8)}
    price = {"x": numbers["x0"]}
    places = {"x": list(rng.uniform(-90, 90, (CASES, 2)))}
    # Cyclic is a curve that no index prunes, so that those lines compare a scan with a scan.
    lines = [
        ("mahalanobis on 8 numbers", numbers, "mahalanobis", Euclidean(standardize=True)),
        ("great-circle", places, Composite({"x": "great-circle"}), Composite({"x": "cosine"})),
        ("a subclass of Linear", price, Composite({"x": Wide()}), Composite({"x": "linear"})),
        ("a ratio in NumPy", price, Composite({"x": Ratio()}), Composite({"x": local.Cyclic(9)})),
        (
            "a ratio in numba",
            price,
            Composite({"x": CompiledRatio()}),
            Composite({"x": local.Cyclic(9)}),
        ),
        ("the same", price, Composite({"x": CompiledRatio()}), Composite({"x": "linear"})),
    ]
    for name, table, plugin, built_in in lines:
        theirs, ours = query_time(table, plugin), query_time(table, built_in)
        shown = built_in.measures["x"] if isinstance(built_in, Composite) else built_in
        print(f"{name}: {theirs:.0f} µs, {theirs / ours:.2f}× the {ours:.0f} µs of {shown!r}")


if __name__ == "__main__":
    main()
