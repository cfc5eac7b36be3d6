"""Adapters for scikit-learn."""

from cbr.estimators.clustering import SimilarityClustering
from cbr.estimators.selector import CaseSelector
from cbr.estimators.supervised import CaseBasedClassifier, CaseBasedRegressor

__all__ = ["CaseBasedClassifier", "CaseBasedRegressor", "CaseSelector", "SimilarityClustering"]
