"""A validation in words, for the command line, the report and the workbench."""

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
