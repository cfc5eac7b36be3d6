"""CoAT over the whole base for any outcome similarity."""

import numpy as np

from cbr import resources
from cbr.energy.neighbourhoods import WholeBase
from cbr.energy.outcomes import OutcomeSimilarity, alike
from cbr.kernels.energy.graded_inversions import row_inversions, sweep
from cbr.similarity.index import CaseIndex

_BLOCK = 2**18


def _ranks(rows: np.ndarray) -> np.ndarray:
    return np.array([np.searchsorted(np.sort(row), row) for row in rows])


def _inversions(keys: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    out = np.empty(len(ranks), np.int64)
    row_inversions(keys, np.argsort(keys), ranks, out)
    return out


def total_energy(index: CaseIndex, measure: OutcomeSimilarity | None) -> int:
    targets = index.targets()

    def at_anchors(block: slice) -> int:
        keys = index.measure.keys(index.points[block], index.points)
        ranks = _ranks(alike(index, measure, targets[block, None], targets[None]))
        return sum(int(_inversions(keys[a], ranks[a : a + 1])[0]) for a in range(len(keys)))

    blocks = resources.spans(len(index), _BLOCK // max(1, len(index)))
    threaded = index.measure.compiled and measure is None
    return sum(resources.run_all(at_anchors, blocks, threaded=threaded))


def energies(near: WholeBase) -> np.ndarray:
    """(queries, candidates), exactly, with no case left out."""
    index, queries, candidates = near.index, near.queries, near.candidates[0]
    measure, targets = index.measure, index.targets()
    threaded = measure.compiled and near.outcome_similarity is None
    # The query as anchor. It is also the last of the cases, with the candidate as its outcome.
    itself = near.alike(candidates, candidates)[:, None]
    ranks = _ranks(np.hstack([near.alike(candidates[:, None], targets[None]), itself]))

    def as_anchor(block: slice) -> np.ndarray:
        keys = measure.keys(queries[block], index.points)
        keys = np.hstack([keys, index.own_keys(queries[block])[:, None]])
        return np.array([_inversions(row, ranks) for row in keys])

    def at_anchors(block: slice) -> np.ndarray:
        keys = measure.keys(index.points[block], index.points)
        order = np.argsort(keys, axis=1)
        keys = np.take_along_axis(keys, order, axis=1)
        like = near.alike(targets[block, None], targets[order])
        offers = near.alike(targets[block, None], candidates[None])
        asked = measure.keys(index.points[block], queries)
        turns = np.argsort(asked, axis=1)
        counts = np.zeros((len(queries), len(candidates)), np.int64)
        sweep(keys, like, asked, turns, offers, counts)
        sweep(-keys[:, ::-1], -like[:, ::-1], -asked, turns[:, ::-1].copy(), -offers, counts)
        return counts

    blocks = resources.spans(len(queries), _BLOCK // ranks.size)
    out = np.vstack(resources.run_all(as_anchor, blocks, threaded=threaded))
    blocks = resources.spans(len(index), _BLOCK // max(len(index), len(queries)))
    for turn in resources.spans(len(blocks), 4 * resources.threads()):
        out += sum(resources.run_all(at_anchors, blocks[turn], threaded=threaded))
    return out


def _inverted(
    key: np.ndarray, like: np.ndarray, other_key: np.ndarray, other_like: np.ndarray
) -> np.ndarray:
    """Whether two cases, as seen from one anchor, make an inversion either way round."""
    return ((key >= other_key) & (like < other_like)) | ((other_key >= key) & (other_like < like))


def shared_inversions(near: WholeBase, cases: np.ndarray) -> np.ndarray:
    """(queries, candidates): the inversions that hold both query t and its case e = cases[t].

    Leaving e out of the base lowers the energy by this. O(n) for each query and candidate.
    """
    index, keys = near.index, near.index.measure.keys
    targets, r = index.targets()[None, None], near.candidates[:, :, None]
    x_r, r_x, r_r = near.alike(targets, r), near.alike(r, targets), near.alike(r, r)

    def count(block: slice) -> np.ndarray:
        t, at = near.queries[block], cases[block]
        e, y, rows = index.points.take(at), targets[0, 0, at, None, None], np.arange(len(at))
        e_x, t_x = keys(e, index.points)[:, None], keys(t, index.points)[:, None]
        x_e, x_t = e_x, t_x
        if not index.measure.symmetric:
            x_e, x_t = keys(index.points, e).T[:, None], keys(index.points, t).T[:, None]
        e_t, t_e = x_t[rows, :, at, None], t_x[rows, :, at, None]
        r_e = near.alike(r, y)
        at_others = _inverted(x_e, near.alike(targets, y), x_t, x_r)
        at_others[rows, :, at] = False
        at_case = _inverted(e_x, near.alike(y, targets), e_t, near.alike(y, r))
        at_query = _inverted(t_e, r_e, t_x, r_x)
        with_itself = _inverted(t_e, r_e, index.own_keys(t)[:, None, None], r_r)
        return np.sum([x.sum(axis=2) for x in (at_others, at_case, at_query, with_itself)], axis=0)

    blocks = resources.spans(len(near), 4 * _BLOCK // x_r.size)
    threaded = index.measure.compiled and near.outcome_similarity is None
    return np.vstack(resources.run_all(count, blocks, threaded=threaded))
