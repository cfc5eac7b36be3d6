"""Held-out scores, each beside that of a constant answer."""

from collections.abc import Mapping

from cbr.evaluation import Validation, summary
from cbr.formatting import Figure, metric_text
from cbr.views import Listing


def is_share(metric: str) -> bool:
    """Whether an outcome type's metric is shown in percent."""
    return metric == "accuracy"


def score_text(metric: str, score: float) -> Figure:
    return metric_text(score, share=is_share(metric))


def compared(found: Mapping[str, Validation]) -> Listing:
    """A column for each validation, under its name, and one for the constant answer."""
    tables = [summary.rows(each) for each in found.values()]
    figures = [{name: own for name, own, _ in table} for table in tables]
    rows = [
        [name, *(each.get(name, "") for each in figures), constant]
        for name, _, constant in tables[0]
    ]
    return Listing(["held out", *found, "a constant answer"], rows)


def by_class(outcome: str, validation: Validation) -> Listing:
    """Precision and recall. It has no rows unless the outcome is a class."""
    metrics = validation.metrics
    rows = [
        [label, *(metric_text(x, share=True) for x in (metrics["precision"][label], recall))]
        for label, recall in metrics.get("recall", {}).items()
    ]
    return Listing([outcome, "precision", "recall"], rows)
