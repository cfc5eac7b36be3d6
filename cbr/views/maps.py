"""A map of the cases, on which similar ones lie close together."""

from collections.abc import Mapping, Sequence

import numpy as np

from cbr import resources
from cbr.cases import CaseBase, Id
from cbr.similarity import Similarity
from cbr.similarity.index import CaseIndex
from cbr.validation.sampling import case_priorities

MOST_POINTS = 3000  # more would hide each other, and slow a browser down
_LANDMARKS = 300  # each is compared with every point
_PERPLEXITY = 30  # the usual one of t-SNE: about how many neighbours each case stays near
_MOST_NEW = 0.1  # the share of new cases up to which a map keeps its layout
_BESIDE = 0.008  # about the width of a dot, so that a new one does not hide its neighbour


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


def _distances(index: CaseIndex, marks: np.ndarray) -> np.ndarray:
    """(cases, marks): 1 − similarity. An asymmetric one is averaged over both directions."""
    measure = index.measure
    landmarks = index.points.take(marks)
    found = np.empty((len(index), len(marks)))
    for block in resources.spans(len(index), 1000):
        points = index.points[block]
        alike = measure.similarity_of(measure.keys(points, landmarks))
        if not measure.symmetric:
            alike = (alike + measure.similarity_of(measure.keys(landmarks, points)).T) / 2
        found[block] = 1 - alike
    return found.clip(min=0)


def _spaced(size: int, most: int) -> np.ndarray:
    return np.linspace(0, size - 1, min(size, most)).astype(np.int64)


def _within_unit(places: np.ndarray) -> np.ndarray:
    low, high = places.min(axis=0), places.max(axis=0)
    return 0.5 + (places - (low + high) / 2) / np.maximum(high - low, 1e-12)


def layout(cases: CaseBase, measure: Similarity) -> np.ndarray:
    """(cases, 2), from 0 to 1: landmark multidimensional scaling of 1 − similarity.

    The landmarks are placed by classical scaling, and each case from its distances to them. It is
    quick and keeps the large distances, but may mix neighbourhoods.
    """
    if len(cases) < 2:
        return np.full((len(cases), 2), 0.5)
    marks = _spaced(len(cases), _LANDMARKS if measure.compiled else _LANDMARKS // 10)
    squares = _distances(CaseIndex(cases, measure), marks) ** 2
    centred = squares - squares[marks].mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(-centred[marks] / 2)
    values, vectors = values[:-3:-1], vectors[:, :-3:-1]
    real = values > 1e-12
    return _within_unit(centred @ (vectors * real / np.sqrt(np.where(real, values, 1))))


def neighbour_layout(cases: CaseBase, measure: Similarity) -> np.ndarray:
    """(cases, 2), from 0 to 1: t-SNE, which keeps each case beside those most like it.

    It starts from `layout`. A measure in Python is too slow to compare all pairs, so its cases
    are compared by their distances to landmarks.
    """
    from sklearn.manifold import TSNE

    first = layout(cases, measure)
    perplexity = min(_PERPLEXITY, (len(cases) - 1) // 3)
    if perplexity < 2 or not first.std():
        return first
    marks = _spaced(len(cases), len(cases) if measure.compiled else _LANDMARKS // 10)
    embedding = TSNE(
        perplexity=perplexity,
        metric="precomputed" if len(marks) == len(cases) else "euclidean",
        init=(first - 0.5) * 1e-4,  # as small as scikit-learn's own start
        max_iter=500,  # neighbourhoods have formed by then
        angle=0.8,  # the coarsest that scikit-learn advises, and the quickest
        random_state=0,
    )
    distances = _distances(CaseIndex(cases, measure), marks)
    return _within_unit(embedding.fit_transform(distances).astype(float))


def extended(
    cases: CaseBase, measure: Similarity, known: Mapping[Id, Sequence[float]]
) -> np.ndarray | None:
    """The `known` places, with each other case beside its nearest. None if too many are new."""
    new = np.flatnonzero([id not in known for id in cases])
    if len(new) > _MOST_NEW * len(cases):
        return None
    places = np.array([known.get(id, (0.0, 0.0)) for id in cases]).reshape(-1, 2)
    if len(new):
        distances = _distances(CaseIndex(cases, measure), new)
        distances[new] = np.inf
        angles = np.arange(len(new))  # in radians, so that no two are the same
        beside = _BESIDE * np.column_stack([np.cos(angles), np.sin(angles)])
        places[new] = (places[distances.argmin(axis=0)] + beside).clip(0, 1)
    return places
