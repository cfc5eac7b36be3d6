"""Case-based reasoning: retrieve similar cases, predict by least energy, keep the few that matter.

Names load on first use, so that importing the package and `cbr --help` stay quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cbr import (
        cycle,
        dask,
        energy,
        errors,
        evaluation,
        learning,
        maintenance,
        onnx,
        plot,
        readers,
        report,
        similarity,
        storage,
        testing,
    )
    from cbr.cases import CaseBase
    from cbr.cases.query.filters import Between, Contains, Not
    from cbr.cycle import Engine, Match, Solution
    from cbr.errors import CBRError, CBRWarning, DuplicateId, UnknownId
    from cbr.estimators import (
        CaseBasedClassifier,
        CaseBasedRegressor,
        CaseSelector,
        SimilarityClustering,
    )
    from cbr.fitting import fit
    from cbr.readers import read_cases, read_queries
    from cbr.registry import create, register
    from cbr.resources import configure
    from cbr.storage import connect, load, save

__version__ = "0.2.0"

__all__ = [
    "Between",
    "CBRError",
    "CBRWarning",
    "CaseBase",
    "CaseBasedClassifier",
    "CaseBasedRegressor",
    "CaseSelector",
    "Contains",
    "DuplicateId",
    "Engine",
    "Match",
    "Not",
    "SimilarityClustering",
    "Solution",
    "UnknownId",
    "configure",
    "connect",
    "create",
    "cycle",
    "dask",
    "energy",
    "errors",
    "evaluation",
    "fit",
    "learning",
    "load",
    "maintenance",
    "onnx",
    "plot",
    "read_cases",
    "read_queries",
    "readers",
    "register",
    "report",
    "save",
    "similarity",
    "storage",
    "testing",
]

_HOMES = {
    "cases": ("CaseBase",),
    "cases.query.filters": ("Between", "Contains", "Not"),
    "cycle": ("Engine", "Match", "Solution"),
    "errors": ("CBRError", "CBRWarning", "DuplicateId", "UnknownId"),
    "estimators": (
        "CaseBasedClassifier",
        "CaseBasedRegressor",
        "CaseSelector",
        "SimilarityClustering",
    ),
    "fitting": ("fit",),
    "readers": ("read_cases", "read_queries"),
    "registry": ("create", "register"),
    "resources": ("configure",),
    "storage": ("connect", "load", "save"),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'cbr' has no attribute {name!r}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"cbr.{home}"), name)
    return importlib.import_module(f"cbr.{name}")


def __dir__() -> list[str]:
    return list(__all__)
