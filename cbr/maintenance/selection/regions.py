"""A large selection as many small ones, each in a region of the situations."""

from typing import NamedTuple

import numpy as np

from cbr.similarity.index import CaseIndex
from cbr.validation.references import References

_KEPT_IN_REGION = 100
# Each reference brings this many of its nearest kept cases into its region's table.
_NEAREST = 3


class Region(NamedTuple):
    """`rows` are its references. Of kept cases, it has those `inside`, and sees those `around`."""

    rows: np.ndarray
    inside: np.ndarray
    around: np.ndarray


def _halved(index: CaseIndex, members: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """Again and again, by which of two far cases each is nearer to. Any measure can tell that."""
    if len(members) <= _KEPT_IN_REGION:
        return [members]
    points, pole, keys = index.points.take(members), int(random.integers(len(members))), []
    for _ in range(3):
        keys.append(index.measure.keys(points[pole : pole + 1], points)[0])
        pole = int(keys[-1].argmin())
    halves = np.array_split(members[np.argsort(keys[1] - keys[2], kind="stable")], 2)
    return [part for half in halves for part in _halved(index, half, random)]


def _grouped(labels: np.ndarray, count: int) -> list[np.ndarray]:
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.bincount(labels, minlength=count).cumsum()[:-1])


def regions(
    index: CaseIndex, kept: np.ndarray, references: References, random: np.random.Generator
) -> list[Region]:
    """A reference belongs with its nearest kept case."""
    small, home = index.take(kept), np.empty(len(kept), np.int64)
    parts = _halved(small, np.arange(len(kept)), random)
    for number, part in enumerate(parts):
        home[part] = number
    nearest, _ = small.nearest(references.points, _NEAREST)
    return [
        Region(rows, kept[np.sort(part)], kept[np.setdiff1d(nearest[rows], part)])
        for part, rows in zip(parts, _grouped(home[nearest[:, 0]], len(parts)), strict=True)
    ]
