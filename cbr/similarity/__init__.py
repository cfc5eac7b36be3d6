"""Similarities between situations."""

from cbr.similarity.base import Similarity
from cbr.similarity.distances import Euclidean, Gower, KPrototypes
from cbr.similarity.staged import Staged

__all__ = ["Euclidean", "Gower", "KPrototypes", "Similarity", "Staged"]
