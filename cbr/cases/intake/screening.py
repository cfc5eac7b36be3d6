"""Columns that would mislead an engine: ids, and copies of the outcome."""

import re
import shlex

import numpy as np

from cbr.cases.casebase import CaseBase
from cbr.cases.schema import Attribute

_SAMPLE = 20_000
_FEWEST_CASES = 10
_ID_WORDS = r"id|uuid|guid|key|index|idx|serial|no|nr|number|code|ref|row|unnamed"
_ID_NAME = re.compile(rf"(?:^|[\W_])(?i:{_ID_WORDS})(?:[\W_0-9]*$)|[a-z](?:Id|ID)$|^(?i:id)[\W_]")


def _looks_like_id(attribute: Attribute, column: np.ndarray) -> bool:
    present = column[~np.isnan(column)]
    if len(present) < 3 or 2 * len(present) < len(column):
        return False
    distinct = np.unique(present)
    share = len(distinct) / len(present)
    if _ID_NAME.search(attribute.name):
        whole = attribute.coded or (attribute.kind == "number" and not (distinct % 1).any())
        if whole and attribute.kind != "object" and share > 0.9:
            return True
    if len(present) < _FEWEST_CASES:
        return False
    if attribute.kind == "category":
        return share > 0.95
    if attribute.kind != "number" or share < 1 or (distinct % 1).any():
        return False
    # Row numbers in any order, perhaps with a few rows deleted.
    return bool(distinct[-1] - distinct[0] < 1.1 * len(distinct))


def _explained(groups: np.ndarray, outcomes: np.ndarray, *, classes: bool) -> float:
    """The share of the outcome's errors that the previous case of the same group removes.

    Each case is judged by another, so a column of distinct values explains nothing.
    """
    order = np.argsort(groups, kind="stable")
    paired = groups[order][1:] == groups[order][:-1]
    if paired.sum() < max(_FEWEST_CASES // 2, len(groups) / 2):
        return 0
    truth, guess = outcomes[order][1:][paired], outcomes[order][:-1][paired]
    # The error of these guesses, against that of guessing another case at random.
    chance = _impurity(truth) if classes else 2 * truth.var()
    error = (truth != guess).mean() if classes else ((truth - guess) ** 2).mean()
    return float(1 - error / chance) if chance > 0 else 0


def _impurity(classes: np.ndarray) -> float:
    return float(1 - ((np.unique(classes, return_counts=True)[1] / len(classes)) ** 2).sum())


def _ranks(numbers: np.ndarray) -> np.ndarray:
    _, inverse, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[inverse]


def _gives_away(
    attribute: Attribute, column: np.ndarray, outcomes: np.ndarray, *, classes: bool
) -> bool:
    # A problem that recurs word for word is meant to have the same solution.
    if attribute.kind == "text":
        return False
    gaps = np.isnan(column)
    # A value that is filled in only after one outcome gives it away by its gaps.
    if gaps.any() and _explained(gaps, outcomes, classes=classes) > 0.99:
        return True
    if 2 * gaps.sum() > len(column):
        return False
    column, outcomes = column[~gaps], outcomes[~gaps]
    if _explained(column, outcomes, classes=classes) > 0.99:
        return True
    if attribute.coded or np.ptp(column) == 0 or np.ptp(outcomes) == 0:
        return False
    if not classes:
        pairs = ((column, outcomes), (_ranks(column), _ranks(outcomes)))
        return any(abs(np.corrcoef(x / np.ptp(x), y / np.ptp(y))[0, 1]) > 0.999 for x, y in pairs)
    # Thresholds on the column, one between each two classes, leave next to no case wrong.
    ordered = outcomes[np.argsort(column, kind="stable")]
    changes = np.count_nonzero(ordered[1:] != ordered[:-1])
    by_chance, needed = len(column) * _impurity(outcomes), len(np.unique(outcomes)) - 1
    return bool(by_chance - needed >= _FEWEST_CASES and changes <= needed + by_chance / 100)


def cautions(cases: CaseBase) -> list[str]:
    """A sentence for each attribute that looks like an id or gives the outcome away.

    Args:
        cases: At most 20,000 of them are judged.

    Returns:
        The sentences, each with the option that settles it.

    >>> cases = CaseBase.from_table({"id": [7, 3, 9], "x": [1, 1, 2]})
    >>> cautions(cases)[0][:29]
    "Column 'id' looks like an id,"
    """
    # Shuffled, so that a file sorted by its outcome does not make tied values look telling.
    rows = np.random.default_rng(0).choice(len(cases), min(len(cases), _SAMPLE), replace=False)
    outcome, classes, found = cases.schema.outcome, cases.schema.has_classes, []
    judged = outcome and len(rows) >= _FEWEST_CASES and not cases.schema.has_solutions
    # The only attribute cannot be left out.
    judged = judged and len(cases.schema.attributes) > 1
    for attribute, column in zip(cases.schema.attributes, cases.situations.data, strict=True):
        name = attribute.name
        ignore = f"ignore={name!r} (--ignore {shlex.quote(name)})"
        if _looks_like_id(attribute, column):
            said = f"Column {name!r} looks like an id, yet cases are compared by it. Give "
            found.append(f"{said}{'' if cases.schema.id else 'id= (--id), or '}{ignore}.")
        elif judged and _gives_away(attribute, column[rows], cases.outcomes[rows], classes=classes):
            found.append(
                f"Column {name!r} gives the outcome {cases.outcome_column.name!r} away: it "
                f"predicts it almost perfectly on its own. If a new query would not know it, "
                f"give {ignore}."
            )
    return found
