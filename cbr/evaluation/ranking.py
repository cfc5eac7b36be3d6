"""How well retrieval ranks the cases that are relevant to a query."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cbr.cases import CaseBase, Id
from cbr.cases.aliases import TableLike
from cbr.cases.casebase import to_id, to_ids
from cbr.cases.query.coding import many_queries
from cbr.cycle import Engine
from cbr.cycle.inner import state_of
from cbr.errors import InputError, check_count, check_number, shown
from cbr.similarity.index import CaseIndex
from cbr.validation.references import References

if TYPE_CHECKING:
    import pandas as pd

Judgement = Id | Iterable[Id] | Mapping[Id, float]


def _best(index: CaseIndex, queries: Any, k: int) -> np.ndarray:
    groups = many_queries(index.cases, queries)
    found = np.empty((sum(len(rows) for rows, _ in groups), k), np.int64)
    for rows, (table, absent) in groups:
        own = index.for_query(absent, {})
        found[rows] = own.nearest(own.measure.encode(table), k)[0]
    return found


def _judged(cases: CaseBase, judgement: Judgement) -> dict[int, float]:
    """The grade of each relevant case, by its position."""
    if not isinstance(judgement, Mapping):
        judgement = dict.fromkeys(to_ids(judgement), 1.0)
    grades = [check_number(f"The grade of {shown(id)}", x, least=0) for id, x in judgement.items()]
    positions = cases.positions(map(to_id, judgement)).tolist()
    return {at: grade for at, grade in zip(positions, grades, strict=True) if grade}


def rank_metrics(
    engine: Engine, queries: TableLike, relevant: Sequence[Judgement] | None = None, *, k: int = 10
) -> "pd.DataFrame":
    """Score the `k` best matches of queries that the engine never saw.

    >>> import cbr
    >>> engine = cbr.Engine(cbr.CaseBase.from_table({"x": [1, 2, 8, 9]}))
    >>> rank_metrics(engine, {"x": [0, 10]}, [[1], [3, 0]], k=2)["score"].round(2).to_dict()
    {'recall': 0.75, 'hit_rate': 1.0, 'mrr': 0.75, 'ndcg': 0.62}

    Args:
        engine: the engine to retrieve with.
        queries: a table. Without `relevant`, a `CaseBase` with outcomes.
        relevant: for each query, the ids of its relevant cases, or a grade by id. By default the
            cases of the query's own outcome are relevant.
        k: how many matches count.

    Returns:
        The `score` beside the `baseline` of a random order, as means over the queries that have
        a relevant case. `recall` is the share of those cases that was found, and `hit_rate`
        whether any was. `mrr` is 1 ÷ the rank of the first, or 0. `ndcg` sums the grades, each
        divided by log₂(1 + its rank), as a share of the best possible sum.

    Raises:
        InputError: if an id is unknown, the lengths differ, or no query has a relevant case.
    """
    import pandas as pd

    index = state_of(engine).index
    size, k = len(index), min(check_count("k", k), len(index))
    if not size:
        raise InputError("The case base is empty, so there is nothing to rank.")
    best = _best(index, queries, k)
    if relevant is None:
        if not isinstance(queries, CaseBase) or index.outcome_type.interpolates:
            raise InputError("Give `relevant`, or the queries as a CaseBase with classes.")
        truth = References.apart(index, queries).truth
        gains = (index.targets(best) == truth[:, None]).astype(float)
        targets = np.sort(index.targets())
        counts = totals = targets.searchsorted(truth, "right") - targets.searchsorted(truth)
        ideal = np.arange(k) < counts[:, None]
    else:
        if isinstance(relevant, str | Mapping) or len(relevant := list(relevant)) != len(best):
            raise InputError(
                f"relevant must be a list with an entry for each of {len(best)} queries."
            )
        judged = [_judged(index.cases, each) for each in relevant]
        pairs = zip(judged, best.tolist(), strict=True)
        gains = np.array([[grades.get(at, 0.0) for at in row] for grades, row in pairs])
        ideal = np.array([(sorted(each.values())[::-1] + [0] * k)[:k] for each in judged])
        counts, totals = np.array([[len(each), sum(each.values())] for each in judged]).T
    if not (usable := counts > 0).any():
        raise InputError("No query has a relevant case in the base.")
    gains, ideal, counts, totals = gains[usable], ideal[usable], counts[usable], totals[usable]
    ranks, hits = np.arange(1, k + 1), gains > 0
    discounts = 1 / np.log2(1 + ranks)
    # In a random order, the chance that the first r cases are all irrelevant.
    none = np.cumprod((1 - counts[:, None] / (size + 1 - ranks)).clip(0), axis=1)
    rows = {
        "recall": (hits.sum(axis=1) / counts, k / size),
        "hit_rate": (hits.any(axis=1), 1 - none[:, -1]),
        "mrr": ((hits / ranks).max(axis=1), -np.diff(none, prepend=1) @ (1 / ranks)),
        "ndcg": np.array([gains @ discounts, totals / size * discounts.sum()])
        / (ideal @ discounts),
    }
    means = [[np.mean(each) for each in pair] for pair in rows.values()]
    return pd.DataFrame(means, pd.Index(rows, name="metric"), ["score", "baseline"])
