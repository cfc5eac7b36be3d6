"""Labelled pairs for a network: drawn from outcomes, or given as must-link and cannot-link."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cbr.errors import InputError, shown
from cbr.learning.outcomes import Outcomes
from cbr.learning.training import folds

# Rows (members, 2, n), and how alike each pair is (members, n).
Pairs = tuple[np.ndarray, np.ndarray]

_HELD_PAIRS = 1024


class Lessons(NamedTuple):
    """`draw(n)` gives n pairs for each member to learn from, and `held` those that it stops on."""

    draw: Callable[[int], Pairs]
    held: Pairs | None


def _stacked(each: list[Pairs]) -> Pairs:
    return np.stack([rows for rows, _ in each]), np.array([x for _, x in each], np.float32)


def from_outcomes(outcomes: Outcomes, seen: np.ndarray, rng: np.random.Generator) -> Lessons:
    def draw(count: int, among: np.ndarray = seen) -> Pairs:
        return _stacked([outcomes.pairs(np.flatnonzero(own), count, rng) for own in among])

    return Lessons(draw, None if seen.all() else draw(_HELD_PAIRS, ~seen))


def from_links(
    must_link: np.ndarray, cannot_link: np.ndarray, members: int, rng: np.random.Generator
) -> Lessons:
    links = np.concatenate([must_link, cannot_link]).T
    alike = np.arange(links.shape[1]) < len(must_link)
    seen = folds(np.lexsort((rng.random(len(alike)), alike)), members)

    def draw(count: int, among: np.ndarray = seen) -> Pairs:
        picks = [np.resize(rng.permutation(np.flatnonzero(own)), count) for own in among]
        return _stacked([(links[:, picked], alike[picked]) for picked in picks])

    held = min(_HELD_PAIRS, len(alike) // members)
    return Lessons(draw, None if seen.all() else draw(held, ~seen))


def checked_links(name: str, links: Any, rows: int) -> np.ndarray:
    """(n, 2) row positions."""
    try:
        listed = () if links is None else links if hasattr(links, "shape") else list(links)
        array = np.asarray(listed)
    except (TypeError, ValueError):
        array = np.array(None)
    if array.size == 0:
        return np.empty((0, 2), np.int64)
    if array.ndim != 2 or array.shape[1] != 2 or array.dtype.kind not in "iu":
        raise InputError(f"{name} must be pairs of row positions, not {shown(links)}.")
    if (outside := ((array < 0) | (array >= rows)).any(axis=1)).any():
        pair = tuple(array[outside.argmax()].tolist())
        raise InputError(f"{name} has the pair {pair}, but the rows are 0 to {rows - 1}.")
    return array.astype(np.int64)
