"""Where things go in the report's pictures, in pixels. The template draws them."""

from itertools import cycle
from typing import Any

import numpy as np

from cbr.formatting import value_text
from cbr.similarity.index import CaseIndex
from cbr.views import maps, outcomes
from cbr.views.charts import COLOURS, Axis, Chart

WIDTH = 520
HEIGHT = 340
_PADDING = 12  # so that a dot at the map's edge is whole
_OTHERS = "#8a919c"
_RAMP = ("#46327e", "#365c8d", "#277f8e", "#2db27d", "#b5c821")  # steps of viridis


def _at(axis: Axis, value: float, start: int, end: int) -> float:
    return round(float(np.interp(value, [axis.low, axis.high], [start, end])), 1)


def placed(chart: Chart, width: int = WIDTH, height: int = HEIGHT) -> dict[str, Any]:
    """Long labels along x are slanted, and get more room."""
    x, y, lines = chart
    slanted = sum(len(label) + 2 for _, label in x.ticks) > width / 8
    box = {"left": 62, "right": width - 24, "top": 22, "bottom": height - (84 if slanted else 44)}
    across = (box["left"], box["right"])
    up = (box["bottom"], box["top"])
    colours = cycle(COLOURS)
    return {
        "size": (width, height),
        "box": box,
        "slanted": slanted,
        "xs": [(_at(x, at, *across), label) for at, label in x.ticks],
        "ys": [(_at(y, at, *up), label) for at, label in y.ticks],
        "lines": [
            {
                "points": [(_at(x, a, *across), _at(y, b, *up), tip) for a, b, tip in line.points],
                "style": line.style,
                "label": line.label,
                "colour": "var(--accent)" if line.label is None else next(colours),
            }
            for line in lines
        ],
    }


def case_map(index: CaseIndex, kept: np.ndarray, suspects: np.ndarray) -> dict[str, Any]:
    """A dot for each case that is drawn, and the legend of their colours."""
    cases = index.cases
    drawn = maps.drawn(cases, kept, suspects)
    drawn = drawn[np.argsort(kept[drawn], kind="stable")]  # so that the kept are on top
    shares = maps.layout(cases.take(drawn), index.measure)
    places = (_PADDING + shares * (np.array([WIDTH, HEIGHT]) - 2 * _PADDING)).round(1)
    bands, names, ordered = outcomes.bands(cases, ranges=len(_RAMP), kinds=len(COLOURS))
    colours = _RAMP if ordered else (*COLOURS, _OTHERS)
    points = [
        {
            "x": x,
            "y": y,
            "row": at,
            "colour": colours[bands[at]],
            "kept": kept[at],
            "suspect": at in suspects,
            "title": f"{cases.id_list[at]}: {value_text(cases.label(cases.outcomes[at]))}",
        }
        for at, (x, y) in zip(drawn.tolist(), places.tolist(), strict=True)
    ]
    return {"points": points, "legend": list(zip(colours, names, strict=False))}
