"""A query's energies with one of its cases taken away, for every case at once.

`amounts` (queries, width) is the mass that each case loses in its turn: all of it or, for one that
stands for several, the share of one. The result is (queries, width, candidates), up to a term that
is the same for all the candidates. A turn whose amount is 0 has no meaning.
"""

from collections.abc import Callable

import numpy as np

from cbr.energy.neighbourhoods import Neighbourhoods
from cbr.energy.ties import Counted

_NOTHING = 1e-9


def reweighted(near: Neighbourhoods, rows: np.ndarray, masses: np.ndarray) -> Neighbourhoods:
    """Some of the queries, with other masses for the same cases. Nothing is compared again."""
    found = Counted(near.positions[rows], near.keys[rows], masses, near.size)
    other = Neighbourhoods(near.index, near.queries.take(rows), found, near.outcome_similarity)
    other.outcomes = near.outcomes[rows]
    other.offered = near.candidates[rows % len(near.candidates)], near.present[rows]
    if near.expect is not None:
        other.expect, other.expected = near.expect, near.expected.take(rows)
    if "pairs" in near.__dict__:
        other.pairs = near.pairs[rows]
    return other


def still_present(near: Neighbourhoods, amounts: np.ndarray) -> np.ndarray:
    """Which candidates are on offer in each turn."""
    offers = near.outcomes[:, :, None] == near.candidates[:, None, :]
    held = np.einsum("qw,qwm->qm", near.weighted(), offers)[:, None]
    return near.present[:, None] & ~(offers & (held < amounts[:, :, None] + _NOTHING))


def one_at_a_time(
    energies: Callable[[Neighbourhoods], np.ndarray], near: Neighbourhoods, amounts: np.ndarray
) -> np.ndarray:
    """The definition, for any energy."""
    present = still_present(near, amounts)
    out = np.zeros(present.shape)
    for slot in range(amounts.shape[1]):
        if len(rows := np.flatnonzero(amounts[:, slot])):
            masses = near.weighted()[rows]
            masses[:, slot] -= amounts[rows, slot]
            fewer = reweighted(near, rows, masses * (masses > _NOTHING))
            fewer.found = fewer.found._replace(size=near.size - 1)
            fewer.offered = fewer.candidates, present[rows, slot]
            out[rows, slot] = energies(fewer)
    return out


def sums_without_each(near: Neighbourhoods, terms: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """For terms (queries, width, m) that are in proportion to the masses: their sum in each turn.

    It is made of the sums before and after, since subtracting a large term would cancel.
    """
    left = 1 - amounts / np.maximum(near.weighted(), _NOTHING)
    sums = terms * (left * (left > _NOTHING))[:, :, None]
    sums[:, 1:] += terms[:, :-1].cumsum(axis=1)
    sums[:, :-1] += terms[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return sums


def votes_without_each(
    near: Neighbourhoods, weights: np.ndarray, amounts: np.ndarray
) -> np.ndarray:
    """For classes, where the energy is −log of a sum of the cases' weights."""
    terms = weights[:, :, None] * (near.outcomes[:, :, None] == near.candidates[:, None, :])
    with np.errstate(divide="ignore"):
        return -np.log(sums_without_each(near, terms, amounts))
