"""Similarities ranked by total energy."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cbr import registry
from cbr.cases import CaseBase
from cbr.cycle.crossvalidation import CrossValidation
from cbr.cycle.engine import check_cases
from cbr.cycle.recipe import Recipe
from cbr.cycle.state.snapshot import State
from cbr.energy.coat import total_energy
from cbr.energy.outcomes import alike
from cbr.errors import InputError, check_seed
from cbr.progress import track
from cbr.similarity.index import CaseIndex
from cbr.validation.sampling import case_priorities, least_of_each, sample_cases

if TYPE_CHECKING:
    import pandas as pd

_MOST_RANKED = 2000


def _inversion_rate(index: CaseIndex) -> float:
    """Γ over the triples (a, b, c) with σR(a, b) < σR(a, c): all that could be inversions."""
    outcomes, counts = np.unique(index.targets(), return_counts=True)
    possible = 0
    for anchor, count in zip(outcomes, counts.tolist(), strict=True):
        _, level = np.unique(alike(index, None, anchor, outcomes), return_inverse=True)
        possible += count * (len(index) ** 2 - int((np.bincount(level, counts) ** 2).sum())) // 2
    if not possible:
        raise InputError("Ranking similarities needs cases with more than one outcome.")
    return total_energy(index) / possible


def _independent(cases: CaseBase, recipe: Recipe) -> CaseBase:
    """A sample with one case of each group, whose cases would else vouch for each other."""
    if (groups := recipe.grouping.groups(cases)) is not None:
        priorities = case_priorities(cases, recipe.seed)
        cases = cases.take(np.flatnonzero(priorities == least_of_each(priorities, groups)[groups]))
    return cases.take(sample_cases(cases, _MOST_RANKED, recipe.seed))


def rank_similarities(
    cases: CaseBase,
    similarities: Iterable[Any] | Mapping[str, Any],
    *,
    random_state: int | None = 0,
    group: str | None = None,
    time: str | None = None,
) -> "pd.DataFrame":
    """Similarities by normalised total energy, best first: 0 is perfect and about 0.5 is chance.

    Each is fitted on one half of the cases and measured on the other, both ways round, so that a
    learned one is not flattered.

    Args:
        cases: with an outcome.
        similarities: names, measures or functions; as a mapping, each under a name of yours.
        random_state: seeds the halves, and a measure that is given by name.
        group: a column whose cases stay in one half, and of which one case is measured.
        time: a column by which each is fitted on the past alone, as in `split`.

    Returns:
        A row for each similarity, with its `energy`.

    Raises:
        InputError: if all cases have one outcome.
    """
    import pandas as pd

    if isinstance(similarities, Mapping):
        named = list(similarities.items())
    else:
        given = [similarities] if isinstance(similarities, str) else similarities
        named = [(x if isinstance(x, str) else registry.name_of(x), x) for x in given]
    check_cases(cases)
    seed = check_seed(random_state)
    energies = []
    for _, similarity in track(named, "Ranking"):
        recipe = Recipe(similarity, group=group, time=time, random_state=seed)
        fit = partial(State.first, recipe=recipe, tuned=False)
        rates = [
            _inversion_rate(CaseIndex(_independent(test, recipe), state.index.measure))
            for state, test in CrossValidation(fit, cases, recipe, folds=2).folds
        ]
        energies.append(np.mean(rates))
    index = pd.Index([name for name, _ in named], name="similarity")
    return pd.DataFrame({"energy": energies}, index=index).sort_values("energy", kind="stable")
