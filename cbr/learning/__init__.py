"""Similarities that are learnt from outcomes, from labelled pairs, or from the situations alone."""

from cbr.learning.additive.measure import Additive
from cbr.learning.linear import Linear
from cbr.learning.neural.measures import SNN, NeuralLocal
from cbr.learning.text.measure import Text
from cbr.learning.trees.forest import Forest
from cbr.learning.trees.unsupervised import Mass, UnsupervisedExtraTrees, UnsupervisedForest
from cbr.learning.weights import Weights

__all__ = [
    "SNN",
    "Additive",
    "Forest",
    "Linear",
    "Mass",
    "NeuralLocal",
    "Text",
    "UnsupervisedExtraTrees",
    "UnsupervisedForest",
    "Weights",
]
