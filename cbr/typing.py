"""Types for annotating a program that uses cbr, or a plugin.

A case's value and an outcome are `Any`, because the table decides what they are.
"""

from cbr.cases.aliases import Row, TableLike
from cbr.cycle.aliases import (
    AdaptLike,
    EnergyLike,
    K,
    LocalLike,
    Plugin,
    RetainLike,
    ReviseLike,
    SelectionLike,
)
from cbr.similarity.custom import SimilarityLike

__all__ = [
    "AdaptLike",
    "EnergyLike",
    "K",
    "LocalLike",
    "Plugin",
    "RetainLike",
    "ReviseLike",
    "Row",
    "SelectionLike",
    "SimilarityLike",
    "TableLike",
]
