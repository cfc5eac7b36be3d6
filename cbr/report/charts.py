"""Where things go in the report's two pictures. The template draws them."""

from typing import Any

import numpy as np

from cbr import resources
from cbr.similarity.index import CaseIndex

WIDTH, HEIGHT = 520, 340
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, WIDTH - 24, 22, HEIGHT - 44
_LANDMARKS = 300
_PADDING = 12


def _round_ticks(low: float, high: float) -> np.ndarray:
    """About five round numbers that enclose the range."""
    span = high - low or 1.0
    power = 10 ** np.floor(np.log10(span / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= span / 5)
    first = np.floor(round(low / step, 9))
    return step * np.arange(first, max(np.ceil(round(high / step, 9)), first + 1) + 1)


def score_text(score: float, accuracy: bool) -> str:
    if accuracy:
        return f"{score:.1%}"
    return f"{score:,.0f}" if 1000 <= score < 1e12 else f"{score:.4g}"


def curve(scores: dict[int, float], chosen: int, whole: int, accuracy: bool) -> dict[str, Any]:
    """Score against size, on a logarithmic axis of sizes."""
    least = min(*scores, chosen, whole - 1)
    low, high = min(scores.values()), max(scores.values())
    # The axis spans a tenth at least, or the noise of validation would look like a trend.
    levels = _round_ticks(min(low, 0.9 * high), high)

    def x(size: float) -> float:
        return round(float(np.interp(np.log(size), np.log([least, whole]), [_LEFT, _RIGHT])), 1)

    def y(score: float) -> float:
        return round(float(np.interp(score, levels[[0, -1]], [_BOTTOM, _TOP])), 1)

    factors = (1, 2, 5) if whole / least < 1000 else (1,)
    sizes = [factor * 10**power for power in range(10) for factor in factors]
    sizes = [size for size in sizes if least <= size <= whole] or [least, whole]
    return {
        "box": {"left": _LEFT, "right": _RIGHT, "top": _TOP, "bottom": _BOTTOM},
        "points": [
            {"x": x(size), "y": y(score), "size": size, "score": score_text(score, accuracy)}
            for size, score in sorted(scores.items())
        ],
        "sizes": [(x(size), f"{size:,}") for size in sizes],
        "levels": [(y(at), f"{100 * at:.4g}%" if accuracy else f"{at:.6g}") for at in levels],
        "chosen": x(chosen),
        "whole": y(scores[whole]) if whole in scores else None,
    }


def layout(index: CaseIndex) -> np.ndarray:
    """(cases, 2) in pixels: landmark multidimensional scaling of 1 − similarity.

    The landmarks are placed by classical scaling, and each case from its distances to them. An
    asymmetric similarity is averaged over both directions.
    """
    measure, points = index.measure, index.points
    count = min(len(index), _LANDMARKS if measure.compiled else _LANDMARKS // 10)
    marks = np.linspace(0, len(index) - 1, count).astype(np.int64)
    landmarks, squares = points.take(marks), np.empty((len(index), count))
    for block in resources.spans(len(index), 1000):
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
    shares = (places - (low + high) / 2) / np.maximum(high - low, 1e-12)
    size = np.array([WIDTH, HEIGHT])
    return (size / 2 + shares * (size - 2 * _PADDING)).round(1)
