"""The measure, the energy and the adaptation that suit some cases, where a recipe names none."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cbr.cases import CaseBase
from cbr.cycle.adaptation.curves import Curves
from cbr.cycle.recipe import Recipe
from cbr.cycle.tuning import USUAL_K
from cbr.energy.custom import as_energy
from cbr.energy.kernel import Kernel
from cbr.learning.additive.measure import Additive
from cbr.similarity.custom import as_similarity

USUAL = ("similarity", "reuse", "adapt")
# Fewer texts teach less about their words than a plain comparison of the wording tells.
_FEWEST_TEXTS = 30


def usual_similarity(cases: CaseBase) -> str:
    """A learned one, unless there is no outcome, most outcomes occur once, or texts are few."""
    schema = cases.schema
    if schema.outcome is None or schema.has_solutions:
        return "gower"
    if schema.has_classes:
        counts = np.unique(cases.outcomes, return_counts=True)[1]
        if 2 * np.count_nonzero(counts == 1) > len(cases):
            return "gower"
    kinds = {each.kind for each in schema.attributes}
    if "text" in kinds and len(cases) < _FEWEST_TEXTS:
        return "gower"
    return "text" if kinds == {"text"} else "additive"


def _is_small_and_uneven(cases: CaseBase) -> bool:
    """Where the usual k is over a third of the base, CoAT gives a class of few cases the queries
    that lie between the others.
    """
    if not cases.schema.has_classes or not 0 < len(cases) < 3 * USUAL_K:
        return False
    _, sizes = np.unique(cases.outcomes, return_counts=True)
    return bool(2 * sizes.min() < sizes.max())


def _usual_energy(recipe: Recipe, plugins: Mapping[str, Any], cases: CaseBase) -> str:
    if cases.schema.has_solutions:
        return "kernel"
    if plugins["outcome_similarity"] is not None or cases.schema.outcome is None:
        return "coat"
    if isinstance(plugins.get("adapt"), Curves) or (
        recipe.k == USUAL_K and _is_small_and_uneven(cases)
    ):
        return "kernel"
    return plugins["similarity"].usual_energy(cases)


def _suits_curves(plugins: Mapping[str, Any]) -> bool:
    """Whether what the recipe names leaves room for the default model."""
    if plugins["outcome_similarity"] is not None:
        return False
    energy, adaptation = plugins.get("reuse", Kernel()), plugins.get("adapt")
    return type(energy) is Kernel and isinstance(adaptation, Curves | None)


def decided(recipe: Recipe, plugins: Mapping[str, Any], cases: CaseBase) -> dict[str, Any]:
    """The plugins, with those that were absent."""
    found = dict(plugins)
    if "similarity" not in found:
        name = usual_similarity(cases) if _suits_curves(found) else "gower"
        found["similarity"] = as_similarity(name, recipe.seed)
    if "reuse" not in found:
        found["reuse"] = as_energy(_usual_energy(recipe, found, cases))
    if "adapt" not in found:
        suits = isinstance(found["similarity"], Additive) and type(found["reuse"]) is Kernel
        suits = suits and cases.schema.outcome is not None and not cases.schema.has_solutions
        found["adapt"] = Curves() if suits else None
    return found
