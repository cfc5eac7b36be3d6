"""A validation in words, for the command line, the report and the workbench."""

from typing import Any

from cbr.evaluation.metrics import LEVEL, has_costs
from cbr.evaluation.validating import Validation
from cbr.formatting import metric_text, percent

# Each metric's name for people, and whether it is a share.
_SHOWN = {
    "accuracy": ("accuracy", True),
    "balanced_accuracy": ("balanced accuracy", True),
    "auc": ("AUC", False),
    "log_loss": ("log loss", False),
    "calibration_error": ("calibration error", True),
    "expected_cost": ("expected cost", False),
    "mae": ("mean absolute error", False),
    "rmse": ("root mean square error", False),
    "r2": ("R²", False),
    "coverage": (f"coverage of {percent(LEVEL, 0)} intervals", True),
    "width": ("their mean width", False),
    "answered": ("answered", True),
}
# What a table by value has room for. A constant answer's figure says nothing for the last few.
_ALONE = ("auc", "coverage", "answered")
_BY_VALUE = ("accuracy", "log_loss", "expected_cost", "mae", "mean_similarity", *_ALONE)


def _shown(name: str) -> tuple[str, bool]:
    return _SHOWN.get(name, (name.replace("_", " "), False))


def figures(validation: Validation) -> list[str]:
    """The names of the metrics that are single numbers."""
    return [name for name, value in validation.baseline_metrics.items() if isinstance(value, float)]


def rows(validation: Validation) -> list[tuple[str, str, str]]:
    """For each single figure: its name, the engine's, and the constant answer's."""
    found, constant = validation.metrics, validation.baseline_metrics
    return [
        (text, metric_text(found[name], share=share), metric_text(constant[name], share=share))
        for name in figures(validation)
        if not _idle(name, validation)
        for text, share in [_shown(name)]
    ]


def by_value(validation: Validation) -> tuple[list[str], list[list[Any]]]:
    """A header, and for each value of `by` its count and main metrics, beside the baseline."""
    table = validation.by
    assert table is not None
    names = [name for name in _BY_VALUE if name in table and not _idle(name, validation)]
    header = [str(table.index.name), "cases"]
    columns = [["(a gap)" if x is None else x for x in table.index], table["cases"].tolist()]
    for name in names:
        text, share = _shown(name)
        header.append(text)
        columns.append([metric_text(x, share=share) for x in table[name]])
        if name not in _ALONE:
            header.append("constant")
            columns.append([metric_text(x, share=share) for x in table[f"baseline_{name}"]])
    return header, list(map(list, zip(*columns, strict=True)))


def _idle(name: str, validation: Validation) -> bool:
    """Whether a metric says nothing new, without abstention or costs."""
    found = validation.metrics
    if name == "expected_cost":
        return not has_costs(found)
    return name == "answered" and found[name] == 1


def _ranks(validation: Validation) -> bool:
    """Whether the AUC is three standard errors above what chance would give (Bamber, 1975)."""
    counts = validation.metrics["confusion"].sum(axis=1)
    least, total = counts[counts > 0].min(), counts.sum()
    error = ((total + 1) / (12 * least * max(total - least, 1))) ** 0.5
    return validation.metrics["auc"] > 0.5 + 3 * error


def caution(validation: Validation) -> str | None:
    """A sentence, if the engine fails to beat a constant answer in a main metric."""
    names = [_shown(name)[0] for name in validation.no_better]
    if not names:
        return None
    text = f"The held-out {', '.join(names)} is no better than that of a constant answer."
    if validation.no_better[0] == "accuracy" and _ranks(validation):
        text += " The probabilities do rank the cases: to act on a rare class, give costs."
    return text
