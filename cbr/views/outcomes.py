"""Outcomes and solutions. What is shown differently for each type of outcome is decided here."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from cbr.cases import CaseBase
from cbr.cycle import Match, Solution
from cbr.formatting import percent, rounded, similarity_text, value_text
from cbr.outcomes import outcome_type
from cbr.views import Listing
from cbr.views.columns import columns_of

# Few enough to take in at a glance.
EVIDENCE = 3  # cases on each side of an answer
_MOST_CAUSES = 4
_MOST_ENERGIES = 5


def answer_text(cases: CaseBase, outcome: Any) -> str:
    if outcome is None:
        return "no answer"
    numeric = cases.outcome_column.kind == "number" and isinstance(outcome, float)
    return rounded(outcome) if numeric else value_text(outcome)


def range_names(cases: CaseBase) -> list[str]:
    """The columns that hold the truth at a level: the ends of an interval, or a set."""
    return ["low", "high"] if outcome_type(cases).interpolates else ["outcome_set"]


def class_counts(cases: CaseBase) -> Counter[Any]:
    """It is empty unless the outcome is a class."""
    return Counter(cases.extras.values(0) if cases.schema.has_classes else ())


def classes_kept(cases: CaseBase, kept: CaseBase) -> Listing:
    """The size of each class before and after a plan, the greatest first."""
    before = class_counts(cases)
    after = class_counts(kept)
    rows = [[label, before[label], after[label]] for label, _ in (before | after).most_common()]
    return Listing([cases.outcome_column.name, "cases", "kept"], rows)


def bands(cases: CaseBase, *, ranges: int, kinds: int) -> tuple[np.ndarray, list[str], bool]:
    """For colouring: each case's band, the name of each, and whether they have an order.

    Numbers fall into `ranges` of equal count. Else the commonest `kinds` of outcome have a band
    each, and the rest share one more.
    """
    outcomes = cases.outcomes
    if outcome_type(cases).interpolates:
        steps = np.searchsorted(np.quantile(outcomes, np.arange(1, ranges) / ranges), outcomes)
        used, places = np.unique(steps, return_inverse=True)
        ends = [np.sort(outcomes[steps == step])[[0, -1]] for step in used]
        return places, [" to ".join(dict.fromkeys(map(rounded, x))) for x in ends], True
    ranked = columns_of(cases)[cases.outcome_column.name].ranked().tolist()
    common = {code: place for place, code in enumerate(ranked[:kinds])}
    names = [value_text(cases.label(code)) for code in common]
    names += [f"{len(ranked) - kinds} more"] * (len(ranked) > kinds)
    return np.array([common.get(code, kinds) for code in outcomes.tolist()]), names, False


def _with_part(match: Match, name: str) -> str:
    text = value_text(match.case[name])
    if name not in match.parts:
        return text
    return type(text)(f"{text} ({similarity_text(match.parts[name], 2)})")


def matches(cases: CaseBase, found: Sequence[Match], asked: Collection[str]) -> Listing:
    """What was asked comes first, with the similarity of each part."""
    names = sorted(cases.schema.order, key=lambda name: name not in asked)
    rows = [
        [match.id, similarity_text(match.similarity), *(_with_part(match, name) for name in names)]
        for match in found
    ]
    return Listing([cases.schema.id or "id", "similarity", *names], rows)


def _energies(cases: CaseBase, solution: Solution) -> Listing:
    least = sorted(solution.energies.items(), key=lambda item: item[1])[:_MOST_ENERGIES]
    rows = [
        [answer_text(cases, each), rounded(energy), percent(solution.probabilities[each])]
        for each, energy in least
        if np.isfinite(energy)
    ]
    return Listing([cases.outcome_column.name, "energy", "probability"], rows)


def _adjustments(name: str, solution: Solution) -> Listing:
    ranked = sorted(solution.adjustments, key=lambda each: -each.weight)[: 2 * EVIDENCE]
    sizes: Counter[str] = Counter()
    for each in ranked:
        sizes.update({cause: abs(change) for cause, change in each.changes.items()})
    causes = [cause for cause, _ in sizes.most_common(_MOST_CAUSES)]
    more = ["the rest"] * (len(sizes) > len(causes))
    rows = []
    for each in ranked:
        changes = [each.changes.get(cause, 0.0) for cause in causes]
        changes += [each.adjusted - each.stored - sum(changes)] * len(more)
        figures = map(rounded, [each.stored, *changes, each.adjusted])
        rows.append([each.match.id, *figures, percent(each.weight)])
    header = ["case", name, *(f"+ {cause}" for cause in causes + more), "= adjusted", "weight"]
    return Listing(header, rows)


def _evidence(name: str, solution: Solution) -> Listing:
    rows = [
        [match.id, side, match.case[name], similarity_text(match.similarity), rounded(each.effect)]
        for side, evidence in (("for", solution.supporting), ("against", solution.opposing))
        for each in evidence[:EVIDENCE]
        for match in [each.match]
    ]
    return Listing(["case", "counts", name, "similarity", "effect"], rows)


def reasons(cases: CaseBase, solution: Solution) -> Iterator[Listing]:
    """The tables behind an answer: the rival outcomes, and the cases that it rests on."""
    if not solution.has_evidence:
        return
    numeric = outcome_type(cases).interpolates
    if not numeric:
        yield _energies(cases, solution)
    listing = _adjustments if numeric and solution.adjustments else _evidence
    yield listing(cases.outcome_column.name, solution)
