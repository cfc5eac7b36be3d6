"""The records of earlier formats, as today's. Each function returns a current record unchanged.

A plugin's `set_state` takes every state that the plugin has ever written, so those need nothing.
"""

from typing import Any

import attrs

from cbr.cases import CaseBase
from cbr.cases.values import is_blank
from cbr.cycle.state.snapshot import REVISED, State, revised_after
from cbr.learning.additive.measure import Additive

_PLUGINS = ("similarity", "reuse", "outcome_similarity", "adapt", "revise", "retain")


def schema(data: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has no outcomes with parts."""
    return {"parts": []} | data


def identity(data: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has the ids alone, and format 2 no times of erased events or track record."""
    return {"tags": {}, "receipts": [], "embeddings": [], "erased": [], "record": {}} | data


def revised_outcome(outcome: object, cases: CaseBase) -> None:
    """Format 1 took blank text for a class, so a replayed correction must find that class."""
    if is_blank(outcome) and cases.outcome_column.coded:
        cases.extras.vocabularies[0].add(outcome)


def revised_cases(state: State) -> State:
    """Formats 1 and 2 tell only in the history which cases were revised."""
    if REVISED in state.tags:
        return state
    revised = revised_after(frozenset(), state.history, state.everything.schema)
    return attrs.evolve(state, tags={**state.tags, REVISED: revised}) if revised else state


def model(data: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 have one list of settings, in which the plugins and k are as fitted."""
    data = {"corrections_reach": False} | data
    if "settings" not in data:
        return data
    recipe = {"relearn": False, **data["settings"]}
    fitted = {name: recipe.pop(name) for name in _PLUGINS} | {"k": recipe["k"]}
    if isinstance(data.get("waiting") or fitted["similarity"], Additive) and not fitted["adapt"]:
        recipe["adapt"] = "none"  # that measure brought no adaptation with it
    stand_in = None
    if data.get("waiting"):
        stand_in, fitted["similarity"] = fitted["similarity"], data["waiting"]
    scales = dict.fromkeys(("closeness", "plain", "abridged", "scores")) | data.get(
        "yardsticks", {}
    )
    # They do not say how cases were selected, but always hold scores if it was not by default.
    by_default = data.get("curated") and scales["scores"] is None
    return {
        "recipe": recipe | ({"k": "auto"} if data["choose_k"] else {}),
        "selection": {"random_state": recipe["random_state"]} if by_default else None,
        "fitted": fitted,
        "calibration": data["calibration"],
        "shares": data.get("shares", []),
        "stand_in": stand_in,
        "trials": data["trials"],
        "scales": scales | {"skips_gaps": True, "basic_bounds": True},
        "curated": data.get("curated", False),
        "by_hand": False,
        "corrections_reach": False,
        "provisional": data["provisional"],
    }
