"""Samples that the order of the rows and the names of the classes do not change."""

import numpy as np

from cbr.cases import CaseBase, Table
from cbr.cases.copies import fingerprints, scrambled
from cbr.outcomes import outcome_type


def row_priorities(situations: Table, targets: np.ndarray, seed: int) -> np.ndarray:
    """A random number from 0 to 1 for each row, made from its values and the seed.

    Rows that are alike get different ones. Targets count if they are floats, and else only tell
    rows apart, so that the names of classes play no part.
    """
    prints = fingerprints(situations, named=False)
    if targets.dtype.kind == "f":
        prints += scrambled((targets + 0.0).view(np.uint64), 0)
    order = np.lexsort((targets, prints))
    alike = (np.diff(prints[order]) == 0) & (np.diff(targets[order]) == 0)
    starts = np.flatnonzero(np.append(True, ~alike))
    counts = np.diff(starts, append=len(order))
    turn = np.arange(len(order)) - starts.repeat(counts) + (counts.repeat(counts) << 32)
    prints[order] += scrambled(turn.astype(np.uint64), seed)
    return scrambled(prints, seed) / 2.0**64


def targets_of(cases: CaseBase) -> np.ndarray:
    """Integers for classes and floats for numbers; zeros if the cases have no outcome."""
    if cases.schema.outcome is None:
        return np.zeros(len(cases))
    return outcome_type(cases).targets(cases.outcomes)


def case_priorities(cases: CaseBase, seed: int) -> np.ndarray:
    """`row_priorities` of a case base. Sorting by them shuffles it."""
    return row_priorities(cases.situations, targets_of(cases), seed)


def least_of_each(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The least value in each of the groups 0, 1 ..."""
    least = np.full(groups.max(initial=0) + 1, np.inf)
    np.minimum.at(least, groups, values)
    return least


def ranks_within(groups: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Each row's place in its own group, from 0, when the rows come in that order."""
    order = order[np.argsort(groups[order], kind="stable")]
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
    return ranks


def group_priorities(priorities: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """One for each group: the later digits of its least, which do not depend on its size."""
    return np.modf(least_of_each(priorities, groups) * 2**24)[0]


def class_priorities(priorities: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """One for each class, to order them by in place of their names.

    One situation has the same priority in two classes, and may be the least of both. Those go by
    all their rows, summed as whole numbers so that the order of the rows plays no part.
    """
    by_least = group_priorities(priorities, classes)
    by_all = np.bincount(classes, np.floor(priorities * 2**24), len(by_least)) % 2**24 / 2**24
    _, inverse, counts = np.unique(by_least, return_inverse=True, return_counts=True)
    return np.where(counts[inverse] > 1, by_all, by_least)


def sample(
    priorities: np.ndarray,
    most: int,
    *,
    groups: np.ndarray | None = None,
    classes: np.ndarray | None = None,
    favour_rare: bool = False,
) -> np.ndarray:
    """The rising positions of the `most` rows of least priority.

    With `groups`, each is taken whole, so there may be a few more. With `classes`, each has a row
    if there is room and, to `favour_rare` ones, rows in proportion to the root of its size.
    """
    if len(priorities) <= most:
        return np.arange(len(priorities))
    if groups is not None:
        priorities = group_priorities(priorities, groups)[groups]
    if classes is not None:
        first = priorities == least_of_each(priorities, classes)[classes]
        scale = np.sqrt(np.bincount(classes)[classes]) if favour_rare else 1.0
        priorities = np.where(first, priorities - 1, priorities * scale)
    return np.flatnonzero(priorities <= np.partition(priorities, most - 1)[most - 1])


def sample_cases(
    cases: CaseBase, most: int, seed: int, *, groups: np.ndarray | None = None
) -> np.ndarray:
    """`sample` of a case base, with a case of each class."""
    if len(cases) <= most:
        return np.arange(len(cases))
    classes = outcome_type(cases).groups(cases) if cases.schema.outcome else None
    return sample(case_priorities(cases, seed), most, groups=groups, classes=classes)


def shuffled_sample(cases: CaseBase, most: int, seed: int) -> np.ndarray:
    """The positions of `sample_cases`, in a random order that the rows' own does not change."""
    priorities = case_priorities(cases, seed)
    classes = (
        outcome_type(cases).groups(cases) if cases.schema.outcome else np.zeros(len(cases), int)
    )
    order = np.lexsort((classes, class_priorities(priorities, classes)[classes], priorities))
    return order[sample(priorities[order], most, classes=classes[order])]
