"""Pictures of energies and of learned similarities, with matplotlib (the extra "plot")."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cbr.cases import CaseBase
from cbr.cycle import Engine
from cbr.cycle.inner import check_engine
from cbr.errors import InputError, check_count, require, shown, unknown
from cbr.views import charts

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["energy_accuracy", "energy_map", "importances", "learned_curves"]

_BORDER = 0.08
# The colour of the widest gap stops short of full, so that the cases stand out on it.
_DEEPEST = 0.75


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    pyplot = require("matplotlib.pyplot", extra="plot", purpose="Drawing")
    return pyplot.subplots(layout="constrained")[1]


def _literal(value: Any) -> str:
    """Text that matplotlib will not read as a formula."""
    return str(value).replace("$", r"\$")


def energy_accuracy(
    energies: Sequence[float], accuracies: Sequence[float], *, ax: "Axes | None" = None
) -> "Axes":
    """Draw total energy against accuracy, with the line of least squares and Pearson's r.

    Args:
        energies: the total energy of each similarity.
        accuracies: the accuracy of each.
        ax: where to draw; by default in a new figure.

    Returns:
        The axes.

    Raises:
        InputError: if the lists differ in length, or hold what is not a finite number.
    """
    try:
        x, y = np.array([energies, accuracies], dtype=float)
    except (TypeError, ValueError):
        x = y = np.empty(0)
    if x.ndim != 1 or not len(x) or not np.isfinite([x, y]).all():
        raise InputError("energies and accuracies must be lists of finite numbers, of one length.")
    ax = _axes(ax)
    ax.scatter(x, y, s=18, alpha=0.7, linewidths=0)
    if np.ptp(x) and np.ptp(y):
        ends, r = np.array([x.min(), x.max()]), np.corrcoef(x, y)[0, 1]
        line = y.mean() + r * y.std() / x.std() * (ends - x.mean())
        ax.plot(ends, line, color="0.25", linewidth=1, label=f"Pearson's r = {r:.3f}")
        ax.legend(frameon=False)
    ax.set(xlabel="Total energy Γ", ylabel="Accuracy")
    return ax


def _plane(cases: CaseBase, attributes: Sequence[str] | None) -> tuple[list[str], np.ndarray]:
    """The names of two numbers, and the cases' values (2, cases)."""
    names = list(cases.schema.names if attributes is None else attributes)
    if len(names) != 2 or names[0] == names[1]:
        raise InputError(f"A map needs two attributes, not {shown(names)}. Give `attributes`.")
    for name in names:
        if name not in cases.schema.names:
            raise unknown("attribute", name, cases.schema.names)
        if cases.schema.columns[name].kind != "number":
            raise InputError(f"A map's axes must be numbers, and {name!r} is not.")
    values = cases.situations.data[[cases.schema.names.index(name) for name in names]]
    if not cases.schema.has_classes or np.isnan(values).all(axis=1).any():
        raise InputError("A map needs cases that have classes, and values of both attributes.")
    return names, values


def _cell_centres(values: np.ndarray, count: int) -> np.ndarray:
    low, high = np.nanmin(values), np.nanmax(values)
    border = _BORDER * (high - low) or max(1.0, abs(low))
    return np.linspace(low - border, high + border, count)


def _colours(count: int) -> np.ndarray:
    colormaps = require("matplotlib", extra="plot", purpose="Drawing").colormaps
    if count <= 10:
        return colormaps["tab10"](np.arange(count))[:, :3]
    return colormaps["turbo"](np.linspace(0, 1, count))[:, :3]


def _saturations(energies: np.ndarray) -> np.ndarray:
    """From 0 at a tie to 1 at the widest gap, or where no other class was retrieved."""
    if energies.shape[1] < 2:
        return np.ones(len(energies))
    least, second = np.partition(energies, 1, axis=1)[:, :2].T
    gaps = second - least
    return np.minimum(1, gaps / (gaps.max(initial=0, where=np.isfinite(gaps)) or 1))


def energy_map(
    engine: Engine,
    *,
    attributes: Sequence[str] | None = None,
    resolution: int = 100,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the plane of two numeric attributes, with the cases on it.

    The colour is the class of least energy, and the saturation its gap to the next.

    Args:
        engine: with an outcome of classes.
        attributes: the two to draw, if there are more. The queries leave out the rest.
        resolution: the number of queries along each axis.
        ax: where to draw; by default in a new figure.

    Returns:
        The axes.

    Raises:
        InputError: if the outcome is not a class, or the attributes are not two numbers.
    """
    check_engine(engine)
    cases = engine.cases
    names, values = _plane(cases, attributes)
    check_count("resolution", resolution, least=2)
    xs, ys = (_cell_centres(own, resolution) for own in values)
    grid = {name: own.ravel() for name, own in zip(names, np.meshgrid(xs, ys), strict=True)}
    table = engine.energies(grid)
    energies, colours = table.to_numpy(), _colours(table.shape[1])
    depth = _DEEPEST * _saturations(energies)[:, None]
    picture = 1 - depth * (1 - colours[energies.argmin(axis=1)])
    ax = _axes(ax)
    ax.pcolormesh(xs, ys, picture.reshape(resolution, resolution, 3), rasterized=True)
    outcomes, marks = cases.extras.values(0), []
    for label, colour in zip(table.columns, colours, strict=True):
        x, y = values[:, [outcome == label for outcome in outcomes]]
        marks.append(ax.scatter(x, y, color=colour, s=22, edgecolors="0.15", linewidths=0.6))
    ax.legend(marks, [_literal(label) for label in table.columns], loc="upper right")
    ax.set(xlabel=_literal(names[0]), ylabel=_literal(names[1]))
    return ax


def importances(engine: Engine, *, most: int = 20, ax: "Axes | None" = None) -> "Axes":
    """Draw each attribute's share of a learned similarity, as bars.

    Args:
        engine: whose similarity has `importances`, as `additive`, `linear` and `weights` do.
        most: how many attributes to draw, from the greatest.
        ax: where to draw; by default in a new figure.

    Returns:
        The axes.

    Raises:
        InputError: if the similarity has no importances.
    """
    check_engine(engine)
    shares = charts.importances(engine, check_count("most", most))
    if not shares:
        raise InputError("The similarity has no importances. Use additive, linear or weights.")
    ax = _axes(ax)
    ax.barh(range(len(shares)), list(shares.values()), tick_label=list(map(_literal, shares)))
    ax.invert_yaxis()
    ax.set(xlabel="Share of the similarity")
    return ax


def _draw(chart: charts.Chart, ax: "Axes") -> None:
    ax.set_prop_cycle(color=charts.COLOURS)
    for line in chart.lines:
        xs, ys, _ = zip(*line.points, strict=True)
        if line.style == "guide":
            ax.plot(xs, ys, color="0.7", linewidth=0.8, zorder=0)
        else:
            ax.plot(xs, ys, "o" if line.style == "dots" else "-")
    x, y, _ = chart
    places, labels = zip(*x.ticks, strict=True)
    ax.set_xticks(places, list(map(_literal, labels)), rotation=30, ha="right")
    ax.set(xlabel=_literal(x.title), xlim=(x.low, x.high), ylim=(y.low, y.high))


def learned_curves(engine: Engine, *, attributes: Sequence[str] | None = None) -> "Figure":
    """Draw what each value of an attribute adds to the scores of the `additive` similarity.

    Args:
        engine: whose similarity is `additive`.
        attributes: a panel is drawn for each; by default for the six most important.

    Returns:
        A new figure.

    Raises:
        InputError: if the similarity has no curves, or none for an attribute.
    """
    check_engine(engine)
    curves = charts.learned_curves(engine, attributes)
    if not curves:
        raise InputError("The similarity has no curves. Use additive.")
    pyplot = require("matplotlib.pyplot", extra="plot", purpose="Drawing")
    rows, columns = -(-len(curves) // 3), min(3, len(curves))
    figure = pyplot.figure(figsize=(3.6 * columns, 2.8 * rows), layout="constrained")
    for place, chart in enumerate(curves, 1):
        _draw(chart, figure.add_subplot(rows, columns, place))
    first = figure.axes[0]
    labels = [_literal(line.label) for line in curves[0].lines if line.label is not None]
    first.legend(first.lines[: len(labels)], labels, frameon=False)
    figure.supylabel(_literal(curves[0].y.title), fontsize="medium")
    return figure
