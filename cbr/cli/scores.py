"""Held-out scores, each beside that of a constant answer."""

from collections.abc import Mapping

from cbr.cli.screen import Figure, Screen
from cbr.errors import warn
from cbr.evaluation import Validation, summary
from cbr.formatting import metric_text

_MOST_CLASSES = 30


def show_metrics(screen: Screen, found: Mapping[str, Validation]) -> None:
    """A column for each validation, under its name, and one for the constant answer."""
    tables = [summary.rows(each) for each in found.values()]
    figures = [{name: own for name, own, _ in table} for table in tables]
    rows = [
        [name, *(Figure(each.get(name, "")) for each in figures), Figure(constant)]
        for name, _, constant in tables[0]
    ]
    screen.table(["held out", *found, "a constant answer"], rows)
    warn_of_no_gain(found)


def warn_of_no_gain(found: Mapping[str, Validation]) -> None:
    for name, validation in found.items():
        if caution := summary.caution(validation):
            warn(f"{name}: {caution}" if len(found) > 1 else caution)


def show_classes(screen: Screen, outcome: str, validation: Validation) -> None:
    """Precision and recall by class, if there are classes and they are few."""
    metrics = validation.metrics
    if not 0 < len(metrics.get("recall", ())) <= _MOST_CLASSES:
        return
    rows = [
        [label, *(Figure(metric_text(x, share=True)) for x in (precision, recall))]
        for (label, precision), recall in zip(
            metrics["precision"].items(), metrics["recall"].values(), strict=True
        )
    ]
    screen.say()
    screen.table([outcome, "precision", "recall"], rows)
