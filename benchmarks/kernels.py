"""How near the main kernels come to what this machine can do, on one thread."""

import re

import numba
import numpy as np
from common.timing import best, in_turns
from threadpoolctl import threadpool_limits

import cbr
from cbr.energy.sorted_rows import Rows, sorted_entries
from cbr.kernels.energy.adapted import adapted_answers
from cbr.kernels.learning.additive import locate, look_up
from cbr.kernels.rounding import round_keys
from cbr.kernels.similarity.distances import distance_keys
from cbr.learning.encoding.axes import Basis
from cbr.search.base import NOTHING
from cbr.search.tree import Tree, Whole
from cbr.similarity import Gower

COLUMNS, QUERIES = 8, 1000


@numba.njit(fastmath={"reassoc"})
def arithmetic(values: np.ndarray, repeats: int) -> float:
    """A term's four operations, on data that stay in the first-level cache, with no stores."""
    total = 0.0
    for repeat in range(repeats):
        for i in range(len(values)):
            total += 0.3 * abs(values[i] - repeat)
    return total


@numba.njit(fastmath={"reassoc"})
def gathers(table: np.ndarray, slots: np.ndarray) -> float:
    """Reading a table at slots that are known already."""
    total = 0.0
    for i in range(len(slots)):
        total += table[slots[i]]
    return total


def curves(random: np.random.Generator) -> None:
    """Twenty curves of 64 knots, and eight tables of pairs."""
    axes, knots, rows = 20, 64, 1024
    basis = Basis(np.full(axes, knots + 1), [(a, a + 1) for a in range(8)])
    values, places = random.random((axes, rows)), np.empty((axes, rows))
    grid = np.tile(np.linspace(0, 1, knots), axes), np.arange(axes + 1) * knots
    table, out = random.random((basis.size, 1)), np.zeros((1, 1, rows))
    into = np.zeros(len(basis.terms), np.int64)
    located = best(lambda: locate(values, *grid, places), 100) / values.size
    looked = best(lambda: look_up(places, basis.terms, table, into, out), 100) / rows
    slots = random.integers(0, basis.size, 50_000).astype(np.uint32)
    read = best(lambda: gathers(table[:, 0].copy(), slots), 100) / len(slots)
    corners = 2 * axes + 4 * 8
    print(
        f"places: {located * 1e9:.1f} ns a value, against {7 * read * 1e9:.1f} for its 7 reads\n"
        f"curves: {looked * 1e9:.0f} ns a row, against {corners * read * 1e9:.0f} for its "
        f"{corners} reads"
    )


def adapted(random: np.random.Generator) -> None:
    """Two classes, from 32 of 150 cases."""
    away, slots = random.random((QUERIES, 32)), random.integers(0, 150, (QUERIES, 32))
    query, cases, out = random.random((QUERIES, 2)), random.random((150, 2)), np.empty((QUERIES, 2))
    arrays = away, np.empty((0, 0)), slots, query, cases, cases.round()
    settings = (1.0, 1.0, 1.0), (False, 0.0, 0.0)
    ours = best(lambda: adapted_answers(*arrays, *settings, out), 100) / away.size
    every = random.integers(0, 300, 50_000).astype(np.uint32)
    limit = 4 * best(lambda: gathers(cases.ravel(), every), 100) / len(every)
    print(f"adapted energy: {ours * 1e9:.1f} ns a case, against {limit * 1e9:.1f} for its 4 reads")


def distances(random: np.random.Generator) -> None:
    cases = cbr.CaseBase.from_table(random.random((2048, COLUMNS)))
    measure, points = Gower().fit(cases), cases.situations
    ours = best(lambda: measure.keys(points[:32], points), 300) / (32 * 2048)
    values = random.random(2048)
    limit = best(lambda: arithmetic(values, 1000), 30) / 2048e3 * COLUMNS
    uncached = numba.njit(distance_keys.signatures[0], error_model="numpy")(distance_keys.py_func)
    packed = re.findall(r"pd\s.*%([xyz]mm)", uncached.inspect_asm(uncached.signatures[0]))
    print(
        f"distances: {ours * 1e9:.2f} ns a pair, against {limit * 1e9:.2f} for the arithmetic "
        f"alone; vector registers: {max(packed, default='none')}"
    )


def searches(random: np.random.Generator, size: int) -> None:
    keys = round_keys(-np.abs(random.normal(size=(2000, size))))
    kin = slice(0, size // 2)
    blocks = [Rows.guided(sorted_entries(block, kin)) for block in np.split(keys, 100)]
    asked = round_keys(-np.abs(random.normal(size=(20, QUERIES))))
    out = np.zeros((2, QUERIES), np.int64)
    ours = (
        best(lambda: [rows.add_counts(slice(None), asked, out) for rows in blocks]) / 2000 / QUERIES
    )
    limit = best(keys.max) * 10 / 8 / 2000 / QUERIES
    print(
        f"searches, {size:,} cases: {ours * 1e9:.1f} ns an anchor and query, against "
        f"{limit * 1e9:.1f} to read the rows once for {QUERIES:,} queries"
    )


def tree(random: np.random.Generator) -> None:
    cases = cbr.CaseBase.from_table(random.random((10**6, COLUMNS)))
    measure, points = Gower().fit(cases), cases.situations
    bound, queries = measure.bound(), points.like(random.random((COLUMNS, QUERIES)))
    whole, lists = Whole(Tree.of(points, bound), points), np.empty((QUERIES, 13), np.int64)

    def shortlists() -> int:
        bars = np.full(QUERIES, np.inf)
        return whole.shortlist(queries, whole.terms(bound), bound, None, NOTHING, 5, lists, bars)

    read = shortlists()
    limit = best(whole.tree.values.max) / len(points)
    print(
        f"tree: {best(shortlists) / read * 1e9:.1f} ns for each of the {read // QUERIES:,} cases "
        f"that a query reads, against {limit * 1e9:.1f} to read as many in order"
    )


def products(random: np.random.Generator) -> None:
    rows, asked = (random.standard_normal((size, 384), np.float32) for size in (30_000, 512))
    cases = cbr.CaseBase.from_table({"v": list(rows)})
    search = Gower().fit(cases).search(cases.situations)
    queries, out = cases.situations.coded({"v": list(asked)}, 512), np.empty((512, 30_000), "f4")
    ours, limit = in_turns(
        lambda: search.best(queries, 5), lambda: np.matmul(asked, rows.T, out=out)
    )
    print(
        f"products: {ours / out.size * 1e9:.1f} ns a pair, against {limit / out.size * 1e9:.1f} "
        "for the matrix product alone"
    )


if __name__ == "__main__":
    cbr.configure(threads=1, precompile=True)
    generator = np.random.default_rng(0)
    curves(generator)
    adapted(generator)
    distances(generator)
    tree(generator)
    with threadpool_limits(1):
        products(generator)
    for cases in (2000, 10_000):
        searches(generator, cases)
