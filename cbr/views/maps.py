"""A map of the cases, on which similar ones lie close together."""

import numpy as np

from cbr import resources
from cbr.cases import CaseBase
from cbr.similarity import Similarity
from cbr.similarity.index import CaseIndex
from cbr.validation.sampling import case_priorities

MOST_POINTS = 3000  # more would hide each other, and slow a browser down
_LANDMARKS = 300  # each is compared with every point


def drawn(cases: CaseBase, kept: np.ndarray, marked: np.ndarray | None = None) -> np.ndarray:
    """The rising positions of the cases to draw, given whether each is kept.

    Of a large base they are those at `marked`, up to half kept cases, and a sample of the rest.
    """
    priorities = case_priorities(cases, 0)
    shuffled = np.argsort(priorities, kind="stable")
    priorities[shuffled[kept[shuffled]][MOST_POINTS // 2 :]] += 2
    priorities[~kept] += 1
    if marked is not None:
        priorities[marked] = -1
    return np.sort(np.argsort(priorities, kind="stable")[:MOST_POINTS])


def layout(cases: CaseBase, measure: Similarity) -> np.ndarray:
    """(cases, 2), from 0 to 1: landmark multidimensional scaling of 1 − similarity.

    The landmarks are placed by classical scaling, and each case from its distances to them. An
    asymmetric similarity is averaged over both directions.
    """
    if len(cases) < 2:
        return np.full((len(cases), 2), 0.5)
    points = CaseIndex(cases, measure).points
    count = min(len(cases), _LANDMARKS if measure.compiled else _LANDMARKS // 10)
    marks = np.linspace(0, len(cases) - 1, count).astype(np.int64)
    landmarks = points.take(marks)
    squares = np.empty((len(cases), count))
    for block in resources.spans(len(cases), 1000):
        alike = measure.similarity_of(measure.keys(points[block], landmarks))
        if not measure.symmetric:
            alike = (alike + measure.similarity_of(measure.keys(landmarks, points[block])).T) / 2
        squares[block] = (1 - alike) ** 2
    centred = squares - squares[marks].mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(-centred[marks] / 2)
    values, vectors = values[:-3:-1], vectors[:, :-3:-1]
    real = values > 1e-12
    places = centred @ (vectors * real / np.sqrt(np.where(real, values, 1)))
    low, high = places.min(axis=0), places.max(axis=0)
    return 0.5 + (places - (low + high) / 2) / np.maximum(high - low, 1e-12)
