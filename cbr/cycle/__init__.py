"""The engine: retrieve, reuse, revise and retain."""

from cbr.cases.query.filters import Between
from cbr.cycle.adaptation.differences import Differences
from cbr.cycle.consult.counterfactuals import Counterfactual, Counterfactuals
from cbr.cycle.engine import Engine
from cbr.cycle.explain.attribution import Adjustment
from cbr.cycle.explain.evidence import Evidence
from cbr.cycle.recipe import Settings
from cbr.cycle.retain import Always, SmallMargin, WhenWrong
from cbr.cycle.retrieve import Match
from cbr.cycle.solution import Solution
from cbr.cycle.trust.novelty import Novelty

__all__ = [
    "Adjustment",
    "Always",
    "Between",
    "Counterfactual",
    "Counterfactuals",
    "Differences",
    "Engine",
    "Evidence",
    "Match",
    "Novelty",
    "Settings",
    "SmallMargin",
    "Solution",
    "WhenWrong",
]
