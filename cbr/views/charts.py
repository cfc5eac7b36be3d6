"""What each chart shows, in the units of its data. The report and `cbr.plot` draw them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from cbr.cases import Attribute
from cbr.cases.schema import CONTINUOUS
from cbr.cases.values import from_float, to_float
from cbr.cycle import Engine
from cbr.errors import unknown
from cbr.evaluation import Validation
from cbr.formatting import counted, rounded, value_text
from cbr.outcomes import outcome_type
from cbr.views.scores import is_share, score_text

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7b61c9", "#a39b16")
_MOST_CURVES = 6  # two rows of three
_MOST_LEVELS = 10  # whose names fit under one panel


class Axis(NamedTuple):
    """From `low` to `high`, with a label at each of the `ticks`."""

    title: str
    low: float
    high: float
    ticks: list[tuple[float, str]]

    @classmethod
    def around(cls, title: str, values: Sequence[float], *, share: bool = False) -> Self:
        """With about five round numbers that enclose the values."""
        low, high = min(values), max(values)
        rough = (high - low or 1.0) / 5
        power = 10 ** np.floor(np.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        first = np.floor(round(low / step, 9))
        last = max(np.ceil(round(high / step, 9)), first + 1)
        places = (step * np.arange(first, last + 1)).tolist()
        # A tick has little room, so from a million on it takes an exponent.
        ticks = [(at, f"{rounded(100 * at)}%" if share else f"{at + 0:.6g}") for at in places]
        return cls(title, places[0], places[-1], ticks)


class Line(NamedTuple):
    """Points as (x, y, a tooltip). A "guide" is there to compare with, and a "mark" is a choice.

    Lines with a `label` take `COLOURS` in turn.
    """

    points: Sequence[tuple[float, float, str]]
    style: Literal["line", "dots", "both", "guide", "mark"] = "both"
    label: str | None = None


class Chart(NamedTuple):
    x: Axis
    y: Axis
    lines: Sequence[Line]


def _level(x: Axis, height: float) -> Line:
    return Line([(x.low, height, ""), (x.high, height, "")], "guide")


def size_curve(
    scores: Mapping[int, float], chosen: int, whole: int, metric: str, baseline: float | None
) -> Chart:
    """Score against size, on a logarithmic axis of sizes."""
    least = min(*scores, chosen, whole - 1)
    factors = (1, 2, 5) if whole / least < 1000 else (1,)
    sizes = [factor * 10**power for power in range(10) for factor in factors]
    sizes = [size for size in sizes if least <= size <= whole] or [least, whole]
    x = Axis("cases kept", np.log(least), np.log(whole), [(np.log(n), f"{n:,}") for n in sizes])
    levels = [level for level in (scores.get(whole), baseline) if level is not None]
    # The axis spans a tenth at least, or the noise of validation would look like a trend.
    heights = [*scores.values(), *levels, 0.9 * max(scores.values())]
    y = Axis.around(metric, heights, share=is_share(metric))
    points = [
        (np.log(size), score, f"{counted(size, 'case')}: {score_text(metric, score)}")
        for size, score in sorted(scores.items())
    ]
    plan = Line([(np.log(chosen), y.low, ""), (np.log(chosen), y.high, "")], "mark")
    return Chart(x, y, [*(_level(x, level) for level in levels), plan, Line(points)])


def calibration(validation: Validation) -> Chart | None:
    """What came true against what was stated."""
    table = validation.metrics.get("calibration", ())
    if not len(table):
        return None
    points = [(x, y, counted(count, "case")) for x, y, count in table.itertuples(index=False)]
    ends = [*table["stated"], *table["observed"]]
    share = is_share(validation.metric)
    titles = ("stated probability", "observed share") if share else ("answer", "true outcome")
    x, y = (Axis.around(title, ends, share=share) for title in titles)
    return Chart(x, y, [Line([(x.low, x.low, ""), (x.high, x.high, "")], "guide"), Line(points)])


def abstention(validation: Validation) -> Chart | None:
    """The score against the share of queries that are left unanswered."""
    table = validation.metrics["abstention"].dropna()
    if len(table) < 2:
        return None
    points = [(x, y, f"abstain={rounded(at, 3)}") for at, x, y in table.itertuples(index=False)]
    metric = validation.metric
    x = Axis.around("queries left unanswered", table["abstained"], share=True)
    y = Axis.around(f"{metric} on the rest", table["score"], share=is_share(metric))
    return Chart(x, y, [Line(points)])


def importances(engine: Engine, most: int | None = None) -> dict[str, float]:
    """Each attribute's share of a learned similarity, the greatest first."""
    shares = getattr(engine.similarity, "importances", {}).items()
    return dict(sorted(shares, key=lambda item: -item[1])[:most])


def _along(column: Attribute, values: list[Any]) -> tuple[Axis, Iterable[float]]:
    """An axis for some values of a column, and their places on it."""
    if column.kind not in CONTINUOUS:
        ticks = [(float(place), value_text(value)) for place, value in enumerate(values)]
        return Axis(column.name, -0.5, len(values) - 0.5, ticks), range(len(values))
    places = [to_float(column, value) for value in values]
    axis = Axis.around(column.name, places)
    if column.kind != "number":
        axis = axis._replace(ticks=[(x, value_text(from_float(column, x))) for x, _ in axis.ticks])
    return axis, places


def learned_curves(engine: Engine, attributes: Sequence[str] | None = None) -> list[Chart]:
    """What each value adds to the scores, for the named attributes or else the most important.

    Of many levels or scores, it has the strongest. The charts share their upright axis.
    """
    measure, cases = engine.similarity, engine.cases
    if not hasattr(measure, "curves"):
        return []
    table = measure.curves(cases).dropna(subset="value")
    table = table.assign(size=table["effect"].abs())
    drawable = [name for name in measure.importances if (table["attribute"] == name).any()]
    names = [attributes] if isinstance(attributes, str) else attributes or drawable[:_MOST_CURVES]
    for name in set(names) - set(drawable):
        raise unknown("attribute with a curve", name, drawable)
    scores = table.groupby("score", sort=False)["size"].sum().nlargest(len(COLOURS)).index
    panels = []
    for name in names:
        column = cases.schema.columns[name]
        # A block of rows for each score, with the values in one order.
        blocks = [table[(table["attribute"] == name) & (table["score"] == x)] for x in scores]
        strongest = np.argsort(-np.sum([block["size"] for block in blocks], axis=0), kind="stable")
        continuous = column.kind in CONTINUOUS
        rows = sorted(strongest[: None if continuous else _MOST_LEVELS])
        values = blocks[0]["value"].iloc[rows].tolist()
        x, places = _along(column, values)
        lines = []
        for score, block in zip(scores, blocks, strict=True):
            effects = block["effect"].iloc[rows]
            points = list(zip(places, effects, map(value_text, values), strict=True))
            lines.append(Line(points, "line" if continuous else "dots", value_text(score)))
        panels.append((x, [*lines, _level(x, 0)]))
    unit = "Added to the log odds"
    if outcome_type(cases).interpolates:
        unit = f"Added to {'the log of ' * measure.logarithmic}{cases.outcome_column.name}"
    heights = [point[1] for _, lines in panels for line in lines for point in line.points]
    return [Chart(x, Axis.around(unit, heights), lines) for x, lines in panels]
